"""Code that depends on how a GPU lays out its memory."""

import numpy as np
import pytest

import gputest
from gputest import Out, cmp

pytestmark = pytest.mark.usefixtures("build")


@pytest.mark.parametrize(("c_type", "dtype"), [("unsigned char", "u1"), ("unsigned short", "u2")])
def test_narrow_atomics_on_an_arrays_last_partial_word(c_type, dtype):
    source = """#include <cuda/atomic>
    __global__ void k(T* counts) {
      __shared__ T own[5];
      if (threadIdx.x < 5) own[threadIdx.x] = 0;
      __syncthreads();
      cuda::atomic_ref<T, cuda::thread_scope_block>(own[threadIdx.x % 5]).fetch_add(1);
      __syncthreads();
      if (threadIdx.x < 5)
        cuda::atomic_ref<T, cuda::thread_scope_device>(counts[threadIdx.x]) += own[threadIdx.x];
    }"""
    kernel = gputest.compile(source, defines={"T": c_type}).kernel("k")
    cmp(kernel[3, 40](np.zeros(5, dtype))[0], 24)


def test_a_shared_address_fits_in_an_int():
    source = """__global__ void k(int* out) {
      __shared__ int s[2];
      volatile int address = __cvta_generic_to_shared(s + 1);
      *(int*)__cvta_shared_to_generic(address) = 7;
      *out = *(volatile int*)(s + 1);
    }"""
    cmp(gputest.compile(source).kernel("k")[1, 1](Out(1, "i4"))[0], 7)


def test_an_aligned_block_from_the_heap():
    source = """__global__ void k(size_t* out) {
      void* block = __nv_aligned_device_malloc(100, 256);
      *out = (size_t)block;
      free(block);
    }"""
    (address,) = gputest.compile(source).kernel("k")[1, 1](Out(1, "u8"))[0]
    assert (address > 0, address % 256) == (True, 0)


def test_128_bit_integers_need_no_nvcc(no_nvcc):
    source = "__global__ void k(long long* x) { *x = (__int128)*x * *x >> 64; }"
    cmp(gputest.compile(source).kernel("k")[1, 1](np.int64([3 << 40]))[0], 9 << 16)


def test_a_vector_over_a_local_array_that_was_not_aligned_for_it():
    source = """__global__ void k(float* out, const float4* in) {
      int before[1] = {1};
      float values[4];
      *(float4*)values = *in;
      *out = values[0] + values[3] + before[0];
    }"""
    cmp(gputest.compile(source).kernel("k")[1, 1](Out(1, "f4"), np.float32([1, 2, 3, 4]))[0], 6)
