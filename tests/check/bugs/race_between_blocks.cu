// Races between blocks that do not try to hand data over, or do so through a grid's barrier.

//// blocks-add-without-an-atomic kind=race grid=8 block=32 n=8 size=1 expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  if (threadIdx.x) return;
  if (FIXED)
    atomicAdd(out, in[blockIdx.x]);
  else
    *out += in[blockIdx.x];  // HERE
}

//// block-barrier-used-across-blocks kind=race grid=2 n=128 size=256
//// expect=np.r_[x,x.reshape(2,64)[:,::-1].ravel()]
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * 64 + threadIdx.x;
  out[i] = in[i];  // HERE
  __syncthreads();
  int partner = FIXED ? blockIdx.x * 64 + 63 - threadIdx.x : n - 1 - i;
  out[n + i] = out[partner];  // HERE
}

//// one-block-resets-what-others-add kind=race grid=4 n=256 size=1 expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (!FIXED && i == 0) *out = 0;  // HERE
  __syncthreads();
  atomicAdd(out, in[i]);  // HERE
}

//// block-scoped-atomic-on-a-global-sum kind=race grid=4 size=1 buffer=out expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  float v = in[blockIdx.x * blockDim.x + threadIdx.x];
  FIXED ? atomicAdd(out, v) : atomicAdd_block(out, v);  // HERE
}

//// owner-uses-block-scope-and-thief-device-scope kind=race grid=2 block=1 size=1 buffer=next
//// expect=[1]
__device__ int next;
__global__ void k(float* out, const float* in, int n) {
  int task;
  if (blockIdx.x == 0) task = FIXED ? atomicAdd(&next, 1) : atomicAdd_block(&next, 1);  // HERE
  if (blockIdx.x == 1) task = atomicAdd(&next, 1);                                      // HERE
  atomicAdd(out, (float)task);
}

//// stencil-in-place kind=race grid=2 block=32 buffer=cells
__device__ float cells[65], next[65];
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float v = in[i] + cells[i + 1];  // HERE
  __syncthreads();
  (FIXED ? next : cells)[i] = v;  // HERE
  out[i] = v;
}

//// tiles-overlap-by-one kind=race grid=4 block=33 n=128 buffer=out expect=np.arange(n)//32
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * 32 + threadIdx.x;
  if (i < n && threadIdx.x < 33 - FIXED) out[i] = blockIdx.x;  // HERE
}

//// grid-stride-is-the-block-size kind=race grid=2 n=512 buffer=out
__global__ void k(float* out, const float* in, int n) {
  int stride = blockDim.x * (FIXED ? gridDim.x : 1);
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) out[i] += in[i];  // HERE
}

//// second-grid-dimension-ignored kind=race grid=2,2 block=32 size=64 buffer=out
//// expect=x[:64]+x[64:]
__global__ void k(float* out, const float* in, int n) {
  int column = blockIdx.x * 32 + threadIdx.x;
  float v = in[blockIdx.y * 64 + column];
  FIXED ? atomicAdd(&out[column], v) : out[column] += v;  // HERE
}

//// scratch-meant-to-be-shared kind=race grid=2 buffer=scratch findings=2
//// expect=x.reshape(2,64)[:,0].repeat(64)
__device__ float scratch[2];
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, slot = FIXED ? blockIdx.x : 0;
  if (threadIdx.x == 0) scratch[slot] = in[i] + i;  // HERE
  __syncthreads();
  out[i] = scratch[slot] - blockIdx.x * 64;  // HERE
}

//// only-the-first-and-last-of-many-blocks-meet kind=race grid=300 block=1 buffer=out offset=0
//// expect=np.arange(n)
__global__ void k(float* out, const float* in, int n) {
  out[blockIdx.x % (n - !FIXED)] = blockIdx.x;  // HERE
}

//// maximum-by-test-then-store kind=race grid=4 block=1 size=1 buffer=out expect=[x.max()]
__global__ void k(float* out, const float* in, int n) {
  float v = in[blockIdx.x];
  if (FIXED) atomicMax((int*)out, __float_as_int(v));
  if (!FIXED && v > *out) *out = v;  // HERE
}

