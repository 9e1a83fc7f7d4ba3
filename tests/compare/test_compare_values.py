"""Which values pass, and which must not."""

import ctypes
import math
import platform
import warnings

import ml_dtypes
import numpy as np
import pytest

import gputest
from gputest import MismatchError, ToleranceWarning, cmp, cmpWithinTolerance

BFLOAT16 = ml_dtypes.bfloat16
FLOATS = [np.float16, BFLOAT16, np.float32, np.float64, np.longdouble]
COMPLEXES = [np.complex64, np.complex128, np.clongdouble]
INTEGERS = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]
NAN, INF = math.nan, math.inf


def close(*arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ToleranceWarning)
        try:
            return cmpWithinTolerance(*arguments, **options)
        except MismatchError:
            return False


def same(actual, expected, **options):
    try:
        return cmp(actual, expected, **options)
    except MismatchError:
        return False


def test_a_match_returns_true():
    assert cmp([1, 2], [1, 2]) is True
    assert cmpWithinTolerance([1.0, 2.0], [1.0, 2.0]) is True


def test_cmp_within_tolerance_is_an_alias():
    assert gputest.cmp_within_tolerance is cmpWithinTolerance


@pytest.mark.parametrize("dtype", [bool, *INTEGERS, *FLOATS, *COMPLEXES])
def test_one_wrong_element_is_found_at_any_position(dtype):
    for size in 1, 7, 8, 9, 33, 1023, 1025, 2051:
        expected = np.ones(size, dtype)
        assert cmpWithinTolerance(expected.copy(), expected)
        for position in {0, size // 2, size - 1}:
            actual = expected.copy()
            actual[position] = 0
            with pytest.raises(MismatchError) as caught:
                cmpWithinTolerance(actual, expected)
            assert (caught.value.count, caught.value.first) == (1, (position,))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES)
@pytest.mark.parametrize("options", [{}, {"atol": INF}, {"rtol": INF}, {"ulps": 2**63}])
def test_a_dropped_nan_never_passes(dtype, options):
    ones = np.ones(19, dtype)
    for position in range(ones.size):
        holed = ones.copy()
        holed[position] = NAN
        assert not close(holed, holed, **options)
        assert close(holed, holed, equal_nan=True, **options)
        for equal_nan in False, True:
            assert not close(holed, ones, equal_nan=equal_nan, **options)
            assert not close(ones, holed, equal_nan=equal_nan, **options)


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES)
@pytest.mark.parametrize("options", [{}, {"atol": INF}, {"rtol": INF}, {"ulps": 2**63}])
def test_an_infinity_matches_only_itself(dtype, options):
    infinite, largest = np.full(9, INF, dtype), np.full(9, ml_dtypes.finfo(dtype).max, dtype)
    assert close(infinite, infinite, **options)
    assert not close(-infinite, infinite, **options)
    assert not close(largest, infinite, **options)
    assert not close(infinite, largest, **options)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("rtol", [1e-3, 1e300, INF])
def test_a_zero_expected_value_gets_no_relative_allowance(dtype, rtol):
    zeros = np.zeros(9, dtype)
    assert not close(zeros + ml_dtypes.finfo(dtype).smallest_subnormal, zeros, rtol=rtol)
    assert close(-zeros, zeros, rtol=rtol)


@pytest.mark.parametrize("double", [0.1, 1 + 2**-40, 1e-60, 1e60])
def test_a_double_is_never_narrowed_to_float(double):
    doubles = np.full(9, double)
    with np.errstate(over="ignore"):
        floats = doubles.astype(np.float32)
    for pair in (floats, doubles), (doubles, floats), (floats, double):
        assert not same(*pair)
        assert not close(*pair, rtol=1e-13)
        assert not close(*pair, ulps=0)


def test_a_tolerance_is_never_narrowed_to_float():
    actual, expected = np.full(9, 3, np.float32), np.full(9, 2, np.float32)
    assert close(actual, expected, atol=1)
    assert not close(actual, expected, atol=math.nextafter(1, 0))
    assert close(actual, expected, rtol=0.5)
    assert not close(actual, expected, rtol=math.nextafter(0.5, 0))


@pytest.mark.parametrize("dtype", FLOATS + COMPLEXES)
def test_an_error_or_allowance_that_overflows_is_judged_exactly(dtype):
    largest = np.full(9, ml_dtypes.finfo(dtype).max, dtype)
    assert not close(-largest, largest, rtol=1.5)  # both overflow
    assert close(-largest, largest, rtol=2)
    assert close(largest / 2, largest, rtol=1e300)
    assert not close(-largest, largest, atol=float(min(largest.real.astype("g")[0], 1.7e308)))


