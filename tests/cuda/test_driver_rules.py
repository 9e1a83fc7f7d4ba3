"""The cuda backend against what the driver's manual allows, which the double acts out."""

import itertools

import numpy as np
import pytest
from support.double_state import HELD, fail
from support.findings import findings

import gputest
from gputest import BackendError, LaunchError, Out, cmp

INVALID_VALUE, OUT_OF_MEMORY, TENSOR_MEMORY_LEAK = 1, 2, 721
X = np.arange(100, dtype=np.float32)


def use_much(path):
    module = gputest.compile(path)
    held = gputest.to_device(X)
    held[1:].copy_from(held[:-1])
    cmp(held.to_host()[1:], X[:-1])
    module["calls"] = 3
    few = np.uint8([0xA5, 0xFF, 0x7F, 0])
    r = module.kernel("copy_and_count")[1, 1](Out(4, "u1"), few, 4, gputest.zeros(1, "i4"))
    assert (r[0].tolist(), r.printed, module["calls"]) == (few.tolist(), "ran\n", 4)


@pytest.mark.parametrize("result", [INVALID_VALUE, OUT_OF_MEMORY])
def test_whichever_call_fails_it_is_an_error_or_harmless(
    double_state, kernels_path, worker_pid, result
):
    use_much(kernels_path)
    worker, errors = worker_pid(), 0
    for call in itertools.count(1):
        fail(double_state, result, call=call)
        try:
            use_much(kernels_path)
        except (BackendError, LaunchError):
            errors += 1
        if double_state["countdown"]:
            break
    assert errors > 20
    assert worker_pid() == worker


@pytest.mark.parametrize(
    "function",
    ["cuGraphCreate", "cuGraphAddKernelNode", "cuGraphExecKernelNodeSetParams", "cuGraphLaunch"],
)
def test_a_graph_that_fails_is_destroyed(double_state, kernels_path, function):
    store = gputest.compile(kernels_path).kernel("store<int>")[1, 1]
    fail(double_state, INVALID_VALUE, function + "_v2" * ("Node" in function))
    for value in range(10_000):
        cmp(store(Out(1, "i4"), value)[0], value)
        if not double_state["countdown"]:
            break
    assert [double_state[name] for name in ("countdown", "graphs", "executables")] == [0, 0, 0]


@pytest.mark.parametrize(
    "function",
    ["cuModuleLoadData", "cuModuleGetFunction", "cuModuleGetGlobal_v2", "cuLaunchKernel"],
)
def test_pooled_memory_is_freed_when_the_driver_runs_out(double_state, kernels_path, function):
    use_much(kernels_path)
    gputest.zeros(1 << 20, "u1").free()
    fail(double_state, OUT_OF_MEMORY, function, call=2 if function == "cuLaunchKernel" else 1)
    cmp(gputest.compile(kernels_path).kernel("count_call<int>")[1, 1](Out(1, "i4"))[0], 11)
    assert double_state["countdown"] == 0


def test_memory_is_not_freed_under_queued_work(double_state, worker_pid):
    worker = worker_pid()
    gputest.zeros(300 << 20, "u1").free()  # too large for the pool to keep
    assert (worker_pid(), double_state["allocations"]) == (worker, 0)


def test_leaked_tensor_memory_is_the_kernels_fault(double_state, kernels_path):
    store = gputest.compile(kernels_path).kernel("store<int>")[1, 1]
    fail(double_state, TENSOR_MEMORY_LEAK, "cuLaunchKernel", call=2)
    assert findings(store, Out(1, "i4"), 1) == [("crash", None, None)]


def test_an_empty_array_is_not_blamed_for_what_was_in_memory(double, kernels_path):
    fill = gputest.compile(kernels_path).kernel("fill_range")[1, 1]
    with gputest.config(checks={"const-write", "unwritten"}):
        assert findings(fill, Out(8, "f4"), 0, 7, X[:0]) == [("unwritten", "out", 28)]


def test_a_thousand_modules_leave_nothing_behind(double_state, kernels_path):
    def use_module(makes_graph):
        count = gputest.compile(kernels_path).kernel("count_call<int>")[1, 1]
        assert count(Out(1, "i4"))[0] == 11
        for _ in range(10_000 * makes_graph):
            if count(Out(1, "i4")) and double_state["executables"]:
                break
        assert double_state["executables"] == makes_graph

    use_module(True)
    before = [int(double_state[name]) for name in HELD]
    for i in range(1000):
        use_module(i % 50 == 0)
    assert [double_state[name] for name in HELD] == before


def test_an_array_past_4_gib_is_reached_and_guarded_at_its_end(double, monkeypatch, kernels_path):
    monkeypatch.setenv("DOUBLE_GIB", "16")
    n = (1 << 31) + 5
    huge = gputest.zeros(n, "f4")
    huge[n - 4 :].copy_from(X[:4])
    fill = gputest.compile(kernels_path).kernel("fill_range")[1, 32]
    fill(huge, n - 2, n, None)
    huge[:5].copy_from(huge[n - 5 :])
    cmp(huge[:6].to_host(), [0, 0, 1, 1.5, 1.5, 0])
    assert findings(fill, huge, n - 2, n + 1, None) == [("out-of-bounds", "out", 4 * n)]
    with pytest.raises(gputest.KernelError, match=r"replay .* not tried with over 1 GiB"):
        fill(huge, n, n + 1, None)
