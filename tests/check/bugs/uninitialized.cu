// Unset values that reach a branch, an address, printf or an output.

//// shared-bins-never-cleared kind=uninitialized n=64 size=10
//// expect=np.bincount(x.astype(int),minlength=10)
__global__ void k(float* out, const float* in, int n) {
  __shared__ int bins[10];
  if (FIXED && threadIdx.x < 10) bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[(int)in[threadIdx.x]], 1);  // HERE
  __syncthreads();
  if (threadIdx.x < 10) out[threadIdx.x] = bins[threadIdx.x];  // HERE
}

//// accumulates-into-a-fresh-output kind=uninitialized n=64 out=fresh
__global__ void k(float* out, const float* in, int n) {
  if (FIXED) out[threadIdx.x] = 0;
  out[threadIdx.x] += in[threadIdx.x];  // HERE
}

//// shuffle-from-a-lane-that-left kind=uninitialized|sync block=32 n=20 size=1 expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  if (!FIXED && threadIdx.x >= n) return;
  float v = threadIdx.x < n ? in[threadIdx.x] : 0.f;
  for (int d = 16; d; d /= 2) v += __shfl_down_sync(~0u, v, d);  // HERE
  if (threadIdx.x == 0) *out = v;                                // HERE
}

//// accumulator-never-zeroed kind=uninitialized expect=np.full(n,x.sum())
__global__ void k(float* out, const float* in, int n) {
  float sum;
  if (FIXED) sum = 0;
  for (int i = 0; i < n; i++) sum += in[i];
  out[threadIdx.x] = sum;  // HERE
}

//// set-on-one-path-only kind=uninitialized expect=np.where(x>4,2*x,x)
__global__ void k(float* out, const float* in, int n) {
  float v = in[threadIdx.x], scale;
  if (v > 4) scale = 2;
  if (FIXED && v <= 4) scale = 1;
  out[threadIdx.x] = v * scale;  // HERE
}

//// switch-has-no-default kind=uninitialized expect=np.array([5,7,0])[x.astype(int)%3]
__device__ void cost_of(int code, float* cost) {
  switch (code) {
    case 0:
      *cost = 5;
      break;
    case 1:
      *cost = 7;
      break;
#if FIXED
    default:
      *cost = 0;
#endif
  }
}
__global__ void k(float* out, const float* in, int n) {
  float cost;
  cost_of((int)in[threadIdx.x] % 3, &cost);
  out[threadIdx.x] = cost;  // HERE
}

//// branch-on-an-unset-shared-flag kind=uninitialized
__global__ void k(float* out, const float* in, int n) {
  __shared__ int failed;
  if (FIXED && threadIdx.x == 0) failed = 0;
  __syncthreads();
  if (in[threadIdx.x] < 0) failed = 1;
  __syncthreads();
  if (failed) return;  // HERE
  out[threadIdx.x] = in[threadIdx.x];
}

//// unset-index-used-as-an-address kind=uninitialized
__global__ void k(float* out, const float* in, int n) {
  __shared__ unsigned order[64];
  if (FIXED || threadIdx.x < 63) order[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = in[order[threadIdx.x] % 64];  // HERE
}

//// unset-value-printed kind=uninitialized block=1
#include <cstdio>
__global__ void k(float* out, const float* in, int n) {
  int counts[2];
  for (int i = 0; i < n + FIXED; i++) counts[i] = i;
  printf("%d\n", counts[n]);  // HERE
  *out = *in;
}

//// reduction-reads-the-tail-of-a-partial-tile kind=uninitialized n=50 size=1 expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  int t = threadIdx.x;
  if (t < n) s[t] = in[t];
  if (FIXED && t >= n) s[t] = 0;
  for (int step = 32; step; step /= 2) {
    __syncthreads();
    if (t < step) s[t] += s[t + step];
  }
  if (t == 0) *out = s[0];  // HERE
}

//// unset-halo-times-a-zero-weight kind=uninitialized shared=260 expect=x+np.r_[0,x[:-1]]
__global__ void k(float* out, const float* in, int n) {
  extern __shared__ float tile[];
  int t = threadIdx.x;
  tile[t + 1] = in[t];
  if (FIXED && t == 0) tile[0] = 0;
  __syncthreads();
  float weight = t > 0;
  out[t] = tile[t + 1] + weight * tile[t];  // HERE
}

