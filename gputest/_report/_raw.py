"""A finding as the core reports it."""

from typing import Any, NamedTuple

Triple = tuple[int, int, int]


class Memory(NamedTuple):
    space: str  # "argument", or a key of _wording.SPACES
    name: str
    size: int
    item_size: int  # of the dtype that was given, or of a variable's elements; 0 if unknown
    element_size: int  # of what an output's count counts; 0 if `item_size` is a guess
    first: int  # byte offsets
    last: int


class Origin(NamedTuple):
    file: str
    line: int
    block: Triple | None  # None for host code
    thread: Triple | None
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
    is_by_host: bool
    is_notice: bool  # no fault in itself
    trace: tuple[int, ...]  # offsets in a library of host code
    other_trace: tuple[int, ...]
    remark: str = ""
    kind_on_gpu: str = ""  # if a replay found this


def parse(finding: tuple[Any, ...]) -> Raw:
    raw = Raw(*finding)
    return raw._replace(
        memory=raw.memory and Memory(*raw.memory),
        origin=raw.origin and Origin(*raw.origin),
        other=raw.other and Origin(*raw.other),
    )
