"""`function` maps a __device__ function over arrays, as if it were a NumPy ufunc."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import gputest
from gputest import Each, Out, cmp, cmpWithinTolerance

pytestmark = pytest.mark.gputest


@pytest.fixture(scope="module")
def module():
    return gputest.compile("device_functions.cuh")


@pytest.mark.parametrize(("name", "dtype"), [("int", np.int32), ("double", np.float64)])
def test_a_template_is_named_with_its_arguments(module, name, dtype):
    x = np.arange(-5, 6, dtype=dtype)
    cmp(module.function(f"clamp<{name}>")(x, low=-2, high=3), x.clip(-2, 3))


def test_arguments_broadcast(module):
    a, b = np.random.default_rng(0).random((2, 100, 1), np.float32)
    t = np.linspace(0, 1, 11, dtype=np.float32)
    mixed = module.function("mix")(a, b, t)
    cmpWithinTolerance(mixed, a + t * (b.astype(np.float64) - a), ulps=2)
    cmp(mixed[:, [0, -1]], np.hstack([a, b]))


def test_a_float3_is_a_row_of_three(module):
    a, b = np.random.default_rng(0).standard_normal((2, 100, 3), np.float32)
    cmpWithinTolerance(module.function("cross")(a, b), np.cross(a, b), atol=1e-6)


def test_a_reference_is_an_output(module):
    index = np.array([-(2**31), *range(-15, 16), 2**31 - 1], np.int32)
    result = module.function("floor_divide").run(index, 7, Out(index.shape, np.int32))
    cmp(result.value, index // 7)
    cmp(result["remainder"], index % 7)


def test_each_call_can_have_a_row(module):
    rows = np.random.default_rng(0).random((8, 10_000), np.float32)
    sums = module.function("compensated_sum")(Each(rows), 10_000)
    cmpWithinTolerance(sums, rows.sum(axis=1, dtype=np.float64), ulps=1)


@settings(derandomize=True, deadline=None)  # the first example waits for the compiler
@given(x=st.integers(0, 0xFFFF), y=st.integers(0, 0xFFFF))
@example(x=0xFFFF, y=0xFFFF)
def test_a_morton_code_interleaves_the_bits(module, x, y):
    bits = f"{module.function('morton_code')(x, y):032b}"
    assert (int(bits[1::2], 2), int(bits[::2], 2)) == (x, y)
