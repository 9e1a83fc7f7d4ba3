"""Host code's exact repeats of a launch are not checked again. Anything else must be."""

import pytest

import gputest
from gputest import KernelError

pytestmark = pytest.mark.usefixtures("cpu")

SOURCE = """#include <vector>
    enum { NOTHING, DATA, UNSET, FREED, VARIABLE, MANAGED, ARGUMENT, SHAPE, TEXTURE, STREAM };
    enum { N = 4096, REPEATS = 12 };
    __constant__ int variable;
    struct Arguments { int *out, *in, *other, *managed; cudaTextureObject_t texture; int shift; };

    __global__ void k(Arguments a) {
      int i = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
      for (int j = 0; j < 3000; j++) sum = sum * 3 + j;
      if (*a.other == 5) sum++;
      int unused = tex1Dfetch<int>(a.texture, 0);
      int shift = a.in[0] + variable + *a.managed + a.shift;
      int beyond = a.in[i + shift];  // only the checked build reads this
      a.out[i] = sum;
      if (!i) printf(".");
    }

    void loop(int change) {
      Arguments a = {};
      int* unset;
      for (int** each : {&a.out, &a.in, &a.other, &unset}) cudaMalloc(each, 4 * N);
      cudaMallocManaged(&a.managed, 4);
      *a.managed = 0;
      // The same bytes as unset memory has, so that only the record of unset bits changes.
      std::vector<int> zeros(N), same_bytes(N, 0x7ff47fa5);
      cudaMemcpy(a.in, zeros.data(), 4 * N, cudaMemcpyHostToDevice);
      cudaMemcpy(a.other, same_bytes.data(), 4 * N, cudaMemcpyHostToDevice);
      cudaMemcpyToSymbol(variable, zeros.data(), 4);
      cudaResourceDesc resource = {cudaResourceTypeLinear};
      resource.res.linear = {a.in, cudaCreateChannelDesc<int>(), 4 * N};
      cudaTextureDesc description = {};
      cudaCreateTextureObject(&a.texture, &resource, &description, 0);
      for (int i = 0; i < REPEATS; i++) k<<<N / 128, 128>>>(a);
      cudaDeviceSynchronize();

      int one = 1;
      cudaStream_t stream;
      cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
      if (change == DATA) cudaMemcpy(a.in, &one, 4, cudaMemcpyHostToDevice);
      if (change == UNSET) cudaMemcpy(a.other, unset, 4, cudaMemcpyDeviceToDevice);
      if (change == FREED) cudaFree(a.other);
      if (change == VARIABLE) cudaMemcpyToSymbol(variable, &one, 4);
      if (change == MANAGED) *a.managed = 1;
      if (change == ARGUMENT) a.shift = 1;
      if (change == TEXTURE) cudaDestroyTextureObject(a.texture);
      k<<<N / 128 + (change == SHAPE), 128>>>(a);
      if (change == STREAM) cudaMemsetAsync(a.in, 0, 4 * N, stream);
      cudaDeviceSynchronize();
      cudaStreamDestroy(stream);
      cudaDestroyTextureObject(a.texture);
      for (int* each : {a.out, a.in, a.other, a.managed, unset}) cudaFree(each);
    }

    __global__ void count(int* total, const int* table) {
      int sum = 0;
      for (int j = 0; j < 400000; j++) sum = sum * 3 + j;
      int unused = table[(*total)++];
    }

    void count_up() {
      int *total, *table;
      cudaMalloc(&total, 4), cudaMalloc(&table, 4 * 10);
      cudaMemset(total, 0, 4);
      for (int i = 0; i < 11; i++) count<<<1, 1>>>(total, table);
      cudaDeviceSynchronize();
    }"""

CHANGES = {
    "data": "out-of-bounds",
    "unset": "uninitialized",
    "freed": "invalid-address",
    "variable": "out-of-bounds",
    "managed": "out-of-bounds",
    "argument": "out-of-bounds",
    "shape": "out-of-bounds",
    "texture": "invalid-address",
    "stream": "race",
}


def test_each_repeat_still_takes_effect(capsys):
    gputest.compile(SOURCE).host("loop")(0)
    assert capsys.readouterr().out == "." * 13


@pytest.mark.parametrize("change", CHANGES)
def test_a_launch_that_differs_in_any_way_is_checked(change):
    with pytest.raises(KernelError) as raised:
        gputest.compile(SOURCE).host("loop")(1 + list(CHANGES).index(change))
    assert raised.value.findings[0].kind == CHANGES[change]


def test_a_launch_that_changes_its_own_input_is_checked_each_time():
    with pytest.raises(KernelError, match="out-of-bounds"):
        gputest.compile(SOURCE).host("count_up")()
