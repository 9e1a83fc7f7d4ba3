"""Gives the findings of a host call their lines, and judges those that are only notices."""

import warnings
from typing import Any

import numpy as np

from gputest import _core
from gputest._compile import _sources
from gputest._compile._compiled_module import CompiledModule, Entry
from gputest._errors import LaunchError, LeakWarning, UnsupportedError
from gputest._report import _addr2line, _findings
from gputest._report._addr2line import Frame
from gputest._report._raw import Origin, Raw

_USUAL_SHARED_BYTES = 48 << 10


class _Lines:
    def __init__(self, compiled: CompiledModule, entry: Entry, findings: list[Raw]) -> None:
        offsets = {at for found in findings for at in (*found.trace, *found.other_trace)}
        self._frames = _addr2line.resolve(entry.build, offsets)
        self.table = compiled.files()
        self.quote = _findings.Quoter(self.table)
        self.files = self.table.names

    def frames(self, trace: tuple[int, ...]) -> list[Frame]:
        return _addr2line.from_launch_site([frame for at in trace for frame in self._frames[at]])

    def is_users(self, trace: tuple[int, ...]) -> bool:
        """Whether the user's own code made the call. If nothing is known, it may have."""
        return all(frame.file in self.files for frame in self.frames(trace)[:1])

    def own(self, trace: tuple[int, ...]) -> list[tuple[str, int]]:
        places = (frame[1:] for frame in self.frames(trace) if frame.file in self.files)
        return list(dict.fromkeys(places))

    def tell(self, trace: tuple[int, ...], before: str = "") -> str:
        """The innermost of the user's lines, quoted; or ""."""
        return "".join(
            f"\n  {before}{file}:{line}\n      {self.quote(file, line)}"
            for file, line in self.own(trace)[:1]
        )


def _locate(found: Raw, lines: _Lines) -> Raw:
    """A kernel's own frames, which a library's kernel has none of, go before the host's."""
    places, origin = lines.own(found.trace), found.origin
    if origin and origin.file in lines.files:
        places = [(origin.file, origin.line), *_findings.callers(origin), *places]
    if places:
        callers = "".join(f"{line}:{file}\n" for file, line in places[1:])
        origin = origin or Origin("", 0, None, None, "", "")
        origin = origin._replace(file=places[0][0], line=places[0][1], callers=callers)
    if found.memory:
        earlier = "it was freed at " if "freed" in found.cause or "twice" in found.cause else ""
        remark = lines.tell(found.other_trace, earlier or "it was allocated at ")
    else:
        remark = lines.tell(found.other_trace, "the latest launch was at ")
    if not origin and not found.is_by_host:
        remark += '\n  For the line in the kernel, run this test with backend="cpu"'
    return found._replace(origin=origin, remark=remark.strip())


def _check_launch(name: str, notice: Raw, lines: _Lines) -> None:
    """A library heeds the errors of its own launches, but drops those of others."""
    if lines.is_users(notice.trace) and not (
        notice.other_trace and lines.is_users(notice.other_trace)
    ):
        advice = "Check each launch with cudaGetLastError"
        if notice.address > _USUAL_SHARED_BYTES:
            advice = "Shared memory above 48 KiB must be asked for with cudaFuncSetAttribute"
        raise LaunchError(
            f"a launch in {name} failed, and nothing checked: {notice.detail}"
            f"{lines.tell(notice.trace)}\n  {advice}"
        )


def judge(compiled: CompiledModule, entry: Entry, findings: list[Raw], printed: str) -> None:
    """Raises the error that the findings amount to, if any."""
    faults = [found for found in findings if not found.is_notice]
    launches = [found for found in findings if found.cause == "launch"]
    if not faults and not launches:
        return
    lines = _Lines(compiled, entry, faults + launches)
    for notice in launches:
        _check_launch(entry.name, notice, lines)
    for fault in faults:
        if fault.cause == "unsupported":
            raise UnsupportedError(
                f"the cpu backend lacks {fault.detail}. Run this test on a GPU"
                f"{lines.tell(fault.trace)}"
            )
    # What the host code does about a kernel's fault is no fault of its own.
    faults = [found for found in faults if not found.is_by_host] or faults
    located = [_locate(found, lines) for found in faults]
    if (
        located
        and located[0].kind == "crash"
        and located[0].cause != "exception"
        and printed.strip()
    ):
        last = "\n      ".join(line.strip()[:300] for line in printed.strip().split("\n")[-3:])
        located[0] = located[0]._replace(remark=f"It last printed:\n      {last}")
    if located:
        raise _findings.kernel_error(entry.name, located, lines.table)


def _holds_poison(values: Any) -> bool:
    """A narrower number may hold it by chance, and padding may rightly."""
    if not isinstance(values, np.ndarray | np.generic):
        return False
    array: Any = np.asarray(values)
    if array.dtype.names is not None:
        return any(_holds_poison(array[name]) for name in array.dtype.names)
    if array.dtype.kind not in "iufc" or array.itemsize < 4:
        return False
    return bool((np.ascontiguousarray(array).view(np.uint32) == _core.POISON).any())


def check_outputs(
    compiled: CompiledModule, entry: Entry, notices: list[Raw], outputs: list[tuple[str, Any]]
) -> None:
    """Unset bytes that were copied to the host are a fault only if they reach an output."""
    for notice in (found for found in notices if found.cause == "copied"):
        for name, values in outputs:
            if _holds_poison(values):
                judge(compiled, entry, [notice._replace(is_notice=False, detail=name)], "")


def warn_of_leaks(compiled: CompiledModule, entry: Entry, notices: list[Raw]) -> None:
    leaks = [found for found in reversed(notices) if found.cause == "leak"]
    if not leaks:
        return
    lines = _Lines(compiled, entry, leaks)
    places = "".join(
        lines.tell(
            leak.trace, f"{leak.address} bytes{f' in {leak.times} blocks' * (leak.times > 1)} from "
        )
        for leak in leaks
    )
    message = f"main returned with {sum(leak.address for leak in leaks)} bytes still allocated"
    warnings.warn(
        f"{message}{places}\n  Free them with cudaFree or cudaFreeHost",
        LeakWarning,
        stacklevel=_sources.caller()[1],
    )
