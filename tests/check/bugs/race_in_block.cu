// Races between the warps of a block.

//// no-barrier-after-staging kind=race block=128 n=128 expect=x[::-1]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[128];
  s[threadIdx.x] = in[threadIdx.x];  // HERE
  if (FIXED) __syncthreads();
  out[threadIdx.x] = s[n - 1 - threadIdx.x];  // HERE
}

//// no-barrier-before-tile-reuse kind=race n=256 size=64 expect=x.reshape(4,64).sum(0)[::-1]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float tile[64];
  float sum = 0;
  for (int base = 0; base < n; base += 64) {
    tile[threadIdx.x] = in[base + threadIdx.x];  // HERE
    __syncthreads();
    sum += tile[63 - threadIdx.x];  // HERE
    if (FIXED) __syncthreads();
  }
  out[threadIdx.x] = sum;
}

//// transpose-without-a-barrier kind=race block=16,16 buffer=tile expect=x.reshape(16,16).T.ravel()
__global__ void k(float* out, const float* in, int n) {
  __shared__ float tile[16][17];
  int row = threadIdx.y, column = threadIdx.x;
  tile[row][column] = in[row * 16 + column];  // HERE
  if (FIXED) __syncthreads();
  out[row * 16 + column] = tile[column][row];  // HERE
}

//// scan-in-place kind=race block=128 buffer=s expect=x.cumsum()
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[128];
  int t = threadIdx.x;
  s[t] = in[t];
  for (int d = 1; d < n; d *= 2) {
    __syncthreads();
    float left = t >= d ? s[t - d] : 0;  // HERE
    if (FIXED) __syncthreads();
    s[t] += left;  // HERE
  }
  out[t] = s[t];
}

//// reduction-barrier-outside-the-loop kind=race block=128 size=1 buffer=s expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[128];
  int t = threadIdx.x;
  s[t] = in[t];
  __syncthreads();
  for (int step = 64; step; step /= 2) {
    if (t < step) s[t] += s[t + step];  // HERE
    if (FIXED) __syncthreads();
  }
  __syncthreads();
  if (t == 0) *out = s[0];
}

//// double-buffer-never-flips kind=race n=256 size=64 buffer=tiles
//// expect=x.reshape(4,64).sum(0)[::-1]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float tiles[2][64];
  int t = threadIdx.x, side = 0;
  for (int base = 0; base < n; base += 64) {
    tiles[side][t] = in[base + t];  // HERE
    __syncthreads();
    out[t] += tiles[side][63 - t];  // HERE
    side = FIXED ? side ^ 1 : side & 1;
  }
}

//// broadcast-slot-reused kind=race buffer=slot expect=np.full(n,x[0]+x[1])
__device__ float broadcast(float v, int from) {
  __shared__ float slot;
  if (FIXED) __syncthreads();
  if (threadIdx.x == from) slot = v;  // HERE
  __syncthreads();
  return slot;  // HERE
}
__global__ void k(float* out, const float* in, int n) {
  for (int from = 0; from < 2; from++) out[threadIdx.x] += broadcast(in[threadIdx.x], from);
}

//// flag-reset-then-raised kind=race buffer=found expect=np.ones(n)
__global__ void k(float* out, const float* in, int n) {
  __shared__ int found;
  if (threadIdx.x == 0) found = 0;  // HERE
  if (FIXED) __syncthreads();
  if (threadIdx.x >= 32 && in[threadIdx.x] > 4) found = 1;  // HERE
  __syncthreads();
  out[threadIdx.x] = found;
}

//// flag-reset-while-others-still-test-it kind=race buffer=again expect=np.zeros(n)
__global__ void k(float* out, const float* in, int n) {
  __shared__ int again;
  float left = in[threadIdx.x];
  for (int round = 0; round < 10; round++) {
    if (threadIdx.x == 0) again = 0;  // HERE
    __syncthreads();
    left = fmaxf(left - 1, 0);
    if (left > 0) again = 1;
    __syncthreads();
    out[threadIdx.x] = again;  // HERE
    if (FIXED) __syncthreads();
  }
}

