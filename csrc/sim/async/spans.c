/* Finds spans of memory, shows them to observers as ordinary accesses, and moves their bytes. */
#include "base/poison.h"
#include "sim/async/span_lookup.h"
#include "sim/exec/scheduler.h"
#include "sim/memory/resolve.h"
#include "sim/shadow/memory_shadow.h"

#include <sys/param.h>

enum { WIDEST = 8, PIECE = 16 };

bool gt_async_stand_in(gt_warp *warp, const gt_op *op, gt_mask active) {
    (void)warp, (void)op, (void)active;
    return true;
}

/* Treats an invalid span as an ordinary access of the byte at the address. */
static bool reject(gt_warp *warp, const gt_op *op, unsigned lane, gt_access_mode mode,
                   gt_address address) {
    gt_op access = {.kind = GT_OP_EFFECT,
                    .d = GT_NO_REGISTER,
                    .a = GT_NO_REGISTER,
                    .b = GT_NO_REGISTER,
                    .c = GT_NO_REGISTER,
                    .offset = (int64_t)address.value,
                    .memop = {mode, address.space, GT_BASE_LONG, .size = 1, .alignment = 1,
                              .async = op->memop.async, .is_own_shared = address.is_own_shared},
                    .source = op->source,
                    .original = op->original,
                    .inlined_at = op->inlined_at};
    return gt_warp_reject(warp, &access, 1u << lane);
}

bool gt_span_look_up(gt_warp *warp, const gt_op *op, unsigned lane, gt_access_mode mode,
                     gt_address address, uint64_t size, unsigned alignment, gt_memory_span *span) {
    if (address.space <= GT_SPACE_GLOBAL)
        address.value += gt_address_space_shift_of_registered(warp->memory, address.value);
    gt_resolved_range found = gt_resolve_find(warp, address.space, address.value);
    uint64_t offset = address.value - found.start;
    *span = (gt_memory_span){0};
    if (!found.region && found.start)
        return gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_WILD_ADDRESS, "%s",
                                "an asynchronous access to local memory");
    if (!found.region || offset >= found.size || !gt_resolve_allows(found, mode) ||
        (found.is_peer && address.is_own_shared))
        return reject(warp, op, lane, mode, address);
    if (address.value % alignment)
        return gt_warp_fail_for(warp, op, 1u << lane, GT_CAUSE_MISALIGNED,
                                "an asynchronous access that needs a multiple of %u", alignment);
    if (size > found.size - offset) {
        address.value += found.size - offset;
        return reject(warp, op, lane, mode, address);
    }
    *span = (gt_memory_span){found.region, found.owner, offset, found.host + offset};
    return true;
}

/* An access of the work's in the span's region, with no lanes yet. */
static gt_access start_access(const gt_async_work *work, gt_access_mode mode, unsigned size,
                              gt_memory_span span) {
    uint64_t origin = span.owner ? 0 : span.offset & ~(uint64_t)63;
    return (gt_access){
        .op = &work->access_ops[(mode != GT_READ) * GT_ASYNC_SIZES + __builtin_ctz(size)],
        .region = span.region,
        .origin = origin,
        .host = span.host - span.offset + origin,
        .owner = span.owner,
        .work = work};
}

/* Makes an access of the span's first elements, and returns how many bytes it has. */
static uint64_t first_access(const gt_async_work *work, gt_access_mode mode, gt_memory_span span,
                             uint64_t size, gt_access *access) {
    unsigned width = 1u << __builtin_ctzll(span.offset | WIDEST);
    while (width > size)
        width /= 2;
    unsigned count = span.offset % WIDEST ? 1 : (unsigned)MIN(size / width, GT_LANES);
    *access = start_access(work, mode, width, span);
    access->lanes = GT_ALL_LANES >> (GT_LANES - count);
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        access->offsets[lane] =
            (uint32_t)(span.offset - access->origin) + MIN(lane, count - 1) * width;
    return (uint64_t)count * width;
}

bool gt_span_open(const gt_async_work *work, gt_access_mode mode, gt_address address, uint64_t size,
                  unsigned alignment, gt_memory_span *span) {
    gt_warp *warp = work->warp;
    *span = (gt_memory_span){0};
    if (size &&
        !gt_span_look_up(warp, work->access_ops, work->lane, mode, address, size, alignment, span))
        return false;
    if (!span->region)
        return true;
    gt_scheduler_add_cost(warp, size / WIDEST / GT_LANES);
    gt_access access;
    for (uint64_t done = 0; done < size && GT_IS_OBSERVED(warp->observers, access);) {
        done += first_access(work, mode, gt_span_at(*span, done), size - done, &access);
        if (!gt_warp_may_access(warp, &access))
            return false;
    }
    return true;
}

