"""Refuses arrays that Kernel Tuner would lay out differently in memory than gputest does.

A module copies every array in logical C order. Kernel Tuner copies a contiguous host array as it
lies in memory, and passes only the address of a GPU's array, or of any array for a C function.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from gputest import _arrays
from gputest._errors import ArgumentError

_DLPACK_CUDA = 2, 13  # device memory and managed memory


def _library(value: object) -> str:
    libraries = {base.__module__.partition(".")[0] for base in type(value).__mro__}
    return next(iter(libraries & {"cupy", "torch", "jax", "jaxlib"}), "")


def is_on_gpu(value: Any) -> bool:
    """Whether it is another library's array that the test has put in device memory.

    JAX chooses the place itself, so its arrays are host memory here, on every machine alike.
    """
    if isinstance(value, np.ndarray) or not _arrays.is_array(value):
        return False
    if library := _library(value):
        return library == "cupy" or (library == "torch" and bool(value.is_cuda))
    return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _DLPACK_CUDA


def _axes(value: Any) -> list[tuple[int, int]]:
    """The size and the stride in bytes of each axis that has several elements."""
    if _library(value) == "torch" and str(value.layout) == "torch.strided":
        shape = value.shape
        strides = tuple(step * value.element_size() for step in value.stride())
    else:
        array = value if getattr(value, "strides", None) else _arrays.as_numpy(value)
        shape, strides = array.shape, array.strides
    return [] if 0 in shape else [axis for axis in zip(shape, strides, strict=True) if axis[0] > 1]


def _is_dense(axes: Iterable[tuple[int, int]], step: int) -> bool:
    """Whether the axes, from the one that varies fastest, leave no gaps between the elements."""
    for size, stride in axes:
        if stride != step:
            return False
        step *= size
    return True


def _describe_problem(value: Any, by_address: bool) -> str:
    axes, is_tensor = _axes(value), _library(value) == "torch"
    item_size = value.element_size() if is_tensor else getattr(value, "itemsize", 0)
    item_size = int(item_size or _arrays.as_numpy(value).itemsize)
    if _is_dense(reversed(axes), item_size):
        return ""
    module = "cupy" if _library(value) == "cupy" else "np"
    logical = "a.contiguous()" if is_tensor else f"{module}.ascontiguousarray(a)"
    if _is_dense(axes, item_size):
        transposed = "a.permute(*reversed(range(a.ndim)))" if is_tensor and len(axes) > 2 else "a.T"
        return (
            "is in Fortran order. Kernel Tuner passes its elements as they lie in memory, and a "
            f"module's launch passes them in C order. Pass {logical} for C order, or {transposed} "
            "for the order in memory"
        )
    # Moving a tensor to the GPU closes its gaps, and keeps the order of its axes in memory.
    steps = [stride for _, stride in axes if stride]
    is_permuted = is_tensor and any(outer < inner for outer, inner in pairwise(steps))
    if by_address or is_permuted or is_on_gpu(value):
        return (
            "is not contiguous. Kernel Tuner ignores its strides, so the code would not see the "
            f"elements in C order. Pass {logical} for that order, or the contiguous array that "
            "this is a view of for the order in memory"
        )
    return ""


def check(function: str, named: Iterable[tuple[str, Any]], by_address: bool = False) -> None:
    """`by_address` is for a C function, to which Kernel Tuner passes only an array's address."""
    for position, (name, value) in enumerate(named):
        if isinstance(value, np.ndarray):
            if value.flags.c_contiguous:
                continue
        elif not _arrays.is_array(value):
            continue
        if problem := _describe_problem(value, by_address):
            raise ArgumentError(
                f"{function}: '{name or f'#{position + 1}'}' got {_arrays.describe(value)} that "
                + problem
            )
