"""What compiles, how kernels are named, and what a failure says. None of it needs a GPU."""

import re

import pytest

import gputest
from gputest import ArgumentError, BackendError, CompileError, _toolkit


def signature(module, name="k"):
    return repr(module.kernel(name)).removeprefix("<Kernel ").removesuffix(">")


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("cstdint", "*x = sizeof(std::uint64_t) + INT32_MAX"),
        ("stdint.h", "*x = (uint8_t)UINT8_MAX"),
        ("cmath", "*x = std::sqrt(*x) + std::fabs(*x) + M_PI"),
        ("math.h", "*x = sqrtf(*x) + INFINITY"),
        ("stdio.h", 'printf("%f", *x)'),
        ("cstdio", 'std::printf("%f", *x)'),
        ("cfloat", "*x = FLT_MAX"),
        ("climits", "*x = INT_MIN"),
        ("cassert", "assert(x)"),
        ("cstring", "std::memset(x, 0, 4)"),
        ("cstdlib", "std::free(std::malloc(4))"),
        ("cstddef", "*x = sizeof(std::size_t)"),
        ("limits", "*x = std::numeric_limits<float>::lowest()"),
        ("type_traits", "*x = std::is_same<std::make_unsigned<int>::type, unsigned>::value"),
        ("cuda.h", 'static_assert(CUDA_VERSION >= 12000, "")'),
        ("cuda_runtime.h", "*x = make_float2(1, 2).y"),
        ("cuda_fp16.h", "*x = __half2float(__float2half(*x))"),
        ("cuda_bf16.h", "*x = __bfloat162float(__float2bfloat16(*x))"),
        ("cuda/std/limits", "*x = cuda::std::numeric_limits<float>::max()"),
        ("cooperative_groups.h", "cooperative_groups::this_thread_block().sync()"),
    ],
)
def test_common_headers_need_no_nvcc(no_nvcc, header, body):
    module = gputest.compile(f"#include <{header}>\n__global__ void k(float* x) {{ {body}; }}")
    assert signature(module) == "k(float* x)"


def test_a_file_with_host_code_may_use_the_standard_library():
    module = gputest.compile("""
        #include <iostream>
        #include <limits>
        #include <vector>
        __global__ void k(float* x) { *x = 1; }
        int main() {
          std::vector<float> host(1, std::numeric_limits<float>::max());
          float* device;
          cudaMalloc(&device, 4);
          k<<<1, 1>>>(device);
          std::cout << host[0];
        }""")
    assert signature(module) == "k(float* x)"


def test_a_define_does_not_clash_with_cubs_own_names(no_nvcc):
    source = """
        #ifndef T
        #define T float
        #endif
        #include <cub/warp/warp_reduce.cuh>
        __global__ void k(T* x) {
          __shared__ cub::WarpReduce<T>::TempStorage storage;
          *x = cub::WarpReduce<T>(storage).Sum(x[threadIdx.x]);
        }"""
    assert signature(gputest.compile(source, defines={"T": "double"})) == "k(double* x)"


NAMES = """
    template <class T> __device__ T twice(T x) { return 2 * x; }
    __device__ inline float twice(float x) { return x + x; }
    extern "C" __global__ void plain(int* p) {}
    static __global__ void hidden(short s) {}
    namespace { __global__ void anonymous(long l) {} }
    namespace a::b { __global__ void nested(char c) {} }
    __global__ void pick(float* x) { *x = twice(*x); }
    __global__ void pick(int* x, int n) { *x = twice(n); }
    template <class T, int N = 2> __global__ void __launch_bounds__(64) scale(T* x) { *x *= N; }
    template <class T> __global__ void either(T* x) {}
    template <class T> __global__ void either(T* x, int n) {}
    __device__ void helper() { int draws_a_warning; }
"""


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("plain", "(int* p)"),
        ("hidden", "(short s)"),
        ("anonymous", "(long l)"),
        ("a::b::nested", "(char c)"),
        ("pick(float*)", "(float* x)"),
        ("pick(int *, int)", "(int* x, int n)"),
        ("either<char>(char*, int)", "(char* x, int n)"),
        ("scale<double>", "(double* x)"),
        (" scale< unsigned, 1 + 2 > ", "(unsigned int* x)"),
    ],
)
def test_a_kernel_is_found_by_its_cpp_name(host_code, name, parameters):
    assert signature(gputest.compile(NAMES + host_code), name).endswith(parameters)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("plian", "no kernel 'plian'. Did you mean plain?"),
        ("nested", "Did you mean a::b::nested?"),
        ("scael<int>", "Did you mean scale?"),
        ("scale", 'give its arguments, as in "scale<float>"'),
        ("pick", 'Ask for "pick('),
        ("either<char>", 'add its parameters: "either<char>(int*, int)"'),
        ("scale<Flot>", "'Flot' in 'scale<Flot>' is not known"),
        ("scale<a::Flot>", "'Flot' in 'scale<a::Flot>' is not known"),
        ("helper", "is not a kernel"),
        ("zzz", "It has a::b::nested, "),
    ],
)
def test_an_unknown_name_lists_the_near_ones(name, message):
    with pytest.raises(CompileError, match=re.escape(message)) as caught:
        gputest.compile(NAMES).kernel(name)
    assert "gputest_" not in str(caught.value)


