"""`run_kernel`: its results, its grid, its macros, and the sources that it keeps."""

import os
import time
from functools import partial

import numpy as np
import pytest

import gputest
from gputest import ArgumentError, CompileError, Out, UnsupportedError, cmp, run_kernel

pytestmark = pytest.mark.usefixtures("device")

# The driver double runs the kernel of this name in kernels.cu, whatever the source says.
GEOMETRY = """
__global__ void geometry(unsigned* out) {
  out[0] = gridDim.x; out[1] = gridDim.y; out[2] = gridDim.z;
  out[3] = blockDim.x; out[4] = blockDim.y; out[5] = blockDim.z;
}
"""


def geometry(size=1, prefix="", **keywords):
    return run_kernel("geometry", prefix + GEOMETRY, size, [Out(6, "u4")], **keywords)[0].tolist()


def test_results_are_new_copies_and_scalars_as_passed(kernels_path):
    a, b = np.random.default_rng(0).random((2, 1000), np.float32)
    arguments = [np.zeros_like(a), a, b, np.int32(1000)]
    results = run_kernel("add", kernels_path, a.size, arguments)
    assert type(results) is list
    cmp(results[0], a + b)
    cmp(results[1], a)
    assert not any(np.shares_memory(results[i], arguments[i]) for i in range(3))
    assert results[3] is arguments[3]


@pytest.mark.parametrize("size", [1_000_000, 5_000_000], ids=["one chunk", "several chunks"])
def test_a_large_const_array_comes_back_as_a_copy(kernels_path, size):
    a = np.arange(size, dtype=">f4")[::-1]
    results = run_kernel("add", kernels_path, 256, [Out(a.size, "f4"), a, a, a.size])
    cmp(results[1], a)
    assert results[1].dtype == a.dtype
    assert not np.shares_memory(results[1], a)


def test_an_array_passed_twice_gets_two_buffers(kernels_path):
    x = np.float32([1, 2, 3, 4])
    cmp(run_kernel("add", str(kernels_path), 4, [x, x, x, 4])[:3], [2 * x, x, x])


def test_an_empty_problem_launches_normally(kernels_path):
    x = np.empty(0, np.float32)
    assert run_kernel("add", kernels_path, 0, [x, x, x, 0])[0].shape == (0,)


TILED = {"block_size_x": 16, "block_size_y": 4, "tile": 2}


@pytest.mark.parametrize(
    ("size", "keywords", "expected"),
    [
        (1000, {}, [4, 1, 1, 256, 1, 1]),
        (5, {"params": {}}, [5, 1, 1, 256, 1, 1]),
        ((33, np.int64(9), 2), {"params": TILED}, [3, 3, 2, 16, 4, 1]),
        (("tile * 32 + 1", "7 / tile"), {"params": TILED}, [5, 1, 1, 16, 4, 1]),
        (lambda p: (p["tile"] * 16, 8), {"params": TILED}, [2, 2, 1, 16, 4, 1]),
        (100, {"params": TILED, "grid_div_x": ["block_size_x", "tile"]}, [4, 1, 1, 16, 4, 1]),
        (100, {"params": TILED, "grid_div_x": "max(tile, 3) ** 2"}, [12, 1, 1, 16, 4, 1]),
        (100, {"params": TILED, "grid_div_x": lambda p: 50}, [2, 1, 1, 16, 4, 1]),
        (10, {"grid_div_x": lambda p: 2.5}, [4, 1, 1, 256, 1, 1]),
        (100, {"params": TILED, "grid_div_x": [["tile", 5], 2]}, [5, 1, 1, 16, 4, 1]),
        ("np.prod([tile, 9]) if 1 < tile < 3 else 1", {"params": TILED}, [2, 1, 1, 16, 4, 1]),
        ((3, 2), {"params": TILED, "grid_div_x": [], "grid_div_y": 1}, [3, 2, 1, 16, 4, 1]),
        (65, {"params": {"threads": 32}, "block_size_names": ["threads"]}, [3, 1, 1, 32, 1, 1]),
    ],
)
def test_the_sizes_and_divisors_give_the_grid_and_the_block(size, keywords, expected):
    assert geometry(size, **keywords) == expected


