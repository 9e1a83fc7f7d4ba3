"""Words the findings that the core reports as data."""

import linecache
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gputest._errors import Finding, KernelError

Triple = tuple[int, int, int]
Quote = Callable[[str, int], str]


class Memory(NamedTuple):
    space: str  # "argument", or a key of _SPACES
    name: str
    size: int
    item_size: int  # of the dtype that was given, or of a variable's elements; 0 if unknown
    element_size: int  # of what an output's count counts; 0 if `item_size` is a guess
    first: int  # byte offsets
    last: int


class Origin(NamedTuple):
    file: str
    line: int
    block: Triple
    thread: Triple
    access: str
    callers: str  # lines of "line:file"


class Raw(NamedTuple):
    kind: str
    cause: str
    detail: str
    times: int
    is_read: bool
    address: int
    memory: Memory | None
    origin: Origin | None
    other: Origin | None
    remark: str = ""
    kind_on_gpu: str = ""  # if a replay found this


def parse(finding: tuple[Any, ...]) -> Raw:
    raw = Raw(*finding)
    return raw._replace(
        memory=raw.memory and Memory(*raw.memory),
        origin=raw.origin and Origin(*raw.origin),
        other=raw.other and Origin(*raw.other),
    )


_SPACES = {
    "argument": "{}",
    "array": "a DeviceArray that it reached through a pointer",
    "global": "the __device__ variable {}",
    "constant": "the constant {}",
    "shared": "the __shared__ variable {}",
    "heap": "a block from malloc",
    "local": "the local variable {}",
}
_UNNAMED = {"constant": "its parameters", "shared": "shared memory", "local": "its local memory"}

_WILD = "the kernel used an address that is not device memory{detail}"
_RACE = "two {} use {{where}} with nothing to order them"
_UNSET = "Set it on every path; shared memory, malloc, Out and empty() all start unset"

# (kind, cause) -> what happened, and the usual fix
_TEXTS = {
    ("invalid-address", ""): (
        _WILD,
        "Look for an index far out of range, in global, shared or local memory, or for a null or "
        "host pointer",
    ),
    ("invalid-address", "host"): (
        "the kernel used a host pointer{detail}, and a device cannot reach the host's memory",
        "Pass the array itself, or a DeviceArray from gputest.to_device, and not its address",
    ),
    ("invalid-address", "null"): (
        "the kernel used a null pointer{detail}",
        "Look for an argument that is None, or for a malloc that failed",
    ),
    ("invalid-address", "freed"): (
        "the kernel used memory that has been freed{detail}",
        "Free it once, after its last use; and keep a DeviceArray while its ptr is in use",
    ),
    ("invalid-address", "bad-free"): (
        "the kernel freed what malloc did not give",
        "Free the very pointer that malloc or new returned",
    ),
    ("invalid-address", "returned"): (
        "the kernel used a local variable of a function that has returned{detail}",
        "Return the value and not its address, or let the caller own the variable",
    ),
    ("misaligned", ""): (
        "the kernel used an address that is not a multiple of the access's size{detail}{at}",
        "Look for a pointer cast to a wider type, such as float4*",
    ),
    ("out-of-bounds", ""): ("the kernel overran its stack{detail}", "Look for deep recursion"),
    ("timeout", ""): (
        "the kernel was stopped{detail}",
        "Look for a loop that never ends, or raise the timeout setting",
    ),
    ("assert", ""): ("the kernel stopped itself, with a trap or a failed assertion{detail}", ""),
    ("crash", ""): ("the kernel died{detail}", ""),
    ("race", "lanes"): (
        _RACE.format("lanes of a warp"),
        "Lanes do not run in step: put __syncwarp() between the two, or use an atomic",
    ),
    ("race", "warps"): (
        _RACE.format("warps of a block"),
        "Put __syncthreads() between the two, or use an atomic",
    ),
    ("race", "blocks"): (
        _RACE.format("blocks"),
        "__syncthreads() does not order blocks: use atomics of device scope, a flag with "
        "__threadfence() on both sides, or a second kernel",
    ),
    ("uninitialized", "branch"): ("a branch depends on a value that was never set", _UNSET),
    ("uninitialized", "address"): ("an address depends on a value that was never set", _UNSET),
    ("uninitialized", "variable"): (
        "a variable{detail} is used before anything is assigned to it",
        "Give it a first value",
    ),
    ("uninitialized", "printed"): (
        "printf was given a value that was never set",
        "Check its arguments against its format",
    ),
    ("uninitialized", "output"): (
        "what this stores in {where} depends on a value that was never set",
        "Look for a variable, shared memory, an Out or an empty() array that is read before it is "
        "written, or for a shuffle from a lane that takes no part",
    ),
    ("sync", "different-barriers"): (
        "threads of one block wait at different barriers",
        "Every thread must reach the same __syncthreads(): move it out of the branch",
    ),
    ("sync", "bypassed"): (
        "some of the block's threads go round this barrier",
        "Every thread must reach the same __syncthreads(): move it out of the branch",
    ),
    ("sync", "outside-mask"): (
        "a lane calls a warp function whose mask{detail} leaves that lane out",
        "Call it only in the lanes that the mask names",
    ),
    ("sync", "different-masks"): (
        "a warp function's mask{detail} names lanes that give it another mask",
        "Give the same mask in all the lanes that it names",
    ),
    ("sync", "skipped"): (
        "a warp function's mask{detail} names lanes that go round it",
        "Call it outside the branch, or take the mask from __ballot_sync before the branch",
    ),
    ("sync", "warp-deadlock"): (
        "deadlock: a warp function waits for lanes that wait elsewhere",
        "Every lane in the mask must come to the same function, with the same mask",
    ),
    ("sync", "block-deadlock"): (
        "deadlock: a barrier waits for threads that wait elsewhere or do not exist",
        "Check each barrier's number and its count of threads",
    ),
}


