"""The -G build and the optimised one are one module."""

import numpy as np
import pytest

import gputest
from gputest import KernelError, Out, cmp

pytestmark = pytest.mark.usefixtures("cpu")

STATEFUL = """
    struct Shape { __device__ virtual int sides() const = 0; };
    struct Square : Shape { __device__ int sides() const override { return 4; } };
    __device__ Shape* shape;
    __device__ const char* word = "abc";
    static __device__ int in_file = 100;
    namespace {
    __device__ int unnamed = 1000;
    __global__ void k(int* out) {
      static int calls = 0;
      if (!shape) shape = new Square;
      *out = ++calls + ++in_file + ++unnamed + shape->sides() + *word++;
    }
    }"""


@pytest.mark.parametrize("linked", [[], ["__device__ int other;"]])
def test_state_carries_over_when_checks_change(host_code, linked):
    launch = gputest.compile([STATEFUL + host_code, *linked]).kernel("k")[1, 1]
    for call, checks in enumerate([True, False, True]):
        with gputest.config(checks=checks):
            cmp(launch(Out(1, "i4"))[0], 1100 + 3 * (call + 1) + 4 + ord("abc"[call]))


def test_a_finding_in_a_header_names_that_file(tmp_path, checks, host_code):
    folder = tmp_path / "an odd'földer"
    folder.mkdir()
    (folder / "poke.cuh").write_text("\n__device__ inline void poke(int* p) { *p = 1; }")
    source = folder / "main.cu"
    source.write_text('#include "poke.cuh"\n__global__ void k(int* p) { poke(p); }' + host_code)
    with pytest.raises(KernelError) as caught:
        gputest.compile(source).kernel("k")[1, 1](None)
    (finding,) = caught.value.findings
    assert (finding.file, finding.line) == (str(folder / "poke.cuh"), 2)


def test_a_bad_argument_of_printf_is_found_at_the_users_line(fails, checks, host_code):
    source = '__global__ void k(size_t text) {\nprintf("%s", (char*)text); // here\n}' + host_code
    assert fails(source, (1, 1), 64)[0].kind == "invalid-address"


@pytest.mark.parametrize("architecture", [75, 80, 89, 90, 100, 120])
def test_code_for_any_architecture_runs(checks, architecture):
    source = """__constant__ int weights[4] = {1, 2, 3, 4};
    struct Row { int cells[4]; };
    __global__ void k(int* out, const __grid_constant__ Row row, int turn) {
      __shared__ int staged[4];
      int i = threadIdx.x, local[4];
      for (int j = 0; j < 4; j++) local[(j + turn) % 4] = __CUDA_ARCH__ * j;
      staged[i] = weights[i] * row.cells[i] + local[i];
      __syncthreads();
      out[i] = staged[3 - i];
    }"""
    kernel = gputest.compile(source, options=[f"-arch=sm_{architecture}"]).kernel("k")
    expected = np.array([5, 12, 21, 32]) + 10 * architecture * np.arange(4)
    cmp(kernel[1, 4](Out(4, "i4"), ([5, 6, 7, 8],), 4)[0], expected[::-1])


def test_shared_memory_that_only_dead_code_uses_does_not_count():
    source = """__device__ int unused(int i) { __shared__ int s[10000]; s[i] = i; return s[0]; }
    __device__ bool wanted() { return false; }
    __global__ void k(int* out) { *out = wanted() ? unused(*out) : 1; }"""
    cmp(gputest.compile(source).kernel("k")[1, 1, 200_000](Out(1, "i4"))[0], 1)
