"""Thrust modules, and `function` beside a kernel that was written by hand to wrap one."""

import tempfile

import numpy as np

import gputest
from tests.bench import report, thrust_sort
from tests.bench.timing import Sample, python, race

SOURCE = """
__device__ float lerp(float a, float b, float t) { return a + t * (b - a); }

__global__ void by_hand(float* out, const float* a, const float* b, float t, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = lerp(a[i], b[i], t);
}
"""
N, BLOCK = 10**6, 256


def time_thrust(backend):
    with tempfile.TemporaryDirectory() as cache:
        settings = {"GPUTEST_BACKEND": backend, "GPUTEST_CACHE_DIR": cache}

        def seconds():
            return float(python(thrust_sort.__file__, 100, 1, **settings).split()[0])

        first = Sample(seconds(), None)
        cached = Sample.of([seconds() for _ in range(5)])
        report.faster(f"Thrust's sorts on {backend}, cached", cached, "the first build", first)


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
    main()
