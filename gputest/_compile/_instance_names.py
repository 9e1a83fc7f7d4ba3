"""Tells whether a name surely means an instance that a build has, which saves a build to ask."""

import re

from gputest import _core

_ALIASES = {
    "int8_t": "signed char",
    "int16_t": "short",
    "int32_t": "int",
    "int64_t": "long",
    "uint8_t": "unsigned char",
    "uint16_t": "unsigned short",
    "uint32_t": "unsigned int",
    "uint64_t": "unsigned long",
    "size_t": "unsigned long",
}


def _tokens(name: str) -> list[str]:
    name = re.sub(r"\b(?:at|torch)::(?=(?:Half|BFloat16)\b)", "c10::", name)
    name = re.sub(r"(?<!::)\b(?:std::)?(\w+_t)\b", lambda m: _ALIASES.get(m[1], m[0]), name)
    return re.findall(r"\w+|\S", re.sub(r"\b(\d+)[uUlL]+\b", r"\1", name))


def is_symbol_of(name: str, symbol: str) -> bool:
    """The debug information may name an instance by a typedef, as in PyTorch's AT_DISPATCH."""
    demangled = _core.demangle(symbol).replace("(anonymous namespace)::", "")
    wanted = ["void", *_tokens(name), "("]
    return _tokens(demangled)[: len(wanted)] == wanted
