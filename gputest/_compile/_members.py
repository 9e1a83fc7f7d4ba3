"""Finds the wrappers of a host class's members, which a library has for the whole class."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from weakref import WeakKeyDictionary

from gputest import _core
from gputest._compile import _early_wrappers, _name_errors, _wrapper_targets, _wrappers
from gputest._compile._compiled_module import CompiledModule, Entry, entries
from gputest._compile._failure import CompileFailure
from gputest._compile._wrapper_targets import Probe, compact
from gputest._compile._wrappers import Passing, Wrapper, with_parameters
from gputest._errors import CompileError, UnsupportedError

_DEVICE_CODE = re.compile(r"__device__|\b[A-Z_]*(?:DEVICE|HD|CUDA_CALLABLE)[A-Z_]* (?!\()")
_TYPE_HEAD = re.compile(r"\b(?:struct|class|using|typedef)\b([^;{=]*)")
_HOST_TYPES = re.compile(r"\b(?:std|thrust)::(?:\w*vector|string|unique_ptr|shared_ptr) ")


class Kind(Enum):
    """As gt_member_kind in csrc/compile/reflect/members.h, which describes each."""

    CLASS = "t"
    DEVICE_CLASS = "d"
    BASE = "b"
    CONSTRUCTOR = "c"
    METHOD = "m"
    STATIC = "s"
    GETTER = "g"
    SETTER = "a"
    OVERLOAD = "o"
    SUPPORT = "x"


class Place(Enum):
    """Where a class's objects are meant to be made."""

    HOST = auto()
    DEVICE = auto()
    UNKNOWN = auto()


class Member:
    def __init__(self, kind: Kind, entry: Entry) -> None:
        self.kind, self.entry = kind, entry
        self._wrapper: Wrapper | None = None

    def wrapper(self) -> Wrapper:
        """Raises UnsupportedError if it cannot be called."""
        self._wrapper = self._wrapper or Wrapper(self.entry)
        return self._wrapper


def usable(members: Iterable[Member]) -> list[Wrapper]:
    """Those that can be called. If there are members and none can be, it raises the reason."""
    wrappers, refusal = [], ""
    for member in members:
        try:
            wrappers.append(member.wrapper())
        except UnsupportedError as error:
            refusal = str(error)
    if refusal and not wrappers:
        raise UnsupportedError(refusal)
    return wrappers


@dataclass(eq=False)
class Class:
    spelling: str
    identity: str
    source: str
    is_plain: bool  # its objects are structured scalars
    lives_on_device: bool
    constructors: list[Member] = field(default_factory=list)
    casts: list[Wrapper] = field(default_factory=list)  # to each public base
    members: dict[str, list[Member]] = field(default_factory=dict)


class Library:
    """What one build has wrapped."""

    def __init__(self, build: "_core.Build") -> None:
        self.build = build
        self.classes: list[Class] = []
        self.functions: dict[str, list[Member]] = defaultdict(list)
        self.plain: dict[str, list[Member]] = defaultdict(list)
        kinds, self.has_variables = _core.list_members(build)
        for entry, kind in zip(entries(build), kinds, strict=True):
            if kind in _early_wrappers.KINDS:
                continue
            if kind:
                self._add(Member(Kind(kind), entry))
            elif entry.role == _core.ROLE_HOST:
                self.plain[entry.name].append(Member(Kind.OVERLOAD, entry))

    def _add(self, member: Member) -> None:
        kind, entry = member.kind, member.entry
        if kind in (Kind.OVERLOAD, Kind.SUPPORT):
            self.functions[entry.name].append(member)
            return
        spelling, _, name = entry.name.rpartition("::")
        if kind in (Kind.CLASS, Kind.DEVICE_CLASS):
            this = member.wrapper().parameters[0]
            is_plain, on_device = this.passing != Passing.OBJECT, kind is Kind.DEVICE_CLASS
            self.classes.append(Class(spelling, this.identity, entry.source, is_plain, on_device))
        elif owner := next((c for c in reversed(self.classes) if c.spelling == spelling), None):
            if kind is Kind.BASE:
                owner.casts.append(member.wrapper())
            elif kind is Kind.CONSTRUCTOR:
                owner.constructors.append(member)
            else:
                owner.members.setdefault(name, []).append(member)


class _Libraries:
    """A module's. It must not refer to the module, which is its key."""

    def __init__(self) -> None:
        self.types: set[str] | None = None  # every word that may name one in the user's files
        self.guesses: dict[str, Place] = {}
        self.by_build: dict[_core.Build, Library] = {}
        self.asked: list[str] = []  # the classes that further builds have added
        self.further: list[_core.Build] = []
        self.results: dict[tuple[str, int], Library | None] = {}  # by the class that was asked for


_libraries: WeakKeyDictionary[CompiledModule, _Libraries] = WeakKeyDictionary()


def _libraries_of(compiled: CompiledModule) -> _Libraries:
    return _libraries.get(compiled) or _libraries.setdefault(compiled, _Libraries())


def library(compiled: CompiledModule, build: "_core.Build") -> Library:
    known = _libraries_of(compiled).by_build
    return known.get(build) or known.setdefault(build, Library(build))


def _types(compiled: CompiledModule) -> set[str]:
    known = _libraries_of(compiled)
    if known.types is None:
        heads = _TYPE_HEAD.findall("\n".join(compiled.files().texts))
        known.types = set(re.findall(r"\w+", " ".join(heads)))
    return known.types


