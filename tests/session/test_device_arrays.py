"""Arrays that stay on the device between launches."""

import numpy as np
import pytest

import gputest
from gputest import ArgumentError, cmp

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12.0).reshape(3, 4).T,
        np.arange(5, dtype=">i2"),
        np.empty((0, 2), np.float32),
        np.array(7, np.uint8),
        np.ones(3, [("a", "u1"), ("b", "f8")]),
        np.arange(5_000_001, dtype=np.int32),
    ],
)
def test_an_array_survives_a_round_trip(array):
    held = gputest.to_device(array)
    assert (held.shape, held.dtype) == (array.shape, array.dtype.newbyteorder("="))
    cmp(held.to_host(), array)
    cmp(np.asarray(held.copy()), array)


def test_it_is_used_in_place_and_returned_as_itself(kernels, kernels_path):
    held = gputest.zeros(5, np.int32)
    assert kernels.kernel("increment")[1, 8](held, 5)[0] is held
    gputest.compile(kernels_path).kernel("increment")[1, 8](held[1:3], 2)
    cmp(held, [1, 2, 2, 1, 1])


def test_zeros_and_empty_never_hold_earlier_contents():
    gputest.to_device(np.ones(101, np.float32)).free()
    assert np.isnan(gputest.empty(101, np.float32).to_host()).all()
    cmp(gputest.zeros(403, np.uint8), 0)


@pytest.mark.parametrize(
    "key",
    [1, -1, np.s_[1:3], np.s_[2, 1:], np.s_[1, 2, 3], np.s_[1:2, 1:3], np.s_[3:1], np.s_[:, :]],
)
def test_a_contiguous_slice_is_a_view(key):
    array = np.arange(60, dtype=np.int16).reshape(3, 4, 5)
    held = gputest.to_device(array)
    cmp(held[key], array[key])
    held[key].copy_from(-array[key])
    array[key] *= -1
    cmp(held, array)


@pytest.mark.parametrize("key", [np.s_[::2], np.s_[::-1], np.s_[:, 1], np.s_[:, :2], [0, 1], 0.5])
def test_any_other_index_is_refused(key):
    with pytest.raises(ArgumentError, match="only contiguous slices"):
        gputest.zeros((4, 4), "f4")[key]


def test_an_index_out_of_range_is_named():
    with pytest.raises(IndexError, match=r"index -4 is out of range for axis 1 .* \(2, 3\)"):
        gputest.zeros((2, 3), "f4")[1, -4]


def test_a_view_keeps_its_memory_and_has_its_own_address():
    whole = gputest.to_device(np.arange(8.0))
    view, address = whole[2:], whole.ptr
    del whole
    gputest.zeros(8, "f8")
    assert view.ptr == address + 16
    cmp(view, range(2, 8))


def test_a_copy_is_independent():
    held = gputest.to_device(np.arange(6))
    duplicate = held.copy()
    held.copy_from(np.zeros(6, int))
    cmp(duplicate, range(6))


def test_copy_from_may_overlap():
    held = gputest.to_device(np.arange(6))
    held[1:].copy_from(held[:-1])
    cmp(held, [0, 0, 1, 2, 3, 4])


@pytest.mark.parametrize("source", [np.zeros(4, "f8"), np.zeros(5, "f4"), np.zeros((2, 2), "f4")])
def test_copy_from_needs_the_same_shape_and_dtype(source):
    with pytest.raises(ArgumentError, match="must match"):
        gputest.zeros(4, "f4").copy_from(source)


def test_a_view_cannot_be_freed():
    held = gputest.to_device(np.arange(4))
    with pytest.raises(ArgumentError, match="owns no memory"):
        held[1:].free()
    cmp(held, range(4))


def test_freeing_twice_is_harmless_and_any_later_use_is_an_error(kernels):
    held = gputest.zeros(4, "i4")
    view = held[1:]
    held.free()
    held.free()
    for use in held.to_host, lambda: held.ptr, lambda: kernels.kernel("increment")[1, 1](view, 1):
        with pytest.raises(ArgumentError, match="freed"):
            use()


def test_its_dtype_and_values_are_checked_like_an_arrays(kernels):
    increment = kernels.kernel("increment")[1, 1]
    with pytest.raises(ArgumentError, match="a DeviceArray of float32"):
        increment(gputest.zeros(1, "f4"), 1)
    with pytest.raises(ArgumentError, match="It holds 4294967295, which does not fit"):
        increment(gputest.to_device(np.uint32([2**32 - 1])), 1)
    cmp(increment(gputest.zeros(1, "u4"), 1)[0], 1)


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [(-1, "f4", "shape"), (1.5, "f4", "shape"), (2, object, "object"), (2, None, "dtype")],
)
def test_a_bad_shape_or_dtype_is_refused(shape, dtype, message):
    for make in gputest.empty, gputest.zeros, gputest.Out:
        with pytest.raises(ArgumentError, match=message):
            make(shape, dtype)


def test_it_belongs_to_one_device(double, kernels_path):
    held = gputest.zeros(4, "i4")
    increment = gputest.compile(kernels_path).kernel("increment")[1, 4]
    with gputest.config(device=1):
        with pytest.raises(
            ArgumentError, match="on cuda device 0, but this call runs on cuda device 1"
        ):
            increment(held, 4)
        cmp(increment(gputest.to_device(held), 4)[0], 1)


def test_dropped_arrays_give_their_memory_back(double):
    for megabytes in range(100, 300, 20):  # the double has 1 GiB
        held = gputest.empty(megabytes << 20, np.uint8)
    with pytest.raises(gputest.LaunchError, match="out of memory"):
        gputest.empty(900 << 20, np.uint8)
    del held
    assert gputest.empty(900 << 20, np.uint8).nbytes == 900 << 20
