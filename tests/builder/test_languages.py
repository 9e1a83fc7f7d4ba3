"""Each file is compiled in its own language."""

import numpy as np
import pytest

import gputest

pytestmark = pytest.mark.usefixtures("backend")

FILES = {
    "app.cu": """
#include "shared.h"
extern "C" int in_c(void);
int in_cpp();
__global__ void put(int* p) { *p = twice(21); }
int launch() {
  int *d, h;
  cudaMalloc(&d, 4);
  put<<<1, 1>>>(d);
  cudaMemcpy(&h, d, 4, cudaMemcpyDeviceToHost);
  cudaFree(d);
  return h;
}
int total() { return in_c() + in_cpp(); }
""",
    "shared.h": """
#include <cuda_runtime.h>
__global__ void put(int* p);
__host__ __device__ inline int twice(int x) { return 2 * x; }
#ifdef __CUDACC__
__device__ inline int lane() { return threadIdx.x % 32; }
#endif
int launch();
""",
    "helpers.h": "static inline int negated(int class) { return -class; }",
    "util.c": """
#include <stdlib.h>
#include "helpers.h"
struct pair { int new, old; };
int in_c(void) {
  struct pair* p = malloc(sizeof *p);
  *p = (struct pair){.old = 1, .new = sizeof('a')};
  int size = p->new;
  free(p);
  return size;
}
""",
    "main.cpp": """
#include <cstdio>
#include "shared.h"
#ifdef __CUDACC__
#error taken for CUDA
#endif
// No __global__ function is here.
static unsigned umin(unsigned a, unsigned b) { return a < b ? a : b; }
int in_cpp() { return umin(10, 20) * sizeof('a'); }
template <class T> T half(T x) { return x / 2; }
int main() { std::printf("%d", launch()); return cudaDeviceSynchronize(); }
""",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def module(project):
    names = "main.cpp", "util.c", "app.cu"
    return gputest.compile([project / name for name in names], options="-std=c++17 -std=c11 -O2")


def test_a_program_in_three_languages_runs(module):
    assert module.main().printed == "42"
    assert module.host("total")() == 14
    assert module.kernel("put")[1, 1](np.zeros(1, np.int32))[0] == 42


def test_the_functions_of_each_file_can_be_called(module):
    assert (module.host("in_c")(), module.host("umin")(3, 2)) == (4, 2)
    assert module.host("half<double>")(3) == 1.5


def test_a_function_in_a_c_header_can_be_called(project):
    assert gputest.compile(project / "util.c").host("negated")(3) == -3


@pytest.mark.parametrize("name", ["alone.cpp", "alone.cc", "alone.cxx"])
def test_cpp_that_calls_the_runtime_is_still_cpp(tmp_path, name):
    (tmp_path / name).write_text(
        "#include <cuda_runtime.h>\nstatic int umin(unsigned a, unsigned b) { return 7; }\n"
        "int run() { void* p; cudaMalloc(&p, 4); return cudaFree(p) + umin(1, 2); }"
    )
    assert gputest.compile(tmp_path / name).host("run")() == 7


@pytest.mark.parametrize("name", ["kernels.c", "kernels.cpp"])
@pytest.mark.parametrize("in_header", [False, True])
def test_a_file_with_device_code_is_cuda(tmp_path, name, in_header):
    code = "__constant__ int c = 3; __global__ void k(int* p) { *p = c; }"
    (tmp_path / "kernels.h").write_text(code)
    (tmp_path / name).write_text('#include "kernels.h"' if in_header else code)
    module = gputest.compile(tmp_path / name)
    assert (module["c"], module.kernel("k")[1, 1](np.zeros(1, np.int32))[0]) == (3, 3)


@pytest.mark.parametrize(
    "text",
    [
        "#ifdef __CUDACC__\n#define BOTH __host__ __device__\n#endif",
        "#if 0\n__global__ void k() {}\n#endif",
        "#if defined(USE_CUDA)\n__global__ void k() {}\n#endif",
    ],
    ids=["macro", "never", "undefined"],
)
@pytest.mark.parametrize(("name", "size"), [("f.c", 4), ("f.cpp", 1)])
def test_device_code_under_a_false_condition_does_not_make_a_file_cuda(tmp_path, text, name, size):
    code = "int f(void) {\n#ifdef __CUDACC__\nreturn -1;\n#endif\nreturn sizeof('a'); }"
    (tmp_path / name).write_text(f"{text}\n{code}")
    assert gputest.compile(tmp_path / name).host("f")() == size


@pytest.mark.parametrize("name", ["k.c", "k.cpp"])
@pytest.mark.parametrize("condition", ["defined(USE_CUDA)", "USE_CUDA > 0"])
def test_device_code_under_a_true_condition_makes_a_file_cuda(tmp_path, name, condition):
    code = "__constant__ int c = 3; __global__ void k(int* p) { *p = c + threadIdx.x; }"
    (tmp_path / name).write_text(f"#if {condition}\n{code}\n#endif")
    module = gputest.compile(tmp_path / name, defines={"USE_CUDA": 1})
    assert (module["c"], module.kernel("k")[1, 1](np.zeros(1, np.int32))[0]) == (3, 3)


def test_cpp_may_use_cudas_vector_types_without_an_include(tmp_path):
    (tmp_path / "vectors.cpp").write_text(
        "float sum() { float2 v = make_float2(1, 2); return v.x + v.y; }"
    )
    module = gputest.compile(["__global__ void k() {}", tmp_path / "vectors.cpp"])
    assert module.host("sum")() == 3


def test_x_cu_makes_every_file_cuda(tmp_path):
    path = tmp_path / "either.cpp"
    path.write_text("int is_cuda() {\n#ifdef __CUDACC__\nreturn 1;\n#endif\nreturn 0; }")
    assert [gputest.compile(path, options=o).host("is_cuda")() for o in ("", "-x cu")] == [0, 1]


@pytest.mark.parametrize("name", ["broken.c", "broken.cpp"])
def test_an_error_is_that_of_the_files_own_compiler(tmp_path, name):
    (tmp_path / name).write_text("int f(void) {\n  return missing;\n}")
    with pytest.raises(gputest.CompileError, match=rf"{name}:2:\d+: error: .*missing"):
        gputest.compile(["__global__ void k() {}", tmp_path / name]).host("f")
