"""Calling a __device__ function, and running a constructor."""

import math
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gputest import _arrays, _core, _settings, _textures
from gputest._arrays import Each, Out, Pinned
from gputest._compile import _members, _name_errors, _wrapper_targets, _wrappers
from gputest._compile._compiled_module import CompiledModule
from gputest._compile._members import Place
from gputest._compile._wrappers import Parameter, Passing, Wrapper
from gputest._errors import ArgumentError, BackendError, CompileError, LaunchError, UnsupportedError
from gputest._launch import _broadcast, _host, _kernel, _objects, _records
from gputest._launch._kernel import Result

_BLOCK = 256  # the largest block that has enough registers for any function
_MAX_CALLS = 2**32 - _BLOCK  # the wrapper counts in 32 bits
_UNWRITTEN = _settings.check("checks", {"unwritten"})


@lru_cache
def _without_unwritten(settings: _settings.Settings) -> _settings.Settings:
    return settings._replace(checks=settings.checks & ~_UNWRITTEN or settings.checks)


def _may_hold_out(argument: object) -> bool:
    return isinstance(argument, Out | Pinned) or _textures.holds_any(argument)


def _result_buffer(wrapper: Wrapper, shape: tuple[int, ...], is_new: bool) -> object:
    """A constructor may leave members unset, so its buffer starts as zeros."""
    if wrapper.result.passing == Passing.NOTHING:
        return None
    dtype = wrapper.dtype(0) if wrapper.result.is_number else np.dtype(f"V{wrapper.result.size}")
    return np.zeros(shape, dtype) if is_new else Out(shape, dtype)


def _for_user(
    compiled: CompiledModule,
    wrapper: Wrapper,
    own: Parameter,
    values: NDArray[Any],
    given: list[Any],
) -> Any:
    """Returns the calls' values to the user, making sure that pointers in them stay valid."""
    if not own.holds_pointer or own.is_number or values.itemsize % 8:
        return values[()]
    if compiled.variables and wrapper.entry.role != _core.ROLE_HOST:
        words = np.ascontiguousarray(values).view(np.uint64)
        for name, start, size in _core.locate_variables(compiled.variables, wrapper.entry.build):
            if start and (words - np.uint64(start) < size).any():
                raise UnsupportedError(
                    f"{wrapper.entry.name} left a pointer to the variable '{name}' in a "
                    f"{own.type_name}. Each function is compiled apart, with its own copy of the "
                    "variable, so another could not use it. Point at a DeviceArray instead"
                )
    return _arrays.keep_alive(values, _arrays.device_arrays_in(given))[()]


