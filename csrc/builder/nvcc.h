/* nvcc's steps, for a build that has more than device code. */
#ifndef GT_BUILDER_NVCC_H
#define GT_BUILDER_NVCC_H

#include "builder/build_dir.h"

/* Begins a step with the options that all of nvcc's have. */
void gt_nvcc_start(gt_build_dir *dir);

/* The option that names the target. */
const char *gt_nvcc_architecture(gt_build_dir *dir);

/* Likewise for an object. It holds PTX too, if the GPU cannot run the cubin. */
const char *gt_nvcc_code(gt_build_dir *dir);

/* Ends a step that reads a unit, in any language. */
void gt_nvcc_read_unit(gt_build_dir *dir, size_t unit);

/* Adds the steps that make each CUDA unit's two PTX texts; and with `has_host`, its object, "o".
 * The PTX is then that of the same run. */
void gt_nvcc_add_steps(gt_build_dir *dir, bool has_host);

/* After those have run. `first` is the index of the first among the build directory's steps. */
gt_status gt_nvcc_collect(gt_build_dir *dir, size_t first, bool has_host, gt_text *artifact,
                          gt_text *log, gt_error *error);

#endif
