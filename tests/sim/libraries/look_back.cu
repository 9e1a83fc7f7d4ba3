#include <cub/agent/single_pass_scan_operators.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>

#include "items.cuh"

constexpr int kThreads = 64;

// Tiles go to blocks in the order in which they start, so a block waits only for running ones.
__device__ int take_tile(int* tiles_taken) {
  __shared__ int tile;
  if (threadIdx.x == 0) tile = atomicAdd(tiles_taken, 1);
  __syncthreads();
  return tile;
}

enum Status { kNothing, kOwnSum, kSumSoFar };

struct Tile {
  int status;
  long long own_sum, sum_so_far;
};

using StatusRef = cuda::atomic_ref<int, cuda::thread_scope_device>;

// Each lane of the first warp watches one earlier tile.
__device__ long long look_back(Tile* tiles, int tile) {
  long long before = 0;
  for (int watched = tile - 1 - int(threadIdx.x);; watched -= 32) {
    int status = kSumSoFar;
    long long sum = 0;
    if (watched >= 0) {
      do {
        status = StatusRef(tiles[watched].status).load(cuda::memory_order_acquire);
      } while (status == kNothing);
      sum = status == kOwnSum ? tiles[watched].own_sum : tiles[watched].sum_so_far;
    }
    unsigned finished = __ballot_sync(~0u, status == kSumSoFar);
    if (finished && threadIdx.x >= __ffs(finished)) sum = 0;
    for (int step = 16; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    before += sum;
    if (finished) return before;
  }
}

__global__ void scan_by_hand(long long* data, int n, Tile* tiles, int* tiles_taken) {
  using Scan = cub::BlockScan<long long, kThreads>;
  __shared__ Scan::TempStorage storage;
  int tile = take_tile(tiles_taken), i = tile * kThreads + threadIdx.x;
  auto prefix = [=](long long own_sum) {
    if (threadIdx.x == 0) {
      tiles[tile].own_sum = own_sum;
      StatusRef(tiles[tile].status).store(kOwnSum, cuda::memory_order_release);
    }
    long long before = look_back(tiles, tile);
    if (threadIdx.x == 0) {
      tiles[tile].sum_so_far = before + own_sum;
      StatusRef(tiles[tile].status).store(kSumSoFar, cuda::memory_order_release);
    }
    return before;
  };
  long long item = i < n ? data[i] : 0;
  Scan(storage).InclusiveSum(item, item, prefix);
  if (i < n) data[i] = item;
}

template <class T>
__device__ cub::ScanTileState<T> tile_state(void* memory, size_t bytes, int tiles) {
  cub::ScanTileState<T> state;
  if (state.Init(tiles, memory, bytes) != cudaSuccess) __trap();
  return state;
}

template <class T>
__device__ void scan_with_cub(T* data, int n, cub::ScanTileState<T> state, int* tiles_taken) {
  using Scan = cub::BlockScan<T, kThreads>;
  using Prefix = cub::TilePrefixCallbackOp<T, Add, cub::ScanTileState<T>>;
  __shared__ typename Scan::TempStorage scan_storage;
  __shared__ typename Prefix::TempStorage prefix_storage;
  int tile = take_tile(tiles_taken), i = tile * kThreads + threadIdx.x;
  T item = i < n ? data[i] : T{}, total;
  if (tile == 0) {
    Scan(scan_storage).InclusiveScan(item, item, Add{}, total);
    if (threadIdx.x == 0) state.SetInclusive(0, total);
  } else {
    Prefix prefix(state, prefix_storage, Add{}, tile);
    Scan(scan_storage).InclusiveScan(item, item, Add{}, prefix);
  }
  if (i < n) data[i] = item;
}

// CUB packs a tile's status and value into 8 bytes, 16 bytes, or separate arrays.
#define SCAN_WITH_CUB(T)                                                                   \
  __global__ void prepare_##T(void* memory, size_t bytes, int tiles) {                     \
    tile_state<T>(memory, bytes, tiles).InitializeStatus(tiles);                           \
  }                                                                                        \
  __global__ void scan_##T(T* data, int n, void* memory, size_t bytes, int* tiles_taken) { \
    scan_with_cub(data, n, tile_state<T>(memory, bytes, gridDim.x), tiles_taken);          \
  }

SCAN_WITH_CUB(i4)
SCAN_WITH_CUB(f8)
SCAN_WITH_CUB(path)
