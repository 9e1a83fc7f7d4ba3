"""Host code is tested as it stands. A NumPy array is host memory, and a DeviceArray is not."""

import numpy as np
import pytest

import gputest
from gputest import KernelError, Out, cmp

pytestmark = pytest.mark.gputest

X = np.arange(64, dtype=np.float32)


@pytest.mark.parametrize("n", [0, 1, 256, 1000])
def test_the_host_function(n):
    x = np.arange(n, dtype=np.float32)
    result = gputest.compile("program.cu").host("square_on_device").run(Out(n, np.float32), x, n)
    cmp(result["h_out"], x**2)


@pytest.mark.filterwarnings("error::gputest.LeakWarning")
def test_the_whole_program():
    result = gputest.compile("program.cu").main()
    assert result.returncode == 0
    cmp([float(word) for word in result.printed.split()], X**2)


@pytest.fixture
def mistakes():
    return gputest.compile("mistakes.cu")


def test_a_host_pointer_on_the_device_is_caught(mistakes):
    if mistakes.host("device_reaches_host_memory")():
        pytest.skip("host pointers work on this GPU")
    with pytest.raises(KernelError, match="host pointer") as caught:
        mistakes.host("launch_on_host_memory")(Out(64, np.float32), X, 64)
    assert caught.value.findings[0].kind == "invalid-address"
    assert "square<<<1, n>>>(h_out, h_in, n);" in str(caught.value)


def test_the_cpu_backend_names_the_line_that_used_it(mistakes):
    with gputest.config(backend="cpu"), pytest.raises(KernelError) as caught:
        mistakes.host("launch_on_host_memory")(Out(64, np.float32), X, 64)
    (finding,) = caught.value.findings
    assert finding.message.startswith("the kernel used a host pointer")
    assert finding.file.endswith("square.cu")
    assert (finding.line, finding.thread) == (3, (0, 0, 0))


def test_a_copy_in_the_wrong_direction_is_caught(mistakes):
    with pytest.raises(KernelError, match="destination of cudaMemcpy must be device memory"):
        mistakes.host("swap_the_ends_of_a_copy")(gputest.empty(64, np.float32), X, 64)


def test_a_device_pointer_on_the_host_is_caught(mistakes):
    with pytest.raises(KernelError, match="host code read device memory directly"):
        mistakes.host("read_without_copying")(gputest.to_device(X))
