"""The first build of a Thrust source wraps its constructors and functors. The same source without
Thrust, where the compiler is asked about each name, says what they must give."""

import re

import numpy as np
import pytest

import gputest
from gputest import Out, cmp
from gputest._compile._compiled_module import CompiledModule, entries

THRUST = "#include <thrust/version.h>\n"


@pytest.fixture
def builds(monkeypatch):
    """The further builds that have been asked for."""
    asked, probe = [], CompiledModule.probe

    def record(compiled, request, *units):
        asked.append(request.name)
        return probe(compiled, request, *units)

    monkeypatch.setattr(CompiledModule, "probe", record)
    return asked


@pytest.fixture
def early(backend):
    return gputest.compile("early.cu", {"THRUST": 1}, "--nvcc")


@pytest.fixture
def late(backend):
    return gputest.compile("early.cu", {"NO_HOST_FUNCTION": 1})


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Axpy", (2.0,)),
        ("Axpy", (2, 5)),
        ("Axpy", (np.arange(3, dtype="f4"), 1)),
        ("outer::inner::Counter", ()),
        ("outer::inner::Counter", (4,)),
        ("::outer::inner::Counter", (4, 5)),
        ("Chosen", (4,)),
        ("Chosen", (np.int16(4),)),
        ("Chosen", (4.5,)),
        ("Chosen", (np.array([9], "i4"),)),
        ("Chosen", (4, True)),
        ("Chosen", (4, (1, 2))),
        ("Chosen(const float&)", (4,)),
        ("Chosen(int&, int)", (4, 5)),
        ("Scale<float,2>", (1.5,)),
        ("Shift<double>", (1.5,)),
        ("Nested", ((1, 2), None)),
    ],
)
def test_a_constructor_needs_no_build(early, late, builds, name, arguments):
    made = early.new(name, *arguments)
    assert not builds
    expected = late.new(name, *arguments)
    assert (made.dtype, made.tolist()) == (expected.dtype, expected.tolist())


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Axpy::operator()", ((2, 1), [1, 2], 3)),
        ("outer::inner::Counter::operator()", ((10,), 4)),
        ("Chosen::operator()(int)", ((0, 0), 1)),
        ("Chosen::operator()(int) const", ((0, 0), 1)),
        ("Chosen::operator()(float)", ((0, 0), 1)),
        ("Scale<float, 2>::operator()", ((3,), [1, 2])),
        ("Shift<double>::operator()", ((3,), [1, 2])),
    ],
)
def test_a_functor_needs_no_build(early, late, builds, name, arguments):
    function = early.function(name)
    assert not builds
    shown = (re.sub(r" |\w*_GLOBAL__N\w*", "", repr(f)) for f in (function, late.function(name)))
    assert len(set(shown)) == 1
    cmp(function(*arguments), late.function(name)(*arguments))


def test_the_compiler_is_asked_where_the_choice_is_not_plain(cpu, builds):
    module = gputest.compile("early.cu", {"THRUST": 1}, "--nvcc")
    assert module.new("Heir", np.int64(1), np.int64(2)).tobytes()[0] == 1
    assert module.new("Special<int>", 1.5)["which"] == 3
    assert module.new("Nested", 1, 2)["at"].tolist() == (1, 2)
    assert module.new("Generic", np.int64(1), np.int64(2))["which"] == 1
    assert builds == ["Heir", "Special<int>", "Nested", "Generic"]
    with pytest.raises(gputest.CompileError, match="does not name one function"):
        module.function("Generic::operator()")


def test_the_wrappers_are_not_kernels_or_host_functions(early):
    assert early.host("scaled")(2) == 12
    with pytest.raises(gputest.CompileError) as caught:
        early.kernel("gputest_cal")
    assert "gputest_call" not in str(caught.value)


def test_a_source_with_no_host_function_has_them_too(backend, builds):
    module = gputest.compile("early.cu", {"THRUST": 1, "NO_HOST_FUNCTION": 1}, "--nvcc")
    assert module.function("Axpy::operator()")(module.new("Axpy", 2), 3, 4) == 17
    assert module.kernel("special")[1, 1](Out(1, "i4"))[0] == 2
    assert not builds


