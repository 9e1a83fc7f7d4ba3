"""Arguments that are accepted arrive right, and results come back right."""

import enum
import sys
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import gputest
from gputest import Out, cmp

BODY = np.dtype([("id", "i4"), ("mass", "f8"), ("position", "f4", 3)], align=True)
BF16 = ml_dtypes.bfloat16
PROPERTY = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


def test_arguments_go_by_position_or_name_and_results_are_new_arrays(kernels):
    a, b = np.random.default_rng(0).random((2, 1000), np.float32)
    c = np.zeros_like(a)
    result = kernels.kernel("add")[4, 256](c, a, n=1000, b=b)
    cmp(result[0], a + b)
    cmp(result["a"], a)
    cmp(result["b"], b)
    assert result["c"] is result[0]
    assert not c.any()


def test_a_result_is_a_sequence_of_the_arguments(kernels):
    result = kernels.kernel("add")[1, 4](Out(3, "f4"), np.ones(3, "f4"), np.ones(3, "f4"), 3)
    assert [type(value) for value in result] == [np.ndarray] * 3 + [int]
    assert (result[-1], len(result), result.printed) == (3, 4, "")
    assert 0 < result.seconds < 60
    with pytest.raises(KeyError, match="c, a, b, n"):
        result["d"]


@pytest.mark.parametrize(
    ("c_type", "value", "expected"),
    [
        ("float", 2.0, np.float32(2)),
        ("float", 0.1, np.float32(0.1)),
        ("float", 3, np.float32(3)),
        ("float", np.array(0.5), np.float32(0.5)),
        ("float", BF16(1.5), np.float32(1.5)),
        ("float", -np.inf, np.float32(-np.inf)),
        ("double", 0.1, np.float64(0.1)),
        ("size_t", 2**64 - 1, np.uint64(2**64 - 1)),
        ("size_t", np.int32(7), np.uint64(7)),
        ("int", -(2**31), np.int32(-(2**31))),
        ("int", 4.0, np.int32(4)),
        ("int", np.True_, np.int32(1)),
        ("int", enum.IntEnum("Colour", "red green").green, np.int32(2)),
        ("signed char", -128, np.int8(-128)),
        ("bool", True, np.True_),
        ("bool", 0, np.False_),
        ("__half", np.float16(1.5), np.float16(1.5)),
        ("__nv_bfloat16", 3.14159, BF16(3.14159)),
        ("__nv_bfloat16", BF16(-2.5), BF16(-2.5)),
        ("float3", (1, 2.5, 3), np.float32([1, 2.5, 3])),
        ("float3", {"z": 3, "x": 1, "y": 2}, np.float32([1, 2, 3])),
        ("float3", np.arange(3.0), np.float32([0, 1, 2])),
        ("float3", namedtuple("Point", "x y z")(1, 2, 3), np.float32([1, 2, 3])),
        ("cuDoubleComplex", 1 - 2j, np.complex128(1 - 2j)),
        ("Body", (7, 2.5, (1, 2, 3)), np.array((7, 2.5, (1, 2, 3)), BODY)),
        ("Body", np.array([(7, 2.5, (1, 2, 3))], BODY)[0], np.array((7, 2.5, (1, 2, 3)), BODY)),
    ],
)
def test_a_value_is_converted_to_the_parameters_type(kernels, c_type, value, expected):
    result = kernels.kernel(f"store<{c_type}>")[1, 1](Out(expected.shape, expected.dtype), value)
    cmp(result[0], expected)
    assert result[1] is value


@PROPERTY
@given(value=st.floats(-65519, 65519) | st.floats(-1e-4, 1e-4))
def test_a_half_is_rounded_as_numpy_rounds_it(kernels, value):
    stored = kernels.kernel("store<__half>")[1, 1](Out(1, np.float16), value)[0]
    assert stored.tobytes() == np.float16(value).tobytes()


def test_bit_fields_enums_unions_and_arrays_in_a_struct_arrive(kernels):
    flags = {"low": 5, "high": -200, "mode": -1, "real": 1.0, "pair": [3, -4]}
    read = kernels.kernel("read_flags")[1, 1](Out(6, np.float64), flags)[0]
    cmp(read, [5, -200, -1, 0x3F800000, 3, -4])


@pytest.mark.parametrize(
    ("c_type", "array", "count"),
    [
        ("float", np.float32([[1, 2], [3, 4]]).T, 4),
        ("float", np.arange(6, dtype=">f4"), 6),
        ("float", np.broadcast_to(np.float32(3), (2, 3)), 6),
        ("float", np.empty((0, 3), np.float32), 0),
        ("float", np.frombuffer(bytes(range(17)), np.float32, offset=1), 4),
        ("float4", np.arange(8, dtype=np.float32).reshape(2, 4), 2),
        ("unsigned", np.int32([0, 2**31 - 1]), 2),
        ("__half", np.float16([1, 2.5]), 2),
        ("__nv_bfloat16", np.array([1, 2.5], BF16), 2),
        ("cuComplex", np.complex64([1 + 2j, 3]), 2),
        ("bool", np.array([True, False]), 2),
        ("Body", np.array([(i, 2, (3, 4, 5)) for i in (1, 6, 7)], BODY)[::2], 2),
        ("Body", np.array([(1, 2, (3, 4, 5))], BODY.newbyteorder(">")), 1),
    ],
)
@pytest.mark.parametrize("fresh", [False, True])
def test_an_array_is_read_in_logical_order_and_keeps_its_dtype(
    kernels, c_type, array, count, fresh
):
    out = (Out if fresh else np.zeros)(array.shape, array.dtype)
    result = kernels.kernel(f"copy<{c_type}>")[1, 32](out, array, count)[0]
    assert (result.dtype, result.shape) == (array.dtype, array.shape)
    cmp(result, array)