def guess_place(compiled: CompiledModule, name: str) -> Place:
    """Reads the class's text, so as not to build code that cannot make it."""
    guesses = _libraries_of(compiled).guesses
    name = _name_errors.stem(name)
    if name in guesses:
        return guesses[name]
    guesses[name] = Place.UNKNOWN  # for a class that mentions itself
    text = compiled.files().definition_of_type(name) if name in _types(compiled) else ""
    others = _types(compiled).intersection(re.findall(r"\w+", text))
    if destructor := re.search(rf"[^;{{}}:]*~ {re.escape(name)} \(", text):
        guesses[name] = Place.DEVICE if _DEVICE_CODE.search(destructor[0]) else Place.HOST
    elif _HOST_TYPES.search(text) or (
        not _DEVICE_CODE.search(text)
        and ("(" in text or any(guess_place(compiled, each) is Place.HOST for each in others))
    ):
        guesses[name] = Place.HOST
    return guesses[name]


class Finder:
    """Looks up classes and functions for one call, in the builds that suit its arguments."""

    def __init__(
        self,
        compiled: CompiledModule,
        given: Iterable[object] = (),
        preferred: Iterable["_core.Build"] = (),
        prefers_latest: bool = False,
    ) -> None:
        """The latest build has all the others' classes, so a module can stay in it."""
        self._compiled = compiled
        self._pinned = _wrappers.pinned_use(given)
        self._first = _wrappers.library(compiled, self._pinned)
        self._preferred, self._prefers_latest = list(preferred), prefers_latest
        self._known = _libraries_of(compiled)

    def _built(self) -> list[Library]:
        further = self._known.further[::-1]
        others = [*further, self._first] if self._prefers_latest else [self._first, *further]
        builds = (b for b in self._preferred + others if not _wrappers.lacks_hooks(b, self._pinned))
        return [library(self._compiled, build) for build in builds]

    def _build(self, spelling: str) -> Library | None:
        """The same as the first build, with this class and those that were asked for before."""
        compiled, known, key = self._compiled, self._known, (compact(spelling), self._pinned)
        if key not in known.results and _name_errors.stem(spelling) in _types(compiled):
            names = ";".join(dict.fromkeys([*known.asked, spelling]))
            build = compiled.probe(Probe(_core.PROBE_HOST, "", names, self._pinned))
            made = None if isinstance(build, CompileFailure) else library(compiled, build)
            known.results[key] = made
            if made and any(each.spelling == spelling for each in made.classes):
                known.asked.append(spelling)
                known.further.append(made.build)
        return known.results.get(key)

    def named(self, text: str, may_build: bool = True) -> Class | None:
        units, name = self._compiled.choose_sources(text)
        for own in [*self._built(), None]:
            if own is None and may_build:
                own = self._build(name.removeprefix("::"))
            found = [
                each
                for each in (own.classes if own else ())
                if compact(name) in (compact(each.spelling), compact(each.identity))
                and (name == text or self._compiled.is_among(each.source, units))
            ]
            if len({each.identity for each in found}) > 1:
                choices = self._compiled.choices(name, [each.source for each in found])
                raise CompileError(f"several of the source files have a class {name!r}. {choices}")
            if found:
                return found[0]
        return None

    def with_copy(self, found: Class) -> Class:
        """Only a class that is asked for by name gets its implicit copy constructor, since that
        may not compile."""
        further = self._build(found.spelling)
        same = (c for c in (further.classes if further else ()) if c.identity == found.identity)
        return next(same, found)

    def with_identity(self, identity: str, may_build: bool = True) -> Class | None:
        found = (c for own in self._built() for c in own.classes if c.identity == identity)
        built = next(found, None)
        if built or not may_build:
            return built
        further = self._build(_wrappers.spelling_of(identity))
        return (
            next((c for c in further.classes if c.identity == identity), None) if further else None
        )

    def ancestry(
        self, identity: str, may_build: bool = True
    ) -> Iterator[tuple[str, tuple[Wrapper, ...]]]:
        """The class and then its bases, the nearest first, each with the casts that lead to it."""
        pending: list[tuple[str, tuple[Wrapper, ...]]] = [(identity, ())]
        for own, casts in pending:
            yield own, casts
            found = self.with_identity(own, may_build)
            pending += [(c.result.identity, (*casts, c)) for c in (found.casts if found else ())]

    def members(self, identity: str, name: str, may_build: bool = True) -> list[Member]:
        """Those of the nearest class that has the name, which hides its bases' members."""
        for own, casts in self.ancestry(identity, may_build):
            found = self.with_identity(own, may_build)
            if found and name in found.members:
                # A structured scalar cannot be taken for its base.
                is_reachable = not casts or casts[0].parameters[0].passing == Passing.OBJECT
                return found.members[name] if is_reachable else []
        return []

    def functions(self, text: str) -> list[Wrapper]:
        """The overloads that a name such as "S::f" or "f(S&)" may mean, if this has them."""
        units, name = self._compiled.choose_sources(text)
        parsed = _wrapper_targets.parse(name.removeprefix("::"))
        first = self._built()[0]

        def among(members: dict[str, list[Member]]) -> list[Member]:
            named = members.get(parsed.name, [])
            return [each for each in named if self._compiled.is_among(each.entry.source, units)]

        members, plain = among(first.functions), among(first.plain)
        if first.build is not self._first and len(plain) == 1:
            members = plain
        if parsed.owner and not members:
            prefixed = text.removesuffix(name) + parsed.owner
            owner = self.named(prefixed, may_build=False)
            if not owner and guess_place(self._compiled, parsed.owner) is Place.HOST:
                owner = self.named(prefixed)
            own = compact(parsed.name.removeprefix(parsed.owner))
            members = self.members(owner.identity, own) if owner else []
        kinds = Kind.METHOD, Kind.STATIC, Kind.OVERLOAD
        return with_parameters(usable(each for each in members if each.kind in kinds), parsed)
