"""What an error advises for values of the wrong dtype. A cast is advised only if it keeps them."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputest import _dtypes

Array = NDArray[Any]
DType = np.dtype[Any]

_CHUNK = 1 << 16


def _spell(dtype: DType) -> str:
    module = "np" if dtype.type.__module__ == "numpy" else "ml_dtypes"
    return f"{module}.{'bool_' if dtype.kind == 'b' else dtype.name}"


def _find(spelling: str) -> DType | None:
    name = spelling.partition(".")[2]
    return None if _dtypes.is_narrow_float(name) and _dtypes.lacks_ml_dtypes() else np.dtype(name)


def _is_numeric(dtype: DType) -> bool:
    return dtype.kind in "biufc" or dtype.type.__module__ == "ml_dtypes"


def _widen(values: Array) -> Array:
    """Loses nothing, since a long double holds any 64-bit integer."""
    if values.dtype.type.__module__ == "ml_dtypes":
        values = values.astype(np.complex128 if "complex" in values.dtype.name else np.float64)
    return values.astype(np.clongdouble if values.dtype.kind == "c" else np.longdouble)


def _stage(values: Array, dtype: DType) -> Array:
    """ml_dtypes has no direct cast between some of its types, but a float64 holds their values."""
    return (
        values if np.can_cast(values.dtype, dtype, "unsafe") else _widen(values).real.astype(float)
    )


def _first_change(values: Array, dtype: DType, rtol: float = 0) -> str:
    """Describes the first value that the cast would change. Empty if it changes none."""
    for start in range(0, values.size, _CHUNK):
        chunk = values.flat[start : start + _CHUNK]
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            before = _widen(chunk)
            cast = _stage(chunk, dtype).astype(dtype)
            after = _widen(cast)
            kept = (before == after) | (np.isnan(before) & np.isnan(after))
            if rtol:
                kept |= np.isfinite(before) & (abs(before - after) <= rtol * abs(before))
        if not kept.all():
            index = kept.argmin()
            return f"{chunk[index].item()} to {cast[index].item()}"
    return ""


def _only_rounds(values: Array, dtype: DType) -> bool:
    """Python's and NumPy's floats are doubles by default, and are usually meant to be rounded."""
    pair = values.dtype.name, dtype.name
    return pair in {("float64", "float32"), ("complex128", "complex64")} and not _first_change(
        values, dtype, rtol=2**-23
    )


def _call(given: object, method: str, dtype: DType) -> str:
    """How the argument's own library spells a cast or a view."""
    if _dtypes.torch_name(getattr(given, "dtype", None)):
        return f".{'to' if method == 'astype' else method}(torch.{dtype.name})"
    return f".{method}({_spell(dtype)})"


def _refusal(dtype: DType, change: str) -> str:
    return f"A cast to {dtype.name} would change {change}: make the data as {_spell(dtype)}"


def for_cast(given: object, values: Array, dtype: DType) -> str:
    if not _is_numeric(values.dtype) or not _is_numeric(dtype):
        return f"Make it with the dtype {dtype}"
    change = _first_change(values, dtype)
    if not change:
        stages = [] if np.can_cast(values.dtype, dtype, "unsafe") else [np.dtype(float)]
        return f"Convert it with {''.join(_call(given, 'astype', to) for to in [*stages, dtype])}"
    if _only_rounds(values, dtype):
        return f"Round it with {_call(given, 'astype', dtype)}"
    return _refusal(dtype, change)


def for_array(given: object, values: Array, spelling: str, is_struct: bool) -> str:
    """For a pointer to numbers of the dtype `spelling`, or to a struct that holds only those."""
    own, dtype = values.dtype, _find(spelling)
    if dtype is None:
        return f"Make it with the dtype {spelling}, after pip install ml_dtypes"
    if dtype.kind == "f" and own.kind == "c" and is_struct and dtype.itemsize >= 4:
        dtype = np.result_type(dtype, np.complex64)
    view = _call(given, "view", dtype)
    is_narrow = own == np.float16 or _dtypes.is_narrow_float(own.name)
    if dtype.kind in "iu" and is_narrow and (is_struct or own.itemsize == dtype.itemsize):
        return f"If the kernel takes the bits of {own.name}, pass {view}"
    if dtype.kind in "iu" and dtype.itemsize == 1 and not is_struct:
        return f"{for_cast(given, values, dtype)}, or pass its bytes with {view}"
    if own.kind == "u" and own.itemsize == dtype.itemsize <= 2 and dtype.kind not in "iub":
        return f"{for_cast(given, values, dtype)}. If it holds the bits, pass {view}"
    return for_cast(given, values, dtype)


def for_python_numbers(given: object, spelling: str) -> str:
    """For a number or a list, where a pointer needs an array of the dtype `spelling`."""
    is_list = isinstance(given, list | tuple)
    advice = f"pass np.array({'values' if is_list else '[value]'}, {spelling})"
    dtype = _find(spelling)
    try:
        values = np.asarray(given)
    except (TypeError, ValueError):
        return advice
    if dtype is None or not _is_numeric(values.dtype) or _only_rounds(values, dtype):
        return advice
    change = _first_change(values, dtype)
    return (
        f"pass one of {dtype.name}, but note that a cast would change {change}"
        if change
        else advice
    )
