"""Virtual functions and the device heap."""

import numpy as np
import pytest

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

SHAPES = [[(i * i, 4), (3 * i * i, 0), (6 * i * i + 7, 8)][i % 3] for i in range(96)]


def test_virtual_calls_on_local_objects(module):
    cmp(module.kernel("on_the_stack")[1, 96](Out((96, 2), "i4"))[0], SHAPES)
    assert module["destroyed"] == 2 * 96


def test_objects_outlive_the_kernel_that_made_them(module):
    module.kernel("make_shapes")[4, 24]()
    cmp(module.kernel("use_shapes")[1, 96](Out((96, 2), "i4"))[0], SHAPES)
    assert module["destroyed"] == 0
    module.kernel("delete_shapes")[1, 96]()
    assert module["destroyed"] == 64


def test_virtual_bases(module):
    i = np.arange(40)
    cmp(module.kernel("virtual_bases")[1, 40](Out(40, "i4"))[0], (i + 10) * (-1) ** i)


def test_every_thread_allocates(module):
    sums, aligned = module.kernel("linked_lists")[4, 75](Out(300, "i4"), Out(300, bool))
    cmp(sums, [sum(range(i, i + i % 6)) for i in range(300)])
    cmp(aligned, True)


def test_a_block_shares_one_allocation(module):
    out = module.kernel("block_scratch")[6, 70](Out((6, 70), "i4"))[0]
    cmp(out, np.arange(420).reshape(6, 70)[:, ::-1])


def test_a_full_heap_gives_null_and_recovers(module):
    """The heap has 8 MiB, less the allocator's own needs."""

    def granted(size):
        return module.kernel("exhaust_heap")[1, 1](Out(1, "i4"), size)[0][0]

    assert granted(16 << 20) == 0
    for _ in range(2):
        assert 4 <= granted(1 << 20) <= 8