def test_a_finding_names_the_functors_line(cpu, builds):
    source = "struct Put {\n  int* x;\n  __device__ void operator()(int i) { x[i] = 1; }\n};"
    module = gputest.compile(f"{THRUST}{source}\nint one() {{ return 1; }}", options="--nvcc")
    put = module.new("Put", gputest.zeros(2, "i4"))
    with pytest.raises(gputest.KernelError, match="past the end") as caught:
        module.function("Put::operator()")(put, [0, 2])
    assert (caught.value.findings[0].line, builds) == (4, [])


SOUND = """
struct Sound { int n; __device__ int operator()(int x) const { return n + x; } };
int seven() { return 7; }
"""
TROUBLES = {
    "an instance that does not compile": """
        template <class T> struct Bad { __device__ T operator()(T x) const { return x.y; } };
        Bad<int> bad;""",
    "a guessed instance that does not compile": """
        template <class T> struct Bad { __device__ T operator()(T x) const { return x % 2; } };
        template <class T> struct Other;
        Other<float>* other;""",
    "a function that is not defined": """
        __device__ int elsewhere(int);
        struct Bad { __device__ int operator()(int x) const { return elsewhere(x); } };""",
    "a call to a host function": """
        inline int on_host(int x) { return x; }
        template <class T> struct Bad {
          __host__ __device__ T operator()(T x) const { return on_host(x); }
        };
        int use() { return Bad<int>()(1); }""",
    "a helper's call to a host function": """
        inline int on_host(int x) { return x; }
        inline __host__ __device__ int helper(int x) { return on_host(x); }
        struct Bad { __host__ __device__ int operator()(int x) const { return helper(x); } };""",
    "a host constructor that is not defined": """
        struct Bad { Bad(int); __device__ int operator()() const { return 1; } };""",
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_wrapper_that_gives_trouble_is_left_out(cpu, builds, trouble):
    """Nor is there a warning, which would fail this test."""
    module = gputest.compile(THRUST + SOUND + TROUBLES[trouble], options="--nvcc", name=trouble)
    assert (module.host("seven")(), builds) == (7, [])
    assert module.function("Sound::operator()")(module.new("Sound", 1), 2) == 3
    assert not builds


def test_a_wrapper_that_was_left_out_is_tried_again_once_it_is_edited(cpu, builds, tmp_path):
    source = tmp_path / "edited.cu"
    text = "struct Edited { __device__ int operator()(int x) const { return BODY; } };"
    for body in "elsewhere(x)", "x + 1":
        functor = text.replace("BODY", body)
        source.write_text(f"{THRUST}__device__ int elsewhere(int);\n{functor}\nvoid f() {{}}")
        module = gputest.compile(source, options="--nvcc")
    assert (module.function("Edited::operator()")((), 1), builds) == (2, [])


LATER = """
#define callable __host__ __device__
template <class T> __global__ void slow(T* x) { *x = 1; }
namespace outer {
constexpr int three() { return 3; }
inline auto real() { return 1.5; }
extern "C" {
void launch(int* x, int n = 1) {
  slow<<<1, n>>>(x);
}
}
}
callable int hidden(int x) { return x + 1; }
constexpr int factor = outer::three();
__device__ int direct(int x) { return x * factor + sizeof(outer::real()); }
template <class T> __device__ T indirect(T x) { return hidden(x); }
"""


def test_a_further_build_leaves_out_only_host_code(backend):
    def kernels_with(function):
        ((_, wrapper),) = function._found.values()
        return [entry.name for entry in entries(wrapper.entry.build)]

    plain = LATER.replace("callable int", "__device__ int")
    direct = gputest.compile(THRUST + plain, options="--nvcc").function("direct")
    assert (direct(2), kernels_with(direct)) == (14, ["direct"])
    indirect = gputest.compile(THRUST + LATER, options="--nvcc").function("indirect<int>")
    assert indirect(2) == 3
    assert "slow<int>" in kernels_with(indirect)


def test_a_further_build_counts_as_the_first_does(cpu):
    source = "int f() { return __COUNTER__; }\n__device__ int g() { return __COUNTER__; }"
    module = gputest.compile(THRUST + source, options="--nvcc")
    assert module.function("g")() == module.host("f")() + 1
