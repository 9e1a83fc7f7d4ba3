"""Finds the build that wraps a __device__ function, a host function or a constructor."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gputest import _core
from gputest._arrays import Pinned
from gputest._compile import _early_wrappers, _name_errors, _wrapper_targets
from gputest._compile._compiled_module import CompiledModule, Entry, entries
from gputest._compile._failure import CompileFailure, Outcome, require
from gputest._compile._wrapper_targets import FunctionName, Probe, compact
from gputest._errors import CompileError, UnsupportedError

# A build can succeed and yet hold no wrapper, if the function exists only in the other space.
_NOTHING_WRAPPED = CompileFailure(
    Outcome.WRONG_EXECUTION_SPACE,
    starts_at_name=True,
    message="calling a __device__ function from a __host__ one",
)


class Passing(IntEnum):
    """As in include/wrappers/wrapper_passing.h."""

    PLAIN = 0
    VALUE = 1
    REFERENCE = 2
    VECTOR = 3
    VECTOR_REFERENCE = 4
    TEXT = 5
    TEXT_REFERENCE = 6
    NOTHING = 7
    OBJECT = 8
    MOVED = 9
    UNIQUE = 10
    SHARED = 11


class Parameter(NamedTuple):
    """From `type_name` on, it describes one value: for a pointer or a vector, an element."""

    name: str
    passing: int
    type_name: str
    size: int
    is_number: bool
    is_complex: bool
    holds_pointer: bool
    is_const: bool
    is_integer: bool
    identity: str  # for a host function, the qualified name of that type
    declared: str  # the whole parameter's type

    @property
    def is_object(self) -> bool:
        return self.passing >= Passing.OBJECT

    @property
    def is_accessor(self) -> bool:
        return (
            self.passing == Passing.VALUE
            and "PackedTensorAccessor" in self.type_name.partition("<")[0]
        )

    @property
    def only_reads(self) -> bool:
        return self.is_const or self.passing == Passing.VALUE


_UNNAMED_NAMESPACE = re.compile(r"(\(anonymous namespace\)|\{anonymous\}|\w*_GLOBAL__N_\w*)::")


def _with_own_identity(parameter: Parameter, source: str) -> Parameter:
    """Each source has an unnamed namespace of its own."""
    name, count = _UNNAMED_NAMESPACE.subn("", parameter.identity.removesuffix(" const"))
    return parameter._replace(identity=f"{name}\n{source}" if count else name)


def spelling_of(identity: str) -> str:
    return identity.partition("\n")[0]


class MissingHooks(NamedTuple):
    """As gt_missing_hooks in csrc/compile/artifact.h."""

    are_missing: bool
    has_state: bool
    is_only_for_main: bool

    @classmethod
    def of(cls, build: "_core.Build") -> "MissingHooks":
        return cls(*_core.missing_hooks(build))


class Wrapper:
    def __init__(self, entry: Entry) -> None:
        parameters, result = _core.describe_callable(entry.build, entry.position)
        self.entry = entry
        self.parameters = [
            _with_own_identity(Parameter(own[0] or f"#{i + 1}", *own[1:]), entry.source)
            for i, own in enumerate(parameters)
        ]
        self.result = _with_own_identity(Parameter(*result), entry.source)
        self.has_this = entry.parameters[:1] == ("this",)
        self.by_position = [self.result, *self.parameters]
        self._dtypes: dict[int, np.dtype[Any]] = {}

    def dtype(self, position: int) -> np.dtype[Any]:
        if position not in self._dtypes:
            entry = self.entry
            self._dtypes[position] = _core.callable_dtype(entry.build, entry.position, position)
        return self._dtypes[position]

    def bind(self, positional: tuple[object, ...], keywords: dict[str, object]) -> list[Any]:
        return _core.bind(self.entry.build, self.entry.position, positional, keywords)


def with_parameters(wrappers: list[Wrapper], parsed: FunctionName) -> list[Wrapper]:
    """Those whose parameters are spelt as the name has them, if it has any."""

    def spell(wrapper: Wrapper, says_const: bool) -> str:
        own = wrapper.parameters[wrapper.has_this :]
        is_const = says_const and wrapper.has_this and wrapper.parameters[0].is_const
        return compact(f"({','.join(each.declared for each in own)}){'const' * is_const}")

    if not parsed.parameters:
        return wrappers
    wanted = compact(parsed.parameters)
    exact = [wrapper for wrapper in wrappers if spell(wrapper, True) == wanted]
    return exact or [wrapper for wrapper in wrappers if spell(wrapper, False) == wanted]


def _find_early(compiled: CompiledModule, kind: str, parsed: FunctionName) -> list[Wrapper]:
    """The overloads of this name in the first build, if it has any and all can be called."""
    with suppress(UnsupportedError):
        named = _early_wrappers.named(compiled.base, kind, parsed.name)
        return with_parameters([Wrapper(entry) for entry in named], parsed)
    return []


def _find_early_constructor(
    compiled: CompiledModule, parsed: FunctionName, type_codes: str
) -> Wrapper | None:
    constructors = _find_early(compiled, _early_wrappers.NEW, parsed)
    if parsed.parameters:
        return constructors[0] if len(constructors) == 1 else None
    fillings = _find_early(compiled, _early_wrappers.FILL, parsed)
    filling = next((each for each in fillings if _early_wrappers.can_fill(each, type_codes)), None)
    return filling or _early_wrappers.choose_constructor(constructors, type_codes)


def _wrap(compiled: CompiledModule, probe: Probe, units: Sequence[int]) -> Entry | CompileFailure:
    build = compiled.probe(probe, units)
    if isinstance(build, CompileFailure):
        return build
    wrapped = (entry for entry in entries(build) if entry.role != _core.ROLE_KERNEL)
    return next(wrapped, _NOTHING_WRAPPED)


def _list_overloads(
    compiled: CompiledModule, kind: int, parsed: FunctionName, units: Sequence[int]
) -> str:
    probe, stem = _wrapper_targets.failing_call(kind, parsed), _name_errors.stem(parsed.name)
    results = (compiled.probe(probe, [unit]) for unit in units)
    listed = {
        o for result in results if isinstance(result, CompileFailure) for o in result.overloads
    }
    return "".join(f"\n  {overload}" for overload in sorted(listed) if stem in overload)


def _explain(
    compiled: CompiledModule,
    kind: int,
    parsed: FunctionName,
    units: Sequence[int],
    failure: CompileFailure,
) -> CompileError:
    name, is_device = parsed.name, kind == _core.PROBE_FUNCTION
    match failure.outcome:
        case Outcome.SOURCE_ERROR:
            return failure.user_error()
        case Outcome.WRONG_EXECUTION_SPACE:
            space, method = ("a host", "host") if is_device else ("a __device__", "function")
            return CompileError(f'{name} is {space} function: call it with {method}("{name}")')
        case Outcome.UNKNOWN_NAME:
            what, known = (
                ("__device__ function", compiled.files().find_scoped("device function"))
                if is_device
                else ("host function", _host_names(compiled))
            )
            return _name_errors.unknown(what, name, known, failure.message, failure.identifier)
        case Outcome.PRIVATE_MEMBER:
            return CompileError(
                f"{name} is private to its class: make it public, or test its caller"
            )
        case Outcome.NO_SINGLE_OVERLOAD:
            return _overload_error(parsed, _list_overloads(compiled, kind, parsed, units))
        case Outcome.NOT_CALLABLE:
            parameters = parsed.parameters or ""
            return CompileError(f"{name}{parameters} cannot be called: {failure.message}")


def _overload_error(parsed: FunctionName, overloads: str) -> CompileError:
    name = parsed.name
    listed = f". The source has:{overloads}" if overloads else ""
    if parsed.parameters:
        return CompileError(
            f"no function {name} has the parameters {parsed.parameters}. Spell their types as it "
            f'does, with any const and &. A member template needs its arguments: "{name}<float>"'
            f"{listed}"
        )
    example = re.search(r"\((?!.*\b[A-Z]\b).*\)", overloads)
    template = "" if "<" in name else f', or its arguments, as in "{name}<float>"'
    return CompileError(
        f"{name!r} does not name one function. If it is overloaded or a template, add its "
        f'parameters, as in "{name}{example[0] if example else "(float, int)"}"{template}{listed}'
    )


def _wrap_function(
    compiled: CompiledModule,
    kind: int,
    text: str,
    units: Sequence[int],
    pinned: int = _core.PINNED_PERHAPS,
) -> Entry:
    parsed, files = _wrapper_targets.parse(text), compiled.files()
    stem = _name_errors.stem(parsed.name)
    # The compilers would not report this: they let a template call a kernel like a function.
    if stem in set(files.find("kernel")) - set(files.find("device function")):
        raise CompileError(f'{text} is a kernel: launch it with kernel("{text}")[grid, block]')
    # An inherited member is called on the class that was named, but `owner` may be a namespace.
    owner = _name_errors.stem(parsed.owner)
    is_class = owner in files.find("type")
    probe = _wrapper_targets.function(kind, parsed, parsed.owner if is_class else "void")
    entry = _wrap(compiled, probe._replace(pinned=pinned), units)
    if isinstance(entry, Entry) and entry.parameters[:1] == ("this",) and not is_class:
        is_own = re.search(rf"\((const )?{re.escape(owner)}\b", entry.signature)
        if not is_own:
            on_owner = _wrapper_targets.function(kind, parsed, parsed.owner)
            entry = _wrap(compiled, on_owner._replace(pinned=pinned), units)
    if isinstance(entry, CompileFailure):
        raise _explain(compiled, kind, parsed, units, entry)
    if kind == _core.PROBE_FUNCTION:
        compiled.check_unique(
            "function", text, units, entry, lambda unit: require(_wrap(compiled, probe, [unit]))
        )
    return entry


def _find_function(compiled: CompiledModule, name: str) -> Entry:
    units, name = compiled.choose_sources(name)
    early = _find_early(compiled, _early_wrappers.CALL, _wrapper_targets.parse(name))
    if len(early) == 1:
        return early[0].entry
    return _wrap_function(compiled, _core.PROBE_FUNCTION, name, units)


def _build_library(compiled: CompiledModule, pinned: int) -> "_core.Build":
    build = compiled.probe(Probe(_core.PROBE_HOST, pinned=pinned))
    if isinstance(build, CompileFailure):
        raise build.user_error()
    return build


def lacks_hooks(build: "_core.Build", pinned: int) -> bool:
    hooks = MissingHooks.of(build)
    return hooks.are_missing and (
        pinned == _core.PINNED_CERTAINLY
        or (pinned == _core.PINNED_PERHAPS and hooks.is_only_for_main)
    )


def pinned_use(given: Iterable[object]) -> int:
    is_certain = any(isinstance(argument, Pinned) for argument in given)
    return _core.PINNED_CERTAINLY if is_certain else _core.PINNED_PERHAPS


def library(compiled: CompiledModule, pinned: int) -> "_core.Build":
    """One build wraps all the host functions, so that they share their variables. A Pinned may need
    a second, but only where no function could tell; see csrc/builder/host/access_hooks.h."""
    compiled.library = compiled.library or _build_library(compiled, pinned)
    if not lacks_hooks(compiled.library, pinned):
        return compiled.library
    compiled.hooked_library = compiled.hooked_library or _build_library(
        compiled, _core.PINNED_CERTAINLY
    )
    return compiled.hooked_library


def host_functions(build: "_core.Build") -> list[Entry]:
    """The plain ones; see _members.py for the rest."""
    pairs = zip(entries(build), _core.list_members(build)[0], strict=True)
    return [entry for entry, kind in pairs if entry.role == _core.ROLE_HOST and not kind]


def _host_names(compiled: CompiledModule) -> list[str]:
    files = compiled.files()
    wrapped = [e.name for e in host_functions(compiled.library)] if compiled.library else []
    defined = set(files.find_scoped("definition"))
    return [*wrapped, *defined.difference(files.find_scoped("kernel"))]


def _find_host(compiled: CompiledModule, name: str, pinned: int) -> Entry:
    build = library(compiled, pinned)
    listed = host_functions(build)
    units, name = compiled.choose_sources(name)
    parsed = _wrapper_targets.parse(name.removeprefix("::"))
    found = [e for e in listed if e.name == parsed.name and compiled.is_among(e.source, units)]
    types = {tuple(parameter[1:-1] for parameter in Wrapper(e).parameters) for e in found}
    if len(found) > 1 and (not parsed.parameters or len(types) == 1):
        choices = compiled.choices(name, [entry.source for entry in found])
        raise UnsupportedError(f"several of the source files define {name}. {choices}")
    if not found and name == "main":
        raise CompileError("the source has no main()")
    if found and not parsed.parameters:
        return found[0]
    hooks = MissingHooks.of(build)
    if hooks.has_state or not hooks.are_missing:
        pinned = _core.PINNED_CERTAINLY
    return _wrap_function(compiled, _core.PROBE_HOST, name, units, pinned)


def _find_constructor(compiled: CompiledModule, text: str, type_codes: str, on_host: bool) -> Entry:
    """Tries the device and then the host, since a functor's constructor is often host-only."""
    units, text = compiled.choose_sources(text)
    parsed = _wrapper_targets.parse(text)
    if not on_host and (early := _find_early_constructor(compiled, parsed, type_codes)):
        return early.entry
    probe = _wrapper_targets.constructor(_core.PROBE_FUNCTION, parsed, type_codes)
    result = _NOTHING_WRAPPED if on_host else _wrap(compiled, probe, units)
    if isinstance(result, CompileFailure) and result.outcome is Outcome.WRONG_EXECUTION_SPACE:
        result = _wrap(compiled, probe._replace(kind=_core.PROBE_HOST), units)
    if isinstance(result, Entry):
        return result
    if result.outcome is Outcome.SOURCE_ERROR:
        raise result.user_error()
    if result.starts_at_name:
        known = compiled.files().find_scoped("type")
        raise _name_errors.unknown("type", parsed.name, known, result.message, result.identifier)
    raise CompileError(
        f"no constructor of {parsed.name}, or more than one, takes these {len(type_codes)} "
        f'arguments. To choose one, add its parameters, as in "{parsed.name}(int, float*)"'
    )


def _cached(compiled: CompiledModule, key: str, find: Callable[[CompiledModule], Entry]) -> Wrapper:
    entry = compiled.entry(key, find)
    if key not in compiled.wrappers:
        compiled.wrappers[key] = Wrapper(entry)
    return compiled.wrappers[key]


def function(compiled: CompiledModule, name: str) -> Wrapper:
    find = partial(_find_function, name=_name_errors.checked(name))
    return _cached(compiled, f";function {name}", find)


def host(compiled: CompiledModule, name: str, given: Iterable[object] = ()) -> Wrapper:
    """`given` is the arguments of the call that it is for."""
    pinned = _core.PINNED_NEVER if name == "main" else pinned_use(given)
    find = partial(_find_host, name=_name_errors.checked(name), pinned=pinned)
    return _cached(compiled, f";host {pinned} {name}", find)


def constructor(
    compiled: CompiledModule, name: str, type_codes: str, on_host: bool = False
) -> Wrapper:
    find = partial(
        _find_constructor, text=_name_errors.checked(name), type_codes=type_codes, on_host=on_host
    )
    return _cached(compiled, f";new {name} {type_codes} {on_host}", find)
