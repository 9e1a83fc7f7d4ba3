"""Which of a project's files a source includes. It does not evaluate conditions."""

import os
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from gputest import _core
from gputest._compile._commands import Command

# A folder with one of these is the toolkit's, the system's or PyTorch's.
_FOREIGN = "cuda_runtime_api.h", "cuda/std/version", "stdc-predef.h", "ATen/ops/add.h"


class Include(NamedTuple):
    name: str
    is_quoted: bool
    is_certain: bool  # it is under no condition but an include guard


@lru_cache(maxsize=1 << 12)
def _listed_in(text: str) -> list[Include]:
    directives = [words for words in _core.list_directives(text) if len(words) > 0]
    found, depth = [], 0
    for (keyword, *rest), following in zip(directives, [*directives[1:], []], strict=False):
        is_guard = not depth and keyword == "ifndef" and following[:2] == ["define", *rest[:1]]
        depth = max(depth + (keyword.startswith("if") and not is_guard) - (keyword == "endif"), 0)
        if keyword == "include" and rest and rest[0][0] in '"<':
            found.append(Include(rest[0][1:-1], rest[0][0] == '"', not depth))
    return found


def stamp(path: str) -> str:
    """Any edit changes it."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"


class Includes:
    """It reads each file once. Paths in its results are real ones."""

    listed_in = staticmethod(_listed_in)

    def __init__(self) -> None:
        self.stamps: dict[str, str] = {}  # of the files that have been read
        self.text = cache(self._read)
        self._real_file = cache(lambda path: os.path.realpath(path) if os.path.isfile(path) else "")
        self._is_foreign = cache(lambda f: any(self._real_file(f"{f}/{n}") for n in _FOREIGN))
        self._included_by = cache(self._find_all)

    def _read(self, path: str) -> str:
        self.stamps[path] = stamp(path)
        try:
            return _core.read_source(path)
        except OSError:
            return ""

    def find(self, name: str, folders: tuple[str, ...]) -> str | None:
        paths = (os.path.join(f, name) for f in folders if not self._is_foreign(f))
        return next(filter(None, map(self._real_file, paths)), None)

    def _find_all(self, path: str, folders: tuple[str, ...], only_certain: bool) -> list[str]:
        beside = (os.path.dirname(path), *folders)
        listed = _listed_in(self.text(self._real_file(path)))
        wanted = (each for each in listed if each.is_certain or not only_certain)
        found = (self.find(each.name, beside if each.is_quoted else folders) for each in wanted)
        return list(filter(None, found))

    def closure(self, source: str, command: Command, only_certain: bool = False) -> list[str]:
        """The source, and all that it includes."""
        folders = (*command.quote_folders, *command.folders, *command.system_folders)
        first = (name for option, name in pairwise(command.others) if option == "-include")
        found = (self.find(name, ("/", *folders)) for name in first)
        files = [source, *filter(None, found)]
        seen = set(files)
        for file in files:
            added = [
                path for path in self._included_by(file, folders, only_certain) if path not in seen
            ]
            seen.update(added)
            files += dict.fromkeys(added)
        return [self._real_file(source), *files[1:]]
