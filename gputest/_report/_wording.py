"""Says what a finding is, and its usual fix."""

from contextlib import suppress
from pathlib import Path

from gputest._core import RESULT_NAME
from gputest._report._raw import Memory, Raw

SPACES = {
    "argument": "{}",
    "array": "a DeviceArray that it reached through a pointer",
    "global": "the __device__ variable {}",
    "constant": "the constant {}",
    "shared": "the __shared__ variable {}",
    "heap": "a block from malloc",
    "local": "the local variable {}",
    "allocation": "a block from the CUDA runtime",
    "managed": "a block from cudaMallocManaged",
    "pinned": "a block of pinned memory",
    "host": "a block on the host's heap",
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
    ("invalid-address", "null-call"): (
        "the kernel called through a null pointer",
        "Look for a function pointer that is not set, or for a __host__ __device__ function that "
        "calls a host function, such as std::max",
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
        "Lanes do not run in step: put __syncwarp() between the two, or __syncthreads() if other "
        "warps take part; or use an atomic",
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
    ("sync", "bad-barrier"): (
        "a barrier's number or its count of threads is invalid",
        "Use a number below 16, and in every warp the same multiple of 32",
    ),
    ("sync", "block-deadlock"): (
        "deadlock: a barrier waits for threads that wait elsewhere or do not exist",
        "Check each barrier's number and its count of threads",
    ),
}


_FREE_ONCE = "Free each block once, after its last use"
_ORDER = "Check the order of its arguments, the destination first, and its direction"

# For host code. {end} is the end of a copy that is at fault.
_HOST_TEXTS = {
    "exception": ("it threw {detail}", ""),
    "exit": ("it called exit({number})", ""),
    "abort": ("it called abort()", ""),
    "signal": ("it was ended by a signal ({detail})", ""),
    "null-on-host": ("it {did} through a null pointer", ""),
    "device-on-host": (
        "host code {did} device memory directly, at {where}",
        "Copy it with cudaMemcpy, or use managed memory. A host pointer takes a NumPy array",
    ),
    "freed-on-host": ("host code {did} memory that has been freed", _FREE_ONCE),
    "free-twice": ("{detail} was given a block that is already free", _FREE_ONCE),
    "free-unknown": (
        "{detail} was given a pointer that is no allocation of its kind",
        "Free the very pointer that was allocated, with the matching function",
    ),
    "free-inside": (
        "{detail} was given a pointer to {where}",
        "Free the very pointer that was allocated",
    ),
    "free-mismatch": (
        "{detail} was given {whole}",
        "Use cudaFree for device and managed memory, and cudaFreeHost for pinned memory",
    ),
    "free-argument": ("{detail} was given the argument {whole}", "Its caller owns it"),
    "copy-null": ("the {end} of {detail} is a null pointer", "Check that it was allocated"),
    "copy-freed": ("the {end} of {detail} has been freed", _FREE_ONCE),
    "copy-not-device": ("the {end} of {detail} must be device memory, but is the host's", _ORDER),
    "copy-not-host": ("the {end} of {detail} must be host memory, but is the device's", _ORDER),
    "copy": (
        "{detail} of {number} bytes overruns its {end}, {whole}, which has {bytes} bytes",
        "Check the size, which is in bytes, and any offset",
    ),
    "copy-refused": (
        "the CUDA runtime refused a {detail} of {number} bytes",
        "Check the size, the offset, the pitch and the direction",
    ),
    "copied": (
        "this copies device memory that was never set, and that reaches {detail}",
        "Check that the grid covers it all; memory from cudaMalloc starts unset",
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
    if memory.name or "{" not in SPACES[memory.space]:
        return SPACES[memory.space].format(f"'{memory.name}'")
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


def explain(raw: Raw) -> tuple[str, str]:
    """What happened, and the usual fix."""
    memory = raw.memory
    if memory and memory.name == RESULT_NAME:
        return (
            "the function's result depends on a value that was never set",
            'Set it, and every field of it, on every path; or leave "uninitialized" out of checks',
        )
    if not raw.is_by_host:
        return _explain_as_kernels(raw)
    if raw.cause not in _HOST_TEXTS:
        what, fix = _explain_as_kernels(raw)
        return what.replace("the kernel", "host code"), "" if raw.kind == "unwritten" else fix
    what, fix = _HOST_TEXTS[raw.cause]
    terms = memory and {"whole": _whole(memory), "where": _where(memory), "bytes": memory.size}
    did, end = ("read", "source") if raw.is_read else ("wrote", "destination")
    return what.format(detail=raw.detail, number=raw.address, did=did, end=end, **terms or {}), fix


def _explain_as_kernels(raw: Raw) -> tuple[str, str]:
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
    if key[1] == "host" and raw.trace:  # host code made the launch
        fix = "Give the kernel memory from cudaMalloc, and copy to and from that with cudaMemcpy"
    where = _where(memory) if memory else ""
    # Any other address differs from run to run.
    address = f" at {raw.address:#x}" if key[1] in ("host", "null") else ""
    detail = f" ({raw.detail}{address})" if raw.detail else ""
    return what.format(detail=detail, where=where, at=where and f", at {where}"), fix
