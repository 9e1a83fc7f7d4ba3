"""Ready-made tests of matrix products, with the interface of Xilinx GEMX's test helpers."""

import os
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any

import numpy as np

from gputest import _devices, _harness
from gputest._compare import _cmp, _save
from gputest._errors import ArgumentError, MismatchError
from gputest._matrix import _gallery_kernels, _golden, _inputs
from gputest._matrix._golden import Array as _Array

__all__ = ["FcnTest", "SpmvTest", "Test"]

__tracebackhide__ = True

_Options = Mapping[str, object] | None
_DENSE_DTYPES = "int16", "float32", "float64"
_SPARSE_DTYPES = "float32", "int32", "float64"


def _random(rng: np.random.Generator, shape: Any, dtype: np.dtype[Any], span: Any) -> _Array:
    """Random values of the integer type `span`, with its two extremes made common."""
    ends = np.iinfo(span).min, np.iinfo(span).max
    if dtype.kind == "f":
        return np.asarray(rng.uniform(*ends, shape), dtype)
    values = rng.integers(*ends, shape, endpoint=True)
    return np.asarray(np.where(rng.random(shape) < 1 / 16, rng.choice(ends, shape), values), span)


def _random_factors(rng: np.random.Generator, size: int, dtype: np.dtype[Any]) -> _Array:
    """None is near zero, so that every product shows in its sum."""
    if dtype.kind != "f":
        values = _random(rng, size, dtype, np.int32)
        return np.asarray(np.where(values == 0, 1, values), dtype)
    return np.asarray(rng.uniform(2**30, 2**31, size) * rng.choice([-1, 1], size), dtype)


class _NotCollected:
    """Tells pytest to pass over this module's classes, but not a user's subclass."""

    def __get__(self, instance: object, owner: type) -> bool:
        if owner.__module__ != __name__:
            raise AttributeError("__test__")
        return False