//// histogram-without-atomics kind=race size=10 buffer=bins
//// expect=np.bincount(x.astype(int),minlength=10)
__global__ void k(float* out, const float* in, int n) {
  __shared__ int bins[10];
  int t = threadIdx.x, bin = in[t];
  if (t < 10) bins[t] = 0;
  __syncthreads();
  if (FIXED) atomicAdd(&bins[bin], 1);
  if (!FIXED) bins[bin]++;  // HERE
  __syncthreads();
  if (t < 10) out[t] = bins[t];
}

//// counter-read-while-others-still-add kind=race size=1 buffer=count expect=[(x>4).sum()]
__global__ void k(float* out, const float* in, int n) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  if (in[threadIdx.x] > 4) atomicAdd(&count, 1);  // HERE
  if (FIXED) __syncthreads();
  if (threadIdx.x == 63) *out = count;  // HERE
}

//// fence-taken-for-a-barrier kind=race buffer=out size=128 expect=np.r_[x,x[::-1]]
__global__ void k(float* out, const float* in, int n) {
  out[threadIdx.x] = in[threadIdx.x];  // HERE
  FIXED ? __syncthreads() : __threadfence_block();
  out[n + threadIdx.x] = out[n - 1 - threadIdx.x];  // HERE
}

//// warp-barrier-between-warps kind=race buffer=sums size=1 expect=[x.sum()]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float sums[2];
  float v = in[threadIdx.x];
  for (int d = 16; d; d /= 2) v += __shfl_xor_sync(~0u, v, d);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = v;  // HERE
  FIXED ? __syncthreads() : __syncwarp();
  if (threadIdx.x == 0) *out = sums[0] + sums[1];  // HERE
}

//// every-warp-writes-slot-zero kind=race buffer=firsts size=1 expect=[x[0]]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float firsts[2];
  int t = threadIdx.x;
  if (t % 32 == 0) firsts[FIXED ? t / 32 : 0] = in[t] + t;  // HERE
  __syncthreads();
  if (t == 0) *out = firsts[0];
}

//// two-dynamic-arrays-are-one kind=race shared=512 expect=x[::-1]
extern __shared__ float values[];
extern __shared__ int keys[];
__global__ void k(float* out, const float* in, int n) {
  int t = threadIdx.x;
  values[t] = in[t];                      // HERE
  keys[(FIXED ? n : 0) + n - 1 - t] = t;  // HERE
  __syncthreads();
  out[t] = values[keys[(FIXED ? n : 0) + t] & 63];
}

//// bit-fields-share-a-word kind=race buffer=halves expect=np.full(n,3)
struct Halves {
  unsigned low : 4;
#if FIXED
  unsigned : 0;
#endif
  unsigned high : 4;
};
__global__ void k(float* out, const float* in, int n) {
  __shared__ Halves halves;
  if (threadIdx.x == 0) halves = {};
  __syncthreads();
  if (threadIdx.x % 32 == 0) threadIdx.x ? halves.high = 2 : halves.low = 1;  // HERE
  __syncthreads();
  out[threadIdx.x] = halves.low + halves.high;
}

//// word-read-over-a-neighbours-byte kind=race buffer=bytes size=16 expect=x.reshape(16,4).sum(1)
__global__ void k(float* out, const float* in, int n) {
  __shared__ __align__(4) unsigned char bytes[64];
  int t = threadIdx.x;
  bytes[t] = in[t];  // HERE
  if (FIXED) __syncthreads();
  if (t < 16) out[t] = reinterpret_cast<unsigned*>(bytes)[t] * 0x01010101u >> 24;  // HERE
}

