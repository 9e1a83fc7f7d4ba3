"""__syncthreads and named barriers."""

import numpy as np
import pytest

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

X = np.random.default_rng(0).integers(0, 1000, 256, np.int32)


@pytest.mark.parametrize("n", [1, 32, 45, 255])
def test_threads_that_returned_are_not_waited_for(module, n):
    cmp(module.kernel("early_return")[1, 256](X[:n], n)[0], X[:n][::-1])


def test_threads_return_between_barriers(module):
    cmp(module.kernel("shrinking_block")[1, 256](Out(1, "i4"), X)[0], X.sum())


@pytest.mark.parametrize("threads", [1, 45, 1024])
def test_syncthreads_count_and_or_reduce_the_predicates(module, threads):
    flags = np.zeros((5, threads), "i4")
    flags[1:3] = -2
    flags[2:4, -1] = 0, 256
    flags[4] = np.resize(X, threads) % 3
    out = module.kernel("counting")[5, threads](Out((5, threads, 3), "i4"), flags)[0]
    expected = np.stack([np.count_nonzero(flags, 1), flags.all(1), flags.any(1)], 1)
    cmp(out, np.broadcast_to(expected[:, None], out.shape))


def test_barrier_as_a_loops_condition(module):
    rows = X[:240].reshape(3, 80)
    cmp(module.kernel("sort_until_settled")[3, 40](rows)[0], np.sort(rows))


def test_arrive_and_sync_make_a_pipeline(module):
    x = X.reshape(8, 32)
    out = module.kernel("producer_and_consumers")[1, 128](Out((8, 2, 32), "i4"), x, 8)[0]
    cmp(out, np.stack([x[:, ::-1], 2 * x[:, ::-1]], 1))


def test_named_barriers_are_independent(module):
    x = X[:192].reshape(3, 64)
    cmp(module.kernel("teams")[1, 192](x)[0], [np.roll(x[t], -1 - 2 * t) for t in range(3)])


def test_count_at_a_named_barrier(module):
    out = module.kernel("team_counts")[1, 256](Out(256, "i4"), X)[0]
    cmp(out, (X % 2).reshape(4, 64).sum(1).repeat(64))


def test_one_barrier_reached_from_two_branches(module):
    x, stays = X[:96], np.arange(96) % 3 != 0
    expected = np.where(stays, x, -x)[::-1] * np.where(stays, 1, 2)
    cmp(module.kernel("unaligned_barrier")[1, 96](x)[0], expected)
