"""Finds the files of a project that define the symbols which a module's code needs.

The linker says which symbols are missing, and the files' text says which files may define them.
Those are compiled, and their symbols say which to link. That repeats until nothing is missing.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from gputest import _core, _toolkit
from gputest._compile import _definitions, _includes
from gputest._compile._definitions import Name
from gputest._compile._failure import CompileFailure
from gputest._compile._project import Project, all_least
from gputest._compile._wrapper_targets import Probe
from gputest._errors import CompileError


class Goal(IntEnum):
    """As gt_build_goal in csrc/compile/build_request.h."""

    CODE = 0
    WHOLE_CODE = 1
    SYMBOLS = 2


Builder = Callable[["_core.Snapshot", Goal], "_core.Build | CompileFailure"]

_USED, _STRONG, _WEAK, _DEFAULT = 1, 2, 4, 8  # as in csrc/compile/reflect/elf.h

# A project may have no link commands, so NVIDIA's libraries are also known by their functions.
_NVIDIA = re.compile(
    r"(cublasLt|cublas|cufft|curand|cusparse|cusolver|cudnn|cutensor|nccl|nvrtc|nvjpeg|cu)(?=[A-Z])"
)
_RESERVED = re.compile(r"__|_Z(N?K?S|T|N9__gnu)|_Unwind|gputest|cuda[A-Z]")


class Symbols(NamedTuple):
    used: set[str]
    strong: set[str]
    weak: set[str]
    defaults: set[str]  # weak too, but meant to be replaced


class State(NamedTuple):
    """Where a search has ended. The next one starts there, and checks it again."""

    wanted: list[str]  # the symbols that a link has missed
    replaceable: list[str]  # those that it took from a library, or from a default
    files: list[str]
    stamps: dict[str, str]  # of each file whose text it has gone by


class Search:
    """For one build."""

    def __init__(self, linker: "Linker", build: Builder, is_host: bool, start: State) -> None:
        self._linker, self._project, self._build = linker, linker.project, build
        self._start, self._is_host = start, is_host
        self._wanted, self._replaceable = {*start.wanted}, {*start.replaceable}
        self._candidates = {file for file in start.files if file in self._project.others}
        self._broken: dict[str, CompileFailure] = {}
        self._companions = self._project.companions if is_host else []
        self._needed: list[str] = []
        self.snapshot = linker.given

    @property
    def end(self) -> State:
        stamps = self._project.database.includes.stamps
        earlier = {path: _includes.stamp(path) for path in self._start.stamps}
        return State(
            sorted(self._wanted), sorted(self._replaceable), self._needed, earlier | stamps
        )

    @property
    def files(self) -> list[str]:
        return [*self._companions, *self._needed]

    def _load(self, files: Sequence[str]) -> "_core.Snapshot":
        linked = self._project.targets.options() if self._is_host else []
        options = [option for option in linked if self._wanted or option.startswith("-Wl,")]
        prefixes = {match[0] for symbol in self._wanted if (match := _NVIDIA.match(symbol))}
        options += sorted("-lcuda" if prefix == "cu" else f"-l{prefix}" for prefix in prefixes)
        if not (self._companions or files or options):
            return self._linker.given
        return self._project.load(self._companions, files, options, self._linker.snapshot)

    def _in_order(self, files: Iterable[str]) -> list[str]:
        chosen = {*files} - {*self._broken, *self._companions}
        return [file for file in self._project.others if file in chosen] if chosen else []

    def _read_symbols(self) -> dict[str, Symbols] | CompileFailure:
        """Those of each candidate, and under "" those of the module's own sources."""
        own = len(self._project.entries) + len(self._companions)
        while True:
            files = self._in_order(self._candidates)
            result = self._build(self._load(files), Goal.SYMBOLS) if files else None
            if not isinstance(result, CompileFailure):
                break
            if result.source < own:
                return result
            self._broken[files[result.source - own]] = result
        tables: dict[str, Symbols] = defaultdict(lambda: Symbols(set(), set(), set(), set()))
        for source, kind, names in _core.list_symbols(result) if result else ():
            table = tables["" if source < own else files[source - own]]
            table[(_USED, _STRONG, _WEAK, _DEFAULT).index(kind)].update(names.split())
        return tables

    def _best(self, symbol: str, files: list[str], user: str) -> str:
        """As the project's own link would: a program's objects come before its libraries."""
        project = self._project
        users_target = project.others[user].target if user else ""

        def rank(file: str) -> tuple[bool, bool, int, bool]:
            distance = project.distance(file)
            is_beside_user = bool(users_target) and project.others[file].target == users_target
            return distance > 0, not is_beside_user, distance, project.is_of_program(file)

        best = all_least(files, rank)
        if len(best) > 1:
            raise CompileError(
                f"{_core.demangle(symbol)} is defined in {' and in '.join(best)}. Pass the one "
                "that you mean too, as in compile([first, second], ...)"
            )
        return best[0]

    def _definer(
        self, symbol: str, user: str, tables: dict[str, Symbols], linked: list[str]
    ) -> str:
        """The file to link for a symbol, which is "" if it needs no other."""
        project = self._project
        if symbol in tables[""].strong:
            return ""
        strong = [file for file, table in tables.items() if symbol in table.strong]
        if symbol not in self._wanted:  # a library's object is not linked only to replace a default
            limit = 0 if symbol in tables[user].defaults else 1
            strong = [file for file in strong if project.distance(file) <= limit]
            return self._best(symbol, strong, user) if strong else ""
        # A shared library may have a hidden one of its own, so that it is an error to link both.
        target = project.others[user].target if user else ""
        if not project.targets.is_shared_library(target):
            strong = [file for file in strong if file in linked] or strong
        if strong:
            return self._best(symbol, strong, user)
        weak = (
            f
            for f in (*linked, *tables)
            if symbol in tables[f].weak or symbol in tables[f].defaults
        )
        return next(weak, "")

    def _choose(self, tables: dict[str, Symbols]) -> list[str]:
        linked, sought = [""], self._wanted | self._replaceable
        for user in linked:
            used = tables[user].used
            symbols = sought & {*used, *tables[user].defaults, *(f"__wrap_{s}" for s in used)}
            symbols |= {s for s in sought if f"__real_{s}" in used}
            for symbol in sorted(symbols):
                if (file := self._definer(symbol, user, tables, linked)) not in linked:
                    linked.append(file)
        return self._in_order(linked[1:])

    def _guess_hidden(self, symbol: str, files: Iterable[str]) -> set[str]:
        project, name = self._project, Name.of(symbol)
        return {
            f for f in files if _definitions.may_hide(project.database, project.others[f], name)
        }

    def _guess(self, symbols: set[str], among: Iterable[str]) -> dict[str, set[str]]:
        """The files that spell out a definition of each symbol."""
        names = {symbol: Name.of(symbol) for symbol in symbols}
        definers = self._project.definers({*names.values()}, among)
        return {symbol: {*definers.get(name, ())} for symbol, name in names.items()}

    def _related(self, files: Iterable[str]) -> list[str]:
        return [file for file in files if self._project.distance(file) < 2]

    def _add_candidates(self, files: set[str]) -> bool:
        is_wider = not files <= self._candidates
        self._candidates |= files
        return is_wider

    def _seek_missing(self, missing: set[str]) -> bool:
        """Returns whether there is anything new to try. A macro is suspected only if no other file
        is left, or if only files that the project would not link are."""
        others, files = self._project.others, set()
        for symbol, written in self._guess(missing, others).items():
            files |= written
            if symbol in self._wanted and written <= self._candidates:
                files |= self._guess_hidden(symbol, {*others} - self._candidates)
            elif written and not self._related(written):
                files |= self._guess_hidden(symbol, self._related(others))
        is_new, self._wanted = not missing <= self._wanted, self._wanted | missing
        return self._add_candidates(files) or is_new

    def _seek_replacements(self, build: "_core.Build") -> bool:
        """A project may have its own malloc, or replace a weak default, and no link would fail."""
        listed = (s for _, _, names in _core.list_symbols(build) for s in names.split())
        symbols = {s for s in listed if not _RESERVED.match(s)} - self._replaceable
        self._replaceable |= symbols
        written = self._guess(symbols, self._related(self._project.others)) if symbols else {}
        files = set().union(*written.values())
        self._add_candidates(files)
        return bool(files)

    def _check_start(self) -> None:
        """An edit may have added a better definition than the one that the last search found."""
        changed = {p for p, stamp in self._start.stamps.items() if _includes.stamp(p) != stamp}
        if not changed:
            return
        others = self._project.others
        among = [file for file, entry in others.items() if entry.real_file in changed]
        if not changed <= {entry.real_file for entry in self._project.database.usable()}:
            among = [*others]
        for symbols, files in (self._wanted, among), (self._replaceable, self._related(among)):
            self._add_candidates(set().union(*self._guess(symbols, files).values()))

    def _explain(self, failure: CompileFailure) -> CompileFailure:
        missing = {*failure.undefined.split()}
        for symbol, written in self._guess(missing, self._broken).items():
            for file in sorted(written | self._guess_hidden(symbol, self._broken)):
                note = f"{file} was compiled because it may define {_core.demangle(symbol)}"
                return self._broken[file].with_note(note)
        names = ", ".join(sorted(map(_core.demangle, missing)))
        note = (
            f"No C, C++ or CUDA file of {self._project.database.path} was found to define {names}"
        )
        return failure.with_note(f"{note}. If one does, pass it too") if names else failure

    def run(self) -> "_core.Build | CompileFailure":
        """Leaves in `snapshot` all the files that the build has."""
        self._check_start()
        while True:
            tables = self._read_symbols()
            if isinstance(tables, CompileFailure):
                return tables
            self._needed = self._choose(tables)
            self.snapshot = self._load(self._needed)
            result = self._build(self.snapshot, Goal.WHOLE_CODE)
            if isinstance(result, CompileFailure) and result.undefined:
                if self._seek_missing({*result.undefined.split()}):
                    continue
                result = self._build(self.snapshot, Goal.CODE)
            if isinstance(result, CompileFailure):
                return self._explain(result)
            if not self._seek_replacements(result):
                return result


