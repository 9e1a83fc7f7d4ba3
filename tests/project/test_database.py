"""Each source gets its flags from a compilation database."""

import json
import os
import shutil

import numpy as np
import pytest

import gputest
from gputest import Out

VALUE = "__global__ void value(int* out) { *out = VALUE; }\n"


def value_of(source, **arguments):
    kernel = gputest.compile(source, **arguments).kernel("value")
    return kernel[1, 1](Out(1, np.int32))["out"][0]


def test_macros_folders_and_response_files(backend, project):
    project.write("include/config.h", "#define VALUE (BASE + FIRST)\n")
    project.write("include/first.h", "#define FIRST 2\n")
    project.write("build/includes.rsp", "-I../include")
    flags = "--options-file includes.rsp -DBASE=40 -include first.h -Xcompiler=-fPIC -O3"
    source = project.add("src/k.cu", '#include "config.h"\n' + VALUE, flags)
    assert value_of(source, compile_commands=project.build) == 42
    assert value_of(source, compile_commands=project.build, defines={"BASE": 1}) == 3
    project.write("build/includes.rsp", "-I../include -UBASE -DBASE=7 -DOTHER")
    project.entries[0]["command"] = project.entries[0]["command"].replace("-DBASE=40", "")
    project.save()
    assert value_of(source, compile_commands=project.build / "compile_commands.json") == 9


def test_arguments_relative_paths_and_links(cpu, project, tmp_path):
    project.write("src/k.cu", VALUE)
    entry = {"directory": str(project.build), "file": "../src/k.cu"}
    project.entries = [entry | {"arguments": ["nvcc", "-DVALUE=(1 + 2)", "-c", "../src/k.cu"]}]
    project.save()
    (tmp_path / "link").symlink_to(project.root)
    assert value_of(tmp_path / "link/src/k.cu", compile_commands=project.build) == 3


def test_each_file_has_its_own_flags(backend, project):
    project.write("one/config.h", "#define VALUE 1\n")
    project.write("two/config.h", "#define VALUE TWO\n")
    project.write("shared.h", '#include "config.h"\n')
    text = '#include "shared.h"\nstatic ' + VALUE
    sources = [project.add("a.cu", text, "-I../one"), project.add("b.cu", text, "-I../two -DTWO=2")]
    module = gputest.compile(sources, compile_commands=project.build)
    values = [module.kernel(f"{f}.cu:value")[1, 1](Out(1, np.int32))["out"][0] for f in "ab"]
    assert values == [1, 2]


def test_the_projects_arithmetic_and_architecture(cpu, project):
    text = (
        """__global__ void k(float x, float* out) { out[0] = x * 0.5f; out[1] = __CUDA_ARCH__; }"""
    )
    flags = "-use_fast_math --generate-code=arch=compute_86,code=[compute_86,sm_86]"
    source = project.add("k.cu", text, flags)

    def run(**more):
        kernel = gputest.compile(source, compile_commands=project.build, **more).kernel("k")
        return kernel[1, 1](np.float32(2e-38), Out(2, np.float32))["out"].tolist()

    assert run() == [0, 860]
    assert run(options="-arch=sm_80") == [0, 800]


def test_macros_reach_the_system_headers(cpu, project):
    text = "#include <string>\nint size() { return sizeof(std::string); }\n" + VALUE
    source = project.add("k.cu", text, "-D_GLIBCXX_USE_CXX11_ABI=0 -DVALUE=1")
    assert gputest.compile(source, compile_commands=project.build).host("size")() == 8


def test_c_and_cpp_keep_their_dialects(cpu, project):
    first = project.add(
        "a.c",
        "int f(void) { typeof(1) new = (char)200; return new; }",
        "-std=gnu11 -funsigned-char",
    )
    second = project.add(
        "b.cpp",
        "int g() { typeof(1) x = (char)200; return x; }",
        "-std=gnu++2a -fsigned-char -fno-exceptions -fno-rtti -Werror -Wall",
    )
    module = gputest.compile([first, second], compile_commands=project.build)
    assert (module.host("f")(), module.host("g")()) == (200, -56)


def test_a_header_borrows_from_a_source_that_includes_it(backend, project):
    header = project.write("include/deep/value.cuh", VALUE)
    project.write("include/all.cuh", '#include "deep/value.cuh"\n')
    project.add("other.cu", "", "-DVALUE=1")
    project.add("host.cpp", "#include <all.cuh>\n", "-I../include -DVALUE=2")
    project.add("user.cu", "#include <all.cuh>\n", "-I../include -DVALUE=3")
    assert value_of(header, compile_commands=project.build) == 3


def test_a_tests_own_source_borrows_from_what_it_includes(cpu, project):
    project.write("include/config.h", "#define VALUE BASE\n")
    project.add("k.cu", "#include <config.h>\n", "-I../include -DBASE=5")
    text = '#include "config.h"\n' + VALUE
    assert value_of(text, compile_commands=project.build) == 5
    assert value_of(project.write("tests/own.cu", text), compile_commands=project.build) == 5


def test_the_setting_leaves_other_sources_alone(cpu, project):
    source = project.add("k.cu", "#ifndef VALUE\n#define VALUE 0\n#endif\n" + VALUE, "-DVALUE=4")
    own = project.write("own.cu", source.read_text())
    with gputest.config(compile_commands=project.build):
        assert (value_of(source), value_of(own), value_of(own.read_text())) == (4, 0, 0)
        assert value_of(source, compile_commands=None) == 0
        assert (
            gputest.run_kernel("value", source, 1, [np.zeros(1, np.int32)], {"block_size_x": 1})[0][
                0
            ]
            == 4
        )
    with pytest.raises(gputest.ArgumentError, match=r"has no command for .*own\.cu"):
        gputest.compile(own, compile_commands=project.build)


