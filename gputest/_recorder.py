"""Tells coverage.py of the CUDA lines that have run.

It traces only Python, so each report is a Python code object that has the CUDA file's name and
steps through those lines. Its settings, contexts and subprocesses then work as for any code.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import CodeType

from gputest import _statements
from gputest._statements import Statement


def _is_file(name: str) -> bool:
    """A text source has only a label."""
    return os.path.isabs(name) and os.path.isfile(name)


@lru_cache(maxsize=256)
def _read(path: str, stamp: int) -> tuple[list[Statement], Counter[int], int]:
    """The statements, how many runs each line has a part in, and the number of lines."""
    outline = _statements.outline(path)
    parts = {(line, own.run) for own in outline.statements for line in own.lines}
    return outline.statements, Counter(line for line, _ in parts), outline.length


@lru_cache(maxsize=256)
def _walk(path: str, stamp: int, reached: frozenset[int], has_finished: bool) -> CodeType:
    """Some statements leave no instruction, but what stands in a run with them shows that they ran.

    A line past the end is always included, so that a file in which nothing ran is listed too.
    """
    statements, runs_on, length = _read(path, stamp)
    latest: dict[int, int] = {}
    for own in statements:
        if any(line in reached and runs_on[line] == 1 for line in own.lines):
            latest[own.run] = length if has_finished else own.lines[0]
    lines = {
        own.lines[0]
        for own in statements
        if own.lines[0] <= latest.get(own.run, 0) or not reached.isdisjoint(own.lines)
    }
    text = "\n".join("ran = 1" * (line in lines) for line in range(1, length + 1))
    return compile(f"{text}\nran = 1", path, "exec")


class Recorder:
    def __init__(self, is_active: Callable[[], bool]) -> None:
        self.is_active = is_active
        self.files: set[str] = set()  # the real paths of those that have been compiled

    def _report(self, path: str, reached: Iterable[int], has_finished: bool) -> None:
        if _is_file(path):
            self.files.add(path := os.path.realpath(path))
            exec(_walk(path, os.stat(path).st_mtime_ns, frozenset(reached), has_finished), {})

    def add_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._report(path, (), False)

    def add_lines(self, text: str, has_finished: bool) -> None:
        """`text` is the core's. A call that has not finished was stopped by a finding."""
        reached = defaultdict(set)
        for entry in text.split("\n")[:-1]:
            line, _, path = entry.partition(":")
            if line.isdecimal():
                reached[path].add(int(line))
        for path, lines in reached.items():
            self._report(path, lines, has_finished)
