"""Grids, blocks and the special registers."""

import math

import numpy as np
import pytest

import gputest
from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")


def positions(shape):
    """Every (x, y, z), with x changing fastest."""
    return np.indices(shape[::-1]).reshape(3, -1)[::-1].T


@pytest.mark.parametrize(
    ("grid", "block"),
    [
        ((1, 1, 1), (1, 1, 1)),
        ((3, 4, 5), (5, 3, 7)),
        ((2, 1, 3), (8, 8, 16)),
        ((1, 2, 1), (1, 1024, 1)),
        ((1, 1, 2), (1, 1, 64)),
        ((2, 2, 1), (33, 2, 1)),
        ((70_000, 1, 1), (1, 1, 1)),
    ],
    ids=str,
)
def test_each_thread_knows_its_block_thread_and_lane(module, grid, block):
    shape = (math.prod(grid), math.prod(block))
    blocks, threads, lanes = module.kernel("coordinates")[grid, block](
        Out((*shape, 3), "u4"), Out((*shape, 3), "u4"), Out(shape, "u4")
    )
    cmp(blocks, np.broadcast_to(positions(grid)[:, None], blocks.shape))
    cmp(threads, np.broadcast_to(positions(block), threads.shape))
    cmp(lanes, np.broadcast_to(np.arange(shape[1]) % 32, shape))


def test_lane_masks(module):
    bit = 1 << np.arange(50) % 32
    out = module.kernel("lane_masks")[1, 50](Out((5, 50), "u4"))[0]
    cmp(out, [bit, bit - 1, 2 * bit - 1, 2**32 - 2 * bit, 2**32 - bit])


def test_the_warp_size_and_the_dynamic_shared_size_can_be_read(module):
    cmp(module.kernel("sizes")[1, 1, 1024](Out(2, "u4"))[0], [32, 1024])


def test_hardware_ids_are_below_their_counts(module):
    sm, sms, warp, warps = module.kernel("places")[40, 96](Out((40 * 96, 4), "u4"))[0].T
    cmp(sm < sms, True)
    cmp(warp < warps, True)


def test_loops_that_wait_for_a_clock_end(module):
    for ticks in module.kernel("wait_for_clocks")[1, 40](Out(40, "i8"), Out(40, "i8")):
        cmp(ticks >= 1000, True)


def test_shared_memory_is_counted_in_units_of_allocation(build):
    source = """__global__ void k(unsigned* out) {
      asm("mov.u32 %0, %%total_smem_size;" : "=r"(out[0]));
      asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(out[1]));
    }"""
    cmp(gputest.compile(source).kernel("k")[1, 1, 100](Out(2, "u4"))[0], [128, 100])
