#include "check/buffers.h"

#include <string.h>

void gt_buffers_attach(const gt_launch *launch, gt_region *const *regions, gt_arena *arena) {
    for (int32_t i = 0; i < (int32_t)launch->buffer_count; i++) {
        const gt_buffer *buffer = &launch->buffers[i];
        gt_region_buffers *all = regions[i]->buffers;
        if (!all && !(all = regions[i]->buffers = gt_arena_allocate(arena, sizeof *all)))
            return;
        (void)GT_LIST_ADD(arena, all->indices, i);
        all->has_const |= buffer->is_const && launch->checks >> GT_FINDING_CONST_WRITE & 1;
        all->has_writable |= !buffer->is_const || buffer->size < regions[i]->size;
        all->is_output = buffer->is_output;
    }
}

void gt_buffers_detach(const gt_launch *launch, gt_region *const *regions) {
    for (size_t i = 0; i < launch->buffer_count; i++) {
        regions[i]->buffers = NULL;
        memset(regions[i]->observer_state, 0, sizeof regions[i]->observer_state);
    }
}

int32_t gt_buffers_blame(const gt_launch *launch, const gt_region *region, int64_t offset) {
    const gt_region_buffers *all = region->kind == GT_REGION_BUFFER ? region->buffers : NULL;
    int32_t nearest = GT_NO_BUFFER;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; all && i < all->indices.count; i++) {
        uint64_t distance = gt_buffers_distance(&launch->buffers[all->indices.items[i]], offset);
        if (distance < least) {
            least = distance;
            nearest = all->indices.items[i];
        }
    }
    return nearest;
}
