/* A cache of device memory, because the driver is slow to allocate and free it. Every block has
 * room for a red zone on each side. The caller owns a block until gt_pool_release. */
#ifndef GT_CUDA_POOL_H
#define GT_CUDA_POOL_H

#include "cuda/context.h"

typedef struct gt_pool_block {
    uint64_t address, size; /* between the red zones; the address is a multiple of 256 */
    uint64_t capacity;      /* with them */
    struct gt_pool_block *next, *previous; /* for its owner's use */
} gt_pool_block;

gt_status gt_pool_allocate(gt_cuda *cuda, uint64_t size, gt_pool_block **taken, gt_error *error);
void gt_pool_release(gt_cuda *cuda, gt_pool_block *block);

/* If `result` says that the device is out of memory, frees the idle blocks. Returns true if there
 * were any, so that the call is worth retrying. */
bool gt_pool_trim_if_full(gt_cuda *cuda, int result);

#endif
