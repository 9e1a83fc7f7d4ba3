"""The files that define what the code needs are found in the compilation database."""

import numpy as np
import pytest

import gputest
from gputest import Out
from gputest._compile import _definitions
from gputest._compile._definitions import Name

BROKEN = "#error this file is not needed\n"


def test_a_chain_through_cuda_cpp_and_c(backend, project):
    source = project.add(
        "app.cpp", "int on_device(int);\nint f(int x) { return on_device(x); }", target="app"
    )
    project.add(
        "device.cu",
        """
        #include <cuda_runtime.h>
        extern "C" int offset;
        __global__ void scale(int* x) { x[INDEX] *= FACTOR; }
        int on_device(int x) {
          int* d;
          cudaMalloc(&d, 4);
          cudaMemcpy(d, &x, 4, cudaMemcpyHostToDevice);
          scale<<<1, 1>>>(d + (x < 0));
          cudaMemcpy(&x, d, 4, cudaMemcpyDeviceToHost);
          cudaFree(d);
          return x + offset;
        }
        void never_defined();
        void unused() { never_defined(); }
    """,
        "-DFACTOR=3 -DINDEX=0",
    )
    project.add("data.c", "int offset = OFFSET;", "-DOFFSET=100")
    project.add("unrelated.cu", BROKEN)
    f = gputest.compile(source, compile_commands=project.build).host("f")
    assert f(2) == 106
    if backend == "cpu":
        with pytest.raises(gputest.KernelError, match=r"device\.cu:4.*\n.*x\[INDEX\] \*= FACTOR"):
            f(-1)


def test_every_way_to_define_a_symbol(cpu, project):
    project.write(
        "all.h",
        """
        namespace ns {
        struct Shape { Shape(int); virtual ~Shape(); virtual int area() const;
                       int side; static int made; int corners(); };
        int operator+(const Shape&, int);
        template <class T> T twice(T);
        template <int n> int constant() { return n; }
        }
        #define INSTANCE(n) template int ns::constant<n>()
        extern INSTANCE(7);
        #define GETTER(name, value) int get_##name() { return value; }
        int get_eight(), single(), renamed_nine();
        extern int table[2], (*pointer)(), built;
        #ifdef IMPLEMENTATION
        int single() { return 1; }
        #endif
    """,
    )
    parts = {
        "shape": "namespace ns { Shape::Shape(int s) : side{s} {} }",
        "virtual": "ns::Shape::~Shape() = default;"
        "int ns::Shape::area() const { return side * side; }",
        "member": "int ns::Shape::made = 2;",
        "operator": "namespace ns { int operator+(const Shape& s, int x) { return s.side + x; } }",
        "template": "template <class T> T ns::twice(T x) { return 2 * x; }"
        "template int ns::twice(int);",
        "instance": "INSTANCE(7);",
        "pasted": "GETTER(eight, 8)",
        "renamed": "#define nine renamed_nine\n"
        "#if 1\nint nine() {\n#else\nint nine(int) {\n#endif\nreturn 9; }",
        "typedef": "typedef ns::Shape Alias;\nint Alias::corners() { return 4; }",
        "data": "int table[2] = {3, 4};",
        "pointer": "int (*pointer)() = [] { return 5; };",
        "built": "int built(6);",
    }
    for name, text in parts.items():
        project.add(f"{name}.cpp", f'#include "all.h"\n{text}\n')
    project.write("part.cpp", '#define IMPLEMENTATION\n#include "all.h"\n')
    project.add("unity.cpp", '#include "part.cpp"\n')
    source = project.add(
        "user.cpp",
        """#include "all.h"
        void f(int* out) {
          ns::Shape s(3), *p = &s;
          int all[] = {p->area(), s.made, s + 1, ns::twice(5), ns::constant<7>(), get_eight(),
                       renamed_nine(), table[1], pointer(), built, single(), s.corners()};
          for (int x : all) *out++ = x;
        }
    """,
    )
    result = (
        gputest.compile(source, compile_commands=project.build).host("f").run(Out(12, np.int32))
    )
    assert result["out"].tolist() == [9, 2, 4, 10, 7, 8, 9, 4, 5, 6, 1, 4]


