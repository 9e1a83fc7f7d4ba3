"""Handles to host objects, and the calls that take or return them."""

import re
import weakref
from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any, NoReturn

import numpy as np

from gputest import _arrays, _settings
from gputest._compile import _members, _wrappers
from gputest._compile._compiled_module import CompiledModule
from gputest._compile._members import Finder, Kind
from gputest._compile._wrappers import Parameter, Passing, Wrapper
from gputest._errors import ArgumentError, CompileError, UnsupportedError
from gputest._launch import _host, _lifetimes, _overloads
from gputest._launch._host import Address
from gputest._launch._kernel import Result
from gputest._launch._lifetimes import Lifetime
from gputest._launch._object_use import ObjectUse

_TAKES_OVER = Passing.MOVED, Passing.UNIQUE
_LENDS = Passing.PLAIN, Passing.REFERENCE, Passing.OBJECT
_BY_ADDRESS = Passing.PLAIN, Passing.REFERENCE


class _Object:
    """What a handle stands for. It is apart so that the handle's attributes are all the class's."""

    def __init__(
        self, lifetime: Lifetime, identity: str, address: int, is_const: bool, is_polymorphic: bool
    ) -> None:
        self.lifetime, self.identity = lifetime, identity
        self.is_const, self.is_polymorphic = is_const, is_polymorphic
        self.addresses = {identity: address}  # of itself, and of the bases that have been needed
        self.parents: list[HostObject] = []  # one of which it may be a part of

    def lifetimes(self) -> list[Lifetime]:
        return [self.lifetime, *(each for p in self.parents for each in _of(p).lifetimes())]

    def finder(self, given: Iterable[object] = ()) -> Finder:
        return finder_for(self.lifetime.compiled, given, self)

    def casts_to(self, identity: str) -> tuple[Wrapper, ...] | None:
        if identity in (self.identity, "void"):
            return ()
        return next(
            (c for own, c in self.finder().ancestry(self.identity) if own == identity), None
        )

    def address_after(self, casts: tuple[Wrapper, ...]) -> int:
        address, lifetime = self.addresses[self.identity], self.lifetime
        for cast in casts:
            if cast.result.identity not in self.addresses:
                this = (address, 0) if cast.parameters[0].is_object else Address(address)
                use, settings = ObjectUse(lifetime.generation), _settings.current()
                outcome = _host.call(lifetime.compiled, cast, [this], settings, use)
                self.addresses[cast.result.identity] = _words(outcome.host_results[0])[0]
            address = self.addresses[cast.result.identity]
        return address


class HostObject:
    """An object of a host class, which lives in the worker. `module.new` makes one.

    Its attributes are the class's public methods and fields. It is destroyed once: by `close`, at
    the end of a `with` block, or when it is garbage-collected.
    """

    __module__ = "gputest"
    __slots__ = ("__weakref__", "_gputest_object")
    __iter__ = None  # which __getitem__ would otherwise allow

    def __init__(self, *_: object, **__: object) -> None:
        raise ArgumentError('make a HostObject with module.new("Class", *arguments)')

    def close(self) -> None:
        """Runs the destructor, unless that has been done, and raises what it finds."""
        lifetime = _of(self).lifetime
        _lifetimes.of_module[lifetime.compiled].close(lifetime)

    def __enter__(self) -> "HostObject":
        return self

    def __exit__(self, *_: object) -> None:
        HostObject.close(self)

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__") and name.endswith("__"):
            return object.__getattribute__(self, name)
        own = _of(self)
        members = own.finder().members(own.identity, name, may_build=name != "close")
        if not members:
            return partial(HostObject.close, self) if name == "close" else _unlisted(self, name)
        if members[0].kind is not Kind.GETTER:
            return Method(self, name)
        value = run(own.lifetime.compiled, members[0].wrapper(), [self], is_getter=True).value
        return _read_only(value)

    def __setattr__(self, name: str, value: object) -> None:
        own = _of(self)
        setters = [m for m in own.finder().members(own.identity, name) if m.kind is Kind.SETTER]
        if not setters:
            raise AttributeError(
                f"{own.lifetime.name} has no public field {name!r} that can be set. Only a number, "
                "a pointer, a plain struct, a string or a vector on the host can be"
            )
        run(own.lifetime.compiled, setters[0].wrapper(), [self, value])

    def __call__(self, /, *positional: object, **keywords: object) -> Any:
        return getattr(self, "operator()")(*positional, **keywords)

    def __getitem__(self, key: object) -> Any:
        return getattr(self, "operator[]")(key)

    def __bool__(self) -> bool:
        return bool(Method(self, "operator bool")()) if _has(self, "operator bool") else True

    def __eq__(self, other: object) -> bool:
        if isinstance(other, HostObject) and _has(self, "operator=="):
            return bool(Method(self, "operator==")(other))
        return self is other

    __hash__ = object.__hash__

    def __dir__(self) -> list[str]:
        own = _of(self)
        finder = own.finder()
        classes = (finder.with_identity(c, False) for c, _ in finder.ancestry(own.identity, False))
        return sorted({"close", *(name for each in classes if each for name in each.members)})

    def __reduce__(self) -> NoReturn:
        name = _of(self).lifetime.name
        raise TypeError(f'a handle cannot be copied. For a new object, use new("{name}", handle)')

    def __repr__(self) -> str:
        lifetime = _of(self).lifetime
        return f"<HostObject {lifetime.name}{lifetime.ending and ', '}{lifetime.ending}>"


