"""The user's files in a snapshot: their names, their text, and the names that they declare."""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Literal

from gputest import _core

Kind = Literal["kernel", "device function", "type", "definition"]

# These give rough lists for hints, which unlike the compiler's have the templates too.
_KERNELS = re.compile(r"__global__\b(?:[^;{(]|(?<=__ )\([^;{)]*\))*?\b(?!__)(\w+)\s*\(")
_FUNCTIONS = re.compile(r"__device__\b(?:[^;{(=]|(?<=__ )\([^;{)]*\))*?\b(?!__|operator)(\w+)\s*\(")
_ALIGNED = r"(?:(?:alignas|__\w+)\s*\([^()]*\)\s*)?"
_TYPES = re.compile(
    rf"(?<![<,] )\b(?:struct|class|union|enum(?:\s+class)?|using)\s+{_ALIGNED}"
    r"(?!namespace\b)(\w+)\b(?!\s*::)"
)
_DEFINITIONS = re.compile(r"\b(?!__)(\w+)\s*\((?:[^;{}()]|\([^;{}()]*\))*\)[\s\w]*\{")

_BRACE = re.compile(
    rf"\b(?:namespace|struct|class|union)\s+{_ALIGNED}([\w:]+)"
    r"(?:(?!\b(?:struct|class|union)\b)[^;{}()])*\{|(\bnamespace\s*|\bextern\s*)\{|[{}]"
)
_PATTERNS = {
    "kernel": _KERNELS,
    "device function": _FUNCTIONS,
    "type": _TYPES,
    "definition": _DEFINITIONS,
}


def _words(text: str) -> Iterator[str]:
    """A directive's continuation lines count as code, since a long macro may define functions."""
    for kind, word, _ in _core.tokenize(text):
        if kind == "directive":
            yield from _words(word.partition("\\\n")[2])
        elif kind != "literal":
            yield word


def _code(text: str) -> str:
    """The tokens other than literals, with one space between them except at `::`."""
    return " ".join(_words(text)).replace(" :: ", "::")


def _read_lines(path: str) -> dict[int, str]:
    try:
        return dict(enumerate(_core.read_source(path).split("\n"), 1))
    except OSError:
        return {}


class FileTable:
    def __init__(self, snapshot: "_core.Snapshot") -> None:
        self._snapshot = snapshot
        self._lines_on_disk = cache(_read_lines)
        files, names, self.is_complete = _core.file_table(snapshot)
        self.texts = [text for _, text in files]
        # The paths of files, the labels of texts, and the names in the user's #line directives.
        self.names = {name: index for index, name in enumerate(names)}

    def line(self, name: str, number: int) -> str:
        """A line that a compiler has named, or "". A library's header is read from the disk."""
        index = self.names.get(name)
        line = None if index is None else _core.source_line(self._snapshot, index, number)
        if line is None and _core.is_ptx(self._snapshot) and not os.path.exists(name):
            name = os.path.join(os.path.dirname(next(iter(self.names))), name)
        line = self._lines_on_disk(name).get(number, "") if line is None else line
        return re.sub(r"[\x00-\x08\x0a-\x1f\x7f]", "\ufffd", line.rstrip())

    def find(self, kind: Kind) -> list[str]:
        """The names of this kind, from outside comments and the first lines of directives."""
        return _PATTERNS[kind].findall(_code("\n".join(self.texts)))

    def find_scoped(self, kind: Kind) -> list[str]:
        """Likewise, with their namespaces and classes, and none from inside a function."""
        code = _code("\n".join(self.texts))
        found = [(match.start(1), match[1], None) for match in _PATTERNS[kind].finditer(code)]
        braces = [(match.end() - 1, "", match) for match in _BRACE.finditer(code)]
        scopes: list[str | None] = [""]
        names = []
        for _, name, brace in sorted([*found, *braces], key=lambda event: event[0]):
            scope = scopes[-1]
            if brace is None:
                names += [] if scope is None else [scope + name]
            elif brace[0] == "}":
                del scopes[max(len(scopes) - 1, 1) :]
            elif scope is None or brace[0] == "{":
                scopes.append(None)
            else:
                scopes.append(f"{scope}{brace[1]}::" if brace[1] else scope)
        return names

    def definition_of_type(self, name: str) -> str:
        """The tokens of a class's bases and body, or of what an alias stands for; or ""."""
        word = re.escape(name)
        head = re.compile(
            rf"\b(?:struct|class) (?:[^;{{}}:,<>]* )??{word} (?:final )?(:[^;{{]*)?{{"
        )
        alias = re.compile(rf"\busing {word} =([^;]*)|\btypedef ([^;{{]*) {word} ;")
        for code in (_code(text) for text in self.texts if name in text):
            if found := head.search(code):
                depth = 1
                for brace in re.compile("[{}]").finditer(code, found.end()):
                    depth += 1 if brace[0] == "{" else -1
                    if not depth:
                        return (found[1] or "") + code[found.end() : brace.start()]
            if found := alias.search(code):
                return found[1] or found[2]
        return ""

    def count_files_defining(self, name: str) -> int:
        """How many define a function of this unqualified name, in any namespace."""
        texts = (_code(text) for text in self.texts if name in text)
        return sum(name in _DEFINITIONS.findall(text) for text in texts)