def test_params_and_sizes_are_macros():
    check = """
        static_assert(tile == 2 && block_size_x == 16 && block_size_z == 1 && grid_size_x == 3
        && grid_size_y == 1 && kernel_tuner == 1 && sizeof(real) == 8 && flag, "");"""
    params = {**TILED, "real": "double", "flag": True}
    assert geometry(33, check, params=params) == [3, 1, 1, 16, 4, 1]
    with pytest.raises(CompileError, match="static assertion"):
        geometry(49, check, params=params)


def test_defines_replace_the_usual_macros():
    check = """
        #if defined(tile) || defined(kernel_tuner) || defined(grid_size_x) || A != 4 || B != 17
        #error wrong macros
        #endif"""
    defines = {"A": "tile * tile", "B": lambda params: params["block_size_x"] + 1}
    assert geometry(1, check, params=TILED, defines=defines)[3] == 16


@pytest.mark.parametrize("factor", [0, 4])
def test_an_unroll_factor_is_a_constant_and_zero_drops_the_pragma(factor):
    loop = """__device__ void f(int* p, int n) {
        #pragma unroll loop_unroll_factor_i
        for (int i = 0; i < n; i++) p[i] = i;
        }
        #ifdef loop_unroll_factor_i
        #error it is a macro
        #endif"""
    options = ["--diag-error=20168"]  # the warning that an unroll factor of 0 draws
    params = {"loop_unroll_factor_i": factor}
    assert geometry(1, loop, params=params, compiler_options=options)[0] == 1


def test_params_are_substituted_in_the_name(kernels_path):
    result = run_kernel("store<number>", kernels_path, 1, [Out(1, "f8"), 0.1], {"number": "double"})
    cmp(result[0], 0.1)


def test_the_source_may_be_a_function_or_a_list(tmp_path):
    (tmp_path / "body.cuh").write_text(GEOMETRY)
    for source in lambda params: GEOMETRY, ['#include "body.cuh"\n', tmp_path / "body.cuh"]:
        assert run_kernel("geometry", source, 2, [Out(6, "u4")], {})[0][0] == 2


def test_each_call_starts_from_the_initial_variables(kernels_path):
    for _ in range(2):
        cmp(
            run_kernel("count_call<int>", kernels_path, 1, [Out(1, "i4")], {"block_size_x": 1})[0],
            11,
        )


def test_cmem_args_fill_constants_for_one_call(kernels_path):
    def read(**keywords):
        return run_kernel("read_weights<float>", kernels_path, 1, [Out(6, "f4")], **keywords)[0]

    cmp(read(cmem_args={"weights": np.float32([1, 2])}), [1, 2, 0, 0, 0, 0])
    cmp(read(), 0)
    with pytest.raises(ArgumentError, match="the variable only 24"):
        read(cmem_args={"weights": np.zeros(7, "f4")})


@pytest.mark.parametrize("lang", ["CUDA", "nvcuda", "CuPy"])
def test_kernel_tuners_cuda_languages_and_keywords_are_accepted(lang):
    assert geometry(lang=lang, quiet=True, device=0, compiler_options=["-O3", "-std=c++11"])[0] == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"lang": "OpenCL"}, "gputest runs CUDA, not OpenCL"),
        ({"texmem_args": {"t": np.zeros(1)}}, "texmem_args is not supported"),
    ],
)
def test_what_is_not_supported_says_so(keywords, message):
    with pytest.raises(UnsupportedError, match=message):
        geometry(**keywords)


