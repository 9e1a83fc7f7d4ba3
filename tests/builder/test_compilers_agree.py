"""A source gives the same values under NVRTC as under nvcc."""

import itertools
import re

import numpy as np
import pytest

import gputest

pytestmark = pytest.mark.usefixtures("backend")

HEADERS = "".join(
    f"#include <{name}>\n" for name in ("cfloat", "climits", "cmath", "cstdint", "cstdlib")
)
TYPES = ["bool", "signed char", "unsigned char", "short", "unsigned short", "int", "unsigned"]
TYPES += ["long", "unsigned long", "long long", "unsigned long long", "float", "double"]
CODES = "".join(f"__device__ int code({name}) {{ return {i}; }}\n" for i, name in enumerate(TYPES))


def evaluate(expressions, options="", prefix=""):
    """Maps each expression to its type and its value in a kernel."""
    lines = [f"types[{i}] = code({e}); values[{i}] = {e};\n" for i, e in enumerate(expressions)]
    source = (
        f"{prefix}{HEADERS}{CODES}__global__ void k(int* types, double* values, float f, double d, "
        f"int i, long l, unsigned u) {{\n{''.join(lines)}}}"
    )
    outputs = gputest.Out(len(lines), np.int32), gputest.Out(len(lines), np.float64)
    kernel = gputest.compile(source, options=options).kernel("k")
    types, values, *_ = kernel[1, 1](*outputs, 1.1, 2.3, 7, 2**24 + 1, 3)
    return {
        e: (TYPES[t], float(v).hex()) for e, t, v in zip(expressions, types, values, strict=True)
    }


def math_calls():
    binary = [
        "atan2",
        "copysign",
        "fdim",
        "fmax",
        "fmin",
        "fmod",
        "hypot",
        "nextafter",
        "remainder",
    ]
    pairs = ["ff", "dd", *itertools.product("fd", "il"), *itertools.product("il", "fd")]
    calls = [f"{name}({a}, {b})" for name in binary for a, b in pairs]
    calls = [call for call in calls if not re.match(r"copysign\((d, [il]|[il], d)", call)]  # nvcc's
    calls += [f"std::fmax({a}, {b})" for a, b in pairs]
    calls += [f"fma({', '.join(three)})" for three in ("fff", "ffl", "lfl", "dld")]
    calls += [f"{name}({a}, i)" for name in ("ldexp", "scalbn") for a in "fd"]
    calls += [f"{name}({a}, {b})" for name in ("min", "max") for a, b in ["fd", "df", "iu", "ll"]]
    unary = ["abs", "fabs", "sqrt", "exp", "floor", "lround", "ilogb", "rsqrt"]
    return calls + [f"{name}({a})" for name in unary for a in "fd"] + ["abs(i)", "abs(l)"]


def powers():
    pairs = ["ff", "dd", *itertools.product("fd", "iu"), "if"]
    calls = [f"{scope}pow({a}, {b})" for scope in ("", "::", "std::") for a, b in pairs]
    return [*calls, "pow(f, 3)", "pow(f * 1e15f, 3)", "pow(d, -31)", "powf(f, i)"]


def integer_types():
    widths = [f"{kind}{bits}" for kind in ("", "_least", "_fast") for bits in (8, 16, 32, 64)]
    stems = [f"{sign}int{width}" for sign in ("", "u") for width in [*widths, "ptr", "max"]]
    names = [f"{scope}{stem}_t(1)" for stem in stems for scope in ("", "std::")]
    names += [f"{stem.upper()}_MAX" for stem in stems]
    names += [f"{stem.upper()}_MIN" for stem in stems if stem[0] == "i"]
    names += [f"{sign}INT{width}_C(1)" for sign in ("", "U") for width in (8, 16, 32, 64, "MAX")]
    limits = "CHAR_MIN UCHAR_MAX SHRT_MIN USHRT_MAX UINT_MAX LONG_MIN LONG_MAX ULONG_MAX LLONG_MAX"
    limits += " LLONG_MIN ULLONG_MAX sizeof(NULL)"
    others = "SIZE_MAX PTRDIFF_MAX size_t(1) ptrdiff_t(1) FLT_MAX DBL_MIN M_PI HUGE_VAL INFINITY"
    return [*names, *limits.split(), *others.split()]


@pytest.fixture(params=[math_calls, powers, integer_types])
def by_nvcc(request):
    return evaluate(request.param(), "--nvcc --expt-relaxed-constexpr")


