"""Arrays past 2^32 elements and 4 GiB. They take about 13 GiB of memory, and mostly hold zeros."""

import fcntl

import numpy as np
import pytest

import gputest
from gputest import KernelError, MismatchError, Out, cmp

SIZE = 2**32 + 4096
PLACES = np.array([0, 2**31 - 1, 2**31, 2**32 - 1, 2**32, SIZE - 1])
SOURCE = """
    __global__ void bump(unsigned char* bytes, const long long* places) {
      bytes[places[threadIdx.x]] += 10;
    }
    __global__ void fill(ulonglong2* out, size_t n) {
      for (size_t i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) out[i] = {i, ~i};
    }
"""


@pytest.fixture(autouse=True)
def _one_at_a_time(thorough):
    with open(__file__) as shared:
        fcntl.flock(shared, fcntl.LOCK_EX)
        yield


@pytest.fixture
def marked():
    array = np.zeros(SIZE, np.uint8)
    array[PLACES] = range(1, 7)
    return array


def test_it_is_copied_to_and_from_the_device(backend, marked):
    held = gputest.to_device(marked)
    cmp(held[2**32 - 1 : 2**32 + 1].to_host(), [4, 5])
    cmp(held.to_host(), marked)
    held.copy_from(marked[::-1])
    cmp(held[-1:].to_host(), 1)
    cmp(held[4095:4097].to_host(), [5, 4])


def test_a_kernel_reaches_all_of_it(backend, marked):
    bump = gputest.compile(SOURCE).kernel("bump")
    result = bump[1, len(PLACES)](marked, PLACES)[0]
    cmp(result[PLACES], range(11, 17))
    assert np.count_nonzero(result) == len(PLACES)


def test_an_overrun_of_it_has_a_64_bit_offset(backend, marked):
    bump = gputest.compile(SOURCE).kernel("bump")
    with pytest.raises(KernelError, match=rf"bytes\[{SIZE}\]") as caught:
        bump[1, 1](marked, np.array([SIZE]))
    assert caught.value.findings[0].offset == SIZE


def test_an_output_must_be_written_to_its_end(backend):
    fill, count = gputest.compile(SOURCE).kernel("fill")[128, 256], SIZE // 16
    with gputest.config(checks={"unwritten"}, timeout=600):
        cmp(fill(Out(2 * count, "u8"), count)[0][-4::2], [count - 2, count - 1])
        with pytest.raises(KernelError, match="unwritten") as caught:
            fill(Out(2 * count, "u8"), count - 1)
    assert (caught.value.findings[0].offset, caught.value.findings[0].count) == (SIZE - 16, 2)


def test_a_mismatch_has_64_bit_indices(marked):
    with pytest.raises(MismatchError) as caught:
        cmp(marked[1:], 0)
    error = caught.value
    assert (error.count, error.first, error.worst) == (5, (2**31 - 2,), (SIZE - 2,))
    with pytest.raises(MismatchError) as caught:
        gputest.cmpWithinTolerance(
            marked.reshape(-1, 4096), np.zeros((2**20 + 1, 4096), "u1"), 0, 4
        )
    assert (caught.value.count, caught.value.first) == (2, (2**20, 0))


def test_host_code_reaches_all_of_it(backend, marked):
    last = gputest.compile("int last(const unsigned char* x, long n) { return x[n - 1]; }")
    assert last.host("last")(marked, SIZE) == 6
