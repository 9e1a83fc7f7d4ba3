"""The dtypes that NumPy lacks: those of ml_dtypes, and PyTorch's."""

import sys
from typing import Any

import numpy as np

from gputest._errors import ArgumentError


def is_narrow_float(name: str) -> bool:
    """Whether it names bfloat16 or an 8-bit float, all of whose values a float32 holds."""
    return name == "bfloat16" or name.startswith("float8_")


def torch_name(dtype: object) -> str:
    """The name of a PyTorch dtype, which is NumPy's or ml_dtypes' too. Empty for anything else."""
    torch = sys.modules.get("torch")
    return str(dtype).removeprefix("torch.") if torch and isinstance(dtype, torch.dtype) else ""


def lacks_ml_dtypes() -> bool:
    try:
        import ml_dtypes  # type: ignore[import-not-found, unused-ignore]  # noqa: F401
    except ImportError:
        return True
    return False


def from_torch(dtype: Any) -> Any:
    """The NumPy dtype for one of PyTorch's. Anything else is returned as it is."""
    name = torch_name(dtype)
    if not name:
        return dtype
    if is_narrow_float(name) and lacks_ml_dtypes():
        raise ArgumentError(f"NumPy has no {name} of its own: pip install ml_dtypes")
    found = getattr(sys.modules["ml_dtypes"] if is_narrow_float(name) else np, name, None)
    if found is None:
        raise ArgumentError(
            f"NumPy has no dtype like {dtype}: pass the bits, as torch.uint{8 * dtype.itemsize}"
        )
    return np.dtype(found)
