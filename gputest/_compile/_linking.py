"""Finds the files of a project that define the symbols which a module's code needs.

The linker says which symbols are missing, and the files' text says which files may define them.
Those are compiled, and their symbols say which to link. That repeats until nothing is missing.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from gputest import _core, _toolkit
from gputest._compile import _definitions
from gputest._compile._definitions import Name
from gputest._compile._failure import CompileFailure
from gputest._compile._project import MAIN, Project
from gputest._compile._wrapper_targets import Probe
from gputest._errors import CompileError, UnsupportedError


class Goal(IntEnum):
    """As gt_build_goal in csrc/compile/build_request.h."""

    CODE = 0
    WHOLE_CODE = 1
    SYMBOLS = 2


Builder = Callable[["_core.Snapshot", Goal], "_core.Build | CompileFailure"]

_USED, _STRONG, _WEAK = 1, 2, 4  # as in csrc/compile/reflect/elf.h

# A static library has no link command, so NVIDIA's are also known by their functions' names.
_NVIDIA = re.compile(
    r"(cublasLt|cublas|cufft|curand|cusparse|cusolver|cudnn|cutensor|nccl|nvrtc|nvjpeg|cu)(?=[A-Z])"
)


class Symbols(NamedTuple):
    used: set[str]
    strong: set[str]
    weak: set[str]


class Search:
    """For one build. `start` is where an earlier search ended, which saves repeating its links."""

    def __init__(
        self,
        project: Project,
        earlier: "_core.Snapshot",
        given: "_core.Snapshot",
        build: Builder,
        is_host: bool,
        start: bytes,
    ) -> None:
        self._project, self._build = project, build
        self._earlier = earlier  # whose files keep their text
        self.snapshot = self._given = given
        wanted, files = json.loads(start) if start else ([], [])
        self._wanted = set(wanted)  # all that a link has missed
        self._candidates: list[str] = [file for file in files if file in project.others]
        self._broken: dict[str, CompileFailure] = {}
        self._companions = list(dict.fromkeys(project.companions())) if is_host else []
        self.needed: list[str] = []
        self._tables: dict[str, Symbols] = {}

    @property
    def end(self) -> bytes:
        return json.dumps([sorted(self._wanted), self.needed]).encode()

    @property
    def files(self) -> list[str]:
        return [*self._companions, *self.needed]

    def _load(self, files: Sequence[str]) -> "_core.Snapshot":
        prefixes = {match[0] for symbol in self._wanted if (match := _NVIDIA.match(symbol))}
        libraries = self._project.libraries() if self._wanted else []
        libraries += sorted("-lcuda" if prefix == "cu" else f"-l{prefix}" for prefix in prefixes)
        if not (self._companions or files or libraries):
            return self._given
        return self._project.load(self._companions, files, libraries, self._earlier)

    def _read_symbols(self) -> dict[str, Symbols] | CompileFailure:
        """Those of each candidate, and under "" those of the module's own sources."""
        own = len(self._project.entries) + len(self._companions)
        while True:
            files = sorted({*self._candidates} - {*self._broken, *self._companions})
            result = self._build(self._load(files), Goal.SYMBOLS) if files else None
            if not isinstance(result, CompileFailure):
                break
            if result.source < own:
                return result
            self._broken[files[result.source - own]] = result
        tables: dict[str, Symbols] = defaultdict(lambda: Symbols(set(), set(), set()))
        for source, kind, names in _core.list_symbols(result) if result else ():
            table = tables["" if source < own else files[source - own]]
            table[(_USED, _STRONG, _WEAK).index(kind)].update(names.split())
        return tables

    @cached_property
    def _programs(self) -> set[str]:
        """The files that have a main, and their targets."""
        files = self._project.definers(MAIN)
        return {*files, *(self._project.others[file].target for file in files)} - {""}

    def _best(self, symbol: str, files: list[str], user: str) -> str:
        """As the project's own link would: from the nearest target, and not another program."""
        project, others = self._project, self._project.others

        def rank(file: str) -> tuple[bool, int, bool]:
            target = others[file].target
            is_beside_user = bool(user and target and target == others[user].target)
            return (
                not is_beside_user,
                project.distance(others[file]),
                bool({file, target} & self._programs),
            )

        ranks = {file: rank(file) for file in files}
        best = [file for file in files if ranks[file] == min(ranks.values())]
        if len(best) > 1:
            raise CompileError(
                f"{_core.demangle(symbol)} is defined in {' and in '.join(best)}. Pass the one "
                "that you mean too, as in compile([first, second], ...)"
            )
        return best[0]

    def _choose(self, tables: dict[str, Symbols]) -> list[str]:
        linked = [""]
        for user in linked:
            for symbol in sorted(tables[user].used & self._wanted):
                if any(symbol in tables[f].strong or symbol in tables[f].weak for f in linked):
                    continue
                strong = [file for file, table in tables.items() if symbol in table.strong]
                if len(strong) > 1:
                    strong = [self._best(symbol, strong, user)]
                linked += strong or [f for f, table in tables.items() if symbol in table.weak][:1]
        return sorted(linked[1:])

    def _guess(self, symbol: str) -> list[str]:
        """The files that have not been tried: first those that spell out a definition."""
        project, name = self._project, Name.of(symbol)
        files = [file for file in project.definers(name) if file not in self._candidates]
        if files or symbol not in self._wanted:
            return files
        untried = {f: entry for f, entry in project.others.items() if f not in self._candidates}
        return [
            f
            for f, entry in untried.items()
            if _definitions.may_hide(project.database, entry, name)
        ]

    def _widen(self, missing: set[str]) -> bool:
        """Returns whether there is anything new to try."""
        files = {file for symbol in missing for file in self._guess(symbol)}
        is_wider = bool(files or missing - self._wanted)
        self._candidates += files
        self._wanted |= missing
        return is_wider

    def _explain(self, failure: CompileFailure) -> CompileFailure:
        database, others = self._project.database, self._project.others
        for symbol in failure.undefined.split():
            for file, cause in self._broken.items():
                tests = _definitions.defines, _definitions.may_hide
                if any(test(database, others[file], Name.of(symbol)) for test in tests):
                    note = f"\n{file} was compiled because it may define {_core.demangle(symbol)}"
                    return cause._replace(log=cause.log + note, user_log=cause.user_log + note)
        names = ", ".join(map(_core.demangle, failure.undefined.split()))
        note = f"\nNo file of {database.path} was found to define {names}" if names else ""
        return failure._replace(log=failure.log + note, user_log=failure.user_log + note)

    def check_stateless(self, function: str) -> None:
        """A found file's function is wrapped in a further build, which has variables of its own."""
        project, tables = self._project, self._tables
        name = Name(*["", *function.split("::")][-2:])
        reached = [
            f
            for f in self.needed
            if _definitions.defines(project.database, project.others[f], name)
        ]
        for user in reached:
            used = tables[user].used if user else set()
            reached += [
                f for f in ("", *self.needed) if f not in reached and tables[f].strong & used
            ]
        texts = map(project.database.includes.text, reached)
        if "" in reached or any(_definitions.outline_of(text).has_variables for text in texts):
            raise UnsupportedError(
                f"{function} is defined in {reached[0]}, and may use variables that the module's "
                "other functions would not see. Pass that file too, as in compile([first, second])"
            )

    def run(self) -> "_core.Build | CompileFailure":
        """Leaves in `snapshot` all the files that the build has."""
        while True:
            tables = self._read_symbols()
            if isinstance(tables, CompileFailure):
                return tables
            self._tables, self.needed = tables, self._choose(tables)
            self.snapshot = self._load(self.needed)
            result = self._build(self.snapshot, Goal.WHOLE_CODE)
            if not isinstance(result, CompileFailure) or not result.undefined:
                return result
            if not self._widen(set(result.undefined.split())):
                result = self._build(self.snapshot, Goal.CODE)
                return self._explain(result) if isinstance(result, CompileFailure) else result


