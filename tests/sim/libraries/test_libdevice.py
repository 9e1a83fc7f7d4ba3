"""libdevice's maths, within the bounds in the CUDA C++ Programming Guide's tables.

Those count from the correctly rounded result, so each reference works in a wider type: NumPy's long
double for elementary functions, and mpmath where SciPy's own error would show."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from gputest import Out, cmp, cmpWithinTolerance

pytestmark = [pytest.mark.usefixtures("build"), pytest.mark.parametrize("code", ["f4", "f8"])]

PI = 4 * np.arctan(np.longdouble(1))


def specials(code):
    kind = np.finfo(code)
    sizes = [0, kind.smallest_subnormal, kind.tiny, 0.5, 1, 2, 2.5, 3, kind.max, np.inf]
    return np.array([*sizes, *np.negative(sizes), np.nan], code)


def anything(code, count=1):
    """Arguments of every size, then every combination of special values."""
    rng, kind = np.random.default_rng(0), np.finfo(code)
    shape = (count, 200)
    exponents = rng.integers(kind.minexp - kind.nmant, kind.maxexp, shape)
    ordinary = [rng.uniform(-size, size, shape) for size in (1, 10, 120, 800, 3e5, 1e10)]
    ordinary.append(np.ldexp(rng.uniform(-1, 1, shape), exponents))
    edges = specials(code) if count < 3 else np.array([0, -1, np.inf, np.nan], code)
    combined = np.transpose(list(itertools.product(edges, repeat=count)))
    return np.concatenate([*ordinary, combined], 1).astype(code)


def apply(module, name, arguments):
    size = len(arguments[0])
    rows = np.ones((-(-size // 128) * 128, 4), arguments[0].dtype)
    rows[:size, : len(arguments)] = np.transpose(arguments)
    kernel = module.kernel(f"{name}_f{rows.itemsize}")
    return kernel[len(rows) // 128, 128](Out(len(rows), rows.dtype), rows)[0][:size]


def rounded(reference, arguments, wide=np.longdouble):
    with np.errstate(all="ignore"):
        return reference(*(a.astype(wide) for a in arguments)).astype(arguments[0].dtype)


def sinpi(x):
    nearest = np.rint(x)
    return np.sin(PI * (x - nearest)) * (1 - 2 * (nearest % 2))


def cospi(x):
    return sinpi(0.5 - np.abs(x) % 2)


def norm(*parts):
    return np.hypot.reduce(parts)


def round_half_away(x):
    return np.copysign(np.trunc(np.abs(x)) + (np.abs(x) % 1 >= 0.5), x)


def remainder(x, y):
    defined = np.isfinite(x) & (y != 0)
    return np.vectorize(math.remainder)(np.where(defined, x, np.nan).astype("f8"), y.astype("f8"))


def logb(x):
    return np.where(np.isfinite(x) & (x != 0), np.frexp(x)[1] - 1, np.log(np.abs(x)))


# The reference, its number of arguments, and the ULPs allowed for float and for double.
ELEMENTARY = {
    "rsqrt": (lambda x: 1 / np.sqrt(x), 1, 2, 1),
    "cbrt": (np.cbrt, 1, 1, 1),
    "rcbrt": (lambda x: 1 / np.cbrt(x), 1, 1, 1),
    "exp": (np.exp, 1, 2, 1),
    "exp2": (np.exp2, 1, 2, 1),
    "exp10": (lambda x: 10**x, 1, 2, 1),
    "expm1": (np.expm1, 1, 1, 1),
    "log": (np.log, 1, 1, 1),
    "log2": (np.log2, 1, 1, 1),
    "log10": (np.log10, 1, 2, 1),
    "log1p": (np.log1p, 1, 1, 1),
    "sin": (np.sin, 1, 2, 2),
    "cos": (np.cos, 1, 2, 2),
    "tan": (np.tan, 1, 4, 2),
    "sincos_sin": (np.sin, 1, 2, 2),
    "sincos_cos": (np.cos, 1, 2, 2),
    "sinpi": (sinpi, 1, 1, 2),
    "cospi": (cospi, 1, 1, 2),
    "sincospi_sin": (sinpi, 1, 1, 2),
    "sincospi_cos": (cospi, 1, 1, 2),
    "asin": (np.arcsin, 1, 2, 2),
    "acos": (np.arccos, 1, 2, 2),
    "atan": (np.arctan, 1, 2, 2),
    "sinh": (np.sinh, 1, 3, 2),
    "cosh": (np.cosh, 1, 2, 1),
    "tanh": (np.tanh, 1, 2, 1),
    "asinh": (np.arcsinh, 1, 3, 3),
    "acosh": (np.arccosh, 1, 4, 3),
    "atanh": (np.arctanh, 1, 3, 2),
    "atan2": (np.arctan2, 2, 3, 2),
    "pow": (np.power, 2, 4, 2),
    "hypot": (norm, 2, 3, 2),
    "rhypot": (lambda *parts: 1 / norm(*parts), 2, 2, 1),
    "norm3d": (norm, 3, 3, 2),
    "rnorm3d": (lambda *parts: 1 / norm(*parts), 3, 2, 1),
    "norm4d": (norm, 4, 3, 2),
    "rnorm4d": (lambda *parts: 1 / norm(*parts), 4, 2, 1),
}

EXACT = {
    "sqrt": (np.sqrt, 1),
    "fabs": (np.abs, 1),
    "trunc": (np.trunc, 1),
    "round": (round_half_away, 1),
    "rint": (np.rint, 1),
    "nearbyint": (np.rint, 1),
    "ceil": (np.ceil, 1),
    "floor": (np.floor, 1),
    "logb": (logb, 1),
    "frexp": (lambda x: np.frexp(x)[0], 1),
    "modf": (lambda x: np.modf(x)[0], 1),
    "modf_whole": (np.trunc, 1),
    "fmod": (np.fmod, 2),
    "remainder": (remainder, 2),
    "remquo": (remainder, 2),
    "fdim": (lambda x, y: np.where(x <= y, 0, x - y), 2),
    "copysign": (np.copysign, 2),
    "nextafter": (np.nextafter, 2),
}


@pytest.mark.parametrize("name", ELEMENTARY)
def test_an_elementary_function_is_within_its_bound(module, code, name):
    reference, count, *ulps = ELEMENTARY[name]
    arguments = anything(code, count)
    actual, expected = apply(module, name, arguments), rounded(reference, arguments)
    if name == "hypot":
        # A GPU's hypot(DBL_MAX, 1) is infinity, which is one ULP high, and so within the bound.
        largest = np.finfo(code).max
        actual[(expected == largest) & (actual == np.inf)] = largest
    cmpWithinTolerance(actual, expected, ulps=ulps[code == "f8"], equal_nan=True)


@pytest.mark.parametrize("name", EXACT)
def test_an_exact_function_matches_numpy_even_in_the_sign_of_zero(module, code, name):
    reference, count = EXACT[name]
    arguments = anything(code, count)
    actual, expected = apply(module, name, arguments), rounded(reference, arguments, code)
    cmp(actual, expected, equal_nan=True)
    cmp(np.signbit(actual[expected == 0]), np.signbit(expected[expected == 0]))


@pytest.mark.parametrize("name", ["fmin", "fmax"])
def test_nan_loses_a_comparison(module, code, name):
    arguments = anything(code, 2)
    cmp(apply(module, name, arguments), getattr(np, name)(*arguments), equal_nan=True)


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("lrint", np.rint),
        ("llrint", np.rint),
        ("lround", round_half_away),
        ("llround", round_half_away),
        ("ilogb", logb),
        ("frexp_exponent", lambda x: logb(x) + 1),
    ],
)
def test_integer_result(module, code, name, reference):
    x = anything(code)[0]
    x = x[(np.abs(x) < 2.0**62) & (x != 0)]
    cmp(apply(module, name, [x]), reference(x))


@pytest.mark.parametrize("name", ["ldexp", "scalbn"])
def test_scaling(module, code, name):
    x, limit = anything(code)[0], np.finfo(code).maxexp * 5 // 4
    exponents = np.random.default_rng(1).integers(-limit, limit, x.size)
    expected = rounded(lambda x: np.ldexp(x, exponents), [x])
    cmp(apply(module, name, [x, exponents.astype(code)]), expected, equal_nan=True)


def test_fma_gives_a_products_rounding_error(module, code):
    x, y = np.random.default_rng(2).uniform(-10, 10, (2, 256)).astype(code)
    exact = np.vectorize(lambda value: Fraction(float(value)), "O")
    cmp(apply(module, "fma", [x, y, -x * y]), (exact(x) * exact(y) - exact(x * y)).astype("f8"))


def test_remquo_gives_the_quotients_low_bits(module, code):
    x, y = np.random.default_rng(3).uniform(-1, 1, (2, 256)).astype(code)
    x *= 1000
    cmp(apply(module, "remquo_quotient", [x, y]), np.fmod(np.rint(x.astype("f8") / y), 8))


def inverse(mp, function, value, estimate):
    return mp.findroot(lambda t: mp.log(function(t) / value), (estimate, estimate * (1 + 1e-9)))


# SciPy's name, the same in mpmath, the range tested, and the ULPs allowed for float and double.
SPECIAL = {
    "erf": ("erf", lambda mp, x, _: mp.erf(x), (-5, 5), 2, 2),
    "erfc": ("erfc", lambda mp, x, _: mp.erfc(x), (-4, 9), 4, 5),
    "erfcx": ("erfcx", lambda mp, x, _: mp.exp(x * x) * mp.erfc(x), (-9, 60), 4, 4),
    "erfinv": ("erfinv", lambda mp, x, near: inverse(mp, mp.erf, x, near), (-1, 1), 2, 5),
    "erfcinv": ("erfcinv", lambda mp, x, near: inverse(mp, mp.erfc, x, near), (0, 2), 4, 6),
    "normcdf": ("ndtr", lambda mp, x, _: mp.ncdf(x), (-12, 6), 5, 5),
    "normcdfinv": ("ndtri", lambda mp, x, near: inverse(mp, mp.ncdf, x, near), (0, 1), 5, 8),
    "lgamma": ("gammaln", lambda mp, x, _: mp.loggamma(x).real, (-2, 40), 6, 4),
    "tgamma": ("gamma", lambda mp, x, _: mp.gamma(x), (-20, 30), 5, 10),
    "j0": ("j0", lambda mp, x, _: mp.besselj(0, x), (-8, 8), 9, 7),
    "j1": ("j1", lambda mp, x, _: mp.besselj(1, x), (-8, 8), 9, 7),
    "y0": ("y0", lambda mp, x, _: mp.bessely(0, x), (0, 8), 9, 7),
    "y1": ("y1", lambda mp, x, _: mp.bessely(1, x), (0, 8), 9, 7),
    "cyl_bessel_i0": ("i0", lambda mp, x, _: mp.besseli(0, x), (-60, 60), 6, 6),
    "cyl_bessel_i1": ("i1", lambda mp, x, _: mp.besseli(1, x), (-60, 60), 6, 6),
}


@pytest.mark.parametrize("name", SPECIAL)
def test_special_function(module, code, name):
    scipy_name, precise, (low, high), *ulps = SPECIAL[name]
    x = np.append(np.random.default_rng(4).uniform(low, high, 100), [1e-20, 1e-3]).astype(code)
    expected = getattr(pytest.importorskip("scipy.special"), scipy_name)(x.astype("f8"))
    if code == "f8":
        mp = pytest.importorskip("mpmath")
        with mp.workprec(100):
            expected = [precise(mp, mp.mpf(a), b) for a, b in zip(x, expected, strict=True)]
    cmpWithinTolerance(apply(module, name, [x]), np.array(expected, code), ulps=ulps[code == "f8"])


INF, NAN = math.inf, math.nan
LIMITS = {
    "erf": {-INF: -1, 0: 0, 1e30: 1},
    "erfc": {-INF: 2, 0: 1, 30: 0, INF: 0},
    "erfcx": {-INF: INF, -30: INF, 0: 1, INF: 0},
    "erfinv": {-1: -INF, 0: 0, 1: INF, 1.5: NAN},
    "erfcinv": {-1: NAN, 0: INF, 1: 0, 2: -INF},
    "normcdf": {-INF: 0, INF: 1},
    "normcdfinv": {-1: NAN, 0: -INF, 1: INF},
    "lgamma": {-INF: INF, -3: INF, 0: INF, 1: 0, 2: 0, INF: INF},
    "tgamma": {-INF: NAN, -3: NAN, 0: INF, 200: INF},
    "j0": {-INF: 0, INF: 0},
    "j1": {0: 0, INF: 0},
    "y0": {-1: NAN, 0: -INF, INF: 0},
    "y1": {-1: NAN, 0: -INF, INF: 0},
    "cyl_bessel_i0": {0: 1, 1000: INF},
    "cyl_bessel_i1": {-1000: -INF, 0: 0},
}


@pytest.mark.parametrize("name", LIMITS)
def test_special_function_at_its_limits(module, code, name):
    x, expected = np.array([*LIMITS[name].items(), (NAN, NAN)], code).T
    cmp(apply(module, name, [x]), expected, equal_nan=True)


@pytest.mark.parametrize(
    ("name", "order"), [("j0", 0), ("j1", 1), ("jn", 128), ("y0", 0), ("y1", 1), ("yn", 3)]
)
def test_bessel_function_of_a_large_argument(module, code, name, order):
    x = np.geomspace(8.5, 5000, 200).astype(code)
    expected = getattr(pytest.importorskip("scipy.special"), name[0] + "v")(order, x.astype("f8"))
    cmpWithinTolerance(apply(module, name, [x]), expected, atol=2.2e-6 if code == "f4" else 5e-12)
