"""Peak host memory, at a usual size and at ten times it. Each figure has new processes."""

import sys
from pathlib import Path

import numpy as np

import gputest
from gputest import _core, _devices
from tests.bench import report
from tests.bench.timing import python
from tests.bench.workloads import BLOCK, SOURCES

MIB = 1 << 20
SIZES = 10**6, 10**7
TARGET = 8  # the most for the checks, over the bytes touched

# The arrays that each kernel touches, and their dtype. One that touches one works in place.
KERNELS = {"add": (3, "f4"), "smooth": (2, "f4"), "bytes": (2, "i1"), "blur": (2, "i1")}
KERNELS |= dict.fromkeys(["in_place", "pixels", "columns", "scatter"], (1, "i1"))


def peaks():
    """Of this process, and of its worker."""
    for process in "self", _core.connect(_devices.current().session(), True)[3]:
        status = Path(f"/proc/{process}/status").read_text()
        yield 1024 * int(status.partition("VmHWM:")[2].split()[0])


def launcher(name, size):
    arrays, dtype = KERNELS[name]
    a, b = np.ones((2, size), dtype)
    a[::3] = 5
    launch = gputest.compile(SOURCES / "shadows.cu").kernel(name)[-(-size // BLOCK), BLOCK]
    output = gputest.Out(size, dtype) if arrays > 1 else None
    return lambda: launch(output, a, b, size)[arrays == 1], a + b, arrays * a.nbytes


def measure_growth(size):
    """Prints what both processes grow by, less the result. What they share counts twice."""
    launcher("add", BLOCK)[0]()
    launch, expected, _ = launcher("add", size)
    before = sum(peaks())
    result = launch()
    print(sum(peaks()) - before - result.nbytes)
    gputest.cmp(result, expected)


def measure_checks(name, size):
    """Prints what the worker grows by when checks are switched on, over the bytes touched."""
    launch, _, touched = launcher(name, size)
    with gputest.config(checks=False):
        expected, (_, before) = launch(), peaks()
    gputest.cmp(launch(), expected)
    print(([*peaks()][1] - before) / touched)


def figure(backend, *arguments):
    return float(python("-m", "tests.bench.bench_memory", *arguments, GPUTEST_BACKEND=backend))


def main():
    report.heading("Peak host memory, at 10^6 elements and at 10^7", has_times=False)
    for backend in dict.fromkeys([gputest.info().backend, "cpu"]):
        grown = (f"{figure(backend, size) / MIB:.0f} MiB" for size in SIZES)
        report.row(f"add on {backend}, beyond arguments and result", *grown)
    print("the cpu backend's checks, over the bytes that the kernel touches:")
    for name in KERNELS:
        ratios = [figure("cpu", name, size) for size in SIZES]
        verdict = report.judged("", TARGET, max(ratios) <= TARGET).strip()
        report.row(f"  {name}", *(f"{ratio:.1f} times" for ratio in ratios), verdict=verdict)


if __name__ == "__main__":
    match sys.argv[1:]:
        case [size]:
            measure_growth(int(size))
        case [name, size]:
            measure_checks(name, int(size))
        case _:
            main()
