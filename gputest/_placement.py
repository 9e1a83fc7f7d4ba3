"""A module as compiled for one device, and the look-up of names in it."""

import difflib
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gputest import _core, _sources, _toolkit
from gputest._devices import Device
from gputest._errors import ArgumentError, BackendError, CompileError, UnsupportedError

_PROBE_KERNEL, _PROBE_TYPE = 1, 2
_KERNEL_NAME = re.compile(r"__global__\b(?:[^;{(]|(?<=__)\([^;{)]*\))*?\b(?!__)(\w+)\s*\(")
_TYPE_NAME = re.compile(r"\b(?:struct|class|union|enum|using)\s+(\w+)")
_OVERLOAD = re.compile(r"([^(]*(?:<.*>)?)\s*\((.*)\)")


class Entry(NamedTuple):
    """A kernel, and the build that has it."""

    build: "_core.Build"
    position: int
    name: str
    symbol: str
    signature: str
    parameters: tuple[str, ...]
    needs_probe: bool  # to describe a struct that it points at
    shares_function_pointers: bool  # it may store one for another kernel, or load one
    asked_as: str = ""


def _entries(build: "_core.Build") -> list[Entry]:
    return [Entry(build, i, *kernel) for i, kernel in enumerate(_core.list_kernels(build))]


def _unknown(what: str, name: str, known: Iterable[str], log: str = "") -> CompileError:
    names = sorted(set(filter(None, known)))
    stem = name.partition("<")[0].rpartition("::")[2].lower()
    by_stem = {n: n.partition("<")[0].rpartition("::")[2].lower() for n in names}
    close = difflib.get_close_matches(stem, set(by_stem.values()), n=5)
    if "<" in name and name.partition("<")[0].strip() in names:
        hint = f'Check its arguments. If it is overloaded, add its parameters: "{name}(int*, int)".'
    elif near := [n for n in names if by_stem[n] in close and n != name]:
        hint = f"Did you mean {' or '.join(near[:8])}?"
    elif name in names:
        hint = f'If it is a template, give its arguments, as in "{name}<float>"; or see its #if.'
    else:
        hint = f"It has {', '.join(names[:20])}." if names else "It has none."
    first_error = log.partition("\n")[0].removeprefix("<name>(1): ")
    return CompileError(f"the source has no {what} {name!r}. {hint}\n{first_error}".rstrip())


def _checked(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or re.search(r"[\0\n\r;#]", name):
        raise ArgumentError(f'a name is a C++ one, such as "add" or "scale<float>", not {name!r}')
    return name.strip()


class Placement:
    def __init__(self, program: "_core.Program", units: int, device: Device) -> None:
        self.device = device
        self._units = units
        target, warning = device.target(program)
        if warning:
            warnings.warn(warning, stacklevel=_sources.caller()[1])
        self._recipe = _toolkit.toolkit().handle, program, target
        self.base = _core.build(*self._recipe, _toolkit.disk_cache())
        self._entries: dict[str, Entry] = {}
        self.is_pristine = True  # its variables have their initial values
        self.variables = None if device.hardware.problem else _core.create_module(device.session())

    def twin(self, device: Device) -> "Placement":
        """The same source, afresh."""
        return Placement(self._recipe[1], self._units, device)

    def source(self) -> str:
        return _core.program_text(self._recipe[1])[0]

    def _probe(self, kind: int, expression: str) -> "_core.Build":
        """Asks the compiler about a name, in each file until one knows it."""
        errors = []
        for unit in range(self._units):
            try:
                cache = _toolkit.disk_cache()
                return _core.build(*self._recipe, cache, self.base, kind, expression, unit)
            except CompileError as error:
                errors.append(error)
        raise max(errors, key=lambda error: not str(error).startswith("<name>"))

    def _names_in_source(self, pattern: re.Pattern[str]) -> list[str]:
        """A rough list for hints, which unlike the compiler's has the templates too."""
        return pattern.findall(self.source())

    def _find_kernel(self, name: str) -> Entry:
        built = _entries(self.base)
        matches = [entry for entry in built if name in (entry.name, entry.symbol)]
        if len(matches) > 1:
            choices = " or ".join(f'"{entry.signature}"' for entry in matches)
            raise CompileError(f"several kernels are called {name!r}. Ask for {choices}")
        if matches:
            entry = matches[0]
            if entry.needs_probe and not entry.shares_function_pointers:
                with suppress(CompileError):  # C++ cannot name every kernel from outside
                    return self._probe_kernel(entry.name)
            return entry
        probed = self._probe_kernel(name)
        same = (entry for entry in built if entry.symbol == probed.symbol)
        return next(same, probed) if probed.shares_function_pointers else probed

    def _check_function_pointers(self, entry: Entry) -> None:
        """A function's address means something only in the build that took it."""
        for other in self._entries.values() if entry.shares_function_pointers else ():
            if other.shares_function_pointers and other.build is not entry.build:
                raise UnsupportedError(
                    f"{entry.name} and {other.name} may pass function pointers or virtual objects "
                    "to each other, but a template instance is compiled apart from other kernels. "
                    "Instantiate the templates in the source, as in "
                    "`template __global__ void k<float>(float*);`, or compile a module for each"
                )

    def _probe_kernel(self, name: str) -> Entry:
        overload = _OVERLOAD.fullmatch(name)
        expression = f"static_cast<void (*)({overload[2]})>({overload[1]})" if overload else name
        try:
            build = self._probe(_PROBE_KERNEL, expression)
        except CompileError as error:
            if not str(error).startswith("<name>"):
                raise  # the name is right, and what it instantiates is wrong
            known = [entry.name for entry in _entries(self.base)]
            stems = {known_name.rpartition("::")[2] for known_name in known}
            known += set(self._names_in_source(_KERNEL_NAME)) - stems
            raise _unknown("kernel", name, known, str(error)) from None
        position = _core.probed_kernel(build)
        if position is None:
            raise CompileError(f"{name!r} is not a kernel: only a __global__ function is launched")
        return _entries(build)[position]

    def kernel(self, name: str) -> Entry:
        name = _checked(name)
        if name not in self._entries:
            entry = self._find_kernel(name)
            # Another spelling of a name must not bring another build.
            entry = next((e for e in self._entries.values() if e.symbol == entry.symbol), entry)
            self._check_function_pointers(entry)
            self._entries[name] = entry._replace(asked_as=name)
        if self.variables:
            self.device.prepare_to_launch()
        return self._entries[name]

    def _find_variable(self, name: str) -> int:
        name = _checked(name)
        names = _core.list_variables(self.base)
        if name not in names:
            raise _unknown("__device__ or __constant__ variable", name, names)
        if names.count(name) > 1:
            raise CompileError(f"several of the source files have a private variable {name!r}")
        return names.index(name)

    def read(self, name: str) -> Any:
        index = self._find_variable(name)
        if self.variables is None:
            raise BackendError(self.device.hardware.problem)
        return _core.read_variable(self.variables, self.base, index)

    def write(self, name: str, value: object) -> None:
        self.is_pristine = False
        _core.write_variable(self.variables, self.base, self._find_variable(name), value)
        if self.variables is None:
            raise BackendError(self.device.hardware.problem)

    def dtype(self, name: str) -> np.dtype[Any]:
        try:
            return _core.probed_dtype(self._probe(_PROBE_TYPE, _checked(name)))
        except CompileError as error:
            raise _unknown("type", name, self._names_in_source(_TYPE_NAME), str(error)) from None
