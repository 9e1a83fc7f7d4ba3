/* The backend that runs on a GPU. A process has one. */
#ifndef GT_CUDA_CUDA_H
#define GT_CUDA_CUDA_H

#include "backend/backend.h"

gt_backend *gt_cuda_backend(void);

#endif
