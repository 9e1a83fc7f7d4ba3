// Overruns of arguments, shared and local arrays, variables and heap blocks.

//// write-one-past-the-end kind=out-of-bounds grid=4 block=256 n=1000 expect=2*x
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n + !FIXED) out[i] = 2 * in[min(i, n - 1)];  // HERE
}

//// read-before-the-start kind=out-of-bounds grid=4 block=256 n=1000 expect=x-np.r_[0,x[:-1]]
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float left = (FIXED && i == 0) ? 0.f : in[i - 1];  // HERE
  out[i] = in[i] - left;
}

//// write-lands-in-another-buffer kind=out-of-bounds block=128 n=128
__global__ void k(float* out, const float* in, int n) {
  int row = FIXED ? 0 : 1;
  out[row * n + threadIdx.x] = in[threadIdx.x];  // HERE
}

//// shared-array-spills-into-its-neighbour kind=out-of-bounds n=64 expect=x+x[::-1]
//// findings=2
__global__ void k(float* out, const float* in, int n) {
  __shared__ float a[FIXED ? 64 : 63], b[64];
  int t = threadIdx.x;
  a[t] = in[t];  // HERE
  __syncthreads();
  b[t] = a[n - 1 - t];  // HERE
  __syncthreads();
  out[t] = b[t] + b[n - 1 - t];
}

//// dynamic-shared-too-small kind=out-of-bounds n=64 shared=256 expect=x[::-1]
//// findings=2
__global__ void k(float* out, const float* in, int n) {
  extern __shared__ float s[];
  int pad = FIXED ? 0 : 4;
  s[threadIdx.x + pad] = in[threadIdx.x];  // HERE
  __syncthreads();
  out[threadIdx.x] = s[n - 1 - threadIdx.x + pad];  // HERE
}

//// local-array-overrun kind=out-of-bounds n=64 expect=np.ones(n)
__global__ void k(float* out, const float* in, int n) {
  float seen[FIXED ? 10 : 8] = {};
  seen[(int)in[threadIdx.x]] += 1;  // HERE
  float total = 0;
  for (float v : seen) total += v;
  out[threadIdx.x] = total;
}

//// no-guard-in-the-last-block kind=out-of-bounds grid=3 n=150 buffer=out offset=600
//// expect=np.arange(n)
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (!FIXED || i < n) out[i] = i;  // HERE
}

//// rows-and-columns-swapped kind=out-of-bounds block=16,4 buffer=in
__global__ void k(float* out, const float* in, int n) {
  int column = threadIdx.x, row = threadIdx.y;
  out[row * 16 + column] = in[FIXED ? row * 16 + column : column * 16 + row];  // HERE
}

//// vector-load-straddles-the-end kind=out-of-bounds block=8 n=30 size=8 buffer=in
//// expect=np.r_[x,0,0].reshape(8,4).sum(1)
__global__ void k(float* out, const float* in, int n) {
  int t = threadIdx.x;
  if (FIXED && 4 * t + 4 > n) {
    for (int i = 4 * t; i < n; i++) out[t] += in[i];
    return;
  }
  float4 v = reinterpret_cast<const float4*>(in)[t];  // HERE
  out[t] = v.x + v.y + v.z + v.w;
}

//// terminator-one-byte-too-far kind=out-of-bounds block=1 n=4 buffer=out offset=16
//// expect=np.zeros(n)
__global__ void k(float* out, const float* in, int n) {
  reinterpret_cast<char*>(out)[n * sizeof(float) - FIXED] = 0;  // HERE
}

//// negative-remainder kind=out-of-bounds buffer=in offset=-4 expect=np.roll(x,1)
__global__ void k(float* out, const float* in, int n) {
  int t = threadIdx.x;
  out[t] = in[(t - 1 + (FIXED ? n : 0)) % n];  // HERE
}

//// atomic-on-the-bin-after-the-last kind=out-of-bounds size=9 buffer=out offset=36
//// expect=np.bincount(x.astype(int))[1:]
__global__ void k(float* out, const float* in, int n) {
  atomicAdd(&out[(int)in[threadIdx.x] - FIXED], 1.f);  // HERE
}

//// search-starts-one-too-high kind=out-of-bounds buffer=edges offset=16 expect=np.minimum(x//2,4)
__constant__ float edges[4] = {2, 4, 6, 8};
__global__ void k(float* out, const float* in, int n) {
  int low = 0, high = FIXED ? 3 : 4;
  while (low <= high) {
    int middle = (low + high) / 2;
    bool above = edges[middle] <= in[threadIdx.x];  // HERE
    low = above ? middle + 1 : low;
    high = above ? high : middle - 1;
  }
  out[threadIdx.x] = low;
}

