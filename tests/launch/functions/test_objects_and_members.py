"""Constructors, members and functors."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest

import gputest
from gputest import cmp

SOURCE = Path(__file__).with_name("objects.cu")


@pytest.fixture
def module(build):
    return gputest.compile(SOURCE)


def test_a_constructor_gives_a_record(module):
    body = module.new("Body", 1, 2.5)
    assert (body.dtype, body.item()) == (module.dtype("Body"), (1, 2.5, 0, 1))
    assert module.new("Body").item() == (0, 0, 0, 0)


def test_an_aggregate_is_filled_in_order(module):
    assert module.new("Plain", 3, 0.5).item() == (3, 0.5)


def test_arrays_of_arguments_give_an_array_of_objects(module):
    assert module.new("Body", np.float32([1, 2]), 5).tolist() == [(1, 5, 0, 1), (2, 5, 0, 1)]


def test_the_arguments_choose_the_constructor(module):
    given = [1, 1.0, np.float32([4]), gputest.to_device(np.float32([5])), (1, 2)]
    assert [module.new("Which", value)["chosen"] for value in given] == [1, 2, 7, 8, 4]


def test_parameter_types_choose_among_ambiguous_constructors(module):
    assert module.new("Which(long, short)", 1, 1)["chosen"] == 6
    with pytest.raises(gputest.CompileError, match=r"more than one.*Which\(int, float\*\)"):
        module.new("Which", 1, 1)


def test_a_functor_holds_a_device_array(module):
    counts = gputest.zeros((4, 5), "i4")
    points = np.random.default_rng(0).random((2, 3000), "f4") * np.float32([[4], [5]])
    bodies = module.new("Body", points[1], points[0])
    expected = np.histogram2d(*points, (4, 5), [[0, 4], [0, 5]])[0]
    count = module.function("CountPixel::operator()")
    assert count(module.new("CountPixel", 5, counts), bodies) is None
    count({"width": 5, "counts": counts}, b=bodies)
    cmp(counts.to_host(), 2 * expected)


def test_an_object_keeps_its_arrays_alive(module):
    counts = gputest.zeros(1, "i4")
    op, alive = module.new("CountPixel", 1, counts), weakref.ref(counts)
    del counts
    module.function("CountPixel::operator()")(op, (0, 0, 0, 0))
    assert alive().to_host() == 1
    del op
    gc.collect()
    assert alive() is None


def test_a_member_changes_a_copy_of_its_object(module):
    bodies = module.new("Body", [1, 2], 0)
    moved = module.function("Body::move").run(bodies, dt=0.5)["this"]
    cmp(np.stack([moved["y"], bodies["y"]]), np.float32([[0.5, 0.5], [0, 0]]))


def test_const_chooses_among_overloaded_members(module):
    bodies = module.new("Body", [1, 2], 0)
    assert module.function("Body::at(int)")(bodies[0], 0) == 1
    assert module.function("Body::at(int) const")(bodies[0], 0) == 2


def test_an_operator_is_a_member(module):
    bodies = module.new("Body", [1, 2], 0)
    assert module.function("Body::operator+")(bodies[0], other=bodies[1]).item() == (3, 0, 0, 1)
    cmp(module.function("Body::operator<")(bodies, other=bodies[1]), np.array([True, False]))


def test_an_empty_functor_is_an_object_or_an_empty_tuple(module):
    negate = module.function("Negate::operator()<int>")
    assert negate(module.new("Negate"), 3) == negate((), x=3) == -3


def test_a_functor_may_be_a_template(module):
    assert module.function("Scale<double>::operator()")(module.new("Scale<double>", 2), 0.25) == 0.5


def test_a_functor_may_inherit_its_call_operator(module):
    assert module.function("Shifted::operator()")(module.new("Shifted", 3, 1), x=2) == 6


def test_an_object_with_no_dtype_is_its_bytes(module):
    assert module.function("Flags::get")(module.new("Flags", 77)) == 9


def test_an_object_with_a_host_constructor_serves_both_sides(backend):
    module = gputest.compile("""
        struct Add {
          int by; const int* table;
          Add(int by, const int* table) : by(by), table(table) {}
          __device__ int operator()(int i) const { return table[i] + by; }
          int on_host() const { return by; }
        };""")
    add = module.new("Add", 10, np.int32([1, 2, 3]))
    cmp(module.function("Add::operator()")(add, [2, 0]), np.int32([13, 11]))
    with pytest.raises(gputest.CompileError, match="is a host function"):
        module.function("Add::on_host")
    assert module.host("Add::on_host")(add) == 10


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("Flags", "'low' is a bit-field"),
        ("Shape", "virtual functions"),
        ("Holder", "Shape has no NumPy dtype, because it has virtual"),
        ("Wide", "no dtype for __int128"),
    ],
)
def test_a_type_with_no_dtype_says_why(name, reason):
    with pytest.raises(gputest.UnsupportedError, match=reason):
        gputest.compile(SOURCE).dtype(name)


def test_virtual_objects_are_refused(cpu):
    module = gputest.compile(SOURCE)
    with pytest.raises(gputest.UnsupportedError, match=r"parameter 1 is a Shape.*virtual"):
        module.function("Shape::area")
    with pytest.raises(gputest.UnsupportedError, match=r"result is a Shape.*virtual"):
        module.new("Shape")


def test_an_unknown_class_lists_the_near_ones(cpu):
    module = gputest.compile(SOURCE)
    with pytest.raises(gputest.CompileError, match=r"no type 'Boddy'\. Did you mean Body"):
        module.new("Boddy", 1)


def test_members_that_a_constructor_leaves_alone_are_zero(module):
    cmp(module.new("Stack")["items"], 0)


def test_a_scalars_own_type_is_preferred(module):
    given = [np.float32(1), 1.0, 1, np.uint64(1)]
    assert [module.new("Precision", value)["bytes"] for value in given] == [4, 8, -4, -8]


def test_a_tuple_is_never_spread_over_objects(module):
    with pytest.raises(gputest.CompileError, match="no constructor"):
        module.new("Row", 7, (1, 2))


def test_objects_made_from_objects_keep_the_arrays_alive(module):
    pop, rows = module.function("Span::pop"), np.float32([[1, 2, 3], [4, 5, 6]])
    spans = module.function("Span::rest")(module.new("Span", gputest.Each(rows)))
    spans = pop.run(spans)["this"]
    gc.collect()
    cmp(pop(spans), rows[:, 2])


def test_an_object_cannot_carry_a_variables_address_to_another_build(module):
    with pytest.raises(gputest.UnsupportedError, match="a pointer to the variable 'table'"):
        module.new("Lookup")


def test_an_object_cannot_carry_a_functions_address_to_another_build(module):
    module.new("Indirect")
    with pytest.raises(gputest.UnsupportedError, match="function pointers"):
        module.function("Indirect::operator()")


def test_a_hidden_member_of_a_base_class_gets_an_underscore(module):
    assert module.dtype("Chain<2>").names == ("link__", "link_", "link")
    assert module.function("Chain<2>::get")((1, 2, 3)) == 1
