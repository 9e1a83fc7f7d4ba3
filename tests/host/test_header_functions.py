"""A header's inline functions are left alone until they are used."""

import pytest

import gputest

pytestmark = pytest.mark.usefixtures("backend")

UNUSABLE = """
__host__ __device__ __forceinline__ unsigned steps(unsigned n) {
  return n < 2 ? 0 : 1 + steps(n / 2) + steps(n / 3);
}
"""


def with_header(tmp_path, header, source="__global__ void k() {}\nint run() { return 7; }"):
    (tmp_path / "lib.h").write_text(header)
    return gputest.compile(f"#include <lib.h>\n{source}", include_dirs=[tmp_path])


def test_an_unused_function_is_not_compiled(tmp_path):
    module = with_header(tmp_path, UNUSABLE + "inline int twice(int x) { return 2 * x; }")
    assert module.host("run")() == 7
    assert "twice" not in module._repr_html_()
    assert module.host("twice")(4) == 8


@pytest.mark.parametrize(
    "body", ["missing();", "static int calls; calls++; missing();"], ids=["left", "struck-off"]
)
def test_a_function_that_cannot_be_linked_does_not_split_the_others_state(tmp_path, body):
    header = f"void missing();\ninline void unused() {{ {body} }}"
    source = "static int kept;\nstatic int get() { return kept; }\nvoid put() { kept = 5; }"
    module = with_header(tmp_path, header, source)
    module.host("put")()
    assert module.host("get")() == 5


def test_each_file_has_its_own_copy_of_a_static_function_with_state(tmp_path):
    (tmp_path / "count.h").write_text("static int n;\nstatic int bump() { return ++n; }")
    for name in "ab":
        (tmp_path / f"{name}.cpp").write_text(
            f'#include "count.h"\nint {name}() {{ return bump(); }}'
        )
    module = gputest.compile([tmp_path / "a.cpp", tmp_path / "b.cpp"])
    assert [module.host(name)() for name in ("b", "b.cpp:bump", "a.cpp:bump")] == [1, 2, 1]


def test_an_unusable_function_in_the_source_does_not_spoil_the_rest():
    assert gputest.compile(UNUSABLE + "int run() { return 7; }").host("run")() == 7


@pytest.mark.parametrize(
    "state",
    [
        "static int total;\n#define TOTAL total",
        "namespace lab { inline int other = 1, total{0}; }\n#define TOTAL lab::total",
        "inline int& total() { static int kept(0); return kept; }\n#define TOTAL total()",
        "struct Counts { static inline int total = 0; };\n#define TOTAL Counts::total",
        "struct One { int total; static One& get() { static One one; return one; } };\n"
        "#define TOTAL One::get().total",
        "template <class T> T total = 0;\n#define TOTAL total<int>",
        "#include <vector>\nstatic std::vector<int> totals(3);\n#define TOTAL totals[0]",
        "inline int& later();\ninline int& first() { return later(); }\n"
        "inline int& later() { static int n; return n; }\n#define TOTAL first()",
        "struct C { static int& n() { static int v; return v; } };\nusing A = C;\n"
        "#define TOTAL A::n()",
        "struct M { mutable int n = 0; };\ninline const M m;\n#define TOTAL m.n",
    ],
    ids=[
        "static",
        "inline",
        "local",
        "member",
        "singleton",
        "template",
        "vector",
        "declared",
        "alias",
        "mutable",
    ],
)
def test_functions_that_use_the_same_state_share_it(tmp_path, state):
    header = (
        f"{state}\ninline void add(int n) {{ TOTAL += n; }}\nstatic int get() {{ return TOTAL; }}"
    )
    module = with_header(tmp_path, header, "int doubled() { return 2 * get(); }")
    module.host("add")(5)
    assert (module.host("get")(), module.host("doubled")()) == (5, 10)
