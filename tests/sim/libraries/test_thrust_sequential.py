"""Thrust's algorithms, run by single threads with thrust::seq."""

import itertools

import numpy as np
import pytest

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

ROWS = np.random.default_rng(0).integers(0, 30, (45, 40), np.int32)


def test_sort_and_search(module):
    x = np.random.default_rng(1).normal(size=ROWS.shape).astype("f4")
    rows, negatives = module.kernel("sort_and_search")[1, 45](x, Out(45, "i4"))
    cmp(rows, np.sort(x))
    cmp(negatives, (x < 0).sum(1))


def test_stable_sort_by_key(module):
    orders, rows = module.kernel("sort_by_key")[1, 45](Out(ROWS.shape, "i4"), ROWS)
    expected = np.argsort(ROWS % 10, kind="stable")
    cmp(orders, expected)
    cmp(rows, np.take_along_axis(ROWS, expected, 1))


def test_filter_unique_scan_and_reduce(module):
    sums, largest, _ = module.kernel("filter_and_scan")[1, 45](
        np.zeros_like(ROWS), Out(45, "i4"), ROWS
    )
    for i, row in enumerate(ROWS):
        kept = [value for value, _ in itertools.groupby(row[row % 2 == 1])]
        cmp(sums[i], np.pad(np.cumsum(kept), (0, 40 - len(kept))))
        cmp(largest[i], max(kept))
