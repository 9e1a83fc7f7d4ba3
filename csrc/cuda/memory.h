/* The backend's allocations and copies. An allocation's handle is its gt_pool_block. */
#ifndef GT_CUDA_MEMORY_H
#define GT_CUDA_MEMORY_H

#include "cuda/context.h"

gt_status gt_cuda_allocate(gt_backend *backend, uint64_t size, gt_contents contents,
                           gt_allocation *allocation, gt_error *error);
void gt_cuda_release(gt_backend *backend, uint64_t allocation);
gt_status gt_cuda_copy(gt_backend *backend, uint64_t to, uint64_t from, uint64_t size,
                       gt_error *error);
gt_status gt_cuda_start_transfer(gt_backend *backend, bool to_device, uint64_t address,
                                 unsigned slot, size_t size, gt_error *error);
gt_status gt_cuda_poll_transfer(gt_backend *backend, unsigned slot, bool *finished,
                                gt_error *error);

#endif
