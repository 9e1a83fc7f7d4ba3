"""An error says where the trouble is, in the user's own terms."""

import pytest

import gputest

pytestmark = pytest.mark.usefixtures("backend")

BAD_PTX = """__device__ __forceinline__ void shift(int& x) {
  asm volatile("shfl.down.b32 %0, %0, 1, 31;" : "+r"(x));
}
__global__ void k(int* p) {
#pragma unroll
  for (int i = 0; i < 20; i++) shift(p[i]);
}
"""


def message_of(action, *arguments):
    with pytest.raises(gputest.CompileError) as error:
        action(*arguments)
    return str(error.value)


def assert_names_the_line(message, label="<source>"):
    assert message.count("without '.sync'") == 1
    assert f"{label}(2): error: " in message
    assert 'asm volatile("shfl.down.b32' in message


def test_an_error_of_ptxas_appears_once_with_its_line(host_code):
    assert_names_the_line(message_of(gputest.compile, BAD_PTX + host_code))


def test_an_error_of_ptxas_has_its_line_without_nvcc(no_nvcc):
    assert_names_the_line(message_of(gputest.compile, BAD_PTX))


def test_an_error_of_ptxas_has_its_line_in_a_later_files_header(tmp_path):
    (tmp_path / "shift.cuh").write_text(BAD_PTX)
    sources = ["__global__ void fine() {}", f'#include "{tmp_path}/shift.cuh"']
    assert_names_the_line(message_of(gputest.compile, sources), tmp_path / "shift.cuh")


@pytest.mark.parametrize(
    ("method", "name", "near"),
    [
        ("kernel", "fill<float>", "lab::detail::fill<float>"),
        ("kernel", "detail::fill<int>", "lab::detail::fill<int>"),
        ("function", "twice<int>", "lab::twice<int>"),
        ("host", "half<int>", "lab::half<int>"),
        ("dtype", "Pair<int>", "lab::Pair<int>"),
    ],
)
def test_a_template_without_its_namespace_gets_the_full_name(method, name, near):
    module = gputest.compile("""
namespace lab {
template <class T> struct Pair { T a, b; };
namespace detail { template <class T> __global__ void fill(T* p) { *p = '}'; } }
template <class T> __device__ T twice(T x) { return 2 * x; }
template <class T> T half(T x) { return x / 2; }
}""")
    assert f"Did you mean {near}?" in message_of(getattr(module, method), name)


@pytest.mark.parametrize(
    ("method", "name", "hint"),
    [
        ("kernel", "fil", "Did you mean fill?"),
        ("function", "twise", "Did you mean twice?"),
        ("dtype", "Pare", "Did you mean Pair?"),
        ("function", "clear", "clear is a kernel"),
    ],
)
def test_a_hint_knows_the_names_in_a_macro_of_several_lines(method, name, hint):
    module = gputest.compile(r"""
#define MAKE(T) \
  struct Pair { T a, b; }; \
  template <class U> __global__ void fill(U* p) { *p = 1; } \
  __global__ void clear(T* p) { *p = 0; } \
  __device__ T twice(T x) { return 2 * x; }
MAKE(int)""")
    assert hint in message_of(getattr(module, method), name)


@pytest.mark.parametrize(("side", "method"), [("__device__", "function"), ("", "host")])
@pytest.mark.parametrize("name", ["wrap", "wrap(char)"])
def test_an_ambiguous_function_lists_its_overloads(side, method, name):
    module = gputest.compile(
        f"{side} void wrap(bool& x) {{}}\n{side} void wrap(double* x, int n) {{}}"
    )
    listed = message_of(getattr(module, method), name).replace(" ", "").split("\n")[1:]
    assert [line.removeprefix("void") for line in listed] == ["wrap(bool&)", "wrap(double*,int)"]
