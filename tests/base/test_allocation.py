"""Whichever allocation fails, a call gives the right result or an error, and the next one works.

Without --thorough, only a sample of the allocations is made to fail.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def allocator(tmp_path_factory):
    library = tmp_path_factory.mktemp("allocator") / "failing.so"
    source = HERE.parent / "support/failing_allocator.c"
    subprocess.run(["gcc", "-O1", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


@pytest.fixture
def sweep(allocator, tmp_path, request):
    def sweep(scenario, sample):
        (countdown := tmp_path / "countdown").write_bytes(bytes(8))
        limit = [] if request.config.getoption("--thorough") else [str(sample)]
        done = subprocess.run(
            [sys.executable, HERE / "allocation_sweep.py", scenario, *limit],
            env=os.environ | {"LD_PRELOAD": str(allocator), "ALLOCATIONS_LEFT": str(countdown)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr[-3000:]
        runs, errors = map(int, done.stdout.split())
        print(f"{scenario}: {errors} errors in {runs} runs")
        assert errors > 0

    return sweep


@pytest.mark.parametrize(("scenario", "sample"), [("start", 8), ("launch", 12), ("findings", 12)])
def test_a_call_survives_a_failed_allocation(device, sweep, scenario, sample):
    sweep(scenario, sample)


@pytest.mark.parametrize(("scenario", "sample"), [("build", 8), ("host", 12), ("build_host", 2)])
def test_a_build_or_a_host_call_survives_a_failed_allocation(cpu, sweep, scenario, sample):
    sweep(scenario, sample)
