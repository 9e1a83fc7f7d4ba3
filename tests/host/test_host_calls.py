"""Arguments and results of host functions."""

import numpy as np
import pytest

import gputest
from gputest import Out, cmp

X = np.arange(1000, dtype="f4")


def test_numpy_arrays_are_host_memory(module):
    r = module.host("scaled").run(Out(1000, "f4"), X[::-1], n=1000, by=2)
    cmp(r["out"], 2 * X[::-1])
    assert (r.value, r["n"]) == (None, 1000)
    assert 0 < r.seconds < 60


def test_the_repr_has_the_signature(module):
    assert repr(module.host("scaled")) == (
        "<HostFunction scaled(float* out, const float* in, int n, float by)>"
    )


def test_a_large_array_passes_through_a_pointer(module):
    x = np.arange(3 << 20, dtype="f4")
    out = module.host("scaled").run(-x, x, 64, 2)[0]
    cmp(out, np.where(x < 64, 2 * x, -x))


@pytest.mark.parametrize("size", [0, 3 << 20])
def test_a_vector_may_be_empty_or_large(module, size):
    x = np.arange(size, dtype="f4")
    points = module.host("points")(x if size else [])
    assert points.shape == (size,)
    cmp(np.stack([points["x"], points["y"]]), [x, 2 * x])


def test_device_arrays_are_shared_with_kernels(module):
    x = gputest.to_device(X)
    module.kernel("scale")[16, 64](x, 1000, 2)
    assert module.host("scale_on_device").run(x, 1000, 3)[0] is x
    module.host("scale_on_device")(x[500:], 500, -1)
    cmp(x.to_host(), 6 * np.where(X < 500, X, -X))


def test_a_struct_is_an_argument_and_a_result(module):
    assert module.host("mirror")({"x": 1, "y": 2}).item() == (-1, -2)


def test_a_function_may_be_in_a_namespace(module):
    assert module.host("outer::nested")(2**40) == 2**40 + 1


def test_a_function_may_be_extern_c(module):
    assert module.host("unmangled")(x=1) == 3


def test_a_function_may_have_a_trailing_return_type(module):
    assert module.host("trailing")(1) == 4


def test_a_host_device_function_gives_the_same_on_both_sides(module):
    assert module.host("both")((1, 2, 3)).item() == (3, 2, 1)
    assert module.function("both")((1, 2, 3)).item() == (3, 2, 1)


def test_a_complex_number_is_an_argument_and_a_result(module):
    assert module.host("rotate")(1 + 2j) == -2 + 1j


def test_braces_in_a_string_do_not_hide_a_function(module):
    assert module.host("braces")() == '} " {'


def test_a_reference_and_a_pointer_are_outputs(module):
    assert list(module.host("split").run(42, 0, Out(1, "i4"))) == [42, 4, [2]]


def test_a_template_is_named_with_its_arguments(module):
    assert module.host("twice<double>")(x=0.1) == 0.2


def test_an_overload_is_named_with_its_parameters(module):
    assert module.host("pick(double)")(0) == 2
    with pytest.raises(gputest.CompileError, match="overloaded"):
        module.host("pick")


def test_a_member_function_returns_its_changed_object_too(module):
    r = module.host("Counter::next").run((4,))
    assert (r.value, r["this"]["count"]) == (5, 5)


def test_a_vector_of_structs_is_returned_as_records(module):
    points = module.host("points")(X[:3])
    assert (points.dtype, points.tolist()) == (module.dtype("Point"), [(0, 0), (1, 2), (2, 4)])


def test_a_vector_passed_by_reference_may_grow(module):
    cmp(module.host("grow").run([1, 2], 3)["values"], np.int32([1, 2, 3]))


def test_a_vector_of_bools_is_an_array_of_bools(module):
    cmp(module.host("invert")([True, False]), np.array([False, True]))


def test_strings_go_both_ways_as_utf8(module):
    assert module.host("greet")("wörld", "!") == "hello wörld!"


def test_a_device_array_for_a_vector_is_changed_in_place(module):
    values = gputest.to_device(np.int32([1, 2]))
    assert module.host("negate").run(values)[0] is values
    cmp(values.to_host(), np.int32([-1, -2]))


def test_the_hosts_state_is_the_modules_own(module, request):
    assert [module.host("count_calls")() for _ in range(2)] == [1, 2]
    assert gputest.compile(request.path.with_name("calls.cu")).host("count_calls")() == 1


def test_a_returned_pointer_stays_valid_for_later_calls(module):
    counter = module.host("make_counter")()
    assert [module.host("use_counter")(counter) for _ in range(2)] == [8, 9]


def test_variables_are_shared_with_kernels(module):
    module["weights"] = [2, 0]
    module.kernel("weigh")[1, 1](1)
    module.host("set_offset")(100)
    module.host("weigh_twice")(10)
    assert module["sum"] == 242
    module.kernel("weigh")[1, 1](0)
    module.host("weigh_twice")(0)
    assert (module["sum"], module["weights"].tolist()) == (542, [2, 100])


def test_a_table_of_functions_is_each_builds_own(module):
    x = gputest.zeros(1, "i4")
    module.host("apply_by_pointer")(x)
    module.kernel("apply_chosen")[1, 1](x)
    assert x.to_host() == 2


def test_output_is_in_order(module, capsys):
    expected = "first\ndevice\nthen\naside\ndevice\n"
    assert [module.host("converse").run().printed for _ in range(2)] == [expected] * 2
    assert capsys.readouterr().out == 2 * expected
    assert module.kernel("speak")[1, 1]().printed == "device\n"


def test_the_folder_and_the_environment_are_the_callers(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GREETING", "=hi")
    assert module.host("look_around")("GREETING") == "-1=hi"
    assert (tmp_path / "made-here").exists()


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("scaled", [X, X, 1], "takes 4 arguments, but got 3"),
        ("scaled", [X, X.astype("f8"), 1, 1], r"'in' is const float\*, .*astype\(np.float32\)"),
        ("scaled", [X, X, 0.5, 1], "not a whole number"),
        ("scaled", [gputest.Each(X), X, 1, 1], "called once"),
        ("points", [np.ones(2)], r"'xs' is vector<float>, .*astype"),
        ("points", [None], "A vector takes an array"),
        ("grow", [Out(2, "i4"), 1], "A vector takes an array"),
        ("split", [1, Out(2, "i4"), None], "A reference is to one int"),
    ],
)
def test_an_argument_that_does_not_fit_says_why(module, name, arguments, message):
    with pytest.raises(gputest.ArgumentError, match=message):
        module.host(name)(*arguments)


def test_a_parameter_that_cannot_be_passed_is_named(module):
    with pytest.raises(gputest.UnsupportedError, match=r"parameter 1 is a map<.*destructor"):
        module.host("entries")


@pytest.mark.parametrize(
    ("method", "name", "message"),
    [
        ("host", "scald", r"no host function 'scald'\. Did you mean scaled"),
        ("host", "add_one", "a __device__ function: call it with function"),
        ("host", "scale", "is a kernel"),
        ("function", "scaled", "is a host function"),
    ],
)
def test_a_name_that_cannot_be_called_says_why(module, method, name, message):
    with pytest.raises(gputest.CompileError, match=message):
        getattr(module, method)(name)


def test_a_source_with_no_main_cannot_be_run(module):
    with pytest.raises(gputest.CompileError, match="no main"):
        module.main()
