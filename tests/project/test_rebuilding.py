"""A build compiles only the files that have changed."""

import numpy as np
import pytest

import gputest
from gputest import Out
from gputest._compile import _progress

KERNEL = """// unit:{name}
    #include "{name}.h"
    namespace {{ __device__ int own = {value}; }}
    static __global__ void k(int* out) {{ *out = own + HEADER; }}
    {more}
    int {name}(int* out) {{ k<<<1, 1>>>(out); return {value}; }}
"""


def write_kernel(project, name, value, more=""):
    return project.write(f"{name}.cu", KERNEL.format(name=name, value=value, more=more))


@pytest.fixture
def sources(project):
    for name in "ab":
        project.write(f"{name}.h", "#define HEADER 0\n")
    return [write_kernel(project, "a", 1), write_kernel(project, "b", 2)]


def test_kernels(backend, project, sources, compiled_units):
    def values():
        module = gputest.compile(sources)
        return [module.kernel(f"{name}.cu:k")[1, 1](Out(1, np.int32))["out"][0] for name in "ab"]

    assert (values(), compiled_units()) == ([1, 2], {"a", "b"})
    project.write("new.h", "")
    write_kernel(
        project, "a", 3, '#include "new.h"\n__device__ int f() { int x; x = 1; return x; }'
    )
    assert (values(), compiled_units()) == ([3, 2], {"a"})
    project.write("b.h", "#define HEADER 10\n")
    assert (values(), compiled_units()) == ([3, 12], {"b"})
    sources.reverse()
    assert (values(), compiled_units()) == ([3, 12], set())


def test_host_code(backend, project, sources, compiled_units):
    sources.append(project.write("c.cpp", "// unit:c\nint c() { return 5; }"))

    def values():
        module, out = gputest.compile(sources), gputest.to_device(np.zeros(1, np.int32))
        launched = [(module.host(name)(out), out.to_host()[0]) for name in "ab"]
        return [*launched, module.host("c")()]

    assert (values(), compiled_units()) == ([(1, 1), (2, 2), 5], {"a", "b", "c"})
    write_kernel(project, "a", 3, "int added() { return 0; }")
    assert (values(), compiled_units()) == ([(3, 3), (2, 2), 5], {"a"})
    project.write("c.cpp", "// unit:c\nint c() { return 6; }")
    assert (values(), compiled_units()) == ([(3, 3), (2, 2), 6], {"c"})


def test_a_cached_object_keeps_its_lines(cpu, project, sources, compiled_units):
    write_kernel(project, "b", 2, "void crash() { *(volatile int*)0 = 1; }")
    gputest.compile(sources).host("a")
    write_kernel(project, "a", 3)
    compiled_units()
    module = gputest.compile(sources)
    with pytest.raises(gputest.KernelError, match=r"b\.cu:4.*\n.*own \+ HEADER"):
        module.host("b")(None)
    with pytest.raises(gputest.Error, match=r"b\.cu:5.*\n.*void crash"):
        module.host("crash")()
    assert compiled_units() == {"a"}


def test_a_failed_build_keeps_its_objects(cpu, project, compiled_units):
    sources = [
        project.write(f"{n}.cpp", f"// unit:{n}\nint g(); int {n}() {{ return g(); }}")
        for n in "ab"
    ]
    with pytest.raises(gputest.CompileError, match=r"undefined reference to .g"):
        gputest.compile(sources).host("a")
    compiled_units()
    sources.append(project.write("c.cpp", "// unit:c\nint g() { return 4; }"))
    assert (gputest.compile(sources).host("b")(), compiled_units()) == (4, {"c"})


def test_a_header_outside_the_snapshot_is_followed(cpu, project, compiled_units):
    project.write("system/stdc-predef.h", "")
    sources = [
        project.write("a.cpp", "// unit:a\n#include <value.h>\nint a() { return VALUE; }"),
        project.write("b.cpp", "// unit:b\nint b() { return 0; }"),
    ]
    for value, expected in (1, {"a", "b"}), (2, {"a"}):
        project.write("system/value.h", f"#define VALUE {value}\n")
        module = gputest.compile(sources, include_dirs=[project.root / "system"])
        assert (module.host("a")(), compiled_units()) == (value, expected)


def test_the_files_of_a_database(cpu, project, compiled_units):
    source = project.add(
        "a.cu", "// unit:a\nint b();\nint a() { return b(); }\n__global__ void k() {}"
    )
    project.add("b.cpp", "// unit:b\nint c();\nint b() { return c() + 1; }")
    project.add("c.cpp", "// unit:c\nint c() { return VALUE; }", "-DVALUE=1")
    project.add("d.cpp", "// unit:d\nint d() { return 0; }")

    def build():
        return gputest.compile(source, compile_commands=project.build)

    build().kernel("k")[1, 1]()
    assert compiled_units() == {"a"}
    assert (build().host("a")(), compiled_units()) == (2, {"a", "b", "c"})
    assert (build().host("a")(), compiled_units()) == (2, set())
    project.write("b.cpp", "// unit:b\nint c();\nint b() { return c() + 2; }")
    assert (build().host("a")(), compiled_units()) == (3, {"b"})
    project.entries[2]["command"] = project.entries[2]["command"].replace("VALUE=1", "VALUE=5")
    project.save()
    assert (build().host("a")(), compiled_units()) == (7, {"c"})


def test_a_typo_in_a_found_file_compiles_no_other(cpu, project, compiled_units):
    source = project.add("a.cpp", "// unit:a\nint b();\nint a() { return b(); }")
    project.add("b.cpp", "// unit:b\nint b() { return 1; }")
    gputest.compile(source, compile_commands=project.build)
    compiled_units()
    project.write("b.cpp", "// unit:b\nint b() { return oops; }")
    with pytest.raises(gputest.CompileError, match="oops"):
        gputest.compile(source, compile_commands=project.build)
    assert compiled_units() == {"b"}


def test_a_file_with_a_member_that_cannot_be_wrapped(cpu, project, compiled_units):
    text = "// unit:a\nstruct twin { int get() { return 0; } };\nint twin() { return 1; }"
    sources = [project.write("a.cpp", text), project.write("b.cpp", "")]
    for value, expected in (1, {"a", "b"}), (2, {"b"}):
        project.write("b.cpp", f"// unit:b\nint b() {{ return {value}; }}")
        module = gputest.compile(sources)
        assert (module.host("twin")(), module.host("b")(), compiled_units()) == (1, value, expected)


def test_progress_counts_the_files_that_are_compiled(cpu, project, monkeypatch):
    seen = []
    monkeypatch.setattr(_progress.Progress, "advance", lambda _, *counts: seen.append(counts))
    sources = [project.write(f"{name}.c", f"int {name}(void) {{ return 0; }}") for name in "abc"]
    gputest.compile(sources)
    assert sorted({counts for counts in seen if counts[1]}) == [(0, 3), (1, 3), (2, 3), (3, 3)]
