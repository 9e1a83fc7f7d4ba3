"""CUB's loads, stores and exchanges, and its comparisons of neighbours."""

import numpy as np
import pytest
from cub_items import summands

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")


@pytest.mark.parametrize(
    ("algorithm", "code", "team"),
    [
        ("block_DIRECT", "path", 45),
        ("block_STRIPED", "i2", 70),
        ("block_VECTORIZE", "f4", 64),
        ("block_VECTORIZE", "u1", 33),
        ("block_TRANSPOSE", "f8", 50),
        ("block_WARP_TRANSPOSE", "i4", 96),
        ("block_WARP_TRANSPOSE_TIMESLICED", "i8", 128),
        ("warp_STRIPED", "f4", 32),
        ("warp_VECTORIZE", "i2", 16),
        ("warp_TRANSPOSE", "u8", 8),
    ],
)
def test_load_and_store_with_a_partial_last_tile(module, algorithm, code, team):
    threads = team if algorithm.startswith("block") else 4 * team
    padded = summands(code, (3 * 4 * threads,))
    n = padded.size - 2 * team - 1
    padded[n:] = 0
    held, copy, *_ = module.kernel(f"{algorithm}_{code}_{team}")[3, threads](
        Out(padded.size, padded.dtype), Out(n, padded.dtype), padded[:n], n
    )
    striped = padded.reshape(-1, 4, team).swapaxes(1, 2).ravel()
    cmp(held, striped if "STRIPED" in algorithm else padded)
    cmp(copy, padded[:n])


@pytest.mark.parametrize(("code", "threads"), [("path", 45), ("f8", 96)])
def test_exchange(module, code, threads):
    x = summands(code, (3 * threads,))
    places = np.random.default_rng(1).permutation(x.size).astype("i4")
    outputs = [Out(x.size, x.dtype) for _ in range(3)]
    result = module.kernel(f"exchange_{code}_{threads}")[1, threads](*outputs, x, places)
    cmp(result["striped"], x.reshape(3, threads).T.ravel())
    cmp(result["blocked"], x.reshape(threads, 3).T.ravel())
    cmp(result["scattered"][places], x)


def test_discontinuity_and_adjacent_difference(module):
    x = np.sort(summands("i8", (135,)) >> 32 << 32)
    heads, tails, differences, _ = module.kernel("neighbours")[1, 45](
        Out(135, bool), Out(135, bool), Out(135, "i8"), x
    )
    changes = np.diff(x) != 0
    cmp(heads, [True, *changes])
    cmp(tails, [*changes, True])
    cmp(differences, np.diff(x, prepend=0))
