"""Whole pytest runs on a GPU, of the same 200 tests under gputest and under Kernel Tuner."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

from tests.bench import report, tuner
from tests.bench.timing import in_turns, python, seconds_of

TERMS = ["x + y", "x * y", "x / y", "sqrt(x) + y", "exp(x) * y"]
STEPS = ["{}", "({}) * 2 + 1", "log({})", "fmax({}, x * 2)"]
FORMULAS = [step.format(term) for step, term in itertools.product(STEPS, TERMS)]
KERNEL = """
extern "C" __global__ void k{0}(float* out, const float* xs, const float* ys, int n) {{
  int i = blockIdx.x * block_size_x + threadIdx.x;
  if (i >= n) return;
  float x = xs[i], y = ys[i];
  out[i] = {1};
}}
"""
TEST = """
@pytest.mark.parametrize("n", [1, 31, 32, 33, 255, 1000, 1024, 4097, 10_000, 100_000])
def test_k{0}(n):
    x, y = np.random.default_rng(n).random((2, n), np.float32) + 1
    arguments = [np.zeros_like(x), x, y, np.int32(n)]
    check(run_kernel("k{0}", "k{0}.cu", n, arguments, {{"block_size_x": 128}})[0], {1}, 1e-4, 1e-6)
"""
HEAD = "import numpy as np, pytest\nfrom numpy import exp, fmax, log, sqrt\n"
OURS = "from gputest import cmpWithinTolerance as check, run_kernel\n"
NOTHING = "run_kernel = lambda *arguments: [0]\ncheck = lambda *arguments: True\n"
CONTEXT = """
import ctypes
driver = ctypes.CDLL("libcuda.so.1")
assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0
"""
THEIRS = """
from numpy.testing import assert_allclose as check
import tuner
run_kernel = tuner.run_kernel({!r})
"""


def write_suites(folder):
    Path(folder, "tuner.py").write_text(Path(tuner.__file__).read_text())
    tests = "".join(TEST.format(*pair) for pair in enumerate(FORMULAS))
    for index, formula in enumerate(FORMULAS):
        Path(folder, f"k{index}.cu").write_text(KERNEL.format(index, formula))
    heads = {"gputest": OURS, "nothing": NOTHING, "context": NOTHING + CONTEXT}
    heads |= {name: THEIRS.format(name) for name in tuner.backends()}
    for name, head in heads.items():
        Path(folder, f"test_{name}.py").write_text(HEAD + head + tests)


def run_suite(folder, name, is_warm, *options):
    """Other plugins are left out. A cold run has no compiled kernels, not even the driver's;
    but Python's bytecode is cached."""
    caches = Path(folder, f"caches of {name}") if is_warm else tempfile.mkdtemp(dir=folder)
    printed = python(
        *("-m", "pytest", "-q", f"test_{name}.py", *options),
        *(("-p", "gputest._pytest._plugin") if name == "gputest" else ()),
        cwd=folder,
        PYTEST_DISABLE_PLUGIN_AUTOLOAD="1",
        PYTHONDONTWRITEBYTECODE="",
        PYTHONPYCACHEPREFIX=f"{folder}/bytecode",
        GPUTEST_BACKEND="cuda",
        GPUTEST_CACHE_DIR=f"{caches}/gputest",
        CUPY_CACHE_DIR=f"{caches}/cupy",
        CUDA_CACHE_PATH=f"{caches}/driver",
    )
    assert options or "200 passed" in printed, printed


def main():
    title = "A whole pytest run on a GPU: 200 tests of 20 kernels"
    if not tuner.backends():
        return print(f"\n{title}\nskipped: Kernel Tuner is not installed")
    if not report.has_gpu(title):
        return
    report.heading(title, "kernel_tuner", "pytest")
    with tempfile.TemporaryDirectory() as folder:
        write_suites(folder)

        def timer(name, is_warm):
            return partial(seconds_of, partial(run_suite, folder, name, is_warm))

        for name in "gputest", "nothing", "context":
            run_suite(folder, name, True)
        for name in tuner.backends():
            run_suite(folder, name, False, "--collect-only")
        tries = {name: (timer(name, True)(), timer(name, True)()) for name in tuner.backends()}
        cold = min(tries, key=lambda name: tries[name][0])
        warm = min(tries, key=lambda name: tries[name][1])
        timers = [timer(name, True) for name in ("gputest", warm, "nothing", "context")]
        ours, theirs, nothing, context = in_turns(timers, 5)
        peer = f"Kernel Tuner ({warm})"
        report.faster("warm caches", ours, peer, theirs, 2.5)
        report.faster("  the tests with no GPU work", nothing, peer, theirs)
        report.faster("  those, and an idle CUDA context", context, peer, theirs)
        ours, theirs = in_turns([timer("gputest", False), timer(cold, False)], 3)
        report.faster("cold caches", ours, f"Kernel Tuner ({cold})", theirs, 1)


if __name__ == "__main__":
    main()
