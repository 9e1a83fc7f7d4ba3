"""A launch past the device's limits is refused, and the next one works."""

import numpy as np
import pytest

import gputest
from gputest import Out, cmp


@pytest.mark.parametrize(
    ("shape", "limit"),
    [
        ((1, 1025), "1025 threads in x is past the device's limit of 1024"),
        ((1, (32, 33)), r"1056 threads \(32 x 33 x 1\) is past the device's limit of 1024"),
        ((1, (1, 1, 65)), "65 threads in z is past the device's limit of 64"),
        (((1, 65536), 1), "65536 blocks in y is past the device's limit of 65535"),
        ((2**31, 1), "2147483648 .* limit of .*2147483647"),
        ((1, 1, 1 << 20), r"shared memory .* limit of \d+"),
    ],
)
def test_a_shape_past_the_devices_limits_names_the_limit(kernels, shape, limit):
    with pytest.raises(gputest.LaunchError, match=limit):
        kernels.kernel("geometry")[shape](Out(6, "u4"))
    cmp(kernels.kernel("geometry")[(2, 3), [4, 5, 6]](Out(6, "u4"))[0], [2, 3, 1, 4, 5, 6])


def test_too_much_memory_is_a_launch_error(kernels):
    with pytest.raises(gputest.LaunchError, match="out of memory"):
        gputest.empty(2**50, np.float32)
    with pytest.raises(gputest.LaunchError, match="out of memory"):
        kernels.kernel("geometry")[1, 1](Out(2**50, "u4"))
    cmp(gputest.zeros(3, "f4"), 0)
