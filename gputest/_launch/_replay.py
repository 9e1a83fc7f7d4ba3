"""Runs a launch that failed on a GPU again on the cpu backend, to find its line and thread."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from gputest import _arrays, _core, _devices, _settings
from gputest._compile._compiled_module import CompiledModule, Entry
from gputest._errors import ArgumentError, BackendError, CompileError, Error
from gputest._launch._object_use import NO_OBJECTS
from gputest._tensor_maps import TensorMap

SECONDS = 10.0
_MAX_BYTES = 1 << 30  # copying more would take longer than the run may
_CHECKS = _settings.check("checks", {"out-of-bounds", "const-write"})

# Each completes "a replay on the cpu backend ...". The keys are in csrc/verdict/verdict.h.
_FAILURES = {
    "TIMED_OUT": "did not get that far in {timeout:g} s",
    "GPU_POINTER": "cannot follow a pointer to the GPU's memory",
    "DIFFERED": "did not go wrong in the same way",
}


class _ArrayLostError(Exception):
    """A DeviceArray can no longer be read from the GPU."""


class Call(NamedTuple):
    entry: Entry
    shape: bytes
    positional: tuple[object, ...]
    keywords: dict[str, object]
    share_buffers: bool


def _size(value: Any) -> int:
    value = getattr(value, "_array", value)  # of a Pinned, a Texture, a Surface or a TensorMap
    if isinstance(value, _arrays.Out):
        return math.prod(value.shape) * value.dtype.itemsize
    if isinstance(value, dict | tuple | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return getattr(value, "nbytes", 0)


def _copier() -> Callable[[Any], Any]:
    """Copies an argument's DeviceArrays to the device that the settings name, each one once."""
    copies: dict[int, _arrays.DeviceArray] = {}

    def copy(value: Any) -> Any:
        if isinstance(value, _arrays.DeviceArray):
            if id(value) not in copies:
                try:
                    contents = value.to_host()
                except BackendError as error:
                    raise _ArrayLostError from error
                copies[id(value)] = _arrays.to_device(contents)
            return copies[id(value)]
        if isinstance(value, TensorMap):
            return value._with_array(copy(value.array))
        if isinstance(value, dict):
            return {key: copy(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return (list if isinstance(value, list) else tuple)(map(copy, value))
        return value

    return copy


def _run_on_cpu(compiled: CompiledModule, call: Call, timeout: float) -> "_core.Judgement | None":
    with _settings.config(backend="cpu", device=0), warnings.catch_warnings(action="ignore"):
        twin = compiled.fresh_copy(_devices.current())
        for name in filter(None, [] if compiled.is_pristine else twin.variable_names()):
            # Skip a variable that is const, ambiguous or lost: the kernel may not need it.
            with suppress(ArgumentError, CompileError, BackendError):
                twin.write(name, compiled.read(name))
        assert call.entry.find
        entry = call.entry.find(twin)
        arguments = _copier()((call.positional, call.keywords))
    outcome = _core.launch(
        twin.variables,
        entry.build,
        entry.position,
        call.shape,
        arguments[0],
        arguments[1],
        _CHECKS,
        timeout,
        call.share_buffers,
        False,
        None,
        0,
        NO_OBJECTS,
        _core.PTX_DEBUG,
    )
    return outcome[-1] if outcome else None


def add_lines(
    judgement: "_core.Judgement", compiled: CompiledModule, call: Call, timeout: float
) -> str:
    """Replays the call if a finding needs it. Returns why a finding may still have no line."""
    if not _core.needs_replay(judgement):
        return ""
    if _size((call.positional, call.keywords)) > _MAX_BYTES:
        return "is not tried with over 1 GiB of arrays. Use smaller ones"
    timeout = min(timeout or SECONDS, SECONDS)
    try:
        replayed = _run_on_cpu(compiled, call, timeout)
    except _ArrayLostError:
        return "needs data that the fault took from the GPU"
    except Error as error:
        return f"failed: {error}"
    return _FAILURES[_core.merge_replay(judgement, replayed)].format(timeout=timeout)