def test_the_kernel_sees_a_transposed_array_in_c_order(kernels):
    result = kernels.kernel("copy<float>")[1, 4](Out(4, "f4"), np.float32([[1, 2], [3, 4]]).T, 4)
    cmp(result[0], [1, 3, 2, 4])


@PROPERTY
@given(data=st.data())
def test_any_view_arrives_as_its_bytes(kernels, data):
    dtype = data.draw(st.sampled_from(["u1", "i2", "f4", "c16", "S3"]))
    shape = data.draw(hnp.array_shapes(min_side=0, max_dims=4, max_side=6))
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    whole = np.random.default_rng(0).integers(0, 256, size, np.uint8).view(dtype).reshape(shape)
    view = whole[tuple(data.draw(st.slices(length)) for length in shape)]
    view = view.transpose(data.draw(st.permutations(range(view.ndim))))
    out = np.zeros(view.nbytes, np.uint8)
    assert kernels.kernel("copy_bytes")[1, 8](out, view, out.size)[0].tobytes() == view.tobytes()


@pytest.mark.parametrize("size", [65_537, 1_000_003, 2**22 - 64, 2**22 - 63, 9_000_001])
def test_large_arrays_arrive_on_both_sides_of_the_staging_size(kernels, size):
    a, b = np.random.default_rng(size).random((2, size), np.float32)
    cmp(kernels.kernel("add")[8, 128](Out(size, "f4"), a, b[::-1], size)[0], a + b[::-1])
    cmp(kernels.kernel("add")[8, 128](a, b, b, size - 1)[0], np.r_[2 * b[:-1], a[-1]])


@pytest.mark.parametrize("size", [900_000, 5_400_000], ids=["one chunk", "several chunks"])
def test_an_item_may_straddle_two_chunks_of_a_copy(kernels, size):
    text = np.random.default_rng(0).integers(1, 256, 3 * size, np.uint8).view("S3")
    view = text.reshape(900, -1).T
    out = np.zeros(view.nbytes, np.uint8)
    assert kernels.kernel("copy_bytes")[8, 128](out, view, out.size)[0].tobytes() == view.tobytes()


def test_bytes_serve_for_a_struct_pointer(kernels):
    raw = np.array([(1, 2, (3, 4, 5))], BODY).tobytes()
    result = kernels.kernel("copy<Body>")[1, 1](np.zeros(len(raw), np.uint8), raw, 1)[0]
    cmp(result.view(BODY), np.array([(1, 2, (3, 4, 5))], BODY))


def test_none_is_a_null_pointer_and_an_empty_array_is_not(kernels):
    is_null = kernels.kernel("is_null")[1, 1]
    assert is_null(Out((), bool), None)[0]
    assert not is_null(Out((), bool), np.empty(0, np.float32))[0]


def test_one_array_passed_twice_is_one_buffer(kernels):
    x = np.arange(100, dtype=np.float32)
    result = kernels.kernel("add")[1, 128](x, x, x, 100)
    cmp(result["c"], 2 * x)
    assert result["a"] is result["c"]
    cmp(x, np.arange(100))


def test_a_pointer_field_takes_a_device_array_its_ptr_or_none(kernels):
    data, addend = gputest.zeros(4, "f4"), gputest.to_device(np.float32([1, 2, 3, 4]))
    launch = kernels.kernel("add_through")[1, 4]
    launch((data, addend, 4))
    launch({"data": data.ptr, "addend": None, "n": 2})
    launch(np.array((data[3:].ptr, 0, 1), kernels.dtype("View")))
    cmp(data, [2, 3, 3, 5])


def test_any_dlpack_array_comes_through_the_host(kernels):
    class Foreign:
        def __init__(self, array):
            self.array = array

        def __dlpack__(self, **keywords):
            return self.array.__dlpack__(**keywords)

        def __dlpack_device__(self):
            return self.array.__dlpack_device__()

    x = np.float32([1, 2, 3])
    result = kernels.kernel("add")[1, 4](Foreign(x), Foreign(x), x, Foreign(np.array(3)))
    assert type(result["a"]) is np.ndarray
    cmp(result["c"], [2, 4, 6])
    cmp(x, [1, 2, 3])


def test_calls_from_many_threads_keep_apart(kernels):
    add = kernels.kernel("add")[2, 64]

    def check(seed):
        size = 300_000 if seed % 10 == 0 else 100
        a, b = np.random.default_rng(seed).random((2, size), np.float32)
        return cmp(add(Out(size, "f4"), a, gputest.to_device(b), size)[0], a + b)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(check, range(80)))


def test_calls_leak_no_references(kernels):
    x, out = np.ones(8, np.float32), Out(8, "f4")
    add = kernels.kernel("add")[1, 8]
    before = sys.getrefcount(x), sys.getrefcount(out)
    for _ in range(20):
        add(out, x, x, 8)
        with pytest.raises(gputest.ArgumentError):
            add(out, x, x, -1)
    assert (sys.getrefcount(x), sys.getrefcount(out)) == before


def test_launches_work_where_shared_memory_cannot_be_pinned(double, monkeypatch, kernels_path):
    monkeypatch.setenv("DOUBLE_REFUSES_PINNING", "1")
    module = gputest.compile(kernels_path)
    for size in 100, 3_000_000:
        a = np.arange(size, dtype=np.float32)
        cmp(module.kernel("add")[2, 64](Out(size, "f4"), a, 2 * a, size)[0], 3 * a)
    for lines in 3, 1:
        printed = module.kernel("print_lines")[1, 1](lines).printed
        assert printed.splitlines() == [f"line {i}" for i in range(lines)]
