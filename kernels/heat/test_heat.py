"""Tests a CMake project, which knows nothing of gputest, through its compile_commands.json."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import gputest
from gputest import Out, cmpWithinTolerance

pytestmark = pytest.mark.gputest


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """A project of your own would configure once, and pass --gputest-compile-commands=build."""
    if not (shutil.which("cmake") and shutil.which("nvcc")):
        pytest.skip("it needs cmake and nvcc on PATH")
    folder = tmp_path_factory.mktemp("heat")
    options = "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DHEAT_BLOCK_SIZE=32"
    subprocess.run(["cmake", "-S", Path(__file__).parent, "-B", folder, *options], check=True)
    return folder


def step(x, rate):
    padded = np.pad(x.astype(np.float64), 1, mode="edge")
    return x + rate * np.diff(padded, 2)


@pytest.mark.parametrize("n", [1, 32, 33, 100])
def test_the_kernel(build, n):
    module = gputest.compile("src/diffuse.cu", compile_commands=build)
    x = np.random.default_rng(n).uniform(1, 2, n).astype(np.float32)
    result = module.kernel("heat::diffuse_kernel")[-(-n // 32), 32](x, Out(n, x.dtype), n, 0.25)
    cmpWithinTolerance(result["next"], step(x, 0.25), 1e-6)


def test_the_solver(build):
    """The header has the flags of a source that includes it, and its three sources are found."""
    module = gputest.compile("include/heat/solver.h", compile_commands=build)
    x = np.linspace(1, 2, 70, dtype=np.float32) ** 2
    with module.new("heat::Solver", x, 0.5) as solver:
        solver.advance(1)
        assert module.host("heat::count_steps")(0.5, 1) == 2
        cmpWithinTolerance(solver.temperatures(), step(step(x, 0.25), 0.25), 1e-6)


def test_the_program(build):
    result = gputest.compile("src/main.cpp", compile_commands=build).main(0.25)
    assert result.printed.split() == ["0.0", "25.0", "50.0", "25.0", "0.0"]
