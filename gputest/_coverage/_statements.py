"""Finds the statements of a source's device code from its text alone.

The PTX cannot list them, since it lacks the templates and inline functions that nothing calls.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gputest import _core

_DEVICE_MACRO = re.compile(r"[A-Z_]*(DEVICE|CUDA_CALLABLE)[A-Z_]*")
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_CONTROL_KEYWORDS = {"if", "for", "while", "switch"}
_EFFECTS = {"=", "(", "{", "++", "--", "return", "break", "continue", "goto", "delete"}
_JUMPS = {"return", "break", "continue", "goto", ":", "asm"}
_TYPES = {"struct", "class", "union", "enum"}
_SPECIFIERS = {"using", "typedef", "static_assert", "constexpr", "static", "extern", "__shared__"}


class _Token(NamedTuple):
    text: str
    line: int
    region: int  # increases at each #if, #else and #endif


class Statement(NamedTuple):
    """A simple statement, or the head of a compound one."""

    lines: range
    basic_block: int  # the same for consecutive statements with no jump, macro or #if between


class Outline(NamedTuple):
    statements: list[Statement]  # in the order in which they start
    block_ends: dict[int, int]  # for a line that opens a block, the line that closes it
    closing_columns: dict[int, int]  # for a line that starts with "}", the brace's column
    length: int  # in lines


def _tokens(text: str) -> Iterator[_Token]:
    """Leaves out `#if 0`, and any #else or #elif that follows a branch with unbalanced braces."""
    region, depth = 0, 0
    branches: list[tuple[int, bool]] = []  # the depth at each open #if, and whether it is left out
    for kind, word, line in _core.tokenize(text):
        if kind == "directive":
            keyword, *operands = _core.list_directives(word)[0] or [""]
            if keyword.startswith(("if", "el", "endif")):
                region += 1
                start = branches.pop()[0] if branches and not keyword.startswith("if") else depth
                if keyword != "endif":
                    branches.append((start, operands == ["0"] or depth != start))
        elif not any(out for _, out in branches):
            depth += (word == "{") - (word == "}")
            yield _Token(word, line, region)


def _device_words(path: Path) -> set[str]:
    """`__device__`, `__global__`, and the macros for them in the file and its includes.

    The -I options are not known here, so an include is looked for in each folder above the file.
    """
    words, files = {"__device__", "__global__"}, [path.resolve()]
    macros: list[tuple[str, list[str]]] = []
    for file in files:
        folders = [f for parent in file.parents[:-2] for f in (parent, parent / "include")]
        with suppress(OSError):
            for directive in _core.list_directives(_core.read_source(file)):
                match directive:
                    case ["define", name, *body] if "{" not in body and ";" not in body:
                        macros.append((name, body))
                    case ["include", name, *_] if name[0] in '"<':
                        places = (folder / name[1:-1] for folder in (file.parent, *folders))
                        found = next(filter(Path.is_file, places), file).resolve()
                        files += {found} - set(files)
    while more := {name for name, parts in macros if words.intersection(parts)} - words:
        words |= more
    return words


def _is_executable(words: list[str]) -> bool:
    """False of `(void)x`, and of a declaration that does nothing at run time."""
    is_discard = len(words) == 4 and words[:3] == ["(", "void", ")"]
    return bool(_EFFECTS.intersection(words)) and not (is_discard or _SPECIFIERS & set(words[:3]))