//// only-block-zero-fills-its-shared-memory kind=uninitialized grid=3 expect=x*x[0]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float scale;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if ((FIXED ? threadIdx.x : i) == 0) scale = in[0];
  __syncthreads();
  out[i] = scale * in[i];  // HERE
}

//// malloc-taken-for-calloc kind=uninitialized block=4
__global__ void k(float* out, const float* in, int n) {
  float* total = (float*)malloc(sizeof(float));
  if (FIXED) *total = 0;
  *total += in[threadIdx.x];
  out[threadIdx.x] = *total;  // HERE
  free(total);
}

//// constructor-forgets-a-member kind=uninitialized expect=2*x
struct Line {
  float slope, intercept;
  __device__ Line(float s) : slope(s) {
    if (FIXED) intercept = 0;
  }
  __device__ float at(float v) const { return slope * v + intercept; }
};
__global__ void k(float* out, const float* in, int n) {
  Line line(2), copy = line;
  out[threadIdx.x] = copy.at(in[threadIdx.x]);  // HERE
}

//// one-bit-field-of-two-is-set kind=uninitialized
struct State {
  unsigned ready : 1, skipped : 1;
};
__device__ void start(State* state) {
  state->ready = 1;
  if (FIXED) state->skipped = 0;
}
__global__ void k(float* out, const float* in, int n) {
  State state;
  start(&state);
  if (!state.ready) return;
  if (state.skipped) return;  // HERE
  out[threadIdx.x] = in[threadIdx.x];
}

//// union-written-narrow-and-read-wide kind=uninitialized
union Word {
  unsigned char bytes[4];
  unsigned whole;
};
__global__ void k(float* out, const float* in, int n) {
  Word word;
  for (int i = 0; i < 3 + FIXED; i++) word.bytes[i] = i ? 0 : in[threadIdx.x];
  out[threadIdx.x] = word.whole;  // HERE
}

//// broadcast-from-a-lane-that-set-nothing kind=uninitialized block=32 expect=np.full(n,x[0])
__global__ void k(float* out, const float* in, int n) {
  float v;
  if (threadIdx.x == 0) v = in[0];
  out[threadIdx.x] = __shfl_sync(~0u, v, FIXED ? 0 : 31);  // HERE
}

//// shuffle-source-outside-the-mask kind=uninitialized block=32 size=16 expect=np.roll(x[:16],-1)
__global__ void k(float* out, const float* in, int n) {
  int t = threadIdx.x;
  if (t < 16) out[t] = __shfl_sync(0xffff, in[t], (t + 1) % (FIXED ? 16 : 32));  // HERE
}

//// shuffle-from-beyond-a-partial-warp kind=uninitialized block=24 size=1 expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  float v = in[threadIdx.x];
  for (int d = 16; d; d /= 2) {
    float other = __shfl_down_sync(0xffffff, v, d);
    if (!FIXED || threadIdx.x + d < n) v += other;
  }
  if (threadIdx.x == 0) *out = v;  // HERE
}

//// atomic-sum-into-a-fresh-output kind=uninitialized size=1 out=fresh expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  if (FIXED && threadIdx.x == 0) *out = 0;
  __syncthreads();
  atomicAdd(out, in[threadIdx.x]);  // HERE
}

//// local-left-by-an-earlier-call kind=uninitialized
__device__ __noinline__ float remembered(float v, bool store) {
  float memory[2];
  if (store) memory[threadIdx.x % 2] = v;
  return memory[threadIdx.x % 2];
}
__global__ void k(float* out, const float* in, int n) {
  float v = remembered(in[threadIdx.x], true);
  out[threadIdx.x] = remembered(v, FIXED);  // HERE
}

//// sum-that-the-compiler-folds-away kind=uninitialized
__global__ void k(float* out, const float* in, int n) {
#if FIXED
  float sum = 0;
#else
  float sum;
#endif
  sum += in[threadIdx.x];  // HERE
  out[threadIdx.x] = sum;
}

//// offset-that-the-compiler-folds-away kind=uninitialized
__global__ void k(float* out, const float* in, int n) {
#if FIXED
  int offset = 0;
#else
  int offset;
#endif
  out[threadIdx.x] = in[threadIdx.x + offset];  // HERE
}

//// unset-argument-of-a-maths-function kind=uninitialized n=64 expect=x
__global__ void k(float* out, const float* in, int n) {
  float v;
  if (FIXED || threadIdx.x) v = in[threadIdx.x];
  out[threadIdx.x] = roundf(expf(logf(v)));  // HERE
}
