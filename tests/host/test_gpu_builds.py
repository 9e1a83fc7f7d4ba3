"""What only a real driver and runtime can refuse."""

import numpy as np
import pytest

import gputest
from gputest import _devices

CHILD = """
__global__ void child(int* p) { *p += 7; }
__global__ void parent(int* p) { child<<<1, 1>>>(p); }
int run(bool nested) {
  int *d, h;
  cudaMalloc(&d, 4);
  cudaMemset(d, 0, 4);
  if (nested) parent<<<1, 1>>>(d); else child<<<1, 1>>>(d);
  cudaMemcpy(&h, d, 4, cudaMemcpyDeviceToHost);
  cudaFree(d);
  return h;
}
"""
CAPTURE = """
#define CHECK(call) if (cudaError_t error = call) return -error
__constant__ int step;
__global__ void add(int* p) { *p += step; }
int run(int mode) {
  int *d, *h, *other, five = 5;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  CHECK(cudaMemcpyToSymbol(step, &five, 4));
  CHECK(cudaMallocHost(&h, 4));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaStreamBeginCapture(stream, (cudaStreamCaptureMode)mode));
  CHECK(cudaMallocAsync(&d, 4, stream));
  if (mode == cudaStreamCaptureModeRelaxed) CHECK(cudaMalloc(&other, 4));
  CHECK(cudaMemsetAsync(d, 0, 4, stream));
  add<<<1, 1, 0, stream>>>(d);
  add<<<1, 1, 0, stream>>>(d);
  CHECK(cudaMemcpyAsync(h, d, 4, cudaMemcpyDeviceToHost, stream));
  CHECK(cudaFreeAsync(d, stream));
  CHECK(cudaStreamEndCapture(stream, &graph));
  CHECK(cudaGraphInstantiate(&ready, graph, 0));
  CHECK(cudaGraphLaunch(ready, stream));
  CHECK(cudaStreamSynchronize(stream));
  int result = *h;
  if (mode == cudaStreamCaptureModeRelaxed) CHECK(cudaFree(other));
  CHECK(cudaGraphExecDestroy(ready));
  CHECK(cudaGraphDestroy(graph));
  CHECK(cudaStreamDestroy(stream));
  CHECK(cudaFreeHost(h));
  return result;
}
"""
USER = """
DECLARATION
static __constant__ int offset = 1;
__global__ void k(int* p) { printf("%d", *p = twice(*p) + offset); }
int run(int h) {
  int* d;
  cudaMalloc(&d, 4);
  cudaMemcpy(d, &h, 4, cudaMemcpyHostToDevice);
  k<<<1, 1>>>(d);
  cudaMemcpy(&h, d, 4, cudaMemcpyDeviceToHost);
  cudaFree(d);
  return h;
}
"""
TWICE = "__device__ int twice(int x) { return 2 * x; }"


def test_host_code_runs_beside_a_launch_from_the_device(backend):
    module = gputest.compile(CHILD, options="-rdc=true")
    assert module.host("run")(False) == 7
    if backend == "cuda":
        assert module.host("run")(True) == 7


@pytest.mark.parametrize("mode", range(3), ids=["global", "thread", "relaxed"])
def test_nothing_spoils_a_stream_capture(gpu, mode):
    assert gputest.compile(CAPTURE).host("run")(mode) == 10


@pytest.fixture
def older(gpu):
    """Options with which the driver must compile PTX."""
    if _devices.current().hardware.capability < 80:
        pytest.skip("the GPU is of the oldest architecture")
    return "-arch=sm_75"


@pytest.mark.parametrize(
    "declaration", [f"static {TWICE}", "__device__ int twice(int);"], ids=["apart", "linked"]
)
def test_a_list_of_sources_loads_for_an_older_architecture(older, declaration):
    module = gputest.compile([TWICE, USER.replace("DECLARATION", declaration)], options=older)
    module["offset"] = 2
    result = module.kernel("k")[1, 1](np.array([3], np.int32))
    assert (result[0], result.printed) == (8, "8")
    assert module.host("run")(4) == 10


def test_a_launch_from_the_device_loads_for_an_older_architecture(older):
    module = gputest.compile(CHILD, options=f"{older} -rdc=true")
    assert module.kernel("parent")[1, 1](np.zeros(1, np.int32))[0] == 7
    assert module.host("run")(True) == 7
