#include "sim/device_model.h"

#include "sim/decode/step.h"

#include <sys/param.h>

/* Every architecture has an H100's limits, so that what runs on the largest GPUs runs here. */
gputest_device_model gt_device_model_for(unsigned architecture) {
    return (gputest_device_model){
        .architecture = architecture,
        .multiprocessors = 132,
        .kilohertz = 1000000, /* %clock counts nanoseconds */
        .max_grid = {INT32_MAX, 65535, 65535},
        .constant_bytes = 64 << 10,
        .l2_bytes = 50 << 20,
        .heap_bytes = 8 << 20, /* CUDA's default */
        .bus_bits = 64,
        .per_block = {.threads = 1024,
                      .size = {1024, 1024, 64},
                      .registers = 65536,
                      .default_shared_bytes = 48 << 10,
                      .shared_bytes = 227 << 10,
                      .reserved_shared_bytes = 1 << 10},
        .per_multiprocessor = {.blocks = 32,
                               .warps = 64,
                               .registers = 65536,
                               .shared_bytes = 228 << 10},
    };
}

unsigned gt_device_model_occupancy(const gputest_device_model *model, uint64_t threads,
                                   uint64_t shared_bytes) {
    if (shared_bytes > model->per_block.shared_bytes)
        return 0;
    unsigned by_warps = model->per_multiprocessor.warps / ((threads + GT_LANES - 1) / GT_LANES);
    unsigned by_memory = model->per_multiprocessor.shared_bytes /
                         (shared_bytes + model->per_block.reserved_shared_bytes);
    return MIN(MIN(by_warps, by_memory), model->per_multiprocessor.blocks);
}
