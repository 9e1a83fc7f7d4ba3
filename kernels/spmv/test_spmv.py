import math

import numpy as np
import pytest

import gputest
from gputest import Out, cmp
from gputest.matrix import SpmvTest

pytestmark = pytest.mark.gputest

TYPES = {"int32": "int32_t", "float32": "float"}


def run(row, col, data, m, k, nnz, B):
    """The entries come in any order, and the kernel wants them row by row."""
    order = np.argsort(row)
    starts = np.searchsorted(row[order], np.arange(m + 1))
    spmv = gputest.compile("spmv.cu").kernel(f"spmv<{TYPES[B.dtype.name]}>")
    return spmv[math.ceil(m / 256), 256](Out(m, B.dtype), starts, col[order], data[order], B, m)[
        "C"
    ]


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("m", "k", "nnz"), [(1, 1, 1), (300, 7, 0), (256, 256, 256), (3, 50, 1000), (2000, 900, 20_000)]
)
def test_random_matrices(dtype, m, k, nnz):
    SpmvTest(run, seed=0).test_random_sparse(m, k, nnz, {"dtype": dtype})


def test_repeated_entries_add_up_and_empty_rows_are_zero():
    row, col, data, B = np.int32([2, 0, 2]), np.int32([1, 0, 1]), [3, 4, 5], np.int32([10, 100])
    cmp(run(row, col, np.int32(data), 4, 2, 3, B), [40, 0, 800, 0])


def test_a_matrix_of_your_own():
    n = 1000
    dense = (2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)).astype(np.float32)
    row, col = np.int32(dense.nonzero())
    B = SpmvTest.fillMod(np.empty(n, np.float32), n)
    problem = row, col, dense[row, col], n, n, row.size, B
    SpmvTest().multiply_and_cmp_spmv(*problem, run(*problem))
