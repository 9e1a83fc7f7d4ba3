"""Several loads at small offsets from one address, as in a stencil."""

import numpy as np
import pytest

import gputest
from gputest import Out, cmp

POISON = np.uint32(0x7FF47FA5).view(np.int32)  # what a stray read gives, with checks off
DATA = np.random.default_rng(0).integers(0, 400, 1000, np.int32)


@pytest.mark.parametrize("threads", [64, 40])
@pytest.mark.parametrize("step", [0, 1, 2, 3, 17])
def test_loads_around_one_index_read_their_own_elements(module, threads, step):
    own = 3 + np.arange(threads) // 2 * step
    exact = DATA[: own[-1] + 6]
    result = module.kernel("window")[1, threads](Out(threads, "i4"), exact, step)
    cmp(result[0], DATA[own] + 10 * DATA[own - 3] + 100 * DATA[own + 5])


@pytest.mark.parametrize("step", [0, 1, 2, 17])
def test_a_window_that_is_one_short_never_reads_the_next_word(cpu, request, step):
    launch = gputest.compile(request.path.with_name("nearby_loads.cu")).kernel("window")[1, 32]
    own, short = 3 + np.arange(32) // 2 * step, DATA[: 3 + 15 * step + 5]
    with gputest.config(checks=False):
        (result, *_) = launch(Out(32, "i4"), short, step)
    seen = np.append(short, POISON)
    cmp(result, seen[own] + 10 * seen[own - 3] + 100 * seen[own + 5])


def test_a_store_between_two_loads_is_seen(module):
    data = DATA[:64].copy()
    cmp(module.kernel("store_between")[1, 32](Out(32, "i4"), data, data)[0], DATA[:32] + 1)


@pytest.mark.parametrize("links", [DATA, np.arange(1, 1001, dtype=np.int32)], ids=["far", "near"])
def test_loads_follow_an_address_that_changes(module, links):
    own, expected = np.arange(64), 0
    for _ in range(5):
        expected, own = expected + links[own + 1], links[own]
        expected = expected + 3 * links[own + 2]
    cmp(module.kernel("chase")[1, 64](Out(64, "i4"), links)[0], expected)


def test_each_warp_keeps_its_own_address_across_a_barrier(module):
    own = np.arange(64)
    cmp(module.kernel("across_a_barrier")[1, 64](Out(64, "i4"))[0], 4 * own + np.r_[own[1:], 0])


def test_loads_may_alternate_between_many_addresses(module):
    own = np.arange(64)
    expected = sum((row + 1) * DATA[row * 70 + own + i] for row in range(11) for i in range(3))
    cmp(module.kernel("many_arrays")[1, 64](Out(64, "i4"), DATA, 70)[0], expected)