def test_another_checkouts_database_is_refused(cpu, project, tmp_path):
    project.add("src/k.cu", VALUE, "-DVALUE=4")
    shutil.copytree(project.root / "src", tmp_path / "src")
    with (
        gputest.config(compile_commands=project.build),
        pytest.raises(gputest.ArgumentError, match="another copy"),
    ):
        gputest.compile(tmp_path / "src/k.cu")


def test_a_file_that_is_built_in_two_ways(cpu, project):
    project.add("k.cu", VALUE.replace("VALUE", "SIZE"), "-DSINGLE -DSIZE=4", "single")
    source = project.add("k.cu", VALUE.replace("VALUE", "SIZE"), "-DDOUBLE -DSIZE=8", "double")
    with pytest.warns(UserWarning, match="in 2 ways, which differ in -DDOUBLE=1 -DSINGLE=1"):
        assert value_of(source, compile_commands=project.build) == 4
    assert value_of(source, compile_commands=project.build, defines={"DOUBLE": 1}) == 8


def test_a_finding_names_the_projects_line(cpu, project):
    source = project.add("k.cu", "__global__ void value(int* out) {\n out[N] = 1;\n}", "-DN=1")
    with pytest.raises(gputest.KernelError, match=r"k\.cu:2.*\n +out\[N\] = 1;"):
        value_of(source, compile_commands=project.build)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_database_as_an_editor_saves_it(cpu, project, encoding):
    source = project.add("k.cu", VALUE, "-DVALUE=4")
    text = json.dumps(project.entries, indent=2).replace("\n", "\r\n")
    (project.build / "compile_commands.json").write_text(text, encoding)
    assert value_of(source, compile_commands=project.build) == 4


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "no compilation database .*CMAKE_EXPORT_COMPILE_COMMANDS"),
        (b"", "not valid JSON"),
        (b"\xff[", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"{}", "a list of commands"),
        (b"[1]", "entry 1"),
        (b'[{"directory": "/", "file": "a.cu"}]', "entry 1"),
        (b'[{"directory": "/", "file": "a.cu", "arguments": "nvcc"}]', "entry 1"),
        (b'[{"directory": "/", "file": "a\\u0000", "command": "nvcc"}]', "entry 1"),
        (b'[{"directory": "/", "file": "a\\ud800", "command": "nvcc"}]', "entry 1"),
        (b"[]", "no command for"),
    ],
    ids=range(11),
)
def test_a_bad_database_is_named(cpu, project, contents, message):
    if contents is not None:
        (project.build / "compile_commands.json").write_bytes(contents)
    with pytest.raises(gputest.ArgumentError, match=message):
        gputest.compile(project.write("k.cu", VALUE), compile_commands=project.build)


@pytest.mark.parametrize("given", [3, True, b"build", "a\0b"])
def test_a_bad_argument(cpu, given):
    with pytest.raises(gputest.ArgumentError, match="compile_commands is the path"):
        gputest.compile(VALUE, compile_commands=given)


def test_a_command_is_never_run(cpu, project, tmp_path):
    source = project.add("k.cu", VALUE, f"-DVALUE=1 '--x-y=$(touch {tmp_path}/ran)'")
    with pytest.raises(gputest.ArgumentError, match="shell"):
        gputest.compile(source, compile_commands=project.build)
    assert not os.path.exists(tmp_path / "ran")


def test_a_struct_of_a_file_that_is_only_valid_c(cpu, project):
    text = """
        typedef struct { char a; double b; } pair;
        void fill(pair* out) { void* new = out; pair* p = new; p->a = 1; p->b = 2; }
    """
    module = gputest.compile(project.add("a.c", text), compile_commands=project.build)
    assert module.host("fill").run(Out(1, module.dtype("pair")))["out"].tolist() == [(1, 2.0)]


def test_each_kind_of_folder_keeps_its_place(cpu, project):
    for folder, value in ("quoted", 1), ("plain", 2), ("after", 3):
        project.write(f"{folder}/value.h", f"#undef VALUE\n#define VALUE {value}\n")
    project.write("quoted/string.h", "#error not the system's")
    text = """
        #include <string.h>
        #include "value.h"
        int first() { return VALUE; }
        #include <value.h>
        int second() { return VALUE; }
    """
    source = project.add("a.c", text, "-idirafter ../after -I../plain -iquote ../quoted")
    module = gputest.compile(source, compile_commands=project.build)
    assert (module.host("first")(), module.host("second")()) == (1, 2)


def test_the_users_macros_choose_what_a_header_borrows(cpu, project):
    header = project.write("value.cuh", VALUE)
    project.add("off.cu", '#if 0\n#include "value.cuh"\n#endif\n', "-DVALUE=1")
    for name, size in ("SINGLE", 4), ("DOUBLE", 8):
        project.add("k.cu", '#include "value.cuh"\n', f"-D{name} -DVALUE={size}", name)
    for source in header, f'#include "{header}"\n':
        assert value_of(source, compile_commands=project.build, defines={"DOUBLE": 1}) == 8
        with pytest.warns(UserWarning, match="in 2 ways"):
            assert value_of(source, compile_commands=project.build) == 4
