"""Single-pass scans, in which each block waits for the sums of earlier ones."""

import numpy as np
import pytest
from cub_items import inclusive_sums, summands

import gputest
from gputest import cmp

pytestmark = pytest.mark.usefixtures("build")


@pytest.mark.parametrize("tiles", [1, 3, 300])
def test_a_look_back_scan_with_atomic_ref(module, tiles):
    x = summands("i8", (64 * tiles - 5,))
    states = np.zeros(tiles, module.dtype("Tile"))
    out = module.kernel("scan_by_hand")[tiles, 64](x, x.size, states, np.zeros(1, "i4"))[0]
    cmp(out, x.cumsum())


@pytest.mark.parametrize("code", ["i4", "f8", "path"])
def test_a_look_back_scan_with_cubs_tile_states(module, code):
    tiles, size = 150, 16384
    x = summands(code, (64 * tiles - 5,))
    memory = gputest.zeros(size, "u1")
    module.kernel(f"prepare_{code}")[3, 64](memory, size, tiles)
    out = module.kernel(f"scan_{code}")[tiles, 64](x, x.size, memory, size, np.zeros(1, "i4"))[0]
    cmp(out, inclusive_sums(x))
