"""The 8-bit floats, and PyTorch's tensors of narrow floats."""

import sys

import ml_dtypes
import numpy as np
import pytest

from gputest import MismatchError, cmp, cmpWithinTolerance

NAMES = ["e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
FLOAT8 = [getattr(ml_dtypes, f"float8_{name}") for name in NAMES]


def every_value(dtype):
    return np.arange(256, dtype=np.uint8).view(dtype)


def finite_values(dtype):
    values = every_value(dtype).astype(float)
    return np.unique(values[np.isfinite(values)]).astype(dtype)


@pytest.mark.parametrize("dtype", FLOAT8)
def test_every_bit_pattern_has_its_value(dtype):
    values = every_value(dtype)
    assert cmp(values, values.astype(float), equal_nan=True)
    assert cmp(values.astype(np.float32), values, equal_nan=True)
    with pytest.raises(MismatchError) as caught:
        cmp(values, values)
    assert caught.value.count == np.isnan(values).sum()


@pytest.mark.parametrize("dtype", FLOAT8)
def test_ulps_count_representable_values(dtype):
    values = finite_values(dtype)
    assert cmpWithinTolerance(values[2:], values[:-2], ulps=2)
    with pytest.raises(MismatchError) as caught:
        cmpWithinTolerance(values[2:], values[:-2], ulps=1)
    assert caught.value.count == values.size - 2


@pytest.mark.parametrize("dtype", FLOAT8)
def test_the_default_allows_rounding_and_little_more(dtype):
    expected = np.geomspace(0.01, 7, 1000)
    assert cmpWithinTolerance(expected.astype(dtype), expected)
    with pytest.raises(MismatchError) as caught:
        cmpWithinTolerance((2.5 * expected).astype(dtype), expected)
    assert caught.value.count > 750  # the smallest values may be within atol
    with pytest.raises(MismatchError):
        cmpWithinTolerance((1.5 * expected).astype(dtype), expected)


@pytest.mark.parametrize("dtype", FLOAT8)
def test_a_failure_shows_and_saves_the_values(dtype, tmp_path):
    with pytest.raises(MismatchError, match=r"\[1\]: actual 0.5, expected 2.0"):
        cmp(np.array([1, 0.5], dtype), np.array([1, 2], dtype), save_to=tmp_path)
    assert np.load(tmp_path / "actual.npy").tolist() == [1, 0.5]


@pytest.mark.parametrize("has_ml_dtypes", [True, False])
@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz"])
def test_a_pytorch_tensor_compares_in_its_own_format(name, has_ml_dtypes, monkeypatch):
    torch = pytest.importorskip("torch")
    if not has_ml_dtypes:
        monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    exact = torch.linspace(1, 9, 60, requires_grad=True).reshape(6, 10).T
    narrow = exact.to(getattr(torch, name))
    assert cmp(narrow, narrow.float())
    assert cmp(narrow[0, 0], 1)
    assert cmpWithinTolerance(narrow, exact)
    assert cmpWithinTolerance(exact, narrow, ulps=1)
    with pytest.raises(MismatchError):
        cmpWithinTolerance(narrow, exact * 1.5)
