"""What can be passed: layouts, records, other objects, and input that is refused."""

import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

from gputest import ArgumentError, MismatchError, ToleranceWarning, _core, cmp, cmpWithinTolerance
from gputest._compare._fields import plan


def mismatch(*arguments, **options):
    with pytest.raises(MismatchError) as caught:
        cmpWithinTolerance(*arguments, **options)
    return caught.value


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


LAYOUTS = {
    "c": np.copy,
    "fortran": np.asfortranarray,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "strided": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "padded": lambda array: np.pad(array, 1)[1:-1, 1:-1, 1:-1],
    "permuted": lambda array: array.transpose(1, 2, 0).copy().transpose(2, 0, 1),
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "unaligned": unaligned,
}


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8", "c16", "G"])
@pytest.mark.parametrize("actual_layout", LAYOUTS)
def test_layout_changes_nothing(actual_layout, dtype):
    right = np.random.default_rng(0).integers(1, 100, (7, 13, 29)).astype(dtype)
    wrong = right.copy()
    wrong[[1, 1, 6, 3], [12, 2, 0, 3], [0, 28, 0, 3]] += np.array([9, 9, 9, 50], dtype)
    message = str(mismatch(wrong, right))
    actual = LAYOUTS[actual_layout](wrong)
    for layout in LAYOUTS.values():
        expected = layout(right)
        assert cmp(LAYOUTS[actual_layout](right), expected)
        error = mismatch(actual, expected)
        assert (error.count, error.first, error.worst) == (4, (1, 2, 28), (3, 3, 3))
        assert str(error) == message
        assert np.array_equal(actual, wrong)
        assert np.array_equal(expected, right)


def test_a_large_array_that_is_split_over_threads_gives_one_report():
    expected = np.ones((1500, 1501), np.float32)
    actual = expected.copy()
    actual.reshape(-1)[77::3200] = 2
    for layout in np.copy, np.asfortranarray:
        error = mismatch(layout(actual), expected)
        assert (error.count, error.first, error.worst) == (704, (0, 77), (0, 77))
        assert "only every 3200th" in str(error)


def test_several_python_threads_may_compare_at_once():
    def count(wrong):
        actual = np.ones(2**20, np.float32)
        actual[-wrong:] = 2
        return mismatch(actual, 1).count

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(1, 17))) == list(range(1, 17))


def test_a_signal_interrupts_a_long_comparison():
    endless = np.broadcast_to(np.float32(1), 2**44)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            cmp(endless, 1)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def test_no_full_size_temporaries(tmp_path):
    actual = np.zeros((2000, 2000), ">f4")[::-1, ::2]
    expected = np.ones((1000, 2000), ml_dtypes.bfloat16).T
    mismatch(actual[:9], expected[:9], save_to=tmp_path)
    tracemalloc.start()
    try:
        cmpWithinTolerance(expected, 1.0)
        mismatch(actual, expected, save_to=tmp_path)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < actual.size / 2


@pytest.mark.parametrize("two", [2, 2.0, np.float16(2), np.array(2)], ids=repr)
def test_an_expected_scalar_stands_for_every_element(two):
    assert cmp(np.full((3, 4), 2), two)
    assert mismatch([[2, 2], [2, 3]], two).first == (1, 1)


def test_a_mismatch_of_scalars_has_an_empty_index():
    assert mismatch(1, 2).first == ()


@pytest.mark.parametrize(
    ("actual", "expected"),
    [((3, 4), (4,)), ((3,), (1,)), ((), (1,)), ((3, 1), (3,)), ((0,), (0, 2))],
)
def test_other_shapes_do_not_broadcast(actual, expected):
    error = mismatch(np.ones(actual), np.ones(expected))
    assert (
        str(error).splitlines()[0]
        == f"shapes differ: actual has shape {actual}, and expected has {expected}"
    )
    assert (error.count, error.first, error.worst) == (0, None, None)


def test_empty_arrays_match():
    assert cmp(np.ones((0, 3)), np.ones((0, 3), int))
    assert cmp([], 1)


def test_an_array_may_have_64_axes():
    assert mismatch(np.ones((1,) * 63 + (2,)), 2).first == (0,) * 64


