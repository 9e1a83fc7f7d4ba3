#include <cub/block/block_histogram.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "items.cuh"

template <class T, int WIDTH>
__device__ void warp_reduce(T* whole, T* partial, T* segments, const T* in, const bool* heads,
                            int valid) {
  using Reduce = cub::WarpReduce<T, WIDTH>;
  __shared__ typename Reduce::TempStorage storage[64 / WIDTH];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  bool first = threadIdx.x % WIDTH == 0;
  Reduce reduce(storage[threadIdx.x / WIDTH]);
  T sum = reduce.Sum(in[i]);
  if (first) whole[i / WIDTH] = sum;
  __syncthreads();
  sum = reduce.Reduce(in[i], Add{}, valid);
  if (first) partial[i / WIDTH] = sum;
  __syncthreads();
  sum = reduce.HeadSegmentedSum(in[i], int(heads[i]));
  if (heads[i]) segments[i] = sum;
}

#define WARP_REDUCE(T, WIDTH)                                                        \
  __global__ void warp_##T##_##WIDTH(T* whole, T* partial, T* segments, const T* in, \
                                     const bool* heads, int valid) {                 \
    warp_reduce<T, WIDTH>(whole, partial, segments, in, heads, valid);               \
  }

WARP_REDUCE(i4, 32)
WARP_REDUCE(u4, 8)
WARP_REDUCE(f4, 16)
WARP_REDUCE(f8, 32)
WARP_REDUCE(path, 32)
WARP_REDUCE(i8, 11)

template <cub::BlockReduceAlgorithm ALGORITHM, class T, int THREADS>
__device__ void block_reduce(T* whole, T* partial, const T* in, int valid) {
  using Reduce = cub::BlockReduce<T, THREADS, ALGORITHM>;
  __shared__ typename Reduce::TempStorage storage;
  T items[4];
  load_blocked(items, in, blockIdx.x * THREADS + threadIdx.x);
  T sum = Reduce(storage).Reduce(items, Add{});
  if (threadIdx.x == 0) whole[blockIdx.x] = sum;
  __syncthreads();
  sum = Reduce(storage).Sum(items[0], valid);
  if (threadIdx.x == 0) partial[blockIdx.x] = sum;
}

#define BLOCK_REDUCE(ALGORITHM, T, THREADS)                                             \
  __global__ void __launch_bounds__(THREADS)                                            \
      ALGORITHM##_##T##_##THREADS(T* whole, T* partial, const T* in, int valid) {       \
    block_reduce<cub::BLOCK_REDUCE_##ALGORITHM, T, THREADS>(whole, partial, in, valid); \
  }

BLOCK_REDUCE(RAKING, i4, 128)
BLOCK_REDUCE(RAKING, path, 75)
BLOCK_REDUCE(RAKING_COMMUTATIVE_ONLY, f4, 96)
BLOCK_REDUCE(RAKING_COMMUTATIVE_ONLY, u8, 256)
BLOCK_REDUCE(WARP_REDUCTIONS, i4, 1024)
BLOCK_REDUCE(WARP_REDUCTIONS, f8, 100)
BLOCK_REDUCE(WARP_REDUCTIONS, i2, 20)
BLOCK_REDUCE(WARP_REDUCTIONS, path, 64)

__global__ void arg_min(int* index, const float* in) {
  using Pair = cub::KeyValuePair<int, float>;
  using Reduce = cub::BlockReduce<Pair, 200>;
  __shared__ Reduce::TempStorage storage;
  Pair least =
      Reduce(storage).Reduce(Pair(threadIdx.x, in[blockIdx.x * 200 + threadIdx.x]), cub::ArgMin());
  if (threadIdx.x == 0) index[blockIdx.x] = least.key;
}

template <cub::BlockHistogramAlgorithm ALGORITHM, int THREADS>
__device__ void histogram(unsigned* out, const u1* in) {
  using Histogram = cub::BlockHistogram<u1, THREADS, 4, 100, ALGORITHM>;
  __shared__ typename Histogram::TempStorage storage;
  __shared__ unsigned counts[100];
  u1 items[4];
  load_blocked(items, in, blockIdx.x * THREADS + threadIdx.x);
  Histogram(storage).Histogram(items, counts);
  __syncthreads();
  for (int bin = threadIdx.x; bin < 100; bin += THREADS) out[blockIdx.x * 100 + bin] = counts[bin];
}

#define HISTOGRAM(ALGORITHM, THREADS)                                              \
  __global__ void histogram_##ALGORITHM##_##THREADS(unsigned* out, const u1* in) { \
    histogram<cub::BLOCK_HISTO_##ALGORITHM, THREADS>(out, in);                     \
  }

HISTOGRAM(ATOMIC, 128)
HISTOGRAM(ATOMIC, 45)
HISTOGRAM(SORT, 64)
