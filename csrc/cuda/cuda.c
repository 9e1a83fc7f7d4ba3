#include "cuda/cuda.h"

#include "cuda/host_calls.h"
#include "cuda/launch.h"
#include "cuda/memory.h"
#include "cuda/modules.h"

gt_backend *gt_cuda_backend(void) {
    static gt_cuda cuda = {.backend = {
                               .describe = gt_cuda_describe,
                               .open = gt_cuda_open,
                               .is_usable = gt_cuda_is_usable,
                               .try_image = gt_cuda_try_image,
                               .load = gt_cuda_load,
                               .unload = gt_cuda_unload,
                               .find_kernel = gt_cuda_find_kernel,
                               .describe_kernel = gt_cuda_describe_kernel,
                               .find_variable = gt_cuda_find_variable,
                               .allocate = gt_cuda_allocate,
                               .release = gt_cuda_release,
                               .copy = gt_cuda_copy,
                               .start_transfer = gt_cuda_start_transfer,
                               .poll_transfer = gt_cuda_poll_transfer,
                               .launch = gt_cuda_launch,
                               .host = &gt_cuda_host_calls,
                           }};
    return &cuda.backend;
}
