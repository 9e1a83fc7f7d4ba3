/* Finds the libraries that host code is linked with, and makes the build depend on the user's. */
#ifndef GT_BUILDER_LIBRARIES_H
#define GT_BUILDER_LIBRARIES_H

#include "builder/build_dir.h"

/* Whether a function is the runtime's, or one of NVIDIA's libraries'. */
bool gt_libraries_is_cuda_symbol(const char *symbol);

/* A path in the installation that nvcc belongs to, which may be another than NVRTC's. */
const char *gt_libraries_in_toolkit(gt_build_dir *dir, const char *path);

/* The path of one of that installation's, such as "cudadevrt"; or NULL. */
const char *gt_libraries_find_in_toolkit(gt_build_dir *dir, const char *name);

/* Gives the linker's arguments, and adds steps that must run before it does. */
gt_strings gt_libraries_prepare(gt_build_dir *dir, bool has_cuda, gt_text *artifact);

/* Makes the build depend on each archive and object that the linker's --trace has listed. */
void gt_libraries_note_archives(gt_build_dir *dir, const char *trace, gt_text *artifact);

#endif
