"""Cooperative groups."""

import math

import numpy as np
import pytest

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

X = np.random.default_rng(0).integers(-910, 910, 1024, np.int32)


@pytest.mark.parametrize("size", [2, 8, 32, 64, 128])
def test_tile_collectives(module, size):
    x = X.astype(int).reshape(-1, size)
    out = module.kernel(f"tile_{size}")[4, 256](Out((*x.shape, 9), "i8"), X)[0]
    rank = np.arange(X.size).reshape(x.shape) % 256
    of_tile = [x[:, -1], (x > 900).any(1), (x > -900).all(1), x.sum(1), x.min(1)]
    cmp(out[..., 0], rank // size * 1000 + rank % size)
    cmp(out[..., 1:6], np.stack(of_tile, 1)[:, None].repeat(size, 1))
    cmp(out[..., 6], x.cumsum(1) << 32)
    cmp(out[..., 7], x.cumsum(1) - x)
    cmp(out[..., 8], np.maximum.accumulate(x, 1))


def test_tiles_of_one_warp_diverge(module):
    x, rank = X[:96].reshape(6, 16), np.arange(16)
    out = module.kernel("divergent_tiles")[1, 96](x)[0]
    cmp(out[1::2], (x[:, rank ^ 5] + (x % 2 << rank).sum(1, keepdims=True))[1::2])
    cmp(out[::2], x[::2, rank + (rank % 4 < 3)])


@pytest.mark.parametrize("size", [4, 32, 128])
def test_group_chosen_at_run_time(module, size):
    out = module.kernel("size_chosen_at_run_time")[1, 128](X[:128], size)[0]
    cmp(out, X[:128].reshape(-1, size).sum(1).repeat(size))


def check_groups(described, threads, labels):
    """`threads` with one label in one warp must have formed a group."""
    for i in threads:
        members = threads[(labels[threads] == labels[i]) & (threads // 32 == i // 32)]
        so_far = members[members <= i]
        expected = [members.size, so_far.size - 1, members[0], X[members].sum(), X[so_far].sum()]
        cmp(described[i], expected)


@pytest.mark.parametrize(("partition", "bits"), [("labeled", 7), ("binary", 1)])
def test_partition_by_value(module, partition, bits):
    out = module.kernel(partition)[1, 96](Out((96, 5), "i4"), X)[0]
    check_groups(out, np.arange(96), X & bits)


def test_coalesced_threads(module):
    """Which threads run together is not promised, so each group is known by its first thread."""
    out = module.kernel("coalesced")[1, 75](np.zeros((75, 5), "i4"), X)[0]
    check_groups(out, np.flatnonzero(X[:75] & 3), out[:, 2])
    cmp(out[X[:75] & 3 == 0], 0)


@pytest.mark.parametrize(("grid", "block"), [((8,), (128,)), ((3, 2, 2), (5, 9))], ids=str)
def test_grid_sync(module, grid, block):
    x = X[: math.prod(grid + block)]
    cmp(module.kernel("scan_with_grid_sync")[grid, block](x)[0], x.cumsum())
