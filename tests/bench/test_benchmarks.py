"""The benchmarks still run, and would notice a wrong result. Nothing here is judged by its time."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import gputest

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


@pytest.mark.parametrize("checks", [True, False])
def test_each_workload_agrees_with_its_loop(backend, checks):
    from tests.bench.workloads import SIZES, Workload

    for name, (_, size) in SIZES.items():
        work = Workload.of(name, size)
        with gputest.config(checks=checks):
            output = work.launcher()()[0]
        work.verify(output)
        with pytest.raises(AssertionError):
            work.verify(output + 1)


@pytest.mark.parametrize("name", ["ampere", "hopper"])
def test_each_tensor_product_agrees_with_its_loop(hopper, name):
    from tests.bench.tensor_cores import TensorProduct

    work = TensorProduct.of(name, 128)
    output = work.launcher()()[0]
    work.verify(output)
    with pytest.raises(AssertionError):
        work.verify(output + 1)


def test_each_library_kernel_gives_its_result(backend):
    from tests.bench.bench_libraries import SOURCES, WORKS

    module = gputest.compile(SOURCES / "libraries.cu")
    for make, _ in WORKS.values():
        call, verify = make(module, 4096)
        verify(call())
        with pytest.raises(AssertionError):
            verify(call() + 1)


def test_every_section_loads():
    from tests.bench.__main__ import SECTIONS

    assert {path.stem for path in ROOT.glob("tests/bench/bench_*")} == {
        f"bench_{s}" for s in SECTIONS
    }
    assert all(callable(import_module(f"tests.bench.bench_{name}").main) for name in SECTIONS)


def test_a_row_says_whether_it_meets_its_target(capsys):
    from tests.bench import report
    from tests.bench.timing import Sample

    ours, theirs = Sample.of([1e-5, 2e-5, 3e-5]), Sample.of([5e-5] * 3)
    report.faster("work", ours, "peer", theirs, 2)
    report.slower("work", theirs, "peer", ours, 2)
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "work 20.0 µs ±25% peer 50.0 µs ±0% 2.50 times as fast (target 2: met)",
        "work 50.0 µs ±0% peer 20.0 µs ±25% 2.50 times its time (target 2: MISSED)",
    ]


def test_what_cannot_run_is_reported_as_skipped(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    command = [sys.executable, "-m", "tests.bench", "launch", "suite"]
    assert subprocess.check_output(command, cwd=ROOT, text=True).count("skipped: ") == 2
