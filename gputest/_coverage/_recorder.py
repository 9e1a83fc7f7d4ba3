"""Tells coverage.py of the CUDA lines that have run.

It traces only Python, so each report is a Python code object that has the CUDA file's name and
steps through those lines. Its settings, contexts and subprocesses then work as for any code.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import CodeType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gputest._coverage._statements import Outline, Statement

Location = tuple[int, int, int]  # whether it was reached, its line and its column


def _is_file(name: str) -> bool:
    """A text source has only a label."""
    return os.path.isabs(name) and os.path.isfile(name)


@lru_cache(maxsize=256)
def _read(path: str, stamp: int) -> "tuple[Outline, list[list[Statement]], set[int]]":
    """Also gives its runs of statements, and the lines that have a part in several runs."""
    from gputest._coverage import _statements  # late, since it loads the core

    outline = _statements.outline(path)
    basic_blocks = defaultdict(list)
    for statement in outline.statements:
        basic_blocks[statement.basic_block].append(statement)
    parts = Counter(
        line
        for line, _ in {
            (i, statement.basic_block) for statement in outline.statements for i in statement.lines
        }
    )
    return (
        outline,
        list(basic_blocks.values()),
        {line for line, count in parts.items() if count > 1},
    )


@lru_cache(maxsize=256)
def _replay_code(
    path: str, stamp: int, locations: frozenset[Location], has_finished: bool
) -> CodeType:
    """A statement that left no instruction has run if the next in its run has; or else the last.

    A line past the end is always included, so that a file in which nothing ran is listed too.
    """
    outline, basic_blocks, shared = _read(path, stamp)
    # What stands at the brace of `} else if (x) {` ends the block above.
    kept = [
        location
        for location in locations
        if location[2] > outline.closing_columns.get(location[1], -1)
    ]
    with_code, reached = {line for _, line, _ in kept}, {line for ran, line, _ in kept if ran}
    lines = set()
    for basic_block in basic_blocks:
        results = [
            not reached.isdisjoint(set(statement.lines) - shared)
            for statement in basic_block
            if with_code & {*statement.lines}
        ]
        has_run = has_finished and results[-1:] == [True]
        for statement in reversed(basic_block):
            has_code = not with_code.isdisjoint(statement.lines)
            has_run = results.pop() if has_code else has_run
            if not reached.isdisjoint(statement.lines) if has_code else has_run:
                lines.add(statement.lines[0])
    text = "\n".join("ran = 1" * (line in lines) for line in range(1, outline.length + 1))
    return compile(f"{text}\nran = 1", path, "exec")


class Recorder:
    def __init__(self, is_active: Callable[[], bool]) -> None:
        self.is_active = is_active
        self.files: set[str] = set()  # the real paths of those that have been compiled

    def _report(self, path: str, locations: Iterable[Location], has_finished: bool) -> None:
        if _is_file(path):
            self.files.add(path := os.path.realpath(path))
            exec(
                _replay_code(path, os.stat(path).st_mtime_ns, frozenset(locations), has_finished),
                {},
            )

    def add_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._report(path, (), False)

    def add_lines(self, text: str, has_finished: bool) -> None:
        """`text` is the core's. A call that has not finished was stopped by a finding."""
        locations = defaultdict(list)
        for ran, line, column, path in re.findall(r"^([01]):(\d+):(\d+):(.*)", text, re.MULTILINE):
            locations[path].append((int(ran), int(line), int(column)))
        for path, in_file in locations.items():
            self._report(path, in_file, has_finished)
