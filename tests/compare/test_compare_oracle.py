"""Checks the scalar reference against exact arithmetic, and the fast paths against it."""

import math
import re
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gputest import MismatchError, _core, cmpWithinTolerance
from gputest._compare._fields import plan

pytestmark = pytest.mark.filterwarnings("ignore::gputest.ToleranceWarning")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=400)

REFERENCE, PORTABLE, SIMD = range(3)
FLOATS = [np.dtype(kind) for kind in (ml_dtypes.bfloat16, "f2", "f4", "f8")]
REALS = FLOATS + [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
ALL = REALS + [np.dtype(kind) for kind in ("?", "g", "c8", "c16")]


def outcome(actual, expected, fields, path):
    """The core's result, without the error sizes, whose last bit depends on the path."""
    found = _core.compare(actual, expected, fields, False, path)
    return {**found, "worst": found["worst"][:1]} if isinstance(found, dict) else found


def cast(values, dtype):
    with np.errstate(all="ignore"):
        return (values if dtype.kind == "c" else values.real).astype(dtype)


def nudge(array, steps):
    """Moves each real number by a few representable values."""
    if array.dtype.char in "g?":
        return array
    bits = array.view(f"u{array.real.itemsize}")
    return (bits + np.resize(steps, bits.shape).astype(bits.dtype)).view(array.dtype)


@pytest.mark.parametrize("actual_type", ALL, ids=str)
def test_fast_paths_agree_with_the_reference_around_the_boundary(actual_type):
    random = np.random.default_rng(0)
    size = 1100
    specials = [0, -0.0, np.nan, np.inf, -np.inf, 2.0**63, 5e-324, 1e-45, 3.4e38, 1.79e308]
    tolerances = [(0, 0, 0), (2**-7, 0, 0), (0, 1, 0), (1e-3, 1e-5, 0), (0.6, 0, 0), (1.9, 0, 0)]
    tolerances += [(0, 0, 2), (0, 0, 2**40), (0, 1e-3, 3), (0, 1e-44, 0), (1e-50, 1e300, 0)]
    for expected_type in ALL:
        for rtol, atol, ulps in tolerances:
            reach = random.choice([3, 12, 150, 1070], size)
            with np.errstate(all="ignore"):
                values = random.choice([1, -1.5, 1.3 + 0.9j], size)
                values *= 2.0 ** random.integers(-reach, reach)
                values[::9] = random.choice(specials, values[::9].size)
                expected = cast(values, expected_type)
                centre = expected.astype(complex)
                turn = random.choice([0, 1, -1, 0.6 + 0.8j, 0.99999, 0.7 + 0.7j, 0.9 + 0.9j], size)
                edge = np.where(turn == 0, centre, centre + turn * (atol + rtol * abs(centre)))
            actual = nudge(cast(edge, actual_type), random.choice([0, 0, 1, -1, 2, -3, 4], size))
            fields = plan(actual_type, expected_type, rtol, atol, ulps, random.integers(2))
            reference = outcome(actual, expected, fields, REFERENCE)
            assert outcome(actual, expected, fields, PORTABLE) == reference, fields
            assert outcome(actual, expected, fields, SIMD) == reference, fields


@st.composite
def pairs(draw):
    """Two arrays of one finite real number each, often close."""
    actual_type, expected_type = draw(st.sampled_from(REALS)), draw(st.sampled_from(REALS))

    def anything(dtype):
        array = np.frombuffer(draw(st.binary(min_size=8, max_size=8)), dtype)[:1]
        return array if math.isfinite(array.item()) else np.ones(1, dtype)

    expected = anything(expected_type)
    near = nudge(cast(expected.astype(np.longdouble), actual_type), [draw(st.integers(-4, 4))])
    usable = math.isfinite(near.item()) and draw(st.integers(0, 3))
    return near if usable else anything(actual_type), expected


def passes_everywhere(actual, expected, rtol, atol, ulps):
    fields = plan(actual.dtype, expected.dtype, rtol, atol, ulps, False)
    (verdict,) = {isinstance(outcome(actual, expected, fields, path), int) for path in range(3)}
    return verdict


tolerances = st.just(0.0) | st.floats(0, 2) | st.floats(0, allow_infinity=False)


@seeded
@given(pairs(), tolerances, tolerances)
def test_verdicts_match_exact_arithmetic(pair, rtol, atol):
    a, e = (Fraction(array.item()) for array in pair)
    error, allowed = abs(a - e), Fraction(atol) + Fraction(rtol) * abs(e)
    verdict = passes_everywhere(*pair, rtol, atol, 0)
    within_rounding = 0 < allowed * 2**-51 >= abs(error - allowed) if allowed < 1e300 else False
    assert verdict == (error <= allowed) or within_rounding
    assert passes_everywhere(*pair, 0, 0, 0) == (a == e)
    if 1e-300 < error < 1e300:
        assert passes_everywhere(*pair, 0, float(error) * (1 + 2**-50), 0)
        assert not passes_everywhere(*pair, 0, float(error) * (1 - 2**-50), 0)


@seeded
@given(st.sampled_from(FLOATS), st.data())
def test_ulps_match_the_distance_between_bit_patterns(dtype, data):
    bits, sign = f"u{dtype.itemsize}", 1 << (8 * dtype.itemsize - 1)
    top = int(np.array(ml_dtypes.finfo(dtype).max, dtype).view(bits))
    start = data.draw(st.integers(-top, top))
    end = data.draw(st.integers(-top, top) | st.integers(max(start - 9, -top), min(start + 9, top)))
    pair = [np.array([sign - n if n < 0 else n], bits).view(dtype) for n in (start, end)]
    steps = abs(start - end)
    assert passes_everywhere(*pair, 0, 0, steps)
    assert steps == 0 or not passes_everywhere(*pair, 0, 0, steps - 1)


@seeded
@given(pairs(), st.sampled_from([{}, {"atol": 0}, {"rtol": 1e-9}, {"ulps": 1}, {"atol": 0.5}]))
def test_every_suggested_tolerance_passes(pair, options):
    try:
        cmpWithinTolerance(*pair, **options)
    except MismatchError as error:
        message = str(error)
    else:
        return
    remedies = re.search("would pass with: (.*)", message)
    assert remedies or "no tolerance would pass" in message
    for remedy in remedies[1].split("; or ") if remedies else []:
        suggested = {name: float(value) for name, value in re.findall(r"(\w+)=([^,]+)", remedy)}
        assert cmpWithinTolerance(*pair, **suggested)


@seeded
@given(st.lists(st.integers(1, 12), min_size=1, max_size=4), st.integers(0, 2**32), st.data())
def test_reports_match_numpy_on_any_view(shape, seed, data):
    random = np.random.default_rng(seed)

    def view(values):
        order = data.draw(st.permutations(range(len(shape))))
        steps = [data.draw(st.sampled_from([1, 1, -1, 2])) for _ in shape]
        dtype = data.draw(st.sampled_from(["f4", ">f4", "f8", "i2", ">i8", "c8"]))
        storage = np.zeros([shape[axis] * abs(steps[axis]) for axis in order], dtype)
        placed = storage.transpose(np.argsort(order))[tuple(slice(None, None, s) for s in steps)]
        placed[...] = values
        return placed

    expected = random.integers(-50, 50, shape)
    errors = random.integers(0, 9, shape) * (random.random(shape) < random.random())
    errors.flat[random.integers(errors.size)] = 8
    wrong = ~np.isclose(expected + errors, expected, rtol=0.1, atol=1)
    with pytest.raises(MismatchError) as caught:
        cmpWithinTolerance(view(expected + errors), view(expected), rtol=0.1, atol=1)
    assert caught.value.count == wrong.sum()
    assert caught.value.first == np.unravel_index(wrong.argmax(), shape)
    assert caught.value.worst == np.unravel_index((errors * wrong).argmax(), shape)
