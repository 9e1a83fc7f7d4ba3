"""What the package exports, what it ships, and what it does with no GPU."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gputest

ROOT = Path(__file__).parents[2]


def test_only_the_public_names_are_exported():
    assert all(getattr(gputest, name) for name in gputest.__all__)
    assert {name for name in vars(gputest) if name[0].isalpha()} - {"coverage"} == set(
        gputest.__all__
    )


def test_a_wheel_and_an_sdist_have_the_kernels_that_matrix_runs(tmp_path, python):
    steps = ["egg_info", "-e", tmp_path, "build_py", "-d", tmp_path]
    subprocess.run([sys.executable, "setup.py", "-q", *steps], cwd=ROOT, check=True)
    assert "kernels/gemm/tiles.cuh" in (tmp_path / "gputest.egg-info/SOURCES.txt").read_text()
    for built in "_core.abi3.so", "_worker", "_builder":
        shutil.copy(ROOT / "gputest" / built, tmp_path / "gputest")
    script = """
        from gputest.matrix import FcnTest, SpmvTest, Test
        print(Test().test_basic_size(2, 3, 4), FcnTest().test_basic_size(2, 3, 4))
        print(SpmvTest().test_random_sparse(2, 3, 4), gputest.__file__)
        """
    printed = python(script, PYTHONPATH=str(tmp_path), PYTHONSAFEPATH="1")
    assert printed == f"True True\nTrue {tmp_path}/gputest/__init__.py"


def test_errors_share_a_base_and_only_test_failures_are_assertion_errors():
    errors = [getattr(gputest, name) for name in gputest.__all__ if name.endswith("Error")]
    assert len(errors) == 8
    assert all(issubclass(error, gputest.Error) for error in errors)
    assertions = {error for error in errors if issubclass(error, AssertionError)}
    assert assertions == {gputest.KernelError, gputest.MismatchError}


def test_with_no_gpu_a_source_compiles_and_a_launch_says_why_it_cannot_run(python):
    script = """
        launch = gputest.compile(KERNELS).kernel("increment")[1, 1]
        x = np.zeros(1, "i4")
        for call in gputest.info, lambda: launch(x, 1), lambda: gputest.to_device(x):
            try:
                call()
            except gputest.BackendError as error:
                print(error)
        """
    lines = python(script, GPUTEST_BACKEND="cuda", CUDA_VISIBLE_DEVICES="").splitlines()
    assert len(lines) == 3
    assert all(line.startswith("there is no GPU to run on: ") for line in lines)


def test_with_no_gpu_auto_runs_on_the_cpu_and_says_why(python):
    script = """
        print(gputest.run_kernel("increment", KERNELS, 1, [np.zeros(1, "i4"), 1])[0][0])
        print(gputest.info().backend, gputest.info().reason)
        """
    printed = python(script, GPUTEST_BACKEND="auto", CUDA_VISIBLE_DEVICES="")
    assert printed.startswith("1\ncpu auto chose the CPU, since there is no GPU to run on: ")


def test_auto_takes_a_gpu_that_works(double):
    with gputest.config(backend="auto"):
        assert gputest.info().backend == "cuda"


def test_auto_does_not_fall_back_from_a_wrong_device_index(double):
    with (
        gputest.config(backend="auto", device=77),
        pytest.raises(gputest.BackendError, match="no GPU 77"),
    ):
        gputest.info()
