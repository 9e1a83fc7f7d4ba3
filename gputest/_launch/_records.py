"""Gives the structured scalar of a plain host class its methods."""

from functools import partial
from typing import Any

import numpy as np

from gputest import _arrays
from gputest._compile import _members, _wrappers
from gputest._compile._compiled_module import CompiledModule
from gputest._compile._members import Finder, Kind
from gputest._launch import _objects
from gputest._launch._kernel import Result


def with_methods(compiled: CompiledModule, found: _members.Class, record: Any) -> Any:
    """A plain class's structured scalar, with its host methods. They change it in place."""
    if not isinstance(record, np.void) or not record.dtype.names:
        return record
    kept = _arrays.device_arrays_in(record)

    def call(name: str, /, *positional: object, **keywords: object) -> Result:
        given = (*positional, *keywords.values())
        members = _objects.finder_for(compiled, given).members(found.identity, name)
        overloads = _members.usable(members) or [
            _wrappers.host(compiled, f"{found.spelling}::{name}", given)
        ]
        wrapper, bound = _objects.choose(overloads, positional, keywords, (stored[()],))
        result = _objects.run(compiled, wrapper, bound)
        if wrapper.has_this and not wrapper.parameters[0].only_reads:
            stored[...] = result[0]
            kept.extend(_arrays.device_arrays_in(given))
        return result._without_this()

    def method(name: str) -> Any:
        def give_value(*positional: object, **keywords: object) -> Any:
            return call(name, *positional, **keywords).value

        give_value.run = partial(call, name)  # type: ignore[attr-defined]
        return staticmethod(give_value)

    finder = Finder(compiled)
    classes = (finder.with_identity(own, False) for own, _ in finder.ancestry(found.identity))
    methods = {
        "__call__" if name == "operator()" else name: method(name)
        for each in filter(None, classes)
        for name, members in each.members.items()
        if members[0].kind is not Kind.GETTER and name != "dtype"
    }
    if not methods:
        return record
    nothing = {"__enter__": lambda self: self, "__exit__": lambda *_: None, "close": lambda _: None}
    scalar_type = type("void", (np.void,), nothing | methods)
    stored = np.array(record)
    return stored.view(np.dtype((scalar_type, record.dtype)))[()]