def _of(handle: HostObject) -> _Object:
    own: _Object = object.__getattribute__(handle, "_gputest_object")
    return own


def _has(handle: HostObject, name: str) -> bool:
    own = _of(handle)
    return bool(own.finder().members(own.identity, name))


def _read_only(value: Any) -> Any:
    """A field comes back as a copy, so a write to that would be lost."""
    if not isinstance(value, np.ndarray | np.void):
        return value
    array = np.asarray(value).copy()
    array.flags.writeable = False
    return array if array.ndim else array[()]


def identity_of(value: object) -> str | None:
    return _of(value).identity if isinstance(value, HostObject) else None


def _unlisted(handle: HostObject, name: str) -> "Method":
    """A member that the scan of the source missed may still be found by the compiler."""
    own, reason = _of(handle), ""
    call = re.compile(rf"\b{re.escape(name)}\s*\(")
    if any(map(call.search, own.lifetime.compiled.files().texts)):
        try:
            _wrappers.host(own.lifetime.compiled, f"{own.lifetime.name}::{name}")
            return Method(handle, name)
        except CompileError as error:
            reason = f"\n{error}"
    raise AttributeError(
        f"{own.lifetime.name} has no member {name!r} that can be used. It has "
        f"{', '.join(dir(handle))}{reason}"
    )


class Method:
    """A method of one object, with all its overloads. Calling it gives its result."""

    def __init__(self, handle: HostObject, name: str) -> None:
        self._handle, self._name = handle, name

    def run(self, /, *positional: object, **keywords: object) -> Result:
        """Gives the arguments as the method left them, with its result in `value`."""
        own, given = _of(self._handle), (*positional, *keywords.values())
        compiled = own.lifetime.compiled
        overloads = _members.usable(own.finder(given).members(own.identity, self._name)) or [
            _wrappers.host(compiled, f"{own.lifetime.name}::{self._name}", given)
        ]
        wrapper, bound = choose(overloads, positional, keywords, (self._handle,))
        return run(compiled, wrapper, bound)._without_this()

    def __call__(self, /, *positional: object, **keywords: object) -> Any:
        return self.run(*positional, **keywords).value

    def __repr__(self) -> str:
        return f"<Method {_of(self._handle).lifetime.name}::{self._name}>"


def finder_for(compiled: CompiledModule, given: Iterable[object], *others: _Object) -> Finder:
    """An object's virtual functions belong to the build that made it, so that is tried first."""
    given = list(given)
    objects = [*others, *(_of(each) for each in given if isinstance(each, HostObject))]
    own = (each for each in objects if each.lifetime.compiled is compiled)
    builds = [each.lifetime.build for each in own if each.is_polymorphic]
    return Finder(compiled, given, builds, prefers_latest=compiled in _lifetimes.of_module)


def _object_cost(parameter: Parameter, value: object) -> float | None:
    if not isinstance(value, HostObject):
        return None
    own = _of(value)
    casts = own.casts_to(parameter.identity)
    if casts is None or (own.is_const and not parameter.only_reads):
        return float("inf")
    is_last_resort = parameter.passing in _TAKES_OVER or parameter.identity == "void"
    is_direct = parameter.passing == Passing.OBJECT
    return len(casts) + 8 * is_last_resort + (parameter.is_const + 2 * (not is_direct)) / 4


def choose(
    overloads: list[Wrapper],
    positional: tuple[object, ...],
    keywords: dict[str, object],
    this: tuple[object, ...] = (),
) -> tuple[Wrapper, list[Any]]:
    return _overloads.choose(overloads, this, positional, keywords, _object_cost)


def _words(data: bytearray) -> list[int]:
    return list(memoryview(data).cast("Q"))