def test_an_instance_that_nvrtc_rejects_goes_to_nvcc():
    source = "template <class T> __global__ void k(T* x) { *x = pow(*x, 0.5); }"
    assert signature(gputest.compile(source), "k<float>") == "k<float>(float* x)"


@pytest.mark.parametrize(
    ("condition", "options"),
    [
        ("defined(__NVCC__)", []),
        ("defined(__linux__) && __SIZEOF_POINTER__ == 8", []),
        ("!defined(__CUDACC_RTC__)", ["--nvcc"]),
        ("B == 2", ["-Xcompiler", "-DB=2"]),
    ],
)
def test_what_only_nvcc_would_get_right_goes_to_nvcc(condition, options):
    if not _toolkit.installation().nvcc:
        pytest.skip("this toolkit has no nvcc")
    source = f"#if {condition}\n__global__ void k() {{}}\n#endif"
    assert signature(gputest.compile(source, options=options)) == "k()"


def test_nvrtc_knows_the_byte_order(no_nvcc):
    source = "#if __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__\n__global__ void k() {}\n#endif"
    assert signature(gputest.compile(source)) == "k()"


def test_a_source_may_switch_asserts_off(no_nvcc):
    source = "#define NDEBUG\n#include <cassert>\n__global__ void k() { assert(not C++); }"
    assert signature(gputest.compile(source)) == "k()"


def test_the_overloads_that_an_error_offers_can_be_asked_for():
    module = gputest.compile(NAMES)
    with pytest.raises(CompileError, match="Ask for") as caught:
        module.kernel("pick")
    offered = re.findall(r'"(.*?)"', str(caught.value))
    assert len(set(offered)) == 2
    assert [signature(module, name) for name in offered] == offered


@pytest.mark.parametrize("name", ["", None, 3, "plain; int x", "plain\n#define X", "a\0b"])
def test_a_name_that_is_not_cpp_is_refused(name):
    with pytest.raises(ArgumentError, match=r"a name is a C\+\+ one"):
        gputest.compile(NAMES).kernel(name)


def test_an_error_is_at_the_users_file_and_line(write):
    header = write("lib/util.cuh", "#pragma once\n\n__device__ int f() { return oops; }\n")
    source = write("k.cu", '#include <cmath>\n#include "lib/util.cuh"\nint g() { return worse; }')
    with pytest.raises(CompileError) as caught:
        gputest.compile(source, defines={"N": 1, "M": 2})
    assert f'{header}(3): error: identifier "oops"' in str(caught.value)
    assert f'{source}(3): error: identifier "worse"' in str(caught.value)
    assert "gputest-" not in str(caught.value).replace(str(source.parent), "")


@pytest.mark.parametrize(("name", "label"), [(None, "<source>"), ("my cell", "my cell")])
def test_a_text_source_has_a_label(name, label):
    with pytest.raises(CompileError, match=rf'{label}\(2\): error: identifier "oops"'):
        gputest.compile("\n__global__ void k() { oops; }", name=name)


def test_an_error_in_a_template_instance_is_at_its_line(host_code):
    source = "template <class T>\n__global__ void k(T* x) {\n  x->missing = 1;\n}" + host_code
    with pytest.raises(CompileError, match=r"^<source>\(3\): error: expression must have"):
        gputest.compile(source).kernel("k<int>")


def test_a_missing_header_is_named_with_its_line():
    with pytest.raises(CompileError, match=r"<source>:2:.*absent\.h"):
        gputest.compile('\n#include "absent.h"\n', defines={"N": 1})


def test_what_ptxas_rejects_is_a_compile_error(host_code):
    source = """__global__ void k(int* x) {
      __shared__ int big[1 << 20];
      big[*x] = 1;
      *x = big[threadIdx.x];
    }"""
    with pytest.raises(CompileError, match="too much shared data"):
        gputest.compile(source + host_code)


def test_several_files_are_linked(write):
    user = write("a.cu", "__device__ int f(); __global__ void k(int* x) { *x = f(); }")
    library = "__device__ int f() { return 1; } template <class T> __global__ void j(T y) {}"
    module = gputest.compile([user, library])
    assert (signature(module), signature(module, "j<int>")) == ("k(int* x)", "j<int>(int y)")


def test_without_nvcc_a_host_header_says_that_it_needs_nvcc(no_nvcc):
    with pytest.raises(CompileError, match="need nvcc, which was not found"):
        gputest.compile("#include <vector>\n")


def test_without_nvcc_linking_says_that_it_needs_nvcc(no_nvcc):
    with pytest.raises(BackendError, match="linking device code needs nvcc"):
        gputest.compile(["__device__ int a;", "__device__ int b;"])


def test_nvcc_leaves_no_files_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    gputest.compile("int main() { return 17; }")
    with pytest.raises(CompileError, match="oops"):
        gputest.compile("int main() { return oops; }")
    assert list(tmp_path.iterdir()) == []
