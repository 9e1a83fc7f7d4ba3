"""Finding sources and headers, however they were saved; macros and options."""

import os
import runpy

import numpy as np
import pytest

import gputest
from gputest import ArgumentError, CompileError


def parameters(source, **keywords):
    return repr(gputest.compile(source, **keywords).kernel("k")).partition("(")[2][:-2]


HEADER = "// für Größen\n#define WIDE \\\n  double\n"
SOURCE = '#include "types.h"\n/* café */\n__global__ void k(WIDE* x) {\n  BODY;\n}\n'
WAYS_TO_SAVE = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "latin-1": lambda text: text.encode("latin-1"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_how_a_file_was_saved_makes_no_difference(write, host_code, way):
    write("types.h", WAYS_TO_SAVE[way](HEADER))
    path = write("k.cu", WAYS_TO_SAVE[way](SOURCE + host_code))
    assert parameters(path, defines={"BODY": "*x = 1"}) == "double* x"


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_how_a_file_was_saved_does_not_move_an_error(write, way):
    write("types.h", WAYS_TO_SAVE[way](HEADER))
    with pytest.raises(CompileError, match=r'k\.cu\(4\): error: identifier "BODY"'):
        gputest.compile(write("k.cu", WAYS_TO_SAVE[way](SOURCE)))


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
def test_how_a_file_was_saved_does_not_change_the_result(backend, write, way):
    write("my files/types.h", WAYS_TO_SAVE[way](HEADER))
    path = write("my files/k.cu", WAYS_TO_SAVE[way](SOURCE))
    kernel = gputest.compile(path, defines={"BODY": "*x += __LINE__"}).kernel("k")
    gputest.cmp(kernel[1, 1](np.array([0.5]))[0], 4.5)


@pytest.mark.parametrize(
    "folder", ["my kernels", "données", "a'b\"c\\d", "$(x);`y`,z", os.fsdecode(b"caf\xe9")]
)
def test_a_path_may_hold_any_characters(write, host_code, folder):
    write(f"{folder}/types.h", HEADER)
    other = write(f"{folder}/more/other.h", "#define BODY\n")
    path = write(f"{folder}/k 1.cu", "#include <other.h>\n" + SOURCE + host_code)
    assert parameters(path, include_dirs=[other.parent], options=["-G"]) == "double* x"


def test_a_relative_path_is_found_beside_the_caller_or_in_the_working_folder(write, monkeypatch):
    caller = write(
        "tests/caller.py", "import gputest\nkernel = gputest.compile('k.cu').kernel('k')"
    )
    write("tests/k.cu", "__global__ void k(int beside) {}")
    monkeypatch.chdir(caller.parent.parent)
    assert "beside" in repr(runpy.run_path(str(caller))["kernel"])
    (caller.parent / "k.cu").unlink()
    write("k.cu", "__global__ void k(int working) {}")
    assert "working" in repr(runpy.run_path(str(caller))["kernel"])


def test_a_quoted_include_is_beside_the_file_that_has_it(write, host_code):
    write("a/type.h", "#pragma once\nstruct A {};")
    write("b/type.h", "#pragma once\nstruct B {};")
    write("a/all.h", '#include "type.h"\n#include "../b/type.h"\n#include "../a/type.h"')
    text = '#include "a/all.h"\n#if 0\n#include "absent.h"\n#endif\n__global__ void k(A a, B b) {}'
    assert parameters(write("k.cu", text + host_code)) == "A a, B b"


@pytest.mark.parametrize("defines", [None, {"N": 1}])
def test_a_files_includes_are_not_looked_for_in_the_working_folder(write, monkeypatch, defines):
    monkeypatch.chdir(write("cuda_fp16.h", "#error the wrong one").parent)
    write("stray.h", "")
    text = '#include "cuda_fp16.h"\n#if !__has_include("stray.h")\n__global__ void k(__half h) {}\n'
    assert parameters(write("src/k.cu", text + "#endif"), defines=defines) == "__half h"


def test_an_include_may_be_named_by_a_given_macro(write, no_nvcc):
    write("types.h", HEADER)
    optional = "#ifdef EXTRA\n#include EXTRA\n#endif\n"
    path = write("k.cu", optional + "#include CHOSEN\n__global__ void k(WIDE x) {}")
    assert parameters(path, defines={"CHOSEN": '"types.h"'}) == "double x"


def test_a_computed_include_is_found_beside_its_own_source(write):
    text = '#define NAME "config.h"\n#include NAME\n__global__ void KERNEL(T x) {}'
    write("a/config.h", "#define T char\n#define KERNEL j")
    write("b/config.h", "#define T long\n#define KERNEL k")
    assert parameters([write("a/a.cu", text), write("b/b.cu", text)]) == "long x"


@pytest.mark.parametrize("change", ["#undef T\n#define T long", "# define T \\\n /* \n */ long"])
def test_a_macro_that_the_source_changes_stays_changed(write, host_code, change):
    write("common.h", "#include <cmath>\n")
    lines = ['#include "common.h"', change, '#include "common.h"', "__global__ void k(T x) {}"]
    line = "\n".join(lines).count("\n") + 2
    path = write("k.cu", "\n".join([*lines, f'static_assert(__LINE__ == {line}, "");', host_code]))
    assert parameters(path, defines={"T": "char"}) == "long x"


@pytest.mark.parametrize("first", ["#include <cstdio>", "#undef N", '#include "empty.h"'])
def test_a_finding_quotes_the_lines_as_they_were_written(cpu, write, first):
    write("empty.h", "#include <cstddef>")
    lines = (first, "__global__ void k(T* x) { x[1] = 0; }", "#include <climits>")
    module = gputest.compile(write("k.cu", "\n".join(lines)), defines={"T": "int", "N": 1})
    with pytest.raises(gputest.KernelError, match=r"k.cu:2: .*\n +__global__ void k") as caught:
        module.kernel("k")[1, 1](np.int32([0]))
    assert caught.value.findings[0]._excerpts[0].lines == lines


@pytest.mark.parametrize("neighbour", ["features.h", "cuda_runtime_api.h"])
def test_a_librarys_header_sees_the_macros(write, neighbour):
    header = write("include/tile.h", "#ifndef T\n#define T char\n#endif\nusing Cell = T[1];")
    write(f"include/{neighbour}", "")
    source = "#include <tile.h>\n__global__ void k(Cell x) {}"
    assert parameters(source, defines={"T": "long"}, include_dirs=[header.parent]) == "long* x"


def test_a_file_that_includes_itself_is_an_error(write):
    with pytest.raises(CompileError, match=r"loop\.cu"):
        gputest.compile(write("loop.cu", '#include "loop.cu"\n'))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("absent.cu", CompileError, r"there is no source file .*absent\.cu"),
        (".", CompileError, "there is no source file"),
        (b"\x7fELF\0\0\1", CompileError, "holds a NUL byte"),
        ([], ArgumentError, "the list of sources is empty"),
        (None, ArgumentError, "CUDA text or a path, not a NoneType"),
    ],
)
def test_what_is_not_a_source_is_refused(source, error, message):
    with pytest.raises(error, match=message):
        gputest.compile(source)


