"""Turns what the user calls a source into the core's snapshot of it."""

import os
import re
import shlex
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from gputest import _core
from gputest._errors import ArgumentError, CompileError

Path = str | os.PathLike[str]
Source = Path | bytes
Folders = tuple[str, ...]
Define = tuple[str, str, bool]  # name, value, and whether it is a constexpr int

_BOOLS = bool, np.bool_
PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def caller() -> tuple[FrameType, int]:
    """The user's innermost frame, and the `stacklevel` that reaches it from our caller."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame, level = frame.f_back, level + 1
    return frame, level


def search_folders() -> Folders:
    """Where a relative path is looked for: the working folder, then beside the calling file."""
    try:
        working = os.getcwd()
    except FileNotFoundError:
        working = None
    file = caller()[0].f_globals.get("__file__")
    return _folders(working, file if isinstance(file, str) else None)


@lru_cache
def _folders(working: str | None, file: str | None) -> Folders:
    folders = () if working is None else (working,)
    return folders if file is None else (*folders, os.path.dirname(os.path.join(*folders, file)))


@lru_cache
def _joined(name: str, folders: Folders) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.join(folder, name) for folder in folders or [""]))


def _candidates(path: Path, folders: Folders) -> tuple[str, ...]:
    name = os.fsdecode(path)
    return _joined(os.path.expanduser(name) if name.startswith("~") else name, folders)


def _unique_file(candidates: Sequence[str], error: type[Exception]) -> str | None:
    found = list(filter(os.path.isfile, candidates))
    if len(found) > 1 and not os.path.samefile(*found):
        raise error(
            f"the relative path could mean {found[0]}, by the working folder, or {found[1]}, by "
            "the calling file. Give a full path, or remove one"
        )
    return found[0] if found else None


def locate(source: object, folders: Folders, label: str) -> tuple[str, bytes | None]:
    """(path, None) for a file, and (label, text) for text."""
    if isinstance(source, bytes):
        return label, source
    if not isinstance(source, (str, os.PathLike)):
        raise ArgumentError(f"a source is CUDA text or a path, not a {type(source).__name__}")
    candidates = () if isinstance(source, str) and "\n" in source else _candidates(source, folders)
    if path := _unique_file(candidates, CompileError):
        return path, None
    if isinstance(source, str) and (not source.strip() or any(c in source for c in "\n;{}#")):
        return label, source.encode(errors="replace")
    raise CompileError(f"there is no source file {' or '.join(candidates)}")


def macro_value(value: object) -> str:
    if value is None or isinstance(value, _BOOLS):
        return "1" if value is None or value else "0"
    return str(value)


def macros(defines: object) -> list[Define]:
    if defines is None:
        return []
    if not isinstance(defines, Mapping):
        raise ArgumentError(f"defines is a dict such as {{'N': 4}}, not {defines!r}")
    return [(str(name), macro_value(value), False) for name, value in defines.items()]


def strings(values: Any, what: str) -> list[str]:
    """A list of names or paths. One may be given alone."""
    if values is None:
        return []
    many = isinstance(values, Iterable) and not isinstance(values, str)
    items = list(values) if many else [values]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise ArgumentError(f"{what} is a list of strings, not {values!r}")
    return [os.fsdecode(item) for item in items]


def _words(options: object) -> list[str]:
    if not isinstance(options, str):
        return strings(options, "options")
    try:
        return shlex.split(options)
    except ValueError as error:
        raise ArgumentError(
            f"cannot split the options {options!r} ({error}): pass a list"
        ) from None


def option_words(options: object) -> list[str]:
    """Includes the options that nvcc takes from the environment, so that NVRTC gets them too."""
    before, after = _core.read_environment(("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"))
    words = _words(options)
    return [*_words(before), *words, *_words(after)] if before or after else words


def library_options(libraries: object, folders: Folders) -> list[str]:
    options = []
    for library in strings(libraries, "libraries"):
        paths = _candidates(library, folders)
        is_path = os.sep in library or re.search(r"\.(a|so(\.\d+)*)$", library)
        found = _unique_file(paths, ArgumentError) if is_path else library.removeprefix("-l")
        if not found:
            raise ArgumentError(
                f"there is no library {' or '.join(paths)}. Give a path, or a name such as 'cublas'"
            )
        options.append(f"--library={os.path.abspath(found) if is_path else found}")
    return options


def database_path(path: object, folders: Folders) -> str:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise ArgumentError(
            f"compile_commands is the path of a compile_commands.json or its folder, not {path!r}"
        )
    places = [os.path.abspath(place) for place in _candidates(path, folders)]
    files = [os.path.join(p, "compile_commands.json") if os.path.isdir(p) else p for p in places]
    return _unique_file(files, ArgumentError) or files[0]


class Request(NamedTuple):
    """What the user asks to have compiled."""

    sources: Sequence[tuple[str, bytes | None]]
    defines: Sequence[Define]
    options: Sequence[str]
    include_dirs: Sequence[str]
    folders: Folders

    @property
    def headers(self) -> list[list[str]]:
        """The places where each of `include_dirs` may be."""
        return [list(_candidates(folder, self.folders)) for folder in self.include_dirs]
