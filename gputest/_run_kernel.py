"""One launch, described as Kernel Tuner's `run_kernel` describes it."""

import math
import operator
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gputest import _core, _devices, _host, _kernel, _settings, _sources, _wrappers
from gputest._arithmetic import evaluate
from gputest._errors import ArgumentError, UnsupportedError
from gputest._placement import Placement

Params = dict[str, Any]

_BLOCK_NAMES = ("block_size_x", "block_size_y", "block_size_z")
_GRID_NAMES = ("grid_size_x", "grid_size_y", "grid_size_z")
_DEFAULT_BLOCK = (256, 1, 1)
_WORD = re.compile(r"\w+")


def _mapping(value: object, what: str) -> dict[Any, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise ArgumentError(f"{what} is a dict, not {value!r}")
    return dict(value or {})


def _substitute(text: str, params: Params) -> str:
    return _WORD.sub(lambda w: _sources.macro_value(params.get(w[0], w[0])), text)


def _size(value: Any, params: Params, what: str) -> int:
    if callable(value):
        value = value(params)
    if isinstance(value, str):
        return evaluate(_substitute(value, params), what)
    try:
        is_whole_float = isinstance(value, float | np.floating) and float(value).is_integer()
        return int(value) if is_whole_float else operator.index(value)
    except TypeError:
        raise ArgumentError(
            f"{what} takes an integer, an expression over params or a function, not {value!r}"
        ) from None


def _sizes(value: Any, params: Params, what: str) -> list[int]:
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


def _grid(problem_size: Any, divisors: Sequence[Any], params: Params) -> tuple[int, ...]:
    sizes = _sizes(problem_size, params, "problem_size")
    if not 1 <= len(sizes) <= 3 or min(sizes) < 0:
        raise ArgumentError(f"problem_size has one to three sizes from 0, not {sizes}")
    axes = zip("xyz", [*sizes, 1, 1], divisors, strict=False)
    return tuple(math.ceil(size / _divisor(by, params, f"grid_div_{a}")) for a, size, by in axes)


def _block_names(given: object) -> list[str]:
    names = _sources.strings(given, "block_size_names")
    if len(names) > 3:
        raise ArgumentError(f"block_size_names has at most three names, not {names}")
    return [*names, *_BLOCK_NAMES[len(names) :]]


def _defines(values: Mapping[str, Any], params: Params) -> list[_sources.Define]:
    defines = []
    for name, value in values.items():
        if callable(value):
            value = value(params)
        elif isinstance(value, str):
            value = _substitute(value, params)
        defines.append((str(name), _sources.macro_value(value), "loop_unroll_factor" in str(name)))
    return defines


def _check_language(lang: object) -> None:
    if str(lang).upper() not in ("CUDA", "NVCUDA", "CUPY", "C"):
        raise UnsupportedError(f"gputest runs CUDA, not {lang}")


class _Source:
    """The first source given, which may include the others by their names."""

    def __init__(self, given: Any, params: Params, options: object) -> None:
        items = list(given) if isinstance(given, list | tuple) else [given]
        if not items:
            raise ArgumentError("kernel_source is an empty list: pass at least one source")
        self._folders = _sources.search_folders()
        self._first, *others = (
            _sources.locate(item(params) if callable(item) else item, self._folders, "<source>")
            for item in items
        )
        if any(text is not None for _, text in others):
            raise ArgumentError("the sources after the first must be files, for it to include")
        self._include_dirs = [os.path.dirname(path) for path, _ in others] + ["."]
        self.options = _sources.option_words(options)
        self.label = self._first[0]

    def load(self, defines: list[_sources.Define]) -> "_core.Program":
        return _sources.load(
            [self._first], defines, self.options, self._include_dirs, self._folders
        )


def run_kernel(
    kernel_name: str,
    kernel_source: Any,
    problem_size: Any,
    arguments: Sequence[object],
    params: Mapping[str, Any] | None = None,
    grid_div_x: Any = None,
    grid_div_y: Any = None,
    grid_div_z: Any = None,
    lang: str | None = None,
    device: int | None = None,
    platform: int = 0,
    smem_args: Mapping[str, Any] | None = None,
    cmem_args: Mapping[str, object] | None = None,
    texmem_args: Mapping[str, object] | None = None,
    compiler: str | None = None,
    compiler_options: Sequence[str] | None = None,
    defines: Mapping[str, Any] | None = None,
    block_size_names: Sequence[str] | None = None,
    quiet: bool = False,
    log: object = None,
    *,
    backend: str | None = None,
) -> list[Any]:
    """Compiles and launches a kernel. Returns its arguments, with the arrays as new copies.

    The block is `params["block_size_x"]` and so on, or 256 threads, and the grid is `problem_size`
    divided by it. With `lang="C"`, or a source that has no kernel, a host function is called.
    `platform`, `compiler`, `quiet` and `log` are accepted so that a call written for Kernel Tuner
    works unchanged, and have no effect.
    """
    __tracebackhide__ = True
    if texmem_args:
        raise UnsupportedError("texmem_args is not supported: pass the data as an array")
    if not isinstance(arguments, list | tuple):
        raise ArgumentError(f"arguments is a list, not a {type(arguments).__name__}")
    _check_language(lang or "CUDA")
    values = _mapping(params, "params")
    names = _block_names(block_size_names)
    block = [_size(values.get(n, d), values, n) for n, d in zip(names, _DEFAULT_BLOCK, strict=True)]
    _core.launch_shape((1, block))
    divisors = [
        (size if params is None or name in values else 1) if given is None else given
        for given, name, size in zip(
            (grid_div_x, grid_div_y, grid_div_z), names, block, strict=True
        )
    ]
    grid = _grid(problem_size, divisors, values)
    shared = _mapping(smem_args, "smem_args")
    if shared and "size" not in shared:
        raise ArgumentError(f'smem_args is {{"size": bytes}}, not {smem_args!r}')
    shape = _core.launch_shape(
        (grid, block, _size(shared.get("size", 0), values, "smem_args")), True
    )

    source = _Source(kernel_source, values, compiler_options)
    usual = {**dict(zip(names, block, strict=True)), **values, "kernel_tuner": 1}
    macros = _defines(usual if defines is None else _mapping(defines, "defines"), values)
    program = source.load(macros)
    text, is_whole_text = _core.program_text(program)
    if lang is None and is_whole_text and "__global__" not in text:
        _check_language(lang := "OpenCL" if re.search(r"\b__kernel\b", text) else "C")
    is_host = str(lang).upper() == "C"
    if is_host and "<omp.h>" in text:  # as Kernel Tuner does
        source.options.append("-Xcompiler=-fopenmp")
        program = source.load(macros)
    # With the grid as macros, each problem size is another compilation. Few sources need them.
    mentions = f"{text} {kernel_name} {macros} {compiler_options}"
    if defines is None and ("grid_" in mentions or not is_whole_text):
        program = source.load(_defines(dict(zip(_GRID_NAMES, grid, strict=True)), values) + macros)

    settings = _settings.current()
    chosen = _devices.find(
        settings.backend if backend is None else _settings.check("backend", backend),
        settings.device if device is None else _settings.check("device", device),
    )
    placement = Placement(program, [source.label], chosen, is_host)
    name = _substitute(kernel_name, values) if isinstance(kernel_name, str) else kernel_name
    for symbol, value in _mapping(cmem_args, "cmem_args").items():
        placement.write(symbol, value)
    if is_host:
        wrapper = _wrappers.host(placement, name)
        copies = [a.copy() if isinstance(a, np.ndarray) else a for a in arguments]
        return list(_host.run(placement, wrapper, wrapper.bind(tuple(copies), {}), settings))
    entry = placement.kernel(name)
    return list(_kernel.launch(placement, entry, shape, tuple(arguments), {}, settings, False))