class Linker:
    """Makes a module's builds, and keeps on disk where each search has ended."""

    def __init__(self, project: Project, snapshot: "_core.Snapshot", labels: list[str]) -> None:
        self.project = project
        self.given = snapshot
        self.snapshot = snapshot  # has all the files that any build has
        self._files: set[str] = set()
        self._key = labels, project.database.path
        self._first_end: dict[bool, State] = {}

    def build(self, build: Builder, probe: Probe, what: object) -> "_core.Build | CompileFailure":
        """`what` and the probe tell this build from the module's others."""
        is_host = probe.kind == _core.PROBE_HOST
        cache, key = _toolkit.disk_cache(), ascii((self._key, probe[:3], what)).encode()
        saved = _core.load_entry(cache, key)
        first = self._first_end.get(is_host, State([], [], [], {}))
        start = State(*json.loads(saved)) if saved else first
        search = Search(self, build, is_host, start)
        result = search.run()
        if isinstance(result, CompileFailure):
            return result
        self._first_end.setdefault(is_host, end := search.end)
        if end != start and (end.wanted or end.replaceable):
            _core.store_entry(cache, key, json.dumps(end).encode())
        if not self._files >= (files := {*search.files}):
            self.project.warn_of_choices(files - self._files)
            is_whole = files >= self._files
            self._files |= files
            self.snapshot = (
                search.snapshot
                if is_whole
                else self.project.load(sorted(self._files), earlier=self.snapshot)
            )
        return result
