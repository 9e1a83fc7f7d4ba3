"""The cpu backend on one core, beside plain C loops, Oclgrind and Numba's CUDA simulator."""

import os
import shutil
import statistics
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import gputest
from tests.bench import report
from tests.bench.tensor_cores import LABELS, TensorProduct
from tests.bench.timing import in_turns, keep_to_one_core, python, race, seconds_of
from tests.bench.workloads import BLOCK, SIZES, Workload

# The most times the loop's time, without checks and with them.
TARGETS = {"product": (2, 25), "ampere": (None, 10), "hopper": (None, 10)}
MEAN_TARGET = 15


def launcher(work, checks):
    launch = work.launcher()

    def call():
        with gputest.config(checks=checks):
            return launch()[0]

    work.verify(call())
    return call


def beside_loop(work):
    """Returns how many times as long it takes with checks."""
    fast, checked, loop = race([launcher(work, False), launcher(work, True), work.loop])
    targets = TARGETS.get(work.name, (None, None))
    report.slower(f"{work.label}, checks=False", fast, "a scalar C loop", loop, targets[0])
    report.slower("  all checks", checked, "a scalar C loop", loop, targets[1])
    return checked.median / loop.median


def beside_loops():
    works = [Workload.of(name, size) for name, (size, _) in SIZES.items()]
    mean = statistics.geometric_mean([beside_loop(work) for work in works])
    verdict = report.overhead(mean, MEAN_TARGET)
    report.row("the six, all checks: geometric mean", "", "a scalar C loop", "", verdict)
    for name in LABELS:
        beside_loop(TensorProduct.of(name, 512))


def under_oclgrind(work):
    """A report of its own would mean a fault in the OpenCL kernel, and would cost it time."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        command = [
            "oclgrind",
            "--data-races",
            "--uninitialized",
            "--num-threads",
            "1",
            "--log",
            log,
        ]
        printed = python(
            "-m", "tests.bench.oclgrind", work.name, work.n, before=command, PYOPENCL_NO_CACHE="1"
        )
        assert not log.read_text(), log.read_text()[:2000]
    return float(printed)


def beside_oclgrind():
    if not shutil.which("oclgrind") or not find_spec("pyopencl"):
        return report.skipped("all checks", "Oclgrind", "it or PyOpenCL is not installed")
    ratios = []
    for name, (_, size) in SIZES.items():
        work = Workload.of(name, size)
        measures = [partial(seconds_of, launcher(work, True), 10), partial(under_oclgrind, work)]
        ours, theirs = in_turns(measures, 3)
        report.faster(f"{work.label}, all checks", ours, "Oclgrind", theirs)
        ratios.append(theirs.median / ours.median)
    verdict = report.speed_up(statistics.geometric_mean(ratios), 200)
    report.row("  geometric mean", "", "Oclgrind", "", verdict)


def beside_numba():
    work, peer = Workload.of("add", 2**13), "Numba's simulator"
    if not find_spec("numba"):
        return report.skipped(f"{work.label}, all checks", peer)
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    global cuda  # the simulator finds it among a kernel's globals
    from numba import cuda

    @cuda.jit
    def add(c, a, b, n):
        i = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if i < n:
            c[i] = a[i] + b[i]

    c = np.empty_like(work.blank)
    simulate = partial(add[work.grid, BLOCK], c, *work.inputs, work.n)
    ours, theirs = race([launcher(work, True), simulate], 3)
    work.verify(c)
    report.faster(f"{work.label}, all checks", ours, peer, theirs, 1000)


def main():
    keep_to_one_core()
    gputest.configure(backend="cpu")
    report.heading("The cpu backend on one core, NumPy in and out", "numba")
    beside_loops()
    beside_oclgrind()
    beside_numba()


if __name__ == "__main__":
    main()
