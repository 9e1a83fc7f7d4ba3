"""The errors for a C++ name that is malformed, or that the source lacks."""

import difflib
import re
from collections.abc import Iterable

from gputest._errors import ArgumentError, CompileError


def checked(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or re.search(r"[\0\n\r;#]", name):
        raise ArgumentError(f'a name is a C++ one, such as "add" or "scale<float>", not {name!r}')
    return name.strip()


def stem(name: str) -> str:
    """The name without its scope and its template arguments."""
    return name.partition("<")[0].rpartition("::")[2].strip()


def _stem(name: str) -> str:
    return stem(name).lower()


def unknown(
    what: str, name: str, known: Iterable[str], quote: str = "", identifier: str = ""
) -> CompileError:
    """`quote` is the compiler's error, and `identifier` what that calls undeclared."""
    if [identifier in re.findall(r"\w+", part) for part in name.split("<", 1)] == [False, True]:
        return CompileError(
            f"{identifier!r} in {name!r} is not known. Spell it as at the end of the source, with "
            f"any namespace or class\n{quote}"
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
    return CompileError(f"the source has no {what} {name!r}. {hint}\n{quote}".rstrip())
