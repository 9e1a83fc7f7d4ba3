"""Data for the types in items.cuh, and NumPy's answers for their sums."""

import numpy as np

PATH = np.dtype([("x", "i4"), ("y", "i4"), ("area", "i4")])


def summands(code, shape):
    """Whole numbers, so that a floating-point sum is exact in any order."""
    rng = np.random.default_rng(0)
    if code == "path":
        return rng.integers(-9, 10, (*shape, 3), np.int32).view(PATH)[..., 0]
    limit = 2**36 if code in ("i8", "u8", "f8") else 200
    return rng.integers(-limit, limit, shape).astype(code)


def inclusive_sums(items):
    """Along the last axis."""
    if items.dtype != PATH:
        return items.cumsum(-1, dtype=items.dtype)
    sums = np.empty_like(items)
    sums["x"], sums["y"] = items["x"].cumsum(-1), items["y"].cumsum(-1)
    sums["area"] = (items["area"] + (sums["x"] - items["x"]) * items["y"]).cumsum(-1)
    return sums


def exclusive_sums(items):
    return inclusive_sums(np.concatenate([np.zeros_like(items[..., :1]), items[..., :-1]], -1))
