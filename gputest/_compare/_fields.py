"""Turns two dtypes and a tolerance into the fields that the core compares."""

import math
import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from gputest._core import NUMBER_TYPES
from gputest._errors import ArgumentError, MismatchError

DType = np.dtype[Any]

# The default rtol of each float format and the ceiling of its default atol, least precise first.
# An 8-bit float may be one step off. E8M0 holds scales, in which a whole step is a factor of two,
# so it may only be off by rounding.
DEFAULTS = {
    "float8_e8m0fnu": (0.34, 0.0),
    "float8_e5m2": (0.25, 2e-2),
    "float8_e5m2fnuz": (0.25, 2e-2),
    "float8_e4m3": (0.125, 2e-2),
    "float8_e4m3fn": (0.125, 2e-2),
    "float8_e4m3fnuz": (0.125, 2e-2),
    "float8_e4m3b11fnuz": (0.125, 2e-2),
    "float8_e3m4": (0.0625, 2e-2),
    "bfloat16": (3e-2, 1e-2),
    "float16": (1e-2, 1e-3),
    "float32": (1e-3, 1e-5),
    "float64": (1e-7, 1e-10),
    "longdouble": (1e-7, 1e-10),
}
_PARTS = {"complex64": "float32", "complex128": "float64", "clongdouble": "longdouble"}
_LONG_DOUBLES = {np.longdouble: "longdouble", np.clongdouble: "clongdouble"}

# The names of a vector's components, and of a complex number's parts, which follow each other.
_NEXT_COMPONENTS = {
    ("x", "y"),
    ("y", "z"),
    ("z", "w"),
    ("r", "i"),
    ("re", "im"),
    ("real", "imag"),
}

# Python numbers that no NumPy dtype holds are stored as the sum of two long doubles. The titles
# keep these two dtypes apart from each other and from any of the user's.
INTEGER_SUM = np.dtype([(("a Python int", "near"), np.longdouble), ("rest", np.longdouble)])
FLOAT_SUM = np.dtype([(("a Python float", "near"), np.longdouble), ("rest", np.longdouble)])
_SUM_FORMATS = {INTEGER_SUM: "int64", FLOAT_SUM: "float64"}


class Storage(NamedTuple):
    """A gt_compare_storage. `type` is an index into NUMBER_TYPES."""

    type: int
    swapped: bool
    offset: int
    step: int


class Rule(NamedTuple):
    """A gt_rule. `format` is an index into NUMBER_TYPES."""

    rtol: float
    atol: float
    ulps: int
    format: int
    equal_nan: bool


class Name(NamedTuple):
    """The field names and indices that lead from a record to a field, and that field's shape."""

    path: tuple[str | tuple[int, ...], ...] = ()
    shape: tuple[int, ...] = ()

    def __str__(self) -> str:
        steps = (f".{step}" if isinstance(step, str) else str(list(step)) for step in self.path)
        return "".join(steps)


class Field(NamedTuple):
    """A gt_compare_field, and its name."""

    actual: Storage
    expected: Storage
    items: int
    rule: Rule
    name: Name
    scales_atol: bool  # the rule's atol is a ceiling, below which the core chooses one
    continues_vector: bool


def plan(
    actual: DType,
    expected: DType,
    rtol: object,
    atol: object,
    ulps: object,
    equal_nan: object,
    widened_from: tuple[str, ...] = (),
) -> tuple[Field, ...]:
    """Checks the options as the user gave them, and lists what to compare by which rule.

    `widened_from` names the formats that either side had before it became an array.
    """
    if not isinstance(equal_nan, int | np.bool_ | np.integer) or equal_nan not in (0, 1):
        raise ArgumentError(f"equal_nan must be True or False, not {equal_nan!r}")
    given = None
    if rtol is not None or atol is not None or ulps is not None:
        given = _tolerance("rtol", rtol), _tolerance("atol", atol), _ulps(ulps)

    fields: list[Field] = []
    for name, (a, a_offset), (e, e_offset) in _pair_up((actual, 0), (expected, 0), Name()):
        a_type, e_type = _type_name(a, "actual", name), _type_name(e, "expected", name)
        formats = _format(a, a_type), _format(e, e_type), *widened_from
        coarser = next((known for known in DEFAULTS if known in formats), "int64")
        tolerance = given or (*DEFAULTS.get(coarser, (0.0, 0.0)), 0)
        e_step = e.itemsize if is_record(expected) else 0
        field = Field(
            Storage(NUMBER_TYPES.index(a_type), not a.isnative, a_offset, a.itemsize),
            Storage(NUMBER_TYPES.index(e_type), not e.isnative, e_offset, e_step),
            math.prod(name.shape),
            Rule(*tolerance, NUMBER_TYPES.index(coarser), bool(equal_nan)),
            name,
            scales_atol=given is None,
            continues_vector=bool(fields) and _are_components(fields[-1].name, name),
        )
        if field.items:
            fields.append(field)
    return tuple(fields)


