/* The cuda backend's part in a call of host code; see gt_backend_host. */
#ifndef GT_CUDA_HOST_CALLS_H
#define GT_CUDA_HOST_CALLS_H

#include "backend/backend.h"

extern const gt_backend_host gt_cuda_host_calls;

#endif
