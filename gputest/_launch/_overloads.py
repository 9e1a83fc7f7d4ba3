"""Chooses the overload of a host function that suits a call's Python arguments."""

import os
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

import numpy as np

from gputest._arrays import DeviceArray, Out, Pinned, is_array
from gputest._compile._wrappers import Parameter, Passing, Wrapper
from gputest._errors import ArgumentError, UnsupportedError

_NO_FIT = float("inf")
_ONE_VALUE = Passing.VALUE, Passing.REFERENCE
_VECTORS = Passing.VECTOR, Passing.VECTOR_REFERENCE

# How far a handle is from a parameter, or None if the argument is no handle.
ObjectCost = Callable[[Parameter, object], float | None]


def _number_cost(parameter: Parameter, wanted: np.dtype[Any] | None, value: object) -> float:
    if not parameter.is_number:
        return 1 if parameter.is_complex and np.iscomplexobj(value) else 5  # type: ignore[arg-type]
    is_int = type(value) is int and abs(value) < 2**31
    given = np.dtype(np.int32) if is_int else np.asarray(value).dtype
    if wanted is not None and given == wanted:
        return 0
    if parameter.type_name == "bool":
        return 4
    if given.kind in "iub":
        return 1 if parameter.is_integer else 2
    return 3 if parameter.is_integer else 1


def _cost(wrapper: Wrapper, position: int, value: Any) -> float:
    parameter, wanted = wrapper.by_position[position], None
    passing = parameter.passing
    if parameter.is_object:
        return 1 if value is None or isinstance(value, np.uint64) else _NO_FIT
    with suppress(UnsupportedError):
        wanted = wrapper.dtype(position)
    if isinstance(value, str | os.PathLike | bytes):
        is_text = passing in (Passing.TEXT, Passing.TEXT_REFERENCE)
        return 0 if passing == Passing.PLAIN and parameter.size == 1 else 1 if is_text else _NO_FIT
    if value is None:
        return 0 if passing == Passing.PLAIN else _NO_FIT
    if isinstance(value, list | range) and passing in _VECTORS:
        return _number_cost(parameter, wanted, value[0]) if value and parameter.is_number else 0
    if isinstance(value, list | tuple | dict | np.void):
        if parameter.name == "this":
            return parameter.is_const / 4
        if passing in _ONE_VALUE and not parameter.is_number:
            return 6 if isinstance(value, np.void) and value.dtype != wanted else 0
        return 6 if passing in (Passing.PLAIN, *_VECTORS) else _NO_FIT
    value = value.array if isinstance(value, Pinned) else value
    if isinstance(value, DeviceArray | Out) or (is_array(value) and value.ndim):
        is_same = wanted is not None and str(value.dtype).removeprefix("torch.") == str(wanted)
        if passing in _ONE_VALUE:
            is_place = passing == Passing.REFERENCE and isinstance(value, Out)
            return 2 if is_place and is_same else _NO_FIT if parameter.is_number else 5
        return (passing != Passing.PLAIN) + (0 if is_same else 6 if parameter.size else 3)
    if passing in _ONE_VALUE:
        return _number_cost(parameter, wanted, value)
    return 4 if passing == Passing.PLAIN and isinstance(value, np.uint64) else _NO_FIT


def choose(
    overloads: list[Wrapper],
    this: tuple[object, ...],
    positional: tuple[object, ...],
    keywords: dict[str, object],
    object_cost: ObjectCost,
) -> tuple[Wrapper, list[Any]]:
    """The overload and its arguments. `this` has the object, for those overloads that take it."""
    bound = []
    for wrapper in overloads:
        with suppress(ArgumentError) if len(overloads) > 1 else nullcontext():
            bound.append((wrapper, wrapper.bind(this * wrapper.has_this + positional, keywords)))
    if len(bound) == 1:
        return bound[0]
    costs = [
        sum(
            _cost(wrapper, i + 1, value) if cost is None else cost
            for i, value in enumerate(given)
            for cost in [object_cost(wrapper.parameters[i], value)]
        )
        for wrapper, given in bound
    ]
    least = min(costs, default=_NO_FIT)
    best = [pair for pair, cost in zip(bound, costs, strict=True) if cost == least != _NO_FIT]
    # A class's own member comes before one that it inherits with the same parameters.
    if len({tuple(each[1:-1] for each in wrapper.parameters) for wrapper, _ in best}) == 1:
        return best[0]
    listed = "".join(f"\n  {w.entry.signature}" for w in [w for w, _ in best] or overloads)
    example = best[0][0] if best else overloads[0]
    types = ", ".join(each.declared for each in example.parameters[example.has_this :])
    raise ArgumentError(
        f"{'several overloads' if best else 'no overload'} of {example.entry.name} "
        f"{'take' if best else 'takes'} these arguments. To choose one, pass NumPy scalars, or "
        f'add its parameters to the name, as in "({types})". There are:{listed}'
    )
