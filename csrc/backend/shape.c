#include "backend/shape.h"

#include <inttypes.h>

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
