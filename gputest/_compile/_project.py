"""A module's sources as part of a project: each with its command, and the files that they need."""

import os
import re
import shutil
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from gputest import _core, _toolkit
from gputest._compile import _commands, _definitions, _sources
from gputest._compile._commands import Command, Language
from gputest._compile._database import Database, Entry
from gputest._compile._definitions import Name
from gputest._compile._targets import Targets
from gputest._errors import ArgumentError

_Item = TypeVar("_Item")

_MAIN = Name("", "main")
_ARCHITECTURE = re.compile(r"(-arch|-gencode|--gpu-architecture|--generate-code)\b")


def all_least(items: Sequence[_Item], key: Callable[[_Item], Any]) -> list[_Item]:
    """Like `min`, but with every item that ties. A key can be costly, so a lone item gets none."""
    if len(items) < 2:
        return [*items]
    keys = [key(item) for item in items]
    least = min(keys)
    return [item for item, each in zip(items, keys, strict=True) if each == least]


def _flags(command: Command) -> set[str]:
    """CMake defines a macro for each shared library, which only chooses what it exports."""
    macros = (f"-D{name}={value}" for name, value in command.defines.items())
    flags = {*macros, *command.options, *command.architectures}
    return {flag for flag in flags if not flag.endswith("_EXPORTS=1")}


def _most_like(entries: Sequence[Entry], flags: set[str]) -> list[Entry]:
    """Those that have the most of the flags, with any in CUDA first."""
    if len(entries) < 2:
        return [*entries]
    best = all_least(entries, lambda entry: -len(_flags(entry.command) & flags))
    return sorted(best, key=lambda entry: entry.command.language is not Language.CUDA)