//// half-word-store-covers-a-neighbours-byte kind=race buffer=marks
//// expect=np.r_[np.zeros(33),1,np.zeros(30)]
__global__ void k(float* out, const float* in, int n) {
  __shared__ __align__(2) unsigned char marks[64];
  int t = threadIdx.x;
  marks[t] = 0;
  __syncthreads();
  if (t == 33) marks[33] = 1;  // HERE
  if (t == 0 && FIXED) marks[32] = 0;
  if (t == 0 && !FIXED) *reinterpret_cast<short*>(marks + 32) = 0;  // HERE
  __syncthreads();
  out[t] = marks[t];
}

//// vector-store-against-a-scalar-load-of-its-last-part kind=race buffer=s n=256 size=64
//// expect=x[3::4][::-1]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float4 s[64];
  int t = threadIdx.x;
  s[t] = reinterpret_cast<const float4*>(in)[t];  // HERE
  if (FIXED) __syncthreads();
  out[t] = s[63 - t].w;  // HERE
}

//// producer-arrives-before-it-writes kind=race buffer=s n=32
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[32];
  int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) {
    if (!FIXED) asm volatile("bar.arrive 1, 64;" ::: "memory");
    s[lane] = in[lane];  // HERE
    if (FIXED) asm volatile("bar.arrive 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    out[lane] = s[lane];  // HERE
  }
}

//// consumer-arrives-and-does-not-wait kind=race buffer=s n=32
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[32];
  int lane = threadIdx.x % 32;
  if (threadIdx.x < 32) s[lane] = in[lane];  // HERE
  if (FIXED || threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
  } else {
    asm volatile("bar.arrive 1, 64;" ::: "memory");
  }
  if (threadIdx.x >= 32) out[lane] = s[lane];  // HERE
}

//// consumer-frees-the-slot-before-it-reads kind=race buffer=slot n=128
__global__ void k(float* out, const float* in, int n) {
  __shared__ float slot[32];
  for (int i = threadIdx.x % 32; i < n; i += 32) {
    if (threadIdx.x < 32) {
      slot[i % 32] = in[i];  // HERE
      asm volatile("bar.arrive 1, 64;" ::: "memory");
      asm volatile("bar.sync 2, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      if (!FIXED) asm volatile("bar.arrive 2, 64;" ::: "memory");
      out[i] = slot[i % 32];  // HERE
      if (FIXED) asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}

//// partner-is-behind-another-named-barrier kind=race block=128 buffer=s expect=x[np.arange(n)^32]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[128];
  int t = threadIdx.x;
  s[t] = in[t];  // HERE
  asm volatile("bar.sync %0, 64;" ::"r"(1 + (FIXED ? t / 64 : t / 32 % 2)) : "memory");
  out[t] = s[t ^ 32];  // HERE
}

//// both-ends-of-a-pair-swap-it kind=race buffer=s expect=x[::-1]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  int t = threadIdx.x, u = n - 1 - t;
  s[t] = in[t];
  __syncthreads();
  float kept;
  if (!FIXED || t < u) kept = s[t], s[t] = s[u], s[u] = kept;  // HERE
  __syncthreads();
  out[t] = s[t];
}

//// heap-block-shared-without-a-barrier kind=race expect=x[::-1]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float* scratch;
  if (threadIdx.x == 0) scratch = (float*)malloc(n * sizeof(float));
  __syncthreads();
  scratch[threadIdx.x] = in[threadIdx.x];  // HERE
  if (FIXED) __syncthreads();
  out[threadIdx.x] = scratch[n - 1 - threadIdx.x];  // HERE
  __syncthreads();
  if (threadIdx.x == 0) free(scratch);
}

//// allowing-one-race-hides-no-other kind=race buffer=s expect=x[::-1]
__global__ void k(float* out, const float* in, int n) {
  __shared__ float s[64];
  __shared__ int last_seen;
  last_seen = threadIdx.x;           // gputest: allow race
  s[threadIdx.x] = in[threadIdx.x];  // HERE
  if (FIXED) __syncthreads();
  out[threadIdx.x] = s[n - 1 - threadIdx.x];  // HERE
}