def test_a_file_that_only_looks_right_is_not_linked(cpu, project):
    source = project.add("a.cpp", "int g(int);\nint flag;\nint f() { return g(1) + flag; }")
    project.add(
        "overload.cpp", "extern int flag;\nint g(float) { return 0; }\nint run = flag = 100;"
    )
    project.add("off.cpp", "#ifdef ON\nint g(int) { return 0; }\n#endif")
    project.add("broken.cpp", BROKEN + "int g(int) { return 0; }")
    project.add("right.cpp", "int g(int x) { return x + 1; }")
    assert gputest.compile(source, compile_commands=project.build).host("f")() == 2


def test_of_several_definitions_the_projects_own_link_decides(cpu, project):
    uses, defines = "int g();\nint f() { return g(); }", "int g() { return %d; }"
    app, test = (
        project.add("app.cpp", uses, target="app"),
        project.add("test.cpp", uses, target="test"),
    )
    project.add("mock.cpp", defines % 1, target="test")
    project.add("main.cpp", "int main() {}", target="test")
    project.add("real.cpp", defines % 2)
    assert [
        gputest.compile(s, compile_commands=project.build).host("f")() for s in (test, app)
    ] == [1, 2]
    other = project.add("other.cpp", defines % 3, target="other")
    with pytest.raises(
        gputest.CompileError, match=r"g\(\) is defined in .*real\.cpp and in .*other\.cpp"
    ):
        gputest.compile(app, compile_commands=project.build)
    assert gputest.compile([app, other], compile_commands=project.build).host("f")() == 3


def test_a_missing_or_broken_definition_is_named(cpu, project):
    source = project.add(
        "a.cpp", "int g(int);\nstatic int f() { return g(1); }\nint h() { return f(); }"
    )
    project.add("unrelated.cpp", BROKEN)
    with pytest.raises(gputest.CompileError, match=r"file of .* was found to define g\(int\)"):
        gputest.compile(source, compile_commands=project.build)
    project.add("g.cpp", "int g(int) { return oops; }")
    with pytest.raises(gputest.CompileError, match=r"(?s)g\.cpp:1.*oops.*may define g\(int\)"):
        gputest.compile(source, compile_commands=project.build)


def test_a_definition_that_moves_is_followed(cpu, project):
    source = project.add("a.cpp", "int g();\nint f() { return g(); }")
    project.add("b.cpp", "int g() { return 1; }")
    project.add("c.cpp", "")
    edits = [
        {},
        {"b.cpp": "", "c.cpp": "int g() { return 2; }"},
        {"a.cpp": "int g() { return 3; }\nint f() { return g(); }"},
    ]
    for value, edit in enumerate(edits, 1):
        for name, text in edit.items():
            project.write(name, text)
        assert gputest.compile(source, compile_commands=project.build).host("f")() == value


def test_a_module_keeps_its_text_when_files_are_added(cpu, project):
    text = "int g();\nint f() { return g() + %d; }\n__global__ void k() {}"
    source = project.add("a.cu", text % 1)
    project.add("b.cpp", "int g() { return 10; }")
    module = gputest.compile(source, compile_commands=project.build)
    source.write_text(text % 2)
    assert module.host("f")() == 11


def test_a_headers_functions_share_their_state(cpu, project):
    header = project.write("counter.h", "void add(int x);\nint total(void);\n")
    project.add("add.c", '#include "counter.h"\nint sum;\nvoid add(int x) { sum += x; }')
    project.add("total.c", '#include "counter.h"\nextern int sum;\nint total(void) { return sum; }')
    module = gputest.compile(header, compile_commands=project.build)
    module.host("add")(x=3)
    module.host("add")(4)
    assert module.host("total")() == 7