class Linker:
    """Makes a module's builds, and keeps on disk where each search has ended."""

    def __init__(self, project: Project, snapshot: "_core.Snapshot", labels: list[str]) -> None:
        self._project = project
        self._given = snapshot
        self.snapshot = snapshot  # has all the files that any build has
        self._files: set[str] = set()
        self._key = repr(labels).encode() + project.database.contents
        self._first_end: dict[bool, bytes] = {}

    def build(self, build: Builder, probe: Probe, what: object) -> "_core.Build | CompileFailure":
        """`what` and the probe tell this build from the module's others."""
        is_host, what = probe.kind == _core.PROBE_HOST, (probe[:3], what)
        cache, key = _toolkit.disk_cache(), repr(what).encode() + self._key
        saved = _core.load_entry(cache, key)
        start = saved or self._first_end.get(is_host, b"")
        search = Search(self._project, self.snapshot, self._given, build, is_host, start)
        result = search.run()
        if isinstance(result, CompileFailure):
            return result
        if is_host and probe.expression:
            search.check_stateless(probe.name)
        self._first_end.setdefault(is_host, search.end)
        if search.end != saved:
            _core.store_entry(cache, key, search.end)
        if not self._files >= (files := {*search.files}):
            is_whole = files >= self._files
            self._files |= files
            self.snapshot = (
                search.snapshot
                if is_whole
                else self._project.load(sorted(self._files), earlier=self.snapshot)
            )
        return result
