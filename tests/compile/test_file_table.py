"""The user's files in a snapshot, and the lines that findings quote from them."""

import numpy as np
import pytest

import gputest
from gputest import _core
from gputest._compile._file_table import FileTable


def table(text, name="<source>", folder="."):
    return FileTable(_core.load_snapshot([(name, text.encode())], [], [], [], [str(folder)]))


def test_each_file_has_its_name_and_its_own_text(tmp_path):
    (tmp_path / "a.h").write_text("#include <cmath>\nint a;\n")
    files = table('#include "a.h"\nint b;', folder=tmp_path)
    assert files.texts == ['#include "a.h"\nint b;', "#include <cmath>\nint a;\n"]
    assert set(files.names) == {"<source>", f"{tmp_path}/a.h"}
    assert [files.line("<source>", line) for line in (0, 2, 3)] == ["", "int b;", ""]


def test_a_name_is_spelt_as_the_compilers_report_it():
    assert table("int a;", 'a\\b "c"').line("a\\b 'c'", 1) == "int a;"


@pytest.mark.parametrize(
    ("text", "name", "line"),
    [
        ("int a;\n#line 50\nint b;\nint c;", "<source>", 51),
        ('#line 7 "x\\\\y.in"\nint c;', "x\\y.in", 7),
        ('  #  line 7 "x.in" /* two\nlines */\nint b;\n#line 20\nint c;', "x.in", 20),
        ("/*\n#line 50\n*/\nint c;", "<source>", 4),
        ("int a;\nint b;\n#line 1\nint c;", "<source>", 1),
    ],
)
def test_the_users_line_directives_number_the_lines(text, name, line):
    assert table(text).line(name, line) == "int c;"


RACE = """
#line 40 "/no/generator.in"
__global__ void k(int* a) {
  a[0] = threadIdx.x; %s
}
"""


def test_a_finding_quotes_a_renumbered_line():
    with pytest.raises(gputest.KernelError, match=r"generator.in:41: .*\n *a\[0\] = threadIdx"):
        gputest.compile(RACE % "", backend="cpu").kernel("k")[1, 64](np.zeros(1, np.int32))


def test_a_race_is_allowed_on_a_renumbered_line():
    module = gputest.compile(RACE % "// gputest: allow race", backend="cpu")
    module.kernel("k")[1, 64](np.zeros(1, np.int32))
