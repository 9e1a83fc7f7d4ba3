"""Times `c = a + b`, NumPy in and out, beside CuPy's RawKernel with copies by hand.

It needs a GPU and CuPy. Run it from the repository's root: python -m tests.bench.bench_launch
"""

import os
import threading
from functools import partial
from pathlib import Path

import cupy
import numpy as np

import gputest
from gputest import _core, _devices
from tests.bench.timing import ROUNDS, medians

SOURCE = """
extern "C" __global__ void add(float* c, const float* a, const float* b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}
"""
BLOCK = 256
MIB = 1 << 20


def by_module(kernel, a, b):
    return kernel[a.size // BLOCK, BLOCK](gputest.Out(a.size, np.float32), a, b, a.size)[0]


def by_run_kernel(a, b):
    return gputest.run_kernel("add", SOURCE, a.size, [np.zeros_like(a), a, b, a.size])[0]


def by_cupy(kernel, a, b):
    c = cupy.empty(a.size, np.float32)
    kernel((a.size // BLOCK,), (BLOCK,), (c, cupy.asarray(a), cupy.asarray(b), np.int32(a.size)))
    return c.get()


def inputs(size):
    return np.random.default_rng(size).random((2, size), np.float32)


def resident_bytes(processes):
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in processes)
    return pages * os.sysconf("SC_PAGE_SIZE")


def extra_host_memory(kernel, size):
    """The most that both processes grow, less the result. What they share counts twice."""
    processes = os.getpid(), _core.connect(_devices.current().session(), True)[3]
    a, b = inputs(size)
    samples, finished = [resident_bytes(processes)], threading.Event()

    def sample():
        while not finished.wait(0.001):
            samples.append(resident_bytes(processes))

    sampler = threading.Thread(target=sample)
    sampler.start()
    for _ in range(3):
        result = by_module(kernel, a, b)
        samples.append(resident_bytes(processes))
        del result
    finished.set()
    sampler.join()
    return max(samples) - samples[0] - a.nbytes


def main():
    ours, theirs = gputest.compile(SOURCE).kernel("add"), cupy.RawKernel(SOURCE, "add")
    by_module(ours, *inputs(BLOCK))
    extra = extra_host_memory(ours, 2**26)  # first, so that it includes the ring
    info = gputest.info()
    print(
        f"{info.device_name}, {info.toolkit.partition(' (')[0]}, CuPy {cupy.__version__}, "
        f"{len(os.sched_getaffinity(0))} cores, checks on, medians of {ROUNDS}"
    )
    print(f"{'elements':10}{'module µs':>12}{'CuPy µs':>12}{'speed-up':>10}{'run_kernel µs':>15}")
    for power in 10, 14, 17, 20, 23, 26:
        a, b = inputs(2**power)
        ways = partial(by_module, ours), partial(by_cupy, theirs), by_run_kernel
        calls = [partial(way, a, b) for way in ways]
        for call in calls:
            gputest.cmp(call(), a + b)
        module, peer, whole = (1e6 * t for t in medians(calls, min(max(2**25 >> power, 2), 500)))
        print(f"2^{power:<8}{module:12.1f}{peer:12.1f}{peer / module:10.2f}{whole:15.1f}")
    print(f"host memory beyond the arguments and the result, at 2^26: {extra / MIB:.0f} MiB")


if __name__ == "__main__":
    main()
