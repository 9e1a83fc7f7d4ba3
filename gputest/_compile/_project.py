"""A module's sources as part of a project: each with its command, and the files that they need."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from gputest import _core, _toolkit
from gputest._compile import _commands, _definitions, _sources
from gputest._compile._commands import Command, Language
from gputest._compile._database import Database, Entry
from gputest._compile._definitions import Name
from gputest._compile._link_commands import LinkCommand
from gputest._errors import ArgumentError

MAIN = Name("", "main")
_UNRELATED = 2
_ARCHITECTURE = re.compile(r"(-arch|-gencode|--gpu-architecture|--generate-code)\b")


def _flags(command: Command) -> set[str]:
    """CMake defines a macro for each shared library, which only chooses what it exports."""
    macros = (f"-D{name}={value}" for name, value in command.defines.items())
    flags = {*macros, *command.options, *command.architectures}
    return {flag for flag in flags if not flag.endswith("_EXPORTS=1")}


class Project:
    def __init__(self, database: Database, request: _sources.Request) -> None:
        self.database = database
        self._request = request
        self.entries: list[Entry | None] = []  # whose command each source has, or borrows
        self._commands: list[Command | None] = []
        for label, text in request.sources:
            self._add(label, text)
        self.targets = {entry.target for entry in self.entries if entry} - {""}

    def _choose(self, path: str, entries: list[Entry]) -> Entry:
        """A file that is built in several ways is taken in the way that the user's options pick."""
        words = self._request.options
        given = {*words, *(f"{word}=1" for word in words)}
        given |= {f"-D{name}={value}" for name, value, _ in self._request.defines}
        agreement = {entry: len(_flags(entry.command) & given) for entry in entries}
        best = [entry for entry in entries if agreement[entry] == max(agreement.values())]
        chosen = min(best, key=lambda entry: entry.command.language is not Language.CUDA)
        differences = {flag for e in best for flag in _flags(e.command) ^ _flags(chosen.command)}
        if macros := sorted(flag for flag in differences if flag.startswith("-D")):
            warnings.warn(
                f"{self.database.path} builds {path} in {len(best)} ways, which differ in "
                f"{' '.join(macros)}. This module is built as {chosen.command.output or path} is. "
                "To choose, pass one of those macros in defines",
                stacklevel=_sources.caller()[1],
            )
        return chosen

    def _add(self, label: str, text: bytes | None) -> None:
        database = self.database
        own = database.entries_of(label) if text is None else []
        entry = self._choose(label, own) if own else None
        if not own and text is None:
            entry = database.user_of(label)
        command = entry.command if entry else None
        if not entry:
            folders = self._request.folders if text is not None else (os.path.dirname(label),)
            source = (
                database.includes.text(label) if text is None else text.decode(errors="replace")
            )
            entry = database.model_for(source, folders)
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
        other = None if own else self.database.first_in_cuda(self.targets)
        return [other.command] if other else own

    def toolkit(self) -> _toolkit.Toolkit:
        """The project's own, if it is on this machine."""
        nvcc = next((c.compiler for c in self._cuda_commands if c.is_nvcc), "")
        return (os.path.isabs(nvcc) and _toolkit.toolkit_of(Path(nvcc))) or _toolkit.toolkit()

    @cached_property
    def _links(self) -> list[LinkCommand]:
        return [*map(LinkCommand, {e.target: e for e in self.entries if e}.values())]

    def libraries(self) -> list[str]:
        """Options for those that the sources' targets are linked with."""
        return [option for link in self._links for option in link.libraries()]

    def distance(self, entry: Entry) -> int:
        """0 for the target of one of the sources, and 1 for a target that it is linked with."""
        if entry.target in self.targets:
            return 0
        return 1 if any(link.has(entry.target) for link in self._links) else _UNRELATED

    def _is_given(self, entry: Entry) -> bool:
        paths = (label for label, text in self._request.sources if text is None)
        return entry.real_file in map(os.path.realpath, paths)

    @cached_property
    def others(self) -> dict[str, Entry]:
        """The database's other files, each as it is built for the nearest target."""
        entries = sorted(self.database.usable(), key=self.distance)
        unique: dict[str, Entry] = {}
        for entry in entries:
            if not self._is_given(entry):
                unique.setdefault(entry.real_file, entry)
        return {entry.file: entry for entry in unique.values()}

    def definers(self, name: Name) -> list[str]:
        return [
            f
            for f, entry in self.others.items()
            if _definitions.defines(self.database, entry, name)
        ]

    def companions(self) -> Iterator[str]:
        """Files whose functions count as the module's own, though no symbol may lead to them: those
        that implement a header, and the main of a GoogleTest program."""
        includes = self.database.includes
        for (label, text), entry in zip(self._request.sources, self.entries, strict=True):
            if text is not None or not entry:
                continue
            if _definitions.is_header(label):
                includers = {e.real_file for e in self.database.includers_of(label)}
                declared = _definitions.outline_of(includes.text(label)).declared
                for name in (Name(None, own) for own in sorted(n.own for n in declared)):
                    files = [
                        f for f in self.definers(name) if self.others[f].real_file in includers
                    ]
                    yield from files if len(files) == 1 else ()
            elif entry.target and any(
                name.startswith(("gtest/", "gmock/"))
                for path in includes.closure(label, entry.command)
                for name, _ in includes.listed_in(includes.text(path))
            ):
                yield from self._main_of(entry)

    def _main_of(self, entry: Entry) -> list[str]:
        """The file of its target that has main, or else that of a library that it links."""
        if any(own and _definitions.defines(self.database, own, MAIN) for own in self.entries):
            return []
        mains = sorted(self.definers(MAIN), key=lambda file: self.distance(self.others[file]))
        return [file for file in mains if self.distance(self.others[file]) < _UNRELATED][:1]

    def load(
        self,
        companions: Sequence[str] = (),
        needed: Sequence[str] = (),
        libraries: Sequence[str] = (),
        earlier: "_core.Snapshot | None" = None,
    ) -> "_core.Snapshot":
        """The sources, and then these other files of the database. `libraries` are options."""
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
        options = [*request.options, *libraries]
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
