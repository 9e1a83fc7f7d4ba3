#define READ(name)                                          \
  [] {                                                      \
    unsigned value;                                         \
    asm volatile("mov.u32 %0, %%" #name ";" : "=r"(value)); \
    return value;                                           \
  }()

__device__ int rank_in_block() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

__global__ void coordinates(uint3* blocks, uint3* threads, unsigned* lanes) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int i = block * blockDim.x * blockDim.y * blockDim.z + rank_in_block();
  blocks[i] = blockIdx;
  threads[i] = threadIdx;
  lanes[i] = READ(laneid);
}

__global__ void lane_masks(unsigned* out) {
  unsigned masks[] = {READ(lanemask_eq), READ(lanemask_lt), READ(lanemask_le), READ(lanemask_gt),
                      READ(lanemask_ge)};
  for (int k = 0; k < 5; ++k) out[k * blockDim.x + threadIdx.x] = masks[k];
}

__global__ void sizes(unsigned* out) {
  out[0] = warpSize;
  out[1] = READ(dynamic_smem_size);
}

__global__ void places(uint4* out) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = {READ(smid), READ(nsmid), READ(warpid),
                                                READ(nwarpid)};
}

__device__ unsigned long long global_time() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

__global__ void wait_for_clocks(long long* cycles, long long* nanoseconds) {
  long long start = clock64();
  for (int i = 0; i < 100000 && clock64() - start < 1000; ++i) __nanosleep(20);
  cycles[threadIdx.x] = clock64() - start;
  start = global_time();
  for (int i = 0; i < 100000 && global_time() - start < 1000; ++i) __nanosleep(20);
  nanoseconds[threadIdx.x] = global_time() - start;
}
