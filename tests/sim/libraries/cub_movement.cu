#include <cub/block/block_adjacent_difference.cuh>
#include <cub/block/block_discontinuity.cuh>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_store.cuh>
#include <cub/warp/warp_load.cuh>
#include <cub/warp/warp_store.cuh>

#include "items.cuh"

// `held` shows which items each thread got, and `copy` what storing them gives.
template <class Load, class Store, class T, int THREADS>
__device__ void load_and_store(T* held, T* copy, const T* in, int n) {
  __shared__ union {
    typename Load::TempStorage load;
    typename Store::TempStorage store;
  } storage[4];
  int i = blockIdx.x * blockDim.x + threadIdx.x, team = threadIdx.x / THREADS;
  int start = i / THREADS * THREADS * 4;
  bool full = (blockIdx.x + 1) * blockDim.x * 4 <= n;
  T items[4];
  if (full) {
    Load(storage[team].load).Load(in + start, items);
  } else {
    Load(storage[team].load).Load(in + start, items, n - start, T{});
  }
  store_blocked(held, items, i);
  __syncthreads();
  if (full) {
    Store(storage[team].store).Store(copy + start, items);
  } else {
    Store(storage[team].store).Store(copy + start, items, n - start);
  }
}

#define BLOCK_COPY(ALGORITHM, T, THREADS)                                                     \
  __global__ void block_##ALGORITHM##_##T##_##THREADS(T* held, T* copy, const T* in, int n) { \
    load_and_store<cub::BlockLoad<T, THREADS, 4, cub::BLOCK_LOAD_##ALGORITHM>,                \
                   cub::BlockStore<T, THREADS, 4, cub::BLOCK_STORE_##ALGORITHM>, T, THREADS>( \
        held, copy, in, n);                                                                   \
  }

BLOCK_COPY(DIRECT, path, 45)
BLOCK_COPY(STRIPED, i2, 70)
BLOCK_COPY(VECTORIZE, f4, 64)
BLOCK_COPY(VECTORIZE, u1, 33)
BLOCK_COPY(TRANSPOSE, f8, 50)
BLOCK_COPY(WARP_TRANSPOSE, i4, 96)
BLOCK_COPY(WARP_TRANSPOSE_TIMESLICED, i8, 128)

#define WARP_COPY(ALGORITHM, T, WIDTH)                                                             \
  __global__ void warp_##ALGORITHM##_##T##_##WIDTH(T* held, T* copy, const T* in, int n) {         \
    load_and_store<cub::WarpLoad<T, 4, cub::WARP_LOAD_##ALGORITHM, WIDTH>,                         \
                   cub::WarpStore<T, 4, cub::WARP_STORE_##ALGORITHM, WIDTH>, T, WIDTH>(held, copy, \
                                                                                       in, n);     \
  }

WARP_COPY(STRIPED, f4, 32)
WARP_COPY(VECTORIZE, i2, 16)
WARP_COPY(TRANSPOSE, u8, 8)

template <class T, int THREADS, bool TIMESLICED>
__device__ void exchange(T* striped, T* blocked, T* scattered, const T* in, const int* places) {
  using Exchange = cub::BlockExchange<T, THREADS, 3, TIMESLICED>;
  __shared__ typename Exchange::TempStorage storage;
  T items[3], moved[3];
  int ranks[3];
  load_blocked(items, in, threadIdx.x);
  load_blocked(ranks, places, threadIdx.x);
  Exchange(storage).BlockedToStriped(items, moved);
  store_blocked(striped, moved, threadIdx.x);
  __syncthreads();
  Exchange(storage).StripedToBlocked(items, moved);
  store_blocked(blocked, moved, threadIdx.x);
  __syncthreads();
  Exchange(storage).ScatterToBlocked(items, moved, ranks);
  store_blocked(scattered, moved, threadIdx.x);
}

#define EXCHANGE(T, THREADS, TIMESLICED)                                                      \
  __global__ void exchange_##T##_##THREADS(T* striped, T* blocked, T* scattered, const T* in, \
                                           const int* places) {                               \
    exchange<T, THREADS, TIMESLICED>(striped, blocked, scattered, in, places);                \
  }

EXCHANGE(path, 45, false)
EXCHANGE(f8, 96, true)

__global__ void neighbours(bool* heads, bool* tails, i8* differences, const i8* in) {
  using Discontinuity = cub::BlockDiscontinuity<i8, 45>;
  using Difference = cub::BlockAdjacentDifference<i8, 45>;
  __shared__ Discontinuity::TempStorage flag_storage;
  __shared__ Difference::TempStorage difference_storage;
  i8 items[3], steps[3];
  bool starts[3], ends[3];
  load_blocked(items, in, threadIdx.x);
  Discontinuity(flag_storage).FlagHeadsAndTails(starts, ends, items, [](i8 a, i8 b) {
    return a != b;
  });
  Difference(difference_storage).SubtractLeft(items, steps, [](i8 a, i8 b) { return a - b; });
  store_blocked(heads, starts, threadIdx.x);
  store_blocked(tails, ends, threadIdx.x);
  store_blocked(differences, steps, threadIdx.x);
}
