/* Chooses among NVRTC, nvcc and the host compiler for a build request, and tries them in turn. */
#ifndef GT_BUILDER_SELECT_COMPILER_H
#define GT_BUILDER_SELECT_COMPILER_H

#include "builder/compiler.h"

/* Fills `result`, which the caller owns. */
gt_status gt_compile_request(const gt_build_request *request, gt_build_result *result);

#endif
