"""A module as compiled for one device, and the look-up of names in it."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gputest import _core, _harness, _names, _sources, _toolkit
from gputest._devices import Device
from gputest._errors import BackendError, CompileError, UnsupportedError
from gputest._progress import Progress
from gputest._targets import Probe

if TYPE_CHECKING:
    from gputest._wrappers import Wrapper

_OVERLOAD = re.compile(r"([^(]*(?:<.*>)?)\s*\((.*)\)")


class Entry(NamedTuple):
    """A kernel or a wrapped function, and the build that has it."""

    build: "_core.Build"
    position: int
    name: str
    symbol: str
    signature: str
    parameters: tuple[str, ...]
    needs_probe: bool  # to describe a struct that it points at
    shares_function_pointers: bool  # it may store one for another kernel, or load one
    role: int
    find: "Callable[[Placement], Entry] | None" = None  # finds it in another placement


def entries(build: "_core.Build") -> list[Entry]:
    return [Entry(build, i, *kernel) for i, kernel in enumerate(_core.list_kernels(build))]


class Placement:
    def __init__(
        self, program: "_core.Program", labels: list[str], device: Device, is_host: bool = False
    ) -> None:
        """With `is_host`, only host functions will be asked for."""
        self.device = device
        self._labels = labels
        self._warned = {""}
        target, warning = device.target(program)
        self._warn_once(warning)
        self._recipe = _toolkit.toolkit().handle, program, target
        self.base = self._build(None, Probe(_core.PROBE_HOST if is_host else _core.PROBE_NONE), 0)
        self.library = self.base if _core.has_library(self.base) else None
        self.wrappers: dict[str, Wrapper] = {}
        self._entries: dict[str, Entry] = {}
        self.is_pristine = True  # its variables have their initial values
        self.variables = None if device.hardware.problem else _core.create_module(device.session())
        if _harness.recorder:
            _harness.recorder.add_files(_sources.files_of(self.source()))

    def twin(self, device: Device) -> "Placement":
        """The same source, afresh."""
        return Placement(self._recipe[1], self._labels, device)

    def source(self) -> str:
        return _core.program_text(self._recipe[1])[0]

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            warnings.warn(warning, stacklevel=_sources.caller()[1])

    def _build(self, base: "_core.Build | None", probe: Probe, unit: int) -> "_core.Build":
        progress = Progress(self._labels[unit])
        try:
            cache = _toolkit.disk_cache()
            build = _core.build(*self._recipe, cache, progress.start, base, probe, unit)
        finally:
            progress.stop()
        self._warn_once(_core.build_warning(build))
        return build

    def probe(self, probe: Probe) -> "_core.Build":
        """Asks the compiler about a name, in each file until one knows it."""
        errors = []
        for unit in range(len(self._labels) if probe.expression else 1):
            try:
                return self._build(self.base, probe, unit)
            except CompileError as error:
                errors.append(error)
        raise max(errors, key=lambda error: not str(error).startswith("<name>"))

    def kernels(self) -> list[Entry]:
        return [entry for entry in entries(self.base) if entry.role == _core.ROLE_KERNEL]

    def _find_kernel(self, name: str) -> Entry:
        built = self.kernels()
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
                    "to each other, but a template instance or a __device__ function is compiled "
                    "apart from other kernels. Instantiate the templates in the source, as in "
                    "`template __global__ void k<float>(float*);`, or compile a module for each"
                )

    def _probe_kernel(self, name: str) -> Entry:
        overload = _OVERLOAD.fullmatch(name)
        expression = f"static_cast<void (*)({overload[2]})>({overload[1]})" if overload else name
        try:
            build = self.probe(Probe(_core.PROBE_KERNEL, expression))
        except CompileError as error:
            if not str(error).startswith("<name>"):
                raise  # the name is right, and what it instantiates is wrong
            known = [entry.name for entry in self.kernels()]
            stems = {known_name.rpartition("::")[2] for known_name in known}
            known += set(_names.find(_names.KERNELS, self.source())) - stems
            raise _names.unknown("kernel", name, known, str(error)) from None
        position = _core.probed_kernel(build)
        if position is None:
            raise CompileError(f"{name!r} is not a kernel: only a __global__ function is launched")
        return entries(build)[position]

    def entry(self, key: str, find: Callable[["Placement"], Entry]) -> Entry:
        if key not in self._entries:
            entry = find(self)
            if entry.role == _core.ROLE_KERNEL:  # another spelling must not bring another build
                entry = next((e for e in self._entries.values() if e.symbol == entry.symbol), entry)
            self._check_function_pointers(entry)
            self._entries[key] = entry._replace(find=find)
        if self.variables:
            self.device.prepare_to_launch()
        return self._entries[key]

    def kernel(self, name: str) -> Entry:
        name = _names.checked(name)
        return self.entry(name, partial(Placement._find_kernel, name=name))

    def _find_variable(self, name: str) -> int:
        name = _names.checked(name)
        names = _core.list_variables(self.base)
        if name not in names:
            raise _names.unknown("__device__ or __constant__ variable", name, names)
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
            return _core.probed_dtype(self.probe(Probe(_core.PROBE_TYPE, _names.checked(name))))
        except CompileError as error:
            raise _names.unknown(
                "type", name, _names.find(_names.TYPES, self.source()), str(error)
            ) from None
