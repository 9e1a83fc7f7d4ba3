"""The default atol follows the expected values: small wrong results fail, and right ones pass."""

import re

import ml_dtypes
import numpy as np
import pytest
import scipy.fft

from gputest import MismatchError, ToleranceWarning, _core, cmpWithinTolerance
from gputest._compare._fields import plan

pytestmark = pytest.mark.filterwarnings("error::gputest.ToleranceWarning")

F16, F32, F64, BF16 = np.float16, np.float32, np.float64, ml_dtypes.bfloat16
SIZES = [9, 2000, 300_000]  # read in full, sampled after a first try, and sampled at once


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def failure(actual, expected):
    with pytest.raises(MismatchError) as caught:
        cmpWithinTolerance(actual, expected)
    return caught.value


def atol_for(expected, dtype):
    message = str(failure(np.full(expected.shape, np.nan, dtype), expected))
    return float(re.search(r"atol=(\S+)", message)[1])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        *[(F16, 1e-4), (BF16, 1e-3), (BF16, 1e-30), (F32, 1e-6), (F32, 1e-30), (F64, 1e-12)],
        *[(F64, 1e-300), (np.complex64, 1e-9), (np.longdouble, 1e-20), (">f4", 1e-9)],
    ],
)
def test_small_values_are_checked_as_closely_as_large_ones(dtype, scale, size):
    expected = normal(size) * scale
    right = expected.astype(dtype)
    for reference in expected, right:
        assert cmpWithinTolerance(right, reference)
        failure(np.zeros_like(right), reference)
        failure((expected * 1.1).astype(dtype), reference)
        one_wrong = right.copy()
        one_wrong[-1] += scale / 4
        assert failure(one_wrong, reference).first == (size - 1,)


@pytest.mark.parametrize("spread", [1, 2, 4])
@pytest.mark.parametrize("dtype", [F16, BF16, F32])
def test_a_softmax_that_is_mostly_zeros_fails(dtype, spread):
    p = np.exp(spread * normal(8, 4096))
    p /= p.sum(-1, keepdims=True)
    for expected in p, p.astype(dtype):
        assert cmpWithinTolerance(p.astype(dtype), expected)
        failure(np.where(p > np.quantile(p, 0.95), p, 0).astype(dtype), expected)


@pytest.mark.parametrize("large", [1, -1e4, -1e9, 3e38, np.inf, np.nan])
@pytest.mark.parametrize("dtype", [F32, F64])
def test_a_few_large_values_do_not_hide_the_others(dtype, large):
    expected = np.full(50_000, 2e-6, dtype)
    expected[::1000] = large
    wrong = np.where(expected == dtype(2e-6), 0, expected).astype(F32)
    assert cmpWithinTolerance(F32(expected), expected, equal_nan=True)
    with pytest.raises(MismatchError) as caught:
        cmpWithinTolerance(wrong, expected, equal_nan=True)
    assert caught.value.count == 49_950


@pytest.mark.parametrize("size", SIZES)
def test_all_zero_expected_values_get_the_ceiling(size):
    expected = np.zeros(size)
    assert cmpWithinTolerance(F32(expected + 1e-6), expected)
    assert cmpWithinTolerance(F32(expected + 1e-6), 0)
    assert failure(F32(expected + 1.1e-5), expected).count == size


@pytest.mark.parametrize("size", SIZES)
def test_zeros_do_not_count_towards_the_median(size):
    expected = np.zeros(size)
    expected[-2] = 1
    assert cmpWithinTolerance(F32(expected + 1e-6), expected)
    expected[-2] = 1e-7
    assert failure(np.zeros(size, F32), expected).count == 1


@pytest.mark.parametrize("size", [256, 65_536])
@pytest.mark.parametrize("reference", ["float64", "float32", "float32 input"])
def test_rounding_noise_in_a_spectrum_passes_and_a_moved_peak_fails(reference, size):
    tone = np.sin(2 * np.pi * 5 * np.arange(size) / size)
    given = {"float64": tone, "float32": F32(tone), "float32 input": F64(F32(tone))}[reference]
    expected = np.fft.fft(given) / size
    right = scipy.fft.fft(F32(tone)) / size
    for view in np.asarray, abs:
        assert cmpWithinTolerance(view(right), view(expected))
        assert failure(np.roll(view(right), 1), view(expected)).count == 4


