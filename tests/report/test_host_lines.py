"""A finding in host code gets its line from addr2line, and does without if that is missing."""

import pytest

import gputest
from gputest import KernelError

pytestmark = pytest.mark.usefixtures("cpu")

SOURCE = """#include <cstdlib>
static inline void give_up() { exit(3); }
int f(int n) {
  if (n) give_up();
  return n;
}"""


def only_finding(function):
    with pytest.raises(KernelError, match=r"it called exit\(3\)") as caught:
        function(1)
    (finding,) = caught.value.findings
    return finding


def test_an_inlined_function_keeps_its_caller():
    finding = only_finding(gputest.compile(SOURCE, name="case.cpp").host("f"))
    assert (finding.file, finding.line, finding.callers) == ("case.cpp", 2, (("case.cpp", 4),))


def test_without_addr2line_a_finding_has_no_line(monkeypatch, tmp_path):
    function = gputest.compile(SOURCE, name="case.cpp").host("f")
    assert function(0) == 0
    monkeypatch.setenv("PATH", str(tmp_path))
    finding = only_finding(function)
    assert (finding.kind, finding.line, finding.callers) == ("crash", None, ())