class Test:
    """Tests of `C = ((A @ B + X) * scale) >> shift`. Each returns True or raises MismatchError.

    `run(A, B, X, post_scale)` returns C; by default, from gputest's own kernel. `seed` makes the
    random tests repeatable, and a failure prints it. A failure's matrices are saved in a new folder
    inside `save_to`, or else the test's artifacts or the temporary folder.
    """

    __test__ = _NotCollected()

    cmp = staticmethod(_cmp.cmp)
    cmpWithinTolerance = staticmethod(_cmp.cmpWithinTolerance)

    def __init__(
        self,
        run: Callable[..., object] | None = None,
        seed: int | None = None,
        *,
        save_to: str | os.PathLike[str] | None = None,
    ) -> None:
        if run is not None and not callable(run):
            raise ArgumentError(f"run must be a function that returns C, or None, not {run!r}")
        if save_to is not None:
            _save.check_folder(save_to)
        self.seed = secrets.randbits(32) if seed is None else _inputs.count("seed", seed, 0, 2**128)
        self._run = run
        self._save_to = save_to
        self._tests_begun = 0

    def multiply_and_cmp(
        self,
        C: object,
        A: object,
        B: object,
        X: object,
        m: int,
        n: int,
        post_scale: Sequence[int],
        pRelu_val: Sequence[int] = (1, 0),
    ) -> bool:
        """Compares C with the golden result, whose negative values `pRelu_val` scales again.

        If C is integers, each step wraps to 16 bits and the comparison is exact. If it is floats,
        the shifts divide, and each element is allowed the rounding that its own sum may have.
        """
        scales = _inputs.scale("post_scale", post_scale), _inputs.scale("pRelu_val", pRelu_val)
        c, a, b, x = _inputs.dense(C, A, B, X, m, n)
        return self._judge(c, _golden.dense(c, a, b, x, *scales), A=a, B=b, X=x)

    def test_basic_size(
        self,
        m: int,
        k: int,
        n: int,
        opts: _Options = None,
        PE: int = 0,
        post_scale: Sequence[int] = (1, 0),
    ) -> bool:
        """Tests PE + 1 random problems. `opts` may give a `dtype`, and a `unit` for the sizes."""
        run = self._run or _gallery_kernels.gemm
        return self._test_dense(run, (m, k, n), opts, PE, post_scale=post_scale)

    def test_basic_randint(
        self, PE: int, opts: _Options, post_scale: Sequence[int], max_dim: int
    ) -> bool:
        """Does `test_basic_size` with random sizes up to `max_dim`."""
        return self.test_basic_size(*self._random_sizes(opts, max_dim), opts, PE, post_scale)

    def get_freq(self) -> float | None:
        """The GPU's highest clock in MHz, or None on the cpu backend."""
        device = _devices.current()
        device.session()
        return device.hardware.kilohertz / 1000 or None

    def _judge(self, c: _Array, golden: _golden.Golden, **operands: _Array) -> bool:
        try:
            return _cmp.cmp_each_within(c, *golden)
        except MismatchError as error:
            parent = _harness.artifacts if self._save_to is None else self._save_to
            saved = _save.save_as_text(parent, **operands, C=c, golden=golden.values)
            error.args = (f"{error}\n{saved}",)
            raise

    def _random_sizes(self, opts: _Options, max_dim: int) -> tuple[int, int, int]:
        """Multiples of the unit, for the test that is about to begin."""
        unit = _inputs.options(opts, _DENSE_DTYPES).unit
        most = max(_inputs.count("max_dim", max_dim, 1) // unit, 1)
        rng = np.random.default_rng([self.seed + self._tests_begun, 1])
        m, k, n = (unit * int(units) for units in rng.integers(1, most, 3, endpoint=True))
        return m, k, n

    def _test_problems(
        self, PE: int, description: str, test: Callable[[np.random.Generator], object]
    ) -> bool:
        """Each test takes the next seed, so that any one can be repeated alone."""
        problems = _inputs.count("PE", PE) + 1
        seed = self.seed + self._tests_begun
        self._tests_begun += 1
        repeat = f"to repeat it, make the {type(self).__name__} with seed={seed}"
        if seed != self.seed:
            repeat += f" (this is test {self._tests_begun} from seed={self.seed})"
        rng = np.random.default_rng(seed)
        for problem in range(problems):
            with _with_note(
                f"in problem {problem + 1} of {problems}, with {description}\n{repeat}"
            ):
                test(rng)
        return True

    def _test_dense(
        self,
        run: Callable[..., object],
        sizes: tuple[int, int, int],
        opts: _Options,
        PE: int,
        **given: Sequence[int],
    ) -> bool:
        options = _inputs.options(opts, _DENSE_DTYPES)
        m, k, n = map(options.rounded, "mkn", sizes)
        scales = {name: _inputs.scale(name, value) for name, value in given.items()}

        def test(rng: np.random.Generator) -> None:
            a, b = (_random(rng, shape, options.dtype, np.int16) for shape in ((m, k), (k, n)))
            x = _random(rng, (m, n), options.dtype, np.int32)
            c = _result(run(a.copy(), b.copy(), x.copy(), *scales.values()), options.dtype, (m, n))
            self._judge(
                c, _golden.dense(c, a, b, x, *scales.values(), is_random=True), A=a, B=b, X=x
            )

        return self._test_problems(
            PE, _describe(m=m, k=k, n=n, dtype=options.dtype, **scales), test
        )


class FcnTest(Test):
    """Tests of a network's layer: a product as in `Test`, whose negative values are scaled again.

    Here `run` is `run(A, B, X, post_scale, RELU_scale)`.
    """

    def test_basic_size(
        self,
        m: int,
        k: int,
        n: int,
        opts: _Options = None,
        PE: int = 0,
        post_scale: Sequence[int] = (1, 0),
        RELU_scale: Sequence[int] = (1, 0),
    ) -> bool:
        """Tests PE + 1 random problems. `opts` may give a `dtype`, and a `unit` for the sizes."""
        run = self._run or _gallery_kernels.fcn
        return self._test_dense(
            run, (m, k, n), opts, PE, post_scale=post_scale, RELU_scale=RELU_scale
        )

    def test_basic_randint(  # type: ignore[override]
        self,
        PE: int,
        opts: _Options,
        post_scale: Sequence[int],
        RELU_scale: Sequence[int],
        max_dim: int,
    ) -> bool:
        """Does `test_basic_size` with random sizes up to `max_dim`."""
        sizes = self._random_sizes(opts, max_dim)
        return self.test_basic_size(*sizes, opts, PE, post_scale, RELU_scale)


class SpmvTest(Test):
    """Tests of `C = A @ B`, for a vector B and a sparse A with `data[i]` at `row[i], col[i]`.

    Here `run` is `run(row, col, data, m, k, nnz, B)`. The entries come in any order.
    """

    def multiply_and_cmp_spmv(
        self, row: object, col: object, data: object, m: int, k: int, nnz: int, B: object, C: object
    ) -> bool:
        """Compares C with the golden result, in which repeated entries add up."""
        c, row, col, data, b = _inputs.sparse(row, col, data, m, k, nnz, B, C)
        golden = _golden.sparse(c, row, col, data, b)
        return self._judge(c, golden, row=row, col=col, data=data, B=b)

    def test_random_sparse(
        self, m: int, k: int, nnz: int, opts: _Options = None, PE: int = 0
    ) -> bool:
        """Tests PE + 1 random m x k matrices, with empty rows, uneven rows and repeated entries."""
        options = _inputs.options(opts, _SPARSE_DTYPES)
        m, k, nnz = options.rounded("m", m), options.rounded("k", k), _inputs.count("nnz", nnz)
        if nnz and not m * k:
            raise ArgumentError(f"a {m} x {k} matrix has no room for entries, so nnz must be 0")
        run, dtype = self._run or _gallery_kernels.spmv, options.dtype

        def check(row: _Array, col: _Array, data: _Array, b: _Array) -> _Array | None:
            returned = run(row.copy(), col.copy(), data.copy(), m, k, nnz, b.copy())
            c = _result(returned, dtype, (m,), (m, 1)).reshape(m)
            golden = _golden.sparse(c, row, col, data, b)
            self._judge(c, golden, row=row, col=col, data=data, B=b)
            return golden.allowance

        def test(rng: np.random.Generator) -> None:
            row, col = _random_positions(rng, m, k, nnz)
            data, b = (_random_factors(rng, size, dtype) for size in (nnz, k))
            allowance = check(row, col, data, b)
            if allowance is not None and (abs(data * b[col]) <= 2 * allowance[row]).any():
                # Rounding could hide an entry of so long a row. Sums of 1 and -1 are exact.
                check(row, col, np.sign(data), np.sign(b))

        return self._test_problems(PE, _describe(m=m, k=k, nnz=nnz, dtype=dtype), test)

    @staticmethod
    def fillMod(B: _Array, size: int, Max: float = 32764) -> _Array:
        """Fills B's first `size` elements with a zigzag that slowly widens, and returns B."""
        if not isinstance(B, np.ndarray) or not B.flags.writeable or B.dtype.kind not in "iuf":
            raise ArgumentError("fillMod fills B in place: pass a writable NumPy array of numbers")
        if not isinstance(Max, Real) or not Max > 0:
            raise ArgumentError(f"Max must be a number above 0, not {Max!r}")
        values = np.empty(_inputs.count("size", size, most=B.size))
        value, step, sign, most = 1.0, 0.3, 1, float(Max)
        for i in range(size):
            values[i] = value
            value += sign * step
            step += 1e-5
            sign = -sign
            if value > most:
                value -= most
        B.flat[:size] = values
        return B

    def _test_dense(self, run: Callable[..., object], *more: Any, **scales: Any) -> bool:
        if self._run:
            raise ArgumentError(
                "this test is of dense matrices, which the run of an SpmvTest does not take. Call "
                "test_random_sparse"
            )
        return super()._test_dense(run, *more, **scales)


def _random_positions(rng: np.random.Generator, m: int, k: int, nnz: int) -> tuple[_Array, _Array]:
    """A quarter of the rows stay empty, and a tenth of the entries repeat a position."""
    rows = rng.permutation(m)[: max(3 * m // 4, 1)]
    row, col = rows[(rng.random(nnz) ** 2 * rows.size).astype(int)], rng.integers(k or 1, size=nnz)
    repeats = min(-(-nnz // 10), nnz // 2)
    row[nnz - repeats :], col[nnz - repeats :] = row[:repeats], col[:repeats]
    return row.astype(np.int32), col.astype(np.int32)


def _result(returned: object, dtype: np.dtype[Any], *shapes: tuple[int, ...]) -> _Array:
    if returned is None:
        raise ArgumentError("run returned None. It must return C")
    c = _inputs.numbers("what run returned", returned)
    if c.shape not in shapes or c.dtype.name != dtype.name:
        raise MismatchError(
            f"run returned {c.dtype.name} of shape {c.shape}, but C is {dtype} of shape {shapes[0]}"
        )
    return c


def _describe(**values: object) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items())


@contextmanager
def _with_note(context: str) -> Iterator[None]:
    """Adds to the message of a failure, or else notes it on whatever `run` raised."""
    try:
        yield
    except AssertionError as error:
        error.args = (f"{error}\n{context}".lstrip(),)
        raise
    except Exception as error:
        error.add_note(context)
        raise
