"""What a target is linked with. A database lacks that, but CMake and Meson write it beside one."""

import os
import re
from contextlib import suppress
from pathlib import Path

from gputest import _core
from gputest._compile import _commands
from gputest._compile._database import Entry
from gputest._errors import ArgumentError


def _text_of(entry: Entry) -> str:
    with suppress(OSError):
        return _core.read_source(os.path.join(entry.target, "link.txt"))
    with suppress(OSError):
        rules = _core.read_source(os.path.join(entry.directory, "build.ninja"))
        objects = f"{Path(entry.target).name}/"
        links = re.findall(r"^build .*_LINKER.*(?:\n .*)*", rules, re.MULTILINE)
        return next((link for link in links if objects in link.partition("\n")[0]), "")
    return ""


class LinkCommand:
    """It is empty if the build system has not written one."""

    def __init__(self, entry: Entry) -> None:
        self._directory = entry.directory
        self._words: list[str] = []
        with suppress(ArgumentError):
            words = _commands.split(_text_of(entry) if entry.target else "", entry.target)
            self._words += _commands.with_response_files(words, entry.directory)

    def has(self, target: str) -> bool:
        """Whether that target's library or objects are among its inputs."""
        name, stem = map(re.escape, (Path(target).name, Path(target).stem))
        inputs = re.compile(rf"(.*/)?((lib)?{stem}\.(a|so[.\d]*)|{name}/.*)")
        return bool(target) and any(map(inputs.fullmatch, self._words))

    def libraries(self) -> list[str]:
        """Options for those from outside the project. Its own have relative paths."""
        options = []
        for word in self._words:
            if word.startswith("-L"):
                options.append(f"-L{os.path.join(self._directory, word[2:])}")
            elif re.fullmatch(r"-l(?!ineinfo)[\w+.-]+", word):
                options.append(word)
            elif re.fullmatch(
                r"/.*/lib(?!cudart|cudadevrt)[^/]*\.(a|so[.\d]*)", word
            ) and os.path.isfile(word):
                options.append(f"--library={word}")
        return options
