"""cmpWithinTolerance on one core, beside numpy.testing.assert_allclose and memcmp."""

import ctypes
import os
from functools import partial

import numpy as np

from gputest import MismatchError, cmpWithinTolerance
from tests.bench import report
from tests.bench.timing import keep_to_one_core, race

LARGE = 2**24
TARGETS = {"float32, 1,000": 15, "float32, 2^24": 25}
RTOL, ATOL = 1e-3, 1e-5

memcmp = ctypes.CDLL(None).memcmp
memcmp.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]


def close_pair(size, dtype, expected_dtype=None):
    expected = np.random.default_rng(0).random(size) + 1
    return (expected * (1 + 1e-6)).astype(dtype), expected.astype(expected_dtype or dtype)


def cases():
    yield "float32, 1,000", *close_pair(1000, np.float32)
    yield "float32, 2^16", *close_pair(2**16, np.float32)
    actual, expected = close_pair(LARGE, np.float32)
    yield "float32, 2^24", actual, expected
    yield "float32, 2^23, every other", actual[::2], expected[::2]
    yield "float32, 2^24, Fortran order", actual.reshape(4096, -1).T, expected.reshape(4096, -1).T
    yield "float32, 2^24, one scalar", np.ones(LARGE, np.float32), np.float32(1)
    yield "float32 and float64, 2^24", *close_pair(LARGE, np.float32, np.float64)
    yield "float64, 2^24", *close_pair(LARGE, np.float64)
    yield "float16, 2^22", *close_pair(2**22, np.float16)
    yield "complex64, 2^22", *close_pair(2**22, np.complex64)
    yield "int32, 2^24", np.arange(LARGE, dtype=np.int32), np.arange(LARGE, dtype=np.int32)


def fails(function, actual, expected):
    try:
        function(actual, expected, RTOL, ATOL)
    except AssertionError as error:
        return error
    raise SystemExit(f"{function.__name__} passed wrong data")


def verify(actual, expected):
    """Both must notice a wrong last element. The timed calls raise if they reject right data."""
    last = tuple(length - 1 for length in actual.shape)
    kept = actual[last]
    actual[last] = -1
    error = fails(cmpWithinTolerance, actual, expected)
    assert isinstance(error, MismatchError)
    assert (error.count, error.first) == (1, last)
    fails(np.testing.assert_allclose, actual, expected)
    actual[last] = kept


def beside_memcmp(name):
    actual, expected = close_pair(LARGE, np.float32)
    twins = actual.copy(), actual.copy()
    raw = partial(memcmp, *(twin.ctypes.data for twin in twins), actual.nbytes)
    assert raw() == 0
    ours, theirs = race([partial(cmpWithinTolerance, actual, expected, RTOL, ATOL), raw])
    report.slower(name, ours, "memcmp on one core", theirs, 1.3)


def beside_given_tolerance(size):
    """The values are small and cross zero, so the default atol is needed and is not its ceiling."""
    expected, error = np.random.default_rng(0).normal(0, 1e-4, (2, size)).astype(np.float32)
    call = partial(cmpWithinTolerance, expected + 2e-6 * error, expected)
    ours, theirs = race([call, partial(call, RTOL, 1e-8)])
    report.slower(f"default atol, {size:,}", ours, "a given atol", theirs)


def main():
    contenders, cores = (cmpWithinTolerance, np.testing.assert_allclose), os.sched_getaffinity(0)
    keep_to_one_core()
    report.heading("cmpWithinTolerance", uses_device=False)
    for name, actual, expected in cases():
        verify(actual, expected)
        calls = [partial(function, actual, expected, RTOL, ATOL) for function in contenders]
        ours, theirs = race(calls, 5)
        report.faster(name, ours, "assert_allclose", theirs, TARGETS.get(name))

    actual, expected = close_pair(LARGE, np.float32)
    for name, wrong in ("one wrong", slice(-1, None)), ("all wrong", slice(None)):
        actual[wrong] += 1
        ours, theirs = race([partial(fails, way, actual, expected) for way in contenders], 3)
        report.faster(f"float32, 2^24, {name}", ours, "assert_allclose", theirs)
    for size in 1000, LARGE:
        beside_given_tolerance(size)
    beside_memcmp("float32, 2^24")
    os.sched_setaffinity(0, cores)
    beside_memcmp(f"  on {len(cores)} cores")


if __name__ == "__main__":
    main()
