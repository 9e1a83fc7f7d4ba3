/* Links the units' objects into the host library, with the user's libraries and with gputest's
 * support code from gputest/include. Start from `{0}`; it lives in the build directory's arena. */
#ifndef GT_BUILDER_LINKING_H
#define GT_BUILDER_LINKING_H

#include "builder/build_dir.h"

typedef struct {
    const char *name;
    gt_digest key; /* each object of the support code has a cache entry of its own */
    bool is_cached;
} gt_support_object;

typedef struct {
    GT_LIST(gt_support_object) support;
    gt_strings libraries; /* as arguments for the linker */
} gt_linking;

/* Adds steps that can run in parallel with the units'. */
gt_status gt_linking_prepare(gt_linking *linking, gt_build_dir *dir);

/* After those steps have run, adds the library to the artifact. */
gt_status gt_linking_link(const gt_linking *linking, gt_build_dir *dir);

#endif
