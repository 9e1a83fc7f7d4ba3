"""What loading the plugin adds to a pytest run that has nothing to do with gputest."""

import tempfile
from functools import partial
from pathlib import Path

from tests.bench import report
from tests.bench.timing import Sample, python

ROUNDS = 31
TESTS = "import pytest\n@pytest.mark.parametrize('n', range({}))\ndef test(n): assert n >= 0\n"
TIMED = """
import sys, time, pytest
started = time.perf_counter()
assert pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[1:]]) == 0
print(time.perf_counter() - started)
"""


def seconds(folder, *options):
    """Other plugins are left out. Bytecode is cached, as it is after an installation."""
    printed = python(
        *("-c", TIMED, *options),
        cwd=folder,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        PYTHONDONTWRITEBYTECODE="",
    )
    return float(printed.split()[-1])


def main():
    report.heading("The plugin, in a pytest run that does not use it", "pytest", uses_device=False)
    with tempfile.TemporaryDirectory() as folder:
        run = partial(seconds, folder)
        for count in 1, 100:
            Path(folder, "test_unrelated.py").write_text(TESTS.format(count))
            run("-p", "gputest._pytest._plugin")
            pairs = [(run("-p", "gputest._pytest._plugin"), run()) for _ in range(ROUNDS)]
            loaded, bare = map(Sample.of, zip(*pairs, strict=True))
            added = Sample.of([first - second for first, second in pairs]).median
            verdict = report.judged(f"{report.amount(added)} more", "under 10 ms", added < 0.01)
            work = f"a run of {count} test{'s' * (count > 1)}"
            report.row(work, report.shown(loaded), "without it", report.shown(bare), verdict)


if __name__ == "__main__":
    main()
