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


def test_measure(backend):
    module = gputest.compile(SOURCE)
    launch = module.kernel("tiled")[1, 1]
    timing = gputest.measure(launch, Out(1, "f4"), i=0, repeats=5)
    assert len(timing.seconds) == 5
    assert 0 < timing.min <= timing.median <= timing.max
    assert timing.device_name == gputest.info().device_name
    assert len(gputest.measure(module.function("helper").run, [0, 1]).seconds) == 20
    with pytest.raises(KernelError):
        gputest.measure(launch, np.zeros(1, "f4"), 1)
    for bad in module.function("helper"), None:
        with pytest.raises(ArgumentError, match="measure takes a launch"):
            gputest.measure(bad, 0)
    with pytest.raises(ArgumentError, match="repeats must be"):
        gputest.measure(launch, repeats=0)


def test_a_result_can_be_pickled(cpu):
    result = gputest.compile(SOURCE).kernel("tiled")[1, 1](Out(1, "f4"), 0)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
