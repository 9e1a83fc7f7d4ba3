"""A checked Thrust sort on the cpu backend, beside version 0.1.0 if BASELINE names a built copy."""

import os
import tempfile
from functools import partial
from pathlib import Path

from tests.bench import report, thrust_sort
from tests.bench.timing import Sample, python

TARGET, ROUNDS = 7, 5
LABELS = "the first, from a cached build", "a later one"


def measure(checkout, cache, threads, count):
    settings = {"GPUTEST_BACKEND": "cpu", "GPUTEST_CACHE_DIR": cache, "PYTHONPATH": str(checkout)}
    printed = python(thrust_sort.__file__, count, 3, GPUTEST_CPU_THREADS=str(threads), **settings)
    return [float(seconds) for seconds in printed.split()]


def compare(measures, threads, count):
    rounds = [[measure(threads, count) for measure in measures] for _ in range(ROUNDS)]
    report.row(f"{count:,} keys, {threads} thread{'s' * (threads > 1)}")
    for i, label in enumerate(LABELS):
        ours, *theirs = (Sample.of([row[i] for row in side]) for side in zip(*rounds, strict=True))
        if theirs:
            report.faster(f"  {label}", ours, "version 0.1.0", theirs[0], TARGET)
        else:
            report.row(f"  {label}", report.shown(ours))


def main():
    report.heading("Thrust's sort on the cpu backend, with all checks", uses_device=False)
    checkouts = [Path(__file__).parents[2], *filter(None, [os.environ.get("BASELINE")])]
    if len(checkouts) == 1:
        report.skipped("the same", "version 0.1.0", "BASELINE does not name a built copy")
    with tempfile.TemporaryDirectory() as caches:
        measures = [partial(measure, each, f"{caches}/{i}") for i, each in enumerate(checkouts)]
        for each in measures:
            each(1, 100)
        for threads in sorted({1, min(len(os.sched_getaffinity(0)), 16)}):
            compare(measures, threads, 10**5)
        compare(measures[:1], 1, 10**6)


if __name__ == "__main__":
    main()
