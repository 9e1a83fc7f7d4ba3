"""What multiply_and_cmp and multiply_and_cmp_spmv accept. No kernel runs here."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gputest import ArgumentError, MismatchError
from gputest.matrix import SpmvTest


@pytest.fixture(scope="module")
def test(tmp_path_factory):
    return SpmvTest(save_to=tmp_path_factory.mktemp("mismatches"))


def wrap(value, bits=16):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def scales():
    return st.tuples(st.integers(-999, 999) | st.integers(-(2**63), 2**63 - 1), st.integers(0, 127))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.data(), st.sampled_from(["i2", "u1", "i4", "i8", "u8"]), scales(), scales())
def test_integers_follow_the_formula_exactly(test, data, dtype, post, slope):
    m, k, n = data.draw(st.tuples(st.integers(1, 3), st.integers(0, 4), st.integers(1, 3)))
    a, b = data.draw(arrays(dtype, (m, k))), data.draw(arrays(dtype, (k, n)))
    x = data.draw(arrays("i4", (m, n)))
    c = np.zeros((m, n), "i2")
    for i, j in np.ndindex(m, n):
        total = sum(int(a[i, p]) * int(b[p, j]) for p in range(k)) + int(x[i, j])
        value = wrap(total * post[0] >> post[1])
        c[i, j] = wrap(value * slope[0] >> slope[1]) if value < 0 else value
    assert test.multiply_and_cmp(c, a, b, x, m, n, post, slope)
    c[-1, -1] ^= 1
    with pytest.raises(MismatchError) as caught:
        test.multiply_and_cmp(c, a, b, x, m, n, post, slope)
    assert (caught.value.count, caught.value.first) == (1, (m - 1, n - 1))


def test_the_rectifiers_product_is_wide(test):
    assert test.multiply_and_cmp([[-5997]], [[-200]], [[100]], [[0]], 1, 1, (1, 0), [307, 10])
    assert test.multiply_and_cmp([[-5997]], [[-200.0]], [[100]], [[0.0]], 1, 1, (1, 0), (307, 10))


def test_floats_divide_and_do_not_wrap(test):
    a, b, x = np.float32([[300], [-300]]), np.float32([[1001]]), np.float32([[1], [0]])
    c = np.float32([[300301 * 3 / 4], [-300300 * 3 / 4 * 307 / 1024]])
    assert test.multiply_and_cmp(c, a, b, x, 2, 1, (3, 2), (307, 10))
    with pytest.raises(MismatchError, match="2 of 2 elements"):
        test.multiply_and_cmp(np.floor(c) - 1, a, b, x, 2, 1, (3, 2), (307, 10))


def operands(kind, k, dtype):
    a, b = np.random.default_rng(k).uniform(-1, 1, (2, 6, k))
    if kind == "positive":
        a, b = abs(a), abs(b)
    elif kind == "far apart":
        a = a * 10.0 ** np.arange(-12, 12, 4)[:, None]
    elif kind != "random":
        i = np.arange(k)
        signs = {"equal": i >= 0, "step": i < k / 2, "alternating": i % 2}[kind]
        a, b = abs(a[:, :1]) * np.where(signs, 1, -1.01), abs(b[:, :1]) * np.ones(k)
    return a.astype(dtype), b.T.astype(dtype)


def sums_in_several_orders(a, b):
    products = a[:, :, None] * b
    yield products.cumsum(axis=1)[:, -1]
    yield products[:, ::-1].cumsum(axis=1)[:, -1]
    yield sum(products[:, lane::32].cumsum(axis=1)[:, -1] for lane in range(min(32, b.shape[0])))
    yield a @ b


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("k", [1, 2, 33, 1000, 30_000])
@pytest.mark.parametrize(
    "kind", ["random", "positive", "far apart", "equal", "step", "alternating"]
)
def test_rounding_is_no_alarm(test, kind, k, dtype):
    a, b = operands(kind, k, dtype)
    x = np.zeros((6, 6), dtype)
    for c in sums_in_several_orders(a, b):
        c = c * 3 / 16
        assert test.multiply_and_cmp(np.where(c < 0, c * 5, c), a, b, x, 6, 6, (3, 4), (5, 0))


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("k", [1, 33, 1000, 10_000])
def test_a_lost_term_or_lost_precision_is_found(test, k, scale):
    a, b = operands("random", k, "f4")
    a, x = a * scale, np.zeros((6, 6), "f4")
    coarse = (b.view("u4") & 0xFFFF0000).view("f4")
    for c in a[:, :-1] @ b[:-1], a @ coarse, x:
        with pytest.raises(MismatchError, match="more than rounding explains"):
            test.multiply_and_cmp(c, a, b, x, 6, 6, (1, 0))


def test_a_large_row_does_not_hide_a_small_ones_error(test):
    a, b = operands("far apart", 50, "f4")
    c = a @ b
    c[0, 2] *= 1.01
    with pytest.raises(MismatchError) as caught:
        test.multiply_and_cmp(c, a, b, np.zeros_like(c), 6, 6, (1, 0))
    assert (caught.value.count, caught.value.first) == (1, (0, 2))


def test_half_precision_is_summed_in_single(test):
    a, b = operands("positive", 3000, "f2")
    x = np.zeros((6, 6), "f2")
    assert test.multiply_and_cmp((a.astype("f4") @ b).astype("f2"), a, b, x, 6, 6, (1, 0))
    with pytest.raises(MismatchError, match="more than rounding explains"):
        test.multiply_and_cmp(next(sums_in_several_orders(a, b)), a, b, x, 6, 6, (1, 0))


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_match_only_themselves(test, special):
    a, one, x = np.float32([[special], [2]]), np.float32([[1]]), np.zeros((2, 1), "f4")
    assert test.multiply_and_cmp(a, a, one, x, 2, 1, (1, 0))
    assert test.multiply_and_cmp_spmv([0, 1], [0, 0], a, 2, 1, 2, one, a)
    for wrong in [[3e38], [2]], [[special], [special]]:
        with pytest.raises(MismatchError, match="1 of 2"):
            test.multiply_and_cmp(np.float32(wrong), a, one, x, 2, 1, (1, 0))
        with pytest.raises(MismatchError, match="1 of 2"):
            test.multiply_and_cmp_spmv([0, 1], [0, 0], a, 2, 1, 2, one, np.float32(wrong))


@pytest.mark.parametrize("dtype", ["i2", "f4"])
def test_a_mismatch_saves_everything_as_text(tmp_path, dtype):
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 110, 110)).astype(dtype)
    x = np.ones((110, 110), dtype)
    folders = set()
    for _ in range(2):
        with pytest.raises(MismatchError, match="transposed") as caught:
            SpmvTest(save_to=tmp_path).multiply_and_cmp((a @ b + x).T, a, b, x, 110, 110, (1, 0))
        folders.add(Path(re.search(r"golden\.txt in (.*)", str(caught.value))[1]))
    assert folders == set(tmp_path.iterdir())
    saved = {path.stem: np.loadtxt(path) for path in folders.pop().iterdir()}
    expected = {"A": a, "B": b, "X": x, "C": (a @ b + x).T, "golden": a @ b + x}
    np.testing.assert_equal(saved, expected)
    assert len(folders) == 1


def test_a_failed_save_does_not_hide_the_mismatch(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(MismatchError, match="could not save"):
        SpmvTest(save_to=tmp_path / "file").multiply_and_cmp(
            [[1]], [[2]], [[3]], [[4]], 1, 1, (1, 0)
        )


DENSE = {
    "C": np.zeros((2, 4), "i2"),
    "A": np.zeros((2, 3), "i2"),
    "B": np.zeros((3, 4), "i2"),
    "X": np.zeros((2, 4), "i4"),
    "m": 2,
    "n": 4,
    "post_scale": (1, 0),
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"A": np.zeros(6)}, r"A has shape \(6,\), but must have \(2, k\)"),
        ({"B": np.zeros((4, 3))}, r"B has shape \(4, 3\), but must have \(3, 4\)"),
        ({"X": np.zeros(4)}, r"X has shape \(4,\)"),
        ({"C": np.zeros((4, 2))}, r"C has shape \(4, 2\)"),
        ({"m": 1}, r"A has shape \(2, 3\), but must have \(1, 3\)"),
        ({"n": 4.0}, "n must be an integer"),
        ({"A": np.full((2, 3), 0.5)}, "C is int16, so A must hold integers"),
        ({"X": np.full((2, 4), np.inf)}, "so X must hold integers"),
        ({"B": np.zeros((3, 4), complex)}, "B must hold NumPy's integers or floats"),
        ({"C": None}, "^C .*NoneType"),
        ({"post_scale": 1}, "post_scale must be a pair of integers"),
        ({"post_scale": (0.5, 0)}, "post_scale must be a pair of integers"),
        ({"pRelu_val": (1, -1)}, "the shift in pRelu_val must be an integer from 0"),
    ],
)
def test_bad_dense_input_is_named(test, change, message):
    with pytest.raises(ArgumentError, match=message):
        test.multiply_and_cmp(**DENSE | change)


SPARSE = {
    "row": [2, 0, 2],
    "col": [1, 0, 1],
    "data": [3, 4, 5],
    "m": 4,
    "k": 2,
    "nnz": 3,
    "B": [10, 100],
    "C": [40, 0, 800, 0],
}


@pytest.mark.parametrize("dtype", ["i4", "f4"])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_repeated_entries_add_up(test, dtype, shape):
    def vector(values):
        return np.array(values, dtype).reshape(shape)

    problem = SPARSE | {"B": vector(SPARSE["B"]), "data": np.float32(SPARSE["data"])}
    assert test.multiply_and_cmp_spmv(**problem | {"C": vector(SPARSE["C"])})
    for wrong in [40, 0, 500, 0], [40, 0, 800, 1e-30 if dtype == "f4" else 1]:
        with pytest.raises(MismatchError, match=r"(?s)1 of 4.*row\.txt, col\.txt, data\.txt"):
            test.multiply_and_cmp_spmv(**problem | {"C": vector(wrong)})


def test_sparse_integers_wrap_only_at_their_own_width(test):
    big = np.int32([2**31 - 1])
    problem = [0], [0], np.int32([2**20 + 3]), 1, 1, 1, big
    product = (2**20 + 3) * (2**31 - 1)
    assert test.multiply_and_cmp_spmv(*problem, np.int32([wrap(product, 32)]))
    assert test.multiply_and_cmp_spmv(*problem, np.int64([product]))
    for wrong in np.int64([wrap(product, 32)]), np.int16([wrap(product)]):
        with pytest.raises(MismatchError, match="1 of 1"):
            test.multiply_and_cmp_spmv(*problem, wrong)


def test_a_sparse_matrix_may_be_empty(test):
    for dtype in "i4", "f4":
        assert test.multiply_and_cmp_spmv([], [], [], 2, 0, 0, [], np.zeros(2, dtype))
        assert test.multiply_and_cmp_spmv([], [], [], 0, 1, 0, [1], np.zeros(0, dtype))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"row": [2, 4, 0]}, r"row\[1\] is 4, which is out of range.* below m, which is 4"),
        ({"col": [0, 0, -1]}, r"col\[2\] is -1, which is out of range"),
        ({"col": [0, 0, 0.5]}, "col holds indices"),
        ({"nnz": 2}, r"row has shape \(3,\).* since nnz is 2"),
        ({"data": [1, 2]}, "data has shape"),
        ({"B": [1, 2, 3]}, "B has shape .* since k is 2"),
        ({"C": np.zeros((1, 4))}, "C has shape .* since m is 4"),
        ({"m": -1}, "m must be an integer from 0"),
        ({"data": [1, 2, 0.5]}, "so data must hold integers"),
    ],
)
def test_bad_sparse_input_is_named(test, change, message):
    with pytest.raises(ArgumentError, match=message):
        test.multiply_and_cmp_spmv(**SPARSE | change)


def long_row(kind, k):
    rng = np.random.default_rng(k)
    values = {
        "random": lambda: rng.normal(size=k),
        "positive": lambda: rng.random(k),
        "ones": lambda: np.ones(k),
        "equal": lambda: np.full(k, 0.1),
        "nearly equal": lambda: 0.1 + 1e-6 * rng.random(k),
        "few values": lambda: rng.choice(rng.normal(size=9), k),
        "step": lambda: np.where(np.arange(k) < k / 2, 0.3, -0.303),
        "one large": lambda: np.append(1e4, 4e-4 * rng.random(k - 1)),
        "far apart": lambda: np.exp(5 * rng.normal(size=k)),
        "harmonic": lambda: 1 / np.arange(1, k + 1),
    }[kind]()
    return np.float32(values)


def check_row(test, data, total):
    zeros = np.zeros(data.size, int)
    one = np.ones(1, data.dtype)
    return test.multiply_and_cmp_spmv(zeros, zeros, data, 1, 1, data.size, one, one * total)


@pytest.mark.parametrize("k", [320, 3200, 96_000])
@pytest.mark.parametrize(
    "kind",
    [
        *("random", "positive", "ones", "equal", "nearly equal", "few values", "step"),
        *("one large", "far apart", "harmonic"),
    ],
)
def test_a_long_row_may_be_summed_in_any_order(test, kind, k):
    data = long_row(kind, k)
    for order in data, data[::-1], np.sort(data), np.sort(data)[::-1]:
        tiles = order.reshape(-1, 32)
        for terms in order, tiles.sum(axis=1), tiles.cumsum(axis=0)[-1]:
            assert check_row(test, data, terms.cumsum()[-1])


@pytest.mark.parametrize(("kind", "k"), [("random", 30_000), ("positive", 10_000), ("ones", 10**6)])
def test_a_long_row_that_lacks_a_typical_entry_fails(test, kind, k):
    data = long_row(kind, k)
    with pytest.raises(MismatchError, match="more than rounding explains"):
        check_row(test, data, np.float32(data.sum(dtype=float) - np.median(abs(data))))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32"])
@pytest.mark.parametrize("nnz", [1000, 20_000, 300_000])
def test_random_rows_of_any_length_notice_any_lost_entry(nnz, dtype, tmp_path):
    def summing(loses_least):
        def run(row, col, data, m, k, nnz, b):
            products, sums = data * b[col], np.zeros(m, dtype)
            products[abs(products).argmin()] *= not loses_least
            order = products.argsort()
            np.add.at(sums, row[order], products[order])
            return sums

        return SpmvTest(run, seed=nnz, save_to=tmp_path)

    assert summing(False).test_random_sparse(2, 500, nnz, {"dtype": dtype})
    with pytest.raises(MismatchError, match="1 of 2"):
        summing(True).test_random_sparse(2, 500, nnz, {"dtype": dtype})


@pytest.mark.parametrize(
    "dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
)
def test_narrow_floats_are_summed_in_single(test, dtype):
    a, b = operands("random", 100, dtype)
    x = np.zeros((6, 6), dtype)
    c = a.astype("f4") @ b.astype("f4")
    assert test.multiply_and_cmp(c.astype(dtype), a, b, x, 6, 6, (1, 0))
    with pytest.raises(MismatchError, match="more than rounding explains"):
        test.multiply_and_cmp((1.5 * c).astype(dtype), a, b, x, 6, 6, (1, 0))
