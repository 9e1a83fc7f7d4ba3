"""The device that the settings choose.

A GPU that is absent, or that cannot run what the toolkit builds, has a `problem`. That is
permanent, and is the only reason for "auto" to choose the CPU. A GPU that is busy, full or failing
has no `problem`: each use of it raises an error, and the next use tries again.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gputest import _core, _settings, _toolkit
from gputest._compile import _failure
from gputest._errors import BackendError, Error, LaunchError, UnsupportedError

NAMED = "the settings name it"
_WORKER = os.fsencode(Path(__file__).with_name("_worker"))


class Hardware(NamedTuple):
    name: str = ""
    capability: int = 0
    driver_version: int = 0
    kilohertz: int = 0
    devices: int = 0  # how many its backend has
    memory: int = 0
    problem: str = ""  # why there is no device that can run our code


def _support_snapshot() -> "_core.Snapshot":
    source = str(_toolkit.SUPPORT / "device/check_kernels.cu")
    return _core.load_snapshot([(source, None)], [], [], [], [])


def _why_incompatible(gpu: Hardware, toolkit: _toolkit.Toolkit) -> str:
    """A driver loads the cubins of any toolkit of its major version or before, but no PTX from a
    toolkit that is newer than it is. Returns "" if the versions are compatible."""
    try:
        (_, is_ptx, _), _ = _core.choose_target(
            toolkit.handle, _support_snapshot(), gpu.capability, gpu.driver_version
        )
    except BackendError as error:
        return str(error)
    driver, ours = map(_toolkit.version_name, (gpu.driver_version, toolkit.version))
    if gpu.driver_version // 1000 < toolkit.version // 1000:
        has_extra = gpu.driver_version // 1000 == 12
        return (
            f"the driver supports {driver}, and is too old for the toolkit, {ours}. Update the "
            "driver" + ", or install gputest's cu12 extra" * has_extra
        )
    if is_ptx and gpu.driver_version < toolkit.version:
        return (
            f"{ours} builds only PTX for sm_{gpu.capability}, and the driver, which supports "
            f"{driver}, is too old to compile it. Update the driver"
        )
    return ""


class Device:
    """One backend's device, which may turn out to be missing. Sources compile for it even then."""

    def __init__(self, backend: str, index: int, opening: str = "eager") -> None:
        """`opening` says when it gets a context; see gt_client_start in csrc/channel/client.h."""
        self.backend = backend
        self.index = index
        # The driver starts up in the worker while this process loads the compiler.
        self.started = _core.start_session(_WORKER, backend, index, opening)
        self._needs_support = backend == "cuda"
        self.reason = NAMED  # or why "auto" chose it, once it has

    @cached_property
    def hardware(self) -> Hardware:
        toolkit = None
        if self.backend == "cuda":
            with suppress(BackendError):  # compiling reports it, and arrays need no toolkit
                toolkit = _toolkit.toolkit()
        try:
            described = _core.connect(self.started, False)
        except UnsupportedError as error:
            return Hardware(problem=f"there is no GPU to run on: {error}")
        found = Hardware(*described[:3], *described[4:])
        why = _why_incompatible(found, toolkit) if toolkit else ""
        return self._rule_out(found, why) if why else found

    def _rule_out(self, found: Hardware, why: str) -> Hardware:
        _core.stop_worker(self.started)
        gpu = f"GPU {self.index} ({found.name})"
        return found._replace(problem=f"{gpu} cannot run the code that gputest builds: {why}")

    @cached_property
    def description(self) -> str:
        return self.hardware.name + (f" (GPU {self.index})" if self.backend == "cuda" else "")

    def session(self) -> "_core.Session":
        if self.hardware.problem:
            raise BackendError(self.hardware.problem)
        return self.started

    def target(
        self, snapshot: "_core.Snapshot", toolkit: "_core.Toolkit"
    ) -> tuple[tuple[str, bool, bool], str]:
        """What to compile the snapshot for, and a warning or ""."""
        gpu = Hardware() if self.hardware.problem else self.hardware
        return _core.choose_target(toolkit, snapshot, gpu.capability, gpu.driver_version)

    def _support(self) -> "_core.Build":
        snapshot, toolkit = _support_snapshot(), _toolkit.toolkit().handle
        target, _ = self.target(snapshot, toolkit)
        cache = _toolkit.support_cache()
        return _failure.require(_core.build(toolkit, snapshot, target, cache, lambda *_: None))

    def try_out(self) -> None:
        """Opens the GPU and loads our own kernels, since compatible versions can still fail."""
        try:
            _toolkit.toolkit()
        except BackendError:
            _core.connect(self.session(), True)
            return
        try:
            _core.try_build(self.session(), self._support())
        except UnsupportedError as error:
            self.hardware = self._rule_out(self.hardware, str(error))

    def prepare_to_launch(self) -> None:
        if self._needs_support:
            _core.set_support(self.session(), self._support())
            self._needs_support = False


