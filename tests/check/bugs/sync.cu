// Barriers and warp functions that the threads do not reach together.

//// threads-wait-at-different-barriers kind=sync n=64 expect=x[::-1]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  int t = threadIdx.x;
  s[t] = in[t];
  if (!FIXED && t < 32) {
    if (__syncthreads_or(t == n)) return;  // HERE
  } else {
    __syncthreads();  // HERE
  }
  out[t] = s[n - 1 - t];
}

//// a-barrier-in-each-arm kind=sync expect=x[::-1]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  int t = threadIdx.x;
  if (t % 2) {
    s[t] = in[t];
    if (!FIXED) __syncthreads();  // HERE
  } else {
    s[t] = fabsf(in[t]);
    if (!FIXED) __syncthreads();  // HERE
  }
  if (FIXED) __syncthreads();
  out[t] = s[n - 1 - t];
}

//// trip-count-differs-between-threads kind=sync n=96
__global__ void k(float* out, const float* in, int n) {
  for (int i = threadIdx.x; i < (FIXED ? 128 : n); i += 64) {
    if (i < n) out[i] = in[i];
    __syncthreads();  // HERE
  }
  __syncthreads();  // HERE
}

//// barrier-in-a-helper-called-from-two-arms kind=sync
__device__ void store_and_wait(float* to, float v) {
  *to = v;
  __syncthreads();  // HERE
}
__global__ void k(float* out, const float* in, int n) {
  int t = threadIdx.x;
  if (FIXED || t < 32) {
    store_and_wait(out + t, in[t]);  // HERE
  } else {
    store_and_wait(out + t, fabsf(in[t]));  // HERE
  }
}

//// count-taken-inside-the-condition kind=sync expect=(x>4)*(x>4).sum()
__global__ void k(float* out, const float* in, int n) {
  bool large = in[threadIdx.x] > 4;
  int count = 0;
  if (FIXED || large) count = __syncthreads_count(large);  // HERE
  __syncthreads();                                         // HERE
  out[threadIdx.x] = large * count;
}

//// convergence-tested-per-thread kind=sync expect=np.zeros(n)
__global__ void k(float* out, const float* in, int n) {
  float left = in[threadIdx.x];
  for (bool again = true; again;) {
    left = fmaxf(left - 1, 0);
    bool all_done = __syncthreads_and(left == 0);  // HERE
    again = FIXED ? !all_done : left > 0;
  }
  __syncthreads();  // HERE
  out[threadIdx.x] = left;
}

//// upper-half-uses-the-lower-halfs-mask kind=sync block=32 expect=np.repeat(x[::16],16)
__global__ void k(float* out, const float* in, int n) {
  unsigned mask = 0xffffu << (FIXED ? threadIdx.x & 16 : 0);
  out[threadIdx.x] = __shfl_sync(mask, in[threadIdx.x], 0, 16);  // HERE
}

//// mask-one-lane-short kind=sync block=32 n=20
__global__ void k(float* out, const float* in, int n) {
  if (threadIdx.x >= n) return;
  __syncwarp((1u << (n - !FIXED)) - 1);  // HERE
  out[threadIdx.x] = in[threadIdx.x];
}

//// predicate-passed-as-the-mask kind=sync block=32 expect=np.full(n,(x>4).sum())
__global__ void k(float* out, const float* in, int n) {
  bool large = in[threadIdx.x] > 4;
  unsigned votes = FIXED ? __ballot_sync(~0u, large) : __ballot_sync(large, ~0u);  // HERE
  out[threadIdx.x] = __popc(votes);
}

//// lanes-meet-with-different-masks kind=sync block=32 expect=np.ones(n)
__global__ void k(float* out, const float* in, int n) {
  unsigned mask = FIXED || threadIdx.x < 16 ? ~0u : 0xffffff00;
  out[threadIdx.x] = __all_sync(mask, in[threadIdx.x] > 0);  // HERE
}

//// full-mask-inside-a-branch kind=sync block=32 expect=np.r_[np.full(20,x[0]),x[20:]]
__global__ void k(float* out, const float* in, int n) {
  float v = in[threadIdx.x];
  unsigned mask = FIXED ? __ballot_sync(~0u, threadIdx.x < 20) : ~0u;
  if (threadIdx.x < 20) v = __shfl_sync(mask, v, 0);  // HERE
  out[threadIdx.x] = v;
}

//// full-mask-in-a-loop-with-a-ragged-end kind=sync block=32 n=40 size=32
//// expect=np.r_[np.full(8,2),np.ones(24)]
__global__ void k(float* out, const float* in, int n) {
  int rounds = 0;
  for (int i = threadIdx.x; i < (FIXED ? 64 : n); i += 32) {
    bool any = __any_sync(~0u, i < n && in[i] > 0);  // HERE
    rounds += any && i < n;
  }
  out[threadIdx.x] = rounds;
}

//// warp-barrier-against-block-barrier kind=sync
__global__ void k(float* out, const float* in, int n) {
  if (threadIdx.x < 16) __syncwarp(FIXED ? 0xffff : ~0u);  // HERE
  __syncthreads();                                         // HERE
  out[threadIdx.x] = in[threadIdx.x];
}

//// named-barrier-counts-too-many kind=sync block=96
__global__ void k(float* out, const float* in, int n) {
  if (threadIdx.x < 64) asm volatile("bar.sync 1, %0;" ::"n"(FIXED ? 64 : 96));  // HERE
  __syncthreads();                                                               // HERE
  out[threadIdx.x] = in[threadIdx.x];
}

//// named-barriers-taken-in-opposite-orders kind=sync
__global__ void k(float* out, const float* in, int n) {
  int first = FIXED || threadIdx.x < 32 ? 1 : 2;
  asm volatile("bar.sync %0, 64;" ::"r"(first));  // HERE
  asm volatile("bar.sync %0, 64;" ::"r"(3 - first));
  out[threadIdx.x] = in[threadIdx.x];
}

//// half-the-block-goes-round-the-barrier kind=sync
__global__ void k(float* out, const float* in, int n) {
  if (FIXED || threadIdx.x < 32) __syncthreads();  // HERE
  out[threadIdx.x] = in[threadIdx.x];
}

//// threads-store-and-return-from-a-loop-with-a-barrier kind=none
__global__ void k(float* out, const float* in, int n) {
  for (int round = 0;; round++) {
    if (round == in[threadIdx.x]) {
      out[threadIdx.x] = round;
      return;
    }
    __syncthreads();
  }
}

//// barrier-number-past-the-last kind=sync
__global__ void k(float* out, const float* in, int n) {
  asm volatile("bar.sync %0;" ::"r"(n / 4 - FIXED));  // HERE
  out[threadIdx.x] = in[threadIdx.x];
}

//// barrier-count-of-no-whole-warps kind=sync
__global__ void k(float* out, const float* in, int n) {
  asm volatile("bar.sync 1, %0;" ::"r"(FIXED ? n : n - 24));  // HERE
  out[threadIdx.x] = in[threadIdx.x];
}

//// barrier-counts-that-differ kind=sync
__global__ void k(float* out, const float* in, int n) {
  asm volatile("bar.sync 1, %0;" ::"r"(FIXED || threadIdx.x >= 32 ? n : n + 32));  // HERE
  out[threadIdx.x] = in[threadIdx.x];
}
