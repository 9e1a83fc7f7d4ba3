"""Which of a project's files a source includes. Conditions are ignored, so it may name too many."""

import os
from functools import cache, lru_cache
from itertools import pairwise

from gputest import _core
from gputest._compile._commands import Command

# A folder with one of these is the toolkit's, the system's or PyTorch's.
_FOREIGN = "cuda_runtime_api.h", "cuda/std/version", "stdc-predef.h", "ATen/ops/add.h"


@lru_cache(maxsize=1 << 12)
def _listed_in(text: str) -> tuple[tuple[str, bool], ...]:
    names = (d[1] for d in _core.list_directives(text) if d[:1] == ["include"] and len(d) > 1)
    return tuple((name[1:-1], name[0] == '"') for name in names if name[0] in '"<')


def _read(path: str) -> str:
    try:
        return _core.read_source(path)
    except OSError:
        return ""


class Includes:
    """It reads each file once. Paths in its results are real ones."""

    listed_in = staticmethod(_listed_in)  # each name, and whether it is in quotes

    def __init__(self) -> None:
        self.text = cache(_read)
        self._real_file = cache(lambda path: os.path.realpath(path) if os.path.isfile(path) else "")
        self._is_foreign = cache(lambda f: any(self._real_file(f"{f}/{n}") for n in _FOREIGN))
        self._included_by = cache(self._find_all)

    def find(self, name: str, folders: tuple[str, ...]) -> str | None:
        paths = (os.path.join(f, name) for f in folders if not self._is_foreign(f))
        return next(filter(None, map(self._real_file, paths)), None)

    def _find_all(self, path: str, folders: tuple[str, ...]) -> list[str]:
        beside = (os.path.dirname(path), *folders)
        listed = _listed_in(self.text(path))
        found = (self.find(name, beside if is_quoted else folders) for name, is_quoted in listed)
        return list(filter(None, found))

    def closure(self, source: str, command: Command) -> list[str]:
        """The source, and all that it includes."""
        folders = (*command.folders, *command.system_folders)
        first = (name for option, name in pairwise(command.others) if option == "-include")
        found = (self.find(name, ("/", *folders)) for name in first)
        files = [os.path.realpath(source), *filter(None, found)]
        seen = set(files)
        for file in files:
            added = [path for path in self._included_by(file, folders) if path not in seen]
            seen.update(added)
            files += dict.fromkeys(added)
        return files