class _Parser:
    """`at` and `end` are indices of tokens. A method that parses returns the index to go on at."""

    def __init__(self, tokens: list[_Token], device_words: set[str]) -> None:
        self.found: list[Statement] = []
        self._tokens = tokens
        self._words = [token.text for token in tokens]
        self._device_words = device_words
        self._basic_blocks = 0
        self._closing_bracket: dict[int, int] = {}
        self.block_ends: dict[int, int] = {}
        opened: list[int] = []
        for at, word in enumerate(self._words):
            if word in _BRACKETS:
                opened.append(at)
            elif opened and word == _BRACKETS[self._words[opened[-1]]]:
                self._closing_bracket[start := opened.pop()] = at
                if word == "}":
                    self.block_ends[tokens[start].line] = tokens[at].line

    def _word(self, at: int) -> str:
        return self._words[at] if 0 <= at < len(self._words) else ""

    def _after(self, at: int) -> int:
        """The next token; for an opening bracket, the one after its closing bracket."""
        return self._closing_bracket.get(at, at) + 1

    def _new_basic_block(self) -> int:
        self._basic_blocks += 1
        return self._basic_blocks

    def _add(self, first: int, last: int, basic_block: int) -> None:
        lines = range(self._tokens[first].line, self._tokens[last].line + 1)
        self.found.append(Statement(lines, basic_block))

    def _is_device_macro(self, at: int) -> bool:
        """Guesses from a name such as HOST_DEVICE, whose header only an -I option would find."""
        return bool(_DEVICE_MACRO.fullmatch(self._words[at])) and self._word(at + 1).isidentifier()

    def find_functions(self, at: int, end: int) -> None:
        """function = ... device-word ... [ "(" parameters ")" ... [ ":" initialisers ] ] block"""
        is_device, parameters, initialisers = False, False, 0
        while at < end:
            word, before = self._words[at], self._word(at - 1)
            is_body = word == "{" and is_device and before != "="
            if is_body and initialisers and before not in (")", "}", "."):
                at = self._after(at)
            elif is_body and (parameters or before in self._device_words):
                if initialisers:
                    self._add(initialisers, at - 1, self._new_basic_block())
                at, is_device = self._block(at), False
            elif word == "(" and is_device:
                at, parameters = self._after(at), True
            else:
                is_marker = word in self._device_words or (
                    not is_device and self._is_device_macro(at)
                )
                if is_marker or word in ("{", "}", ";"):
                    is_device, parameters, initialisers = is_marker, False, 0
                elif word == ":" and is_device and parameters:
                    initialisers = at + 1
                at += 1

    def _block(self, at: int) -> int:
        end, basic_block, region = self._after(at), self._new_basic_block(), self._tokens[at].region
        at += 1
        while at < end - 1:
            if self._tokens[at].region != region:
                basic_block, region = self._new_basic_block(), self._tokens[at].region
            start, at = at, self._statement(at, end - 1, basic_block)
            if self._words[start].isupper() or _JUMPS.intersection(self._words[start:at]):
                basic_block = self._new_basic_block()
        return end

    def _statement(self, at: int, end: int, basic_block: int) -> int:
        while at < end and self._words[at] in _CONTROL_KEYWORDS:
            is_constant = self._word(at + 1) == "constexpr"
            body = self._after(at + 1 + is_constant)
            if not is_constant:
                self._add(at, min(body, end) - 1, basic_block)
            is_if, at = self._words[at] == "if", self._statement(body, end, self._new_basic_block())
            if not is_if or self._word(at) != "else":
                return at
            at, basic_block = at + 1, self._new_basic_block()
        word = self._word(at)
        if at >= end or word == "{":
            return self._block(at) if at < end else at
        if word == "_Pragma":
            return self._statement(self._after(at + 1), end, basic_block)
        if word == "do":
            return self._statement(at + 1, end, self._new_basic_block())
        if word == "case" or (word.isidentifier() and self._word(at + 1) == ":"):
            return next((i + 1 for i in range(at, end) if self._words[i] == ":"), end)
        return self._simple(at, end, basic_block)

    def _is_macro_head(self, start: int, after: int, end: int) -> bool:
        """Whether a macro such as `FOR_EACH(i, n)` controls a block, or the next line."""
        name, word = self._words[start], self._word(after)
        is_call = name.isidentifier() and name not in _JUMPS and self._word(start + 1) == "("
        if after >= end or not is_call:
            return False
        is_below = self._tokens[after].line > self._tokens[after - 1].line
        return word == "{" or (is_below and (word.isidentifier() or word in ("*", "++", "--")))

    def _simple(self, start: int, end: int, basic_block: int) -> int:
        at = self._after(start + 1)
        if self._is_macro_head(start, at, end):
            self._add(start, at - 1, basic_block)
            return self._statement(at, end, self._new_basic_block())
        at = start
        while at < end and self._words[at] != ";":
            at = self._after(at)
        words = self._words[start:at]
        if words and words[0] in _TYPES and "{" in words:
            self.find_functions(start, at)
        elif _is_executable(words):
            self._add(start, min(at, end - 1), basic_block)
        inner = start
        while inner < at and words[0] not in _TYPES:  # the bodies of its lambdas
            is_body = self._words[inner] == "{" and ";" in self._words[inner : self._after(inner)]
            inner = self._block(inner) if is_body else inner + 1
        return at + 1


def outline(path: str) -> Outline:
    text = _core.read_source(path)
    tokens = list(_tokens(text))
    parser = _Parser(tokens, _device_words(Path(path)))
    parser.find_functions(0, len(tokens))
    lines = text.split("\n")
    columns = {i: row.index("}") + 1 for i, row in enumerate(lines, 1) if row.lstrip()[:1] == "}"}
    return Outline(parser.found, parser.block_ends, columns, len(lines))