def test_anything_that_numpy_converts_is_accepted():
    class Holder:
        def __array__(self, dtype=None, copy=None):
            return np.arange(3)

    assert cmp(Holder(), range(3))
    assert cmp((0, 1, 2), memoryview(bytes([0, 1, 2])))
    assert mismatch([0, 1, 3], Holder()).first == (2,)


def test_masked_elements_are_refused():
    masked = np.ma.array([1.0, 2.0], mask=[False, True])
    for pair in (masked, [1, 2]), ([masked], [[1, 2]]):
        with pytest.raises(ArgumentError, match=r"^actual .*masked"):
            cmp(*pair)
    for pair in ([1, 2], masked), (0, np.ma.masked):
        with pytest.raises(ArgumentError, match=r"^expected .*masked"):
            cmp(*pair)


def test_a_masked_field_is_refused():
    records = np.ma.array(np.zeros(1, "f4,i4"), mask=[(False, True)])
    with pytest.raises(ArgumentError, match="masked"):
        cmp(records, records)


def test_a_masked_array_with_nothing_masked_is_accepted():
    assert cmp(np.ma.array([1, 2], mask=False), [1, 2])


INNER = np.dtype([("id", "u1"), ("weight", "f8")], align=True)
BODY = np.dtype([("alive", "?"), ("at", "f4", (2, 3)), ("parts", INNER, 2)], align=True)


def bodies(count, padding):
    records = np.full(count * BODY.itemsize, padding, np.uint8).view(BODY)
    records["alive"], records["at"] = True, 1
    records["parts"]["id"], records["parts"]["weight"] = 200, 1
    return records


def test_records_ignore_padding():
    assert cmp(bodies(3000, 0), bodies(3000, 255))
    assert cmp(bodies(3, 0), bodies(1, 255)[0])


def test_each_field_has_its_own_default():
    actual, expected = bodies(3, 0), bodies(3, 0)
    actual["at"] += 1e-4
    assert cmpWithinTolerance(actual, expected)
    actual["parts"]["weight"][2, 1] += 1e-4
    assert "[2].parts[1].weight: actual 1.0001, expected 1.0" in str(mismatch(actual, expected))
    assert cmpWithinTolerance(actual, expected, rtol=1e-3)


def test_a_record_counts_once():
    actual = bodies(3000, 0)
    actual["at"][2000] = 2
    actual["parts"]["id"][[1500, 2000], 0] = 199, 3
    error = mismatch(actual, bodies(3000, 0))
    assert (error.count, error.first, error.worst) == (2, (1500,), (2000,))
    assert "[2000].at[1, 0]: actual 2.0, expected 1.0" in str(error)


def test_fields_pair_up_by_name():
    actual = np.array([(1, 2)], [("x", "<f4"), ("y", ">i2")])
    assert cmp(actual, np.array([(2, 1)], [("y", "u8"), ("x", "f8")]))
    assert cmp(actual.view(np.recarray), actual[["y", "x"]])
    assert mismatch(actual, np.array([(1, 2)], [("y", "u8"), ("x", "f8")])).count == 1


def test_a_number_stands_for_every_field():
    records = np.zeros(4, BODY)
    assert cmp(records, 0)
    records["parts"]["weight"][3, 1] = 1
    assert mismatch(records, 0).first == (3,)


def test_records_warn_only_if_zeros_would_pass_in_every_field():
    records = np.array([(1e-9, 0)], "f4,i4")
    with pytest.warns(ToleranceWarning):
        cmpWithinTolerance(records, records, atol=1e-5)
    records["f1"] = 1
    assert cmpWithinTolerance(records, records, atol=1e-5)


