from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.googletest import archive

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def _needs_googletest():
    archive("gtest"), archive("gmock")


@pytest.fixture
def verdicts(pytester, monkeypatch):
    """Runs a test file in a new process. Gives each item's outcome and text, by its name."""
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_PLUGINS", "gputest._pytest._plugin,xdist.plugin,pytest_cov.plugin")

    def run(text, *options):
        pytester.makepyfile(test_it=f"import gputest, pytest\nHERE = {str(HERE)!r}\n{text}")
        run.output = pytester.runpytest_subprocess("--junitxml=junit.xml", *options).stdout.str()
        return {
            item.get("name"): next(((part.tag, part.text) for part in item), ("passed", ""))
            for item in ElementTree.parse(pytester.path / "junit.xml").iter("testcase")
        }

    return run


@pytest.fixture
def check():
    """`expected` has an outcome for each item, followed by parts of its text."""

    def compare(found, expected):
        assert {k: v[0] for k, v in found.items()} == {k: v[0] for k, v in expected.items()}
        for name, (_, *parts) in expected.items():
            for part in parts:
                assert part in found[name][1], name

    return compare
