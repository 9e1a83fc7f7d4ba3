/* The limits on a launch's shape that depend on its kernel. Each is a GT_ERROR_LAUNCH. */
#ifndef GT_BACKEND_SHAPE_H
#define GT_BACKEND_SHAPE_H

#include "backend/launch.h"
#include "base/error.h"

static inline uint64_t gt_shape_volume(const uint32_t size[3]) {
    return (uint64_t)size[0] * size[1] * size[2];
}

gt_status gt_shape_check_shared(const gt_shape *shape, uint64_t static_bytes, uint32_t limit,
                                gt_error *error);

/* For a kernel that synchronises its grid. */
gt_status gt_shape_check_resident(const gt_shape *shape, uint64_t most_blocks, gt_error *error);

#endif
