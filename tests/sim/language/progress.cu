__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ void lock(int* mutex) {
  while (atomicCAS(mutex, 0, 1) != 0) {
  }
  __threadfence();
}

__device__ void unlock(int* mutex) {
  __threadfence();
  atomicExch(mutex, 0);
}

__global__ void spin_lock(int* log, int* length, int* mutex, int every) {
  if (threadIdx.x % every) return;
  lock(mutex);
  log[(*length)++] = thread_number();
  unlock(mutex);
}

__global__ void lock_inside_the_loop(int* log, int* length, int* mutex, int every) {
  for (bool done = threadIdx.x % every; !done;) {
    if (atomicExch(mutex, 1) == 0) {
      __threadfence();
      log[(*length)++] = thread_number();
      unlock(mutex);
      done = true;
    }
  }
}

__global__ void lock_with_backoff(int* log, int* length, int* mutex, int every) {
  if (threadIdx.x % every) return;
  for (unsigned pause = 8; atomicCAS(mutex, 0, 1) != 0; pause = min(2 * pause, 256)) {
    __nanosleep(pause);
  }
  __threadfence();
  log[(*length)++] = thread_number();
  unlock(mutex);
}

__global__ void ticket_lock(int* log, int* length, int* counters, int every) {
  if (threadIdx.x % every) return;
  volatile int* serving = counters + 1;
  int ticket = atomicAdd(counters, 1);
  while (*serving != ticket) {
  }
  __threadfence();
  log[(*length)++] = thread_number();
  __threadfence();
  *serving = ticket + 1;
}

__global__ void lock_in_shared_memory(int* sums) {
  __shared__ int mutex, sum;
  if (threadIdx.x == 0) mutex = sum = 0;
  __syncthreads();
  while (atomicCAS_block(&mutex, 0, 1) != 0) {
  }
  __threadfence_block();
  sum += thread_number();
  __threadfence_block();
  atomicExch_block(&mutex, 0);
  __syncthreads();
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

// Taking the lower lock first rules out a deadlock.
__global__ void transfers(int* balances, int* mutexes, const int2* pairs) {
  int2 pair = pairs[thread_number()];
  lock(mutexes + min(pair.x, pair.y));
  lock(mutexes + max(pair.x, pair.y));
  balances[pair.x] -= thread_number();
  balances[pair.y] += thread_number();
  unlock(mutexes + pair.x);
  unlock(mutexes + pair.y);
}

// Each thread adds the result of the one `distance` above it.
__global__ void wait_for_higher_thread(int* data, int distance) {
  __shared__ volatile int ready[256];
  int i = threadIdx.x;
  ready[i] = 0;
  __syncthreads();
  if (i + distance < blockDim.x) {
    while (!ready[i + distance]) {
    }
    __threadfence_block();
    data[i] += data[i + distance];
  }
  __threadfence_block();
  ready[i] = 1;
}

__global__ void ping_pong(int* log, volatile int* turn, int partner, int rounds) {
  if (threadIdx.x != 0 && threadIdx.x != partner) return;
  for (int step = threadIdx.x == 0; step < 2 * rounds; step += 2) {
    while (*turn != step) {
    }
    __threadfence_block();
    log[step] = (step ? log[step - 1] : 0) + threadIdx.x + 1;
    __threadfence_block();
    *turn = step + 1;
  }
}

// CUDA does not promise that two blocks run at once, so a wait for a block gives up in the end.
__device__ void wait_for_block(const volatile int* counter, int value) {
  for (int polls = 0; *counter < value; ++polls) {
    if (polls == 1 << 24) __trap();
  }
  __threadfence();
}

__global__ void wait_for_later_block(int* data, int* ready) {
  if (blockIdx.x + 1 < gridDim.x) {
    if (threadIdx.x == 0) wait_for_block(ready + blockIdx.x + 1, 1);
    __syncthreads();
    data[thread_number()] += data[thread_number() + blockDim.x];
  }
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) atomicExch(ready + blockIdx.x, 1);
}

__device__ void grid_barrier(int* arrivals, int& passed) {
  __syncthreads();
  passed += gridDim.x;
  if (threadIdx.x == 0) {
    __threadfence();
    atomicAdd(arrivals, 1);
    wait_for_block(arrivals, passed);
  }
  __syncthreads();
}

__global__ void scan_across_the_grid(int* data, int* arrivals) {
  int i = thread_number(), passed = 0;
  for (int step = 1; step < gridDim.x * blockDim.x; step *= 2) {
    int below = i >= step ? data[i - step] : 0;
    grid_barrier(arrivals, passed);
    data[i] += below;
    grid_barrier(arrivals, passed);
  }
}

__device__ unsigned blocks_done;

__global__ void last_block_sums(int* total, int* partial, const int* in) {
  __shared__ int sum;
  __shared__ bool is_last;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  atomicAdd(&sum, in[thread_number()]);
  __syncthreads();
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;
    __threadfence();
  }
  __syncthreads();
  if (!is_last) return;
  for (int i = threadIdx.x; i < gridDim.x; i += blockDim.x) atomicAdd(total, partial[i]);
}

__global__ void multiply_by_compare_and_swap(unsigned long long* product) {
  unsigned long long seen = *product, assumed;
  do {
    assumed = seen;
    seen = atomicCAS(product, assumed, assumed * (2 * thread_number() + 1));
  } while (seen != assumed);
}
