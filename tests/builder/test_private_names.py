"""Names with internal linkage. Host code and device code must agree on them, and two files may each
have one of the same name."""

import numpy as np
import pytest

import gputest

pytestmark = pytest.mark.usefixtures("backend")

OTHER = "int unrelated() { return 1; }"
EVERY_KIND = """
namespace { __constant__ int unnamed; }
namespace lab { namespace { __device__ int nested[2]; } }
static __constant__ int fixed;
static __managed__ int managed;
static __device__ int thousand() { return 1000; }
namespace { struct Twice { __device__ int operator()(int x) const { return 2 * x; } }; }

namespace { __global__ void add_unnamed(int* p) { *p += unnamed + lab::nested[1]; } }
static __global__ void add_static(int* p) { *p += fixed + managed; }
template <int (*F)()> __global__ void add_result(int* p) { *p += F(); }
template <class F> static __global__ void apply(int* p, F f) { *p = f(*p); }

static int run() {
  int *d, h = 0, values[] = {1, 0, 20, 300};
  if (cudaMemcpyToSymbol(unnamed, values, 4) || cudaMemcpyToSymbol(lab::nested, values + 1, 8) ||
      cudaMemcpyToSymbol(fixed, values + 3, 4))
    return -1;
  managed = 4000;
  cudaMalloc(&d, 4);
  cudaMemset(d, 0, 4);
  add_unnamed<<<1, 1>>>(d);
  add_static<<<1, 1>>>(d);
  add_result<thousand><<<1, 1>>>(d);
  apply<<<1, 1>>>(d, Twice());
  cudaMemcpy(&h, d, 4, cudaMemcpyDeviceToHost);
  cudaFree(d);
  return h;
}
"""


def part(number):
    return f"""
#include "both.cuh"
static __constant__ int value = {number};
namespace {{ __device__ int count; }}
static __device__ int helper(int x) {{ return x + {number}; }}
static __global__ void read(int* p) {{ *p = value + helper(0) * 1000; count++; }}
template <class T> static __global__ void mark(T* p) {{ *p = {number}; }}
static int which() {{ return {number}; }}
int store_{number}(int h) {{
  int* d;
  cudaMemcpyToSymbol(value, &h, 4);
  cudaMalloc(&d, 4);
  read<<<1, 1>>>(d);
  cudaMemcpy(&h, d, 4, cudaMemcpyDeviceToHost);
  cudaFree(d);
  return h;
}}
"""


@pytest.fixture(scope="module")
def two_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_files")
    (folder / "both.cuh").write_text(
        "static __global__ void nine(int* p) { *p = 9; }\n"
        "static __device__ int eight() { return 8; }\n"
        "static __constant__ int own;\n"
        "static __global__ void read_own(int* p) { *p = own; }\n"
        "static __device__ int get_own() { return own; }\n"
    )
    (folder / "a.cu").write_text(part(1))
    (folder / "b.cu").write_text(part(2))
    return [folder / "a.cu", folder / "b.cu"]


def first_value(kernel):
    return kernel[1, 1](gputest.Out(1, np.int32))[0][0]


@pytest.mark.parametrize(
    ("sources", "options"),
    [([EVERY_KIND], ""), ([OTHER, EVERY_KIND], "-O2"), ([EVERY_KIND, OTHER], "-rdc=true")],
    ids=["alone", "listed", "linked"],
)
def test_host_code_reaches_each_kind_of_private_name(sources, options):
    module = gputest.compile(sources, options=options)
    assert module.host("run")() == 2 * 5321
    assert (module["unnamed"], module["fixed"]) == (1, 300)
    assert module.kernel("add_unnamed")[1, 1](np.zeros(1, np.int32))[0] == 21


@pytest.mark.parametrize("options", ["", "-rdc=true"], ids=["apart", "linked"])
def test_each_file_has_its_own_variable(two_files, options):
    module = gputest.compile(two_files, options=options)
    assert (module.host("store_1")(11), module.host("store_2")(22)) == (1011, 2022)
    assert (module["a.cu:value"], module["b.cu:value"]) == (11, 22)
    module["b.cu:value"] = 33
    assert first_value(module.kernel("a.cu:read")) == 1011
    assert first_value(module.kernel("b.cu:read")) == 2033
    assert first_value(module.kernel("b.cu:read")) == 2033
    assert (module["a.cu:count"], module["b.cu:count"]) == (2, 3)


def test_a_file_prefix_chooses_a_function_or_a_template(two_files):
    module = gputest.compile(two_files)
    assert module.function("b.cu:helper")(10) == 12
    assert module.host("b.cu:which")() == 2
    assert first_value(module.kernel("b.cu:mark<int>")) == 2


@pytest.mark.parametrize(
    ("method", "name"),
    [
        ("__getitem__", "value"),
        ("kernel", "read"),
        ("kernel", "mark<int>"),
        ("function", "helper"),
        ("host", "which"),
        ("kernel", "read_own"),
        ("function", "get_own"),
    ],
)
def test_a_name_that_two_files_define_is_not_guessed(two_files, method, name):
    error = gputest.UnsupportedError if method == "host" else gputest.CompileError
    with pytest.raises(error, match=f'"a.cu:{name}" or "b.cu:{name}"'):
        getattr(gputest.compile(two_files), method)(name)


def test_a_function_that_two_files_define_through_macros_is_not_guessed():
    source = "#define MAKE(T) \\\n  static __device__ T f(T x) { return x + %d; }\nMAKE(int)"
    with pytest.raises(gputest.CompileError, match="several of the source files have a function"):
        gputest.compile([source % 1, source % 2]).function("f")


def test_what_a_shared_header_defines_needs_no_file_prefix(two_files):
    module = gputest.compile(two_files)
    assert first_value(module.kernel("nine")) == 9
    assert module.function("eight")() == 8


def test_in_takes_a_file_prefix(two_files):
    module = gputest.compile(two_files)
    assert "./a.cu:value" in module
    assert "c.cu:value" not in module


def test_an_unknown_file_is_named(two_files):
    with pytest.raises(gputest.CompileError, match=r"there is no source c\.cu"):
        gputest.compile(two_files).kernel("c.cu:read")


def test_files_that_are_compiled_apart_may_repeat_a_public_device_name():
    source = (
        '__device__ int offset = %d; __global__ void k%d(int* p) { printf("%%d;", *p = offset); }'
    )
    module = gputest.compile([source % (5, 1), source % (6, 2)])
    results = [module.kernel(name)[1, 1](np.zeros(1, np.int32)) for name in ("k1", "k2")]
    assert [(result[0][0], result.printed) for result in results] == [(5, "5;"), (6, "6;")]


def test_a_variable_of_another_file_is_linked():
    user = "extern __device__ int shared_value; __global__ void k(int* p) { *p = shared_value; }"
    module = gputest.compile([user, "__device__ int shared_value = 7;"])
    assert first_value(module.kernel("k")) == 7


def test_one_file_may_call_through_a_pointer_that_another_made():
    maker = """static __device__ int seven() { return 7; }
__global__ void make(int (**f)()) { *f = seven; }"""
    module = gputest.compile([maker, "__global__ void use(int (**f)(), int* p) { *p = (*f)(); }"])
    pointer = gputest.zeros(1, np.uint64)
    module.kernel("make")[1, 1](pointer)
    assert module.kernel("use")[1, 1](pointer, gputest.Out(1, np.int32))[1] == 7


def test_parameters_choose_among_the_overloads_of_two_files():
    module = gputest.compile(["int f(int) { return 1; }", "int f(float) { return 2; }"])
    assert module.host("f(float)")(0) == 2
