"""Finds a CUDA toolkit, all of one version, and the folder for compiled code."""

import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from gputest import _core
from gputest._errors import ArgumentError, BackendError

SUPPORT = Path(__file__).parent / "include"

# CUDA 12's wheels each have a folder of their own, beside NVRTC's.
_SIBLING_WHEELS = ("cuda_runtime", "cuda_nvcc", "cuda_cccl", "curand")
_NEEDED_HEADERS = ("cuda_runtime.h", "crt/host_defines.h", "cuda/std/version")


@dataclass(frozen=True)
class Installation:
    nvrtc: Path
    nvcc: Path | None
    headers: tuple[Path, ...]

    @property
    def is_complete(self) -> bool:
        return all(any((f / name).exists() for f in self.headers) for name in _NEEDED_HEADERS)

    @property
    def major_version(self) -> str:
        return self.nvrtc.name.split(".")[2]


@dataclass(frozen=True)
class Toolkit:
    handle: "_core.Toolkit"
    version: int  # 13000 is CUDA 13.0
    description: str


def examine(root: Path) -> Installation | None:
    """What a wheel's, a conda environment's or a system toolkit's folder holds."""
    layouts = ("lib64", "lib", "targets/*/lib", "lib/*-linux-gnu")
    libraries = (path for lib in layouts for path in sorted(root.glob(f"{lib}/libnvrtc.so.*")))
    nvrtc = next(libraries, None)
    if nvrtc is None:
        return None
    if root.parent.name == "targets":
        root = root.parent.parent
    folders = [*sorted(root.glob("targets/*/include")), root / "include"]
    if root.name == "cuda_nvrtc":
        folders += [root.parent / wheel / "include" for wheel in _SIBLING_WHEELS]
    headers = [f.resolve() for folder in folders for f in (folder, folder / "cccl") if f.is_dir()]
    nvcc = root / "bin" / "nvcc"
    return Installation(nvrtc, nvcc if nvcc.is_file() else None, tuple(dict.fromkeys(headers)))


def _roots() -> Iterator[Path]:
    """Where toolkits may be, likeliest first."""
    from cuda import pathfinder  # type: ignore[import-untyped, unused-ignore]

    if headers := pathfinder.find_nvidia_header_directory("nvrtc"):
        yield Path(headers).parent
    yield from (Path(os.environ[n]) for n in ("CUDA_HOME", "CUDA_PATH") if os.environ.get(n))
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parent.parent
    yield Path(sys.prefix)
    try:
        library = pathfinder.load_nvidia_dynamic_lib("nvrtc").abs_path
    except (pathfinder.DynamicLibNotFoundError, RuntimeError):
        return
    if library:
        yield from Path(library).resolve().parents[1:3]


def choose(installations: Iterator[Installation]) -> Installation:
    """The first that has all its headers. PyTorch and CuPy bring NVRTC wheels that lack some."""
    found: list[Installation] = []
    for installation in installations:
        if installation.is_complete and installation.nvcc and not any(f.is_complete for f in found):
            return installation
        found.append(installation)
    if not found:
        raise BackendError(
            "no CUDA toolkit was found. Set CUDA_HOME to one, or install NVIDIA's wheels: "
            "pip install 'cuda-toolkit[nvrtc,cudart,cccl,curand,nvcc,crt,nvvm]==13.*'"
        )
    best = next((f for f in found if f.is_complete), found[0])
    # nvcc brings its own headers, so borrowing one mixes nothing within a build.
    nvccs = (f.nvcc for f in (best, *found) if f.nvcc and f.major_version == best.major_version)
    return Installation(best.nvrtc, next(nvccs, None), best.headers)


def installation() -> Installation:
    return choose(filter(None, map(examine, _roots())))


def version_name(number: int) -> str:
    return f"CUDA {number // 1000}.{number % 1000 // 10}"


def _open(found: Installation) -> Toolkit:
    nvcc = str(found.nvcc) if found.nvcc else None
    headers = [str(folder) for folder in found.headers]
    handle, version = _core.open_toolkit(str(found.nvrtc), nvcc, str(SUPPORT), headers)
    description = f"{version_name(version)} ({found.nvrtc}, {nvcc or 'no nvcc'})"
    return Toolkit(handle, version, description)


@cache
def toolkit() -> Toolkit:
    return _open(installation())


@cache
def toolkit_of(nvcc: Path) -> Toolkit | None:
    """The one that this nvcc is part of, if that is whole and new enough."""
    found = examine(nvcc.resolve().parent.parent)
    is_usable = found and found.nvcc and found.is_complete and int(found.major_version) >= 12
    return _open(found) if found and is_usable else None


@cache
def _cache_at(chosen: str, megabytes: str, user_caches: str, home: str) -> tuple[bytes, int]:
    if megabytes and not (megabytes.isdecimal() and len(megabytes) < 10):
        raise ArgumentError(f"GPUTEST_CACHE_MB cannot be {megabytes!r}: use a whole number")
    folder = chosen or os.path.join(user_caches or os.path.join(home or "~", ".cache"), "gputest")
    builds = os.path.join(os.path.abspath(os.path.expanduser(folder)), "builds")
    return os.fsencode(builds), int(megabytes or 1024) << 20


def disk_cache() -> tuple[bytes, int]:
    """Its folder, and its capacity in bytes."""
    names = ("GPUTEST_CACHE_DIR", "GPUTEST_CACHE_MB", "XDG_CACHE_HOME", "HOME")
    return _cache_at(*_core.read_environment(names))


def support_cache() -> tuple[bytes, int]:
    """A separate cache for gputest's own kernels, so that no user's build evicts them."""
    folder, capacity = disk_cache()
    return os.path.join(os.path.dirname(folder), b"support"), min(capacity, 8 << 20)
