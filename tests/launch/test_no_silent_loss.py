"""Arguments and assignments that would lose or misplace values, and the advice that errors give."""

import re

import ml_dtypes
import numpy as np
import pytest

import gputest
from gputest import ArgumentError, Each, Out, cmp

F32 = np.float32
MASKED = np.ma.array(F32([1, 2, 3]), mask=[0, 1, 0])
SOURCE = """
    #include <cuda_fp16.h>
    struct Mat3 { float m[9]; };
    struct Pair { int a; float b[2]; };
    struct Rows { float (*rows)[4]; };
    struct MyHalf { unsigned short bits; };
    __device__ int table[4];
    __device__ float grid[4][3];
    __device__ Pair pair, pairs[2];
    __device__ float twice(float x) { return 2 * x; }
    __device__ float first(const float* x) { return *x; }
    __device__ float corner(const float (&m)[2][3]) { return m[1][0]; }
    __device__ float second_row(const float (*m)[3]) { return m[1][0]; }
"""


def launch(parameter, value):
    module = gputest.compile(f"{SOURCE} __global__ void k({parameter}) {{}}")
    return module.kernel("k")[1, 1](value)[0]


def test_a_variable_is_read_as_a_copy_that_refuses_writes(backend):
    module = gputest.compile(SOURCE)
    parts = [(module["table"], 0), (module["grid"][1], 2), (module["pair"], "a")]
    parts += [(module["pair"]["b"], 0), (module["pairs"][1], "a"), (module["pairs"]["b"], 0)]
    for part, index in parts:
        with pytest.raises(ValueError, match="read-only"):
            part[index] = 5


def test_a_changed_copy_of_a_variable_can_be_assigned(backend):
    module = gputest.compile(SOURCE)
    table = module["table"].copy()
    table[0] = 5
    module["table"] = table
    cmp(module["table"], [5, 0, 0, 0])


@pytest.mark.parametrize(
    ("parameter", "dtype", "fitting", "others"),
    [
        ("float (*x)[4]", F32, [(3, 4), (2, 3, 4), 8, (0, 4)], [(4, 3), (2, 8), (4, 2, 2), 6]),
        ("float x[][2][3]", F32, [(5, 2, 3), (2, 3), 12], [(5, 3, 2), (3, 2), (2, 3, 3), (3, 3)]),
        ("float2 (*x)[3]", F32, [(4, 3, 2), (4, 6)], [(3, 4, 2), (3, 4), (4, 2, 3)]),
        ("float2 (*x)[3]", np.complex64, [(4, 3)], [(3, 4)]),
        ("char (*x)[8]", "S8", [3, (2, 2)], []),
        ("char (*x)[8]", "S4", [], [4]),
        ("float4* x", F32, [(3, 4), (3, 128), (3, 2, 2), (8, 1), (2, 10)], [(4, 3), (6, 2)]),
        ("float3* x", F32, [(4, 3), (4, 6)], [(3, 4), (3, 2)]),
        ("uchar4* x", np.uint8, [(4, 4, 4)], [(4, 4, 3)]),
        ("uint4* x", np.uint8, [(4, 4, 3)], []),
        ("Mat3* x", F32, [(2, 3, 3), (3, 3), (2, 9)], [(9, 8), (3, 3, 4)]),
    ],
)
def test_rows_must_have_the_parameters_length(backend, parameter, dtype, fitting, others):
    for make in np.zeros, gputest.zeros:
        for shape in fitting:
            assert launch(parameter, make(shape, dtype)).shape == np.zeros(shape).shape
    for make in np.zeros, gputest.zeros, Out:
        for shape in others:
            with pytest.raises(ArgumentError, match="rows"):
                launch(parameter, make(shape, dtype))


ROWS = np.arange(12, dtype=F32).reshape(2, 2, 3)


def test_a_device_function_takes_rows_of_the_right_length(backend):
    module = gputest.compile(SOURCE)
    cmp(module.function("corner")(ROWS), [3, 9])
    cmp(module.function("second_row")(Each(ROWS)), [3, 9])


WRONG_ROWS = {
    "variable": lambda module: module.__setitem__("grid", np.zeros((3, 4), F32)),
    "reference": lambda module: module.function("corner")(ROWS.reshape(2, 3, 2)),
    "Each": lambda module: module.function("second_row")(Each(ROWS.reshape(2, 3, 2))),
    "pointer field": lambda _: launch("Rows x", (gputest.zeros((4, 3), F32),)),
}


