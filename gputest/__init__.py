"""pytest for CUDA: run kernels on NumPy arrays and check what comes back."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _TYPE_CHECKING:
    from gputest._compare import cmp, cmp_within_tolerance, cmpWithinTolerance
    from gputest._errors import (
        ArgumentError,
        BackendError,
        CompileError,
        Error,
        Finding,
        KernelError,
        LaunchError,
        MismatchError,
        ToleranceWarning,
        UnsupportedError,
    )

__all__ = [
    "ArgumentError",
    "BackendError",
    "CompileError",
    "Error",
    "Finding",
    "KernelError",
    "LaunchError",
    "MismatchError",
    "ToleranceWarning",
    "UnsupportedError",
    "cmp",
    "cmpWithinTolerance",
    "cmp_within_tolerance",
]

# Every pytest run in the environment imports this package for its plugin, so NumPy and the core
# load only when a name is first used. A name comes from the first of these modules that has it.
_MODULES = ("_errors", "_compare")

if not _TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in __all__:
            for module in _MODULES:
                found = getattr(_import_module(f"{__name__}.{module}"), name, None)
                if found is not None:
                    globals()[name] = found
                    return found
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)
