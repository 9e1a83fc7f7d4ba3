"""cuRAND's device generators, against the published recurrences. Only the way in which a seed
becomes a state is cuRAND's own."""

import functools
import itertools
import operator

import numpy as np
import pytest

import gputest
from gputest import Out, _toolkit, cmp, cmpWithinTolerance

pytestmark = pytest.mark.usefixtures("build")

DRAWS = 10
WORD = 2**32
# Rows of (seed, subsequence, offset).
STARTS = list(itertools.product([0, 1234, 2**64 - 59], [0, 1, 6, 2**33 + 1], [0, 3, 10**12 + 1]))


@pytest.fixture(scope="module", autouse=True)
def _headers():
    if not any((f / "curand_kernel.h").exists() for f in _toolkit.installation().headers):
        pytest.skip("this toolkit has no cuRAND headers")


def draw(module, generator, dtype):
    out = Out((len(STARTS), DRAWS), dtype)
    return module.kernel(generator)[1, len(STARTS)](out, np.array(STARTS, "u8"))[0]


def combination(vectors, bits):
    """The exclusive or of the vectors that the set bits choose."""
    return functools.reduce(operator.xor, (v for k, v in enumerate(vectors) if bits >> k & 1), 0)


def xorshift(state):
    """One step of Marsaglia's five words, the oldest lowest."""
    t, v = state % WORD, state >> 128
    t ^= t >> 2
    return state >> 32 | (v ^ v << 4 ^ t ^ t << 1) % WORD << 128


@functools.cache
def xorshift_matrix(doublings):
    if doublings == 0:
        return [xorshift(1 << bit) for bit in range(160)]
    half = xorshift_matrix(doublings - 1)
    return [combination(half, column) for column in half]


def xorwow(seed, subsequence, offset):
    a = 1099087573 * (seed % WORD ^ 0xAAD26B49)
    b = 2591861531 * (seed >> 32 ^ 0xF7DCEFDD)
    words = [123456789 + a, 362436069 ^ a, 521288629 + b, 88675123 ^ b, 5783321 + a]
    state = sum(word % WORD << 32 * k for k, word in enumerate(words))
    skipped = (subsequence << 67) + offset
    for bit in range(skipped.bit_length()):
        if skipped >> bit & 1:
            state = combination(xorshift_matrix(bit), state)
    for step in range(skipped + 1, skipped + 1 + DRAWS):
        state = xorshift(state)
        yield ((state >> 128) + 6615241 + a + b + 362437 * step) % WORD


def philox(seed, subsequence, offset):
    """Philox 4x32 with 10 rounds, by Salmon, Moraes, Dror and Shaw."""
    for position in range(offset, offset + DRAWS):
        c = [*divmod(position // 4, WORD)[::-1], *divmod(subsequence, WORD)[::-1]]
        for turn in range(10):
            key = (seed + turn * 0x9E3779B9) % WORD, ((seed >> 32) + turn * 0xBB67AE85) % WORD
            p, q = divmod(0xD2511F53 * c[0], WORD), divmod(0xCD9E8D57 * c[2], WORD)
            c = [q[0] ^ c[1] ^ key[0], q[1], p[0] ^ c[3] ^ key[1], p[1]]
        yield c[position % 4]


def recurrence(coefficients, modulus, state, skipped):
    step = np.array([[0, 1, 0], [0, 0, 1], coefficients], object)
    jump = step
    for bit in range(skipped.bit_length()):
        if skipped >> bit & 1:
            state = jump @ state % modulus
        jump = jump @ jump % modulus
    for _ in range(DRAWS):
        state = step @ state % modulus
        yield state[2]


def mrg32k3a(seed, subsequence, offset):
    """L'Ecuyer's combination of two recurrences, as integers from 1 to 2**32 - 209."""
    a, b = (seed % WORD ^ 0x55555555, seed >> 32 ^ 0xAAAAAAAA) if seed else (1, 1)
    skipped = (subsequence << 76) + offset
    starts = 12345 * np.array([[a, b, a], [b, a, b]], object)
    first = recurrence([-810728, 1403580, 0], WORD - 209, starts[0], skipped)
    second = recurrence([-1370589, 0, 527612], WORD - 22853, starts[1], skipped)
    return [(x - y - 1) % (WORD - 209) + 1 for x, y in zip(first, second, strict=True)]


@pytest.mark.parametrize("generator", [xorwow, philox])
def test_integer_generator(module, generator):
    cmp(draw(module, generator.__name__, "u4"), [list(generator(*start)) for start in STARTS])


def test_mrg32k3a(module):
    expected = np.array([mrg32k3a(*start) for start in STARTS]) / (WORD - 209)
    cmpWithinTolerance(draw(module, "mrg32k3a", "f8"), expected, ulps=2)


@pytest.mark.parametrize("bits", [32, 64])
def test_sobol(module, bits):
    """Point n combines the direction numbers that the Gray code of n chooses."""
    dtype, offsets = f"u{bits // 8}", [*range(0, 300, 7), 2**31 - 5, 2 ** (bits - 1) + 12345]
    directions = list(
        itertools.accumulate(range(bits - 1), lambda v, _: v ^ v >> 1, initial=2 ** (bits - 1))
    )
    out = module.kernel(f"sobol{bits}")[1, len(offsets)](
        Out((len(offsets), DRAWS), dtype), np.array(directions, dtype), np.array(offsets, dtype)
    )[0]
    points = [
        [combination(directions, n ^ n >> 1) for n in range(at, at + DRAWS)] for at in offsets
    ]
    cmp(out, np.array(points, dtype))


@pytest.mark.parametrize(
    ("number", "name", "parameters"),
    [
        (0, "uniform", ()),
        (1, "uniform", ()),
        (2, "norm", ()),
        (3, "norm", ()),
        (4, "lognorm", (0.25,)),
        (5, "lognorm", (0.5,)),
        (6, "poisson", (3,)),
        (6, "poisson", (200,)),
        (6, "poisson", (10_000,)),
    ],
    ids=str,
)
def test_a_distribution_has_its_mean_and_variance(module, number, name, parameters):
    """The mean and the variance are within four standard errors."""
    mean, variance, kurtosis = getattr(pytest.importorskip("scipy.stats"), name).stats(
        *parameters, moments="mvk"
    )
    states = gputest.empty((128, 128), "u1")
    module.kernel("set_up")[1, 128](states)
    launch = module.kernel("sample")[1, 128]
    first, second = (
        launch(Out(4096, "f8"), states, number, sum(parameters), 4096)[0] for _ in "ab"
    )
    x = np.concatenate([first, second])
    assert (first != second).mean() > 0.5
    assert abs(x.mean() - mean) < 4 * np.sqrt(variance / x.size)
    assert abs(x.var() - variance) < 4 * variance * np.sqrt((kurtosis + 2) / x.size)
