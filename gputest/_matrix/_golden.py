"""The right results of the matrix products, and how far from them a float may lie."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gputest._dtypes import is_narrow_float

Array = NDArray[Any]
Scale = tuple[int, int]  # (scale, shift), for the factor scale / 2**shift

_STAGES = 8
_LONG_ROW = 256  # entries; the general bound is tight enough for fewer
_BINADES = 12  # below a sum's peak, in which its rounding errors are measured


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


def is_float(array: Array) -> bool:
    return array.dtype.kind == "f" or is_narrow_float(array.dtype.name)


def _working_format(arrays: Iterable[Array]) -> "np.finfo[Any]":
    is_double = all(array.itemsize >= 8 for array in arrays if is_float(array))
    return np.finfo(np.float64 if is_double else np.float32)


def _error_of_sums(
    terms: int | Array, size: Array, level: Array, arrays: Iterable[Array], is_random: bool = False
) -> Array:
    """How far rounding moves a sum. `size` sums the terms' magnitudes; `level` is the sum's peak.

    Errors of random sign grow as the root of their number. They can all lean one way only while
    the sum stays far from zero, and for terms of one sign this is the worst case's bound. Terms
    that are themselves of random sign keep every partial sum small, unless they are sorted.
    """
    working = _working_format(arrays)
    if is_random:
        roundings = 8 * size + 2 * np.sqrt(terms) * level
    else:
        roundings = (4 + 2 * np.sqrt(terms)) * size + terms / 2 * level
    return np.asarray(
        float(working.eps) * roundings + (terms + 1) * float(working.tiny) * (size > 0)
    )


def _error_of_long_sum(terms: Array, level: float, working: "np.finfo[Any]") -> float:
    """How far rounding moves a sum of these very terms, in any order. `level` is its peak.

    A running sum is a multiple of its own ulp, so adding a term rounds off the term's distance from
    the nearest such multiple, whatever the sum is. These residues show whether the errors lean one
    way, as they do for equal terms and for those too small to count. Otherwise they cancel.
    """
    size, ordered = abs(terms).sum(), np.sort(terms)
    repeats = np.append(False, ordered[1:] == ordered[:-1])
    ulp = np.ldexp(float(working.eps), np.frexp(level * 1.01)[1] - 1)
    residues = ordered - ulp * np.rint(ordered / ulp)
    if not residues.any() and ulp >= working.tiny:
        return 0  # every product and every partial sum is exact
    # By Hoeffding's inequality, random errors exceed this less than once in 10**7.
    chance = 6 * np.sqrt(np.square(residues / ulp).sum()) * ulp + abs(residues[repeats]).sum()
    drift = 0.0
    for step in ulp * 0.5 ** np.arange(_BINADES):
        for order in terms, ordered:
            drift = max(drift, np.ptp(np.cumsum(order - step * np.rint(order / step))))
    unmeasured = terms.size * (ulp * 0.5**_BINADES + float(working.tiny))
    return float(chance + 2 * drift + unmeasured + 8 * float(working.eps) * size)


def _stored_in(c: Array, values: Array, allowance: Array) -> Golden:
    """An infinity or a NaN must be matched exactly."""
    library = sys.modules["ml_dtypes"] if is_narrow_float(c.dtype.name) else np
    format = library.finfo(c.dtype)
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
    if is_float(c):
        return _dense_floats(c, a, b, x, post, slope, is_random)
    return _dense_integers(a, b, x, post, slope)


@np.errstate(all="ignore")
def sparse(c: Array, row: Array, col: Array, data: Array, b: Array) -> Golden:
    """What the vector `c` should be. Integers wrap at the width of `c` or `b`, at least 32 bits."""
    if not is_float(c):
        sums = np.zeros(c.shape, np.int64)
        np.add.at(sums, row, data.astype(np.int64) * b.astype(np.int64)[col])
        width = max(4, c.itemsize, 0 if is_float(b) else b.itemsize)
        return Golden(sums.astype(f"{c.dtype.kind}{width}"))
    products = data.astype(np.float64) * b.astype(np.float64)[col]
    values, size = (np.bincount(row, terms, c.size) for terms in (products, abs(products)))
    # Entries may be summed in any order, so the peak is that of all those of one sign.
    level = (size + abs(values)) / 2
    counts = np.bincount(row, minlength=c.size)
    error = _error_of_sums(counts, size, level, (data, b, c))
    long_rows = np.flatnonzero((counts > _LONG_ROW) & np.isfinite(error))
    if long_rows.size:
        by_row, ends = products[np.argsort(row, kind="stable")], np.cumsum(counts)
        working = _working_format((data, b, c))
        for i in long_rows:
            terms = by_row[ends[i] - counts[i] : ends[i]]
            own = _error_of_long_sum(terms, level[i], working)
            if max(data.itemsize, b.itemsize) >= 8:  # the golden products and sums are rounded too
                own = 2 * own + float(working.eps) * size[i]
            error[i] = np.fmin(error[i], own)
    return _stored_in(c, values.astype(np.float64), error)
