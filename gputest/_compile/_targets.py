"""A project's libraries and programs, and what each is linked with.

A compilation database has no link commands, but CMake and Meson write them beside it.
"""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from gputest._compile import _commands
from gputest._compile._database import Database, target_of
from gputest._errors import ArgumentError

_LIBRARY = re.compile(r"(?:.*/)?lib([^/]*?)\.(?:a|so[.\d]*)")
_NINJA_LINK = re.compile(r"^build (.*?)(?<!\$): (?!\S*DEVICE)\S*_LINKER\S*(.*)((?:\n .*)*)", re.M)


@dataclass
class _Link:
    directory: str
    output: str
    words: list[str]

    @property
    def is_archive(self) -> bool:
        return self.output.endswith(".a")

    def path(self, word: str) -> str:
        return os.path.normpath(os.path.join(self.directory, word))


def _read_makefile_link(text: str, directory: str) -> _Link | None:
    """Its first line runs the compiler or ar."""
    words = [
        *_commands.with_response_files(
            _commands.split(text.partition("\n")[0], "link.txt"), directory
        )
    ]
    outputs = (
        words[words.index("-o") + 1 :] if "-o" in words else [w for w in words if w.endswith(".a")]
    )
    return _Link(directory, outputs[0], [w for w in words if w != outputs[0]]) if outputs else None


def _read_ninja_links(text: str, directory: str) -> Iterator[tuple[str, _Link]]:
    def unescape(text: str) -> str:
        return re.sub(r"\$([ :$])", r"\1", text)

    def paths(text: str) -> list[str]:
        return [unescape(path) for path in re.findall(r"(?:\$.|\S)+", text.partition("|")[0])]

    for outputs, inputs, lines in _NINJA_LINK.findall(text):
        variables = dict(re.findall(r"^ +(\w+) = (.*)", lines, re.M))
        options = " ".join(value for name, value in variables.items() if name.startswith("LINK_"))
        words = [*paths(inputs), *_commands.split(unescape(options), "build.ninja")]
        link = _Link(directory, next(iter(paths(outputs)), ""), words)
        objects = unescape(variables.get("OBJECT_DIR", "")).strip('"') or f"{link.output}.p"
        yield target_of(link.path(objects) + "/"), link


class Targets:
    """What the link of these targets, which are `own`, would have in it."""

    def __init__(self, database: Database, own: set[str]) -> None:
        self._database = database
        self.own = own

    @cached_property
    def _links(self) -> dict[str, _Link]:
        read = self._database.includes.text
        directories = {e.target: e.directory for e in self._database.usable() if e.target}
        links: dict[str, _Link] = {}
        for target, directory in directories.items():
            with suppress(ArgumentError):
                if link := _read_makefile_link(read(f"{target}/link.txt"), directory):
                    links[target] = link
        for directory in () if links else {*directories.values()}:
            with suppress(ArgumentError):
                links.update(_read_ninja_links(read(f"{directory}/build.ninja"), directory))
        return links

    @cached_property
    def _makers(self) -> dict[str, str]:
        """The target that makes each library, by its path and by its -l option."""
        makers = {}
        for target, link in self._links.items():
            if library := _LIBRARY.fullmatch(link.output):
                makers[link.path(link.output)] = makers[f"-l{library[1]}"] = target
        return makers

    def _read_inputs(self, link: _Link) -> Iterator[tuple[bool, str]]:
        """True with each of the project's targets, and False with an option for anything else."""
        for word in (word.removeprefix("-Xlinker=") for word in link.words):
            path = word if word.startswith("-") else link.path(word)
            if target := self._makers.get(path) or (word.endswith(".o") and target_of(path)):
                yield True, target
            elif word.startswith("-L"):
                yield False, f"-L{link.path(word[2:])}"
            elif re.fullmatch(r"-l(?!ineinfo)[\w+.-]+|-Wl,--?wrap[=,]\w+(,--?wrap[=,]\w+)*", word):
                yield False, word
            elif _LIBRARY.fullmatch(path) and "/libcuda" not in path and os.path.isfile(path):
                yield False, f"--library={path}"

    @cached_property
    def _inputs(self) -> dict[str, list[tuple[bool, str]]]:
        return {target: [*self._read_inputs(link)] for target, link in self._links.items()}

    def _is_linked(self, target: str) -> bool:
        return target in self._links and not self._links[target].is_archive

    def _needs(self, target: str, seen: Sequence[str] = ()) -> list[tuple[bool, str]]:
        """An archive names none of what it needs, but every link that has it has those too."""
        if self._is_linked(target):
            return self._inputs[target]
        users = [t for t, inputs in self._inputs.items() if (True, target) in inputs]
        needs = [
            [(True, user)] * (not self._is_linked(user))
            + [i for i in self._needs(user, (*seen, target)) if i != (True, user)]
            for user in users
            if user not in (*seen, target)
        ]
        return [each for each in needs[0] if all(each in other for other in needs)] if needs else []

    @cached_property
    def _reached(self) -> dict[tuple[bool, str], None]:
        reached = [each for target in sorted(self.own) for each in self._needs(target)]
        for is_target, name in reached:
            if is_target and self._is_linked(name):
                reached += [each for each in self._inputs[name] if each not in reached]
        return dict.fromkeys(reached)

    def distance(self, target: str) -> int:
        """0 for one of these, 1 for a target that they are linked with, and 2 for any other."""
        return 0 if target in self.own else 1 if (True, target) in self._reached else 2

    def is_shared_library(self, target: str) -> bool:
        return self._is_linked(target) and bool(_LIBRARY.fullmatch(self._links[target].output))

    def options(self) -> list[str]:
        """For the libraries from outside the project, and for the functions that a link wraps."""
        return [option for is_target, option in self._reached if not is_target]
