"""Local, shared, constant and global memory, and pointers that may lead to any of them."""

import numpy as np
import pytest

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

LANE = np.arange(64)
X = np.random.default_rng(0).integers(0, 10_000, 64, np.int32)
PRIMES = np.array([2, 3, 5, 7])


@pytest.mark.parametrize("width", [5, 24])
def test_local_array_with_dynamic_indices(module, width):
    rows = np.random.default_rng(1).integers(-999, 999, (70, width), np.int16)
    cmp(module.kernel("insertion_sort")[1, 70](rows, width)[0], np.sort(rows))


def test_alloca(module):
    out = module.kernel("stack_allocation")[1, 64](Out(64, "i4"))[0]
    cmp(out, sum(range(50)) * (LANE % 20) * (LANE % 20 + 1) // 2)


def test_one_load_from_several_spaces(module):
    values, spaces, _ = module.kernel("generic_loads")[1, 64](Out(64, "i4"), Out(64, "i4"), X)
    cmp(values, np.choose(LANE % 5, [X, 1000 + LANE, -LANE, PRIMES[LANE % 4], (LANE % 4) ** 2]))
    cmp(spaces, np.choose(LANE % 5, [1, 2, 4, 8, 1]))


def test_one_store_to_several_spaces(module):
    out = module.kernel("generic_stores")[1, 64](Out((64, 3), "i4"))[0]
    cmp(out, np.eye(3, dtype=int)[LANE % 3] * LANE[:, None])


def test_one_atomic_on_several_spaces(module):
    totals = module.kernel("generic_atomics")[1, 64](np.zeros(2, "i4"))[0]
    cmp(totals, [LANE[::2].sum(), LANE[1::2].sum()])


def test_addresses_convert_to_a_space_and_back(module):
    out = module.kernel("address_round_trips")[1, 64](Out((64, 4), "i4"), X)[0]
    cmp(out.T, [X, 1000 + LANE, -LANE, PRIMES[LANE % 4]])


def test_initialisers_that_hold_pointers(module):
    text, numbers, weights = module.kernel("walk_entries")[1, 1](
        Out(14, "i1"), Out(3, "i4"), Out(3, "f8")
    )
    assert text.tobytes() == b"aonebtwocthree"
    cmp(numbers, [2, 4, 7])
    cmp(weights, [0.25, 1e100, -0.5])


def test_managed_variable_and_partial_initialisers(module):
    module.kernel("tally")[2, 20]()
    cmp(module["tallies"], [70, 70, 30, 80])


def test_static_local_lasts_between_launches(module):
    assert [module.kernel("next_ticket")[1, 1](Out(1, "i4"))[0][0] for _ in range(2)] == [41, 42]


def test_each_thread_has_its_own_parameters(module):
    a, b = X[:40], X[-40:]
    out = module.kernel("index_parameters")[1, 40](Out(40, "i4"), {"cells": a}, {"cells": b})[0]
    cmp(out, a + 1000 + np.roll(a, -1) + b[::-1])


def test_static_shared_memory(module):
    x = np.random.default_rng(2).random((37, 50), np.float32)
    cmp(module.kernel("transpose")[(4, 3), (16, 16)](Out((50, 37), "f4"), x, 37, 50)[0], x.T)


@pytest.mark.parametrize("threads", [7, 200])
def test_dynamic_shared_memory_beside_static(module, threads):
    x = np.random.default_rng(3).random((3, threads))
    out = module.kernel("static_and_dynamic")[3, threads, 9 * threads](Out(x.shape, "f8"), x)[0]
    cmp(out, x[:, ::-1] + (np.arange(threads) % 3 + 1))


def test_memcpy_and_memset(module):
    source = np.random.default_rng(4).integers(0, 255, 80, np.uint8)
    expected = np.repeat(np.arange(40), 48).reshape(40, 48)
    for i, row in enumerate(expected):
        row[i % 7 : i % 7 + i] = source[i : 2 * i]
        row[47 - i % 5 : 47] = 255
    cmp(module.kernel("copy_and_fill")[1, 40](Out((40, 48), "u1"), source)[0], expected)


def test_union_read_and_written_at_several_widths(module):
    data = np.random.default_rng(5).integers(0, 2**32, (128, 4), np.uint32)
    expected = data[64:].copy()
    expected.view("u1")[LANE, LANE % 16] = 0
    expected.view("u8")[LANE, LANE % 2] += np.uint64(1)
    cmp(module.kernel("mixed_widths")[1, 64](data)[0][:64], expected)
