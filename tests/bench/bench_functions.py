"""Thrust modules, and `function` beside a kernel that was written by hand to wrap one."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gputest
from tests.bench import report
from tests.bench.timing import Sample, python, race

SORTS = Path(__file__).parents[1] / "host" / "sorts.cu"
SOURCE = """
__device__ float lerp(float a, float b, float t) { return a + t * (b - a); }

__global__ void by_hand(float* out, const float* a, const float* b, float t, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = lerp(a[i], b[i], t);
}
"""
N, BLOCK = 10**6, 256


def sort(size):
    """In a new process, whose worker has started: from `compile` to the first answer."""
    keys = np.random.default_rng(0).integers(-(2**31), 2**31, size, np.int32)
    gputest.info()
    started = time.perf_counter()
    result = gputest.compile(SORTS).host("sorted")(keys)
    print(time.perf_counter() - started)
    gputest.cmp(result, np.sort(keys))


def time_thrust(backend):
    with tempfile.TemporaryDirectory() as cache:
        settings = {"GPUTEST_BACKEND": backend, "GPUTEST_CACHE_DIR": cache}

        def seconds(size):
            return float(python("-m", __spec__.name, size, **settings))

        first = Sample(seconds(100), None)
        cached = Sample.of([seconds(100) for _ in range(5)])
        report.faster(f"Thrust's sorts on {backend}, cached", cached, "the first build", first)
        if backend == "cpu":
            checked = Sample.of([seconds(10**5) for _ in range(3)])
            report.row("  10^5 keys, all checks", report.shown(checked))


def time_function(backend, checks):
    a, b = np.random.default_rng(0).random((2, N), np.float32)
    with gputest.config(backend=backend, checks=checks):
        module = gputest.compile(SOURCE)
        lerp, by_hand = module.function("lerp"), module.kernel("by_hand")[-(-N // BLOCK), BLOCK]
        calls = [lambda: lerp(a, b, 0.25), lambda: by_hand(gputest.Out(N, "f4"), a, b, 0.25, N)[0]]
        for call in calls:
            gputest.cmpWithinTolerance(call(), a + 0.25 * (b - a))
        ours, theirs = race(calls)
    work = f"lerp, 10^6, {backend}, checks {'on' if checks else 'off'}"
    report.slower(work, ours, "a kernel by hand", theirs, 1.2)


def main():
    report.heading("Device functions and host code")
    for backend in dict.fromkeys([gputest.info().backend, "cpu"]):
        for checks in True, False:
            time_function(backend, checks)
        time_thrust(backend)


if __name__ == "__main__":
    sort(int(sys.argv[1])) if sys.argv[1:] else main()
