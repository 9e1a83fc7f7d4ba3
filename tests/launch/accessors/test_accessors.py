"""Arrays for PyTorch's packed tensor accessors."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import gputest
from gputest import ArgumentError, KernelError, Out, cmp

SOURCE = Path(__file__).with_name("kernels.cu")
X = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture
def module(backend):
    return gputest.compile(SOURCE, defines={"NEW_LAYOUT": 1})


def out():
    return Out(X.shape, np.float32)


def test_an_accessor_takes_what_a_pointer_does(module):
    twice = module.kernel("twice")
    for given in X, gputest.to_device(X), gputest.Pinned(X), X.astype(">f4"):
        cmp(twice[3, 4](out(), given)["out"], 2 * X)
    on_device = gputest.zeros((5, 4), np.float32)
    part = on_device[1:4]
    result = twice[3, 4](out=part, **{"in": X})
    assert result["out"] is part
    assert result["in"] is X
    cmp(on_device, np.pad(2 * X, [(1, 1), (0, 0)]))
    assert "twice(PackedTensorAccessor32<float, 2> out, PackedTensorAccessor64<const" in repr(twice)


def test_the_older_layout_works_too(backend):
    cmp(gputest.compile(SOURCE).kernel("twice")[3, 4](out(), X)["out"], 2 * X)


def test_many_launches_see_their_own_arrays(module):
    twice = module.kernel("twice")
    for rows in [1, 2, 3] * 8:
        cmp(twice[rows, 4](Out((rows, 4), np.float32), X[-rows:])["out"], 2 * X[-rows:])


@pytest.mark.parametrize(
    ("x", "strides"),
    [
        (X, [4, 1]),
        (X.T, [1, 4]),
        (X[:, 1::2], [4, 2]),
        (X[::-1, :3], [4, 1]),
        (np.broadcast_to(X[0], (2, 4)), [0, 1]),
    ],
    ids=["contiguous", "transposed", "gaps", "reversed", "broadcast"],
)
def test_an_array_keeps_its_strides(module, x, strides):
    result = module.kernel("axes")[1, 2](Out(4, np.int32), x)
    cmp(result["out"], [*x.shape, *strides])
    cmp(result["x"], x)
    cmp(module.kernel("twice")[x.shape](Out(x.shape, np.float32), x)["out"], 2 * x)


def test_a_kernel_that_ignores_the_strides_goes_wrong(module):
    for x in X.T, X[:, ::2]:
        result = module.kernel("twice_if_contiguous")[x.shape](Out(x.shape, np.float32), x)
        assert not np.array_equal(result["out"], 2 * x)


def test_a_write_between_the_elements_is_a_finding(module):
    launch, out = module.kernel("twice_if_contiguous")[3, 2], np.zeros_like(X)[:, ::2]
    with pytest.raises(gputest.KernelError, match=r"out-of-bounds.*\(4, 2\), at offset 1"):
        launch(out, X)
    with gputest.config(checks=False):
        launch(out, X)


def test_an_array_that_is_passed_twice_is_one_buffer_and_is_not_changed(module):
    x = X.copy().T
    result = module.kernel("add")[4, 3](x, x)
    cmp(result["y"], 2 * X.T)
    cmp(x, X.T)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (
            X.astype(np.float64),
            r"'x' is PackedTensorAccessor32<float, 2>, but .*astype\(np.float32",
        ),
        (X[0], "Pass an array with 2 dimensions"),
        (Out((1, 2, 3), np.float32), "Pass an array with 2 dimensions"),
        (np.broadcast_to(X[0, 0], (1, 2**31)), "2147483648, which does not fit in 32 bits"),
        (None, "takes an array, an Out or a DeviceArray"),
        ([[1.0]], "takes an array, an Out or a DeviceArray"),
    ],
)
def test_an_argument_that_does_not_fit_says_why(module, given, message):
    with pytest.raises(ArgumentError, match=message):
        module.kernel("axes")[1, 2](Out(4, np.int32), given)


def test_const_elements_cannot_be_written(module):
    with pytest.raises(ArgumentError, match="cannot write through it"):
        module.kernel("twice")[3, 4](out(), out())
    with pytest.raises(KernelError, match="const-write"):
        module.kernel("scribble")[1, 1](X)


def test_the_checks_see_an_accessors_array(module):
    twice = module.kernel("twice")
    with pytest.raises(KernelError, match=r"out-of-bounds.*out"):
        twice[4, 4](out(), np.ones((4, 4), np.float32))
    with pytest.raises(KernelError, match=r"unwritten.*'out'"):
        twice[2, 4](out(), X)
    with pytest.raises(KernelError, match="race"):
        module.kernel("collide")[1, 64](X)
    with pytest.raises(KernelError, match="uninitialized"):
        twice[3, 4](out(), gputest.empty((3, 4), np.float32))


def test_a_slice_of_a_device_array_has_its_own_bounds(cpu):
    twice = gputest.compile(SOURCE).kernel("twice")
    with pytest.raises(KernelError, match="out-of-bounds"):
        twice[3, 4](gputest.zeros((5, 4), np.float32)[:2], X)


def test_an_accessor_is_checked_beside_a_gpu(cuda):
    """The driver double finds a kernel by its symbol, so this has that of its `increment`."""
    source = """#include "accessor.cuh"
        extern "C" __global__ void _Z9incrementPim(at::PackedTensorAccessor32<int, 1> x, size_t n) {
          x[threadIdx.x % n] += 1;
        }"""
    increment = gputest.compile(source, include_dirs=[SOURCE.parent]).kernel("_Z9incrementPim")
    cmp(increment[1, 64](np.zeros(64, np.int32), 64)["x"], 1)
    with pytest.raises(KernelError, match=r"race.*x\["):
        increment[1, 64](np.zeros(32, np.int32), 32)


def check_element_types(module):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    dtypes = {
        "c10::Half": np.float16,
        "c10::BFloat16": bfloat16,
        "c10::complex<float>": np.complex64,
    }
    for name, dtype in dtypes.items():
        reverse, x = module.kernel(f"reverse<{name}>"), np.arange(6).astype(dtype)[::2]
        cmp(reverse[1, 3](Out(3, dtype), x)["out"], x[::-1])
        with pytest.raises(ArgumentError):
            reverse[1, 3](Out(3, dtype), np.float32([1, 2, 3]))


def test_narrow_and_complex_elements(module):
    check_element_types(module)


def test_an_accessor_in_a_struct_takes_a_device_array(module):
    x = gputest.to_device(X)
    module.kernel("clear_row")[1, 4]((1, x))
    cmp(x, X * np.float32([[1], [0], [1]]))
    with pytest.raises(ArgumentError, match=r"'job\.x'.*DeviceArray"):
        module.kernel("clear_row")[1, 4]((1, X))


def test_each_call_of_a_device_function_gets_the_whole_array(module):
    copy_diagonal = module.function("copy_diagonal")
    cmp(copy_diagonal.run(Out((1, 3), np.float32), X.T, [0, 1, 2])["out"], [X.diagonal()])
    with pytest.raises(KernelError, match="unwritten"):
        copy_diagonal(Out((1, 3), np.float32), X, [0, 1])


@pytest.mark.slow
def test_pytorchs_own_header(backend):
    if not (torch := find_spec("torch")):
        pytest.skip("PyTorch is not installed")
    include = Path(torch.origin).with_name("include")
    module = gputest.compile(SOURCE, {"WITH_TORCH": 1}, ["-std=c++20"], [include])
    cmp(module.kernel("twice")[4, 3](Out((4, 3), np.float32), X.T)["out"], 2 * X.T)
    check_element_types(module)
