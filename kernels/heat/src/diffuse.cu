#include "heat/solver.h"

namespace heat {

__global__ void diffuse_kernel(const real* now, real* next, int n, real rate) {
  __shared__ real tile[block_size + 2];
  int first = blockIdx.x * block_size, t = threadIdx.x + 1;
  for (int i = threadIdx.x; i < block_size + 2; i += block_size)
    tile[i] = now[min(max(first + i - 1, 0), n - 1)];
  __syncthreads();
  if (first + t <= n)
    next[first + t - 1] = tile[t] + rate * (tile[t - 1] - 2 * tile[t] + tile[t + 1]);
}

void diffuse(const real* now, real* next, int n, real rate) {
  diffuse_kernel<<<(n + block_size - 1) / block_size, block_size>>>(now, next, n, rate);
}

}  // namespace heat
