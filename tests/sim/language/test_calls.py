"""Calls that stay calls: recursion, function pointers, and what is passed in and out."""

import numpy as np
import pytest

from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")

X = np.random.default_rng(0).integers(0, 100_000, 128, np.int32)
OPERATIONS = np.array([X + 36, X - 36, np.maximum(X, 36), np.gcd(X, 36)])


def test_recursion_to_different_depths(module):
    out = module.kernel("recursion")[1, 66](Out(66, "i4"))[0]
    cmp(out, [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55] * 6)


def test_mutual_recursion(module):
    def female(n):
        return n - male(female(n - 1)) if n else 1

    def male(n):
        return n - female(male(n - 1)) if n else 0

    out = module.kernel("mutual_recursion")[1, 48](Out((24, 2), "i4"))[0]
    cmp(out, [[female(n % 8), male(n % 8)] for n in range(24)])


def test_pointers_into_the_callers_frames(module):
    x = (X // 10 ** (np.arange(X.size) % 5)).astype("i4")
    cmp(module.kernel("frames")[1, x.size](x)[0], [int(str(n)[::-1]) for n in x])


def test_barrier_in_a_recursive_function(module):
    cmp(module.kernel("barrier_in_recursion")[1, 128](Out(1, "i4"), X)[0], X.sum())


def test_padded_struct_by_value(module):
    mixed, i = module.dtype("Mixed"), np.arange(40)
    start = {"tag": -5, "weight": 1.25, "counts": [1, -2, 3], "point": (0.5, 8), "flag": True}
    changed, kept, _ = module.kernel("struct_by_value")[1, 40](
        Out(40, mixed), Out(40, mixed), start
    )
    cmp(changed["tag"], 5 - i)
    cmp(changed["weight"], 2.5)
    cmp(changed["counts"], 100 * np.eye(3, dtype=int)[i % 3] + [1, -2, 3])
    cmp(changed["point"].copy().view("f4"), [8, 0.5] * 40)
    cmp(changed["flag"], False)
    cmp(kept["tag"], i - 5)
    cmp(kept["counts"], [[1, -2, 3]] * 40)
    cmp(kept["weight"], 1.25)
    cmp(kept["point"].copy().view("f4"), [0.5, 8] * 40)
    cmp(kept["flag"], True)


def test_large_struct_by_value(module):
    data = np.zeros(40, module.dtype("Matrix"))
    data["cells"] = m = np.random.default_rng(1).integers(-9, 10, (40, 4, 4))
    cmp(module.kernel("large_struct")[1, 40](data)[0]["cells"], m @ m @ m)


def test_narrow_arguments_keep_their_sign(module):
    x = X - 50_000
    narrowed = sum(x.astype(to).astype(int) for to in ("i1", "u1", "i2", "u2", "i1"))
    out = module.kernel("narrow_arguments")[1, x.size](Out(x.size, "f8"), x)[0]
    cmp(out, narrowed + (x & 4 != 0) + 4097 * x - 0.5)


def test_variadic_function(module):
    i = np.arange(40)
    cmp(module.kernel("variadic")[1, 40](Out(40, "f8"))[0], np.where(i % 2, i / 2, i - 7.5))


def test_tables_of_function_pointers(module):
    out = module.kernel("tables")[1, X.size](Out((X.size, 2), "i4"), X)[0]
    cmp(out[:, 0], np.choose(X % 4, OPERATIONS))
    cmp(out[:, 1], np.choose(X % 4, OPERATIONS[::-1]))


def test_function_pointer_kept_between_kernels(module):
    for which, expected in enumerate(OPERATIONS):
        module.kernel("choose")[1, 1](which)
        cmp(module.kernel("call_chosen")[1, X.size](X)[0], expected)


def test_closures_and_pointers_to_members(module):
    cmp(module.kernel("closures")[1, X.size](X)[0], np.where(X % 2, X + 6, X * 9))