//// device-table-spills-into-the-next kind=out-of-bounds buffer=first offset=252
__device__ float first[63 + FIXED], second[64];
__global__ void k(float* out, const float* in, int n) {
  second[threadIdx.x] = in[threadIdx.x];
  first[threadIdx.x] = 0;  // HERE
  out[threadIdx.x] = second[threadIdx.x];
}

//// tile-has-no-room-for-its-halo kind=out-of-bounds buffer=tile offset=260
//// expect=x+np.r_[0,x[:-1]]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float tile[65 + FIXED];
  int t = threadIdx.x;
  tile[t + 1] = in[t];
  if (t < 2) tile[t * 65] = 0;  // HERE
  __syncthreads();
  out[t] = tile[t] + tile[t + 1];
}

//// reduction-starts-at-the-full-width kind=out-of-bounds size=1 buffer=s expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  int t = threadIdx.x;
  s[t] = in[t];
  for (int step = FIXED ? n / 2 : n; step; step /= 2) {
    __syncthreads();
    if (t < step) s[t] += s[t + step];  // HERE
  }
  if (t == 0) *out = s[0];
}

//// dynamic-shared-split-in-the-wrong-unit kind=out-of-bounds shared=512 buffer=pool
__global__ void k(float* out, const float* in, int n) {
  extern __shared__ float pool[];
  float* second = pool + (FIXED ? n : n * sizeof(float));
  pool[threadIdx.x] = in[threadIdx.x];
  second[threadIdx.x] = 0;  // HERE
  out[threadIdx.x] = pool[threadIdx.x];
}

//// one-slot-too-few-for-a-partial-warp kind=out-of-bounds block=80 buffer=seen offset=8
__global__ void k(float* out, const float* in, int n) {
  __shared__ int seen[(80 + (FIXED ? 31 : 0)) / 32];
  if (threadIdx.x % 32 == 0) seen[threadIdx.x / 32] = 1;  // HERE
  out[threadIdx.x] = in[threadIdx.x];
}

//// local-array-spills-into-its-neighbour kind=out-of-bounds buffer=low offset=16 expect=2*x
__global__ void k(float* out, const float* in, int n) {
  float before[4] = {}, low[4], after[4] = {};
  for (int i = 0; i < 5 - FIXED; i++) low[i] = in[threadIdx.x];  // HERE
  out[threadIdx.x] = low[0] + low[3] + before[n % 4] + after[n % 4];
}

//// callee-overruns-its-callers-array kind=out-of-bounds buffer=window offset=12 expect=3*x
__device__ void fill(float* to, int count, float value) {
  for (int i = 0; i < count; i++) to[i] = value;  // HERE
}
__global__ void k(float* out, const float* in, int n) {
  float before[5] = {}, window[3], after[5] = {};
  fill(window, FIXED ? 3 : 4, in[threadIdx.x]);
  out[threadIdx.x] = window[0] + window[1] + window[2] + before[n % 5] + after[n % 5];
}

//// pop-from-an-empty-stack kind=out-of-bounds buffer=stack offset=-4
__global__ void k(float* out, const float* in, int n) {
  float before[4] = {}, stack[4], after[4] = {}, sum = 0;
  int depth = 0;
  stack[depth++] = in[threadIdx.x];
  while (depth >= FIXED) sum += stack[--depth];  // HERE
  out[threadIdx.x] = sum + before[n % 4] + after[n % 4];
}

//// malloc-given-a-count-for-a-size kind=out-of-bounds block=4 offset=4
__global__ void k(float* out, const float* in, int n) {
  float* scratch = (float*)malloc(FIXED ? n * sizeof(float) : n);
  for (int i = 0; i < n; i++) scratch[i] = in[threadIdx.x];  // HERE
  out[threadIdx.x] = scratch[0];
  free(scratch);
}

//// memcpy-of-the-wrong-type-size kind=out-of-bounds buffer=pair
__global__ void k(float* out, const float* in, int n) {
  float from[4] = {0, in[threadIdx.x], 0, 0}, pair[2];
  memcpy(pair, from, FIXED ? sizeof pair : sizeof from);  // HERE
  out[threadIdx.x] = pair[1];
}

//// unsigned-index-below-zero kind=out-of-bounds buffer=in expect=np.r_[0,x[:-1]]
__global__ void k(float* out, const float* in, int n) {
  if (!FIXED || threadIdx.x > 0) out[threadIdx.x] = in[threadIdx.x - 1];  // HERE
}

//// whole-tile-loaded-from-a-short-array kind=out-of-bounds n=200 size=64 buffer=in offset=800
//// expect=np.r_[x[::4],np.zeros(14)]
#include <cub/block/block_load.cuh>
__global__ void k(float* out, const float* in, int n) {
  float items[4];
  if (FIXED)
    cub::LoadDirectBlocked(threadIdx.x, in, items, n, 0.f);
  else
    cub::LoadDirectBlocked(threadIdx.x, in, items);  // HERE
  out[threadIdx.x] = items[0];
}
