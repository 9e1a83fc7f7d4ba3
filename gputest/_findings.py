"""Turns the core's findings into a KernelError, with their source lines."""

import linecache
import re
from collections.abc import Callable, Iterable
from typing import Any

from gputest._errors import Finding, KernelError
from gputest._raw import Origin, Raw
from gputest._wording import RESULT, explain, in_whole_items

Quote = Callable[[str, int], str]


def callers(origin: Origin) -> tuple[tuple[str, int], ...]:
    parts = (entry.partition(":") for entry in origin.callers.split("\n")[:-1])
    return tuple((file, int(line)) for line, _, file in parts)


def _place(origin: Origin, quote: Quote) -> list[str]:
    who = f"block {origin.block}, thread {origin.thread}" if origin.block else "on the host"
    lines = [f"{origin.file}:{origin.line}: {f'{origin.access} by ' if origin.access else ''}{who}"]
    lines += [f"    {quote(origin.file, origin.line)}"]
    for file, line in callers(origin):
        lines += [f"  called from {file}:{line}", f"    {quote(file, line)}"]
    return [line for line in lines if line.strip()]


def _located(origin: Origin | None, **fields: Any) -> Finding:
    if origin:
        fields |= {name: getattr(origin, name) for name in ("file", "line", "block", "thread")}
        fields["callers"] = callers(origin)
    return Finding(**fields)


def _finding(raw: Raw, quote: Quote) -> Finding:
    what, fix = explain(raw)
    if raw.origin and raw.origin.block and raw.cause == "assertion":
        what += f" in block {raw.origin.block}, thread {raw.origin.thread}"
        what += f" and {raw.times - 1} more" if raw.times > 1 else ""
    elif raw.origin and raw.times > 1 and raw.kind not in ("timeout", "assert"):
        what += f" ({raw.times} times)"
    places = [_place(origin, quote) for origin in (raw.origin, raw.other) if origin]
    lines = [what, *(line for place in places for line in place), raw.remark, fix]
    memory = raw.memory
    if memory and not raw.origin and not raw.is_by_host and raw.kind != "unwritten":
        memory = in_whole_items(memory)
    offset = memory and memory.first
    common = {
        "kind": raw.kind_on_gpu or raw.kind,
        "buffer": memory.name if memory and memory.name not in ("", RESULT) else None,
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


def quoter(text: str) -> Quote:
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
    quote = quoter(source)
    findings = [_finding(item, quote) for item in raw]
    lines = [f"{finding.kind} in {kernel}: {finding.message}" for finding in findings]
    return KernelError("\n".join(lines), findings)
