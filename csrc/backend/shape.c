#include "backend/shape.h"

#include <inttypes.h>

gt_status gt_shape_check(const gt_shape *shape, const gt_device *device, bool may_be_empty,
                         gt_error *error) {
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (!may_be_empty && (!shape->grid[axis] || !shape->block[axis]))
            return GT_FAIL(error, GT_ERROR_LAUNCH, "a %s's size in %c is 0, below the limit of 1",
                           shape->grid[axis] ? "block" : "grid", "xyz"[axis]);
        bool block_fits = shape->block[axis] <= device->max_block[axis];
        if (!block_fits || shape->grid[axis] > device->max_grid[axis])
            return GT_FAIL(error, GT_ERROR_LAUNCH,
                           "%s of %u %s in %c is past the device's limit of %u",
                           block_fits ? "a grid" : "a block",
                           block_fits ? shape->grid[axis] : shape->block[axis],
                           block_fits ? "blocks" : "threads", "xyz"[axis],
                           block_fits ? device->max_grid[axis] : device->max_block[axis]);
        threads *= shape->block[axis];
    }
    if (threads > device->max_threads)
        return GT_FAIL(
            error, GT_ERROR_LAUNCH,
            "a block of %" PRIu64 " threads (%u x %u x %u) is past the device's limit of %u",
            threads, shape->block[0], shape->block[1], shape->block[2], device->max_threads);
    return GT_OK;
}

gt_status gt_shape_check_shared(const gt_shape *shape, uint64_t static_bytes, uint32_t limit,
                                gt_error *error) {
    if (static_bytes + shape->shared_bytes <= limit)
        return GT_OK;
    return GT_FAIL(error, GT_ERROR_LAUNCH,
                   "%u bytes of dynamic and %" PRIu64 " of static shared memory are past the "
                   "device's limit of %u a block",
                   shape->shared_bytes, static_bytes, limit);
}

gt_status gt_shape_check_resident(const gt_shape *shape, uint64_t most_blocks, gt_error *error) {
    if (gt_shape_volume(shape->grid) <= most_blocks)
        return GT_OK;
    return GT_FAIL(error, GT_ERROR_LAUNCH,
                   "the kernel synchronises its grid, so all %" PRIu64 " blocks must run at once; "
                   "the limit is %" PRIu64 " blocks of this size",
                   gt_shape_volume(shape->grid), most_blocks);
}
