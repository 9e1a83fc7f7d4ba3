"""Words the findings that the core reports as data."""

from typing import NamedTuple

from gputest._errors import Finding, KernelError

Triple = tuple[int, int, int]


class _Buffer(NamedTuple):
    name: str
    size: int
    item_size: int  # of the dtype that was given
    element_size: int  # of what an output's count counts


class _Memory(NamedTuple):
    """What was overrun, if it is no argument."""

    space: str
    name: str
    size: int


RawFinding = tuple[
    str,  # the kind
    str,  # a detail
    int,  # the count
    tuple[str, int, Triple, Triple] | None,  # the file, line, block and thread
    tuple[str, int, int, int] | None,  # a _Buffer
    tuple[int, int] | None,  # the first and last byte offset
    tuple[str, str, int],  # a _Memory
    bool,  # whether the access was a read
    bool,  # whether the detail is a failed assertion's expression
]

_FAULTS = {
    "invalid-address": "the kernel used an address that is not device memory{}. Look for an "
    "index far out of range, in global, shared or local memory, or for a null or host pointer",
    "misaligned": "the kernel used an address that is not a multiple of the access's size{}. "
    "Look for a pointer cast to a wider type, such as float4*",
    "out-of-bounds": "the kernel overran its stack{}. Look for deep recursion",
    "timeout": "the kernel was stopped{}. Look for a loop that never ends, or raise the timeout "
    "setting",
    "assert": "the kernel stopped itself, with a trap or a failed assertion{}",
    "sync": "no thread of the block can go on, as this one waits in vain for others{}. Look for a "
    "barrier, or a warp function's mask, that names threads which never come",
    "uninitialized": "the kernel used a variable that was never set, to decide something{}. "
    "Give it a value on every path",
}

_SPACES = {
    "array": "a DeviceArray that it reached through a pointer",
    "global": "the __device__ variable{}",
    "constant": "the constant{}",
    "shared": "the __shared__ variable{}",
    "heap": "a block from malloc",
    "local": "its local memory",
}


def _elements(buffer: _Buffer, first: int, last: int) -> str:
    low, high = first // buffer.item_size, last // buffer.item_size
    return f"{buffer.name}[{low}]" + (f" to {buffer.name}[{high}]" if high != low else "")


def _strayed(is_read: bool, first: int) -> str:
    side = "before the start" if first < 0 else "past the end"
    return f"the kernel {'read' if is_read else 'wrote'} {side} of"


def _damage(kind: str, buffer: _Buffer, is_read: bool, count: int, first: int, last: int) -> str:
    where = _elements(buffer, first, last)
    if kind == "out-of-bounds":
        return (
            f"{_strayed(is_read, first)} '{buffer.name}', at {where}; it has "
            f"{buffer.size // buffer.item_size} elements. Check the index against the array's size"
        )
    if kind == "const-write":
        return (
            f"the kernel changed {where}, though '{buffer.name}' points to const. Look for a cast "
            "that drops the const, or for an index that strays from another array"
        )
    total = buffer.size // buffer.element_size
    return (
        f"{count} of the {total} elements of the output '{buffer.name}' "
        f"{'was' if count == 1 else 'were'} not written"
        f"{' in full' if buffer.element_size > 8 else ''}: {where}. Check that the grid covers "
        "it all, or pass an array in place of Out"
    )


def _other_damage(kind: str, memory: _Memory, is_read: bool, first: int) -> str:
    what = _SPACES[memory.space or "array"].format(f" '{memory.name}'" if memory.name else "")
    if kind == "const-write":
        return f"the kernel wrote to {what}. Look for a cast that drops the const"
    where = f", at byte {first}; it has {memory.size}" if memory.size else ""
    return f"{_strayed(is_read, first)} {what}{where}. Check the index against the array's size"


def _finding(raw: RawFinding) -> Finding:
    kind, detail, count, origin, described, offsets, other, is_read, is_assertion = raw
    name = offset = None
    if is_assertion:
        message = f"`{detail}` is false"
    elif offsets is None:
        message = _FAULTS.get(kind, "the kernel died{}").format(f" ({detail})" if detail else "")
    elif described is None:
        memory = _Memory(*other)
        name, offset = memory.name or None, offsets[0]
        message = _other_damage(kind, memory, is_read, offset)
    else:
        buffer = _Buffer(*described)
        # On a GPU, the first byte of a stray value may happen to equal what was there.
        unit = 1 if origin or kind == "unwritten" or buffer.item_size > 8 else buffer.item_size
        name, offset = buffer.name, offsets[0] // unit * unit
        message = _damage(kind, buffer, is_read, count, *offsets)
    if origin is None:
        return Finding(kind=kind, message=message, buffer=name, offset=offset)
    file, line, block, thread = origin
    who = f"block {block}, thread {thread}"
    if is_assertion:
        message = f"{file}:{line}: {message} in {who}" + (f" and {count - 1} more" * (count > 1))
    else:
        message = f"{file}:{line}, {who}: {message}"
    return Finding(
        kind=kind,
        message=message,
        file=file,
        line=line,
        block=block,
        thread=thread,
        buffer=name,
        offset=offset,
    )


def kernel_error(kernel: str, raw: tuple[RawFinding, ...]) -> KernelError:
    findings = [_finding(item) for item in raw]
    lines = [f"{finding.kind} in {kernel}: {finding.message}" for finding in findings]
    return KernelError("\n".join(lines), findings)
