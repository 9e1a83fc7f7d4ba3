#include <cub/block/block_merge_sort.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/warp/warp_merge_sort.cuh>

#include "items.cuh"

template <class T, int THREADS, int BITS, cub::BlockScanAlgorithm SCAN>
__device__ void radix_keys(T* keys) {
  using Sort = cub::BlockRadixSort<T, THREADS, 3, cub::NullType, BITS, true, SCAN>;
  __shared__ typename Sort::TempStorage storage;
  int i = blockIdx.x * THREADS + threadIdx.x;
  T items[3];
  load_blocked(items, keys, i);
  Sort(storage).Sort(items);
  store_blocked(keys, items, i);
}

#define RADIX_KEYS(T, THREADS, BITS, SCAN)                      \
  __global__ void radix_keys_##T##_##THREADS(T* keys) {         \
    radix_keys<T, THREADS, BITS, cub::BLOCK_SCAN_##SCAN>(keys); \
  }

RADIX_KEYS(i4, 128, 4, WARP_SCANS)
RADIX_KEYS(f4, 50, 5, RAKING)
RADIX_KEYS(f8, 64, 4, RAKING_MEMOIZE)
RADIX_KEYS(u1, 20, 3, WARP_SCANS)

__global__ void radix_pairs_descending(i8* keys, double* values, int begin_bit, int end_bit) {
  using Sort = cub::BlockRadixSort<i8, 96, 2, double>;
  __shared__ Sort::TempStorage storage;
  i8 own_keys[2];
  double own_values[2];
  load_blocked(own_keys, keys, threadIdx.x);
  load_blocked(own_values, values, threadIdx.x);
  Sort(storage).SortDescendingBlockedToStriped(own_keys, own_values, begin_bit, end_bit);
  for (int k = 0; k < 2; ++k) {
    keys[k * 96 + threadIdx.x] = own_keys[k];
    values[k * 96 + threadIdx.x] = own_values[k];
  }
}

struct Less {
  template <class T>
  __device__ bool operator()(const T& a, const T& b) const {
    return a < b;
  }
  __device__ bool operator()(const path& a, const path& b) const {
    return a.x != b.x ? a.x < b.x : a.y < b.y;
  }
};

template <class T, int THREADS>
__device__ void merge_pairs(T* keys, int* order) {
  using Sort = cub::BlockMergeSort<T, THREADS, 3, int>;
  __shared__ typename Sort::TempStorage storage;
  int i = blockIdx.x * THREADS + threadIdx.x, first = 3 * threadIdx.x;
  T items[3];
  int places[] = {first, first + 1, first + 2};
  load_blocked(items, keys, i);
  Sort(storage).StableSort(items, places, Less{});
  store_blocked(keys, items, i);
  store_blocked(order, places, i);
}

__global__ void merge_pairs_i2_128(i2* keys, int* order) { merge_pairs<i2, 128>(keys, order); }
__global__ void merge_pairs_path_16(path* keys, int* order) { merge_pairs<path, 16>(keys, order); }

__global__ void merge_partial_tile(double* keys, int valid) {
  using Sort = cub::BlockMergeSort<double, 64, 5>;
  __shared__ Sort::TempStorage storage;
  double items[5];
  int first = 5 * threadIdx.x;
  for (int k = 0; k < 5; ++k) items[k] = first + k < valid ? keys[first + k] : 1e308;
  Sort(storage).Sort(items, Less{}, valid, 1e308);
  for (int k = 0; k < 5 && first + k < valid; ++k) keys[first + k] = items[k];
}

template <class T, int WIDTH>
__device__ void warp_merge(T* keys) {
  using Sort = cub::WarpMergeSort<T, 4, WIDTH>;
  __shared__ typename Sort::TempStorage storage[64 / WIDTH];
  T items[4];
  load_blocked(items, keys, threadIdx.x);
  Sort(storage[threadIdx.x / WIDTH]).Sort(items, Less{});
  store_blocked(keys, items, threadIdx.x);
}

__global__ void warp_merge_f4_32(f4* keys) { warp_merge<f4, 32>(keys); }
__global__ void warp_merge_u8_8(u8* keys) { warp_merge<u8, 8>(keys); }