@pytest.mark.parametrize(
    ("size", "keywords", "message"),
    [
        (1.5, {}, "problem_size takes an integer"),
        (-1, {}, "from 0"),
        ((1, 1, 1, 1), {}, "one to three"),
        ("n + 1", {}, "n is not in params"),
        ("__import__('os').getpid()", {}, "is not arithmetic"),
        ("9 ** 9 ** 9", {}, "too large"),
        ("1 / 0", {}, "division by zero"),
        (1, {"grid_div_x": 0}, "must be above 0"),
        (1, {"params": [1]}, "params is a dict"),
        (1, {"params": {"a b": 1}}, "cannot be a macro's name"),
        (1, {"smem_args": {"bytes": 1}}, "smem_args.*size"),
        (1, {"backend": "gpu"}, "backend cannot be"),
    ],
)
def test_bad_input_names_the_cause(size, keywords, message):
    with pytest.raises(ArgumentError, match=message):
        geometry(size, **keywords)


@pytest.mark.parametrize("size", [256, "4 * block_size_x", lambda params: 256])
def test_smem_args_sizes_the_dynamic_shared_memory(backend, size):
    source = """__global__ void k(unsigned* out) {
      asm("mov.u32 %0, %dynamic_smem_size;" : "=r"(*out));
    }"""
    result = run_kernel(
        "k", source, 1, [Out(1, "u4")], {"block_size_x": 64}, smem_args={"size": size}
    )
    gputest.cmp(result[0], 256)


def test_a_source_that_was_kept_is_loaded_again_after_any_change(tmp_path, monkeypatch, no_nvcc):
    def sized(value):
        return f'static_assert(SIZE == {value}, "stale");\n'

    def put(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    changes = {
        "source": lambda: put("source/k.cu", "#include <size.h>\n" + sized(2) + GEOMETRY),
        "header": lambda: put("header/late/size.h", "#define SIZE 2\n"),
        "hidden": lambda: put("hidden/early/size.h", "#define SIZE 2\n"),
        "created": lambda: put("created/absent/size.h", "#define SIZE 2\n"),
        "removed": lambda: (tmp_path / "removed/late/size.h").unlink(),
        "relinked": lambda: os.replace(tmp_path / "link", tmp_path / "relinked/linked"),
    }
    put("elsewhere/size.h", "#define SIZE 2\n")
    (tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    for name in changes:
        put(f"{name}/k.cu", "#include <size.h>\n" + sized(1) + GEOMETRY)
        put(f"{name}/late/size.h", "#define SIZE 1\n")
        put(f"{name}/early/other.h", "")
        (tmp_path / name / "linked").symlink_to("early")
    time.sleep(2.1)  # newer files are always read again
    options = [f"-I{folder}" for folder in ("absent", "early", "linked", "late")]
    for name, change in changes.items():
        monkeypatch.chdir(tmp_path / name)
        launch = partial(
            run_kernel, "geometry", "k.cu", 1, [Out(6, "u4")], compiler_options=options
        )
        assert launch()[0][0] == launch()[0][0] == 1
        change()
        message = r"size\.h" if name == "removed" else 'static assertion failed with "stale"'
        with pytest.raises(CompileError, match=message):
            launch()


def test_params_that_are_equal_but_spelt_apart_are_not_confused():
    check = 'static_assert(sizeof(VALUE) == {}, "");'
    for value, size in (1, 4), (1.0, 8), ("1", 4), ("1L", 8), (np.float64(1), 8):
        assert geometry(prefix=check.format(size), params={"VALUE": value})[0] == 1


def test_a_function_cannot_change_the_params_of_later_calls():
    assert geometry(lambda params: params.setdefault("LATER", 2), params={"N": 1})[0] == 2
    with pytest.raises(ArgumentError, match="LATER is not in params"):
        geometry("LATER", params={"N": 1})


@pytest.mark.parametrize("size", [4, 5_000_000], ids=["one chunk", "several chunks"])
def test_an_unchecked_write_through_const_shows_in_the_copy(kernels_path, size):
    zeros = np.zeros(size, "i4")
    with gputest.config(checks=False):
        copy, _ = run_kernel("write_const", kernels_path, 1, [zeros, 2], {"block_size_x": 1})
    assert (copy[:4].tolist(), zeros.any()) == ([0, 0, 0x100, 0], False)
