"""The random tests of gputest.matrix, with its own kernels and with NumPy in their place."""

import re

import numpy as np
import pytest

import gputest
from gputest import ArgumentError, MismatchError, cmp, cmpWithinTolerance
from gputest.matrix import FcnTest, SpmvTest, Test


@pytest.fixture(autouse=True)
def _saves_nearby(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def product(a, b, x, post, slope=(1, 0)):
    if a.dtype.kind == "f":
        c = (a @ b + x) * (post[0] / 2 ** post[1])
        return np.where(c < 0, c * (slope[0] / 2 ** slope[1]), c)
    c = ((a.astype("i8") @ b + x) * post[0] >> post[1]).astype("i2")
    return np.where(c < 0, c.astype("i8") * slope[0] >> slope[1], c).astype("i2")


def sparse_product(row, col, data, m, k, nnz, b):
    c = np.zeros(m, b.dtype)
    np.add.at(c, row, data * b[col])
    return c


def recording(run):
    calls = []
    return calls, lambda *arguments: calls.append(arguments) or run(*arguments)


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
def test_the_dense_kernels_pass_their_own_tests(build, dtype):
    opts = {"dtype": dtype}
    for sizes in (19, 35, 33), (0, 3, 3), (3, 0, 3), (3, 3, 0):
        assert Test(seed=1).test_basic_size(*sizes, opts, 1, (-(2**63), 70))
        assert FcnTest(seed=1).test_basic_size(*sizes, opts, 0, (3, 9), (2**62 + 1, 127))
    assert FcnTest(seed=1).test_basic_randint(0, opts, [1, 0], [307, 10], 40)
    assert SpmvTest(seed=1).test_basic_randint(0, opts, (1, 0), 40)


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64"])
def test_the_sparse_kernel_passes_its_own_test(build, dtype):
    for sizes in (700, 90, 3000), (1, 1, 600), (5, 0, 0), (0, 5, 0):
        assert SpmvTest(seed=1).test_random_sparse(*sizes, {"dtype": dtype})


def test_a_grid_has_room_for_a_very_tall_matrix(gpu):
    assert Test(seed=1).test_basic_size(2**21, 2, 1)


def test_only_a_gpu_has_a_clock_rate(backend):
    megahertz = Test().get_freq()
    assert megahertz is None if backend == "cpu" else 300 < megahertz < 5000


def test_the_clock_is_in_megahertz(double):
    assert Test().get_freq() == 1410


def test_the_comparisons_are_the_packages():
    assert (Test().cmp, Test.cmpWithinTolerance) == (cmp, cmpWithinTolerance)


def test_pytest_does_not_collect_the_classes(pytester):
    pytester.makepyfile("from gputest.matrix import *\ndef test_it(): assert Test")
    run = pytester.runpytest_subprocess("-o", "python_classes=*Test*")
    run.assert_outcomes(passed=1)
    run.stdout.no_fnmatch_line("*cannot collect*")


def test_pytest_warns_of_a_subclass_that_it_cannot_collect(pytester):
    pytester.makepyfile("from gputest.matrix import *\nclass TestMine(FcnTest): pass")
    pytester.runpytest_subprocess().stdout.fnmatch_lines(["*cannot collect test class 'TestMine'*"])


@pytest.mark.parametrize("k", [1, 3, 100, 4096, 100_000])
def test_random_floats_get_a_tight_tolerance(k):
    def in_order(lanes, from_x):
        def run(a, b, x, post):
            terms = np.concatenate([x[:, None] * from_x, a[:, :, None] * b], axis=1)
            sums = (terms[:, i::lanes].cumsum(axis=1)[:, -1] for i in range(min(lanes, k + 1)))
            return sum(sums) + x * (1 - from_x)

        return run

    def in_tf32(a, b, x, post):
        a, b = (((side.view("u4") + 0x1000) & 0xFFFFE000).view("f4") for side in (a, b))
        return a @ b + x

    side = 6 if k > 5000 else 30
    for run in in_order(1, 0), in_order(1, 1), in_order(32, 0), product:
        assert Test(run, 0).test_basic_size(side, k, side, {"dtype": "f4"})
    for run in in_tf32, lambda a, b, x, post: a[:, 1:] @ b[1:] + x:
        with pytest.raises(MismatchError, match="more than rounding explains"):
            Test(run, 0, save_to="/dev/null").test_basic_size(side, k, side, {"dtype": "f4"})


def test_each_pe_gets_its_own_problem_padded_to_the_unit():
    calls, run = recording(product)
    Test(run, 0).test_basic_size(17, 32, 1, {"unit": 16}, PE=2, post_scale=[3, 4])
    assert len({a.tobytes() for a, *_ in calls}) == len(calls) == 3
    a, b, x, post = calls[0]
    assert (a.shape, b.shape, x.shape, post) == ((32, 32), (32, 16), (32, 16), (3, 4))


def test_integer_operands_cover_their_whole_range():
    calls, run = recording(product)
    Test(run, 0).test_basic_size(17, 32, 1, {"unit": 16})
    a, _, x, _ = calls[0]
    assert (a.dtype, a.min(), a.max()) == ("i2", -32768, 32767)
    assert (x.dtype, x.min(), x.max()) == ("i4", -(2**31), 2**31 - 1)


@pytest.mark.parametrize(
    ("unit", "max_dim", "sizes"), [(1, 3, {1, 2, 3}), (4, 9, {4, 8}), (4, 2, {4})]
)
def test_random_sizes_are_multiples_of_the_unit_up_to_max_dim(unit, max_dim, sizes):
    calls, run = recording(product)
    test = FcnTest(run, seed=0)
    for _ in range(20):
        test.test_basic_randint(0, {"unit": unit}, (1, 0), (307, 10), max_dim)
    assert {size for a, b, *_ in calls for size in a.shape + b.shape} == sizes
    assert calls[0][3:] == ((1, 0), (307, 10))


def test_the_printed_seed_repeats_a_failure():
    def failure(test):
        with pytest.raises(MismatchError) as caught:
            test.test_basic_randint(0, None, (1, 0), 30)
        return str(caught.value)

    def wrong(*arguments):
        return ~product(*arguments)

    test = Test(wrong)
    first, second = failure(test), failure(test)
    assert f"seed={test.seed}" in first
    assert f"seed={test.seed}" in second
    assert first.split("saved")[0] != second.split("saved")[0]
    for message in first, second:
        again = failure(Test(wrong, int(re.search(r"seed=(\d+)", message)[1])))
        assert again.split("saved")[0] == message.split("saved")[0]


def test_the_default_seed_is_random():
    assert Test().seed != Test().seed


def test_the_seed_is_on_a_kernel_error(cpu):
    kernel = gputest.compile("__global__ void k(short* a) { a[-1] = 0; }").kernel("k")
    with pytest.raises(gputest.KernelError, match=r"(?s)before the start.*seed=5") as caught:
        Test(lambda a, *_: kernel[1, 1](a), 5).test_basic_size(1, 1, 1)
    assert [(found.kind, found.offset) for found in caught.value.findings] == [
        ("out-of-bounds", -2)
    ]


def test_the_seed_is_on_any_other_error_of_run():
    with pytest.raises(ZeroDivisionError, match="seed=5"):
        Test(lambda *_: 1 / 0, 5).test_basic_size(1, 1, 1)


def in_32_bits(a, b, x, post, slope):
    return product(a[:, :0], b[:0], a.astype("i4") @ b + x, post, slope)


def wipes_its_input(a, b, x, post, slope):
    a[:] = x[:] = 0
    return product(a, b, x, post, slope)


@pytest.mark.parametrize(
    ("run", "dtype"),
    [
        (in_32_bits, "i2"),
        (wipes_its_input, "i2"),
        (lambda a, b, x, *scales: product(a, b, 0 * x, *scales), "f4"),
        (lambda a, b, x, post, slope: product(a, b, x, post), "i2"),
        (lambda a, b, x, post, slope: product(a, b, x, post), "f4"),
        (lambda *arguments: product(*arguments).T, "i2"),
        (lambda *arguments: product(*arguments).astype("f4"), "f8"),
        (lambda *arguments: product(*arguments).astype("f4").astype("f8"), "f8"),
    ],
)
def test_wrong_layers_fail(run, dtype):
    arguments = 9, 200, 7, {"dtype": dtype}, 0, (3, 20), (307, 10)
    assert FcnTest(product, 0).test_basic_size(*arguments)
    with pytest.raises(MismatchError, match="seed=0"):
        FcnTest(run, 0).test_basic_size(*arguments)


@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_wrong_sparse_products_fail(dtype):
    def keeps_one_of_a_repeat(row, col, data, m, k, nnz, b):
        dense = np.zeros((m, k), b.dtype)
        dense[row, col] = data
        return dense @ b

    def skips_empty_rows(row, *rest):
        c = sparse_product(row, *rest)
        return np.where(np.isin(np.arange(c.size), row), c, 1)

    assert SpmvTest(sparse_product, 0).test_random_sparse(4, 10_000, 100, {"dtype": dtype}, PE=3)
    for run in keeps_one_of_a_repeat, skips_empty_rows:
        with pytest.raises(MismatchError, match="m=4, k=10000, nnz=100"):
            SpmvTest(run, 0).test_random_sparse(4, 10_000, 100, {"dtype": dtype})


def test_fill_mod_fills_the_start_of_an_array_in_place():
    b = np.zeros((6, 1))
    assert SpmvTest().fillMod(b, 5) is b
    cmpWithinTolerance(b[:, 0], [1, 1.3, 0.99999, 1.30001, 0.99998, 0], atol=1e-12)


def test_fill_mod_wraps_at_max():
    wrapped = SpmvTest().fillMod(np.zeros(8, "f4")[::2], 4, Max=1.25)
    cmpWithinTolerance(wrapped, [1, 0.05, -0.25001, 0.05001], atol=1e-7)


def test_fill_mod_truncates_for_integers():
    cmp(SpmvTest().fillMod(np.zeros(4, "i4"), 4), [1, 1, 0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Test(5), "run must be a function"),
        (lambda: Test(seed=-1), "seed must be an integer"),
        (lambda: Test(save_to=1), "save_to must be"),
        (lambda: Test().test_basic_size(1, -1, 1), "k must be an integer from 0"),
        (lambda: Test().test_basic_size(1, 1, 1, PE=-1), "PE must be an integer from 0"),
        (lambda: Test().test_basic_size(1, 1, 1, {"dtyp": "f4"}), "may give dtype and unit"),
        (lambda: Test().test_basic_size(1, 1, 1, {"dtype": "i4"}), "must be int16 or float32"),
        (lambda: Test().test_basic_size(1, 1, 1, {"dtype": None}), "must be int16 or float32"),
        (lambda: Test().test_basic_size(1, 1, 1, {"dtype": "no"}), "must be int16 or float32"),
        (lambda: Test().test_basic_size(1, 1, 1, {"unit": 0}), "unit in opts must be"),
        (lambda: Test().test_basic_randint(0, None, (1, 0), 0), "max_dim must be"),
        (lambda: Test(lambda *_: None).test_basic_size(1, 1, 1), "must return C"),
        (lambda: FcnTest().test_basic_size(1, 1, 1, RELU_scale=1), "RELU_scale must be a pair"),
        (lambda: SpmvTest(sparse_product).test_basic_size(1, 1, 1), "Call test_random_sparse"),
        (lambda: SpmvTest().test_random_sparse(0, 1, 1), "nnz must be 0"),
        (lambda: SpmvTest().fillMod([0], 1), "writable NumPy array"),
        (lambda: SpmvTest().fillMod(np.zeros(2), 3), "size must be an integer from 0 to 2"),
        (lambda: SpmvTest().fillMod(np.zeros(2), 2, "1"), "Max must be a number"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ArgumentError, match=message):
        call()
