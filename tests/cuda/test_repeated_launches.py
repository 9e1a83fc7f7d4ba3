"""On a GPU, a kernel's later launches go through a graph. They must behave like the first."""

import numpy as np
import pytest
from support.findings import findings

import gputest
from gputest import LaunchError, Out, _toolkit, cmp

MANY = 20
X = np.arange(5000, dtype=np.float32)


def after_many(kernel, *arguments):
    for _ in range(MANY):
        kernel[1, 1](*arguments)
    return kernel


@pytest.mark.parametrize("checks", [True, False])
def test_each_launch_has_its_own_shape_and_arguments(kernels, checks):
    add, geometry = kernels.kernel("add"), kernels.kernel("geometry")
    held = [gputest.zeros(X.size, "f4"), gputest.to_device(X)]
    with gputest.config(checks=checks):
        for i, n in enumerate(np.random.default_rng(0).choice([0, 1, 33, 33, 5000], 3 * MANY)):
            result = add[1 + i % 3, 32](Out(n, "f4"), X[:n] + i, X[:n], n)
            cmp(result[0], 2 * X[:n] + i)
            assert 0 < result.seconds < 5
            shape = (1 + i % 2, 2, 1 + i % 3), (1 + i % 5, 1, 2)
            cmp(geometry[shape](Out(6, "u4"))[0], np.ravel(shape))
        for n in 10, 20:
            add[2, 32](held[0], held[1], held[1], n)
            cmp(held[0].to_host(), np.where(n > X, 2 * X, 0))


def test_a_launch_may_differ_in_a_value_alone(kernels):
    store = after_many(kernels.kernel("store<int>"), Out(1, "i4"), 5)[1, 1]
    assert [store(Out(1, "i4"), value)[0][0] for value in (5, 5, 6, 6, 5)] == [5, 5, 6, 6, 5]


def test_a_launch_may_differ_in_a_pointer_alone(kernels):
    store = after_many(kernels.kernel("store<int>"), Out(1, "i4"), 5)[1, 1]
    first, second = gputest.zeros(1, "i4"), gputest.zeros(1, "i4")
    with gputest.config(checks=False):
        for target in first, first, second:
            store(target, 7)
    assert (first.to_host()[0], second.to_host()[0]) == (7, 7)


def test_a_launch_may_differ_in_its_shape_alone(kernels):
    geometry = after_many(kernels.kernel("geometry"), Out(6, "u4"))
    assert [geometry[1, size](Out(6, "u4"))[0][3] for size in (1, 2, 2, 1)] == [1, 2, 2, 1]


def test_overruns_and_unwritten_outputs_are_still_found(kernels):
    fill = after_many(kernels.kernel("fill_range"), Out(8, "f4"), 0, 8, None)[1, 32]
    assert findings(fill, Out(8, "f4"), 0, 9, None) == [("out-of-bounds", "out", 32)]
    assert findings(fill, Out(8, "f4"), 0, 7, None) == [("unwritten", "out", 28)]
    cmp(fill(Out(8, "f4"), 0, 8, None)[0], 1.5)


def test_a_write_through_const_is_found_after_unchecked_launches(kernels):
    with gputest.config(checks=False):
        write = after_many(kernels.kernel("write_const"), np.zeros(4, "i4"), 1)[1, 1]
    assert findings(write, np.zeros(4, "i4"), 1) == [("const-write", "in", 4)]


def test_a_limit_and_then_an_assert_are_still_reported(kernels):
    expect = after_many(kernels.kernel("expect_positive"), np.ones(1, "i4"))
    with pytest.raises(LaunchError, match=r"shared memory .* limit of \d+"):
        expect[1, 1, 1 << 20](np.ones(1, "i4"))
    assert findings(expect[1, 1], -np.ones(1, "i4")) == [("assert", None, None)]


def test_a_bad_address_is_still_reported_and_the_next_launch_works(kernels):
    cell = gputest.zeros(1, "i4")
    write = after_many(kernels.kernel("write_at"), cell.ptr)
    assert findings(write[1, 1], 16) == [("invalid-address", None, None)]
    cmp(kernels.kernel("add")[1, 32](Out(5, "f4"), X, X, 5)[0], 2 * X[:5])


def test_each_launch_prints_its_own_lines(kernels):
    for i in range(1, 2 * MANY):
        printed = kernels.kernel("print_lines")[1, 1](i % 3).printed
        assert printed.splitlines() == [f"line {n}" for n in range(i % 3)]


def test_each_launch_sees_the_variable_that_the_last_one_left(kernels):
    for i in range(1, 2 * MANY):
        cmp(kernels.kernel("count_call<int>")[1, 1](Out(1, "i4"))[0], 10 + i)


def test_a_later_launch_may_ask_for_more_shared_memory(backend):
    source = """__global__ void k(int* out, int n) {
          extern __shared__ int cells[];
          int* own = new int(n);
          cells[n - 1] = *own;
          delete own;
          *out = ((volatile int*)cells)[n - 1];
        }"""
    kernel = gputest.compile(source).kernel("k")
    for n in [1] * MANY + [20_000, 2]:
        cmp(kernel[1, 1, 4 * n](Out(1, "i4"), n)[0], n)


def test_a_long_run_after_short_ones_is_timed_in_full(gpu, kernels_path):
    spin = after_many(gputest.compile(kernels_path).kernel("spin"), 0)[1, 1]
    assert all(spin(0.005).seconds > 1e-3 for _ in range(2))  # at 5 GHz or less


def test_the_check_kernels_use_no_local_memory(gpu):
    module = gputest.compile(_toolkit.SUPPORT / "device/check_kernels.cu")
    for name in "gputest_before", "gputest_after":
        assert module.kernel(name).resources.local_bytes == 0


def test_a_driver_may_refuse_graphs(double, monkeypatch, kernels_path):
    monkeypatch.setenv("DOUBLE_REFUSES_GRAPHS", "1")
    add = gputest.compile(kernels_path).kernel("add")[1, 32]
    for n in range(3 * MANY):
        cmp(add(Out(n, "f4"), X, X, n)[0], 2 * X[:n])
