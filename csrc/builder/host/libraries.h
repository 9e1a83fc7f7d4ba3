/* Finds the libraries that host code is linked with, and adds the user's to the build's
 * dependencies. Results live in the build directory's arena. */
#pragma once

#include "builder/build_dir.h"

/* Whether host code is linked with the cpu backend's CUDA runtime, in place of NVIDIA's. */
static inline bool gt_libraries_simulate_runtime(const gt_compilation *c) {
    return c->compilers == GT_BY_NVCC_AND_HOST && c->target.is_interpreted;
}

/* A path in nvcc's toolkit, which need not be the one that NVRTC comes from. */
const char *gt_libraries_in_toolkit(gt_build_dir *dir, const char *path);

/* The path of a library of that toolkit, such as "cudadevrt"; or NULL. */
const char *gt_libraries_find_in_toolkit(gt_build_dir *dir, const char *name);

/* Whether the options may link code that is neither NVIDIA's nor a standard library. */
bool gt_libraries_include_others(const gt_options *options);

/* Returns the linker's arguments, and adds steps that must run before the linker. */
gt_strings gt_libraries_prepare(gt_build_dir *dir);

/* Adds the linker's arguments for libcuda. */
void gt_libraries_add_driver(gt_build_dir *dir, gt_strings *arguments);

/* Makes the build depend on each archive and object in the output of the linker's --trace. */
void gt_libraries_note_archives(gt_build_dir *dir, const char *trace);
