/* Links a build directory's objects, one for each unit, with gputest's own and the user's
 * libraries. Start from `{build directory, cache, has_cuda}`. All of it lives in the build
 * directory. */
#ifndef GT_BUILDER_LINKING_H
#define GT_BUILDER_LINKING_H

#include "builder/build_dir.h"

enum { GT_LINKING_MOST_SUPPORT_OBJECTS = 4 };

typedef struct {
    gt_build_dir *dir;
    const gt_cache *cache;
    bool has_cuda;
    /* Private: gputest's own sources, whose objects are cached apart. */
    struct gt_support_object {
        const char *name;
        gt_digest key;
        bool is_fresh;
    } support_objects[GT_LINKING_MOST_SUPPORT_OBJECTS];
    size_t support_object_count;
    gt_strings libraries; /* the linker's arguments for them */
} gt_linking;

/* The host's C++ compiler, as nvcc would choose it. */
const char *gt_linking_compiler(gt_build_dir *dir);

/* Adds steps that can run beside the units'. */
gt_status gt_linking_prepare(gt_linking *linking, gt_text *artifact, gt_error *error);

/* Adds the library to the artifact. Without `has_cuda`, a call of CUDA is GT_ERROR_UNSUPPORTED. */
gt_status gt_linking_link(gt_linking *linking, gt_text *artifact, gt_text *log, gt_error *error);

#endif
