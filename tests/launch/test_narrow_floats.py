"""The 16-bit and 8-bit floats of CUDA, c10 and CUTLASS, and PyTorch's dtypes."""

import ml_dtypes
import numpy as np
import pytest

import gputest
from gputest import ArgumentError, Out, cmp

E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2

# The libraries' names and layouts, without their arithmetic.
SOURCE = """
    #include <cuda_fp8.h>
    namespace c10 {
    struct alignas(2) Half { unsigned short x; };
    struct alignas(2) BFloat16 { unsigned short x; };
    struct Float8_e4m3fn { unsigned char x; };
    struct Float8_e5m2fnuz { unsigned char x; };
    }
    namespace at { using Half = c10::Half; }
    namespace cutlass {
    typedef unsigned short uint16_t;
    struct alignas(2) half_t { uint16_t storage; };
    struct alignas(2) bfloat16_t { uint16_t storage; };
    template <int Encoding> struct float8_base { unsigned char storage; };
    struct float_e5m2_t : float8_base<1> {};
    }
    namespace fixed_point { struct half_t { short q; }; }
    struct Weight { at::Half scale; __nv_fp8_e4m3 values[2]; };
    template <class T> __global__ void copy(T* out, const T* in, T last) {
        out[0] = in[0], out[1] = in[1], out[2] = last;
    }
    template <class T> __device__ T same(T x) { return x; }
"""
TYPES = {
    "at::Half": np.float16,
    "c10::BFloat16": ml_dtypes.bfloat16,
    "c10::Float8_e4m3fn": E4M3,
    "c10::Float8_e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "cutlass::half_t": np.float16,
    "cutlass::bfloat16_t": ml_dtypes.bfloat16,
    "cutlass::float_e5m2_t": E5M2,
    "__nv_fp8_e4m3": E4M3,
}


@pytest.fixture
def floats(backend):
    return gputest.compile(SOURCE)


@pytest.mark.parametrize(("name", "dtype"), TYPES.items())
def test_each_is_a_number_of_its_own_dtype(floats, name, dtype):
    copy = floats.kernel(f"copy<{name}>")[1, 1]
    out = copy(Out(3, dtype), np.array([0.5, -3], dtype), 1.3)[0]
    cmp(out, np.array([0.5, -3, 1.3], dtype))
    assert floats.dtype(name) == dtype


@pytest.mark.parametrize(("name", "dtype"), TYPES.items())
def test_an_array_of_another_format_is_refused(floats, name, dtype):
    copy = floats.kernel(f"copy<{name}>")[1, 1]
    for other in set(TYPES.values()) - {dtype}:
        with pytest.raises(ArgumentError, match=rf"astype\(\w+\.{np.dtype(dtype).name}\)"):
            copy(Out(3, dtype), np.ones(2, other), 1)


@pytest.mark.parametrize(("name", "bits"), [("at::Half", "u2"), ("__nv_fp8_e4m3", "u1")])
def test_the_bits_may_be_given_instead(floats, name, bits):
    copy = floats.kernel(f"copy<{name}>")[1, 1]
    cmp(copy(Out(3, bits), np.array([1, 2], bits), (3,))[0], [1, 2, 3])
    records = np.array([(1,), (2,), (0,)], [("bits", bits)])
    cmp(copy(records, records, (3,))[0]["bits"], [1, 2, 3])


each_float8 = pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("__nv_fp8_e4m3", E4M3),
        ("__nv_fp8_e5m2", E5M2),
        ("c10::Float8_e5m2fnuz", ml_dtypes.float8_e5m2fnuz),
    ],
)


@each_float8
def test_a_number_is_rounded_to_nearest_even(floats, name, dtype):
    steps = np.arange(256, dtype=np.uint8).view(dtype).astype(float)
    steps = np.unique(steps[np.isfinite(steps)])
    values = np.concatenate([steps, steps * 0.99, (steps[1:] + steps[:-1]) / 2, [-0.0]])
    same = floats.function(f"same<{name}>")
    cmp(same(values.tolist()).view(np.uint8), values.astype(dtype).view(np.uint8))
    assert np.isnan(same(np.nan))


@each_float8
def test_a_number_that_overflows_is_refused(floats, name, dtype):
    with pytest.raises(ArgumentError, match="out of this type's range"):
        floats.function(f"same<{name}>")(1.2 * float(ml_dtypes.finfo(dtype).max))


def test_they_are_numbers_inside_a_struct(floats):
    dtype = floats.dtype("Weight")
    assert dtype == np.dtype([("scale", np.float16), ("values", E4M3, 2)])
    out = floats.kernel("copy<Weight>")[1, 1](Out(3, dtype), np.ones(2, dtype), (0.5, [2, 3]))[0]
    cmp(out["scale"], [1, 1, 0.5])
    cmp(out["values"], [[1, 1], [1, 1], [2, 3]])


def test_a_struct_that_only_shares_the_name_stays_a_struct(floats):
    assert floats.dtype("fixed_point::half_t") == np.dtype([("q", np.int16)])


def test_a_vector_of_fp8_takes_its_own_format(floats):
    copy = floats.kernel("copy<__nv_fp8x4_e4m3>")[1, 1]
    vectors = np.arange(8).reshape(2, 4).astype(E4M3)
    cmp(copy(Out((3, 4), E4M3), vectors, (0,))[0][:2], vectors)
    with pytest.raises(ArgumentError, match=r"astype\(ml_dtypes.float8_e4m3fn\)"):
        copy(Out((3, 4), E4M3), np.ones((2, 4), E5M2), (0,))


@pytest.mark.parametrize(
    ("name", "torch_name"),
    [
        ("float", "float32"),
        ("bool", "bool"),
        ("at::Half", "half"),
        ("c10::BFloat16", "bfloat16"),
        ("__nv_fp8_e4m3", "float8_e4m3fn"),
    ],
)
def test_pytorchs_dtypes_stand_for_numpys(floats, name, torch_name):
    torch = pytest.importorskip("torch")
    dtype = getattr(torch, torch_name)
    tensor = torch.tensor([1.0, 0.0, 1.0]).to(dtype)
    copy = floats.kernel(f"copy<{name}>")[1, 1]
    cmp(copy(Out(tensor.shape, dtype), tensor, tensor[0])[0], tensor)
    cmp(copy(gputest.empty(3, dtype), gputest.zeros(2, dtype), 1)[0], [0, 0, 1])


def test_a_tensor_is_advised_in_pytorchs_words(floats):
    torch = pytest.importorskip("torch")
    with pytest.raises(ArgumentError, match=r"\.to\(torch\.float16\)"):
        floats.kernel("copy<at::Half>")[1, 1](Out(3, torch.half), torch.ones(2), 1)


def test_a_pytorch_dtype_that_numpy_lacks_is_refused():
    torch = pytest.importorskip("torch")
    with pytest.raises(ArgumentError, match=r"no dtype like torch\.complex32"):
        Out(3, torch.complex32)
