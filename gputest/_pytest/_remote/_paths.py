"""Translates paths between the controller's folders and a worker's copies of them."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

Folders = dict[str, str]  # for a folder on one side, its path on the other

_AFTER_A_PATH = re.compile(r"[^\w/-]|$")
_LONGEST_PATH = 1024


def inverse(folders: Folders) -> Folders:
    return {there: here for here, there in folders.items()}


def translate(path: str | Path, folders: Folders) -> str | None:
    """The innermost folder that holds the path decides. None if no folder does."""
    for folder in Path(path), *Path(path).parents:
        if str(folder) in folders:
            return str(folders[str(folder)] / Path(path).relative_to(folder))
    return None


def translate_text(text: str, folders: Folders, is_wanted: Callable[[str], bool]) -> str:
    """Text does not show where a path ends, so `is_wanted` is asked about each possible end."""

    def replace(match: re.Match[str]) -> str:
        rest = text[match.end() : match.end() + _LONGEST_PATH].partition("\n")[0]
        paths = (match[0] + rest[: end.start()] for end in _AFTER_A_PATH.finditer(rest))
        return folders[match[0]] if any(map(is_wanted, paths)) else match[0]

    names = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.-])(?:{names})(?=/)", replace, text) if folders else text


def translate_argument(argument: str, folders: Folders, start: Path, start_there: str) -> str:
    """One of pytest's arguments, which may be a path, a test's id or `--option=PATH`."""
    option = match[0] if (match := re.match(r"-[\w-]+=", argument)) else ""
    path, separator, test = argument.removeprefix(option).partition("::")
    if not (os.path.isabs(path) or (path and os.path.exists(start / path))):
        return argument
    spellings = os.path.abspath(start / path), os.path.realpath(start / path)
    there = next(filter(None, (translate(each, folders) for each in spellings)), None)
    if there is None or there == os.path.normpath(os.path.join(start_there, path)):
        return argument
    return option + there + separator + test


def relocate(copies: Folders, word: str) -> str:
    """A word of a compile command, with the worker's copy of each path in it that has one."""

    def replace(match: re.Match[str]) -> str:
        there = translate(match[0], copies)
        return there + "/" * match[0].endswith("/") if there and os.path.exists(there) else match[0]

    return re.sub(r'/[^,"]*', replace, word)


def digest(path: str) -> str | None:
    try:
        return hashlib.sha256(Path(path).read_bytes()).hexdigest()
    except OSError:
        return None
