"""Times Thrust modules, and `function` beside a kernel that was written by hand to wrap one.

It uses the backend that the settings choose, and the cpu backend for the checked sort. Run it from
the repository's root: python -m tests.bench.bench_functions
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gputest
from tests.bench.timing import ROUNDS, medians

SORTS = Path(__file__).parents[1] / "thrust" / "sorts.cu"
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


def seconds_to_sort(size, **environment):
    command = [sys.executable, "-m", "tests.bench.bench_functions", str(size)]
    return float(subprocess.check_output(command, env=os.environ | environment))


def time_thrust(backend):
    with tempfile.TemporaryDirectory() as cache:
        settings = {"GPUTEST_BACKEND": backend, "GPUTEST_CACHE_DIR": cache}
        first = seconds_to_sort(100, **settings)
        cached = statistics.median(seconds_to_sort(100, **settings) for _ in range(ROUNDS))
        print(f"Thrust's sorts on {backend}: the first build and answer take {first:.1f} s")
        print(f"  cached: {cached:.3f} s, {100 * cached / first:.1f}% of that")
        if backend == "cpu":
            checked = statistics.median(seconds_to_sort(10**5, **settings) for _ in range(3))
            print(f"  10^5 keys, all checks: {checked:.2f} s, {100 * checked / first:.0f}% of it")


def time_function(backend, checks):
    a, b = np.random.default_rng(0).random((2, N), np.float32)
    with gputest.config(backend=backend, checks=checks):
        module = gputest.compile(SOURCE)
        lerp, by_hand = module.function("lerp"), module.kernel("by_hand")[-(-N // BLOCK), BLOCK]
        calls = [lambda: lerp(a, b, 0.25), lambda: by_hand(gputest.Out(N, "f4"), a, b, 0.25, N)[0]]
        for call in calls:
            gputest.cmpWithinTolerance(call(), a + 0.25 * (b - a))
        ours, theirs = medians(calls, 20 if backend == "cuda" else 2)
    print(
        f"lerp over 10^6 on {backend}, checks {'on' if checks else 'off'}: {1e3 * ours:.2f} ms, "
        f"{ours / theirs:.2f} times the {1e3 * theirs:.2f} ms of a kernel by hand"
    )


def main():
    info = gputest.info()
    print(f"{info.device_name}, {info.toolkit.partition(' (')[0]}, medians of {ROUNDS}")
    for backend in dict.fromkeys([info.backend, "cpu"]):
        for checks in True, False:
            time_function(backend, checks)
        time_thrust(backend)


if __name__ == "__main__":
    sort(int(sys.argv[1])) if sys.argv[1:] else main()