class Project:
    def __init__(self, database: Database, request: _sources.Request) -> None:
        self.database = database
        self._request = request
        self._users_flags = {*request.options, *(f"{word}=1" for word in request.options)}
        self._users_flags |= {f"-D{name}={value}" for name, value, _ in request.defines}
        self.entries: list[Entry | None] = []  # whose command each source has, or borrows
        self._commands: list[Command | None] = []
        for label, text in request.sources:
            self._add(label, text)
        self.targets = Targets(database, {entry.target for entry in self.entries if entry} - {""})

    def _warn_of_choice(self, ways: list[Entry]) -> None:
        """The first of these commands for one file has been taken."""
        first = ways[0].command
        differences = {flag for way in ways for flag in _flags(way.command) ^ _flags(first)}
        if macros := sorted(flag for flag in differences if flag.startswith("-D")):
            warnings.warn(
                f"{self.database.path} builds {ways[0].file} in {len(ways)} ways, which differ in "
                f"{' '.join(macros)}. This module has it as {first.output or 'the first'} does. "
                "To choose, pass one of those macros in defines",
                stacklevel=_sources.caller()[1],
            )

    def _entry_for(self, path: str) -> Entry | None:
        """Its own or an includer's. Among several, the user's macros and options choose."""
        entries = self.database.entries_of(path)
        includers = self.database.includers_of(path)
        if not entries and self._users_flags:
            entries = [*includers]
        elif not entries and (first := next(includers, None)):
            entries = self.database.entries_of(first.file)
        best = _most_like(entries, self._users_flags)
        if best:
            self._warn_of_choice([entry for entry in best if entry.file == best[0].file])
        return next(iter(best), None)

    def _add(self, label: str, text: bytes | None) -> None:
        database = self.database
        entry = self._entry_for(label) if text is None else None
        command = entry.command if entry else None
        if not entry:
            folders = self._request.folders if text is not None else (os.path.dirname(label),)
            source = (
                database.includes.text(label) if text is None else text.decode(errors="replace")
            )
            entry = next(
                filter(None, map(self._entry_for, database.included_by(source, folders))), None
            )
            language = _commands.ENDINGS.get(os.path.splitext(label)[1], Language.CUDA)
            command = replace(entry.command, language=language) if entry else None
        if text is None and not entry and (other := database.namesake_of(label)):
            raise ArgumentError(
                f"{database.path} has no command for {label}, but one for {other}. If that is "
                "another copy of the project, configure this one"
            )
        self.entries.append(entry)
        self._commands.append(command)

    @cached_property
    def _cuda_commands(self) -> list[Command]:
        """Those of the sources; or if none is in CUDA, that of a file which they may need."""
        commands = (entry.command for entry in self.entries if entry)
        own = [command for command in commands if command.language is Language.CUDA]
        other = None if own else self.database.first_in_cuda(self.targets.own)
        return [other.command] if other else own

    def toolkit(self) -> _toolkit.Toolkit:
        """The project's own, if it is on this machine."""
        nvcc = next((c.compiler for c in self._cuda_commands if c.is_nvcc), "")
        path = shutil.which(nvcc)
        return (path and _toolkit.toolkit_of(Path(path))) or _toolkit.toolkit()

    def _other_entries(self) -> Iterator[Entry]:
        """A unity build's file that includes one of the sources stands for its other parts."""
        given = {os.path.realpath(label) for label, text in self._request.sources if text is None}
        wholes = {entry.real_file for entry in self.entries if entry} - given
        for entry in self.database.usable():
            parts = self.database.parts_of(entry) if entry.real_file in wholes else []
            has_given = any(part.real_file in given for part in parts)
            yield from (
                each for each in (parts if has_given else [entry]) if each.real_file not in given
            )

    @cached_property
    def _ways(self) -> dict[str, list[Entry]]:
        """The commands for each other file that are nearest the sources, and most like theirs."""
        files: dict[str, list[Entry]] = {}
        for entry in self._other_entries():
            files.setdefault(entry.real_file, []).append(entry)
        flags = self._users_flags.union(*(_flags(each) for each in self._commands if each))
        ways = {}
        for entries in files.values():
            nearest = all_least(entries, lambda entry: self.targets.distance(entry.target))
            best = _most_like(nearest, flags)
            ways[best[0].file] = best
        return ways

    @cached_property
    def others(self) -> dict[str, Entry]:
        """The database's other files, in its order."""
        return {file: ways[0] for file, ways in self._ways.items()}

    def warn_of_choices(self, files: Iterable[str]) -> None:
        for file in sorted(files):
            self._warn_of_choice(self._ways[file])

    def distance(self, file: str) -> int:
        return self.targets.distance(self.others[file].target)

    def definers(self, names: set[Name], among: Iterable[str]) -> dict[Name, list[str]]:
        return _definitions.find(self.database, names, (self.others[file] for file in among))

    @cached_property
    def _mains(self) -> list[str]:
        return self.definers({_MAIN}, self.others).get(_MAIN, [])

    def is_of_program(self, file: str) -> bool:
        target = self.others[file].target
        return any(
            main == file or (target and self.others[main].target == target) for main in self._mains
        )

    def _implementers(self, header: str) -> Iterator[str]:
        """For each function that it declares, the one file that includes it and defines that."""
        includes, real = self.database.includes, os.path.realpath(header)
        names = {
            Name(None, each.own) for each in _definitions.outline_of(includes.text(header)).declared
        }
        includers = [
            file
            for file, entry in self.others.items()
            if real in includes.closure(entry.file, entry.command)
            and (self.distance(file) == 0 or not self.is_of_program(file))
        ]
        for files in self.definers(names, includers).values():
            nearest = all_least(files, self.distance)
            yield from nearest if len(nearest) == 1 else ()

    def _uses_googletest(self, path: str, command: Command) -> bool:
        includes = self.database.includes
        listed = (
            includes.listed_in(includes.text(file)) for file in includes.closure(path, command)
        )
        return any(each.name.startswith(("gtest/", "gmock/")) for names in listed for each in names)

    @cached_property
    def companions(self) -> list[str]:
        """Files whose functions count as the module's own, though no symbol may lead to them: those
        that implement a header, and the main of a GoogleTest program."""
        pairs = zip(self._request.sources, self.entries, strict=True)
        given = [
            replace(entry, file=label) for (label, text), entry in pairs if entry and text is None
        ]
        headers = (each.file for each in given if _definitions.is_header(each.file))
        files = {file for header in headers for file in self._implementers(header)}
        is_suite = any(self._uses_googletest(each.file, each.command) for each in given)
        if is_suite and not _definitions.find(self.database, {_MAIN}, given):
            linked = (file for file in self._mains if self.distance(file) < 2)
            files.update(sorted(linked, key=self.distance)[:1])
        return sorted(files)

    def load(
        self,
        companions: Sequence[str] = (),
        needed: Sequence[str] = (),
        linking: Sequence[str] = (),
        earlier: "_core.Snapshot | None" = None,
    ) -> "_core.Snapshot":
        """The sources, and then these other files of the database. `linking` has more options."""
        request = self._request
        added = [*companions, *needed]
        sources = [*request.sources, *((file, None) for file in added)]
        commands = [*self._commands, *(self.others[file].command for file in added)]
        flags = [
            c and (c.language, [(*macro, False) for macro in c.defines.items()], c.options)
            for c in commands
        ]
        distinct = [each for i, each in enumerate(flags) if each not in flags[:i]]
        units = [
            (*source, distinct.index(own), i >= len(sources) - len(needed))
            for i, (source, own) in enumerate(zip(sources, flags, strict=True))
        ]
        options = [*request.options, *linking]
        options += [word for command in self._commands if command for word in command.libraries]
        if not any(map(_ARCHITECTURE.match, options)):
            options += [word for command in self._cuda_commands for word in command.architectures]
        return _core.load_snapshot(
            units,
            list(request.defines),
            options,
            request.headers,
            list(request.folders),
            distinct,
            earlier,
        )


def find(path: str, request: _sources.Request, is_required: bool) -> Project | None:
    """None if the sources have nothing to do with the project, as a test's own kernel may not."""
    project = Project(Database(path), request)
    files = [label for label, text in request.sources if text is None]
    if is_required and len(files) == len(request.sources) and not any(project.entries):
        raise ArgumentError(
            f"{project.database.path} has no command for {' or '.join(files)}, nor for a file "
            "that includes it. Add it to the project and configure that again, or pass "
            "compile_commands=None"
        )
    return project if is_required or any(project.entries) else None
