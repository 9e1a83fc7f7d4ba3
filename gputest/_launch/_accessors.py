"""Lays out an array for one of PyTorch's packed tensor accessors. The core calls this."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from gputest import _settings
from gputest._errors import Finding, KernelError

Axes = tuple[int, ...]

_GAP = 0xFF  # a NaN or a -1
_OUT_OF_BOUNDS = _settings.check("checks", {"out-of-bounds"})


def _contiguous_strides(sizes: Axes) -> Axes:
    strides = [1]
    for size in reversed(sizes[1:]):
        strides.insert(0, strides[0] * max(size, 1))
    return tuple(strides[: len(sizes)])


def _last_offset(sizes: Axes, strides: Axes) -> int:
    return sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


def axes_of(array: Any, keeps_strides: bool) -> tuple[Axes, Axes, int, bool]:
    """The sizes, the strides in elements, the largest number that indexing needs, and whether the
    array needs `scatter`. A tensor has no negative stride, so such an axis is turned round."""
    sizes: Axes = tuple(array.shape)
    strides = _contiguous_strides(sizes)
    is_strided = keeps_strides and isinstance(array, np.ndarray) and not array.flags.c_contiguous
    if is_strided and not any(stride % array.itemsize for stride in array.strides):
        strides = tuple(abs(stride) // array.itemsize for stride in array.strides)
    largest = max([*sizes, *strides, _last_offset(sizes, strides)])
    return sizes, strides, largest, is_strided


def _view(memory: NDArray[Any], sizes: Axes, strides: Axes) -> NDArray[Any]:
    raw = memory.view(f"V{memory.itemsize}")  # as_strided knows only NumPy's own dtypes
    return as_strided(raw, sizes, [stride * memory.itemsize for stride in strides])


def scatter(array: NDArray[Any], strides: Axes) -> NDArray[Any]:
    """The memory that the kernel gets."""
    count = _last_offset(array.shape, strides) + 1
    memory = np.full(count * array.itemsize, _GAP, np.uint8).view(array.dtype.newbyteorder("="))
    _view(memory, array.shape, strides).view(memory.dtype)[...] = array
    return memory


def gather(memory: NDArray[Any], array: NDArray[Any], strides: Axes) -> NDArray[Any]:
    """What has become of the array. This overwrites `memory`."""
    elements = _view(memory, array.shape, strides)
    left = elements.view(memory.dtype).astype(array.dtype, order="C")
    elements[...] = np.void(bytes([_GAP]) * memory.itemsize)
    written = np.flatnonzero(memory.view(np.uint8) != _GAP)
    if written.size and _settings.current().checks & _OUT_OF_BOUNDS:
        message = (
            f"the kernel wrote between the elements of an accessor with the sizes {array.shape} "
            f"and the strides {strides}, at offset {written[0] // memory.itemsize}"
        )
        raise KernelError(
            f"out-of-bounds: {message}\n  Check each index against its size, and use the strides",
            [Finding(kind="out-of-bounds", message=message)],
        )
    return left