def with_atols(fields: tuple[Field, ...], atols: tuple[float, ...]) -> tuple[Field, ...]:
    """The fields with the atol that the core chose for each, so that any part is judged alike."""
    return tuple(
        field._replace(rule=field.rule._replace(atol=atol), scales_atol=False)
        for field, atol in zip(fields, atols, strict=True)
    )


def _are_components(first: Name, second: Name) -> bool:
    return first.path[:-1] == second.path[:-1] and (
        first.path[-1:] + second.path[-1:] in _NEXT_COMPONENTS
    )


def is_record(dtype: DType) -> bool:
    return dtype.kind == "V" and bool(dtype.names) and not is_sum(dtype)


def is_sum(dtype: DType) -> bool:
    return dtype.names == INTEGER_SUM.names and dtype in _SUM_FORMATS


def _real(option: str, value: Any) -> Any:
    """`value` as a Python number that is zero or more."""
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ArgumentError(f"{option} must be a single real number or None, not {value!r}")
    if value < 0 or value != value:
        raise ArgumentError(f"{option} must be zero or more, not {value!r}")
    return value


def _tolerance(option: str, value: object) -> float:
    try:
        return 0.0 if value is None else float(_real(option, value))
    except OverflowError:
        raise ArgumentError(f"{option} is too large for a float; pass a smaller one") from None


def _ulps(value: object) -> int:
    steps = 0 if value is None else _real("ulps", value)
    if steps >= 2**64 or steps != int(steps):
        raise ArgumentError(
            f"ulps counts representable values, so it must be a whole number below 2**64, not "
            f"{value!r}. For a fraction of the expected value, pass rtol"
        )
    return int(steps)


def _type_name(dtype: DType, side: str, name: Name) -> str:
    if is_sum(dtype):
        return "sum"
    found = _LONG_DOUBLES.get(dtype.type, dtype.name)
    if found in NUMBER_TYPES:
        return found
    if dtype.kind in "mM":
        fix = "Compare .view(np.int64) of both, in the same unit"
    elif name.path:
        fix = "Pick the other fields, as in array[['x', 'y']], or .view() it with module.dtype()"
    elif dtype.kind in "SUT" or dtype.type is np.void:
        fix = "For raw bytes, pass np.frombuffer(data, np.uint8)"
    else:
        wide = "complex128" if "complex" in dtype.name else "float64"
        fix = f"Convert it with .astype(np.{wide})"
    raise ArgumentError(
        f"{side}{name} has dtype {dtype}, but only bools, integers, floats of 8 bits or more, "
        f"complex numbers and records of them can be compared. {fix}"
    )


def _format(dtype: DType, type_name: str) -> str:
    return _SUM_FORMATS[dtype] if type_name == "sum" else _PARTS.get(type_name, type_name)


_Member = tuple[DType, int]  # a dtype and its offset in the outermost record


def _pair_up(
    actual: _Member, expected: _Member, name: Name, broadcast: bool = False
) -> Iterator[tuple[Name, _Member, _Member]]:
    """Yields each number, or array of numbers, in `actual` with its partner in `expected`.

    With `broadcast`, `expected` is one number that stands for them all.
    """
    (a, a_offset), (e, e_offset) = actual, expected
    (a, shape), (e, e_shape) = _unwrap(a), _unwrap(e)
    broadcast = broadcast or (not name.path and not is_record(e))
    if shape != e_shape and not broadcast:
        raise MismatchError(
            f"shapes differ: actual{name} has shape {shape} in each record, "
            f"and expected{name} has {e_shape}"
        )
    if name.path and a.names == () and (broadcast or e.names == ()):
        return  # an empty struct, whose one byte is padding
    if not is_record(a) and not is_record(e):
        yield Name(name.path, shape), (a, a_offset), (e, e_offset)
        return
    if not broadcast and set(a.names or ()) != set(e.names or ()):
        raise ArgumentError(
            f"records are compared by field name, but actual{name} has {_list_fields(a)} and "
            f"expected{name} has {_list_fields(e)}. Pick the fields to compare, as in array['x']"
        )
    for position, index in enumerate(np.ndindex(shape)):
        path = (*name.path, index) if shape else name.path
        for key in a.names or ():
            partner = expected if broadcast else _member(e, key, e_offset + position * e.itemsize)
            member = _member(a, key, a_offset + position * a.itemsize)
            yield from _pair_up(member, partner, Name((*path, key)), broadcast)


def _unwrap(dtype: DType) -> tuple[DType, tuple[int, ...]]:
    shape: tuple[int, ...] = ()
    while dtype.subdtype:
        dtype, shape = dtype.base, shape + dtype.shape
    return dtype, shape


def _member(record: DType, key: str, offset: int) -> _Member:
    assert record.fields is not None
    return record[key], offset + record.fields[key][1]


def _list_fields(dtype: DType) -> str:
    return f"fields {dtype.names}" if is_record(dtype) else "no fields"