def test_expressions_have_the_same_types_and_values(by_nvcc, no_nvcc):
    assert evaluate(list(by_nvcc)) == by_nvcc


def test_a_predicate_gives_a_bool():
    names = "isnan", "std::isinf", "isfinite", "signbit"
    found = evaluate([f"{name}({x})" for name in names for x in "fd"])
    assert found == {call: ("bool", float("isfinite" in call).hex()) for call in found}


def test_a_float_to_an_integer_power_is_a_double():
    assert evaluate(["pow(f, 0)"]) == {"pow(f, 0)": ("double", (1.0).hex())}


@pytest.mark.parametrize("header", ["cuda/std/limits", "cuda_pipeline.h", "cuda_awbarrier.h"])
def test_the_toolkits_headers_have_the_same_integers(toolkit_from_12_8, no_nvcc, header):
    found = evaluate(["cuda::std::int64_t(1)", "uint64_t(1)"], prefix=f"#include <{header}>\n")
    assert list(found.values()) == [("long", (1.0).hex()), ("unsigned long", (1.0).hex())]


@pytest.mark.parametrize(
    ("condition", "options"),
    [
        ("defined(M_PI)", ""),
        ("defined(RAND_MAX)", ""),
        ("BITS == 64", ""),
        ("!defined(__CUDACC_RTC__)", ""),
        ("__has_include(<vector>)", ""),
        ("defined(__OPTIMIZE__)", "-O2"),
        ("_OPENMP > 0", "-Xcompiler -fopenmp"),
    ],
)
def test_a_condition_holds_as_it_does_for_nvcc(condition, options):
    source = "#define BITS __WORDSIZE\n"
    source += f"__global__ void k(int* o) {{\n#if {condition}\n*o = 1;\n#endif\n}}"
    kernel = gputest.compile(source, options=options).kernel("k")
    assert kernel[1, 1](np.zeros(1, np.int32))[0] == 1


def test_a_function_of_the_users_may_be_called_pow():
    module = gputest.compile(
        "namespace ops { __global__ void pow(float* x, int n) { *x = ::pow(*x, n); } }"
    )
    assert module.kernel("ops::pow")[1, 1](np.float32([2]), 3)[0] == 8


def test_a_template_for_nvrtc_alone_still_compiles():
    source = """#ifndef M_PI
#define M_PI 3
#endif
#include <limits>
template <class T> __global__ void k(T* o) { *o = std::numeric_limits<T>::max(); }"""
    assert gputest.compile(source).kernel("k<short>")[1, 1](np.zeros(1, np.int16))[0] == 32767


def test_a_source_for_nvrtc_alone_still_compiles():
    source = "#ifndef __CUDACC_RTC__\n#error no\n#endif\n__global__ void k(int* o) { *o = 1; }"
    assert gputest.compile(source).kernel("k")[1, 1](np.zeros(1, np.int32))[0] == 1


@pytest.mark.parametrize("variable", ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"])
def test_flags_from_the_environment_reach_both(variable, host_code, monkeypatch):
    source = "__global__ void k(float* o, float tiny) { *o = V + tiny * 1e30f * 1e9f; }" + host_code
    arguments = [np.zeros(1, np.float32), np.float32(1e-39)]
    for flags, expected in ("-DV=10", 11), ("-DV=20 -ftz=true", 20):
        monkeypatch.setenv(variable, flags)
        assert gputest.compile(source).kernel("k")[1, 1](*arguments)[0] == pytest.approx(expected)
        result = gputest.run_kernel("k", source, 1, arguments, {"block_size_x": 1})
        assert result[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        "-arch=sm80",
        "-arch=80",
        "-arch=sm_8O",
        "-arch=sm_81",
        "-arch=sm_800",
        "-arch=sm_899",
        "-arch=sm_80a",
        "-arch=nativ",
        "-arch=all-mayor",
        "-arch=sm_80 -arch=SM_80",
        "-arch=compute_80 -code=sm80",
        "-gencode arch=compute_80,code=sm_8",
        "-gencode arhc=compute_80,code=sm_80",
    ],
)
def test_a_misspelt_architecture_is_an_error(options):
    message = "-gencode" if "arhc" in options else f"called '{options.rpartition('=')[2]}'"
    with pytest.raises(gputest.ArgumentError, match=message):
        gputest.compile("__global__ void k() {}", options=options)
