"""Device functions of every kind, mapped over arrays."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import gputest
from gputest import Each, Out, cmp, cmpWithinTolerance

X = np.arange(1000, dtype=np.int32)


def test_scalars_give_a_scalar(module):
    result = module.function("lerp")(1, 3, t=0.25)
    assert (result, type(result)) == (1.5, np.float32)


def test_the_repr_has_the_signature_as_it_was_written(module):
    assert repr(module.function("lerp")) == "<Function lerp(real a, real b, real t)>"


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(shapes=mutually_broadcastable_shapes(num_shapes=3, min_side=0, max_side=7, max_dims=3))
def test_arguments_broadcast_as_in_numpy(module, shapes):
    rng = np.random.default_rng(0)
    a, b, t = (rng.integers(0, 9, shape).astype("f4") for shape in shapes.input_shapes)
    cmp(module.function("lerp")(a, b, t), a + t * (b - a))


def test_lists_views_and_device_arrays_broadcast_too(module):
    lerp, a = module.function("lerp"), np.arange(6, dtype="f4").reshape(2, 3)
    cmp(lerp([[0], [10]], range(3), 1), np.float32([[0, 1, 2]] * 2))
    cmp(lerp(a.T, a.T[::-1].astype(">f4"), 1), a.T[::-1])
    cmp(lerp(0, gputest.to_device(a), 1), a)
    cmp(lerp(a, gputest.to_device(a[0]), gputest.to_device(np.float32(1))), a[[0, 0]])
    assert lerp([], 1, 1).shape == (0,)


@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("hidden", 1),
        ("inlined", 2),
        ("forced", 3),
        ("apart", 4),
        ("unmangled", 5),
        ("both", 6),
        ("geometry::flat::nested", 7),
        ("nameless", 8),
        ("Tools::shared", 9),
        ("plus<10>", 10),
    ],
)
def test_a_function_of_any_linkage_or_scope_can_be_called(module, name, added):
    cmp(module.function(name)(x=X), X + added)


def test_parameter_types_choose_an_overload(module):
    assert module.function("pick(int)")(whole=0) == 1
    assert module.function("pick(float real)")(real=0) == 2
    assert module.function("pick(const float&, int)")(0, second=0) == 3
    assert module.function("pick()")() == 4


def test_a_template_is_named_by_its_arguments_or_its_parameters(module):
    assert module.function("twice<double>")(0.1) == module.function("twice(double)")(x=0.1) == 0.2


def test_cudas_own_functions_can_be_called(module):
    cmpWithinTolerance(module.function("__expf")(1.0), np.float32(np.e), ulps=4)


@pytest.mark.parametrize(
    ("ctype", "dtype"),
    [
        ("bool", "?"),
        ("signed char", "i1"),
        ("unsigned short", "u2"),
        ("long long", "i8"),
        ("double", "f8"),
        ("__half", "f2"),
        ("Side", "i2"),
    ],
)
def test_each_scalar_type_keeps_its_values_and_dtype(module, ctype, dtype):
    values = (X % 256 - 128).astype(dtype)
    result = module.function(f"same<{ctype}>")(values)
    assert result.dtype == dtype
    cmp(result, values)


def test_a_bfloat16_is_an_argument_and_a_result(backend):
    source = "#include <cuda_bf16.h>\n__device__ __nv_bfloat16 f(__nv_bfloat16 x) { return -x; }"
    assert gputest.compile(source).function("f")(1.5) == ml_dtypes.bfloat16(-1.5)


def test_rows_of_three_are_float3s_and_the_results_are_records(module):
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 50, 3)).astype("f4")
    cross = module.function("cross")
    result = cross(a, b)
    assert (result.shape, result.dtype) == ((50,), module.dtype("float3"))
    cmp(result.view("f4").reshape(50, 3), np.cross(a, b))
    cmp(cross(result, (0, 0, 1))["x"], result["y"])


def test_a_float3_may_be_an_array_a_list_a_tuple_or_a_dict(module):
    cross = module.function("cross")
    assert cross(np.array([1, 0, 0]), [0, 1, 0]).item() == (0, 0, 1)
    cmp(cross([(1, 0, 0), {"x": 2, "y": 0, "z": 0}], (0, 1, 0))["z"], np.float32([1, 2]))


def test_a_cucomplex_is_a_complex_number(module):
    assert module.function("square")(2j) == -4
    cmp(module.function("square")(np.complex64([1 + 1j, 3])), np.complex64([2j, 9]))
    cmp(module.function("square")([2, 3]), np.complex64([4, 9]))


def test_another_struct_named_complex_stays_a_record(module):
    unit = module.function("unit")()
    assert (unit["re"], unit["im"]) == (1, 0)


def test_a_packed_struct_is_an_argument(module):
    assert module.function("unpack")((1, 123456789)) == 123456789


def test_none_is_a_null_function_pointer(module):
    assert module.function("call_if")(f=None, x=3) == 3


def test_nested_structs_with_padding_go_both_ways(module):
    made = module.function("nest")(X.astype("i1") % 100, X / 2, -1)
    assert made.dtype == module.dtype("Nest")
    cmp(made["pairs"]["value"], np.stack([X / 2, -X / 2], 1))
    cmp(made["side"], -1)
    cmp(made["pairs"]["tag"], X.astype("i1")[:, None] % 100 + np.arange(2))
    cmp(module.function("total")(made), -X / 2)
    assert module.function("total")(made[4]) == -2


def test_a_reference_and_an_each_pointer_are_outputs(module):
    divide = module.function("divide")
    r = divide.run(X, 7, Out(1000, "i4"), Each(Out(1000, "i4")))
    cmp(np.stack([r["quotient"], r[3]]), np.divmod(X, 7))
    assert (r.value, r[0] is X, r["b"], len(r)) == (None, True, 7, 4)


def test_scalar_arguments_give_scalar_outputs(module):
    divide = module.function("divide")
    assert list(divide.run(17, 5, 0, Out((), "i4"))) == [17, 5, 3, 2]


def test_each_call_has_its_own_reference(module):
    r = module.function("bump").run(100, X)
    cmp(np.stack([r.value, r["counter"]]), [X + 100] * 2)


def test_a_device_array_for_a_reference_is_changed_in_place(module):
    counters = gputest.to_device(X)
    assert module.function("bump").run(counters, 1)[0] is counters
    cmp(counters.to_host(), X + 1)


def test_a_reference_to_an_array_takes_a_row(module):
    cmp(module.function("flip").run(np.float32([[1, 2], [3, 4]]))[0], np.float32([[2, 1], [4, 3]]))


def test_a_pointer_sees_the_whole_array(module):
    table = np.float32([5, 6, 7])
    cmp(module.function("look_up")(table, [2, 0]), table[[2, 0]])
    cmp(
        module.function("tally").run(np.zeros(4, "i4"), X % 7 % 4)["counts"], np.bincount(X % 7 % 4)
    )


def test_none_is_a_null_pointer(module):
    assert module.function("is_null")(None)
    assert not module.function("is_null")(X)


def test_each_gives_rows(module):
    rows = np.arange(24, dtype="f4").reshape(2, 3, 4)
    cmp(module.function("row_sum")(Each(rows), 12), rows.sum((1, 2)))
    cmp(module.function("row_sum")(Each(rows), np.full((2, 3), 4, "i4")), rows.sum(2))
    cmp(module.function("row_sum")(Each(gputest.to_device(rows)), 1), rows[:, 0, 0])


def test_values_are_not_changed_through_a_pointer_to_the_same_array(module):
    x = X[:64].copy()
    cmp(module.function("replace").run(x, x)[1], np.roll(x, 1))
    cmp(x, X[:64])


def test_a_warp_function_gets_one_call_in_each_lane(module):
    x = X[:128]
    cmp(module.function("warp_sum")[2, 64](x), x.reshape(4, 32).sum(1).repeat(32))
    cmp(module.function("warp_sum")[1, 32](1), np.full(32, 32))


def test_a_block_function_gets_dynamic_shared_memory(module):
    x = X[:128]
    cmp(module.function("reverse")[2, 64, 256](x.reshape(2, 64)), x.reshape(2, 64)[:, ::-1])


def test_calls_are_numbered_through_the_block_and_then_the_grid(module):
    places = module.function("where")[(3, 2), (4, 5)]()
    cmp(np.stack([places[name] for name in "wzyx"]), np.indices((2, 3, 5, 4)).reshape(4, -1))


def test_a_function_shares_the_modules_variables(module):
    module["gain"] = 3
    cmp(module.function("amplify")([1, 2]), np.float32([3, 6]))
    assert module["calls"] == 2


def test_what_a_function_prints_is_in_the_result(module):
    assert module.function("say").run(42).printed == "42;"


def test_nvcc_wraps_as_nvrtc_does(backend, request):
    source = request.path.with_name("functions.cu").read_text() + "int main() {}"
    module = gputest.compile(source, defines={"T": "T", "i": "i"})
    assert repr(module.function("cross")) == "<Function cross(float3 a, const float3& b)>"
    assert module.function("cross")((1, 0, 0), (0, 1, 0)).item() == (0, 0, 1)


def test_a_function_in_the_second_of_two_files_can_be_called(backend):
    sources = [
        "__device__ int f(int x) { return 2 * x; }",
        "__device__ int f(int); static __device__ int g(int y) { return f(y) + 1; }",
    ]
    assert gputest.compile(sources).function("g")(y=4) == 9


@pytest.mark.parametrize("standard", ["c++11", "c++20"])
def test_the_wrapper_survives_any_standard_and_the_users_macros(backend, standard):
    source = "__device__ T f(T x) { return x * size; }"
    defines = {"T": "int", "size": 3, "call": 0, "result": 0, "A": 0}
    assert gputest.compile(source, defines, [f"-std={standard}"]).function("f")(2) == 6
