#include <cuda/atomic>
#include <cuda/latch>
#include <cuda/semaphore>

#include "items.cuh"

using cuda::memory_order_acq_rel;
using cuda::memory_order_acquire;
using cuda::memory_order_relaxed;
using cuda::memory_order_release;
using cuda::memory_order_seq_cst;

template <class T>
using DeviceRef = cuda::atomic_ref<T, cuda::thread_scope_device>;
template <class T>
using BlockRef = cuda::atomic_ref<T, cuda::thread_scope_block>;

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// The cells are neighbours, so narrow ones share a word.
template <class T, cuda::thread_scope SCOPE>
__device__ void update(T* cells, T* displaced, const T* in, cuda::memory_order order) {
  using Ref = cuda::atomic_ref<T, SCOPE>;
  T x = in[thread_number()];
  Ref(cells[0]).fetch_add(x, order);
  Ref(cells[1]).fetch_sub(x, order);
  Ref(cells[2]).fetch_min(x, order);
  Ref(cells[3]).fetch_max(x, order);
  displaced[thread_number()] = Ref(cells[4]).exchange(x, order);
  T seen = Ref(cells[5]).load(memory_order_relaxed);
  while (!Ref(cells[5]).compare_exchange_weak(seen, T(seen + 2 * x), order)) {
  }
  if constexpr (cuda::std::is_integral_v<T>) {
    Ref(cells[6]).fetch_xor(x, order);
    Ref(cells[7]).fetch_or(x & 0x5a, order);
    Ref(cells[8]).fetch_and(x | 0x5a, order);
  }
}

#define UPDATE(T, SCOPE, ORDER)                                                         \
  __global__ void update_##T##_##SCOPE##_##ORDER(T* cells, T* displaced, const T* in) { \
    update<T, cuda::thread_scope_##SCOPE>(cells, displaced, in, memory_order_##ORDER);  \
  }

UPDATE(u1, device, relaxed)
UPDATE(i2, device, acq_rel)
UPDATE(i4, system, seq_cst)
UPDATE(u4, block, acquire)
UPDATE(i8, device, release)
UPDATE(u8, system, relaxed)
UPDATE(f4, device, seq_cst)
UPDATE(f8, block, relaxed)

__device__ cuda::atomic<int, cuda::thread_scope_device> next_number{100};
__device__ cuda::std::atomic_flag claimed;

__global__ void owning_atomics(int* numbers, bool* first) {
  numbers[thread_number()] = next_number++;
  first[thread_number()] = !claimed.test_and_set();
}

// A block's place in the chain is the order in which it started.
__global__ void chain_of_blocks(int* data, int* started, int* finished) {
  int place = DeviceRef<int>(*started).fetch_add(1, memory_order_relaxed);
  while (DeviceRef<int>(*finished).load(memory_order_relaxed) != place) {
  }
  cuda::atomic_thread_fence(memory_order_acquire, cuda::thread_scope_device);
  if (place) data[place] += data[place - 1];
  cuda::atomic_thread_fence(memory_order_release, cuda::thread_scope_device);
  DeviceRef<int>(*finished).store(place + 1, memory_order_relaxed);
}

__global__ void wait_and_notify(int* data) {
  __shared__ int ready[70];
  int i = threadIdx.x;
  ready[i] = 0;
  __syncthreads();
  if (i + 1 < 70) {
    BlockRef<int>(ready[i + 1]).wait(0, memory_order_acquire);
    data[i] += data[i + 1];
  }
  BlockRef<int>(ready[i]).store(1, memory_order_release);
  BlockRef<int>(ready[i]).notify_all();
}

// With sequential consistency, at least one thread of each pair sees the other's store.
__global__ void store_then_load(int* seen, int* flags) {
  DeviceRef<int>(flags[thread_number()]).store(1);
  seen[thread_number()] = DeviceRef<int>(flags[(1 - blockIdx.x) * blockDim.x + threadIdx.x]).load();
}

__device__ cuda::binary_semaphore<cuda::thread_scope_device> mutex{1};
__device__ cuda::counting_semaphore<cuda::thread_scope_device, 3> seats{3};

__global__ void binary_semaphore(int* log, int* length) {
  mutex.acquire();
  log[(*length)++] = thread_number();
  mutex.release();
}

__global__ void counting_semaphore(int* company, int* seated) {
  seats.acquire();
  company[thread_number()] = atomicAdd(seated, 1);
  atomicSub(seated, 1);
  seats.release();
}

__device__ cuda::latch<cuda::thread_scope_device> all_written{70};

__global__ void latch(int* out, int* scratch, const int* in) {
  scratch[threadIdx.x] = in[threadIdx.x];
  all_written.arrive_and_wait();
  out[threadIdx.x] = scratch[69 - threadIdx.x];
}
