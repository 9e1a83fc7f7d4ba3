/* The backend's loaded code. A module owns the gt_cuda_kernel behind each of its
 * kernels' handles. */
#ifndef GT_CUDA_MODULES_H
#define GT_CUDA_MODULES_H

#include "cuda/context.h"

gt_status gt_cuda_load(gt_backend *backend, const void *image, gt_image_kind kind, uint64_t *module,
                       gt_error *error);
void gt_cuda_unload(gt_backend *backend, uint64_t module);
gt_status gt_cuda_find_kernel(gt_backend *backend, uint64_t module, gt_symbol symbol,
                              uint64_t *kernel, gt_error *error);
gt_status gt_cuda_describe_kernel(gt_backend *backend, uint64_t kernel, gt_resources *used,
                                  gt_error *error);
gt_status gt_cuda_find_variable(gt_backend *backend, uint64_t module, gt_symbol symbol,
                                uint64_t *address, gt_error *error);

/* `address` is that of a module's console variable. */
gt_status gt_cuda_link_console(gt_cuda *cuda, uint64_t address, gt_error *error);

#endif
