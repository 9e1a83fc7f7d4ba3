"""Turns the core's findings into a KernelError, with their source lines."""

from collections.abc import Iterable
from typing import Any

from gputest._compile._file_table import FileTable
from gputest._core import RESULT_NAME
from gputest._errors import Finding, KernelError, Place
from gputest._report._raw import Origin, Raw
from gputest._report._wording import explain, in_whole_items

_LONGEST_LINE = 200
_CONTEXT = 2  # lines on each side of an excerpt's


class Quoter:
    """Quotes from the snapshot that was compiled."""

    def __init__(self, files: FileTable) -> None:
        self._line = files.line

    def __call__(self, file: str, line: int) -> str:
        return self._line(file, line).lstrip()[:_LONGEST_LINE]

    def place(self, title: str, file: str, line: int, context: int = 0) -> Place:
        near = range(max(line - context, 1), line + context + 1)
        shown = [number for number in near if self._line(file, number)] or [line]
        texts = (self._line(file, i)[:_LONGEST_LINE] for i in range(shown[0], shown[-1] + 1))
        return Place(title, line, shown[0], tuple(texts))


def callers(origin: Origin) -> tuple[tuple[str, int], ...]:
    parts = (entry.partition(":") for entry in origin.callers.split("\n")[:-1])
    return tuple((file, int(line)) for line, _, file in parts)


def _places(origin: Origin, quote: Quoter) -> list[Place]:
    who = f"block {origin.block}, thread {origin.thread}" if origin.block else "on the host"
    title = f"{origin.file}:{origin.line}: {f'{origin.access} by ' if origin.access else ''}{who}"
    return [
        quote.place(title, origin.file, origin.line, _CONTEXT),
        *(quote.place(f"  called from {at[0]}:{at[1]}", *at) for at in callers(origin)),
    ]


def _lines(origin: Origin, places: list[Place], quote: Quoter) -> list[str]:
    pairs = zip(places, [origin[:2], *callers(origin)], strict=True)
    lines = [line for place, at in pairs for line in (place.title, f"    {quote(*at)}")]
    return [line for line in lines if line.strip()]


def _located(origin: Origin | None, **fields: Any) -> Finding:
    if origin:
        fields |= {name: getattr(origin, name) for name in ("file", "line", "block", "thread")}
        fields["callers"] = callers(origin)
    return Finding(**fields)


def _finding(raw: Raw, quote: Quoter) -> Finding:
    what, fix = explain(raw)
    if raw.origin and raw.origin.block and raw.cause == "assertion":
        what += f" in block {raw.origin.block}, thread {raw.origin.thread}"
        what += f" and {raw.times - 1} more" if raw.times > 1 else ""
    elif raw.origin and raw.times > 1 and raw.kind not in ("timeout", "assert"):
        what += f" ({raw.times} times)"
    sides = [(origin, _places(origin, quote)) for origin in (raw.origin, raw.other) if origin]
    texts = [_lines(origin, places, quote) for origin, places in sides]
    lines = [what, *(line for text in texts for line in text), raw.remark, fix]
    memory = raw.memory
    if memory and not raw.origin and not raw.is_by_host and raw.kind != "unwritten":
        memory = in_whole_items(memory)
    offset = memory and memory.first
    common = {
        "kind": raw.kind_on_gpu or raw.kind,
        "buffer": memory.name if memory and memory.name not in ("", RESULT_NAME) else None,
        "offset": offset,
    }
    other = raw.other and _located(raw.other, message="\n".join(texts[-1]), **common)
    is_counted = raw.origin or raw.kind == "unwritten"
    return _located(
        raw.origin,
        message="\n  ".join(filter(None, lines)),
        count=max(raw.times, 1) if is_counted else None,
        other=other,
        _places=tuple(place for _, places in sides for place in places),
        _advice="\n".join(filter(None, [raw.remark, fix])),
        **common,
    )


def kernel_error(kernel: str, raw: Iterable[Raw], files: FileTable) -> KernelError:
    quote = Quoter(files)
    findings = [_finding(item, quote) for item in raw]
    lines = [f"{finding.kind} in {kernel}: {finding.message}" for finding in findings]
    return KernelError("\n".join(lines), findings)
