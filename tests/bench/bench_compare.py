"""Times cmpWithinTolerance beside numpy.testing.assert_allclose and memcmp.

Run it from the repository's root: python -m tests.bench.bench_compare
"""

import ctypes
import os
from functools import partial

import numpy as np

from gputest import MismatchError, cmpWithinTolerance
from tests.bench.timing import ROUNDS, medians

LARGE = 2**24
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


def print_row(name, ours, numpy, raw=None):
    versus = f"{ours / raw:.2f}" if raw else "-"
    print(f"{name:32}{ours * 1e6:12.1f}{numpy * 1e6:12.1f}{numpy / ours:10.1f}{versus:>14}")


def main():
    contenders = cmpWithinTolerance, np.testing.assert_allclose
    print(f"NumPy {np.__version__}, {len(os.sched_getaffinity(0))} cores, medians of {ROUNDS}")
    print(f"{'':32}{'gputest µs':>12}{'NumPy µs':>12}{'speed-up':>10}{'time / memcmp':>14}")
    for name, actual, expected in cases():
        verify(actual, expected)
        calls = [partial(function, actual, expected, RTOL, ATOL) for function in contenders]
        if actual.flags.c_contiguous and actual.nbytes == expected.nbytes >= LARGE:
            twins = actual.copy(), actual.copy()
            calls.append(partial(memcmp, *(twin.ctypes.data for twin in twins), actual.nbytes))
            assert calls[-1]() == 0
        print_row(name, *medians(calls, max(1, 2**20 // actual.size)))

    actual, expected = close_pair(LARGE, np.float32)
    for name, wrong in ("one wrong", slice(-1, None)), ("all wrong", slice(None)):
        actual[wrong] += 1
        calls = [partial(fails, function, actual, expected) for function in contenders]
        print_row(f"float32, 2^24, {name}", *medians(calls, 1))


if __name__ == "__main__":
    main()
