"""Checks what the matrix tests are given."""

import operator
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gputest import _cast_advice, _dtypes
from gputest._compare import _operands
from gputest._errors import ArgumentError
from gputest._matrix._golden import Array, Scale, is_float

__tracebackhide__ = True

_MAX_COUNT = 2**31 - 1  # the kernels count in an int


def count(name: str, value: Any, least: int = 0, most: int = _MAX_COUNT) -> int:
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not is_whole or not least <= value <= most:
        raise ArgumentError(f"{name} must be an integer from {least} to {most}, not {value!r}")
    return int(value)


def scale(name: str, value: Any) -> Scale:
    try:
        factor, shift = map(operator.index, value)
    except (TypeError, ValueError):
        raise ArgumentError(
            f"{name} must be a pair of integers, (scale, shift), not {value!r}. For a factor of "
            "0.75, pass (3, 2)"
        ) from None
    return (
        count(f"the scale in {name}", factor, -(2**63), 2**63 - 1),
        count(f"the shift in {name}", shift, most=127),
    )


class Options(NamedTuple):
    dtype: np.dtype[Any]
    unit: int

    def rounded(self, name: str, size: object) -> int:
        return count(f"{name}, once rounded up,", -(-count(name, size) // self.unit) * self.unit)


def options(given: Any, dtypes: tuple[str, ...]) -> Options:
    """The first of `dtypes` is the default."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or set(given) - {"dtype", "unit"}:
        raise ArgumentError(f"opts is None, or a dict that may give dtype and unit, not {given!r}")
    dtype = given.get("dtype", dtypes[0])
    try:
        name = None if dtype is None else np.dtype(_dtypes.from_torch(dtype)).name
    except (TypeError, ValueError, SyntaxError):
        name = None
    if name not in dtypes:
        raise ArgumentError(f"the dtype in opts must be {' or '.join(dtypes)}, not {dtype!r}")
    return Options(np.dtype(name), count("the unit in opts", given.get("unit", 1), 1))


def numbers(name: str, value: object) -> Array:
    array = _operands.convert(value, name)
    if array.dtype.kind not in "iu" and not is_float(array):
        fix = _cast_advice.for_cast(value, array, np.dtype(np.float64))
        raise ArgumentError(
            f"{name} must hold NumPy's integers or floats, not {array.dtype}. {fix}"
        )
    return array


def _check_whole(c: Array, **operands: Array) -> None:
    for name, array in operands.items() if not is_float(c) else ():
        fits = not is_float(array) or (
            np.all(np.floor(array) == array) and np.all(abs(array) < np.float64(2**63))
        )
        if not fits:
            raise ArgumentError(
                f"C is {c.dtype}, so {name} must hold integers too. For floating-point "
                "arithmetic, pass a C of floats"
            )


def dense(c: object, a: object, b: object, x: object, m: object, n: object) -> list[Array]:
    m, n = count("m", m), count("n", n)
    arrays = [numbers(*named) for named in zip("CABX", (c, a, b, x), strict=True)]
    c, a, b, x = arrays
    k = a.shape[1] if a.ndim == 2 else "k"
    wanted = [("A", a, m, k), ("B", b, k, n), ("X", x, m, n), ("C", c, m, n)]
    for name, array, rows, columns in wanted:
        if array.shape != (rows, columns):
            raise ArgumentError(
                f"{name} has shape {array.shape}, but must have ({rows}, {columns}): A is m x k, "
                f"B is k x n, and X and C are m x n, with m = {m} and n = {n}"
            )
    _check_whole(c, A=a, B=b, X=x)
    return arrays


def _vector(name: str, value: object, size_name: str, size: int) -> Array:
    array = numbers(name, value)
    if array.shape not in ((size,), (size, 1)):
        raise ArgumentError(
            f"{name} has shape {array.shape}, but must have ({size},) or ({size}, 1), since "
            f"{size_name} is {size}"
        )
    return array.reshape(size)


def _indices(name: str, value: object, nnz: int, limit_name: str, limit: int) -> Array:
    array = _vector(name, value, "nnz", nnz)
    if array.size and is_float(array):
        raise ArgumentError(f"{name} holds indices, so it must be integers, not {array.dtype}")
    strays = np.flatnonzero((array < 0) | (array >= limit))
    if strays.size:
        raise ArgumentError(
            f"{name}[{strays[0]}] is {array[strays[0]]}, which is out of range: indices count from "
            f"0, and must be below {limit_name}, which is {limit}"
        )
    return array.astype(np.intp)


def sparse(
    row: object, col: object, data: object, m: object, k: object, nnz: object, b: object, c: object
) -> list[Array]:
    """Gives C, row, col, data and B, each with one axis."""
    m, k, nnz = count("m", m), count("k", k), count("nnz", nnz)
    row, col = _indices("row", row, nnz, "m", m), _indices("col", col, nnz, "k", k)
    data, b, c = _vector("data", data, "nnz", nnz), _vector("B", b, "k", k), _vector("C", c, "m", m)
    _check_whole(c, data=data, B=b)
    return [c, row, col, data, b]