@pytest.mark.parametrize("use", WRONG_ROWS)
def test_rows_are_checked_wherever_an_array_goes(backend, use):
    module = gputest.compile(SOURCE)
    with pytest.raises(ArgumentError, match="rows"):
        WRONG_ROWS[use](module)


def masked_pairs(module):
    records = np.ma.zeros(2, module.dtype("Pair"))
    records["b"][1, 0] = np.ma.masked
    return records


MASKED_USES = {
    "pointer": lambda _: launch("float* x", MASKED),
    "void pointer": lambda _: launch("void* x", MASKED),
    "vector": lambda _: launch("float3 x", MASKED),
    "scalar": lambda _: launch("float x", MASKED[1]),
    "struct pointer": lambda module: launch("Pair* x", masked_pairs(module)),
    "struct": lambda module: launch("Pair x", masked_pairs(module)[1]),
    "variable": lambda module: module.__setitem__("grid", MASKED),
    "variable from a list": lambda module: module.__setitem__("grid", [MASKED]),
    "function": lambda module: module.function("twice")(MASKED),
    "function from a list": lambda module: module.function("twice")([MASKED, MASKED]),
    "function's pointer": lambda module: module.function("first")(MASKED),
    "Each": lambda _: Each(MASKED),
    "to_device": lambda _: gputest.to_device(MASKED),
    "to_device from a list": lambda _: gputest.to_device([MASKED]),
    "copy_from": lambda _: gputest.zeros(3, F32).copy_from(MASKED),
}


@pytest.mark.parametrize("use", MASKED_USES)
def test_masked_elements_are_refused_wherever_an_array_goes(backend, use):
    module = gputest.compile(SOURCE)
    with pytest.raises(ArgumentError, match="masked elements"):
        MASKED_USES[use](module)


def test_a_masked_array_with_nothing_masked_is_accepted(backend):
    cmp(launch("float* x", np.ma.array(F32([1, 2]), mask=False)), [1, 2])


@pytest.mark.parametrize(
    ("parameter", "value", "advice"),
    [
        ("int* x", F32([1, 2]), "Convert it with .astype(np.int32)"),
        ("int* x", F32([1, 2.5]), "would change 2.5 to 2"),
        ("int* x", F32([np.nan]), "would change nan"),
        ("int* x", np.int64([2**40]), "would change 1099511627776 to 0"),
        ("int* x", [1, 2.5], "would change 2.5 to 2"),
        ("unsigned* x", np.int8([-1]), "would change -1 to 4294967295"),
        ("bool* x", np.int32([0, 2]), "would change 2 to True"),
        ("double* x", np.int64([2**53 + 1]), "would change 9007199254740993"),
        ("float* x", np.array([0.1]), "Round it with .astype(np.float32)"),
        ("float* x", np.array([1e300]), "would change 1e+300 to inf"),
        ("float* x", np.array([1e-60]), "would change 1e-60 to 0.0"),
        ("float2* x", np.array([1 + 2j]), "Convert it with .astype(np.complex64)"),
        ("int* x", np.array([1 + 2j]), "would change (1+2j) to 1"),
        ("__half* x", np.array([1e6], ml_dtypes.bfloat16), "to inf"),
        ("__half* x", np.uint16([0x3C01]), "If it holds the bits, pass .view(np.float16)"),
        ("unsigned char* x", F32([0.5]), "pass its bytes with .view(np.uint8)"),
        ("unsigned char* x", np.ones(1, ml_dtypes.float8_e5m2), "pass .view(np.uint8)"),
        ("MyHalf* x", np.ones(1, np.float16), "pass .view(np.uint16)"),
    ],
)
def test_a_cast_is_advised_only_if_it_keeps_the_values(parameter, value, advice):
    with pytest.raises(ArgumentError, match=re.escape(advice)) as caught:
        launch(parameter, value)
    assert ("astype" in str(caught.value)) == ("astype" in advice)


def test_copy_from_advises_a_cast_only_if_it_keeps_the_values(backend):
    target = gputest.zeros(2, np.int32)
    with pytest.raises(ArgumentError, match=r"astype\(np\.int32\)"):
        target.copy_from([1.0, 2.0])
    with pytest.raises(ArgumentError, match=r"would change 2\.5 to 2"):
        target.copy_from([1.0, 2.5])