def is_host_address(address: int) -> bool:
    with suppress(OSError):
        for line in Path("/proc/self/maps").read_bytes().splitlines():
            start, end = (int(bound, 16) for bound in line.split()[0].split(b"-"))
            if start <= address < end:
                return True
    return False


def in_whole_items(memory: Memory) -> Memory:
    """On a GPU, the first byte of a stray value may happen to equal what was there."""
    unit = memory.item_size if 0 < memory.item_size <= 8 else 1
    return memory._replace(first=memory.first // unit * unit)


def _whole(memory: Memory) -> str:
    if memory.name or "{" not in _SPACES[memory.space]:
        return _SPACES[memory.space].format(f"'{memory.name}'")
    return _UNNAMED.get(memory.space, "a variable")


def _part(memory: Memory) -> str:
    if not (memory.name and memory.item_size):
        return f"byte {memory.first}"
    low, high = memory.first // memory.item_size, memory.last // memory.item_size
    return f"{memory.name}[{low}]" + (f" to {memory.name}[{high}]" if high != low else "")


def _size(memory: Memory) -> str:
    has_items = memory.name and memory.item_size
    count = memory.size // memory.item_size if has_items else memory.size
    unit = f" of {memory.item_size} bytes" if has_items and not memory.element_size else ""
    return f"{count} {'element' if has_items else 'byte'}{'' if count == 1 else 's'}{unit}"


def _where(memory: Memory) -> str:
    return f"{_part(memory)} (of {_size(memory)} in {_whole(memory)})"


def _explain(raw: Raw) -> tuple[str, str]:
    """What happened, and the usual fix."""
    memory = raw.memory
    if raw.cause == "assertion":
        return f"`{raw.detail}` is false", ""
    if memory and raw.kind == "out-of-bounds":
        side = "before the start" if memory.first < 0 else "past the end"
        extent = (
            f", at {_part(memory)}; it has {_size(memory)}" if memory.size or memory.name else ""
        )
        what = f"the kernel {'read' if raw.is_read else 'wrote'} {side} of {_whole(memory)}{extent}"
        if raw.cause == "wrapped":
            return what, "An unsigned index, such as threadIdx.x - 1, has gone below 0"
        return what, "Check the index against the array's size"
    if memory and raw.kind == "const-write":
        what = (
            f"the kernel changed {_part(memory)}, though '{memory.name}' points to const"
            if memory.space == "argument"
            else f"the kernel wrote to {_whole(memory)}"
        )
        return what, "Look for a cast that drops the const, or for an index that strays"
    if memory and raw.kind == "unwritten":
        return (
            f"{raw.times} of the {memory.size // memory.element_size} elements of the output "
            f"'{memory.name}' {'was' if raw.times == 1 else 'were'} not written"
            f"{' in full' if memory.element_size > 8 else ''}: {_part(memory)}",
            "Check that the grid covers it all, or pass an array in place of Out",
        )
    is_host = raw.kind == "invalid-address" and not raw.cause and is_host_address(raw.address)
    key = raw.kind, "host" if is_host else raw.cause
    what, fix = _TEXTS.get(key) or _TEXTS[raw.kind, ""]
    where = _where(memory) if memory else ""
    # Any other address differs from run to run.
    address = f" at {raw.address:#x}" if key[1] in ("host", "null") else ""
    detail = f" ({raw.detail}{address})" if raw.detail else ""
    return what.format(detail=detail, where=where, at=where and f", at {where}"), fix


def _callers(origin: Origin) -> tuple[tuple[str, int], ...]:
    parts = (entry.partition(":") for entry in origin.callers.split("\n")[:-1])
    return tuple((file, int(line)) for line, _, file in parts)


def _place(origin: Origin, quote: Quote) -> list[str]:
    who = f"block {origin.block}, thread {origin.thread}"
    lines = [f"{origin.file}:{origin.line}: {f'{origin.access} by ' if origin.access else ''}{who}"]
    lines += [f"    {quote(origin.file, origin.line)}"]
    for file, line in _callers(origin):
        lines += [f"  called from {file}:{line}", f"    {quote(file, line)}"]
    return [line for line in lines if line.strip()]


def _located(origin: Origin | None, **fields: Any) -> Finding:
    if origin:
        fields |= {name: getattr(origin, name) for name in ("file", "line", "block", "thread")}
        fields["callers"] = _callers(origin)
    return Finding(**fields)


def _finding(raw: Raw, quote: Quote) -> Finding:
    what, fix = _explain(raw)
    if raw.origin and raw.cause == "assertion":
        what += f" in block {raw.origin.block}, thread {raw.origin.thread}"
        what += f" and {raw.times - 1} more" if raw.times > 1 else ""
    elif raw.origin and raw.times > 1 and raw.kind not in ("timeout", "assert"):
        what += f" ({raw.times} times)"
    places = [_place(origin, quote) for origin in (raw.origin, raw.other) if origin]
    lines = [what, *(line for place in places for line in place), raw.remark, fix]
    memory = raw.memory
    if memory and not raw.origin and raw.kind != "unwritten":
        memory = in_whole_items(memory)
    offset = memory and memory.first
    common = {
        "kind": raw.kind_on_gpu or raw.kind,
        "buffer": (memory and memory.name) or None,
        "offset": offset,
    }
    other = raw.other and _located(raw.other, message="\n".join(places[-1]), **common)
    is_counted = raw.origin or raw.kind == "unwritten"
    return _located(
        raw.origin,
        message="\n  ".join(filter(None, lines)),
        count=max(raw.times, 1) if is_counted else None,
        other=other,
        **common,
    )


def _quoter(text: str) -> Quote:
    """Quotes from the snapshot that was compiled, whose #line directives name its lines."""
    lines: dict[tuple[str, int], str] = {}
    file, number = "", 1
    for line in text.split("\n"):
        if marker := re.match(r'#line (\d+)(?: "(.*)")?', line):
            number, file = int(marker[1]), (marker[2] or file).replace("\\\\", "\\")
        else:
            lines[file, number] = line
            number += 1
    return lambda *place: (lines.get(place) or linecache.getline(*place)).strip()[:200]


def kernel_error(kernel: str, raw: Iterable[Raw], source: str) -> KernelError:
    quote = _quoter(source)
    findings = [_finding(item, quote) for item in raw]
    lines = [f"{finding.kind} in {kernel}: {finding.message}" for finding in findings]
    return KernelError("\n".join(lines), findings)
