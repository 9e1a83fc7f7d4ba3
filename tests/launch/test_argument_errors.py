"""An argument that does not fit is refused before anything runs, so these need no GPU."""

import re
from collections import namedtuple

import ml_dtypes
import numpy as np
import pytest

import gputest
from gputest import ArgumentError, LaunchError, Out, run_kernel

TYPES = """
    #include <cuda_fp16.h>
    typedef float real;
    struct Body { int id; double mass; };
    struct View { float* data; int n; };
    struct Vector { union { float v[2]; struct { float x, y; }; }; };
    struct Matrix { float m[2][3]; };
    struct Bits { unsigned low : 3; };
"""
ADD = "__global__ void add(float* c, const float* a, int n) {}"
F32 = np.zeros(4, np.float32)


def structured(*fields, **layout):
    return np.zeros(2, np.dtype(list(fields), **layout))


def refusal(parameter, value):
    kernel = gputest.compile(f"{TYPES} __global__ void k({parameter}) {{}}").kernel("k")
    with pytest.raises(ArgumentError) as caught:
        kernel[1, 1](value)
    return str(caught.value)


def test_the_message_has_the_parameter_its_type_what_came_and_the_fix():
    assert refusal("float* x", np.zeros(4)) == (
        "k: 'x' is float*, but got an array of float64 with shape (4,). "
        "Convert it with .astype(np.float32)"
    )


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        (
            "const real* x",
            np.zeros(4),
            "is const real* (const float*), but got an array of float64",
        ),
        ("float* points", np.zeros(4, "i4"), "'points' is float*, but got an array of int32"),
        ("int* x", np.zeros(4, "i8"), ".astype(np.int32)"),
        ("double* x", F32, ".astype(np.float64)"),
        ("bool* x", np.zeros(4, "u1"), ".astype(np.bool_)"),
        ("__half* x", np.zeros(4, ml_dtypes.bfloat16), ".astype(np.float16)"),
        ("__half* x", np.zeros(4, "u2"), ".astype(np.float16)"),
        ("float* x", np.zeros(4, "c8"), "pass a .view of it"),
        ("float* x", Out(4, "f8"), "Make it with the dtype np.float32"),
        ("const float* x", Out(4, "f4"), "A kernel cannot write through it"),
        ("unsigned* x", np.int32([1, -1]), "It holds -1, which does not fit"),
        ("int* x", np.uint32([2**31]), "It holds 2147483648, which does not fit"),
        ("float4* x", np.zeros(4), ".astype(np.float32)"),
        ("float4* x", np.zeros(6, "f4"), "no whole number of 16-byte elements"),
        ("float4* x", np.zeros(16, bool), ".astype(np.float32)"),
        ("unsigned char* x", F32, "or pass its bytes with .view(np.uint8)"),
        ("float* x", 1.0, "pass np.array([value], np.float32)"),
        ("float* x", np.float32(1), "A pointer takes an array"),
        ("float* x", [1.0, 2.0], "pass np.array(values, np.float32)"),
        ("void* x", np.array([None]), "Python objects cannot go to the device"),
        ("void* x", "text", "A pointer takes a NumPy array"),
    ],
)
def test_memory_of_the_wrong_kind_is_refused_with_a_fix(parameter, value, message):
    assert message in refusal(parameter, value)


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        ("int n", 2**31, "pass a value from -2147483648 to 2147483647"),
        ("int n", 10**100, "out of range"),
        ("size_t n", -1, "pass a value from 0 to 18446744073709551615"),
        ("unsigned char n", np.int64(256), "from 0 to 255"),
        ("bool n", 2, "from 0 to 1"),
        ("int n", 2.5, "not a whole number"),
        ("int n", np.nan, "not a whole number"),
        ("int n", np.inf, "not a whole number"),
        ("int n", "3", "Pass one whole number"),
        ("int n", None, "Pass one whole number"),
        ("int n", np.int32([3, 4]), "Pass one whole number"),
        ("float x", 1e39, "out of range"),
        ("double x", 10**400, "out of range"),
        ("__half x", 70000, "out of range"),
        ("float x", 1j, "Pass one real number"),
        ("float x", F32, "Pass one real number"),
        ("float", Out(1, "f4"), "'#1' is float"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_with_a_fix(parameter, value, message):
    assert message in refusal(parameter, value)


@pytest.mark.parametrize(
    ("parameter", "value", "message"),
    [
        (
            "Body* b",
            structured(("id", "i4"), ("mass", "f8")),
            "Its field 'mass' is at offset 4, where the struct has it at 8",
        ),
        (
            "Body b",
            structured(("id", "i4"), ("mass", "f8"))[0],
            "Its field 'mass' is at offset 4, where the struct has it at 8",
        ),
        ("Body* b", structured(("mass", "f8"), ("id", "i4"), align=True), "'mass' is at offset 0"),
        (
            "Body* b",
            structured(("id", "f4"), ("mass", "f8"), align=True),
            "'id' is not the struct's int",
        ),
        ("Body* b", structured(("a", "i4"), ("b", "f8")), "the double 'mass' at offset 8"),
        ("Body* b", structured(("id", "i4")), "where the dtype has no field"),
        (
            "Body* b",
            structured(("id", "i4"), ("mass", "f8"), ("more", "f8"), align=True),
            "Its items take 24 bytes, and the struct 16",
        ),
        ("Body* b", np.zeros(4), 'module.dtype("Body") gives its dtype'),
        ("float2* p", structured(("y", "f4"), ("x", "f4")), "'y' is at offset 0"),
        ("Vector* v", structured(("y", "f4"), ("x", "f4")), "'y' is at offset 0"),
        ("Vector* v", structured(("x", "f8")), "'x' is not the struct's float"),
        ("Matrix* a", structured(("m", "f4", (3, 2))), "'m' is not the struct's float[2][3]"),
        ("float3 p", namedtuple("P", "z y x")(3, 2, 1), "another order than the fields, x, y, z"),
        ("Body b", (1,), "It takes 2 values: id, mass"),
        ("Body b", {"id": 1}, "It lacks 'mass'"),
        ("Body b", {"id": 1, "mass": 2, "charge": 3}, "The fields are id, mass"),
        ("Body b", (0.5, 1), "'b.id' is int"),
        ("Body b", 3, "Pass a tuple or a dict of id, mass"),
        ("float3 p", (1, 2), "It takes 3 values: x, y, z"),
        ("float2 p", 1.0, "Pass a tuple or a dict of x, y"),
        ("View v", (F32, 4), "'v.data' is float*, but got an array of float32"),
        ("Bits b", (8,), "'b.low' is unsigned int, but got the int 8"),
    ],
)
def test_a_struct_is_checked_field_by_field(parameter, value, message):
    assert message in refusal(parameter, value)


@pytest.mark.parametrize("name", ["k", "ns::k", "j<Body>"])
def test_a_struct_that_the_kernel_only_hands_on_is_checked(name):
    users = """
        __device__ void use(Body*);
        __global__ void k(Body* b) { use(b); }
        namespace ns { __global__ void k(Body (*b)[1]) { use(*b); } }
        template <class T> __global__ void j(T* b) { use(b); }"""
    module = gputest.compile([TYPES + users, TYPES + "__device__ void use(Body* b) { b->mass++; }"])
    with pytest.raises(ArgumentError, match="'mass' is at offset 4"):
        module.kernel(name)[1, 1](structured(("id", "i4"), ("mass", "f8")))


def test_an_8_bit_float_must_have_the_right_format():
    module = gputest.compile(
        "#include <cuda_fp8.h>\n__global__ void k(__nv_fp8_e4m3* x, int n) { *x = x[n]; }"
    )
    launch = module.kernel("k")[1, 1]
    with pytest.raises(ArgumentError, match="'x' is __nv_fp8_e4m3"):
        launch(np.zeros(4, ml_dtypes.float8_e5m2), 0.5)
    with pytest.raises(ArgumentError, match="'n' is int"):
        launch(np.zeros(4, ml_dtypes.float8_e4m3fn), 0.5)


def test_a_parameter_that_the_compiler_leaves_out_is_never_guessed():
    source = "__global__ void k(const __grid_constant__ int a, float b) {}\nint main() {}"
    with pytest.raises(gputest.UnsupportedError, match="__grid_constant__"):
        gputest.compile(source).kernel("k")[1, 1](1, 2)


@pytest.mark.parametrize(
    ("positional", "keywords", "message"),
    [
        ((F32, F32), {}, "takes 3 arguments, but got 2: 'n' is missing"),
        ((F32, F32, 4, 5), {}, "takes 3 arguments, but got 4"),
        ((F32,), {"n": 4}, "'a' is missing"),
        ((F32, F32), {"m": 4}, "has no parameter 'm'"),
        ((F32, F32, 4), {"n": 4}, "got 'n' twice"),
    ],
)
def test_the_wrong_number_of_arguments_shows_the_signature(positional, keywords, message):
    with pytest.raises(ArgumentError, match=re.escape(message)) as caught:
        gputest.compile(ADD).kernel("add")[1, 4](*positional, **keywords)
    assert str(caught.value).startswith("add(float* c, const float* a, int n) ")
    assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([F32, F32], r"^add\(.*\) takes 3 arguments, but got 2: 'n' is missing"),
        ([F32, np.zeros(4), 4], r"^add: 'a' is const float\*, but got an array of float64"),
        ([F32, 4, F32], r"^add: 'a' is const float\*, but got the int 4"),
    ],
)
def test_run_kernel_checks_its_arguments_too(arguments, message):
    with pytest.raises(ArgumentError, match=message):
        run_kernel("add", ADD, 4, arguments)


@pytest.mark.parametrize(
    ("shape", "error", "message"),
    [
        (4, ArgumentError, "a launch is kernel[grid, block]"),
        ((1, 2, 3, 4), ArgumentError, "a launch is kernel[grid, block]"),
        ((100 / 32, 32), ArgumentError, "To round up, use (n + block - 1) // block"),
        ((1, (1, 1, 1, 1)), ArgumentError, "the block has one to three sizes"),
        ((0, 32), LaunchError, "0 in the grid is below the limit of 1"),
        ((1, 1, -4), LaunchError, "-4 in the shared memory's size"),
        ((2**40, 1), LaunchError, "past the limit of every device"),
    ],
)
def test_a_bad_launch_shape_is_refused(shape, error, message):
    with pytest.raises(error, match=re.escape(message)):
        gputest.compile(ADD).kernel("add")[shape]


def test_a_call_with_no_shape_shows_how_to_give_one():
    with pytest.raises(ArgumentError, match=re.escape("add[grid, block](...)")):
        gputest.compile(ADD).kernel("add")(F32, F32, 4)
