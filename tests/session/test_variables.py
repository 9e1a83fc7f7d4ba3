"""A module's __device__ and __constant__ variables."""

import numpy as np
import pytest

import gputest
from gputest import Out, cmp


def count_call(module, c_type="int"):
    out = Out((), np.int32 if c_type == "int" else np.float32)
    return module.kernel(f"count_call<{c_type}>")[1, 1](out)[0]


def test_variables_start_at_their_initial_values(kernels):
    assert (kernels["calls"], type(kernels["calls"])) == (10, np.int32)
    cmp(kernels["primes"], [2, 3, 5])
    cmp(kernels["weights"], np.zeros((2, 3)))


def test_in_says_whether_a_name_is_a_variable(kernels):
    assert "calls" in kernels
    assert "add" not in kernels


def test_values_last_across_calls_and_template_instances(kernels):
    assert [count_call(kernels, t) for t in ("int", "float", "int")] == [11, 12, 13]
    assert kernels["calls"] == 13
    kernels["calls"] = 100
    assert count_call(kernels, "float") == 101


def test_a_pointer_to_a_variable_stays_valid_across_template_instances(kernels):
    assert kernels.kernel("bump_cursor<int>")[1, 1](Out((), "i4"))[0] == 2
    assert kernels.kernel("bump_cursor<float>")[1, 1](Out((), "f4"))[0] == 3
    cmp(kernels["table"], [3, 2, 3, 4])


def test_a_pointer_variable_takes_a_device_array(kernels):
    kernels["cursor"] = held = gputest.zeros(1, "f4")
    kernels.kernel("bump_cursor<int>")[1, 1](Out((), "i4"))
    cmp(held, 1)


def test_two_modules_share_nothing(kernels, kernels_path):
    other = gputest.compile(kernels_path)
    assert [count_call(module) for module in (kernels, kernels, other)] == [11, 12, 11]


def test_each_device_has_its_own_values(double, kernels_path):
    module = gputest.compile(kernels_path)
    module["calls"] = 0
    with gputest.config(device=1):
        assert count_call(module) == 11
    assert count_call(module) == 1


def test_a_shorter_array_or_list_fills_the_start(kernels):
    kernels["weights"] = np.arange(6, dtype=np.float32).reshape(3, 2).T
    kernels["weights"] = np.float32([9, 8])
    cmp(kernels.kernel("read_weights<float>")[1, 1](Out(6, "f4"))[0], [9, 8, 4, 1, 3, 5])
    kernels["table"] = [0.5]
    cmp(kernels["table"], [0.5, 2, 3, 4])


def test_a_struct_variable_takes_a_dict(kernels):
    kernels["prototype"] = {"id": 4, "mass": 2.5, "position": (1, 2, 3)}
    assert kernels["prototype"].tolist() == (4, 2.5, (1, 2, 3))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("weights", np.zeros(7, np.float32), "28 bytes, and the variable only 24"),
        ("weights", np.zeros(6), r"astype\(np.float32\)"),
        ("table", [1, 2, 3, 4, 5], "takes 4 values"),
        ("calls", 0.5, "whole number"),
        ("primes", [1, 2, 3], "drop the const"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_and_changes_nothing(kernels, name, value, message):
    before = kernels[name]
    with pytest.raises(gputest.ArgumentError, match=message):
        kernels[name] = value
    cmp(kernels[name], before)


def test_an_unknown_variable_lists_the_near_ones(kernels):
    with pytest.raises(gputest.CompileError, match="Did you mean weights"):
        kernels["weigths"]


def test_template_instances_share_private_managed_and_static_variables(backend, host_code):
    module = gputest.compile(f"""
        static __device__ int a; namespace {{ __device__ int b; }}
        namespace ns {{ __device__ int c; }}
        __managed__ int d;
        namespace {{ __device__ int next() {{ static int e; return ++e; }} }}
        template <class T>
        __global__ void k(T* out) {{ *out = ++a + ++b + ++ns::c + ++d + next(); }}
        {host_code}""")
    module["a"], module["b"], module["ns::c"], module["d"] = 10, 20, 30, 40
    assert module.kernel("k<int>")[1, 1](Out((), "i4"))[0] == 105
    assert module.kernel("k<float>")[1, 1](Out((), "f4"))[0] == 110
    assert [module[name] for name in ("a", "b", "ns::c", "d")] == [12, 22, 32, 42]


def test_an_instance_that_nvcc_builds_shares_nvrtcs_variables(backend):
    module = gputest.compile("""
        namespace { __device__ float base = 2; }
        template <class T> __global__ void root(T* out) { *out = pow((T)base, 0.5 * sizeof(T)); }
        """)
    module["base"] = 3
    assert module.kernel("root<float>")[1, 1](Out(1, "f4"))[0] == 9
