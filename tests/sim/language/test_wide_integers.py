"""__int128 and bit fields, against Python's integers."""

import random

import numpy as np
import pytest

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

EDGES = [1, 2**32, 2**63, 2**64 - 1, 2**64, 2**127 - 1, 2**127 + 1, 2**128 - 1]


def samples(seed):
    rng = random.Random(seed)
    return [rng.choice((1, -1)) * (rng.getrandbits(rng.randint(1, 127)) + 1) for _ in range(128)]


A = [a % 2**128 for a in [*np.repeat(np.array(EDGES, object), len(EDGES)), *samples(0)]]
B = [b % 2**128 for b in EDGES * len(EDGES) + samples(1)]


def words(values):
    return np.array([(value % 2**64, (value >> 64) % 2**64) for value in values], np.uint64)


def signed(value):
    return value - (value >> 127 << 128)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def test_arithmetic(module):
    def expected(a, b, shift):
        x, y = signed(a), signed(b)
        divided = [a // b, a % b, quotient(x, y), x - y * quotient(x, y)]
        shifted = [a << shift, a >> shift, x >> shift]
        return words([a + b, a - b, a * b, *divided, *shifted, (a < b) + 2 * (x < y)])

    out = module.kernel("arithmetic")[1, len(A)](Out((11, len(A), 2), "u8"), words(A), words(B))[0]
    cmp(out, np.stack([expected(A[i], B[i], i % 128) for i in range(len(A))], axis=1))


def test_conversion_to_double_and_back(module):
    rounded, back, _ = module.kernel("through_double")[1, len(A)](
        Out(len(A), "f8"), Out((len(A), 2), "u8"), words(A)
    )
    expected = [float(quotient(signed(a), 2)) for a in A]
    cmp(rounded, expected)
    cmp(back, words(map(int, expected)))


def test_bit_fields(module):
    x = np.random.default_rng(0).integers(-(2**63), 2**63, 64)
    x[0] = 0
    out = module.kernel("bit_fields")[1, 64](Out((64, 3), "i8"), x)[0]
    cmp(out.T, [np.fmod(x, 16) - 1, (x % 2**13 - 1) % 2**13, (x >> 24) - 1])
