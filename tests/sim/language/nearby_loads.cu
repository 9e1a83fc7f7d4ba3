// Several loads from one address at different offsets, which the interpreter speeds up.

__global__ void window(int* out, const int* in, int step) {
  const int* own = in + 3 + threadIdx.x / 2 * step;
  out[threadIdx.x] = own[0] + 10 * own[-3] + 100 * own[5];
}

__global__ void store_between(int* out, int* data, int* same) {
  int* own = data + threadIdx.x;
  int first = own[0];
  same[threadIdx.x + 32] = first + 1;
  out[threadIdx.x] = own[32];
}

__global__ void chase(int* out, const int* next) {
  const int* own = next + threadIdx.x;
  int sum = 0;
#pragma unroll 1
  for (int i = 0; i < 5; i++) {
    sum += own[1];
    own = next + own[0];
    sum += 3 * own[2];
  }
  out[threadIdx.x] = sum;
}

__global__ void across_a_barrier(int* out) {
  __shared__ int cells[128];
  int* own = cells + threadIdx.x;
  own[0] = threadIdx.x;
  own[64] = 2 * threadIdx.x;
  __syncthreads();
  int first = *(volatile int*)own + own[0] + own[64];
  __syncthreads();
  out[threadIdx.x] = first + own[1];
}

__global__ void many_arrays(int* out, const int* in, int apart) {
  int sum = 0;
#pragma unroll
  for (int offset = 0; offset < 3; offset++)
#pragma unroll
    for (int row = 0; row < 11; row++) sum += (row + 1) * (in + row * apart + threadIdx.x)[offset];
  out[threadIdx.x] = sum;
}
