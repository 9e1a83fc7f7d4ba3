"""Compiler warnings and errors to which gputest adds an explanation."""

import numpy as np
import pytest

import gputest
from gputest import CompileError, KernelError, cmp

HOST_CALL = """#include <algorithm>
    float floor_at_0(float x) {{ return x > 0 ? x : 0; }}
    template <class T> __host__ __device__ T relu(T x) {{ return {}; }}
    template <class T> __global__ void k(T* x) {{ *x = relu(*x); }}
    double on_host(double x) {{ return relu(x); }}
"""
INSTANCE = "template __global__ void k(float*);"
STD_MAX = HOST_CALL.format("std::max<T>(x, 0)")


def test_a_host_call_in_device_code_is_warned_of_on_a_gpu_too(device):
    for _ in "built", "cached":
        with pytest.warns(UserWarning, match=r"^<source>\(3\): .*\"max\".*\nOn a device") as warned:
            gputest.compile(STD_MAX + INSTANCE)
        assert [w.filename for w in warned] == [__file__]


def test_a_host_call_that_a_kernel_reaches_is_a_finding_at_its_line(cpu):
    module = gputest.compile(HOST_CALL.format("floor_at_0(x)"))  # only the host calls it so far
    with pytest.warns(UserWarning, match="floor_at_0.* from a __host__ __device__ function"):
        kernel = module.kernel("k<float>")
    with pytest.raises(KernelError, match="calls a host function") as caught:
        kernel[1, 1](np.float32([-1]))
    assert [(found.kind, found.line) for found in caught.value.findings] == [("invalid-address", 3)]


def test_relaxed_constexpr_lets_a_kernel_call_std_max(cpu):
    module = gputest.compile(STD_MAX + INSTANCE, options=["--expt-relaxed-constexpr"])
    launch = module.kernel("k<float>")[1, 1]
    cmp([launch(np.float32([x]))[0][0] for x in (-1, 2)], [0, 2])


@pytest.mark.parametrize("others", [[], ["__device__ int other;"]], ids=["alone", "linked"])
def test_a_function_that_no_source_defines_is_named_once(cpu, others):
    source = "namespace n { __device__ int f(int); } __global__ void k(int* x) { *x = n::f(1); }"
    with pytest.raises(CompileError, match="n::f is declared, but not defined") as caught:
        gputest.compile([source, *others])
    assert str(caught.value).count("n::f(int)") == 1
    assert "tmpxft" not in str(caught.value)