def test_relocatable_device_code(backend, project):
    source = project.add(
        "k.cu",
        """
        __device__ int g(int);
        __global__ void k(int* out) { *out = g(2); }
        void launch(int* out) { k<<<1, 1>>>(out); }
    """,
        "-rdc=true",
    )
    project.add(
        "g.cu",
        "extern __device__ int base;\n__device__ int g(int x) { return x * K + base; }",
        "-rdc=true -DK=3",
    )
    project.add("base.cu", "__device__ int base = 10;", "-dc")
    module = gputest.compile(source, compile_commands=project.build)
    assert module.kernel("k")[1, 1](Out(1, np.int32))["out"] == 16
    module["base"] = 20
    out = gputest.to_device(np.zeros(1, np.int32))
    module.host("launch")(out)
    assert out.to_host() == 26


def test_nvidias_libraries_need_no_name(gpu, project):
    source = project.add(
        "a.cu",
        """
        #include <curand.h>
        int version() { int v = 0; curandGetVersion(&v); return v; }
    """,
    )
    assert gputest.compile(source, compile_commands=project.build).host("version")() >= 10000


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("plain", ("", "plain")),
        ("_ZN2ns1AIiE1fEi", ("A", "f")),
        ("_Z5twiceIiET_S0_", ("", "twice")),
        ("_ZN1AD1Ev", ("A", "A")),
        ("_ZTVN2ns1AE", ("A", "")),
        ("_ZltRK1AS1_", ("", "operator")),
        ("_Z4nameB5cxx11v", ("", "name")),
        ("_ZThn8_N1B1fEv", ("B", "f")),
    ],
)
def test_the_name_in_a_symbol(symbol, name):
    assert Name.of(symbol) == name


@pytest.mark.parametrize(
    "text",
    [
        "int f(int);",
        "static int f() {}",
        "extern int f;",
        "void g() { f(); }",
        "int g(int f) {}",
        "// int f() {}",
    ],
)
def test_what_is_no_definition_is_not_compiled(text):
    assert Name("", "f") not in _definitions.outline_of(text).defined


def test_a_found_files_function_shares_the_modules_variables(cpu, project):
    source = project.add("a.cpp", "int count();\nint f() { return count(); }")
    text = "#include <vector>\nint count() { static std::vector<int> n(1); return ++n[0]; }"
    project.add("count.cpp", text)
    module = gputest.compile(source, compile_commands=project.build)
    assert [module.host(name)() for name in ("f", "count", "f")] == [1, 2, 3]


def test_a_file_is_built_in_the_way_most_like_its_user(cpu, project):
    source = project.add("a.cpp", "int size();\nint f() { return size(); }", "-DREAL=double", "app")
    for real in "float", "double":
        project.add("size.cpp", "int size() { return sizeof(REAL); }", f"-DREAL={real}", real)
    assert gputest.compile(source, compile_commands=project.build).host("f")() == 8
    other = project.add("b.cpp", source.read_text(), target="other")
    with pytest.warns(UserWarning, match=r"size\.cpp in 2 ways"):
        gputest.compile(other, compile_commands=project.build)


def test_another_programs_main_and_an_old_standard(cpu, project):
    source = project.add("test.cpp", "extern int flag;\nint main() { return flag; }", target="test")
    project.add("app.cpp", "int flag = 3;\nint main() { return 4; }", "-std=c++98", "app")
    assert gputest.compile(source, compile_commands=project.build).main().returncode == 3


def test_only_relocatable_files_offer_device_code(cpu, project):
    text = "__device__ int g();\n__global__ void k(int* out) { *out = g(); }"
    source = project.add("k.cu", text, "-dc")
    project.add("whole.cu", "__device__ int g() { return 1; }")
    project.add("g.cu", "__device__ int g() { return 2; }", "-dc", "other")
    kernel = gputest.compile(source, compile_commands=project.build).kernel("k")
    assert kernel[1, 1](Out(1, np.int32))["out"] == 2
