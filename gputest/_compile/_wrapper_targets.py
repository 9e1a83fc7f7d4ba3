"""Writes the C++ that selects the function to wrap: a "target" of include/wrappers/wrapper.h."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gputest._arrays import DeviceArray, Each, Out
from gputest._core import PINNED_PERHAPS, PROBE_NONE
from gputest._dtypes import is_narrow_float


class Probe(NamedTuple):
    kind: int = PROBE_NONE
    expression: str = ""
    name: str = ""
    pinned: int = PINNED_PERHAPS


class FunctionName(NamedTuple):
    """Such as "f", "f(float, int)" or "S::at(int) const"."""

    name: str
    parameters: str | None  # with their parentheses, and any const

    @property
    def owner(self) -> str:
        """What comes before the last "::"."""
        head, depth, end = re.split(r"\boperator\b", self.name)[0], 0, 0
        for at, character in enumerate(head):
            depth += (character == "<") - (character == ">")
            end = at if depth == 0 and head.startswith("::", at) else end
        return head[:end]


def compact(text: str) -> str:
    """Equal for two spellings of a name that differ only in their spaces."""
    return re.sub(r"\s+", "", text).removeprefix("::")


def parse(text: str) -> FunctionName:
    body = re.sub(r"(?<=\))\s*const$", "", text)
    depth = 0
    for at in range(len(body) - 1, 0, -1) if body.endswith(")") else ():
        depth += (body[at] == ")") - (body[at] == "(")
        if depth == 0:
            name = body[:at].rstrip()
            if re.search(r"\boperator$", name):
                break
            return FunctionName(name, text[at:])
    return FunctionName(body, None)


def function(kind: int, parsed: FunctionName, owner: str = "void") -> Probe:
    """`owner` is the class of a member's object, if it inherits the member."""
    finder, pointer_type = "", f"GPUTEST_TYPE_OF({parsed.name})"
    if parsed.parameters:
        finder = f"GPUTEST_FINDER({parsed.name}) "
        overload = f"gputest_wrap::overload<void{parsed.parameters}>"
        pointer_type = f"decltype(gputest_find(({overload}*)0, 0))"
    target = f"gputest_wrap::target<{pointer_type}, &{parsed.name}, {owner}>"
    return Probe(kind, f"{finder}using gputest_target = {target};", parsed.name)


def failing_call(kind: int, parsed: FunctionName) -> Probe:
    """A call with too many arguments for any overload, which makes the compiler list them all."""
    arguments = ", ".join(["gputest_wrap::any_function()"] * 64)
    return Probe(kind, f"using gputest_target = decltype({parsed.name}({arguments}));", parsed.name)


def type_code(value: object) -> str:
    """The kind of C++ type for a constructor's argument; see wrappers/wrapper_constructors.h."""
    if value is None or isinstance(value, DeviceArray | Out | Each):
        return "p"
    if isinstance(value, tuple | dict | np.void):
        return "s"
    if isinstance(value, list) or np.ndim(value):  # type: ignore[arg-type]
        return "a"
    dtype = np.dtype(np.int32) if type(value) is int else np.asarray(value).dtype
    exact = {"bool": "b", "int32": "i", "float64": "d"}
    if is_narrow_float(dtype.name):
        return "f"
    return exact.get(dtype.name) or {"i": "n", "u": "n", "f": "f"}.get(dtype.kind, "s")


def constructor(kind: int, parsed: FunctionName, type_codes: Iterable[str]) -> Probe:
    if parsed.parameters:
        target = f"chosen_constructor<{parsed.name}, void{parsed.parameters}>"
    else:
        target = f"constructor<{', '.join([parsed.name, *map(repr, type_codes)])}>"
    return Probe(kind, f"using gputest_target = gputest_wrap::{target};", parsed.name)
