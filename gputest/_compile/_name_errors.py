"""The errors for a name that the source lacks, or that is not what it was asked for as."""

import difflib
import re
from collections.abc import Iterable

from gputest._errors import ArgumentError, CompileError
from gputest._toolkit import SUPPORT

_GENERATED = re.compile(rf"<name( \d+)?>|gputest_wrap|gputest_t|{re.escape(str(SUPPORT))}")
_UNDEFINED = re.compile(r'(?:identifier|has no member) "(\w+)"')
_CANDIDATE = re.compile(
    r"""note #[-\w]+: [^"]*function (?:template )?"(.*?)" |candidate: \W(.*\)[^\n\u2019']*)"""
)
_ERROR = re.compile(r"^(.*?)(?:\(\d+\)|:\d+:\d+): (?:\w+ )?error[^:]*: (.*)", re.MULTILINE)


def candidates(name: str, error: CompileError) -> list[str]:
    """The overloads that a compiler lists when none of them takes a call."""
    listed = (
        "".join(found).replace("__nv_bool", "bool") for found in _CANDIDATE.findall(str(error))
    )
    return [overload for overload in listed if stem(name) in overload and "gputest" not in overload]


def checked(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or re.search(r"[\0\n\r;#]", name):
        raise ArgumentError(f'a name is a C++ one, such as "add" or "scale<float>", not {name!r}')
    return name.strip()


def stem(name: str) -> str:
    """The name without its scope and its template arguments."""
    return name.partition("<")[0].rpartition("::")[2].strip()


def _stem(name: str) -> str:
    return stem(name).lower()


def unknown(what: str, name: str, known: Iterable[str], log: str = "") -> CompileError:
    first_error = log.partition("\n")[0].removeprefix("<name>(1): ")
    missing = _UNDEFINED.search(first_error)
    parts = name.split("<", 1)
    if missing and [missing[1] in re.findall(r"\w+", part) for part in parts] == [False, True]:
        return CompileError(
            f"{missing[1]!r} in {name!r} is not known. Spell it as at the end of the source, with "
            f"any namespace or class\n{first_error}"
        )
    names = sorted(set(filter(None, known)))
    close = difflib.get_close_matches(_stem(name), set(map(_stem, names)), n=5)
    if "<" in name and name.partition("<")[0].strip() in names:
        hint = f'Check its arguments. If it is overloaded, add its parameters: "{name}(int*, int)".'
    elif near := [n for n in names if _stem(n) in close and n != name]:
        arguments = "".join(name.partition("<")[1:])
        near = [n if "<" in n or _stem(n) != _stem(name) else n + arguments for n in near]
        hint = f"Did you mean {' or '.join(near[:8])}?"
    elif name in names:
        hint = f'If it is a template, give its arguments, as in "{name}<float>"; or see its #if.'
    else:
        hint = f"It has {', '.join(names[:20])}." if names else "It has none."
    return CompileError(f"the source has no {what} {name!r}. {hint}\n{first_error}".rstrip())


def complaint_of_name(error: CompileError) -> str | None:
    """The compiler's first error, if that is in gputest's code and so not in the user's."""
    found = _ERROR.search(str(error))
    return found[2] if found and _GENERATED.match(found[1]) else None


def in_users_terms(error: CompileError) -> CompileError:
    """Leaves out the lines that tell how gputest's code led to the user's."""
    lines = [
        line
        for line in str(error).split("\n")
        if not _GENERATED.search(line) or re.search(r"\berror\b|undefined reference", line)
    ]
    text = re.sub(r"\n\s*detected during:(?!\n\s+\w)", "", "\n".join(lines))
    return CompileError(text.rstrip())
