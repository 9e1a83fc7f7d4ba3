"""Precompiled headers. A small header stands in for CUB's."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from support.processes import children_of

import gputest
from gputest import CompileError, Out

HEADER = """#pragma once
#ifndef CHOICE
#define CHOICE 1
#endif
#ifndef CUB_CHOICE
#define CUB_CHOICE 10
#endif
constexpr int chosen = CHOICE + CUB_CHOICE + 0;
"""
INCLUDE = "#include <cub/small.cuh>\n"
KERNEL = "__global__ void k(int* out) { out[0] = chosen; }\n"


@pytest.fixture(autouse=True)
def temporary(toolkit_from_12_8, cpu, tmp_path, monkeypatch):
    if shutil.disk_usage(tmp_path).free < 5 << 30:
        pytest.skip("the disk has too little room for precompiled headers")
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def run(write, tmp_path):
    write("toolkit/stdc-predef.h", "")
    write("toolkit/cub/small.cuh", HEADER)

    def run(source, **keywords):
        module = gputest.compile(source, include_dirs=[tmp_path / "toolkit", tmp_path], **keywords)
        return module.kernel("k")[1, 1](Out(1, "i4"))[0][0]

    return run


def kept_in(folder):
    links = []
    for child in children_of(os.getpid()):
        for descriptor in Path(f"/proc/{child}/fd").iterdir():
            with suppress(FileNotFoundError):
                links.append(os.readlink(descriptor))
    return sum(link.startswith(str(folder)) for link in links)


def test_later_sources_do_not_parse_the_headers_again(run, write, temporary, no_nvcc):
    """inner.h is included through a macro, so only parsing the header again would miss it."""
    write("toolkit/cub/small.cuh", HEADER + "#define NAME <inner.h>\n#include NAME\n")
    inner = write("toolkit/inner.h", "")
    assert run(INCLUDE + KERNEL) == 11
    inner.unlink()
    write("own.h", "// A comment\n#ifndef OWN_H\n#define OWN_H\n" + INCLUDE + "#endif\n")
    for start in '#include "own.h"\n', "/* A comment */\n#pragma once\n" + INCLUDE:
        assert run(start + KERNEL, defines={"CHOICE": 2}) == 11
    assert (kept_in(temporary), os.listdir(temporary)) == (2, [])
    with pytest.raises(CompileError, match=r"inner\.h"):
        run("#define LATER\n" + INCLUDE + KERNEL)


@pytest.mark.parametrize(
    ("start", "keywords", "chosen"),
    [
        ("#define CHOICE 2\n", {}, 12),
        ('#include "sets.h"\n', {}, 13),
        ("", {"options": ["-include", "sets.h"]}, 13),
        ("", {"defines": {"CUB_CHOICE": 20}}, 21),
        ("#ifndef CHOICE\n#define CHOICE 4\n#endif\n", {}, 14),
        ("#ifndef CUB_CHOICE\n#define CUB_CHOICE\n#endif\n", {}, 1),
    ],
)
def test_what_comes_before_an_include_still_counts(run, write, start, keywords, chosen):
    write("sets.h", "#define CHOICE 3\n")
    assert run(INCLUDE + KERNEL) == 11
    assert run(start + INCLUDE + KERNEL, **keywords) == chosen


@pytest.mark.parametrize(
    ("start", "defines"),
    [
        ("#if 0\n", None),
        ("#ifndef GUARD\n#define GUARD\n", {"GUARD": 1}),
        ("#ifndef __CUDACC__\n#define __CUDACC__\n", None),
    ],
)
def test_an_include_that_is_never_reached_declares_nothing(run, no_nvcc, start, defines):
    with pytest.raises(CompileError, match='"chosen" is undefined'):
        run(start + INCLUDE + "#endif\n" + KERNEL, defines=defines)


def test_an_edited_header_is_parsed_again(run, write):
    assert run(INCLUDE + KERNEL) == 11
    write("toolkit/cub/small.cuh", HEADER.replace("CHOICE 10", "CHOICE 30"))
    assert run(INCLUDE + KERNEL) == 31


def test_a_missing_header_is_reported_at_the_sources_own_line(run, no_nvcc):
    with pytest.raises(CompileError, match=r"<source>\(2\).*missing\.cuh"):
        run("\n#include <cub/missing.cuh>\n" + KERNEL)


def test_an_error_keeps_its_line_with_and_without_a_precompiled_header(run, no_nvcc):
    for _ in range(2):
        with pytest.raises(CompileError, match=r'^<source>\(3\): error: identifier "x"'):
            run(INCLUDE + KERNEL + "x y;")


@pytest.mark.parametrize(("header", "kept"), [("cuda/small", [2, 2, 4, 4]), ("limits.h", [2] * 4)])
def test_other_slow_headers_are_precompiled_once_they_recur(run, write, temporary, header, kept):
    write("toolkit/cuda/small", "")
    assert run(INCLUDE + KERNEL) == 11
    for chosen, count in enumerate(kept):
        assert run(f"#include <{header}>\nconstexpr int chosen = {chosen};\n{KERNEL}") == chosen
        assert kept_in(temporary) == count


def test_a_limit_on_file_sizes_does_not_stop_a_build(python):
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100 << 20,) * 2)
        print(gputest.compile("#include <cub/util_type.cuh>\\n__global__ void k() {}").kernel("k"))
        """
    assert python(script) == "<Kernel k()>"


def test_only_a_few_files_are_kept(run, temporary):
    for choice in range(4):
        assert run(INCLUDE + KERNEL, defines={"CUB_CHOICE": choice}) == choice + 1
    assert kept_in(temporary) == 4


def test_a_build_needs_no_writable_temporary_folder(run, monkeypatch):
    monkeypatch.setenv("TMPDIR", "/proc")
    assert run(INCLUDE + KERNEL) == 11
