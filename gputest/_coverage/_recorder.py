"""Reports to coverage.py which CUDA lines have run.

coverage.py traces only Python. So each report executes Python code that has the CUDA file's name
and line numbers, and coverage.py's settings, contexts and subprocesses work as for any code.
"""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import lru_cache
from types import CodeType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gputest._coverage._statements import Outline, Statement

Location = tuple[int, int, int]  # of an instruction: whether it ran, its line and its column
Lines = frozenset[int]


@lru_cache(maxsize=256)
def _read(path: str, stamp: int) -> "tuple[Outline, list[list[Statement]], set[int]]":
    """A file's outline, its basic blocks, and the lines that several basic blocks share."""
    from gputest._coverage import _statements  # imported late, since it loads the core

    outline = _statements.outline(path)
    blocks, blocks_on_line = defaultdict(list), defaultdict(set)
    for statement in outline.statements:
        blocks[statement.basic_block].append(statement)
        for line in statement.lines:
            blocks_on_line[line].add(statement.basic_block)
    shared = {line for line, numbers in blocks_on_line.items() if len(numbers) > 1}
    return outline, list(blocks.values()), shared


@lru_cache(maxsize=256)
def _lines_run(path: str, stamp: int, found: frozenset[Location], has_finished: bool) -> Lines:
    """The first lines of the statements that ran.

    A statement that compiled to no instruction has run if the next one in its basic block has. At
    the end of the block it follows the previous one, unless the launch was stopped.
    """
    outline, blocks, shared = _read(path, stamp)
    # An instruction at the first brace of `} else if (x) {` belongs to the block above.
    kept = [(ran, i) for ran, i, column in found if column > outline.closing_columns.get(i, -1)]
    with_code, reached = {line for _, line in kept}, {line for ran, line in kept if ran}
    certain, lines = reached - shared, set()
    for block in blocks:
        compiled = [each.lines for each in block if with_code.intersection(each.lines)]
        has_next_run = has_finished and compiled and certain.intersection(compiled[-1])
        for statement in reversed(block):
            has_run = has_next_run
            if with_code.intersection(statement.lines):
                has_run = reached.intersection(statement.lines)
                has_next_run = certain.intersection(statement.lines)
            if has_run:
                lines.add(statement.lines[0])
    # The line past the end makes coverage.py list even a file in which nothing ran.
    return frozenset({*lines, outline.length + 1})


@lru_cache(maxsize=256)
def _replay_code(path: str, lines: Lines) -> CodeType:
    """Python code that has the file's name, and executes these lines."""
    text = "\n".join("ran = 1" * (line in lines) for line in range(1, max(lines) + 1))
    return compile(text, path, "exec")


class Recorder:
    def __init__(self, is_active: Callable[[], bool]) -> None:
        self.is_active = is_active
        self.files: dict[str, Lines] = {}  # by each compiled file's real path, the lines that ran

    def replay(self, path: str, lines: Lines) -> None:
        self.files[path] = self.files.get(path, lines) | lines
        exec(_replay_code(path, lines), {})

    def _report(self, path: str, locations: Iterable[Location], has_finished: bool) -> None:
        if os.path.isabs(path) and os.path.isfile(path):  # a source given as text has only a label
            path = os.path.realpath(path)
            stamp = os.stat(path).st_mtime_ns
            self.replay(path, _lines_run(path, stamp, frozenset(locations), has_finished))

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
