"""One launch, described as Kernel Tuner's `run_kernel` describes it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gputest import _arrays, _devices, _settings
from gputest._compile import _ptx_signature, _wrappers
from gputest._compile._compiled_module import CompiledModule
from gputest._compile._wrappers import Passing
from gputest._errors import ArgumentError, UnsupportedError
from gputest._launch import _host, _kernel
from gputest._tuner import _memory_order, _params, _source_cache

_LANGUAGES = "CUDA", "PYCUDA", "NVCUDA", "CUPY", "C"


def _language(lang: object) -> str:
    if (language := str(lang).upper()) not in _LANGUAGES:
        raise UnsupportedError(
            f"gputest runs CUDA, not {lang}: lang is None or one of {', '.join(_LANGUAGES)}"
        )
    return language


def _call_host(
    compiled: CompiledModule, name: str, arguments: Sequence[object], settings: _settings.Settings
) -> list[Any]:
    wrapper = _wrappers.host(compiled, name, arguments)
    given = wrapper.bind(tuple(arguments), {})
    moved = []
    for i, (parameter, value) in enumerate(zip(wrapper.parameters, given, strict=True)):
        is_pointer = parameter.passing == Passing.PLAIN
        if is_pointer or parameter.passing == Passing.REFERENCE:
            _memory_order.check(wrapper.entry.name, [(parameter.name, value)], by_address=True)
        may_be_device_ptr = parameter.passing == Passing.VALUE and parameter.holds_pointer
        if (is_pointer or may_be_device_ptr) and _memory_order.is_on_gpu(value):
            given[i] = _arrays.copy_to(compiled.device, value)
            moved.append(i)
        elif isinstance(value, np.ndarray):
            given[i] = value.copy()
    results = list(_host.run(compiled, wrapper, given, settings))
    for i in moved:
        results[i] = given[i].to_host()
    return results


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
    signature: str | None = None,
) -> list[Any]:
    """Compiles and launches a kernel. Returns its arguments, with the arrays as new copies.

    The block is `params["block_size_x"]` and so on, or 256 threads, and the grid is `problem_size`
    divided by it. With `lang="C"`, or a source that has no kernel, a host function is called.
    `platform`, `compiler`, `quiet` and `log` are accepted so that a call written for Kernel Tuner
    works unchanged, and have no effect.

    `signature` is for ready-made PTX. By default it follows the types of the arguments.
    """
    if texmem_args:
        raise UnsupportedError(
            "texmem_args is not supported, since CUDA 12 has no texture references: pass "
            "a gputest.Texture for a cudaTextureObject_t parameter"
        )
    if not isinstance(arguments, (list, tuple)):
        raise ArgumentError(f"arguments is a list, not a {type(arguments).__name__}")
    language = _language(lang or "CUDA")
    values = _params.mapping(params, "params")
    overrides = grid_div_x, grid_div_y, grid_div_z, smem_args, defines, block_size_names
    config = _params.read(None if params is None else values, *overrides)
    grid = config.grid(problem_size)
    shape = config.shape(grid)

    items = kernel_source if isinstance(kernel_source, (list, tuple)) else [kernel_source]
    given = [item(values) if callable(item) else item for item in items]
    key = _source_cache.SourceKey.of(given, config.macros, compiler_options)
    source = _source_cache.load(key)
    if lang is None and source.lacks_kernels:
        language = _language("OpenCL" if re.search(r"\b__kernel\b", source.text) else "C")
    is_host = language == "C"
    if language != "CUDA" and config.has_unroll_factors:
        macros = _params.as_macros(config.macros, "" if source.lacks_kernels else source.text)
        source = _source_cache.load(key := key._replace(defines=macros))
    if is_host and "<omp.h>" in source.text:  # as Kernel Tuner does
        key = key._replace(options=(*key.options, "-Xcompiler=-fopenmp"))
        source = _source_cache.load(key)
    # With the grid as macros, each problem size is another compilation. Few sources need them.
    if defines is None and (source.may_use_grid or "grid_" in str(kernel_name)):
        source = _source_cache.load(key._replace(defines=config.grid_macros(grid) + key.defines))

    settings = _settings.current()
    chosen = _devices.find(
        settings.backend if backend is None else _settings.check("backend", backend),
        settings.device if device is None else _settings.check("device", device),
    )
    compiled = CompiledModule(source.snapshot, [key.first[0]], chosen, is_host, source.project)
    name = _params.substitute(kernel_name, values) if isinstance(kernel_name, str) else kernel_name
    for symbol, value in _params.mapping(cmem_args, "cmem_args").items():
        _memory_order.check("cmem_args", [(symbol, value)])
        compiled.write(symbol, value)
    if is_host:
        return _call_host(compiled, name, arguments, settings)
    if compiled.is_ptx and signature is None:
        signature = _ptx_signature.infer(arguments)
    entry = source.kernel(compiled, name) if signature is None else compiled.kernel(name, signature)
    _memory_order.check(entry.name, zip(entry.parameters, arguments, strict=False))
    return _kernel.launch(compiled, entry, shape, tuple(arguments), {}, settings, False)._values
