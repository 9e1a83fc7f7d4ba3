"""A launch can give the scheduler a budget in instructions, and a policy."""

import numpy as np
import pytest

import gputest
from gputest import KernelError, Out, _core

pytestmark = pytest.mark.usefixtures("cpu")

# No atomic or volatile access, so without a budget its blocks would share several host threads.
ENDLESS = """__global__ void k(unsigned* counts) {
  unsigned* own = counts + blockIdx.x * blockDim.x + threadIdx.x;
  for (unsigned i = 1; i; i += 2) __stcg(own, i); // here
}"""
# Each iteration has `adds` instructions, and at most four more for the loop.
COUNTED = """__global__ void k(unsigned* out, int iterations) {{
  unsigned x = 0;
  #pragma unroll 1
  for (int i = 0; i < iterations; i++) {{ {adds} }}
  if (x == 1) *out = x;
}}"""
TICKETS = """__global__ void k(int* order, int* next) {
  if (threadIdx.x % 32 == 0) order[atomicAdd(next, 1)] = blockIdx.x * 10 + threadIdx.x / 32;
}"""


def progress_when_stopped():
    counts = gputest.zeros(8 * 96, "u4")
    with gputest.config(timeout=60), pytest.raises(KernelError, match="instructions") as caught:
        gputest.compile(ENDLESS).kernel("k")[8, 96](counts)
    return tuple(caught.value.findings), tuple(counts.to_host())


def test_a_spent_budget_is_a_timeout_at_the_loop(run_with, fails, checks):
    run_with(budget=100_000)
    finding, message = fails(ENDLESS, (2, 64), np.zeros(128, "u4"), timeout=60)
    assert finding.kind == "timeout"
    assert "after 100000 instructions" in message


def test_a_budget_stops_a_run_at_the_same_place_on_any_number_of_threads(
    run_with, on_threads, checks
):
    run_with(budget=200_000)
    assert len({on_threads(count, progress_when_stopped) for count in (1, 4, 4)}) == 1


def test_a_larger_budget_gets_further(run_with):
    run_with(budget=100_000)
    _, less = progress_when_stopped()
    run_with(budget=1_000_000)
    _, more = progress_when_stopped()
    assert 0 < sum(less) < sum(more)


@pytest.mark.parametrize(
    ("shape", "iterations"), [((1, 32), 6000), ((1, 96), 2000), ((600, 32), 10)]
)
def test_a_budget_counts_each_instruction_of_each_warp(run_with, shape, iterations):
    source = COUNTED.format(adds='asm volatile("add.u32 %0, %0, 2;" : "+r"(x));' * 100)
    launch = gputest.compile(source).kernel("k")[shape]
    with gputest.config(checks=False):
        run_with(budget=6000 * 110)
        launch(np.zeros(1, "u4"), iterations)
        run_with(budget=6000 * 100)
        with pytest.raises(KernelError, match="timeout"):
            launch(np.zeros(1, "u4"), iterations)


def test_a_budget_applies_to_a_launch_by_host_code(run_with):
    host = "\nvoid run() { unsigned* p; cudaMalloc(&p, 4); k<<<1, 1>>>(p); cudaFree(p); }"
    run_with(budget=100_000)
    with gputest.config(timeout=60), pytest.raises(KernelError, match="100000 instructions"):
        gputest.compile(ENDLESS + host).host("run")()


def test_the_timeout_in_seconds_still_holds_with_a_budget(run_with, fails):
    run_with(budget=2**62)
    assert "after 0.1 s" in fails(ENDLESS, (2, 64), np.zeros(128, "u4"), timeout=0.1)[1]


@pytest.mark.parametrize(
    ("policy", "order"),
    [
        (_core.POLICY_ASCENDING, [0, 1, 10, 11, 20, 21]),
        (_core.POLICY_DESCENDING, [21, 20, 11, 10, 1, 0]),
    ],
)
def test_the_policy_orders_blocks_and_warps(run_with, checks, policy, order):
    run_with(policy=policy)
    result = gputest.compile(TICKETS).kernel("k")[3, 64](Out(6, "i4"), np.zeros(1, "i4"))
    assert result["order"].tolist() == order


def test_blocks_can_wait_for_each_other_in_descending_order(run_with, checks):
    source = """__global__ void k(int* turn) {
      while (atomicAdd(turn, 0) != blockIdx.x) continue;
      atomicAdd(turn, 1);
    }"""
    run_with(policy=_core.POLICY_DESCENDING)
    assert gputest.compile(source).kernel("k")[20, 1](np.zeros(1, "i4"))[0][0] == 20


def test_a_race_between_blocks_is_found_in_descending_order(run_with, fails):
    run_with(policy=_core.POLICY_DESCENDING)
    source = "__global__ void k(int* out) { *out = blockIdx.x; } // here"
    assert fails(source, (4, 1), Out(1, "i4"))[0].kind == "race"
