// Failed assertions.

//// assertion-fails kind=assert n=64
#include <cassert>
__global__ void k(float* out, const float* in, int n) {
  assert(threadIdx.x < n - !FIXED);  // HERE
  out[threadIdx.x] = in[threadIdx.x];
}
