"""Kernel Tuner's rules for turning `params` into a launch's shape and a source's macros."""

import math
import operator
import re
from collections.abc import Mapping
from functools import lru_cache
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from gputest import _core
from gputest._compile import _sources
from gputest._errors import ArgumentError
from gputest._tuner._expressions import evaluate

Params = dict[str, Any]

_BLOCK_NAMES = ("block_size_x", "block_size_y", "block_size_z")
_GRID_NAMES = ("grid_size_x", "grid_size_y", "grid_size_z")
_DEFAULT_BLOCK = (256, 1, 1)
_WORD = re.compile(r"\w+")


def mapping(value: object, what: str) -> dict[Any, Any]:
    if value is None:
        return {}
    if not isinstance(value, (dict, Mapping)):
        raise ArgumentError(f"{what} is a dict, not {value!r}")
    return dict(value)


def substitute(text: str, params: Params) -> str:
    if text.isidentifier() and text not in params:
        return text
    return _WORD.sub(lambda w: _sources.macro_value(params.get(w[0], w[0])), text)


def _size(value: Any, params: Params, what: str) -> int:
    if callable(value):
        value = value(params)
    if isinstance(value, str):
        return evaluate(substitute(value, params), what)
    try:
        is_whole_float = isinstance(value, float | np.floating) and float(value).is_integer()
        return int(value) if is_whole_float else operator.index(value)
    except TypeError:
        raise ArgumentError(
            f"{what} takes an integer, an expression over params or a function, not {value!r}"
        ) from None


def _sizes(value: Any, params: Params, what: str) -> list[int]:
    if type(value) is int:
        return [value]
    params = dict(params)  # a function may change them, and they may be in a cached LaunchConfig
    if callable(value):
        value = value(params)
    is_list = not isinstance(value, int | str) and np.iterable(value)
    return [_size(item, params, what) for item in (value if is_list else [value])]


def _divisor(value: Any, params: Params, what: str) -> float:
    """A list stands for its product. Unlike a size, a divisor may have a fraction."""
    if callable(value):
        value = value(params)
    if not isinstance(value, int | str) and np.iterable(value):
        return math.prod(_divisor(item, params, what) for item in value)
    is_fraction = isinstance(value, float | np.floating) and math.isfinite(value)
    number = float(value) if is_fraction else _size(value, params, what)
    if number <= 0:
        raise ArgumentError(f"{what} divides the problem's size, so it must be above 0: {value!r}")
    return number


def _block_names(given: object) -> list[str]:
    names = _sources.strings(given, "block_size_names")
    if len(names) > 3:
        raise ArgumentError(f"block_size_names has at most three names, not {names}")
    return [*names, *_BLOCK_NAMES[len(names) :]]


def _defines(values: Mapping[str, Any], params: Params) -> tuple[_sources.Define, ...]:
    defines = []
    for name, value in values.items():
        if callable(value):
            value = value(params)
        elif isinstance(value, str):
            value = substitute(value, params)
        defines.append((str(name), _sources.macro_value(value), "loop_unroll_factor" in str(name)))
    return tuple(defines)


@lru_cache(maxsize=64)
def as_macros(defines: tuple[_sources.Define, ...], text: str) -> tuple[_sources.Define, ...]:
    """Turns the unroll factors into macros: Kernel Tuner makes them constants only for "CUDA".

    NVRTC expands a macro in `#pragma unroll`, and nvcc does not. So a factor that this pragma names
    in `text` is a constant as well.
    """
    pragmas = (words for words in _core.list_directives(text) if words[:2] == ["pragma", "unroll"])
    named = {word for words in pragmas for word in words[2:]}
    constants = [
        (name, value, True)
        for name, value, is_factor in defines
        if is_factor and name in named and value.isdecimal()
    ]
    return (*((name, value, False) for name, value, _ in defines), *constants)


class Overrides(NamedTuple):
    """The arguments of `run_kernel` that change the usual reading of `params`."""

    grid_div_x: Any = None
    grid_div_y: Any = None
    grid_div_z: Any = None
    smem_args: Any = None
    defines: Any = None
    block_size_names: Any = None


class LaunchConfig:
    """The block, the grid's divisors and the macros that `params` gives, for any problem size."""

    def __init__(self, params: Params | None, overrides: Overrides) -> None:
        self._params = values = params or {}
        sizes = zip(_block_names(overrides.block_size_names), _DEFAULT_BLOCK, strict=True)
        named = [(name, _size(values.get(name, size), values, name)) for name, size in sizes]
        self._block = [size for _, size in named]
        _core.launch_shape((1, self._block))
        self._divisors = [
            (size if params is None or name in values else 1)
            if given is None
            else _divisor(given, values, what)
            for (name, size), what, given in zip(named, overrides._fields, overrides, strict=False)
        ]
        shared = mapping(overrides.smem_args, "smem_args")
        if shared and "size" not in shared:
            raise ArgumentError(f'smem_args is {{"size": bytes}}, not {overrides.smem_args!r}')
        self._shared_bytes = _size(shared.get("size", 0), values, "smem_args")
        defaults = {**dict(named), **values, "kernel_tuner": 1}
        macros = defaults if overrides.defines is None else mapping(overrides.defines, "defines")
        self.macros = _defines(macros, values)
        self.has_unroll_factors = any(is_constant for _, _, is_constant in self.macros)

    def grid(self, problem_size: Any) -> list[int]:
        sizes = _sizes(problem_size, self._params, "problem_size")
        if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
            raise ArgumentError(f"problem_size has one to three sizes from 0, not {sizes}")
        return [*map(math.ceil, map(operator.truediv, [*sizes, 1, 1], self._divisors))]

    def shape(self, grid: list[int]) -> bytes:
        return _core.launch_shape((grid, self._block, self._shared_bytes), True)

    def grid_macros(self, grid: list[int]) -> tuple[_sources.Define, ...]:
        return _defines(dict(zip(_GRID_NAMES, grid, strict=True)), self._params)


@lru_cache(maxsize=256)
def _cached_config(params: tuple[tuple[str, int | str], ...] | None) -> LaunchConfig:
    return LaunchConfig(None if params is None else dict(params), Overrides())


def read(params: Params | None, *overrides: Any) -> LaunchConfig:
    """The result is cached for the usual call, with no overrides and only ints and strings."""
    has_overrides = {*map(type, overrides)} != {NoneType}
    if has_overrides or not {*map(type, (params or {}).values())} <= {int, str}:
        return LaunchConfig(params, Overrides(*overrides))
    return _cached_config(None if params is None else tuple(params.items()))
