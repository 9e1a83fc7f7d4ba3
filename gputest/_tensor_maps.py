"""TensorMap, the argument for a CUtensorMap."""

import math
import operator
import struct
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gputest import _core
from gputest._arrays import DeviceArray, Out, as_numpy, describe, is_array
from gputest._errors import ArgumentError

Sizes: TypeAlias = int | Sequence[int]

# These follow gputest_tensor_map and its enums, in include/cudart/tensor_map.h.
_LAYOUT = struct.Struct("=Q5BBBB5Q4Q3i3i5H4BH")
_MAX_RANK = 5
_TYPES = {"int32": 3, "int64": 5, "float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
_UNSIGNED_TYPES = {1: 0, 2: 1, 4: 2, 8: 4}  # by size; any other dtype is copied as one of these
_FLOAT32_TYPES = (7, 10), (11, 12)  # by tf32, and then by ftz


def _choose(option: str, value: object, choices: Sequence[object]) -> int:
    """0 also stands for None."""
    if isinstance(value, int) and value == 0 and None in choices:
        return 0
    if not isinstance(value, str | int | np.generic | None) or value not in choices:
        raise ArgumentError(f"{option} is {' or '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def _integers(option: str, given: Any, count: int) -> tuple[int, ...]:
    """`count` is 0 if any number will do."""
    try:
        values = tuple(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        raise ArgumentError(f"{option} takes whole numbers, not {describe(given)}") from None
    if count and len(values) != count:
        raise ArgumentError(f"{option} takes {count} here, one for each axis, not {len(values)}")
    return values


def _field(values: Sequence[int], length: int, least: int, most: int) -> list[int]:
    """In the driver's order. A value that does not fit becomes one that it refuses."""
    fitted = [value if least <= value <= most else most for value in reversed(values)]
    return (fitted + [0] * length)[:length]


def _data_type(dtype: np.dtype[Any], tf32: object, ftz: object) -> int:
    rounds, flushes = _choose("tf32", tf32, (False, True)), _choose("ftz", ftz, (False, True))
    if dtype.name == "float32":
        return _FLOAT32_TYPES[rounds][flushes]
    if rounds or flushes:
        raise ArgumentError("tf32 and ftz are only for float32")
    if dtype.itemsize not in _UNSIGNED_TYPES or dtype.hasobject:
        raise ArgumentError("an element must have 1, 2, 4 or 8 bytes")
    return _TYPES.get(dtype.name, _UNSIGNED_TYPES[dtype.itemsize])


def _row_major_strides(shape: tuple[int, ...], item_size: int) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) * item_size for axis in range(len(shape)))


class TensorMap:
    """A CUtensorMap of an array, an Out or a DeviceArray. It comes back as that array does.

    All sizes are in NumPy's order, with the innermost axis last. `shape` and `strides` describe a
    tensor within the array, such as one with padded rows. With `im2col`, which is the lower and the
    upper corner, `box` is (pixels, channels).
    """

    __module__ = "gputest"
    __slots__ = ("_array", "_box", "_parts")

    def __init__(
        self,
        array: object,
        box: Sizes,
        *,
        swizzle: Literal[32, 64, 128] | None = None,
        fill: Literal["zero", "nan"] = "zero",
        shape: Sizes | None = None,
        strides: Sizes | None = None,
        element_strides: Sizes | None = None,
        im2col: tuple[Sizes, Sizes] | None = None,
        interleave: Literal[16, 32] | None = None,
        l2_promotion: Literal[64, 128, 256] | None = None,
        tf32: bool = False,
        ftz: bool = False,
    ) -> None:
        if not isinstance(array, Out | DeviceArray) and not is_array(array):
            raise ArgumentError(
                f"TensorMap takes an array, an Out or a DeviceArray, not {describe(array)}"
            )
        self._array = array if isinstance(array, Out | DeviceArray) else as_numpy(array)
        try:
            modes = (
                _choose("interleave", interleave, (None, 16, 32)),
                _choose("swizzle", swizzle, (None, 32, 64, 128)),
                _choose("l2_promotion", l2_promotion, (None, 64, 128, 256)),
                _choose("fill", fill, ("zero", "nan")),
            )
            sizes, steps = self._read_tensor(shape, strides, interleave or 0)
            rank = len(sizes)
            self._box = _integers("box", box, rank if im2col is None else 2)
            skips = (1,) * rank if element_strides is None else element_strides
            description = _LAYOUT.pack(
                self._array._parts[1] if isinstance(self._array, DeviceArray) else 0,
                *_field(_integers("element_strides", skips, rank), _MAX_RANK, 0, 255),
                min(rank, 255),
                _data_type(self._array.dtype, tf32, ftz),
                im2col is not None,
                *_field(sizes, _MAX_RANK, 0, 2**63),
                *_field(steps[:-1], _MAX_RANK - 1, 0, 2**63),
                *self._read_corners(im2col, rank),
                *_field(self._box, _MAX_RANK, 0, 2**16 - 1),
                *modes,
                0,
            )
            if problem := _core.find_tensor_map_problem(description):
                advice = ". Pad the rows, and give the tensor's own size as shape"
                raise ArgumentError(problem + (advice if problem.startswith("each stride") else ""))
        except ArgumentError as error:
            raise ArgumentError(f"TensorMap got {describe(self._array)}: {error}") from None
        self._parts = self._array, self._size(), description

    def _size(self) -> int:
        return math.prod(self._array.shape) * self._array.dtype.itemsize

    def _read_tensor(
        self, shape: object, strides: object, interleave: int
    ) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The sizes and the strides. An interleave is the array's last axis, and is not in them."""
        whole, unit = self._array.shape, self._array.dtype.itemsize
        if interleave and (strides is None or shape is None):
            if math.prod(whole[-1:]) * unit != interleave:
                raise ArgumentError(f"its last axis must have the interleave's {interleave} bytes")
            whole = whole[:-1]
        unit = interleave or unit
        sizes = whole if shape is None else _integers("shape", shape, 0)
        if strides is None:
            is_corner = len(sizes) == len(whole) and all(map(operator.le, sizes, whole))
            steps = _row_major_strides(whole if is_corner else sizes, unit)
        else:
            steps = _integers("strides", strides, len(sizes))
        if steps and steps[-1] != unit:
            raise ArgumentError(f"strides are in bytes, and the last must be {unit}")
        end = unit + sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
        if all(sizes) and end > self._size():
            raise ArgumentError(f"the tensor spans {end} bytes, and the array only {self._size()}")
        return sizes, steps

    @staticmethod
    def _read_corners(im2col: object, rank: int) -> list[int]:
        if im2col is None or rank < 3:
            return [0] * 6
        if not isinstance(im2col, tuple | list) or len(im2col) != 2:
            raise ArgumentError(f"im2col is the lower and the upper corner, not {describe(im2col)}")
        corners = (_integers("a corner", corner, rank - 2) for corner in im2col)
        return [value for corner in corners for value in _field(corner, 3, -(2**30), 2**30)]

    @property
    def array(self) -> "NDArray[Any] | Out | DeviceArray":
        return self._array

    def _with_array(self, array: "NDArray[Any] | Out | DeviceArray") -> "TensorMap":
        """The same map of a copy of its array."""
        twin = object.__new__(TensorMap)
        twin._array, twin._box, twin._parts = array, self._box, (array, *self._parts[1:])
        return twin

    def __repr__(self) -> str:
        return f"TensorMap({describe(self._array)}, box={self._box})"
