"""The coverage.py plugin. With `plugins = gputest.coverage`, reports include CUDA source.

Every measured process loads it. The core brings in NumPy, so it is imported only when needed.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import coverage
from coverage.exceptions import ConfigError, NoSource

from gputest import _harness, _project_files
from gputest._coverage._recorder import Recorder

__all__ = ["coverage_init"]

_SUFFIXES = ".cu", ".cuh"
_PACKAGE = os.path.dirname(os.path.realpath(__file__)) + os.sep
_EXCLUSION = re.compile(r"/[/*].*\bpragma[:\s]?\s*no\s*cover\b", re.IGNORECASE)
_STYLES = {"comment": "com", "keyword": "key", "string": "str", "number": "num"}


def coverage_init(registry: Any, options: object) -> None:
    """coverage.py calls this."""
    _harness.recorder = _harness.recorder or Recorder(lambda: bool(coverage.Coverage.current()))
    registry.add_file_tracer(plugin := _Plugin(_harness.recorder))
    registry.add_configurer(plugin)


class _Plugin(coverage.CoveragePlugin):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def configure(self, config: Any) -> None:
        """The default core from Python 3.14 on, sys.monitoring, ignores file tracers."""
        with suppress(ConfigError):  # the option is new in coverage.py 7.9
            if config.get_option("run:core") in (None, "sysmon"):
                config.set_option("run:core", "ctrace")

    def file_tracer(self, filename: str) -> coverage.FileTracer | None:
        return _Tracer(filename) if filename in self._recorder.files else None

    def file_reporter(self, filename: str) -> coverage.FileReporter:
        return _Reporter(filename)

    def find_executable_files(self, src_dir: str) -> Iterator[str]:
        return (p for p in _project_files.find(src_dir, _SUFFIXES) if not p.startswith(_PACKAGE))


class _Tracer(coverage.FileTracer):
    def __init__(self, filename: str) -> None:
        self._filename = filename

    def source_filename(self) -> str:
        return self._filename


class _Reporter(coverage.FileReporter):
    def source(self) -> str:
        from gputest import _core

        try:
            return _core.read_source(self.filename)
        except OSError as error:
            raise NoSource(f"No source for code: {self.filename!r}: {error.strerror}") from None

    @cached_property
    def _lines(self) -> tuple[set[int], set[int]]:
        """The lines to cover, and those that `pragma: no cover` excludes, with their blocks."""
        from gputest._coverage import _statements

        numbered = enumerate(self.source().split("\n"), 1)
        marked = [line for line, text in numbered if _EXCLUSION.search(text)]
        outline = _statements.outline(self.filename)
        left_out = {
            i for line in marked for i in (line, *range(line, outline.block_ends.get(line, line)))
        }
        excluded = {
            statement.lines[0] for statement in outline.statements if statement.lines[0] in left_out
        }
        return {statement.lines[0] for statement in outline.statements} - excluded, excluded

    def lines(self) -> set[int]:
        return self._lines[0]

    def excluded_lines(self) -> set[int]:
        return self._lines[1]

    def translate_lines(self, lines: Iterable[int]) -> set[int]:
        return self.lines().intersection(lines)

    def translate_arcs(self, arcs: Iterable[tuple[int, int]]) -> set[tuple[int, int]]:
        return set()

    def source_token_lines(self) -> Iterator[list[tuple[str, str]]]:
        from gputest._notebook import _highlight

        for line in _highlight.lines(self.source()):
            yield [(_STYLES.get(kind, "txt"), text) for kind, text in line]
