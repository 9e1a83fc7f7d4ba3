"""The headers of installed packages, and the options that PyTorch builds its extensions with."""

import os
import re
import sysconfig
from collections.abc import Callable, Sequence
from importlib import util
from pathlib import Path

from gputest._errors import ArgumentError

_TORCH_API = "torch/csrc/api/include"


def _folder_of(module: str) -> Path | None:
    """Does not import it, which for PyTorch takes seconds and for CuPy needs CUDA's libraries."""
    spec = util.find_spec(module)
    folders = spec.submodule_search_locations if spec else None
    return Path(next(iter(folders))) if folders else None


def _torch(folder: Path) -> list[Path]:
    return [
        folder / "include",
        folder / "include" / _TORCH_API,
        Path(sysconfig.get_path("include")),
    ]


def _cutlass(folder: Path) -> list[Path]:
    return [folder / "source/include", folder / "source/tools/util/include"]


# The module that holds a package's headers, their folders, and the name to install it by.
_PACKAGES: dict[str, tuple[str, Callable[[Path], list[Path]], str]] = {
    "torch": ("torch", _torch, "torch"),
    "cupy": ("cupy", lambda folder: [folder / "_core/include"], "cupy-cuda13x or cupy-cuda12x"),
    "cutlass": ("cutlass_library", _cutlass, "nvidia-cutlass"),
}


def include_dirs(package: str) -> list[str]:
    """The folders with the headers of "torch", "cupy" or "cutlass", for `compile`."""
    if not isinstance(package, str) or package not in _PACKAGES:
        known = ", ".join(f'"{name}"' for name in _PACKAGES)
        raise ArgumentError(f"include_dirs knows the packages {known}, and not {package!r}")
    module, list_folders, distribution = _PACKAGES[package]
    folder = _folder_of(module)
    folders = list_folders(folder) if folder else []
    if not folders or not folders[0].is_dir():
        raise ArgumentError(
            f"the headers of {package} are not installed in this Python: install {distribution}"
        )
    return [str(folder) for folder in folders]


def torch_options(folders: Sequence[str]) -> list[str]:
    """What torch.utils.cpp_extension gives nvcc, if one of the folders is PyTorch's."""
    for folder in folders:
        if not os.path.isfile(header := os.path.join(folder, _TORCH_API, "torch/all.h")):
            continue
        needed = re.search(rb"#error C\+\+(\d+)", Path(header).read_bytes())
        macros = "HALF_OPERATORS", "HALF_CONVERSIONS", "BFLOAT16_CONVERSIONS", "HALF2_OPERATORS"
        return [
            f"-std=c++{max(int(needed[1]) if needed else 0, 17)}",
            "--expt-relaxed-constexpr",
            "-DTORCH_EXTENSION_NAME=extension",
            *(f"-D__CUDA_NO_{name}__" for name in macros),
        ]
    return []