bool gt_span_open_pieces(const gt_async_work *work, gt_address address, const uint32_t *offsets,
                         unsigned count, gt_memory_span *span) {
    gt_warp *warp = work->warp;
    uint32_t last = 0;
    for (unsigned i = 0; i < count; i++)
        last = MAX(last, offsets[i]);
    if (!gt_span_look_up(warp, work->access_ops, work->lane, GT_READ, address,
                         (uint64_t)last + PIECE, PIECE, span))
        return false;
    if (!span->region || !GT_IS_OBSERVED(warp->observers, access))
        return true;
    gt_access access = start_access(work, GT_READ, WIDEST, *span);
    for (unsigned first = 0; first < count; first += GT_LANES / 2) {
        unsigned lanes = MIN(2 * (count - first), GT_LANES);
        access.lanes = GT_ALL_LANES >> (GT_LANES - lanes);
        for (unsigned lane = 0; lane < GT_LANES; lane++)
            access.offsets[lane] = (uint32_t)span->offset +
                                   offsets[first + MIN(lane, lanes - 1) / 2] + lane % 2 * WIDEST;
        if (!gt_warp_may_access(warp, &access))
            return false;
    }
    return true;
}

char *gt_span_shadow(const gt_memory_span *span) {
    if (span->owner && span->owner->shared_unset)
        return span->owner->shared_unset + span->region->offset + span->offset;
    return span->region && span->region->unset ? span->region->unset + span->offset : NULL;
}

static bool has_unset(const char *shadow, uint64_t size) {
    char any = 0;
    for (uint64_t i = 0; shadow && i < size; i++)
        any = (char)(any | shadow[i]);
    return any;
}

/* Runners cannot share a new shadow or the record of the store, so a speculative run ends. */
static bool write_unset_to_global(const gt_async_work *work, gt_memory_span to, const char *shadow,
                                  uint64_t size) {
    gt_warp *warp = work->warp;
    gt_mask issuer = 1u << work->lane;
    if (gt_warp_grid(warp)->runner_observers)
        return gt_warp_fail(warp, work->access_ops, issuer, GT_FAULT_ABORTED, "%s", "");
    if (!to.region->unset && !gt_shadow_make(warp->memory, to.region, false))
        return gt_warp_fail(warp, work->access_ops, issuer, GT_FAULT_MEMORY, GT_SHADOW_PURPOSE);
    memmove(gt_span_shadow(&to), shadow, size);
    gt_access access;
    for (uint64_t done = 0; done < size;) {
        done += first_access(work, GT_WRITE, gt_span_at(to, done), size - done, &access);
        gt_mask unset = 0;
        GT_EACH_ACTIVE (lane, access.lanes)
            unset |= (gt_mask)has_unset(to.region->unset + access.origin + access.offsets[lane],
                                        access.op->memop.size)
                     << lane;
        if (unset)
            GT_NOTIFY(warp->observers, store_unset, warp, &access, unset);
    }
    return true;
}

bool gt_span_write(const gt_async_work *work, gt_memory_span to, const void *bytes,
                   const char *shadow, uint64_t size) {
    if (!to.region)
        return true;
    if (bytes)
        memmove(to.host, bytes, size);
    else
        gt_poison(to.host, size);
    if (!GT_IS_OBSERVED(work->warp->observers, use_unset))
        return true;
    if (!to.owner && has_unset(shadow, size))
        return write_unset_to_global(work, to, shadow, size);
    char *target = gt_span_shadow(&to);
    if (target && shadow)
        memmove(target, shadow, size);
    else if (target)
        memset(target, 0, size);
    return true;
}

bool gt_async_move_to_rank(const gt_async_work *work, gt_address *address, unsigned rank) {
    const gt_cluster *cluster = work->warp->cluster;
    if (rank >= cluster->size)
        return gt_warp_fail_for(work->warp, work->access_ops, 1u << work->lane,
                                GT_CAUSE_RANK_OUTSIDE_CLUSTER, "a multicast to rank %u", rank);
    const gt_cta *owner = gt_resolve_find(work->warp, address->space, address->value).owner;
    if (owner)
        address->value = gt_resolve_in_peer(address->value, owner, cluster->blocks[rank]);
    return true;
}
