"""`gputest doctor`: tries each part of an installation, and says how to mend what fails."""

import os
import platform
import shutil
import textwrap
from collections.abc import Callable
from functools import partial
from importlib import metadata, util
from pathlib import Path

import numpy as np

from gputest import _arrays, _core, _devices, _module, _settings, _toolkit
from gputest._compare import _cmp
from gputest._errors import BackendError, Error

_KERNEL = "__global__ void square(int* x) { x[threadIdx.x] *= x[threadIdx.x]; }\n"
_HOST = _KERNEL + "void launch(int* x) { square<<<1, 32>>>(x); }\n"
_EXTRA = "install gputest again from its path or URL with the extra [{}]"


def describe_cache(after_clearing: bool = False) -> str:
    if after_clearing:
        _core.survey_cache(_toolkit.support_cache()[0], True)
    folder, capacity = _toolkit.disk_cache()
    entries, size, _ = _core.survey_cache(folder, after_clearing)
    count = f"{entries} build{'s' * (entries != 1)}"
    return f"{os.fsdecode(folder)}: {count}, {size / 2**20:.1f} of {capacity >> 20} MiB"


def _cache() -> str:
    folder = Path(os.fsdecode(_toolkit.disk_cache()[0]))
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))
    problem = ""
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        problem = f"cannot be written, as {nearest} is no writable folder"
    elif _core.survey_cache(os.fsencode(folder), False)[2]:
        problem = "is not used, as another user could put code in it"
    if problem:
        raise BackendError(
            f"{folder} {problem}. So every run compiles again. Set GPUTEST_CACHE_DIR to a "
            "private folder"
        )
    return describe_cache()


def _toolkit_and_headers() -> str:
    description = _toolkit.toolkit().description
    if not _toolkit.installation().is_complete:
        raise BackendError(f"{description} lacks CUDA's headers: {_EXTRA.format('cu13')}")
    return description


def _nvcc() -> str:
    if path := _toolkit.installation().nvcc:
        return str(path)
    raise BackendError(
        "host code, Thrust and linking need it. Put a CUDA toolkit's on PATH, or "
        + _EXTRA.format("cu13")
    )


def _program(name: str, package: str, purpose: str) -> str:
    if path := shutil.which(name):
        return path
    raise BackendError(f"{purpose}. Install it, as with: apt install {package}")


def _package(name: str, extra: str, purpose: str) -> str:
    if util.find_spec(name):
        return metadata.version(name)
    raise BackendError(f"{purpose}: {_EXTRA.format(extra)}")


def _driver() -> str:
    found = _devices.find("cuda", 0, is_lazy=True).hardware
    if not found.devices:
        raise BackendError(found.problem)
    return f"supports {_toolkit.version_name(found.driver_version)}"


def _gpu(index: int) -> str:
    device = _devices.find("cuda", index, is_lazy=True)
    _core.stop_worker(device.session())
    found = device.hardware
    return f"{found.name}, sm_{found.capability}, {found.memory / 2**30:.0f} GiB"


def _run_kernel(backend: str, index: int) -> str:
    x = np.arange(32, dtype=np.int32)
    with _settings.config(backend=backend, device=index):
        _cmp.cmp(_module.compile(_KERNEL).kernel("square")[1, 32](x)[0], x * x)
        return f"ran on {_devices.current().hardware.name}"


def _run_host_code(backend: str, index: int) -> str:
    x = np.arange(32, dtype=np.int32)
    with _settings.config(backend=backend, device=index):
        _module.compile(_HOST).host("launch")(on_device := _arrays.to_device(x))
        _cmp.cmp(on_device, x * x)
        return "ran, and launched a kernel"


def _choice() -> str:
    found = _devices.info()
    return f"{found.backend}: {found.reason}"


class _Report:
    has_failed = False

    def check(self, name: str, find: Callable[[], str], is_needed: bool = True) -> bool:
        try:
            verdict, text = "ok", find()
        except (Error, OSError) as error:
            verdict, text = "FAILED" if is_needed else "absent", str(error)
            self.has_failed |= is_needed
        print(f"{verdict:7}{name:16}{textwrap.indent(text, ' ' * 23).lstrip()}", flush=True)
        return verdict == "ok"


def _check_devices(report: _Report, can_compile: bool, has_host: bool) -> None:
    settings = _settings.current()
    places = [("cpu", 0)]
    # A machine with NVIDIA's kernel module is meant to have a GPU, unless the user has hidden it.
    is_meant = os.path.exists("/dev/nvidiactl") and os.environ.get("CUDA_VISIBLE_DEVICES") != ""
    named = os.environ.get("GPUTEST_BACKEND", "").lower()
    is_needed = is_meant or "cuda" in named
    if report.check("driver", _driver, is_needed):
        can_run = {
            index: report.check(
                f"GPU {index}", partial(_gpu, index), is_needed and index == settings.device
            )
            for index in range(_devices.find("cuda", 0).hardware.devices)
        }
        if can_run.get(settings.device, True):  # an index that names no GPU fails with the reason
            places += [("cuda", settings.device)]
    for place in places if can_compile else ():
        if report.check(f"{place[0]} kernel", partial(_run_kernel, *place)) and has_host:
            report.check(f"{place[0]} host code", partial(_run_host_code, *place))
    if can_compile:
        report.check("tests run on", _choice)


def examine() -> int:
    """Prints a line for each part. Returns 1 if one that tests need has failed, and else 0."""
    report = _Report()
    versions = f"Python {platform.python_version()}, NumPy {np.__version__}"
    report.check("gputest", lambda: f"{metadata.version('gputest')}, on {versions}")
    can_compile = report.check("toolkit", _toolkit_and_headers)
    has_host = can_compile and report.check("nvcc", _nvcc, False)
    has_host &= report.check("g++", partial(_program, "g++", "g++", "host code needs it"), False)
    lines = "findings in host code need it for their lines"
    report.check("addr2line", partial(_program, "addr2line", "binutils", lines), False)
    report.check("cache", _cache)
    if report.check("settings", lambda: f"the backend is {_settings.current().backend}"):
        _check_devices(report, can_compile, has_host)
    pictures = partial(_package, "matplotlib", "plot", "pictures of mismatches need it")
    report.check("matplotlib", pictures, False)
    return int(report.has_failed)
