"""Each of a CUDA program's cases gets its own verdict, and pytest's features work on them."""

from pathlib import Path

import pytest

import gputest

SOURCE = Path(__file__).with_name("cases.cu")
COMPILE = 'module = gputest.compile(HERE + "/cases.cu", libraries=["gmock", "gtest"])\n'
SUITE = COMPILE + "test_cuda = gputest.gtest(module)\n"
SHORT_TIMEOUT = """
@pytest.fixture(autouse=True)
def short_timeout(case):
    with gputest.config(timeout=1 if case == "Ends.Never" else 60):
        yield
"""


def place(text):
    (line,) = (n for n, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line)
    return f"cases.cu:{line}"


PASSED = ("passed",)
EXPECTED = {
    "Plain.Passes": PASSED,
    "Plain.PassesAgain": PASSED,
    "Plain.FailsTwice": (
        "failure",
        f"{place('// the first failure')}: Expected equality",
        "the first <&> ]]>",
        place("ASSERT_TRUE(false)"),
    ),
    "Plain.Skips": ("skipped", "test_it.py:4: needs two GPUs"),
    "Plain.FailsAndSkips": ("failure", "before the skip"),
    "Plain.DISABLED_Fails": ("skipped", "DISABLED_"),
    "DISABLED_Suite.Passes": ("skipped", "DISABLED_"),
    "Plain.Throws": ("failure", "out of tiles"),
    "Plain.PrintsBytes": PASSED,
    "Plain.FailsWithBytes": ("failure", "caf\\xe9 and café"),
    "Plain.Leaks": ("failure", "LeakWarning: Plain.Leaks returned with 24 bytes"),
    "Plain.SeesNoFilter": PASSED,
    "Mock.IsCalled": PASSED,
    "Mock.IsNotCalled": ("failure", "never called"),
    "Mock.IsLeaked": ("failure", "leaked mock"),
    "Ends.ByACrash": ("failure", "crash in Ends.ByACrash", "null pointer"),
    "Ends.ByAbort": ("failure", "abort()", place("// the abort")),
    "Ends.ByExit": ("failure", "status 0 before Ends.ByExit had finished"),
    "Ends.AtOnce": ("failure", "status 0 before Ends.AtOnce had finished"),
    "Ends.ByAKill": ("failure", "Killed"),
    "Ends.Never": ("failure", "timeout in Ends.Never"),
    "Fixture.Passes": PASSED,
    "Fixture.Races": ("failure", "KernelError: race in Fixture.Races", place("// the race")),
    "BadSetUp.Passes": ("failure", f"{place('no suite')}: Failed\nno suite"),
    "BadEnd.Passes": ("failure", "suite left dirty"),
    "BadTearDown.Passes": ("failure", "left dirty"),
    "Small/Even.Is/0": PASSED,
    "Small/Even.Is/1": ("failure", "where GetParam() = 7"),
    "Padding.IsPrinted/0": PASSED,
    "GoogleTestVerification.UninstantiatedParameterizedTestSuite<Forgotten>": ("failure", "never"),
    "Wide/0.Is": PASSED,
    "Wide/1.Is": ("failure", "where TypeParam = char"),
    r"Odd.a-b:c *\\xe9": PASSED,
    "Shift.by-1": PASSED,
    "Shift.by+1": ("failure", "only this one"),
    "Death.Dies": PASSED,
    "Death.DiesInTheThreadsafeStyle": PASSED,
    "Death.Lives": ("failure", "failed to die"),
    "Death.UsesCuda": ("failure", "UnsupportedError", "whose statement uses CUDA"),
    "Death.HasThreads": PASSED,
    "Death.NeedsItsOwnThreads": ("failure", "UnsupportedError", "while other threads are running"),
    "Process.IsChanged": PASSED,
    "Process.IsRestored": PASSED,
    "Process.KeepsAThread": PASSED,
    "Process.OutlastsIt": PASSED,
}