def rows_and_records():
    rows = np.arange(18.0).reshape(2, 3, 3)
    return rows, rows.astype("f4").view([("x", "f4"), ("y", "f4"), ("z", "f4")])[..., 0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_last_axis_stands_for_the_fields(layout):
    rows, records = rows_and_records()
    assert cmp(records, LAYOUTS[layout](rows))
    assert cmp(records[:0], rows[:0])
    assert cmp(records[["z"]], LAYOUTS[layout](rows)[..., 2:])
    rows[1, 2, 1] = 0
    assert "[1, 2].y: actual 16.0, expected 0.0" in str(mismatch(records, LAYOUTS[layout](rows)))


def test_a_tuple_stands_for_one_record():
    _, records = rows_and_records()
    assert cmp(records[0, 1], (3, 4, 5))
    assert ".x: actual 3.0, expected 5\n" in str(mismatch(records[0, 1], (5, 4, 3)))


def test_a_last_axis_cannot_stand_for_nested_fields():
    with pytest.raises(ArgumentError, match="fields"):
        cmp(bodies(2, 0), np.zeros((2, 3)))


def test_records_whose_fields_do_not_pair_up_are_refused():
    pair = np.zeros(2, [("x", "f4"), ("y", "f4")])
    nested = np.zeros(2, [("x", "f4"), ("y", "f4,f4")])
    for other in pair[["x"]], np.zeros(2), np.zeros((2, 3)), nested:
        for arguments in (pair, other), (other, pair):
            with pytest.raises(ArgumentError, match="fields"):
                cmp(*arguments)


def test_a_field_of_another_shape_is_a_mismatch():
    assert "actual.v" in str(mismatch(np.zeros(1, [("v", "f4", 2)]), np.zeros(1, [("v", "f4", 3)])))


@pytest.mark.parametrize(
    "value",
    [
        None,
        "1",
        b"1",
        {1: 2},
        iter([1]),
        [1, None],
        [2**70, "1"],
        [[1], [1, 2]],
        [2**70, 1j],
        pytest.param(2**9000, id="huge"),
        np.array([1], object),
        np.array(["1"], "T"),
        np.zeros(1, "M8[s]"),
        np.zeros(1, "m8[s]"),
        np.zeros(1, "V2"),
        np.zeros(1, []),
        np.zeros(1, "f4,O"),
        np.zeros(1, ml_dtypes.float4_e2m1fn),
    ],
)
def test_what_is_not_numbers_is_refused(value):
    with pytest.raises(ArgumentError, match=r"^actual"):
        cmp(value, value)
    with pytest.raises(ArgumentError, match=r"^expected|^records .* expected has fields"):
        cmp(np.ones(1), value)


@pytest.mark.parametrize("option", ["rtol", "atol", "ulps"])
@pytest.mark.parametrize("value", [-1, np.nan, "1", True, 1j, [1], np.ones(2), 10**400])
def test_bad_tolerances_are_refused(option, value):
    assert cmpWithinTolerance(0, 0, **{option: 1})
    with pytest.raises(ArgumentError, match=f"^{option} "):
        cmpWithinTolerance(0, 0, **{option: value})


@pytest.mark.parametrize(
    "options", [{"ulps": 1.5}, {"ulps": np.inf}, {"equal_nan": "no"}, {"save_to": 3}]
)
def test_other_bad_options_are_refused(options):
    with pytest.raises(ArgumentError, match=f"^{next(iter(options))} "):
        cmpWithinTolerance(1, 1, **options)


@pytest.mark.parametrize("one", [np.float32(1), np.int8(1), np.array(1.0), np.longdouble(1), 1.0])
def test_options_may_be_numpy_numbers(one):
    assert cmpWithinTolerance(11, 10, atol=one)
    assert cmpWithinTolerance(11, 10, ulps=one)
    assert mismatch(12, 10, atol=one).count == mismatch(12, 10, ulps=one).count == 1


def test_the_core_refuses_fields_that_do_not_fit_the_arrays():
    narrow = np.zeros(4, np.float32)
    with pytest.raises(ArgumentError, match="a type, size or offset is out of range"):
        _core.compare(narrow, narrow, plan(np.dtype("f8"), np.dtype("f8"), 0, 0, 0, False))


def test_an_empty_struct_in_a_record_is_padding():
    dtype = np.dtype([("tag", {"names": [], "formats": [], "itemsize": 4}), ("n", "i4")])
    actual, expected = np.int32([[1, 5], [2, 5]]).view(dtype)[:, 0], np.zeros(2, dtype)
    expected["n"] = 5
    assert cmp(actual, expected)
    expected["n"][1] = 6
    assert mismatch(actual, expected).first == (1,)
