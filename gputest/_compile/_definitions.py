"""Guesses from their text which of a project's files may define a symbol.

A guess only chooses what to compile: the objects' symbols decide what is linked.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from gputest import _core
from gputest._compile._database import Database, Entry

_HEADER_ENDINGS = ".h", ".hh", ".hpp", ".hxx", ".H", ".cuh", ""
_CLASS_INSTANCE = re.compile(r"template\s+(?:class|struct)\b")
_WORD = re.compile(r"\w+|##")


def _without_operator(text: str) -> str:
    """Ends the text at an operator. All get one name, but for the two that every program uses."""
    return re.sub(
        r"\boperator\b(?: (new|delete)\b)?.*", lambda m: f"operator{m[1] or ''} ( )", text
    )


class Name(NamedTuple):
    """`A::f` of `ns::A<int>::f(int)`. A table of virtual functions has only an owner."""

    owner: str | None  # None if it is not known
    own: str

    @classmethod
    def of(cls, symbol: str) -> "Name":
        text = re.sub(r"\[abi:\w+\]", "", _core.demangle(symbol))
        text = _without_operator(text)
        while (plainer := re.sub(r"<[^<>]*>", "", text)) != text:
            text = plainer
        *scopes, last = ["", *["", *text.partition("(")[0].split()][-1].split("::")]
        is_table = re.match(r"(construction )?(vtable|typeinfo|VTT) ", text)
        return cls(last, "") if is_table else cls(scopes[-1], last.lstrip("~"))

    @property
    def word(self) -> str:
        """What a file that defines it must have, unless a macro hides that."""
        return "operator" if self.own.startswith("operator") else self.own or self.owner or ""

    def may_be(self, written: "Name") -> bool:
        if not self.own or not written.own:
            return self.owner == written.owner
        return self.own == written.own and (self.owner is None or written.owner in ("", self.owner))


@dataclass
class Outline:
    """What a file has at namespace scope."""

    defined: set[Name] = field(default_factory=set)
    shared: set[Name] = field(default_factory=set)  # those that a header could hold for all
    declared: set[Name] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # any of which may be a macro
    arguments: set[str] = field(default_factory=set)  # of what may be macros
    macros: dict[str, set[str]] = field(default_factory=dict)  # the words of each one's body


def _heads(text: str, macros: dict[str, set[str]]) -> Iterator[tuple[list[str], bool]]:
    """Each declaration's tokens up to its braces or its semicolon, and whether it has braces."""
    head: list[str] = []
    braces = parentheses = 0
    conditions: list[tuple[list[str], int, int]] = []
    for kind, word, _ in _core.tokenize(text):
        if kind == "directive":
            keyword, *rest = _WORD.findall(word) or [""]
            if keyword == "define" and rest:
                macros.setdefault(rest[0], set()).update(rest[1:])
            elif keyword.startswith("if"):
                conditions.append((head.copy(), braces, parentheses))
            elif keyword.startswith("el") and conditions:  # each branch may open the same body
                start, braces, parentheses = conditions[-1]
                head = start.copy()
            elif keyword == "endif":
                del conditions[-1:]
        elif braces:
            braces += (word == "{") - (word == "}")
        elif parentheses > 0 or word not in ("{", "}", ";"):
            parentheses += (word == "(") - (word == ")")
            head.append('"' if kind == "literal" else word)
        else:
            is_scope = "namespace" in head or head[-2:] == ["extern", '"']
            braces = word == "{" and not is_scope
            if head and not is_scope:
                yield head, word == "{"
            head, parentheses = [], 0
    yield head, False


def _add_head(outline: Outline, head: list[str], has_braces: bool) -> None:
    whole = " ".join(head).replace('extern "', "")
    outline.arguments.update(*map(_WORD.findall, re.findall(r"\b[A-Z]\w* \(([^()]*)\)", whole)))
    text = _without_operator(whole).replace(" :: ", "::").replace("~ ", "")
    text = re.sub(r"\( \* (\w+) [^()]*\) \([^()]*\)", r"\1", text)  # a pointer to a function
    while (
        plainer := re.sub(r"<[^<>()]*>|\([^()]*\)", lambda m: "@" * (m[0][0] == "("), text)
    ) != text:
        text = plainer
    text = text.replace(" ::", "::")
    words = set(_WORD.findall(text))
    is_defined = has_braces or "=" in text
    if words & {"typedef", "using", "static"} or (
        "extern" in words and not is_defined and "@" not in text
    ):
        return
    outline.words |= set() if "extern" in words else words
    names = {Name(*name) for name in re.findall(r"(?:(\w+)::)?(\w+) *(?=[@=\[,]|$)", text)}
    if head[:1] == ["template"] and head[1:2] != ["<"]:  # an explicit instantiation
        outline.defined |= names | {Name(name.own, "") for name in names}
    elif "@" in text and not is_defined:
        outline.declared |= names
    elif "@" in text or not words & {"struct", "class", "enum", "union"} or len(words) > 2:
        outline.defined |= names
        if words & {"inline", "__forceinline__", "template", "constexpr", "class", "struct"}:
            outline.shared |= names


@lru_cache(maxsize=1 << 10)
def outline_of(text: str) -> Outline:
    outline = Outline()
    for head, has_braces in _heads(text, outline.macros):
        _add_head(outline, head, has_braces)
    return outline


@lru_cache(maxsize=1 << 10)
def _words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


def is_header(path: str) -> bool:
    return os.path.splitext(path)[1] in _HEADER_ENDINGS


def find(database: Database, names: set[Name], entries: Iterable[Entry]) -> dict[Name, list[str]]:
    """The sources that spell out a definition of each name, or include a file that does."""
    words = {name.word for name in names}
    similar: dict[str | None, list[Name]] = defaultdict(list)
    for name in names:
        similar[name.own].append(name)
        similar[name.owner].append(name)

    @cache
    def defined_in(path: str) -> set[Name]:
        text = database.includes.text(path)
        if words.isdisjoint(_words_of(text)) and not _CLASS_INSTANCE.search(text):
            return set()
        outline = outline_of(text)
        written = outline.defined - outline.shared if is_header(path) else outline.defined
        pairs = ((n, w) for w in written for n in (*similar[w.own], *similar[w.owner or "."]))
        return {name for name, each in pairs if name.may_be(each)}

    found: dict[Name, list[str]] = defaultdict(list)
    for entry in entries if names else ():
        for name in set().union(
            *map(defined_in, database.includes.closure(entry.file, entry.command))
        ):
            found[name].append(entry.file)
    return found


def may_hide(database: Database, entry: Entry, name: Name) -> bool:
    """Whether a macro or a typedef may hide a definition, or it may look like a declaration."""
    paths = database.includes.closure(entry.file, entry.command)
    outlines = {path: outline_of(database.includes.text(path)) for path in paths}
    own = [outline for path, outline in outlines.items() if not is_header(path)]
    arguments = {word for outline in own for word in outline.arguments}
    words = [*{word for outline in own for word in outline.words}, *arguments]
    expanded: set[str] = set()
    for word in words:
        bodies = [outline.macros.get(word, ()) for outline in outlines.values()]
        added = set(_WORD.findall(entry.command.defines.get(word, ""))).union(*bodies) - expanded
        expanded |= added
        words += added
    pieces = [re.escape(word) for word in expanded | arguments if word in name.word]
    count = "+" if "##" in expanded else ""
    return bool(pieces and re.fullmatch(f"(?:{'|'.join(pieces)}){count}", name.word)) or any(
        name.own == written.own for outline in own for written in outline.defined | outline.declared
    )
