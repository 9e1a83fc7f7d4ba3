"""The device that the settings choose."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gputest import _core, _settings, _toolkit
from gputest._errors import BackendError

NAMED = "the settings name it"
_WORKER = os.fsencode(Path(__file__).with_name("_worker"))


class Hardware(NamedTuple):
    name: str = ""
    capability: int = 0
    driver_version: int = 0
    kilohertz: int = 0
    devices: int = 0  # that its backend has
    memory: int = 0
    problem: str = ""  # why there is no device


class Device:
    """One backend's device, which may prove to be missing. Sources compile for it either way."""

    def __init__(self, backend: str, index: int) -> None:
        self.backend = backend
        self.index = index
        # The driver starts up in the worker while this process loads the compiler.
        self.started = _core.start_session(_WORKER, backend, index)
        self._needs_support = backend == "cuda"
        self.reason = NAMED  # or why "auto" chose it, once it has

    @cached_property
    def hardware(self) -> Hardware:
        try:
            found = _core.connect(self.started, False)
            return Hardware(*found[:3], *found[4:])
        except BackendError as error:
            if self.backend == "cpu":
                raise
            return Hardware(problem=f"there is no GPU to run on: {error}")

    @cached_property
    def description(self) -> str:
        return self.hardware.name + (f" (GPU {self.index})" if self.backend == "cuda" else "")

    @cached_property
    def why_unusable(self) -> str:
        """Waits until the device is open. "" if it works."""
        with suppress(BackendError):
            _toolkit.toolkit()  # loads while the driver starts
        try:
            _core.connect(self.session(), True)
        except BackendError as error:
            return str(error)
        return ""

    def session(self) -> "_core.Session":
        if self.hardware.problem:
            raise BackendError(self.hardware.problem)
        return self.started

    def target(self, program: "_core.Program") -> tuple[tuple[str, bool, bool], str]:
        """What to compile the program for, and a warning or ""."""
        toolkit = _toolkit.toolkit().handle
        return _core.choose_target(toolkit, program, *self.hardware[1:3])

    def prepare_to_launch(self) -> None:
        if self._needs_support:
            source = str(_toolkit.SUPPORT / "guard_kernels.cu")
            program = _core.load_program([(source, None)], [], [], [], [])
            target, _ = self.target(program)
            toolkit, cache = _toolkit.toolkit().handle, _toolkit.disk_cache()
            build = _core.build(toolkit, program, target, cache, lambda: None)
            _core.set_support(self.session(), build)
            self._needs_support = False


_devices: dict[tuple[str, int], Device] = {}


def _choose(index: int) -> Device:
    """Where GPUs work, an index that names none is a mistake, not a reason to do without."""
    gpu = find("cuda", index)
    if not gpu.why_unusable or (index and not find("cuda", 0).why_unusable):
        gpu.reason = f"auto found that GPU {index} works"
        return gpu
    cpu = find("cpu", index)
    cpu.reason = f"auto chose the CPU, since {gpu.why_unusable}"
    return cpu


def find(backend: str, index: int) -> Device:
    device = _devices.get((backend, index))
    if device is None:
        made = _choose(index) if backend == "auto" else Device(backend, index)
        device = _devices.setdefault((backend, index), made)
        if device is not made:
            _core.stop_worker(made.started)
    return device


def current() -> Device:
    settings = _settings.current()
    return find(settings.backend, settings.device)


def reason() -> str:
    """Why the current device is the one."""
    return current().reason if _settings.current().backend == "auto" else NAMED


def count_gpus() -> int:
    """Leaves no new worker holding the first, which may not be the one that this process uses."""
    is_new = ("cuda", 0) not in _devices
    first = find("cuda", 0)
    if first.hardware.devices > 1 and is_new:
        _core.stop_worker(first.started)
    return first.hardware.devices


@dataclass(frozen=True, kw_only=True)
class Info:
    """Where kernels run, what compiles them, and why that backend was chosen."""

    __module__ = "gputest"

    backend: str
    device: int
    device_name: str
    toolkit: str
    reason: str


def info() -> Info:
    """Describes what a call made now would use. Raises BackendError if there is nothing to use."""
    device = current()
    _core.connect(device.session(), True)
    return Info(
        backend=device.backend,
        device=device.index,
        device_name=device.hardware.name,
        toolkit=_toolkit.toolkit().description,
        reason=reason(),
    )
