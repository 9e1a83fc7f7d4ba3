"""CUDA's own features and libraries, and other libraries' arrays, which the driver double lacks."""

import numpy as np
import pytest

import gputest
from gputest import Out, _toolkit, cmp

X = np.random.default_rng(0).integers(0, 100, 1024).astype(np.float32)


def test_info_names_the_backend_the_device_and_the_toolkit(backend):
    info = gputest.info()
    assert (info.backend, info.device) == (backend, 0)
    assert {"cuda": "NVIDIA", "cpu": "interpreter"}[backend] in info.device_name
    assert info.toolkit.startswith("CUDA 1")


def test_dynamic_shared_memory_may_exceed_48_kb(backend):
    module = gputest.compile("""
        __global__ void reverse(float* out, const float* in, int n) {
          extern __shared__ float staged[];
          for (int i = threadIdx.x; i < n; i += blockDim.x) staged[i] = in[i];
          __syncthreads();
          for (int i = threadIdx.x; i < n; i += blockDim.x) out[i] = staged[n - 1 - i];
        }""")
    for n in 100, 15_000, 14_000:
        x = np.arange(n, dtype=np.float32)
        cmp(module.kernel("reverse")[1, 256, x.nbytes](Out(n, "f4"), x, n)[0], x[::-1])


@pytest.mark.parametrize("header", ["cub/block/block_reduce.cuh", "cub/cub.cuh"])
def test_a_cub_block_reduction_runs(backend, header, request):
    if _toolkit.installation().major_version != "12":
        request.getfixturevalue("no_nvcc")
    source = f"""
        #include <{header}>
        template <int THREADS> __global__ void sums(T* out, const T* in) {{
          using Reduce = cub::BlockReduce<T, THREADS>;
          __shared__ typename Reduce::TempStorage storage;
          T sum = Reduce(storage).Sum(in[blockIdx.x * THREADS + threadIdx.x]);
          if (threadIdx.x == 0) out[blockIdx.x] = sum;
        }}"""
    sums = gputest.compile(source, defines={"T": "float"}).kernel("sums<128>")
    cmp(sums[8, 128](Out(8, "f4"), X)[0], X.reshape(8, 128).sum(1))


GRID_GROUPS = """
    #include <cooperative_groups.h>
    namespace cg = cooperative_groups;
    __global__ void reverse(float* data) {
      auto grid = cg::this_grid();
      float value = data[grid.size() - 1 - grid.thread_rank()];
      grid.sync();
      data[grid.thread_rank()] = value;
    }
    __global__ void rank(int* out) { out[cg::this_grid().thread_rank()] = 1; }"""


def test_a_grid_can_synchronise(backend, no_nvcc):
    cmp(gputest.compile(GRID_GROUPS).kernel("reverse")[8, 128](X)[0], X[::-1])


def test_only_a_grid_that_synchronises_must_fit_on_the_device(backend, no_nvcc):
    module = gputest.compile(GRID_GROUPS)
    with pytest.raises(gputest.LaunchError, match="the limit is"):
        module.kernel("reverse")[100_000, 128](X)
    cmp(module.kernel("rank")[20_000, 32](Out(640_000, "i4"))[0], 1)


def test_launch_bounds_are_a_named_limit(backend):
    kernel = gputest.compile("__global__ void __launch_bounds__(64) k() {}").kernel("k")
    with pytest.raises(gputest.LaunchError, match="limit of 64"):
        kernel[1, 128]()


def test_linked_files_share_functions_and_variables(backend):
    module = gputest.compile(
        [
            """extern __device__ float offset; __device__ float twice(float);
               static __device__ int own = 1;
               __global__ void k(float* x) {
                 x[threadIdx.x] = twice(x[threadIdx.x]) + offset + own;
               }""",
            """__device__ float offset; static __device__ int own = 2;
               __device__ float twice(float x) { return own * x; }
               template <class T> __global__ void read(T* out) { *out = offset; }""",
        ]
    )
    module["offset"] = 10
    cmp(module.kernel("k")[1, 1024](X)[0], 2 * X + 11)
    cmp(module.kernel("read<int>")[1, 1](Out(1, "i4"))[0], 10)


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_the_standard_header_shims_compute_what_the_real_ones_do(backend, compiler, request):
    single, double = np.finfo("f4"), np.finfo("f8")
    expected = {
        "std::sqrt(x)": 1.5,
        "std::abs(-x)": 2.25,
        "std::floor(x)": 2,
        "sizeof(std::exp(x))": 4,
        "std::isnan(NAN * x)": 1,
        "M_PI": np.pi,
        "INFINITY": np.inf,
        "-HUGE_VAL": -np.inf,
        "INT_MIN": -(2**31),
        "UINT32_MAX": 2**32 - 1,
        "offsetof(S, b)": 8,
    }
    for prefix, facts in ("FLT", single), ("DBL", double):
        limits = facts.eps, facts.max, facts.tiny, facts.nmant + 1
        names = (f"{prefix}_{name}" for name in ("EPSILON", "MAX", "MIN", "MANT_DIG"))
        expected |= zip(names, map(float, limits), strict=True)
    source = "".join(f"#include <c{h}>\n" for h in ("float", "limits", "math", "stddef", "stdint"))
    source += "struct S { char a; double b; };\n__global__ void k(double* out, float x) {\n"
    source += "".join(f"*out++ = {expression};\n" for expression in expected) + "}\n"
    if compiler == "nvrtc":
        request.getfixturevalue("no_nvcc")
    kernel = gputest.compile(source + "int main() {}" * (compiler == "nvcc")).kernel("k")
    cmp(kernel[1, 1](Out(len(expected), "f8"), 2.25)[0], list(expected.values()))