def _check_same_build(compiled: CompiledModule, wrapper: Wrapper, own: _Object) -> None:
    """A virtual call would run the other build's code, which does not have the variables then."""
    build = own.lifetime.build
    is_apart = own.is_polymorphic and wrapper.entry.build is not build
    is_copy = (
        not wrapper.has_this
        and [each.identity for each in wrapper.by_position] == [own.identity] * 2
    )
    if (
        is_apart
        and not is_copy
        and (_members.library(compiled, build).has_variables or wrapper.entry.variables)
    ):
        raise UnsupportedError(
            f"{wrapper.entry.name} is in another build than the virtual functions of this "
            f"{own.lifetime.name}, so they would not see the same variables. Call it from a plain "
            "function, or name the class in the source, as in `template class Solver<float>;`"
        )


def _convert(compiled: CompiledModule, wrapper: Wrapper, parameter: Parameter, value: Any) -> Any:
    """Gives an argument in the form that the thunk takes; see wrappers/host_objects.h."""

    def reject(advice: str) -> NoReturn:
        raise ArgumentError(
            f"{wrapper.entry.name}: '{parameter.name}' is {parameter.declared}, but got "
            f"{_arrays.describe(value)}. {advice}"
        )

    passing, wanted = parameter.passing, _wrappers.spelling_of(parameter.identity)
    is_smart = passing in (Passing.UNIQUE, Passing.SHARED)
    if not isinstance(value, HostObject):
        if not parameter.is_object:
            return value
        is_address = isinstance(value, np.uint64) and value and not is_smart
        if not is_address and not (value is None and is_smart):
            reject(f'Pass a handle, as from module.new("{wanted}", ...)')
        return value or 0, 0
    own = _of(value)
    lifetime = own.lifetime
    if lifetime.compiled is not compiled:
        reject("It belongs to another module, or to another device")
    for each in own.lifetimes():
        if each.ending:
            whose = "It" if each is lifetime else f"It is part of a {each.name} that"
            reject(f"{whose} was {each.ending}, so it cannot be used any more")
    casts = own.casts_to(parameter.identity)
    is_vector = not parameter.is_object and passing not in (*_BY_ADDRESS, Passing.VALUE)
    if casts is None or is_vector:
        reject(f"A {lifetime.name} is not a {wanted}, and has no such public base")
    if own.is_const and not parameter.only_reads:
        reject("It was returned as const")
    if (is_smart or passing == Passing.MOVED) and not lifetime.owner:
        reject("It is only a reference to an object that something else owns")
    if passing == Passing.UNIQUE and lifetime.is_shared:
        reject("A shared_ptr owns it")
    _check_same_build(compiled, wrapper, own)
    address = own.address_after(casts)
    if passing != Passing.VALUE:
        return (address, lifetime.owner) if parameter.is_object else Address(address)
    read = _members.library(compiled, lifetime.build).functions["gputest_read"][0].wrapper()
    use, settings = ObjectUse(lifetime.generation), _settings.current()
    return bytes(
        _host.call(compiled, read, [address, parameter.size], settings, use).host_results[0]
    )


def _leak_tag(wrapper: Wrapper, lifetimes: list[Lifetime]) -> int:
    """Memory is charged to an object as long as no pointer to it can have left the object."""
    owners = {id(each): each for each in lifetimes if each.owner}
    shares = any(
        each.passing in (Passing.SHARED, *_TAKES_OVER)
        or (each.holds_pointer and not each.is_object and each.name != "this" and not is_input)
        for each in wrapper.by_position
        for is_input in [each is not wrapper.result and each.only_reads]
    )
    if not shares and len(owners) == 1:
        return next(iter(owners.values())).leak_tag
    return _lifetimes.new_leak_tag() if not shares and not lifetimes else 0


def _make_handle(
    compiled: CompiledModule, wrapper: Wrapper, outcome: Result, given: list[Any], leak_tag: int
) -> HostObject | None:
    address, owner, is_polymorphic, is_shared = _words(outcome.value)
    described = wrapper.result
    handles = _handles(given)
    if not address:
        return None
    for handle in [] if owner else handles:  # as from `return *this`
        if _of(handle).addresses.get(described.identity) == address:
            return handle
    name, build = _wrappers.spelling_of(described.identity), wrapper.entry.build
    leak_tag = 0 if handles or is_shared else leak_tag
    lifetime = Lifetime(
        compiled, build, outcome._generation, name, owner, bool(is_shared), leak_tag
    )
    own = _Object(lifetime, described.identity, address, described.is_const, bool(is_polymorphic))
    own.parents = [] if owner else handles
    made = object.__new__(HostObject)
    object.__setattr__(made, "_gputest_object", own)
    weakref.finalize(made, _lifetimes.of_module[compiled].abandon, lifetime)
    return made


