// Kernels that spend their time in CUDA's libraries, whose -G builds are mostly small calls.
#include <cooperative_groups.h>
#include <cooperative_groups/scan.h>
#include <curand_kernel.h>

#include "block_sort.cu"

namespace cg = cooperative_groups;

// The inclusive sums of each block's 256 values.
__global__ void scan_tiles(int *values) {
    __shared__ int totals[8];
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<32> tile = cg::tiled_partition<32>(block);
    int i = cg::this_grid().thread_rank(), sum = cg::inclusive_scan(tile, values[i]);
    if (tile.thread_rank() == tile.size() - 1)
        totals[tile.meta_group_rank()] = sum;
    block.sync();
    int total = tile.thread_rank() < 8 ? totals[tile.thread_rank()] : 0;
    values[i] = sum + tile.shfl(cg::exclusive_scan(tile, total), tile.meta_group_rank());
}

// Each thread's mean of 64 squared normal numbers.
template <typename State> __global__ void draw(float *means) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    State state;
    curand_init(1234 + i, 0, 0, &state);
    float sum = 0;
    for (int k = 0; k < 64; k++) {
        float x = curand_normal(&state);
        sum += x * x;
    }
    means[i] = sum / 64;
}
template __global__ void draw<curandStateXORWOW>(float *);
template __global__ void draw<curandStatePhilox4_32_10>(float *);
