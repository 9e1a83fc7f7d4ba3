constexpr unsigned kAll = 0xffffffff;

__device__ int lane() { return threadIdx.x % 32; }

__global__ void shuffles(double* out, const double* in, int step, int width) {
  double x = in[threadIdx.x];
  out += 4 * threadIdx.x;
  out[0] = __shfl_sync(kAll, x, lane() * step, width);
  out[1] = __shfl_up_sync(kAll, x, step, width);
  out[2] = __shfl_down_sync(kAll, x, step, width);
  out[3] = __shfl_xor_sync(kAll, x, step, width);
}

__global__ void shuffle_from_two_branches(int* data) {
  int x = data[threadIdx.x];
  if (x % 2) {
    data[threadIdx.x] = __shfl_sync(kAll, 3 * x, 31 - lane()) + 1;
  } else {
    data[threadIdx.x] = -__shfl_sync(kAll, x / 2, (lane() + 1) % 32);
  }
}

__global__ void vote_from_three_branches(unsigned* out, const int* in) {
  int x = in[threadIdx.x];
  switch (lane() % 3) {
    case 0:
      out[threadIdx.x] = __ballot_sync(kAll, x & 1);
      break;
    case 1:
      out[threadIdx.x] = ~__ballot_sync(kAll, x & 2);
      break;
    default:
      out[threadIdx.x] = __ballot_sync(kAll, x & 4) >> 1;
  }
}

__device__ __noinline__ int warp_sum(int x) {
  for (int step = 16; step; step /= 2) x += __shfl_xor_sync(kAll, x, step);
  return x;
}

__device__ __noinline__ int sum_at_depth(int x, int depth) {
  return depth ? 2 * sum_at_depth(x + 1, depth - 1) % 1000003 : warp_sum(x);
}

__global__ void shuffle_from_two_call_sites(int* data) {
  int x = data[threadIdx.x];
  data[threadIdx.x] = x % 2 ? warp_sum(x) + 1 : -warp_sum(2 * x);
}

__global__ void shuffle_at_different_depths(int* data) {
  data[threadIdx.x] = sum_at_depth(data[threadIdx.x], lane() % 4);
}

// The lanes reach the one shuffle in different iterations.
__global__ void shuffle_in_different_iterations(int* data) {
  int x = data[threadIdx.x];
  for (int i = 0; i < 5; ++i) {
    if (i == lane() % 5) data[threadIdx.x] = __shfl_xor_sync(kAll, x, 1);
    x += 1000;
  }
}

__device__ unsigned present_lanes() {
  return kAll >> (32 - min(32, blockDim.x - threadIdx.x / 32 * 32));
}

// The lanes with one key form a group, and all the groups run each instruction together.
__global__ void groups(long long* out, const long long* keys, const int* in) {
  int i = threadIdx.x, x = in[i], same;
  unsigned peers = __match_any_sync(present_lanes(), keys[i]);
  out += 8 * i;
  out[0] = peers;
  out[1] = __shfl_sync(peers, x, __ffs(peers) - 1);
  out[2] = __ballot_sync(peers, x & 1) & peers;
  out[3] = !!__any_sync(peers, x & 1);
  out[4] = !!__all_sync(peers, x & 1);
  out[5] = !!__uni_sync(peers, x & 1);
  out[6] = __match_all_sync(peers, x & 1, &same);
  out[7] = !!same;
}

__global__ void reductions(long long* out, const long long* keys, const int* in) {
#if __CUDA_ARCH__ >= 800
  int x = in[threadIdx.x];
  unsigned peers = __match_any_sync(present_lanes(), keys[threadIdx.x]);
  out += 4 * threadIdx.x;
  out[0] = x % 2 ? __reduce_add_sync(peers, x) : -__reduce_add_sync(peers, 2 * x);
  out[1] = __reduce_min_sync(peers, x);
  out[2] = __reduce_max_sync(peers, unsigned(x));
  out[3] = __reduce_xor_sync(peers, unsigned(x));
#endif
}

__global__ void architecture(int* out) {
#ifdef __CUDA_ARCH__
  *out = __CUDA_ARCH__;
#endif
}

__global__ void vote_after_returns(unsigned* out, const int* in) {
  if (in[threadIdx.x] % 3 == 0) return;
  out[threadIdx.x] = __ballot_sync(kAll, 1);
}

__global__ void shrinking_mask(int* out, const int* in) {
  int left = in[threadIdx.x] % 9, company = 0;
  for (unsigned mask = __ballot_sync(kAll, left); left; mask = __ballot_sync(mask, --left) & mask) {
    company += __popc(mask);
  }
  out[threadIdx.x] = company;
}

__global__ void scan_through_shared(int* data) {
  __shared__ int cells[96];
  int i = threadIdx.x, sum = data[i];
  for (int step = 1; step < 32; step *= 2) {
    cells[i] = sum;
    __syncwarp();
    if (lane() >= step) sum += cells[i - step];
    __syncwarp();
  }
  data[i] = sum;
}

__global__ void syncwarp_from_two_branches(int* data) {
  __shared__ int cells[96];
  int i = threadIdx.x;
  if (i % 2) {
    cells[i] = data[i];
    __syncwarp();
    data[i] = cells[i - 1];
  } else {
    cells[i] = -data[i];
    __syncwarp();
    data[i] = cells[i + 1] + 1;
  }
}

// One atomic for all the active lanes that count in the same bin.
__global__ void aggregated_append(int* bins, int* counts, const int* in, int capacity) {
  int x = in[blockIdx.x * blockDim.x + threadIdx.x];
  if (x % 3 == 0) return;
  int bin = x % 4, first = 0;
  unsigned peers = __match_any_sync(__activemask(), bin);
  int leader = __ffs(peers) - 1;
  if (lane() == leader) first = atomicAdd(counts + bin, __popc(peers));
  first = __shfl_sync(peers, first, leader);
  bins[bin * capacity + first + __popc(peers & ((1u << lane()) - 1))] = x;
}
