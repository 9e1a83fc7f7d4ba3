"""The operations in cuda_fp16.h, cuda_bf16.h and cuda_fp8.h."""

import itertools

import ml_dtypes
import numpy as np
import pytest

from gputest import Out, cmp, cmpWithinTolerance

pytestmark = pytest.mark.usefixtures("build")

both_types = pytest.mark.parametrize("name", ["float16", "bfloat16"])
N = 2048


@pytest.fixture(autouse=True)
def _quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def operands(name):
    kind, rng = ml_dtypes.finfo(name), np.random.default_rng(0)
    sizes = np.float64([0, kind.smallest_subnormal, kind.tiny, 0.5, 1, 2.5, kind.max, np.inf])
    edges = np.transpose(list(itertools.product([*sizes, *-sizes, np.nan], repeat=2)))
    ordinary = np.ldexp(rng.uniform(-1, 1, (2, N)), rng.integers(-10, 11, (2, N)))
    return np.concatenate([edges, ordinary], 1)[:, :N].astype(name)


def nearest(values, name):
    """Rounds once. Converting a float64 to bfloat16 would round to float32 first."""
    kind, values = ml_dtypes.finfo(name), np.asarray(values, "f8")
    unit = 2.0 ** (np.maximum(np.frexp(values)[1] - 1, kind.minexp) - kind.nmant)
    return (np.rint(values / unit) * unit).astype(name)


@both_types
def test_arithmetic(module, name):
    left, right = operands(name)
    a, b = left.astype("f8"), right.astype("f8")
    out = module.kernel(f"arithmetic_{name}")[N // 128, 128](Out((15, N), name), left, right)[0]
    tests = (a < b) + 2 * (a == b) + 4 * ~(a < b) + 8 * np.isnan(a) + 16 * np.isinf(a)
    expected = [a + b, a - b, a * b, a / b, a * b + a, -a, abs(a), np.fmin(a, b), np.maximum(a, b)]
    expected += [np.fmin(np.fmax(a + b, 0), 1), np.ceil(a), np.floor(a), np.rint(a), np.trunc(a)]
    cmp(out, nearest([*expected, tests], name), equal_nan=True)


@both_types
def test_packed_pairs_work_on_each_half(module, name):
    left, right = operands(name)
    a, b, i = left.astype("f8"), right.astype("f8"), np.arange(N)
    out = module.kernel(f"paired_{name}")[N // 128, 64](Out((7, N), name), left, right)[0]
    expected = [a + b, a * b, a * b + a, np.fmax(a, b), a < b, a[i ^ 1], a[i ^ 2]]
    cmp(out, nearest(expected, name), equal_nan=True)


@both_types
def test_maths_functions_are_within_one_ulp(module, name):
    given = operands(name)[0]
    x = given.astype("f8")
    out = module.kernel(f"functions_{name}")[N // 128, 128](Out((11, N), name), given)[0]
    expected = [np.sqrt(x), 1 / np.sqrt(x), 1 / x, np.exp(x), np.exp2(x), 10**x]
    expected += [np.log(x), np.log2(x), np.log10(x), np.sin(x), np.cos(x)]
    cmpWithinTolerance(out, nearest(expected, name), ulps=1, equal_nan=True)


@both_types
def test_rounding_modes(module, name):
    ladder = np.arange(2**16).astype("u2").view(name).astype("f8")
    ladder = np.unique(ladder[~np.isnan(ladder)])
    rng = np.random.default_rng(1)
    rung = rng.integers(1, ladder.size - 2, N)
    x = ladder[rung] + np.diff(ladder)[rung] * rng.choice([0, 0.001, 0.5, 0.999], N)
    x = np.append(x[4:], [3.4e38, -3.4e38, 1e-45, -1e-45]).astype("f4")
    down, up = ladder[ladder.searchsorted(x, "right") - 1], ladder[ladder.searchsorted(x)]
    out = module.kernel(f"round_{name}")[N // 128, 128](Out((N, 4), name), x)[0]
    cmp(out.T, np.array([nearest(x, name), down, up, np.where(x < 0, up, down)], name))


@both_types
def test_atomic_add(module, name):
    x = np.random.default_rng(2).integers(0, 6, 200, np.int32)
    bins = module.kernel(f"count_{name}")[1, 200](np.zeros(8, name), x)[0]
    cmp(bins, [*np.bincount(x), 200, -100])


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_eight_bit_conversions_saturate(module, name):
    every = np.arange(256).astype("u1").view(name).astype("f4")
    ladder, largest = np.unique(every[np.isfinite(every)]), float(ml_dtypes.finfo(name).max)
    ties = (ladder[1:] + ladder[:-1]) / 2
    x = np.resize(np.float32([*every, *ties, *ties * 1.01, *ties * 0.99, 1e9, -np.inf]), 1024)
    narrowed, widened, _ = module.kernel(name)[8, 128](Out(1024, "u1"), Out(256, "f4"), x)
    expected = x.clip(-largest, largest).astype(name).astype("f4")
    cmp(narrowed.view(name).astype("f4"), expected, equal_nan=True)
    cmp(widened, every, equal_nan=True)
