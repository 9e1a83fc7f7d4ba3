"""Lanes, warps and blocks that wait for each other, and so must advance independently."""

import math

import numpy as np
import pytest

import gputest
from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

X = np.random.default_rng(0).integers(0, 1000, 6400, np.int32)


def zeros(count):
    return np.zeros(count, "i4")


@pytest.mark.parametrize(
    "lock", ["spin_lock", "lock_inside_the_loop", "lock_with_backoff", "ticket_lock"]
)
@pytest.mark.parametrize(
    ("blocks", "threads", "every"),
    [(1, 32, 1), (1, 256, 32), (40, 32, 32), (3, 50, 1)],
    ids=["lanes", "warps", "blocks", "all"],
)
def test_lock_admits_each_thread_once(module, lock, blocks, threads, every):
    contenders = np.arange(0, blocks * threads, every)
    log, length, *_ = module.kernel(lock)[blocks, threads](
        Out(contenders.size, "i4"), zeros(1), zeros(2), every
    )
    cmp(length, contenders.size)
    cmp(np.sort(log), contenders)


def test_lock_in_shared_memory(module):
    sums = module.kernel("lock_in_shared_memory")[3, 70](Out(3, "i4"))[0]
    cmp(sums, np.arange(210).reshape(3, 70).sum(1))


def test_two_locks_at_a_time(module):
    payer = X[:128] % 11
    payee = (payer + 1 + X[128:256] % 10) % 11
    balances, mutexes, _ = module.kernel("transfers")[2, 64](
        zeros(11), zeros(11), np.stack([payer, payee], 1)
    )
    amounts = np.arange(128)
    cmp(balances, np.bincount(payee, amounts, 11) - np.bincount(payer, amounts, 11))
    cmp(mutexes, 0)


@pytest.mark.parametrize(
    ("threads", "distance"), [(32, 1), (256, 32), (100, 5)], ids=["lane", "warp", "both"]
)
def test_waiting_for_a_higher_thread(module, threads, distance):
    x = X[:threads].reshape(-1, distance)
    out = module.kernel("wait_for_higher_thread")[1, threads](x, distance)[0]
    cmp(out, x[::-1].cumsum(0)[::-1])


@pytest.mark.parametrize("partner", [1, 31, 70])
def test_two_threads_take_turns(module, partner):
    log = module.kernel("ping_pong")[1, 96](Out(40, "i4"), zeros(1), partner, 20)[0]
    cmp(log, np.cumsum([partner + 1, 1] * 20))


@pytest.mark.parametrize("blocks", [2, 12])
def test_waiting_for_a_later_block(module, blocks):
    x = X[: blocks * 40].reshape(blocks, 40)
    out = module.kernel("wait_for_later_block")[blocks, 40](x, zeros(blocks))[0]
    cmp(out, x[::-1].cumsum(0)[::-1])


def test_grid_barrier(module):
    cmp(module.kernel("scan_across_the_grid")[7, 50](X[:350], zeros(1))[0], X[:350].cumsum())


def test_last_block_finishes_a_reduction(module):
    for launch in 1, 2:
        partial = gputest.empty(100, "i4")
        total = module.kernel("last_block_sums")[100, 64](zeros(1), partial, launch * X)[0]
        cmp(total, launch * X.sum())


def test_compare_and_swap_loop(module):
    product = module.kernel("multiply_by_compare_and_swap")[4, 50](np.ones(1, "u8"))[0]
    assert int(product[0]) == math.prod(range(1, 400, 2)) % 2**64