def items(names, prefix=""):
    return {f"test_cuda[{prefix}{name}]": EXPECTED[name] for name in names}


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


def test_every_kind_of_case(backend, verdicts, check, monkeypatch, pytester):
    """The variables would otherwise leave cases out, or send their results elsewhere."""
    variables = dict(FILTER="None", TOTAL_SHARDS="7", SHARD_INDEX="3", REPEAT="0", OUTPUT="json")
    for name, value in (variables | dict(BREAK_ON_FAILURE="1", OF_THE_PROJECT="kept")).items():
        monkeypatch.setenv(f"GTEST_{name}", value)
    monkeypatch.setenv("TESTBRIDGE_TEST_ONLY", "None")
    found = verdicts(SUITE + SHORT_TIMEOUT, "-W", "error")
    check(found, items(EXPECTED))
    assert "never reached" not in found["test_cuda[Plain.FailsTwice]"][1]
    assert not list(pytester.path.glob("*.json"))


def test_a_choice_of_cases_under_xdist_with_coverage(cpu, verdicts, check, pytester):
    pytester.makefile(".toml", pyproject='[tool.coverage.run]\nplugins = ["gputest.coverage"]')
    options = "-n", "2", f"--cov={SOURCE.parent}", "--cov-report=term-missing"
    found = verdicts(SUITE, "-k", "Plain.Passes or Even or ByACrash", *options)
    chosen = "Plain.Passes", "Plain.PassesAgain", "Small/Even.Is/0", "Small/Even.Is/1"
    check(found, items([*chosen, "Ends.ByACrash"]))
    (row,) = (line.split() for line in verdicts.output.splitlines() if "cases.cu  " in line)
    last = int(place("// the race").partition(":")[2])
    assert row[1:] == ["3", "2", "33%", f"{last - 1}-{last}"]


def test_both_backends(gpu, verdicts, check):
    found = verdicts(SUITE, "--gputest-backend=cuda,cpu", "-k", "Even")
    names = "Small/Even.Is/0", "Small/Even.Is/1"
    check(found, items(names, "cuda-") | items(names, "cpu-"))


def test_a_missing_gpu_fails_each_of_its_items(no_gpu, verdicts, check):
    no_device = "failure", "BackendError: there is no GPU"
    found = verdicts(SUITE, "--gputest-backend=cuda,cpu", "-k", "Fixture.Passes")
    check(found, {"test_cuda[cuda-Fixture.Passes]": no_device} | items(["Fixture.Passes"], "cpu-"))
    found = verdicts(SUITE, "--gputest-backend=cuda", "-k", "Fixture.Passes")
    check(found, {"test_cuda[Fixture.Passes]": no_device})


def test_the_gpu_marker(backend, verdicts, check):
    found = verdicts(SUITE + "pytestmark = pytest.mark.gputest_gpu", "-k", "Fixture.Passes")
    expected = PASSED if backend == "cuda" else ("skipped", "needs a GPU")
    check(found, {"test_cuda[Fixture.Passes]": expected})


def test_the_programs_own_flags(cpu, verdicts, check):
    text = COMPILE + 'test_cuda = gputest.gtest(module, "--gtest_also_run_disabled_tests")'
    expected = {
        "test_cuda[Plain.DISABLED_Fails]": ("failure", "it was enabled"),
        "test_cuda[DISABLED_Suite.Passes]": PASSED,
    }
    check(verdicts(text, "-k", "DISABLED_"), expected)


@pytest.mark.parametrize("flag", ["--gtest_filter=A.*", "--gtest_output=xml", "--gtest_repeat=0"])
def test_a_flag_that_pytest_replaces_is_refused(cpu, flag):
    with pytest.raises(gputest.ArgumentError, match=flag.partition("=")[0]):
        gputest.gtest(gputest.compile("__global__ void k() {}"), flag)


def test_a_path_is_no_module():
    with pytest.raises(gputest.ArgumentError, match=r"what gputest\.compile returns"):
        gputest.gtest("cases.cu")
