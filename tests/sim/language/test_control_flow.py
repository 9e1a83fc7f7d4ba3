"""Branches and loops that the lanes of a warp take differently."""

import numpy as np
import pytest

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

X = np.random.default_rng(0).integers(0, 10_000, 200, np.int32)
WORD = 2**32


def test_loops_of_different_lengths(module):
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    cmp(module.kernel("collatz")[5, 100](Out(500, "i4"))[0], [steps(n) for n in range(1, 501)])


def test_break_continue_and_return_in_nested_loops(module):
    def expected(x):
        total = 0
        for i in range(x % 11):
            for j in range(max(x % 7, 1)):
                if (x + i) % 3 == 0 or i * j > x % 17:
                    break
                total += i ^ j
                if total > 60:
                    return -total
        return total

    out = module.kernel("nested_loops")[1, X.size](Out(X.size, "i4"), X)[0]
    cmp(out, [expected(x) for x in X.tolist()])


def run_program(a, program):
    operations = [
        lambda a, b: (a + b, b),
        lambda a, b: (a - b, b),
        lambda a, b: (a * (b | 1), b),
        lambda a, b: (a // (b | 1), b),
        lambda a, b: (a, a % 1009),
        lambda a, b: (a ^ b << 7, b),
        lambda a, b: (~a, b),
        lambda a, b: (a, b + 12345),
        lambda a, b: (min(a, b) + 3, b),
        lambda a, b: (a, max(a, b) - 3),
        lambda a, b: (a, a.bit_count()),
        lambda a, b: (a << 5 | a >> 27, b),
        lambda a, b: (3 * a + 3, b ^ (3 * a + 3)),
        lambda a, b: (3 * a, b ^ 3 * a),
        lambda a, b: (a, b ^ a),
    ]
    b, at = 1, 0
    while at < len(program):
        code = program[at]
        if code < len(operations):
            a, b = operations[code](a, b)
        elif code == 15:
            at += a & 1
        elif code > 17:
            b = 7
        a, b = (a if code in (16, 17) else a + at) % WORD, b % WORD
        at += 1
    return a ^ b


def test_dense_switch(module):
    programs = np.random.default_rng(1).integers(0, 20, (96, 40), np.uint8)
    out = module.kernel("stack_machine")[1, 96](Out(96, "u4"), programs, 40)[0]
    cmp(out, [run_program(i, program) for i, program in enumerate(programs.tolist())])


def test_sparse_switch(module):
    cases = {-(2**40): 1, -1: 2, 0: 3, 1000: 4, 2**32: 5}
    x = np.int64([case + step for case in cases for step in (-1, 0, 1, 2**32)])
    out = module.kernel("sparse_switch")[1, x.size](Out(x.size, "i4"), x)[0]
    cmp(out, [cases.get(value, 0) for value in x.tolist()])


def test_irreducible_loop(module):
    def expected(value, x):
        start = 1 if x & 32 else 0
        for step in range(start, start + max(x % 23, 1)):
            value = value ^ value >> 3 if step % 2 else (3 * value + 1) % WORD
        return value

    out = module.kernel("two_entries")[1, X.size](Out(X.size, "u4"), X)[0]
    cmp(out, [expected(i, x) for i, x in enumerate(X.tolist())])


def test_switch_into_a_loop(module):
    cmp(module.kernel("duffs_device")[1, X.size](Out(X.size, "i4"), X)[0], X.cumsum())


def test_short_circuit(module):
    out = module.kernel("short_circuit")[1, 256](Out(256, bool), X, X.size)[0]
    cmp(out[: X.size], np.isin(X % 5, [1, 2, 3]))
    cmp(out[X.size :], True)


def test_destructors_run_on_every_way_out(module):
    cmp(module.kernel("destructors")[1, 40](Out(40, "i4"))[0], [1, 21, 231, 92931] * 10)
