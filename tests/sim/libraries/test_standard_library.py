"""cuda::std in device code."""

import random

import numpy as np
import pytest

from gputest import Out, cmp, cmpWithinTolerance

pytestmark = pytest.mark.usefixtures("build")


def test_array_span_tuple_and_optional(module):
    x = np.random.default_rng(0).integers(-99, 99, (70, 8), np.int32)
    rows = [row[: 1 + i % 8] for i, row in enumerate(x)]
    out = module.kernel("containers")[1, 70](Out((70, 3), "f8"), x)[0]
    cmp(out, [[(row < 0).sum(), row.sum(), [*row[row % 7 == 0], -1][0]] for row in rows])


def test_variant(module):
    i = np.arange(70)
    out = module.kernel("variants")[1, 70](Out(70, "f8"))[0]
    cmp(out, np.choose(i % 3, [1 - i, i / 4 + 4, i * 2**40 + 8]))


@pytest.mark.parametrize("width", [16, 32, 64])
def test_bit_functions(module, width):
    def expected(x, shift):
        digits = f"{x:0{width}b}"
        runs = [digits.lstrip("0"), digits.rstrip("0"), digits.lstrip("1")]
        rotated = int(digits[shift:] + digits[:shift], 2)
        swapped = int.from_bytes(x.to_bytes(width // 8, "big"), "little")
        lengths = [width - len(rest) for rest in runs]
        return [digits.count("1"), *lengths, 1 << x.bit_length() >> 1, rotated, swapped]

    rng, dtype = random.Random(0), f"u{width // 8}"
    values = [rng.getrandbits(width) >> rng.randrange(width) for _ in range(40)]
    values += [0, 2**width - 1, *((value << 9) % 2**width for value in values)]
    out = module.kernel(f"bits_{width}")[1, 82](Out((82, 7), dtype), np.array(values, dtype))[0]
    cmp(out, np.array([expected(x, i % width) for i, x in enumerate(values)], dtype))


@pytest.mark.parametrize("name", ["complex64", "complex128"])
def test_complex(module, name):
    """No bound is published. A power's error grows with its exponent, here to tens of ULPs."""
    given = np.random.default_rng(1).uniform(-2, 2, (2, 140)).view("c16").astype(name)
    a, b = given.astype("c16")
    out = module.kernel(name)[1, 70](Out((8, 70), name), given)[0]
    expected = [
        a * b,
        a / b,
        np.sqrt(a),
        np.exp(a),
        np.log(a),
        a**b,
        np.sin(a),
        abs(a) * b / abs(b),
    ]
    cmpWithinTolerance(abs(out / expected - 1), 0, atol=64 * float(np.finfo(name).eps))
