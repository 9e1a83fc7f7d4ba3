"""One fixed schedule, whatever the number of cores; and lanes that rejoin as they do on a GPU."""

import numpy as np
import pytest

import gputest
from gputest import KernelError, Out, cmp

pytestmark = pytest.mark.usefixtures("cpu")

SOURCE = """
    __global__ void tickets(int* order, float* sum, int* next) {
      int i = blockIdx.x * blockDim.x + threadIdx.x;
      for (int turn = 0; turn < i % 3; turn++) atomicAdd(sum, 1.0f / (1 + i));
      order[atomicAdd(next, 1)] = i;
      if (i % 1000 == 0) printf("%d\\n", i);
    }
    __global__ void overrun(int* out, int* null, int wild_block) {
      out[blockIdx.x * blockDim.x + threadIdx.x] = 1;
      if (blockIdx.x >= wild_block && blockIdx.x % 7 == 0) *null = 1;
    }"""


def test_atomics_and_printf_come_in_one_order(on_threads, checks):
    launch = gputest.compile(SOURCE).kernel("tickets")[100, 96]

    def call():
        result = launch(Out(9600, "i4"), np.zeros(1, "f4"), np.zeros(1, "i4"))
        return result["order"].tobytes(), result["sum"].tobytes(), result.printed

    ((order, _, printed),) = {on_threads(count, call) for count in (1, 2, 5, 5)}
    cmp(np.sort(np.frombuffer(order, "i4")), range(9600))
    assert sorted(map(int, printed.split())) == list(range(0, 9600, 1000))


@pytest.mark.parametrize("wild_block", [100, 1000])
def test_findings_are_the_same_on_any_number_of_cores(on_threads, wild_block):
    launch = gputest.compile(SOURCE).kernel("overrun")[200, 64]

    def call():
        with gputest.config(checks={"out-of-bounds"}), pytest.raises(KernelError) as caught:
            launch(np.zeros(5000, "i4"), None, wild_block)
        return tuple(caught.value.findings)

    (findings,) = {on_threads(count, call) for count in (1, 2, 3, 8, 8, 8)}
    expected = [("out-of-bounds", (78, 0, 0)), ("invalid-address", (105, 0, 0))]
    assert [(f.kind, f.block) for f in findings] == expected[: 2 if wild_block < 200 else 1]


@pytest.mark.parametrize(
    "divergence",
    [
        "if (i % 2) x = x * 3 + out[32]; else x = f(x);",
        "for (int j = 0; j < i; j++) x = x * 5 + out[32];",
        "for (int j = 0; j < 40; j++) { if (j == i) break; if ((i ^ j) & 2) continue; x = f(x); }",
        "for (int j = 0; j < i % 4; j++) for (int m = i % 5; m--;) x += atomicAdd(out + 32, 1);",
        "for (int j = 0; j < 3000 * (i % 4); j++) x = x * 5 + j;",
        "switch (i % 4) { case 0: x = f(x); case 1: x += out[32]; break; case 2: x = f(f(x)); }",
    ],
)
def test_lanes_reconverge_after_they_diverge(checks, divergence):
    source = f"""__device__ __noinline__ int f(int x) {{ return x & 7 ? f(x - 1) ^ x : x; }}
    __global__ void k(unsigned* out, int* sink) {{
      int i = threadIdx.x, x = i;
      {divergence}
      out[i] = __activemask();
      sink[i] = x;
    }}"""
    masks = gputest.compile(source).kernel("k")[1, 32](np.zeros(33, "u4"), Out(32, "i4"))[0]
    cmp(masks[:32], 2**32 - 1)


def test_a_lock_admits_each_of_very_many_threads(checks):
    source = """__global__ void k(int* lock, volatile int* count) {
      while (atomicCAS(lock, 0, 1)) continue;
      __threadfence();
      *count += 1;
      __threadfence();
      atomicExch(lock, 0);
    }"""
    zero = np.zeros(1, "i4")
    cmp(gputest.compile(source).kernel("k")[200, 256](zero, zero.copy())["count"], 200 * 256)


def test_as_many_blocks_as_fit_on_a_gpu_can_wait_for_each_other(checks):
    source = """__global__ void k(int* arrived) {
      atomicAdd(arrived, 1);
      while (atomicAdd(arrived, 0) < gridDim.x) continue;
    }"""
    cmp(gputest.compile(source).kernel("k")[132 * 32, 1](np.zeros(1, "i4"))[0], 132 * 32)


def test_a_spin_loop_with_no_volatile_atomic_or_fence_lets_others_run(checks):
    source = """__global__ void k(int* flags) {
      int i = blockIdx.x * 2 + threadIdx.x;
      while (i < 3 && !__ldcg(flags + i + 1)) asm volatile("" ::: "memory");
      __stcg(flags + i, 1);
    }"""
    with gputest.config(checks=checks and {"out-of-bounds"}):
        cmp(gputest.compile(source).kernel("k")[2, 2](np.zeros(4, "i4"))[0], 1)


def test_a_spin_loop_with_only_a_fence_lets_other_blocks_run(checks):
    source = """__global__ void k(int* arrived) {
      atomicAdd(arrived, 1);
      while (__ldcg(arrived) < gridDim.x) __threadfence();
    }"""
    with gputest.config(checks=checks and {"out-of-bounds"}):
        cmp(gputest.compile(source).kernel("k")[132, 1](np.zeros(1, "i4"))[0], 132)


def test_atomics_that_change_nothing_do_not_start_more_blocks(checks):
    source = """__global__ void k(int* best, int* running, int* most) {
      if (threadIdx.x == 0) atomicMax(most, atomicAdd(running, 1) + 1);
      for (int i = 0; i < 500; i++) atomicMax(best, i);
      __syncthreads();
      if (threadIdx.x == 0) atomicSub(running, 1);
    }"""
    result = gputest.compile(source).kernel("k")[50, 64](*np.zeros((3, 1), "i4"))
    cmp(result["most"], 1)
