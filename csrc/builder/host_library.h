/* Compiles and links the user's host code into a shared library for the worker to load.
 * include/wrappers/host_services.h says what is in it. */
#ifndef GT_BUILDER_HOST_LIBRARY_H
#define GT_BUILDER_HOST_LIBRARY_H

#include "builder/build_dir.h"

/* For units in CUDA, it also produces all that gt_nvcc_build does. Without nvcc, a source that
 * calls CUDA gives GT_ERROR_UNSUPPORTED. */
gt_status gt_host_library_build(gt_build_dir *dir);

#endif