def _keep_arguments(pairs: list[tuple[Parameter, Any]], made: HostObject | None) -> None:
    """An object that is made or changed may keep pointers to the call's other arguments. If it
    copies one or takes it over, it gets that one's pointers."""
    handles = [(parameter, v) for parameter, v in pairs if isinstance(v, HostObject)]
    keepers = [v for p, v in handles if not p.only_reads] if made is None else [made]
    arrays = _arrays.device_arrays_in([v for _, v in pairs]) if keepers else []
    _arrays.expose(arrays)
    for keeper in keepers:
        kept: list[object] = [*arrays]
        for parameter, value in handles:
            is_copied = identity_of(value) == identity_of(keeper)
            if made is not None:
                is_lent = parameter.passing in _LENDS and not is_copied
            else:
                is_lent = parameter.passing == Passing.PLAIN and value is not keepers[0]
            if is_lent:
                kept += _of(value).lifetimes()
            elif value is not keeper and (is_copied or parameter.passing not in _LENDS):
                kept += _of(value).lifetime.kept.values()
        for lifetime in [each for each in _of(keeper).lifetimes() if each.owner][:1]:
            lifetime.keep(kept)


def _run_with_objects(
    compiled: CompiledModule, wrapper: Wrapper, given: list[Any], is_getter: bool
) -> Result:
    objects = _lifetimes.of_module[compiled]
    pairs = list(zip(wrapper.parameters, given, strict=True))
    is_const = is_getter and _of(given[0]).is_const
    arguments = [
        _convert(
            compiled, wrapper, parameter._replace(is_const=True) if is_getter else parameter, v
        )
        for parameter, v in pairs
    ]
    handles = [(parameter, _of(v)) for parameter, v in pairs if isinstance(v, HostObject)]
    lifetimes = [each for _, own in handles for each in own.lifetimes()]
    generation = min((each.generation for each in lifetimes), default=0)
    leak_tag, has_run, is_charged = _leak_tag(wrapper, lifetimes), True, False
    try:
        use = ObjectUse(generation, True, True, leak_tag)
        result = _host.run(compiled, wrapper, arguments, _settings.current(), use)
        objects.generation = result._generation
        made = None
        if wrapper.result.is_object:
            made = result.value = _make_handle(compiled, wrapper, result, given, leak_tag)
        is_new = made is not None and bool(_of(made).lifetime.owner)
        is_new &= all(made is not each for each in given)
        if made is not None and not is_new and is_const:
            _of(made).is_const = True
        _keep_arguments(pairs, made if is_new else None)
        is_charged = bool(leak_tag) and not is_new
    except ArgumentError:
        has_run = False
        raise
    finally:
        for lifetime in lifetimes if has_run and not is_charged else ():
            lifetime.leak_tag = 0
        for parameter, own in handles if has_run else ():
            own.lifetime.is_shared |= parameter.passing == Passing.SHARED
            if parameter.passing in _TAKES_OVER:
                objects.close(own.lifetime, f"moved into {wrapper.entry.name}")
    for i, (parameter, value) in enumerate(pairs):
        if parameter.is_object or isinstance(value, HostObject):
            result._values[i] = value
    return result


def _handles(given: list[Any]) -> list[HostObject]:
    return [each for each in given if isinstance(each, HostObject)]


def use_without_handles(compiled: CompiledModule, wrapper: Wrapper, has_objects: bool) -> ObjectUse:
    """All a module's builds share their variables if it is a project's, or has had a handle."""
    shares = compiled in _lifetimes.of_module or wrapper.entry.build is compiled.library
    return ObjectUse(shares_variables=shares or bool(compiled.project), has_objects=has_objects)


def run(
    compiled: CompiledModule, wrapper: Wrapper, given: list[Any], is_getter: bool = False
) -> Result:
    """Calls any host function."""
    if _handles(given) or any(each.is_object for each in wrapper.by_position):
        with _lifetimes.of_module.setdefault(compiled, _lifetimes.Objects()).turn():
            return _run_with_objects(compiled, wrapper, given, is_getter)
    objects = _lifetimes.of_module.get(compiled)
    with objects.turn() if objects else nullcontext():
        use = use_without_handles(compiled, wrapper, has_objects=wrapper.has_this)
        return _host.run(compiled, wrapper, given, _settings.current(), use)
