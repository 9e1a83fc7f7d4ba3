/* Runs a kernel between the two guard kernels, and judges the outcome. */
#ifndef GT_CUDA_LAUNCH_H
#define GT_CUDA_LAUNCH_H

#include "cuda/context.h"

gt_status gt_cuda_launch(gt_backend *backend, gt_launch *launch, gt_report *report,
                         gt_error *error);

#endif