def _map(
    compiled: CompiledModule,
    wrapper: Wrapper,
    launch: bytes | None,
    given: list[Any],
    settings: _settings.Settings,
    dtype: np.dtype[Any] | None,
    is_new: bool = False,
) -> Result:
    threads = math.prod(struct.unpack_from("6I", launch)) if launch else None
    shape, arguments, steps = _broadcast.lay_out(wrapper, given, threads)
    calls = math.prod(shape)
    if max([calls, *steps]) > _MAX_CALLS:
        raise LaunchError(f"{calls} calls, or a row's bytes, are past the limit of {_MAX_CALLS}")
    counts = 0 if launch else calls, *steps
    launch = launch or _core.launch_shape((-(-calls // _BLOCK), min(calls or 1, _BLOCK)), True)
    # The wrapper always stores a number, and the unwritten check could make a GPU run it twice.
    if wrapper.result.is_number and not any(map(_may_hold_out, (*arguments, *given))):
        settings = _without_unwritten(settings)
    everything = (*arguments, _result_buffer(wrapper, shape, is_new), *counts)
    result = _kernel.launch(compiled, wrapper.entry, launch, everything, {}, settings, True)
    *result._values, result.value = result._values[: len(given) + 1]
    for i, (parameter, left) in enumerate(zip(wrapper.parameters, result._values, strict=True)):
        if (parameter.passing == Passing.VALUE and not parameter.is_accessor) or (
            result._contents and _textures.comes_back_as_contents(given[i], parameter.is_number)
        ):
            result._values[i] = given[i].array if isinstance(given[i], Each) else given[i]
        elif parameter.passing == Passing.REFERENCE and isinstance(left, np.ndarray):
            result._values[i] = _for_user(compiled, wrapper, parameter, left, given)
    if dtype is not None:
        result.value = _for_user(compiled, wrapper, wrapper.result, result.value.view(dtype), given)
    return result._insert_contents()


class Function:
    """A module's __device__ function. Calling it maps it over arrays, and gives its results.

    `function[grid, block]` makes call i in thread i of that launch, for a function that uses its
    warp or its block. A third item is bytes of dynamic shared memory.
    """

    __module__ = "gputest"

    def __init__(
        self,
        name: str,
        get_compiled: Callable[[_settings.Settings], CompiledModule],
        launch: bytes | None = None,
    ) -> None:
        self.name = name
        self._get_compiled = get_compiled
        self._launch = launch
        self._found: dict[tuple[Any, ...], tuple[CompiledModule, Wrapper]] = {}
        self._signature = self._find(_settings.current())[1].entry.signature

    def _find(self, settings: _settings.Settings) -> tuple[CompiledModule, Wrapper]:
        compiled = self._get_compiled(settings)
        found = self._found[settings[:2]] = compiled, _wrappers.function(compiled, self.name)
        return found

    def run(self, /, *positional: object, **keywords: object) -> Result:
        """Gives the arguments as the calls left them, with the function's results in `value`."""
        settings = _settings.current()
        compiled, wrapper = self._found.get(settings[:2]) or self._find(settings)
        dtype = None if wrapper.result.passing == Passing.NOTHING else wrapper.dtype(0)
        given = wrapper.bind(positional, keywords)
        return _map(compiled, wrapper, self._launch, given, settings, dtype)

    def __call__(self, /, *positional: object, **keywords: object) -> Any:
        return self.run(*positional, **keywords).value

    def __getitem__(self, shape: tuple[Any, Any] | tuple[Any, Any, Any]) -> "Function":
        return Function(self.name, self._get_compiled, _core.launch_shape(shape))

    def __repr__(self) -> str:
        return f"<Function {self._signature}>"


def _on_device(compiled: CompiledModule, given: object) -> object:
    if isinstance(given, Each):
        return Each(_on_device(compiled, given.array))
    return _arrays.copy_to(compiled.device, given) if _arrays.is_array(given) else given


def _make_scalar(compiled: CompiledModule, wrapper: Wrapper, arguments: list[Any]) -> Any:
    """The object keeps alive the DeviceArrays that it was made from, since it may point at them."""
    settings = _settings.current()
    given = [
        _on_device(compiled, item)
        if parameter.passing == Passing.PLAIN or parameter.is_accessor
        else item
        for parameter, item in zip(wrapper.parameters, arguments, strict=True)
    ]
    dtype = np.dtype(f"V{wrapper.result.size}")
    with suppress(UnsupportedError):  # such as for bit-fields; its bytes will do as an argument
        dtype = wrapper.dtype(0)
    if wrapper.entry.role != _core.ROLE_HOST:
        return _map(compiled, wrapper, None, given, settings, dtype, is_new=True).value
    use = _objects.use_without_handles(compiled, wrapper, has_objects=True)
    outcome = _host.call(compiled, wrapper, given, settings, use)
    made = np.frombuffer(outcome.host_results[0], dtype)[0, ...]
    return _for_user(compiled, wrapper, wrapper.result, made, given)


def _find_class(
    compiled: CompiledModule, text: str, given: tuple[object, ...]
) -> _members.Class | None:
    """None also if the host code cannot be built, since device code may still make the object."""
    with suppress(BackendError, UnsupportedError, CompileError):
        _wrappers.library(compiled, _wrappers.pinned_use(given))
    if not compiled.library:
        return None
    found = _objects.finder_for(compiled, given).named(_wrapper_targets.parse(text).name)
    return None if found and found.lives_on_device else found


def _choose_constructor(
    compiled: CompiledModule,
    found: _members.Class | None,
    text: str,
    positional: tuple[object, ...],
    keywords: dict[str, object],
) -> tuple[Wrapper, list[Any]]:
    """The compiler is asked for what the scan of the class did not list: a template, or the
    filling of an aggregate."""
    parsed, misfit = _wrapper_targets.parse(text), ""
    listed = _wrappers.with_parameters(_members.usable(found.constructors), parsed) if found else []
    identities = [_objects.identity_of(each) for each in positional]
    if found and identities == [found.identity] and not parsed.parameters:
        if not any(identities == [p.identity for p in wrapper.parameters] for wrapper in listed):
            listed = _members.usable(_members.Finder(compiled).with_copy(found).constructors)
        return _objects.choose(listed, positional, keywords)
    if listed:
        try:
            return _objects.choose(listed, positional, keywords)
        except ArgumentError as error:
            if keywords or any(len(each.parameters) == len(positional) for each in listed):
                raise
            misfit = str(error)
    pairs = zip(identities, positional, strict=True)
    codes = "".join("s" if own else _wrapper_targets.type_code(value) for own, value in pairs)
    try:
        wrapper = _wrappers.constructor(compiled, text, codes, bool(found and not found.is_plain))
    except CompileError:
        if misfit and found and not found.is_plain:
            raise ArgumentError(misfit) from None
        raise
    return wrapper, wrapper.bind(positional, keywords)


def construct(
    compiled: CompiledModule,
    name: str,
    positional: tuple[object, ...],
    keywords: dict[str, object],
) -> Any:
    """Gives a handle if the class has a destructor or virtual functions that run on the host."""
    name = _name_errors.checked(name)
    given = (*positional, *keywords.values())
    if any(isinstance(item, Pinned) for item in given) or _textures.holds_any(given):
        raise ArgumentError(
            f"a Texture, a Surface or a Pinned exists only during a call, so a new {name} cannot "
            "keep one. Pass a tuple or a dict of its fields in place of the object"
        )
    stem = _wrapper_targets.parse(compiled.choose_sources(name)[1]).name
    place = _members.guess_place(compiled, stem)
    found = _find_class(compiled, name, given) if place is Place.HOST else None
    try:
        wrapper, arguments = _choose_constructor(compiled, found, name, positional, keywords)
        if place is Place.UNKNOWN and wrapper.result.is_object:
            found = _find_class(compiled, name, given)
            wrapper, arguments = _choose_constructor(compiled, found, name, positional, keywords)
    except (UnsupportedError, CompileError):
        found = _find_class(compiled, name, given) if place is Place.UNKNOWN else None
        if not found or found.is_plain:
            raise
        wrapper, arguments = _choose_constructor(compiled, found, name, positional, keywords)
    if wrapper.result.is_object and wrapper.entry.role == _core.ROLE_HOST:
        return _objects.run(compiled, wrapper, arguments).value
    made = _make_scalar(compiled, wrapper, arguments)
    return _records.with_methods(compiled, found, made) if found else made
