__global__ void early_return(int* data, int n) {
  __shared__ int cells[256];
  if (threadIdx.x >= n) return;
  cells[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = cells[n - 1 - threadIdx.x];
}

// Half of the remaining threads leave in each round.
__global__ void shrinking_block(int* out, const int* in) {
  __shared__ int cells[256];
  cells[threadIdx.x] = in[threadIdx.x];
  for (int width = 128; width > 0; width /= 2) {
    if (threadIdx.x >= 2 * width) return;
    __syncthreads();
    if (threadIdx.x < width) cells[threadIdx.x] += cells[threadIdx.x + width];
  }
  if (threadIdx.x == 0) *out = cells[0];
}

__global__ void counting(int3* out, const int* in) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = {__syncthreads_count(in[i]), !!__syncthreads_and(in[i]), !!__syncthreads_or(in[i])};
}

__global__ void sort_until_settled(int* data) {
  int* row = data + blockIdx.x * 2 * blockDim.x;
  bool swapped;
  do {
    swapped = false;
    for (int phase = 0; phase < 2; ++phase) {
      int at = 2 * threadIdx.x + phase;
      if (at + 1 < 2 * blockDim.x && row[at] > row[at + 1]) {
        int larger = row[at];
        row[at] = row[at + 1];
        row[at + 1] = larger;
        swapped = true;
      }
      if (phase == 0) __syncthreads();
    }
  } while (__syncthreads_or(swapped));
}

__device__ void wait_at(int barrier, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

__device__ void arrive_at(int barrier, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

// Warp 0 fills two buffers in turn, and warps 1 and 2 empty them. Warp 3 takes no part.
__global__ void producer_and_consumers(int* out, const int* in, int rounds) {
  constexpr int kFull = 1, kEmpty = 3, kThreads = 96;
  __shared__ int buffers[2][32];
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  for (int round = 0; round < rounds; ++round) {
    int slot = round % 2;
    if (warp == 0) {
      if (round >= 2) wait_at(kEmpty + slot, kThreads);
      buffers[slot][lane] = in[round * 32 + lane];
      arrive_at(kFull + slot, kThreads);
    } else if (warp < 3) {
      wait_at(kFull + slot, kThreads);
      out[(round * 2 + warp - 1) * 32 + lane] = warp * buffers[slot][31 - lane];
      if (round + 2 < rounds) arrive_at(kEmpty + slot, kThreads);
    }
  }
  __syncthreads();
}

// Each team of 64 threads has its own barrier, and passes it a different number of times.
__global__ void teams(int* data) {
  __shared__ int cells[3][64];
  int team = threadIdx.x / 64, member = threadIdx.x % 64, value = data[threadIdx.x];
  for (int round = 0; round < 1 + 2 * team; ++round) {
    cells[team][member] = value;
    wait_at(13 + team, 64);
    value = cells[team][(member + 1) % 64];
    wait_at(13 + team, 64);
  }
  data[threadIdx.x] = value;
}

__global__ void team_counts(int* out, const int* in) {
  asm volatile("{ .reg .pred odd; setp.ne.s32 odd, %1, 0; bar.red.popc.u32 %0, %2, 64, odd; }"
               : "=r"(out[threadIdx.x])
               : "r"(in[threadIdx.x] % 2), "r"(1 + threadIdx.x / 64));
}

// Unlike bar.sync, barrier.sync lets the lanes of a warp arrive at different instructions.
__global__ void unaligned_barrier(int* data) {
  __shared__ int cells[96];
  int i = threadIdx.x;
  if (i % 3) {
    cells[i] = data[i];
    __barrier_sync(0);
    data[i] = cells[95 - i];
  } else {
    cells[i] = -data[i];
    __barrier_sync(0);
    data[i] = 2 * cells[95 - i];
  }
}
