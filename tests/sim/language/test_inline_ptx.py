"""PTX as people write it, with syntax that the compiler itself never emits."""

import numpy as np
import pytest

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

X = np.random.default_rng(0).integers(0, 10_000, 64, np.uint32)


def test_labels_are_local_to_their_scope(module):
    cmp(module.kernel("labels")[1, 64](X)[0], np.gcd(X, 360) + 1000 * np.gcd(X, 77))


def test_inner_registers_shadow_outer_ones(module):
    cmp(module.kernel("nested_scopes")[1, 64](X)[0], (X + 1) * 8 + X * 16 + 5)


def test_predicated_instructions(module):
    out = module.kernel("predicated")[1, 80](Out(80, "u4"), X, 64)[0]
    cmp(out[:64], np.where(X % 2, X, np.where(X < 5000, X + 100_000, X // 2) + 1))
    cmp(out[64:], 2**32 - 8)


def test_vector_registers(module):
    x = X.astype("f4").reshape(16, 4)
    cmp(module.kernel("vector_registers")[1, 16](x)[0], x[:, ::-1] * [1, 2, 1, 1])


def test_packing_with_mov(module):
    parts = X.astype("u2").reshape(16, 4)
    out = module.kernel("pack_and_unpack")[1, 16](parts.view("u8"))[0]
    cmp(out.view("u2"), parts[:, [2, 3, 1, 0]])


def test_carry_chain(module):
    a, b = np.random.default_rng(1).choice(np.uint32([0, 1, 2**31, 2**32 - 1]), (2, 64, 4))

    def numbers(rows):
        return [int.from_bytes(row.tobytes(), "little") for row in rows]

    expected = [(x + y) % 2**128 for x, y in zip(numbers(a), numbers(b), strict=True)]
    assert numbers(module.kernel("carry_chain")[1, 64](a, b)[0]) == expected


def test_shuffle_sets_a_predicate(module):
    x = X.reshape(2, 32)
    cmp(module.kernel("shuffle_with_predicate")[1, 64](x)[0], x.cumsum(1))


def test_variables_declared_in_a_scope(module):
    cmp(module.kernel("own_variables")[1, 64](X)[0], X + X[63])


def test_jump_table(module):
    cmp(module.kernel("jump_table")[1, 64](X)[0], np.choose(X % 3, [2 * X + 20, 2 * X, 32]))
