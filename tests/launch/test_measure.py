"""`measure`, and a `Result` as a value."""

import pickle

import numpy as np
import pytest

import gputest
from gputest import ArgumentError, KernelError, Out

SOURCE = """\
__constant__ int weights[2];
__device__ int helper(int i) { return weights[i]; }
template <class T> __global__ void generic(T* x) {}
__global__ void __launch_bounds__(128) tiled(float* x, int i) {
  __shared__ float tile[100];
  float spilt[64];
  for (int j = 0; j < 64; j++) tile[j] = spilt[j ^ i] = j;
  __syncthreads();
  x[i] = tile[i] + spilt[i];  // <script>&
}
"""


@pytest.fixture
def module(backend):
    return gputest.compile(SOURCE)


def test_measure_times_each_repeat(module):
    timing = gputest.measure(module.kernel("tiled")[1, 1], Out(1, "f4"), i=0, repeats=5)
    ordered = sorted(timing.seconds)
    assert len(ordered) == 5
    assert (timing.min, timing.median, timing.max) == (ordered[0], ordered[2], ordered[4])
    assert timing.min > 0
    assert timing.device_name == gputest.info().device_name


def test_measure_takes_a_functions_run_and_repeats_20_times(module):
    assert len(gputest.measure(module.function("helper").run, [0, 1]).seconds) == 20


def test_measure_checks_the_kernel_first(module):
    with pytest.raises(KernelError, match=r"^out-of-bounds in tiled: .* x\[1\]"):
        gputest.measure(module.kernel("tiled")[1, 1], np.zeros(1, "f4"), 1)


def test_measure_refuses_what_is_not_a_launch(module):
    for bad in module.function("helper"), None:
        with pytest.raises(ArgumentError, match="measure takes a launch"):
            gputest.measure(bad, 0)


def test_measure_needs_at_least_one_repeat(module):
    with pytest.raises(ArgumentError, match="repeats must be"):
        gputest.measure(module.kernel("tiled")[1, 1], repeats=0)


def test_a_result_can_be_pickled(cpu):
    result = gputest.compile(SOURCE).kernel("tiled")[1, 1](Out(1, "f4"), 0)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
