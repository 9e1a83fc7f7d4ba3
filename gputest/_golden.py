"""The right results of the matrix products, and how far from them a float may lie."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Scale = tuple[int, int]  # (scale, shift), for the factor scale / 2**shift

_STAGES = 8


class Golden(NamedTuple):
    values: Array
    allowance: Array | None = None  # for each element; None if they must be exact


def _largest(array: Array) -> int:
    return max(abs(int(array.min(initial=0))), abs(int(array.max(initial=0))))


def _whole(array: Array, bound: int) -> Array:
    """As integers that hold every value up to `bound`."""
    if bound < 2**63:
        return array.astype(np.int64)
    return np.asarray(np.frompyfunc(int, 1, 1)(array), object)


def _rescale(values: Array, factor: Scale) -> Array:
    scale, shift = factor
    shifted = _whole(values, _largest(values) * max(abs(scale), 1)) * scale >> shift
    return np.asarray(shifted & 0xFFFF).astype(np.uint16).view(np.int16)


def _dense_integers(a: Array, b: Array, x: Array, post: Scale, slope: Scale) -> Golden:
    bound = max(a.shape[1] * _largest(a) * _largest(b), _largest(a), _largest(b)) + _largest(x)
    if bound < 2**53:  # float64 is exact here, and far faster
        product = (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)
    else:
        product = _whole(a, bound) @ _whole(b, bound)
    values = _rescale(product + _whole(x, bound), post)
    return Golden(np.where(values < 0, _rescale(values, slope), values))


def _error_of_sums(
    terms: int | Array, size: Array, level: Array, arrays: Iterable[Array], is_random: bool = False
) -> Array:
    """How far rounding moves a sum. `size` sums the terms' magnitudes; `level` is the sum's peak.

    Errors of random sign grow as the root of their number. They can all lean one way only while
    the sum stays far from zero, and for terms of one sign this is the worst case's bound. Terms
    that are themselves of random sign keep every partial sum small, unless they are sorted.
    """
    formats = [np.finfo(array.dtype) for array in arrays if array.dtype.kind == "f"]
    is_double = all(format.bits >= 64 for format in formats)
    working = np.finfo(np.float64) if is_double else np.finfo(np.float32)
    if is_random:
        roundings = 8 * size + 2 * np.sqrt(terms) * level
    else:
        roundings = (4 + 2 * np.sqrt(terms)) * size + terms / 2 * level
    return np.asarray(
        float(working.eps) * roundings + (terms + 1) * float(working.tiny) * (size > 0)
    )


def _stored_in(c: Array, values: Array, allowance: Array) -> Golden:
    """An infinity or a NaN must be matched exactly."""
    format = np.finfo(c.dtype)
    allowance = allowance + float(format.eps) * np.maximum(abs(values), float(format.tiny))
    return Golden(values, np.where(np.isfinite(allowance), allowance, 0))


def _dense_floats(
    c: Array, a: Array, b: Array, x: Array, post: Scale, slope: Scale, is_random: bool
) -> Golden:
    wide_a, wide_b, wide_x = (array.astype(np.float64) for array in (a, b, x))
    total = level = np.zeros(c.shape)
    stages = zip(np.array_split(wide_a, _STAGES, 1), np.array_split(wide_b, _STAGES), strict=True)
    for columns, rows in stages:
        total = total + columns @ rows
        level = np.maximum(level, abs(total))
    size = abs(wide_a) @ abs(wide_b) + abs(wide_x)
    factor, leak = (scale / 2**shift for scale, shift in (post, slope))
    values = (total + wide_x) * factor
    # A kernel may start its sum from X.
    error = abs(factor) * _error_of_sums(
        a.shape[1], size, level + abs(wide_x), (a, b, c), is_random
    )
    # Near zero, rounding decides which side of the rectifier a value takes.
    gain = np.select([values > error, values < -error], [1, abs(leak)], max(1, abs(leak)))
    return _stored_in(c, np.where(values < 0, values * leak, values), error * gain)


@np.errstate(all="ignore")
def dense(
    c: Array,
    a: Array,
    b: Array,
    x: Array,
    post: Scale,
    slope: Scale = (1, 0),
    *,
    is_random: bool = False,
) -> Golden:
    """What `c` should be. Its dtype chooses the arithmetic."""
    if c.dtype.kind == "f":
        return _dense_floats(c, a, b, x, post, slope, is_random)
    return _dense_integers(a, b, x, post, slope)


@np.errstate(all="ignore")
def sparse(c: Array, row: Array, col: Array, data: Array, b: Array) -> Golden:
    """Likewise, for 1-D arrays. Integers wrap at the width of `c` or `b`, and at least 32 bits."""
    if c.dtype.kind != "f":
        sums = np.zeros(c.shape, np.int64)
        np.add.at(sums, row, data.astype(np.int64) * b.astype(np.int64)[col])
        width = max(4, c.itemsize, b.itemsize if b.dtype.kind != "f" else 0)
        return Golden(sums.astype(f"{c.dtype.kind}{width}"))
    products = data.astype(np.float64) * b.astype(np.float64)[col]
    values, size = (np.bincount(row, terms, c.size) for terms in (products, abs(products)))
    # Entries may be summed in any order, so the peak is that of all those of one sign.
    level = (size + abs(values)) / 2
    error = _error_of_sums(np.bincount(row, minlength=c.size), size, level, (data, b, c))
    return _stored_in(c, values.astype(np.float64), error)
