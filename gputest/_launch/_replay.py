"""Runs a launch that failed on a GPU again on the cpu backend, to find its line and thread."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from gputest import _arrays, _core, _devices, _settings
from gputest._compile._compiled_module import CompiledModule, Entry
from gputest._errors import ArgumentError, BackendError, CompileError, Error
from gputest._report import _raw, _wording
from gputest._report._raw import Raw

SECONDS = 10.0
_MOST_BYTES = 1 << 30  # copying more would take longer than the run may
_CHECKS = _settings.check("checks", {"out-of-bounds", "const-write"})

# What the interpreter may call each thing that a GPU reports.
_COUNTERPARTS = {
    "out-of-bounds": {"out-of-bounds"},
    "const-write": {"const-write"},
    "invalid-address": {"invalid-address", "out-of-bounds", "const-write"},
    "misaligned": {"misaligned"},
    "assert": {"assert"},
}
_HIGH_ADDRESSES = range(0x5000_0000_0000, 1 << 47)  # a GPU's and a host's; not the interpreter's


class Call(NamedTuple):
    entry: Entry
    shape: bytes
    positional: tuple[object, ...]
    keywords: dict[str, object]
    share_buffers: bool


def _size(value: Any) -> int:
    if isinstance(value, _arrays.Out):
        return math.prod(value.shape) * value.dtype.itemsize
    if isinstance(value, dict | tuple | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return getattr(value, "nbytes", 0)


def _mover() -> Callable[[Any], Any]:
    """Copies an argument's DeviceArrays to the device that the settings name, each one once."""
    copies: dict[int, _arrays.DeviceArray] = {}

    def move(value: Any) -> Any:
        if isinstance(value, _arrays.DeviceArray):
            if id(value) not in copies:
                copies[id(value)] = _arrays.to_device(value.to_host())
            return copies[id(value)]
        if isinstance(value, dict):
            return {key: move(item) for key, item in value.items()}
        if isinstance(value, tuple | list):
            return (list if isinstance(value, list) else tuple)(map(move, value))
        return value

    return move


def _run_on_cpu(compiled: CompiledModule, call: Call, timeout: float) -> list[Raw]:
    with _settings.config(backend="cpu", device=0), warnings.catch_warnings(action="ignore"):
        twin = compiled.twin(_devices.current())
        for name in filter(None, [] if compiled.is_pristine else _core.list_variables(twin.base)):
            # It may be const, or have no one name, or have been lost. The kernel may not need it.
            with suppress(ArgumentError, CompileError, BackendError):
                twin.write(name, compiled.read(name))
        assert call.entry.find
        entry = call.entry.find(twin)
        arguments = _mover()((call.positional, call.keywords))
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
    )
    return list(map(_raw.parse, outcome[-1])) if outcome else []


def _is_stale(found: Raw) -> bool:
    return found.address in _HIGH_ADDRESSES and not _wording.is_host_address(found.address)


def _side(memory: _raw.Memory) -> tuple[str, bool]:
    return memory.name, memory.first < 0


def _locate(seen: Raw, replayed: list[Raw]) -> Raw | None:
    for found in replayed:
        if found.kind not in _COUNTERPARTS[seen.kind] or not found.origin or _is_stale(found):
            continue
        if not seen.memory:
            return found._replace(kind_on_gpu=seen.kind, remark=f"The GPU said: {seen.detail}")
        if found.memory and _side(found.memory) == _side(seen.memory) and not found.is_read:
            return found._replace(memory=_wording.in_whole_items(seen.memory))
    return None


def _why_not(replayed: list[Raw], timeout: float) -> str:
    if any(found.kind == "timeout" for found in replayed):
        return f"did not get that far in {timeout:g} s"
    if any(map(_is_stale, replayed)):
        return "cannot follow a pointer to the GPU's memory"
    return "did not go wrong in the same way"


def add_lines(
    findings: list[Raw], compiled: CompiledModule, call: Call, timeout: float
) -> list[Raw]:
    lacking = [found for found in findings if not found.origin and found.kind in _COUNTERPARTS]
    if not lacking:
        return findings
    timeout = min(timeout or SECONDS, SECONDS)
    try:
        if _size((call.positional, call.keywords)) > _MOST_BYTES:
            replayed, reason = [], "is not tried with over 1 GiB of arrays. Use smaller ones"
        else:
            replayed = _run_on_cpu(compiled, call, timeout)
            reason = _why_not(replayed, timeout)
    except Error as error:
        is_lost = isinstance(error, BackendError) and "was lost" in str(error)
        replayed = []
        reason = "needs data that the fault took from the GPU" if is_lost else f"failed: {error}"
    remark = f"No line is known, as a replay on the cpu backend {reason}"
    return [
        (_locate(found, replayed) or found._replace(remark=remark)) if found in lacking else found
        for found in findings
    ]
