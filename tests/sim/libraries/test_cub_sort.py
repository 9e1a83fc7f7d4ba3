"""CUB's radix and merge sorts, for blocks and warps."""

import numpy as np
import pytest
from cub_items import summands

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")


def any_keys(code, shape):
    """Random in every bit, but never NaN."""
    size = np.prod(shape) * np.dtype(code).itemsize
    keys = np.frombuffer(np.random.default_rng(0).bytes(size), code).reshape(shape).copy()
    if keys.dtype.kind == "f":
        keys[np.isnan(keys)] = 0
        keys[:, :3] = np.inf, -np.inf, 0
    return keys


@pytest.mark.parametrize(("code", "threads"), [("i4", 128), ("f4", 50), ("f8", 64), ("u1", 20)])
def test_radix_sort_of_keys(module, code, threads):
    keys = any_keys(code, (2, 3 * threads))
    cmp(module.kernel(f"radix_keys_{code}_{threads}")[2, threads](keys)[0], np.sort(keys))


@pytest.mark.parametrize(("begin", "end"), [(0, 63), (29, 35)])
def test_radix_sort_of_pairs_is_stable(module, begin, end):
    keys, values = any_keys("i8", (192,)), np.arange(192) / 4
    order = np.argsort(-((keys & 2**end - 1) >> begin), kind="stable")
    result = module.kernel("radix_pairs_descending")[1, 96](keys, values, begin, end)
    cmp(result["keys"], keys[order])
    cmp(result["values"], values[order])


@pytest.mark.parametrize(("code", "threads"), [("i2", 128), ("path", 16)])
def test_merge_sort_of_pairs_is_stable(module, code, threads):
    x = summands(code, (2, 3 * threads))
    expected = np.lexsort([x["y"], x["x"]] if code == "path" else [x])
    keys, order = module.kernel(f"merge_pairs_{code}_{threads}")[2, threads](x, Out(x.shape, "i4"))
    cmp(order, expected)
    cmp(keys, np.take_along_axis(x, expected, 1))


@pytest.mark.parametrize("valid", [1, 163, 320])
def test_merge_sort_of_a_partial_tile(module, valid):
    keys = np.random.default_rng(1).normal(size=valid)
    cmp(module.kernel("merge_partial_tile")[1, 64](keys, valid)[0], np.sort(keys))


@pytest.mark.parametrize(("code", "width"), [("f4", 32), ("u8", 8)])
def test_warp_merge_sort(module, code, width):
    keys = any_keys(code, (64 // width, 4 * width))
    cmp(module.kernel(f"warp_merge_{code}_{width}")[1, 64](keys)[0], np.sort(keys))
