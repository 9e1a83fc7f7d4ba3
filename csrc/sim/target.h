/* Where a lane's address leads. */
#ifndef GT_SIM_TARGET_H
#define GT_SIM_TARGET_H

#include "sim/machine.h"

/* The region that an address is in or near. */
typedef struct {
    uint64_t start, size; /* the address of its first byte, in the operation's space */
    gt_region *region;    /* NULL for local memory */
    char *host;           /* NULL if there is nothing there */
} gt_target_range;

static inline uint64_t gt_target_address(const gt_warp *warp, const gt_op *op, unsigned lane) {
    const void *base = gt_warp_register(warp, op->a);
    if (op->form.base == GT_BASE_WORD)
        return (uint32_t)(((const uint32_t *)base)[lane] + (uint64_t)op->offset);
    return (uint64_t)op->offset + (op->form.base == GT_BASE_LONG
                                       ? ((const uint64_t *)base)[lane]
                                       : GT_LOCAL_START + warp->frame->local_start);
}

static inline gt_target_range gt_target_find(const gt_warp *warp, gt_space space,
                                             uint64_t address) {
    uint64_t window = 0;
    if (space == GT_SPACE_GENERIC) {
        window = address >> 32 << 32;
        space = window == GT_LOCAL_WINDOW    ? GT_SPACE_LOCAL
                : window == GT_SHARED_WINDOW ? GT_SPACE_SHARED
                                             : GT_SPACE_GLOBAL;
    }
    if (space == GT_SPACE_LOCAL)
        return (gt_target_range){window + GT_LOCAL_START, warp->frame->local_end, NULL,
                                 (char *)warp->local};
    if (space != GT_SPACE_SHARED) {
        gt_region *region = gt_memory_find(warp->memory, address);
        return region ? (gt_target_range){region->address, region->size, region, region->host}
                      : (gt_target_range){0};
    }
    uint64_t granule = (address - window) >> GT_SHARED_GRANULE_BITS;
    gt_region *region = granule < GT_SHARED_GRANULES ? warp->shared_regions[granule] : NULL;
    return region ? (gt_target_range){window + region->address, region->size, region,
                                      warp->cta->shared + region->offset}
                  : (gt_target_range){0};
}

static inline bool gt_target_holds(gt_target_range range, uint64_t address, unsigned size) {
    return range.size >= size && address - range.start <= range.size - size;
}

/* A GPU has no atomics on local memory. */
static inline bool gt_target_allows(gt_target_range range, gt_access_mode mode) {
    return mode == GT_READ ||
           (range.region ? range.region->kind != GT_REGION_CONSTANT : mode == GT_WRITE);
}

#endif
