"""Which file a name means: never a stale one, and never a guess."""

import runpy

import numpy as np
import pytest

import gputest

pytestmark = pytest.mark.usefixtures("cpu")

KERNEL = "__global__ void k(int* o) { *o = V; }\n"


def value_of(module):
    return module.kernel("k")[1, 1](np.zeros(1, np.int32))[0][0]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("files", "old", "new"),
    [
        ({"k.cu": '#define H "v.h"\n#include H'}, "second/v.h", "first/v.h"),
        (
            {"k.cu": "#define TEXT(x) #x\n#include TEXT(deep/v.h)"},
            "second/deep/v.h",
            "deep/v.h",
        ),
        (
            {"k.cu": '#include "lib/a.h"', "lib/a.h": "#define T(x) #x\n#include T(v.h)"},
            "first/v.h",
            "lib/v.h",
        ),
        (
            {"k.cu": '#define H "lib/a.h"\n#include H', "lib/a.h": '#include "v.h"'},
            "first/v.h",
            "lib/v.h",
        ),
        (
            {
                "k.cu": '#define H "v.h"\n#if __has_include(H)\n#include H\n'
                '#else\n#include "u.h"\n#endif'
            },
            "u.h",
            "second/v.h",
        ),
        (
            {
                "k.cu": "#define T(x) #x\n#if __has_include(T(v.h))\n#define V 1\n"
                "#else\n#define V 0\n#endif"
            },
            "unused.h",
            "second/v.h",
        ),
    ],
    ids=[
        "earlier-folder",
        "stringified",
        "in-a-header",
        "behind-it",
        "has-include",
        "has-stringified",
    ],
)
def test_a_new_header_behind_a_computed_include_is_used(tmp_path, files, old, new):
    for name, text in files.items():
        write(tmp_path / name, f"{text}\n{KERNEL if name == 'k.cu' else ''}")
    folders = [tmp_path / "first", tmp_path / "second"]
    for folder in folders:
        folder.mkdir()
    for value, header in enumerate([old, new]):
        write(tmp_path / header, f"#define V {value}\n")
        assert value_of(gputest.compile(tmp_path / "k.cu", include_dirs=folders)) == value


@pytest.fixture
def call_from_beside(tmp_path, monkeypatch):
    """Evaluates an expression in beside/script.py, with the working folder elsewhere."""

    def call(expression):
        write(tmp_path / "beside/script.py", f"import gputest, numpy\nresult = {expression}")
        (tmp_path / "working").mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / "working")
        return runpy.run_path(str(tmp_path / "beside/script.py"))["result"]

    return call


@pytest.mark.parametrize(
    ("name", "expression"),
    [
        ("k.cu", "gputest.compile('k.cu')"),
        ("k.cu", "gputest.run_kernel('k', 'k.cu', 1, [], {})"),
        ("v.h", "gputest.compile('#include \"v.h\"')"),
        ("v.h", "gputest.compile(';', options='-include v.h')"),
        ("include/v.h", "gputest.compile('#include <v.h>', include_dirs=['include'])"),
        ("libv.so", "gputest.compile(';', libraries=['libv.so'])"),
    ],
    ids=["source", "run_kernel", "header", "option", "include_dirs", "library"],
)
def test_a_path_that_names_two_files_shows_both(tmp_path, call_from_beside, name, expression):
    paths = [tmp_path / folder / name for folder in ("working", "beside")]
    for path in paths:
        write(path, "")
    error_type = gputest.ArgumentError if name == "libv.so" else gputest.CompileError
    with pytest.raises(error_type) as error:
        call_from_beside(expression)
    assert [str(path) in str(error.value) for path in paths] == [True, True]


def test_two_paths_to_one_file_are_no_error(tmp_path, call_from_beside):
    write(tmp_path / "beside/k.cu", "#include <v.h>\n" + KERNEL)
    write(tmp_path / "beside/include/v.h", "#define V 4")
    write(tmp_path / "working/include/other.h", "")
    (tmp_path / "working/k.cu").symlink_to(tmp_path / "beside/k.cu")
    assert value_of(call_from_beside("gputest.compile('k.cu', include_dirs=['include'])")) == 4
