"""cub::WarpReduce, cub::BlockReduce and cub::BlockHistogram."""

import numpy as np
import pytest
from cub_items import inclusive_sums, summands

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")


def commuting(code, shape):
    """A reduction may take its terms in any order. Paths along one line commute."""
    items = summands(code, shape)
    if code == "path":
        items["y"] = 2 * items["x"]
    return items


def total(items):
    return inclusive_sums(items)[..., -1]


@pytest.mark.parametrize(
    ("code", "width"), [("i4", 32), ("u4", 8), ("f4", 16), ("f8", 32), ("path", 32), ("i8", 11)]
)
def test_warp_reduce(module, code, width):
    threads = 64 if 32 % width == 0 else width
    x = commuting(code, (3 * threads // width, width))
    heads = np.random.default_rng(1).random(x.shape) < 0.2
    heads[:, 0] = True
    whole, partial, segments, *_ = module.kernel(f"warp_{code}_{width}")[3, threads](
        Out(len(x), x.dtype), Out(len(x), x.dtype), np.zeros_like(x), x, heads, width - 3
    )
    cmp(whole, total(x))
    cmp(partial, total(x[:, :-3]))
    pieces = np.split(x.ravel(), np.flatnonzero(heads)[1:])
    cmp(segments[heads], np.array([total(piece) for piece in pieces]))


@pytest.mark.parametrize(
    ("algorithm", "code", "threads"),
    [
        ("RAKING", "i4", 128),
        ("RAKING", "path", 75),
        ("RAKING_COMMUTATIVE_ONLY", "f4", 96),
        ("RAKING_COMMUTATIVE_ONLY", "u8", 256),
        ("WARP_REDUCTIONS", "i4", 1024),
        ("WARP_REDUCTIONS", "f8", 100),
        ("WARP_REDUCTIONS", "i2", 20),
        ("WARP_REDUCTIONS", "path", 64),
    ],
)
def test_block_reduce(module, algorithm, code, threads):
    x = commuting(code, (3, 4 * threads))
    launch = module.kernel(f"{algorithm}_{code}_{threads}")[3, threads]
    for valid in 1, threads // 2 + 1, threads:
        whole, partial, *_ = launch(Out(3, x.dtype), Out(3, x.dtype), x, valid)
        cmp(whole, total(x))
        cmp(partial, total(x[:, : 4 * valid : 4]))


def test_arg_min_takes_the_first_of_equals(module):
    x = summands("f4", (10, 200)) // 8
    cmp(module.kernel("arg_min")[10, 200](Out(10, "i4"), x)[0], x.argmin(1))


@pytest.mark.parametrize(("algorithm", "threads"), [("ATOMIC", 128), ("ATOMIC", 45), ("SORT", 64)])
def test_histogram(module, algorithm, threads):
    x = (100 * np.random.default_rng(2).random((3, 4 * threads)) ** 3).astype("u1")
    x[2] = 42
    out = module.kernel(f"histogram_{algorithm}_{threads}")[3, threads](Out((3, 100), "u4"), x)[0]
    cmp(out, [np.bincount(row, minlength=100) for row in x])