_devices: dict[tuple[str, int], Device] = {}


class _EarlyStart(NamedTuple):
    device: Device
    environment: dict[str, str]


_early: list[_EarlyStart] = []  # at most one


def _driver_environment() -> dict[str, str]:
    ignored = "PYTEST_", "GPUTEST_BACKEND"
    return {name: value for name, value in os.environ.items() if not name.startswith(ignored)}


def start_early() -> None:
    """Starts the worker that the current settings may need, so that the driver gets ready while the
    caller does other things. Whatever is wrong is left for the first call to report."""
    with suppress(Error):
        backend, index = _settings.current()[:2]
        if backend != "cpu" and not _devices and not _early:
            _early.append(_EarlyStart(Device("cuda", index, "early"), _driver_environment()))


def stop_early() -> None:
    """Stops the worker that was started early, unless it has been put to use."""
    with suppress(IndexError):
        _core.stop_worker(_early.pop().device.started)


def _start(backend: str, index: int, is_lazy: bool) -> Device:
    """A worker that was started early will not do once CUDA_VISIBLE_DEVICES may have changed."""
    with suppress(IndexError):
        device, environment = _early.pop()
        if (backend, index, _driver_environment()) == ("cuda", device.index, environment):
            return device
        _core.stop_worker(device.started)
    return Device(backend, index, "lazy" if is_lazy else "eager")


def _choose(index: int) -> Device:
    gpu = find("cuda", index)
    if not gpu.hardware.problem:
        gpu.try_out()
    if gpu.hardware.problem:
        return _fall_back(gpu)
    gpu.reason = f"auto found that GPU {index} works"
    return gpu


def _fall_back(gpu: Device) -> Device:
    cpu = find("cpu", gpu.index)
    cpu.reason = f"auto chose the CPU, since {gpu.hardware.problem}"
    return cpu


def find(backend: str, index: int, is_lazy: bool = False) -> Device:
    device = _devices.get((backend, index))
    if device is None:
        made = _choose(index) if backend == "auto" else _start(backend, index, is_lazy)
        device = _devices.setdefault((backend, index), made)
        if device is not made:
            _core.stop_worker(made.started)
    return device


def current() -> Device:
    settings = _settings.current()
    return find(settings.backend, settings.device)


def reason() -> str:
    """Why the current device was chosen."""
    return current().reason if _settings.current().backend == "auto" else NAMED


def predict() -> tuple[Device, str]:
    """The current device and the reason, as far as they can be known with no context on a GPU."""
    backend, index = _settings.current()[:2]
    if backend != "auto":
        return find(backend, index, is_lazy=True), NAMED
    gpu = find("cuda", index, is_lazy=True)
    if gpu.hardware.problem:
        cpu = _fall_back(gpu)
        return cpu, cpu.reason
    return gpu, f"auto found GPU {index}"


def gpu_for_worker(number: int) -> int:
    """Assigns GPUs round-robin, skipping any that cannot run our code. Returns 0 if none can.

    It makes no context: a GPU in exclusive mode would then refuse the worker that it is meant for.
    """
    known, chosen = {*_devices}, 0
    with suppress(BackendError, LaunchError):  # a call that needs the GPU raises it again
        count = find("cuda", 0, is_lazy=True).hardware.devices
        for step in range(count):
            chosen = (number + step) % count
            if not find("cuda", chosen, is_lazy=True).hardware.problem:
                break
        else:
            chosen = 0
    if chosen and ("cuda", 0) not in known:
        _core.stop_worker(find("cuda", 0).started)
    return chosen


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