def test_an_allowance_that_underflows_does_not_round_up():
    assert not close(np.zeros(9), np.full(9, 5e-324), rtol=0.6)


def test_the_boundary_is_rounded_as_numpy_rounds_it():
    assert close(13, 10, rtol=0.3)
    assert close(1, 0.3, atol=1 - 0.3)
    actual, expected = np.random.default_rng(0).normal(size=(2, 100))
    worst = np.abs(actual - expected).max()
    assert close(actual, expected, atol=worst)
    assert not close(actual, expected, atol=math.nextafter(worst, 0))


def test_rtol_scales_with_expected_not_actual():
    assert close(1.0, 2.0, rtol=0.5)
    assert not close(2.0, 1.0, rtol=0.5)


def test_wide_integers_compare_by_exact_value():
    assert not same(np.int64([-1]), np.uint64([2**64 - 1]))
    assert not same(np.int64([2**63 - 1]), np.uint64([2**63]))
    assert same(np.int64([2**63 - 1]), np.uint64([2**63 - 1]))
    assert not same(np.int64([2**53 + 1]), np.float64([2**53]))
    assert not same(np.float64([2**64]), np.uint64([2**64 - 1]))
    assert same(np.float32([2**63]), np.uint64([2**63]))
    assert not same(np.int32([2**24 + 1]), np.float32([2**24]))
    assert not same(np.int64([2**62]), np.float64([NAN]), equal_nan=True)
    assert not same(np.int64([2**62]), np.int64([2**62 + 1]), equal_nan=True)


def test_integer_differences_neither_wrap_nor_round():
    assert not close(np.uint8([0]), np.uint8([255]), atol=1)
    assert close(np.uint8([0]), np.uint8([1]), atol=1)
    assert not close(np.int64([-(2**63)]), np.int64([2**63 - 1]), atol=2)
    assert not close(np.int64([2**60]), np.int64([-1]), atol=2.0**60)
    assert not close(np.int64([-2]), np.uint64([2**64 - 1]), atol=2.0**64)
    assert close(np.int64([-1]), np.uint64([2**64 - 1]), atol=2.0**64)


@pytest.mark.parametrize("big", [2**53 + 1, 2**64, 2**64 + 1, -(2**70) - 1, 10**100, 3**2000])
def test_python_integers_of_any_size_compare_exactly(big):
    assert same(big, big)
    assert same([1, big], (1, big))
    assert same([big, big], big)
    assert not close(big + 1, big)
    assert not close([big, big - 1], big)
    assert close(big + 2, big, atol=2)
    assert not close(big + 3, big, atol=2)
    assert not same(np.array([INF]), big)


def test_python_integers_compare_exactly_with_arrays():
    assert same(np.full(3, 2.0**100), 2**100)
    assert not same(np.full(3, 2.0**100), 2**100 + 1)
    assert not close(np.full(3, 2.0**100), 2**100 + 1, ulps=0)
    assert not same(np.uint64([0]), 2**64)
    assert not close(np.uint64([2**64 - 1]), 2**64)
    factorials = [math.factorial(n) for n in range(30)]
    assert close(np.cumprod([1.0, *range(1, 30)]), factorials)
    assert not same(np.array(factorials, float), factorials)


def test_lists_that_numpy_would_round_compare_exactly():
    assert not same([2**53 + 1, 0.5], [2**53, 0.5])
    assert not same([2**63 + 1, -1], [2**63, -1])
    assert not close([2**63 + 1, -1], [2**63 + 3, -1])
    assert not same([np.uint64(2**63 + 1), np.int64(-1)], np.array([2.0**63, -1]))
    assert same([2**63 + 1, -1, NAN], [2**63 + 1, -1, NAN], equal_nan=True)
    assert not same([2**70, INF], [2**70, -INF])
    assert not same([2**70, 1], [2**70, INF])


def test_long_doubles_keep_their_precision():
    one = np.ones(3, np.longdouble)
    assert not same(np.nextafter(one, 2), one)
    assert not same(np.nextafter(one, 2), 1.0)
    assert close(np.nextafter(one, 2), one, ulps=1)


def test_a_bool_is_true_whatever_its_nonzero_byte():
    assert same(np.uint8([2, 0]).view(bool), [True, False])
    assert same([True, False], [1, 0])
    assert not same([True], [2])


@pytest.mark.parametrize(
    ("dtype", "rtol", "atol"),
    [
        (np.float64, 1e-7, 1e-10),
        (np.complex128, 1e-7, 1e-10),
        (np.float32, 1e-3, 1e-5),
        (np.complex64, 1e-3, 1e-5),
        (np.float16, 1e-2, 1e-3),
        (BFLOAT16, 3e-2, 1e-2),
    ],
)
def test_defaults_follow_the_less_precise_side(dtype, rtol, atol):
    for value, allowed in (0, atol), (1024, 1024 * rtol):
        coarse = np.array([value, 1, 1], dtype)
        for factor, passes in (0.9, True), (1.1, False):
            fine = np.array([value + factor * allowed, 1, 1])
            assert close(fine, coarse) == close(coarse, fine) == passes