//// queue-slot-reread-after-the-atomic kind=race grid=4 block=1 buffer=length expect=np.ones(n)
__device__ int length;
__global__ void k(float* out, const float* in, int n) {
  int slot = atomicAdd(&length, 1);  // HERE
  if (!FIXED) slot = length - 1;     // HERE
  out[slot] = 1;
}

//// relaxation-reads-a-distance-plainly kind=race grid=4 block=8 buffer=distance expect=np.ones(n)
__device__ int distance[33];
__global__ void k(float* out, const float* in, int n) {
  int from = blockIdx.x * blockDim.x + threadIdx.x;
  int own = FIXED ? atomicAdd(&distance[from], 0) : distance[from];      // HERE
  out[from] = atomicMin(&distance[from + 1], own - (int)in[from]) == 0;  // HERE
}

//// search-marks-a-vertex-that-others-test kind=race grid=4 block=8 size=10 buffer=visited
//// expect=np.isin(np.arange(10),x)
__device__ int visited[10];
__global__ void k(float* out, const float* in, int n) {
  int vertex = in[blockIdx.x * blockDim.x + threadIdx.x];
  bool first = FIXED ? !atomicExch(&visited[vertex], 1) : !visited[vertex];  // HERE
  if (!FIXED && first) visited[vertex] = 1;                                  // HERE
  if (first) atomicAdd(&out[vertex], 1.f);
}

//// byte-cleared-inside-a-word-of-atomics kind=race grid=2 block=1 buffer=counts
__device__ unsigned counts;
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 0) atomicAdd(&counts, 1);  // HERE
  if (blockIdx.x == 1 && FIXED) atomicAnd(&counts, 0x00ffffff);
  if (blockIdx.x == 1 && !FIXED) reinterpret_cast<char*>(&counts)[3] = 0;  // HERE
  out[blockIdx.x] = in[blockIdx.x];
}

//// vector-update-rewrites-a-neighbours-part kind=race grid=2 block=1 buffer=out
__global__ void k(float* out, const float* in, int n) {
  if (blockIdx.x == 1) out[1] = in[1];  // HERE
  if (blockIdx.x == 0 && FIXED) out[0] = in[0];
  if (blockIdx.x == 0 && !FIXED) *reinterpret_cast<float2*>(out) = make_float2(in[0], 0);  // HERE
}

//// block-sync-for-a-grid-sync kind=race grid=4 buffer=staged expect=x[::-1]
#include <cooperative_groups.h>
__device__ float staged[256];
__global__ void k(float* out, const float* in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  staged[i] = in[i];  // HERE
  FIXED ? cooperative_groups::this_grid().sync() : __syncthreads();
  out[i] = staged[n - 1 - i];  // HERE
}

//// one-grid-sync-of-two-in-a-loop kind=race grid=2 buffer=staged expect=np.roll(x,-192)
#include <cooperative_groups.h>
__device__ float staged[128];
__global__ void k(float* out, const float* in, int n) {
  auto grid = cooperative_groups::this_grid();
  int i = grid.thread_rank();
  float v = in[i];
  for (int round = 0; round < 3; round++) {
    staged[i] = v;  // HERE
    grid.sync();
    v = staged[(i + 64) % n];  // HERE
    if (FIXED) grid.sync();
  }
  out[i] = v;
}

//// counter-reset-by-the-first-to-arrive kind=race grid=4 block=1 n=4
__device__ unsigned tickets;
__global__ void k(float* out, const float* in, int n) {
  out[blockIdx.x] = in[blockIdx.x];
  if (atomicAdd(&tickets, 1) == (FIXED ? gridDim.x - 1 : 0)) tickets = 0;  // HERE
}

//// total-read-by-the-highest-block kind=race grid=4 block=1 n=4 size=2 expect=[x.sum(),0]
__global__ void k(float* out, const float* in, int n) {
  atomicAdd(out, in[blockIdx.x]);                              // HERE
  if (!FIXED && blockIdx.x == gridDim.x - 1) out[1] = out[0];  // HERE
}
