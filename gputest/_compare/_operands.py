"""Turns what the user passes to a comparison into arrays, without changing any value."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputest import _dtypes
from gputest._arrays import as_numpy, has_masked_elements
from gputest._compare._fields import FLOAT_SUM, INTEGER_SUM, is_record
from gputest._errors import ArgumentError, Error

Array = NDArray[Any]

_LONG = np.finfo(np.longdouble)


def widen_tensors(actual: Any, expected: Any) -> tuple[Any, Any, tuple[str, ...]]:
    """Without ml_dtypes, PyTorch's narrow floats become float32. Also gives their formats."""
    sides, formats = [], []
    for side in actual, expected:
        name = _dtypes.torch_name(getattr(side, "dtype", None))
        is_widened = _dtypes.is_narrow_float(name) and _dtypes.lacks_ml_dtypes()
        sides.append(side.float() if is_widened else side)
        formats += [name] if is_widened else []
    return sides[0], sides[1], tuple(formats)


def convert(value: object, side: str) -> Array:
    """`value` as an array. Its dtype is object only for Python numbers that no other holds."""
    if has_masked_elements(value):
        raise ArgumentError(
            f"{side} has masked elements, which have no value to compare. Pass "
            ".filled(value), or index both arrays with the elements that count"
        )
    try:
        array = np.asarray(value) if isinstance(value, np.ndarray) else as_numpy(value)
    except Error:
        raise
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"{side} cannot be made an array; pass numbers in rows of equal length ({error})"
        ) from error
    if array.dtype.kind == "O":
        if isinstance(value, int | Sequence):
            return _python_numbers(array, side)
        raise _not_numbers(side, "dtype object" if array.ndim else f"type {type(value).__name__}")
    # NumPy rounds the integers of [2**53 + 1, 0.5] and of [2**63 + 1, -1] to make them floats.
    if isinstance(value, Sequence) and array.dtype.kind in "fc" and _may_be_rounded(array):
        given = np.array(value, dtype=object)
        if any(
            _plain(x) != y
            for x, y in zip(given.flat, array.ravel().tolist(), strict=True)
            if y == y
        ):
            return _python_numbers(given, side)
    return array


def as_records_like(actual: Array, expected: Array) -> Array:
    """`expected`, with its last axis made into fields if it has a number for each of `actual`'s."""
    names = actual.dtype.names or ()
    is_flat = is_record(actual.dtype) and all(
        not actual.dtype[name].shape and not actual.dtype[name].names for name in names
    )
    is_plain = not expected.dtype.names and expected.dtype.kind != "O"
    if not (is_flat and is_plain and expected.shape == (*actual.shape, len(names))):
        return expected
    rows = expected if expected.strides[-1] == expected.itemsize else expected.copy()
    return rows.view([(name, expected.dtype) for name in names])[..., 0]


def for_core(actual: Array, expected: Array) -> tuple[Array, Array]:
    """Converted arrays in dtypes that the core reads. Only those of Python numbers are copied."""
    if is_record(actual.dtype) and not is_record(expected.dtype) and expected.ndim:
        raise ArgumentError(
            f"actual holds records with fields {actual.dtype.names}, but expected holds plain "
            f"numbers of shape {expected.shape}. Pass a last axis with a number for each field, or "
            "np.array(list_of_tuples, actual.dtype), or compare one field"
        )
    actual_big, expected_big = actual.dtype.kind == "O", expected.dtype.kind == "O"
    a = _as_sums(actual) if actual_big else actual
    e = _as_sums(expected) if expected_big else expected
    if actual_big and expected_big and expected.shape in (actual.shape, ()):
        # A sum is itself rounded past 128 bits, so let it carry the difference of the two sides.
        e["rest"] = 0
        nears = np.broadcast_to(e["near"], a.shape)
        for index, y in np.ndenumerate(np.broadcast_to(expected, a.shape)):
            x = actual.item(index)
            if _is_finite(x) and _is_finite(y):
                a[index] = nears[index], _long_double(Fraction(x) - Fraction(y))
    return a, e


def _not_numbers(side: str, found: str) -> ArgumentError:
    return ArgumentError(
        f"{side} has {found}, which cannot be compared. Pass a number, a list of numbers, or an "
        "array of a numeric dtype, such as np.asarray(values, np.float64)"
    )


def _may_be_rounded(array: Array) -> bool:
    return array.dtype.char in "dD" and bool((np.abs(array.real) >= 2.0**53).any())


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic | np.ndarray) else number


def _python_numbers(array: Array, side: str) -> Array:
    numbers = np.empty(array.shape, object)
    for index, item in np.ndenumerate(array):
        number = numbers[index] = _plain(item) if np.size(item) == 1 else item
        if isinstance(number, complex):
            raise _not_numbers(side, "complex numbers beside integers that a float cannot hold")
        if not isinstance(number, int | float):
            raise _not_numbers(side, f"an element of type {type(item).__name__}")
        if isinstance(number, int) and number.bit_length() > 8192:
            raise _not_numbers(side, "an integer of more than 8192 bits")
    return numbers


def _is_finite(number: float) -> bool:
    return isinstance(number, int) or math.isfinite(number)


def _leading_bits(number: int) -> tuple[int, int]:
    """(significand, exponent) of `number` cut to the precision of a long double."""
    exponent = max(number.bit_length() - _LONG.nmant - 1, 0)
    return number >> exponent, exponent


def _long_double(number: Fraction | int) -> np.longdouble:
    """`number`, whose denominator is a power of two, rounded. Only zero gives zero."""
    significand, exponent = _leading_bits(number.numerator)
    exponent -= number.denominator.bit_length() - 1
    return np.longdouble(np.ldexp(np.longdouble(str(significand)), exponent))


def _as_sums(numbers: Array) -> Array:
    integers = all(isinstance(number, int) for number in numbers.flat)
    sums = np.zeros(numbers.shape, INTEGER_SUM if integers else FLOAT_SUM)
    for index, number in np.ndenumerate(numbers):
        if isinstance(number, int):
            near = _long_double(int(number))
            sums[index] = near, _long_double(number - near.as_integer_ratio()[0])
        else:
            sums[index] = number, 0
    return sums
