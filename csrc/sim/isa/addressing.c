/* Turns the lanes' addresses into offsets in a region, or in local memory, in every case. */
#include "sim/isa/addressing.h"

/* Finds the lanes' offsets from `start`, and returns the lanes in which that is misaligned or above
 * `limit`, which is below 2^31. */
static inline gt_mask find_offsets(const void *base, const gt_op *op, uint64_t start,
                                   uint32_t limit, unsigned alignment, uint32_t *offsets) {
    uint64_t bias = (uint64_t)op->offset - start;
#ifdef GT_ISA_AVX2
    if (op->memop.base == GT_BASE_WORD
            ? gt_addressing_all(base, true, bias, limit, alignment, (__m256i *)offsets)
            : gt_addressing_all(base, false, bias, limit, alignment, (__m256i *)offsets))
        return 0;
#endif
    uint32_t odd = alignment - 1;
    alignas(64) int32_t faults[GT_LANES];
    if (op->memop.base == GT_BASE_WORD) {
        GT_EACH_LANE (lane) {
            uint32_t offset = offsets[lane] = ((const uint32_t *)base)[lane] + (uint32_t)bias;
            faults[lane] = (int32_t)(offset | (limit - offset) | -(offset & odd));
        }
    } else {
        GT_EACH_LANE (lane) {
            uint64_t wide = ((const uint64_t *)base)[lane] + bias;
            uint32_t offset = offsets[lane] = (uint32_t)wide, high = (uint32_t)(wide >> 32);
            faults[lane] = (int32_t)(offset | (limit - offset) | -(offset & odd) | high | -high);
        }
    }
    return gt_lanes_collect(faults);
}

/* `replaced` stands for the address register's values, unless it is NULL. */
static inline __attribute__((always_inline)) bool find_from(gt_warp *warp, const gt_op *op,
                                                            const uint64_t *replaced, gt_mask lanes,
                                                            gt_access *access) {
    enum { SPAN = 1 << 30 }; /* on each side of the first lane, in a region too large for offsets */
    const void *base = replaced ? replaced : gt_warp_register(warp, op->a);
    uint64_t address = gt_resolve_address_from(warp, op, base, gt_first_lane(lanes));
    gt_resolved_range range = gt_resolve_find_among(warp, op->memop.space, address, replaced);
    range.size = gt_resolve_extent(range, op->memop);
    if (!gt_resolve_holds(range, address, op->memop.size) ||
        !gt_resolve_aligns(range, address, op->memop) ||
        !gt_resolve_allows(range, op->memop.mode) || (range.is_peer && op->memop.is_own_shared))
        return false;
    uint64_t offset = address - range.start, last_offset = range.size - op->memop.size;
    access->origin = offset < SPAN ? 0 : (offset - SPAN / 2) & ~(uint64_t)63;
    access->op = op;
    access->region = range.region;
    access->owner = range.owner;
    access->host = range.host + access->origin;
    access->lanes = lanes;
    access->series = access->shape = access->run = 0;
    last_offset -= access->origin;
    uint32_t own = (uint32_t)(offset - access->origin);
    if (op->memop.base == GT_BASE_FRAME) {
        GT_EACH_LANE (lane)
            access->offsets[lane] = own;
    } else {
        uint32_t limit = last_offset < INT32_MAX ? (uint32_t)last_offset : INT32_MAX;
        access->lanes &= ~find_offsets(base, op, range.start + access->origin, limit,
                                       gt_resolve_alignment(range, op->memop), access->offsets);
        if (access->lanes != GT_ALL_LANES)
            GT_EACH_LANE (lane) {
                uint32_t keep = gt_lanes_spread(access->lanes, lane);
                access->offsets[lane] = (access->offsets[lane] & keep) | (own & ~keep);
            }
    }
    access->origin += range.first;
    return true;
}

static uint64_t shift_of_registered(const gt_warp *warp, const gt_op *op, uint64_t address) {
    bool is_global = op->memop.space <= GT_SPACE_GLOBAL && op->memop.base == GT_BASE_LONG;
    return is_global ? gt_address_space_shift_of_registered(warp->memory, address) : 0;
}

/* The first lane's address is invalid as it stands. It may have a tag, be a peer's, or be the
 * host's address of registered memory. Each lane takes away its own tag, so another thread's leaves
 * an address in no region. */
__attribute__((noinline)) static bool find_alias(gt_warp *warp, const gt_op *op, gt_mask lanes,
                                                 gt_access *access) {
    uint64_t address = gt_resolve_address(warp, op, gt_first_lane(lanes));
    uint64_t is_tagged = gt_resolve_is_tagged(op->memop.space, address);
    uint64_t shift = is_tagged ? -gt_resolve_tag(warp, 0) : shift_of_registered(warp, op, address);
    const uint64_t *given = gt_warp_register(warp, op->a);
    alignas(64) uint64_t shifted[GT_LANES];
    if (shift)
        GT_EACH_LANE (lane)
            shifted[lane] = given[lane] + shift - (is_tagged * lane << GT_TAG_SHIFT);
    return find_from(warp, op, shift ? shifted : given, lanes, access);
}

/* An alias is in no region, so other accesses pay nothing for the test. */
bool GT_ISA(find_access)(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_access *access) {
    return find_from(warp, op, NULL, lanes, access) || find_alias(warp, op, lanes, access);
}
