/* Builds a request with one choice of compilers. Each file is first compiled by itself and in its
 * own language, as nvcc does by default. If that fails, the build is retried with the device code
 * linked, or with a C++ file treated as CUDA. */
#ifndef GT_BUILDER_ATTEMPTS_H
#define GT_BUILDER_ATTEMPTS_H

#include "builder/compiler.h"

/* Plans the first attempt at the request's device code, in the caller's arena. */
gt_compilation gt_attempts_plan_device_code(const gt_build_request *request, gt_arena *arena);

/* Replaces the contents of `result`. After a failure, its artifact is empty. */
gt_status gt_attempts_make(const gt_build_request *request, gt_compilers compilers,
                           bool is_optional, gt_build_result *result);

#endif
