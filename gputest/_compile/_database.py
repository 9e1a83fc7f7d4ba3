"""A compilation database, and which of its commands applies to a source."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from gputest import _harness
from gputest._compile import _commands, _includes
from gputest._compile._commands import Command, Language
from gputest._compile._includes import Includes
from gputest._errors import ArgumentError

_NOT_IN_PATHS = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")
_HOW_TO_MAKE = "CMake writes one if it is run with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON"


def target_of(path: str) -> str:
    """The folder in which CMake or Meson keeps the objects of this one's target; or ""."""
    found = re.match(r".*\.(dir|p)(?=/)", path)
    return found[0] if found else ""


@dataclass(eq=False)
class Entry:
    file: str
    directory: str
    words: str | list[str]

    @cached_property
    def real_file(self) -> str:
        return os.path.realpath(self.file)

    @cached_property
    def command(self) -> Command:
        words = self.words
        split = (
            _commands.split(words, f"the command for {self.file}")
            if isinstance(words, str)
            else words
        )
        return _commands.read(split or [""], self.directory, self.file)

    @cached_property
    def target(self) -> str:
        return target_of(os.path.normpath(self.command.output))


def _is_entry(item: object) -> bool:
    if not isinstance(item, dict):
        return False
    words = item.get("arguments", [item.get("command")])
    texts = [item.get("directory"), item.get("file"), *words] if isinstance(words, list) else [None]
    return all(isinstance(text, str) and not _NOT_IN_PATHS.search(text) for text in texts)


@lru_cache(maxsize=4)
def _parse(contents: bytes, path: str) -> list[tuple[str, str, str | list[str]]]:
    try:
        items = json.loads(contents)
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(items, list):
        raise ArgumentError(f"{path} is not a compilation database, which is a list of commands")
    entries = []
    for number, item in enumerate(items, 1):
        if not _is_entry(item):
            raise ArgumentError(
                f'entry {number} of {path} needs a "directory", a "file", and a "command" or a '
                'list of "arguments"'
            )
        directory = os.path.join(os.path.dirname(path), _harness.relocate(item["directory"]))
        file = os.path.join(directory, _harness.relocate(item["file"]))
        file = tidy if os.path.exists(tidy := os.path.normpath(file)) else file
        entries.append((file, directory, item.get("arguments", item.get("command"))))
    return entries


def _stem(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


class Database:
    """It remembers what it has read from the project's files, so it lasts for one module."""

    def __init__(self, path: str) -> None:
        self.path = path
        if not os.path.isfile(self.path):
            raise ArgumentError(f"there is no compilation database {self.path}. {_HOW_TO_MAKE}")
        self.includes = Includes()
        self.includes.stamps[path] = _includes.stamp(path)
        try:
            contents = Path(self.path).read_bytes()
        except OSError as error:
            raise ArgumentError(f"cannot read {self.path}: {error.strerror}") from None
        self._entries = [Entry(*fields) for fields in _parse(contents, self.path)]

    def usable(self, entries: list[Entry] | None = None) -> Iterator[Entry]:
        """Those in C, C++ or CUDA whose files exist. One whose command is broken is left out."""
        for entry in self._entries if entries is None else entries:
            try:
                if os.path.isfile(entry.file) and entry.command.language is not None:
                    yield entry
            except ArgumentError:
                continue

    def entries_of(self, path: str) -> list[Entry]:
        real = os.path.realpath(path)
        names = os.path.basename(path), os.path.basename(real)
        named = (e for e in self._entries if os.path.basename(e.file) in names)
        return [e for e in named if e.real_file == real and e.command.language is not None]

    def includers_of(self, header: str) -> Iterator[Entry]:
        """The sources that include it, in CUDA first, and of those the one of its name. Any that
        includes it only under a condition comes after all that."""
        real = os.path.realpath(header)

        def distance(entry: Entry) -> tuple[bool, bool, bool]:
            is_beside = os.path.dirname(entry.file) == os.path.dirname(header)
            is_cuda = entry.file.endswith(".cu")
            return not is_cuda, _stem(entry.file) != _stem(header), not is_beside

        conditional = []
        for entry in self.usable(sorted(self._entries, key=distance)):
            if real in self.includes.closure(entry.file, entry.command, only_certain=True):
                yield entry
            elif real in self.includes.closure(entry.file, entry.command):
                conditional.append(entry)
        yield from conditional

    def included_by(self, text: str, folders: tuple[str, ...]) -> Iterator[str]:
        """The project's files that a test's own source includes. `folders` are its own."""
        if listed := self.includes.listed_in(text):
            searched = dict.fromkeys(f for entry in self.usable() for f in entry.command.folders)
            places = ((*(folders if each.is_quoted else ()), *searched) for each in listed)
            yield from filter(None, map(self.includes.find, (each.name for each in listed), places))

    def parts_of(self, entry: Entry) -> list[Entry]:
        """The other sources that its file includes, each with its command."""
        included = self.includes.closure(entry.file, entry.command)[1:]
        return [
            replace(entry, file=f) for f in included if os.path.splitext(f)[1] in _commands.ENDINGS
        ]

    def namesake_of(self, path: str) -> str | None:
        """A file of the same name in a folder of the same name, as in another checkout."""
        ending = os.sep.join(("", *Path(path).parts[-2:]))
        return next(
            (
                e.file
                for e in self._entries
                if e.file.endswith(ending) and e.real_file != os.path.realpath(path)
            ),
            None,
        )

    def first_in_cuda(self, targets: set[str]) -> Entry | None:
        """Of one of these targets, if any of them has CUDA in it."""
        likely = [e for e in self._entries if e.file.endswith(".cu")] or self._entries
        in_cuda = [e for e in self.usable(likely) if e.command.language is Language.CUDA]
        return min(in_cuda, key=lambda entry: entry.target not in targets, default=None)