def test_integers_are_exact_by_default():
    assert not close(np.int32([10**9 + 1]), np.int64([10**9]))
    assert close(np.int32([10**9 + 1]), np.float32([10**9]))


@pytest.mark.parametrize("option", ["rtol", "atol", "ulps"])
def test_giving_one_option_zeroes_the_others(option):
    actual, expected = np.float32([1.0001, 1e-7]), np.float32([1, 0])
    assert close(actual, expected)
    assert not close(actual[:1], expected[:1], **{option: 0})
    assert not close(actual[1:], expected[1:], **{option: 0})


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT16, np.float32, np.float64])
def test_ulps_count_representable_values(dtype):
    bits = f"u{np.dtype(dtype).itemsize}"
    tiny = np.array([1], bits).view(dtype)
    for start in np.array([1], dtype).view(bits) - 2, np.array([0], bits):
        low, high = start.view(dtype), (start + 5).view(dtype)
        for pair in (low, high), (high, low), (-low, -high):
            assert close(*pair, ulps=5)
            assert not close(*pair, ulps=4)
    assert close(tiny, -tiny, ulps=2)
    assert not close(tiny, -tiny, ulps=1)


def test_ulps_are_those_of_the_less_precise_side():
    assert close(np.float32(0.1), 0.1, ulps=1)
    assert close(np.float32(1), 1 + 2**-23, ulps=1)
    assert not close(np.float32(1), 1 + 2**-23 + 2**-50, ulps=1)


def test_an_integers_ulp_is_one():
    assert close(7, 5, ulps=2)
    assert not close(8, 5, ulps=2)


def test_an_element_may_pass_by_either_measure():
    actual, expected = np.float32([1e-9, 1e9 + 64]), np.float32([0, 1e9])
    assert close(actual, expected, atol=1e-8, ulps=1)
    assert not close(actual, expected, atol=1e-8)
    assert not close(actual, expected, ulps=1)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_complex_numbers_use_the_modulus(dtype):
    assert close(dtype(4 + 5j), dtype(1 + 1j), atol=5)
    assert not close(dtype(4 + 5j), dtype(1 + 1j), atol=4.99)
    assert close(dtype(1000 + 0.5j), dtype(1000), rtol=1e-3)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_a_complex_infinity_matches_only_itself(dtype):
    assert not close(dtype(complex(INF, 1)), dtype(complex(INF, 1.5)), atol=1)


@pytest.mark.parametrize("dtype", COMPLEXES)
def test_a_real_number_has_an_imaginary_part_of_zero(dtype):
    assert not same(dtype(1 + 1j), 1.0)
    assert same(np.ones(3), dtype(1))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets bits of the MXCSR register")
def test_subnormals_count_even_if_the_thread_flushes_them():
    tiny, zeros = np.full(9, 1e-45, np.float32), np.zeros(9, np.float32)
    libm = ctypes.CDLL("libm.so.6")
    before, flushing = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(before)
    libm.fegetenv(flushing)
    flushing[7] |= 0x8040
    libm.fesetenv(flushing)
    try:
        matched = same(tiny, zeros)
        still_flushing = bool((tiny == zeros).all())
    finally:
        libm.fesetenv(before)
    assert still_flushing
    assert not matched


@pytest.mark.parametrize("size", [1, 5000, 2**20])
def test_warns_if_zeros_would_have_passed(size):
    expected = np.zeros(size, np.float32)
    expected[-1] = 1e-7
    with pytest.warns(ToleranceWarning, match="all-zero result.*atol=1e-05") as caught:
        assert cmpWithinTolerance(expected, expected, atol=1e-5) is True
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("options", [{"rtol": 1}, {"atol": 3}, {"ulps": 3}])
def test_any_option_can_cause_the_warning(options):
    with pytest.warns(ToleranceWarning, match="all-zero result"):
        cmpWithinTolerance([1, 3], [1, 3], **options)


def test_no_warning_if_zeros_are_expected_or_would_fail():
    for expected in [0.0, -0.0], [], [1e-12, NAN], [1e-12, INF], [1e-12] * 3000 + [1.0]:
        assert cmpWithinTolerance(expected, expected, equal_nan=True)


def test_an_exact_comparison_never_warns():
    assert cmp([1e-30], [1e-30])


def test_a_failed_comparison_does_not_also_warn():
    with pytest.raises(MismatchError):
        cmpWithinTolerance([1.0], [1e-12])
