"""Each known bug is found where it is, and each correct kernel has no finding."""

import pytest
from bug_cases import BUGS, CASES

import gputest


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: f"{case.file[:-3]}-{case.name}")


def findings_of(case):
    with gputest.config(timeout=20), pytest.raises(gputest.KernelError) as caught:
        case.launch(fixed=False)
    return caught.value.findings, str(caught.value)


@each(BUGS)
def test_the_bug_is_found(cpu, case):
    findings, report = findings_of(case)
    assert 1 <= len(findings) <= int(case.findings), report
    for finding in findings:
        assert finding.kind in case.kind.split("|"), report
        assert case.buffer in (None, finding.buffer), report
        assert case.offset in (None, str(finding.offset)), report
        if finding.kind == "unwritten":
            continue
        sides = [finding, finding.other] if finding.kind == "race" else [finding]
        for side in sides:
            assert side.file == case.file, report
            assert side.line in case.marked_lines, report
            assert f"{side.file}:{side.line}" in report
            assert None not in (side.block, side.thread), report
        assert len({(side.block, side.thread) for side in sides}) == len(sides), report
    assert findings_of(case) == (findings, report), "a second run reports something else"


def all_findings():
    return [findings_of(case)[0] for case in BUGS if case.kind != "timeout"]


def test_more_cores_find_the_same(cpu, on_threads):
    assert on_threads(4, all_findings) == on_threads(1, all_findings)


def test_specializing_changes_no_finding(with_and_without_specializing):
    specialized, plain = with_and_without_specializing(all_findings)
    assert specialized == plain


@each(CASES)
def test_the_correct_build_is_clean(backend, case):
    gputest.cmp(case.launch(fixed=True), case.expected)
