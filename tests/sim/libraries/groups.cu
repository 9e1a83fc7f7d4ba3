#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;

template <int SIZE>
__device__ void tile_collectives(long long* out, const int* in) {
  __shared__ cg::block_tile_memory<256> memory;
  auto tile = cg::tiled_partition<SIZE>(cg::this_thread_block(memory));
  int i = blockIdx.x * blockDim.x + threadIdx.x, x = in[i];
  out += 9 * i;
  out[0] = tile.meta_group_rank() * 1000 + tile.thread_rank();
  out[1] = tile.shfl(x, SIZE - 1);
  out[2] = !!tile.any(x > 900);
  out[3] = !!tile.all(x > -900);
  out[4] = cg::reduce(tile, x, cg::plus<int>());
  out[5] = cg::reduce(tile, double(x), cg::less<double>());
  out[6] = cg::inclusive_scan(tile, x * (1LL << 32));
  out[7] = cg::exclusive_scan(tile, x);
  out[8] = cg::inclusive_scan(tile, float(x), cg::greater<float>());
}

__global__ void tile_2(long long* out, const int* in) { tile_collectives<2>(out, in); }
__global__ void tile_8(long long* out, const int* in) { tile_collectives<8>(out, in); }
__global__ void tile_32(long long* out, const int* in) { tile_collectives<32>(out, in); }
__global__ void tile_64(long long* out, const int* in) { tile_collectives<64>(out, in); }
__global__ void tile_128(long long* out, const int* in) { tile_collectives<128>(out, in); }

// Tiles of one warp do different things, and a tile is divided again.
__global__ void divergent_tiles(int* data) {
  auto half = cg::tiled_partition<16>(cg::this_thread_block());
  int& x = data[threadIdx.x];
  if (half.meta_group_rank() % 2) {
    x = half.shfl_xor(x, 5) + half.ballot(x & 1);
  } else {
    x = cg::tiled_partition<4>(half).shfl_down(x, 1);
  }
}

__device__ __noinline__ int sum_in(const cg::thread_group& group, int* cells, int x) {
  for (int step = group.size() / 2; step; step /= 2) {
    cells[group.thread_rank()] = x;
    group.sync();
    x += cells[group.thread_rank() ^ step];
    group.sync();
  }
  return x;
}

__global__ void size_chosen_at_run_time(int* data, int size) {
  __shared__ int cells[128];
  cg::thread_block block = cg::this_thread_block();
  int &x = data[threadIdx.x], *own = cells + threadIdx.x / size * size;
  x = size == 128 ? sum_in(block, own, x) : sum_in(cg::tiled_partition(block, size), own, x);
}

__device__ void describe(int* out, const cg::coalesced_group& group, int x) {
  out += 5 * threadIdx.x;
  out[0] = group.size();
  out[1] = group.thread_rank();
  out[2] = group.shfl(threadIdx.x, 0);
  out[3] = cg::reduce(group, float(x), cg::plus<float>());
  out[4] = cg::inclusive_scan(group, x);
}

__global__ void labeled(int* out, const int* in) {
  int x = in[threadIdx.x];
  describe(out, cg::labeled_partition(cg::tiled_partition<32>(cg::this_thread_block()), x & 7), x);
}

__global__ void binary(int* out, const int* in) {
  int x = in[threadIdx.x];
  describe(out, cg::binary_partition(cg::tiled_partition<32>(cg::this_thread_block()), x & 1), x);
}

__global__ void coalesced(int* out, const int* in) {
  int x = in[threadIdx.x];
  if (x & 3) describe(out, cg::coalesced_threads(), x);
}

__global__ void scan_with_grid_sync(int* data) {
  cg::grid_group grid = cg::this_grid();
  int i = grid.thread_rank();
  for (int step = 1; step < grid.size(); step *= 2) {
    int below = i >= step ? data[i - step] : 0;
    grid.sync();
    data[i] += below;
    grid.sync();
  }
}
