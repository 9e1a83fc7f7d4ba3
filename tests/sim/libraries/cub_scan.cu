#include <cub/block/block_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#include "items.cuh"

template <class T, int WIDTH>
__device__ void warp_scan(T* inclusive, T* exclusive, T* totals, T* broadcast, const T* in) {
  using Scan = cub::WarpScan<T, WIDTH>;
  __shared__ typename Scan::TempStorage storage[64 / WIDTH];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  Scan scan(storage[threadIdx.x / WIDTH]);
  scan.InclusiveSum(in[i], inclusive[i], totals[i]);
  __syncthreads();
  scan.ExclusiveScan(in[i], exclusive[i], T{}, Add{});
  __syncthreads();
  broadcast[i] = scan.Broadcast(in[i], 2);
}

#define WARP_SCAN(T, WIDTH)                                                               \
  __global__ void warp_##T##_##WIDTH(T* inclusive, T* exclusive, T* totals, T* broadcast, \
                                     const T* in) {                                       \
    warp_scan<T, WIDTH>(inclusive, exclusive, totals, broadcast, in);                     \
  }

WARP_SCAN(i4, 32)
WARP_SCAN(f4, 8)
WARP_SCAN(u8, 16)
WARP_SCAN(f8, 32)
WARP_SCAN(path, 4)
WARP_SCAN(i2, 7)

template <class T>
struct RunningPrefix {
  T total;
  __device__ T operator()(T tile_total) {
    T before = total;
    total = total + tile_total;
    return before;
  }
};

// Scans two tiles of three items a thread: each on its own, and the two as one.
template <cub::BlockScanAlgorithm ALGORITHM, class T, int THREADS>
__device__ void block_scan(T* each, T* totals, T* running, const T* in) {
  using Scan = cub::BlockScan<T, THREADS, ALGORITHM>;
  __shared__ typename Scan::TempStorage storage;
  RunningPrefix<T> prefix{};
  for (int tile = 2 * blockIdx.x; tile < 2 * blockIdx.x + 2; ++tile) {
    int i = tile * THREADS + threadIdx.x;
    T items[3], sums[3];
    load_blocked(items, in, i);
    Scan(storage).InclusiveScan(items, sums, Add{}, totals[i]);
    store_blocked(each, sums, i);
    __syncthreads();
    Scan(storage).ExclusiveSum(items, sums, prefix);
    store_blocked(running, sums, i);
    __syncthreads();
  }
}

#define BLOCK_SCAN(ALGORITHM, T, THREADS)                                           \
  __global__ void __launch_bounds__(THREADS)                                        \
      ALGORITHM##_##T##_##THREADS(T* each, T* totals, T* running, const T* in) {    \
    block_scan<cub::BLOCK_SCAN_##ALGORITHM, T, THREADS>(each, totals, running, in); \
  }

BLOCK_SCAN(RAKING, i4, 128)
BLOCK_SCAN(RAKING, path, 75)
BLOCK_SCAN(RAKING, f4, 20)
BLOCK_SCAN(RAKING_MEMOIZE, f8, 96)
BLOCK_SCAN(RAKING_MEMOIZE, u1, 33)
BLOCK_SCAN(WARP_SCANS, i4, 1024)
BLOCK_SCAN(WARP_SCANS, i8, 64)
BLOCK_SCAN(WARP_SCANS, path, 160)

__global__ void three_dimensions(int* data) {
  using Scan = cub::BlockScan<int, 5, cub::BLOCK_SCAN_RAKING, 4, 3>;
  __shared__ Scan::TempStorage storage;
  int& item = data[(threadIdx.z * 4 + threadIdx.y) * 5 + threadIdx.x];
  Scan(storage).InclusiveScan(item, item, [](int a, int b) { return max(a, b); });
}
