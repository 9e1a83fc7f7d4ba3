/* Finds the region or the local variable that a lane's address refers to, and tests the access
 * against it. */
#pragma once

#include "sim/exec/machine.h"

/* The region that an address is in or near. `start` is 0 if there is none. */
typedef struct {
    uint64_t start, size; /* the address of its first byte, in the operation's space */
    gt_region *region;    /* NULL for local memory */
    char *host;
    gt_local *local; /* the variable from which a local address was derived, if known */
    uint32_t first;  /* its offset in the thread's local memory */
    bool is_peer;    /* the owner is another block of the cluster */
    gt_cta *owner;   /* of shared memory; else NULL */
} gt_resolved_range;

/* `base` holds the lanes' values of the address register. */
static inline uint64_t gt_resolve_address_from(const gt_warp *warp, const gt_op *op,
                                               const void *base, unsigned lane) {
    if (op->memop.base == GT_BASE_WORD)
        return (uint32_t)(((const uint32_t *)base)[lane] + (uint64_t)op->offset);
    return (uint64_t)op->offset + (op->memop.base == GT_BASE_LONG
                                       ? ((const uint64_t *)base)[lane]
                                       : GT_LOCAL_START + warp->frame->local_start);
}

static inline uint64_t gt_resolve_address(const gt_warp *warp, const gt_op *op, unsigned lane) {
    return gt_resolve_address_from(warp, op, gt_warp_register(warp, op->a), lane);
}

/* Tells whose local memory an address is in; see locals.c. It is never 0. Threads have the same tag
 * only if they have the same index, and their blocks the same `tag`. */
static inline uint64_t gt_resolve_tag(const gt_warp *warp, unsigned lane) {
    uint64_t warp_tag = warp->cta->tag * GT_LANES + warp->number;
    return (warp_tag * GT_LANES + lane) << GT_TAG_SHIFT;
}

static inline uint64_t gt_resolve_untag(uint64_t address) {
    return address & (((uint64_t)1 << GT_TAG_SHIFT) - 1);
}

static inline bool gt_resolve_is_tagged(gt_space space, uint64_t address) {
    return space == GT_SPACE_GENERIC && address >> GT_TAG_SHIFT &&
           gt_resolve_untag(address) >> GT_WINDOW_BITS << GT_WINDOW_BITS == GT_LOCAL_WINDOW;
}

/* The lane's address, without the tag if that names the lane's own thread. */
static inline uint64_t gt_resolve_own_address(const gt_warp *warp, const gt_op *op, unsigned lane) {
    uint64_t address = gt_resolve_address(warp, op, lane), plain = gt_resolve_untag(address);
    return address - plain == gt_resolve_tag(warp, lane) ? plain : address;
}

/* In a recursive function, the variable exists in several frames. The one nearest to the address is
 * taken. */
static inline gt_resolved_range gt_resolve_find_local(const gt_warp *warp, uint64_t window,
                                                      uint64_t address) {
    uint64_t number = (address - window) >> GT_LOCAL_BITS, nearest = UINT64_MAX;
    uint64_t bottom = window + (number << GT_LOCAL_BITS) + GT_LOCAL_START;
    if (number == 0)
        return (gt_resolved_range){bottom, gt_frame_local_end(warp->frame, warp->op->inlined_at),
                                   .host = (char *)warp->local};
    gt_resolved_range range = {.host = (char *)warp->local};
    if (number > warp->code->locals.count)
        return range;
    range.local = &warp->code->locals.items[number - 1];
    GT_EACH_CALLER (at, warp->frame, warp->op) {
        if (gt_stack_function(at) != range.local->function)
            continue;
        uint32_t first = (at.op->inlined_at ? at.op->inlined_at->detail : at.frame->local_start) +
                         (uint32_t)range.local->region.offset;
        uint64_t start = bottom + first, last = start + range.local->region.size - 1;
        uint64_t distance = address < start ? start - address : address > last ? address - last : 0;
        if (distance < nearest) {
            nearest = distance;
            range.start = start;
            range.size = range.local->region.size;
            range.first = first;
        }
        if (!nearest)
            break;
    }
    return range;
}

/* The address of a shared region in this block. */
static inline uint64_t gt_resolve_shared_start(const gt_cta *owner, const gt_region *region) {
    return region->address ^ owner->rank_bits;
}