@pytest.mark.parametrize(("dtype", "size"), [(F32, 16), (F64, 200)])
def test_rounding_noise_off_the_diagonal_of_an_identity_passes(dtype, size):
    a = normal(size, size)
    a, inverse = a.astype(dtype), np.linalg.inv(a).astype(dtype)
    assert cmpWithinTolerance(np.einsum("ij,jk", a, inverse), a @ inverse)
    assert cmpWithinTolerance(np.eye(size, dtype=dtype), a @ inverse)


def test_rows_that_are_larger_than_most_may_round_more():
    """As in causal attention, whose first rows average few values."""
    rows = np.arange(1, 2049)[:, None]
    expected = normal(2048, 64) * np.sqrt(2.7 / rows)
    expected[1, 0] = 0
    right = expected.copy()
    right[1, 0] = 2e-3
    assert cmpWithinTolerance(right.astype(BF16), expected)
    right[-1] *= 1.5
    assert failure(right.astype(BF16), expected).first[0] == 2047


@pytest.mark.parametrize(("dtype", "ceiling"), [(F64, 1e-10), (F32, 1e-5), (F16, 1e-3)])
def test_atol_never_exceeds_its_ceiling(dtype, ceiling):
    for scale in 0, 1, 1e4, 1e30:
        assert atol_for(normal(1000) * scale, dtype) == ceiling


def test_atol_is_rtol_times_the_median():
    for size in SIZES:
        expected = np.linspace(1e-9, 1e-6, size)
        assert 0.8 <= atol_for(expected, F32) / (1e-3 * np.median(expected)) <= 1.1


@pytest.mark.parametrize("size", SIZES)
def test_the_message_shows_the_atol_that_was_used(size):
    expected = normal(size) * 1e-6
    expected[-1] = 0
    atol = atol_for(expected, F32)
    expected, actual = F32(expected), expected.copy()
    actual[-1] = atol
    assert cmpWithinTolerance(actual, expected)
    actual[-1] = np.nextafter(atol, 1)
    lines = str(failure(actual, expected)).split("\n")
    assert lines[0].endswith(f"differs with rtol=0.001, atol={atol}")
    assert "follows the typical magnitude" in lines[2]


def test_atol_depends_on_neither_the_layout_nor_the_simd_path():
    expected = np.exp(3 * normal(600, 500)) * 1e-9
    layouts = [expected, np.asfortranarray(expected), expected.astype(">f8")]
    layouts.append(np.repeat(expected, 2, axis=1)[:, ::2])
    zeros, found = np.zeros(expected.shape, F32), set()
    for layout in layouts:
        fields = plan(zeros.dtype, layout.dtype, None, None, None, False)
        found |= {_core.compare(zeros, layout, fields, False, path)["atols"] for path in (1, 2)}
    assert found == {(atol_for(expected, F32),)}


def test_a_scalar_is_its_own_typical_magnitude():
    assert cmpWithinTolerance(np.full(5000, 1e-8, F32), 1e-8)
    assert failure(np.zeros(5000, F32), 1e-8).count == 5000


def test_each_field_has_its_own_atol():
    expected = np.zeros(100, [("mass", "f4"), ("charge", "f4", 2), ("id", "i4")])
    expected["mass"], expected["charge"] = 10, 1.6e-19
    actual = expected.copy()
    actual["charge"][7, 1] = 0
    error = failure(actual, expected)
    assert error.first == (7,)
    assert re.search(r"field \.charge: rtol=0.001, atol=1.\de-22", str(error))


def test_one_component_of_a_vector_may_be_all_noise():
    expected = np.stack([normal(100), normal(100) * 1e-17], axis=-1)
    actual = np.zeros(100, [("x", "f4"), ("y", "f4")])
    actual["x"], actual["y"] = expected[:, 0], 1e-7
    assert cmpWithinTolerance(actual, expected)
    expected[:, 1] = 5e-6
    assert failure(actual, expected).count == 100


def test_values_that_the_dtype_cannot_hold_pass_with_a_warning():
    with pytest.warns(ToleranceWarning, match="too small for the less precise dtype"):
        assert cmpWithinTolerance(np.zeros(9, F16), np.full(9, 1e-9))