def test_each_kind_of_value_can_be_a_define(host_code):
    source = """
        #include <cmath>
        #include <cuda_fp16.h>
        static_assert(N == 3 && YES == 1 && NO == 0 && BARE == 1, "");
        static_assert(PLUS(1, 2) == 3 && HALF == 0.5 && sizeof(TEXT) == 9, "");
        __global__ void k(T x) {}"""
    defines = {"T": "unsigned char", "N": np.int64(3), "YES": True, "NO": False, "BARE": None}
    defines |= {"PLUS(a, b)": "((a) +\n (b))", "HALF": 0.5, "TEXT": '"a, $(b);"'}
    assert parameters(source + host_code, defines=defines) == "unsigned char x"


@pytest.mark.parametrize(
    "options",
    [
        ["-DT=short", "-std=c++17", "--use_fast_math", "-O3", "-lineinfo"],
        ["-D", "T=short", "-DGONE", "-UGONE", "-G"],
        "--define-macro=T=short -Xcompiler '-Wall -fPIC' --maxrregcount 32 -Xptxas=-O1",
        ["-DT=short", "-rdc=true", "--expt-relaxed-constexpr", "-x", "cu"],
        ["-DPAIR=f<a,b>,LIST=1,2,GONE,T=short", "-UPAIR,GONE"],
    ],
)
def test_nvccs_options_are_accepted_in_each_spelling(options):
    source = "#ifndef GONE\n__global__ void k(T x) {}\n#endif"
    assert parameters(source, options=options) == "short x"


def test_options_may_include_a_header_and_add_a_folder(write):
    first, found = write("first.h", "using A = int;"), write("in c/found.h", "using B = char;")
    source = '#include "found.h"\n__global__ void k(A a, B b) {}'
    assert parameters(source, options=["-include", first, f"-I{found.parent}"]) == "A a, B b"


@pytest.mark.parametrize(
    "options", [["-arch=sm_20"], ["-arch", "sm_999"], ["-gencode=arch=compute_35,code=sm_35"]]
)
def test_an_architecture_that_cannot_be_used_is_a_warning(options):
    with pytest.warns(UserWarning, match="is ignored") as caught:
        assert parameters("__global__ void k(int x) {}", options=options) == "int x"
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"options": ["--no-such-option"]}, CompileError, "no-such-option"),
        ({"options": ["-o", "x"]}, ArgumentError, "leave out the option -o"),
        ({"options": ["-I"]}, ArgumentError, "-I needs a value"),
        ({"options": "-D'"}, ArgumentError, "pass a list"),
        ({"options": [3]}, ArgumentError, "options is a list of strings"),
        ({"options": ["-DA\0"]}, ArgumentError, "NUL"),
        ({"defines": ["N=1"]}, ArgumentError, "defines is a dict"),
        ({"defines": {"2x": 1}}, ArgumentError, "'2x' cannot be a macro's name"),
        ({"backend": "tpu"}, ArgumentError, "backend cannot be 'tpu'"),
    ],
)
def test_a_bad_option_is_named(keywords, error, message):
    with pytest.raises(error, match=message):
        gputest.compile("__global__ void k() {}", **keywords)
