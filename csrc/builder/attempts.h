/* One compiler's attempts at a build request. Each file is first compiled by itself and in its own
 * language, as nvcc does by default. Where that fails, the device code is linked, or a C++ file is
 * taken for CUDA. */
#ifndef GT_BUILDER_ATTEMPTS_H
#define GT_BUILDER_ATTEMPTS_H

#include "builder/compiler.h"

typedef enum {
    GT_BY_NVRTC,
    GT_BY_NVCC,          /* device code alone */
    GT_BY_NVCC_AND_HOST, /* host code too */
    GT_BY_HOST_AS_CPP,   /* with no nvcc. A source in CUDA is taken for C++ */
    GT_BY_HOST_AS_C,     /* or for C */
} gt_compilers;

/* The units that hold the build request's device code, in the caller's arena. */
gt_compilation gt_attempts_plan_device_code(const gt_build_request *request, gt_arena *arena);

/* `is_optional` is as in gt_host_build. `artifact` and `log` start empty; after a failure the
 * artifact is empty again. */
gt_status gt_attempts_make(const gt_build_request *request, gt_compilers compilers,
                           bool is_optional, gt_text *artifact, gt_text *log, gt_error *error);

#endif
