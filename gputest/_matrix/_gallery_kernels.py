"""Launches the gallery's matrix kernels, which the matrix tests run unless given others."""

from pathlib import Path
from typing import Any

import numpy as np

from gputest import _module
from gputest._arrays import Out
from gputest._launch._kernel import Kernel
from gputest._matrix._golden import Array, Scale

__tracebackhide__ = True

_PACKAGE = Path(__file__).parents[1]
_TYPES = {"int16": "int16_t", "int32": "int32_t", "float32": "float", "float64": "double"}
_DENSE_TILE, _SPARSE_TILE = 16, 256  # as in the sources


def _kernel(name: str, dtype: np.dtype[Any]) -> Kernel:
    """setup.py copies the sources into a wheel's package. In a clone, they are beside it."""
    shipped = _PACKAGE / "_kernels"
    folder = shipped if shipped.is_dir() else _PACKAGE.with_name("kernels")
    return _module.compile(folder / name / f"{name}.cu").kernel(f"{name}<{_TYPES[dtype.name]}>")


def _blocks(size: int, tile: int) -> int:
    """A grid cannot be empty."""
    return max(-(-size // tile), 1)


def _dense(name: str, a: Array, b: Array, x: Array, *scales: Scale) -> Any:
    (m, k), n = a.shape, b.shape[1]
    tiles = _blocks(m, _DENSE_TILE) * _blocks(n, _DENSE_TILE)
    launch = _kernel(name, a.dtype)[tiles, (_DENSE_TILE, _DENSE_TILE)]
    return launch(Out((m, n), a.dtype), a, b, x, m, k, n, *scales)["C"]


def gemm(a: Array, b: Array, x: Array, post: Scale) -> Any:
    return _dense("gemm", a, b, x, post)


def fcn(a: Array, b: Array, x: Array, post: Scale, slope: Scale) -> Any:
    return _dense("fcn", a, b, x, post, slope)


def spmv(row: Array, col: Array, data: Array, m: int, k: int, nnz: int, b: Array) -> Any:
    order = np.argsort(row, kind="stable")
    starts = np.searchsorted(row[order], np.arange(m + 1))
    launch = _kernel("spmv", b.dtype)[_blocks(m, _SPARSE_TILE), _SPARSE_TILE]
    return launch(Out(m, b.dtype), starts, col[order], data[order], b, m)["C"]
