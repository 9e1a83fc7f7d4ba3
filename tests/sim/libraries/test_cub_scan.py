"""cub::WarpScan and cub::BlockScan."""

import numpy as np
import pytest
from cub_items import exclusive_sums, inclusive_sums, summands

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")


@pytest.mark.parametrize(
    ("code", "width"), [("i4", 32), ("f4", 8), ("u8", 16), ("f8", 32), ("path", 4), ("i2", 7)]
)
def test_warp_scan(module, code, width):
    threads = 64 if 32 % width == 0 else width
    x = summands(code, (3 * threads // width, width))
    outputs = [Out(x.shape, x.dtype) for _ in range(4)]
    result = module.kernel(f"warp_{code}_{width}")[3, threads](*outputs, x)
    cmp(result["inclusive"], inclusive_sums(x))
    cmp(result["exclusive"], exclusive_sums(x))
    cmp(result["totals"], inclusive_sums(x)[:, -1:].repeat(width, 1))
    cmp(result["broadcast"], x[:, 2:3].repeat(width, 1))


@pytest.mark.parametrize(
    ("algorithm", "code", "threads"),
    [
        ("RAKING", "i4", 128),
        ("RAKING", "path", 75),
        ("RAKING", "f4", 20),
        ("RAKING_MEMOIZE", "f8", 96),
        ("RAKING_MEMOIZE", "u1", 33),
        ("WARP_SCANS", "i4", 1024),
        ("WARP_SCANS", "i8", 64),
        ("WARP_SCANS", "path", 160),
    ],
)
def test_block_scan(module, algorithm, code, threads):
    x = summands(code, (6, 3 * threads))
    each, totals, running, _ = module.kernel(f"{algorithm}_{code}_{threads}")[3, threads](
        Out(x.shape, x.dtype), Out((6, threads), x.dtype), Out((3, 6 * threads), x.dtype), x
    )
    cmp(each, inclusive_sums(x))
    cmp(totals, inclusive_sums(x)[:, -1:].repeat(threads, 1))
    cmp(running, exclusive_sums(x.reshape(3, -1)))


def test_running_maximum_in_a_3d_block(module):
    x = summands("i4", (60,)) + 10 * np.arange(60, dtype="i4")
    cmp(module.kernel("three_dimensions")[1, (5, 4, 3)](x)[0], np.maximum.accumulate(x))