/* The region of this block that a shared address is in or near, or NULL. */
static inline gt_region *gt_resolve_shared_region(const gt_code *code, const gt_cta *owner,
                                                  uint64_t address) {
    uint64_t granule = (address ^ owner->rank_bits) >> GT_SHARED_GRANULE_BITS;
    return granule < GT_SHARED_GRANULES ? code->shared[granule] : NULL;
}

/* gt_resolve_find within one block's shared memory. `window` is 0 unless the address is generic. */
static inline gt_resolved_range gt_resolve_in_block(const gt_code *code, gt_cta *owner,
                                                    uint64_t window, uint64_t address) {
    gt_region *region = gt_resolve_shared_region(code, owner, address - window);
    return region
               ? (gt_resolved_range){window + gt_resolve_shared_start(owner, region), region->size,
                                     region, .host = owner->shared + region->offset, .owner = owner}
               : (gt_resolved_range){0};
}

/* The address at the same place as one of `from`, in the shared memory of `to`. */
static inline uint64_t gt_resolve_in_peer(uint64_t address, const gt_cta *from, const gt_cta *to) {
    return address ^ from->rank_bits ^ to->rank_bits;
}

static inline __attribute__((always_inline)) gt_resolved_range
gt_resolve_find_among(const gt_warp *warp, gt_space space, uint64_t address, bool tries_peers) {
    uint64_t window = 0;
    if (space == GT_SPACE_GENERIC) {
        window = address >> GT_WINDOW_BITS << GT_WINDOW_BITS;
        space = window == GT_LOCAL_WINDOW    ? GT_SPACE_LOCAL
                : window == GT_SHARED_WINDOW ? GT_SPACE_SHARED
                                             : GT_SPACE_GLOBAL;
    }
    if (space == GT_SPACE_LOCAL)
        return gt_resolve_find_local(warp, window, address);
    if (space != GT_SPACE_SHARED) {
        gt_region *region = gt_address_space_find(warp->memory, address);
        return region ? (gt_resolved_range){region->address, region->size, region,
                                            .host = region->host}
                      : (gt_resolved_range){0};
    }
    gt_resolved_range range = gt_resolve_in_block(warp->code, warp->cta, window, address);
    if (range.region || !tries_peers)
        return range;
    gt_cta *owner = gt_cluster_find_owner(warp->cluster, address - window);
    if (owner)
        range = gt_resolve_in_block(warp->code, owner, window, address);
    range.is_peer = owner;
    return range;
}

static inline gt_resolved_range gt_resolve_find(const gt_warp *warp, gt_space space,
                                                uint64_t address) {
    return gt_resolve_find_among(warp, space, address, true);
}

static inline bool gt_resolve_holds(gt_resolved_range range, uint64_t address, unsigned size) {
    return range.size >= size && address - range.start <= range.size - size;
}

/* The optimizer keeps a local array in registers, or aligns it to suit its use. So a vector access
 * to local memory need only be aligned relative to its variable. */
static inline unsigned gt_resolve_alignment(gt_resolved_range range, gt_memop memop) {
    if (memop.base == GT_BASE_FRAME)
        return 1;
    return memop.was_split && !range.region ? memop.size : memop.alignment;
}

static inline bool gt_resolve_aligns(gt_resolved_range range, uint64_t address, gt_memop memop) {
    return !((address - range.start) & (gt_resolve_alignment(range, memop) - 1)) &&
           !(address & (memop.size - 1u) & 3);
}

/* An 8- or 16-bit atomic is a load and a compare-and-swap of the whole word, which may extend past
 * the region's end. On a GPU that is padding, and here it is GT_SLACK. */
static inline bool gt_resolve_may_round(gt_memop memop) {
    return memop.size == 4 && memop.order != GT_ORDER_WEAK && memop.mode != GT_WRITE &&
           (memop.mode == GT_READ || memop.update == GT_UPDATE_COMPARE_AND_SWAP);
}

static inline uint64_t gt_resolve_extent(gt_resolved_range range, gt_memop memop) {
    return gt_resolve_may_round(memop) && range.region ? (range.size + 3) / 4 * 4 : range.size;
}

/* A GPU has no atomics on local memory. */
static inline bool gt_resolve_allows(gt_resolved_range range, gt_access_mode mode) {
    return mode == GT_READ ||
           (range.region ? range.region->kind != GT_REGION_CONSTANT : mode == GT_WRITE);
}