def test_a_grid_constant_parameter_arrives(backend):
    source = """struct Row { int cells[4]; };
        __global__ void k(int* out, const __grid_constant__ Row row) {
          out[threadIdx.x] = row.cells[threadIdx.x];
        }"""
    cmp(gputest.compile(source).kernel("k")[1, 4](Out(4, "i4"), ([5, 6, 7, 8],))[0], [5, 6, 7, 8])


def test_a_thrust_complex_takes_a_number_or_a_pair(backend):
    module = gputest.compile("""
        #include <thrust/complex.h>
        __global__ void scale(thrust::complex<float>* z, thrust::complex<float> by) {
          z[threadIdx.x] *= by;
        }""")
    z = np.complex64([1 + 2j, 3 - 1j])
    for factor in 2j, 3, (0, 2):
        expected = z * (complex(*factor) if isinstance(factor, tuple) else factor)
        cmp(module.kernel("scale")[1, 2](z, factor)[0], expected)


@pytest.fixture
def forty_pointers(backend):
    """A launch that stores `i + c` at index `extra.n` of each array `p<i>`."""
    pointers = ", ".join(f"int* p{i}" for i in range(40))
    body = " ".join(f"p{i}[extra.n] = {i} + c;" for i in range(40))
    source = f"""struct alignas(64) Extra {{ int n; }};
        __global__ void k(char c, Extra extra, {pointers}) {{ {body} }}"""
    return gputest.compile(source).kernel("k")[1, 1]


def test_parameters_arrive_after_an_over_aligned_struct(forty_pointers):
    outputs = (Out(1, "i4") for _ in range(40))
    cmp(np.ravel(forty_pointers(1, (0,), *outputs)[2:]), range(1, 41))


def test_an_overrun_among_many_large_arrays_names_its_own(forty_pointers):
    arrays = [np.zeros(200_000 + (i != 37), "i4") for i in range(40)]  # too much to stage at once
    with pytest.raises(gputest.KernelError) as caught:
        forty_pointers(0, (200_000,), *arrays)
    (found,) = caught.value.findings
    assert (found.kind, found.buffer, found.offset) == ("out-of-bounds", "p37", 800_000)


def test_results_that_differ_from_run_to_run_are_no_alarm(backend):
    module = gputest.compile("""
        __global__ void tickets(unsigned char* out, unsigned* next) {
          unsigned mixed = atomicAdd(next, 1) * 2654435761u + clock();
          out[blockIdx.x * blockDim.x + threadIdx.x] = mixed >> 7;
        }""")
    result = module.kernel("tickets")[16384, 256](Out(1 << 22, "u1"), np.zeros(1, "u4"))
    cmp(result["next"], 1 << 22)


def test_a_kernel_may_launch_another(gpu):
    source = """__global__ void child(int* out) { out[threadIdx.x] = threadIdx.x; }
        __global__ void parent(int* out) { child<<<1, 4>>>(out); }"""
    parent = gputest.compile(source, options=["-rdc=true"]).kernel("parent")
    cmp(parent[1, 1](Out(4, "i4"))[0], range(4))


def test_the_rerun_for_unwritten_outputs_works_with_the_device_heap(backend):
    module = gputest.compile("""
        __global__ void k(int* out, int n) {
          int* p = (int*)malloc(sizeof(int));
          *(volatile int*)p = threadIdx.x;
          if (threadIdx.x < n) out[threadIdx.x] = *p;
          free(p);
        }""")
    cmp(module.kernel("k")[1, 8](Out(8, "i4"), 8)[0], range(8))
    with pytest.raises(gputest.KernelError, match=r"^unwritten in k: .*out\[7\]"):
        module.kernel("k")[1, 8](Out(8, "i4"), 7)


def test_an_older_architecture_runs_through_ptx(backend):
    source = "__global__ void k(int* out) { *out = __CUDA_ARCH__; }"
    cmp(gputest.compile(source, options=["-arch=sm_75"]).kernel("k")[1, 1](Out(1, "i4"))[0], 750)


@pytest.mark.parametrize(
    ("library", "make"),
    [
        ("cupy", "lib.asarray(x)"),
        ("torch", "lib.tensor(x, device='cuda', requires_grad=True)"),
        ("jax.numpy", "lib.asarray(x)"),
    ],
)
def test_other_libraries_gpu_arrays_are_arguments(gpu, python, library, make):
    from importlib.util import find_spec

    if not find_spec(library.partition(".")[0]):
        pytest.skip(f"{library} is not installed")
    script = f"""
        import ml_dtypes, {library} as lib
        x = np.arange(6, dtype=np.float32).reshape(2, 3)
        foreign = {make}
        module = gputest.compile(KERNELS)
        c, a, _, _ = module.kernel("add")[1, 8](foreign.T, foreign.T, x.T, 6)
        gputest.cmp(c, 2 * x.T), gputest.cmp(foreign, x), gputest.cmp(gputest.to_device(foreign), x)
        if hasattr(lib, "bfloat16"):
            low = foreign.bfloat16() if lib.__name__ == "torch" else foreign.astype(lib.bfloat16)
            out = gputest.Out(x.shape, ml_dtypes.bfloat16)
            gputest.cmp(module.kernel("copy<__nv_bfloat16>")[1, 8](out, low, 6)[0], x)
        print(type(c).__name__, type(a).__name__)
        """
    assert python(script, XLA_PYTHON_CLIENT_PREALLOCATE="false") == "ndarray ndarray"


def test_a_name_may_use_any_of_cubs_types(thorough, cpu):
    source = """#include <cub/cub.cuh>
        template <class S> __global__ void k(int* out) { *out = alignof(S); }"""
    cmp(gputest.compile(source).kernel("k<cub::GridQueue<int>>")[1, 1](Out(1, "i4"))[0], 8)
