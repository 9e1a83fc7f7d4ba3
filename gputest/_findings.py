"""Words the findings that the core reports as data."""

from typing import NamedTuple

from gputest._errors import Finding, KernelError

Triple = tuple[int, int, int]


class _Buffer(NamedTuple):
    name: str
    size: int
    item_size: int  # of the dtype that was given
    element_size: int  # of what an output's count counts


RawFinding = tuple[
    str,  # the kind
    str,  # a detail
    int,  # the count
    tuple[str, int, Triple, Triple] | None,  # the file, line, block and thread
    tuple[str, int, int, int] | None,  # a _Buffer
    tuple[int, int] | None,  # the first and last byte offset
]

_FAULTS = {
    "invalid-address": "the kernel used an address that is not device memory ({}). Look for an "
    "index far out of range, in global, shared or local memory, or for a null or host pointer",
    "misaligned": "the kernel used an address that is not a multiple of the access's size ({}). "
    "Look for a pointer cast to a wider type, such as float4*",
    "out-of-bounds": "the kernel overran its stack ({}). Look for deep recursion",
    "timeout": "the kernel was stopped ({}). Look for a loop that never ends, or raise the timeout "
    "setting",
    "assert": "the kernel stopped itself, with a trap or a failed assertion ({})",
}


def _elements(buffer: _Buffer, first: int, last: int) -> str:
    low, high = first // buffer.item_size, last // buffer.item_size
    return f"{buffer.name}[{low}]" + (f" to {buffer.name}[{high}]" if high != low else "")


def _damage(kind: str, buffer: _Buffer, count: int, first: int, last: int) -> str:
    where = _elements(buffer, first, last)
    if kind == "out-of-bounds":
        return (
            f"the kernel wrote {'before the start' if first < 0 else 'past the end'} of "
            f"'{buffer.name}', at {where}; it has {buffer.size // buffer.item_size} elements. "
            "Check the index against the array's size"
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


def _finding(raw: RawFinding) -> Finding:
    kind, detail, count, origin, described, offsets = raw
    if origin:
        file, line, block, thread = origin
        others = f" and {count - 1} more" if count > 1 else ""
        message = f"{file}:{line}: `{detail}` is false in block {block}, thread {thread}{others}"
        return Finding(kind=kind, message=message, file=file, line=line, block=block, thread=thread)
    if offsets is None:
        return Finding(kind=kind, message=_FAULTS.get(kind, "the kernel died ({})").format(detail))
    if described is None:
        message = "the kernel wrote outside a DeviceArray that it reached through a pointer"
        return Finding(kind=kind, message=message, offset=offsets[0])
    buffer = _Buffer(*described)
    # The first byte of a stray value may happen to equal what was there.
    unit = 1 if kind == "unwritten" or buffer.item_size > 8 else buffer.item_size
    message = _damage(kind, buffer, count, *offsets)
    return Finding(kind=kind, message=message, buffer=buffer.name, offset=offsets[0] // unit * unit)


def kernel_error(kernel: str, raw: tuple[RawFinding, ...]) -> KernelError:
    findings = [_finding(item) for item in raw]
    lines = [f"{finding.kind} in {kernel}: {finding.message}" for finding in findings]
    return KernelError("\n".join(lines), findings)
