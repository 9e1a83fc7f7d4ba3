/* Records faults, and works out what is wrong with an invalid access. */
#include "sim/memory/resolve.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* An address that is more than FAR from a region is unrelated to it. Within NEAR, a GPU would most
 * likely not fault, so the kernel continues here too. */
enum { NEAR = 64 << 10, FAR = 16 << 20, FAR_ON_CHIP = 1 << 20 };

void gt_site_extend(gt_site *site, const gt_op *op) {
    const gt_ptx_location *location = gt_op_location(op);
    for (; location && site->depth < GT_MAX_CHAIN; location = location->caller) {
        const gt_ptx_location *inner = site->depth ? site->chain[site->depth - 1] : NULL;
        bool is_new = !inner || inner->file != location->file || inner->line != location->line;
        if (location->file->name && location->line && is_new &&
            !(inner && location->file->is_third_party)) {
            site->chain[site->depth] = location;
            site->depth += !location->file->is_third_party;
        }
    }
}

gt_site gt_warp_site(const gt_warp *warp, const gt_op *op, gt_mask lanes) {
    gt_site site = {.rank = warp->cta->rank, .launch = gt_warp_grid(warp)->launch_site};
    if (!warp->frame) /* the warp has not started */
        gt_site_extend(&site, op);
    GT_EACH_CALLER (at, warp->frame, warp->frame ? op : NULL)
        gt_site_extend(&site, at.op);
    for (int axis = 0; axis < 3; axis++) {
        site.block[axis] = warp->cta->index[axis];
        site.thread[axis] = warp->thread[axis][gt_first_lane(lanes)];
    }
    return site;
}

/* Gives the runner this fault, unless an earlier fault or finding takes precedence. A check that
 * ran out of memory may have missed something, so that fault is always kept. */
static void record_fault(gt_warp *warp, gt_fault fault) {
    gt_fault *recorded = &warp->cta->runner->fault;
    if (!recorded->kind && warp->cta->has_used_undefined)
        *recorded = (gt_fault){GT_FAULT_CONSEQUENCE, .site.rank = warp->cta->rank};
    if (!recorded->kind || fault.kind == GT_FAULT_MEMORY)
        *recorded = fault;
}

bool gt_warp_stop(gt_warp *warp, const gt_fault *fault) {
    record_fault(warp, *fault);
    return false;
}

bool gt_warp_fault(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_fault_kind kind,
                   gt_cause cause, const char *format, ...) {
    gt_fault fault = {kind, cause, gt_warp_site(warp, op, lanes),
                      .count = __builtin_popcount(lanes)};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault.detail, sizeof fault.detail, format, arguments);
    va_end(arguments);
    record_fault(warp, fault);
    return false;
}

/* A lane's address, less the tag if that is its own. */
static uint64_t address_of(const gt_warp *warp, const gt_op *op, unsigned lane) {
    uint64_t address = gt_resolve_address(warp, op, lane), untagged = gt_resolve_untag(address);
    bool is_own = gt_resolve_is_tagged(op->memop.space, address) &&
                  address - untagged == gt_resolve_tag(warp, lane);
    return is_own ? untagged : address;
}

/* Garbage may look like a tag, but is unlikely to lead near a thread's local memory too. */
static bool is_other_threads(const gt_op *op, uint64_t address) {
    uint64_t offset = address % (1u << GT_LOCAL_BITS) - GT_LOCAL_START;
    return gt_resolve_is_tagged(op->memop.space, address) && offset < GT_MAX_LOCAL_BYTES;
}

/* Only a generic address can have come from another grid. */
static bool is_other_grids_shared(const gt_warp *warp, const gt_op *op, gt_resolved_range range,
                                  uint64_t address) {
    return gt_warp_grid(warp)->parent && !range.start && op->memop.space == GT_SPACE_GENERIC &&
           address - GT_SHARED_WINDOW <= INT32_MAX;
}

/* A fault about one lane's access at this address, in or near the range. */
static gt_fault access_fault(const gt_warp *warp, const gt_op *op, gt_mask lanes, gt_cause cause,
                             gt_resolved_range range, uint64_t address) {
    int64_t offset = (int64_t)(address - range.start);
    return (gt_fault){GT_FAULT_BUG,
                      cause,
                      gt_warp_site(warp, op, lanes),
                      .region = range.local ? &range.local->region : range.region,
                      .is_write = op->memop.mode != GT_READ,
                      .first = offset,
                      .last = offset,
                      .count = 1};
}

static bool is_within(gt_resolved_range range, uint64_t address, uint64_t distance) {
    return address - (range.start - distance) < range.size + 2 * distance;
}

/* Whether mapa made the address, for a rank that the cluster lacks. */
static bool is_outside_cluster(const gt_warp *warp, const gt_op *op, uint64_t address) {
    uint64_t given = address ^ GT_OUTSIDE_CLUSTER;
    gt_resolved_range range = gt_resolve_find(warp, op->memop.space, given);
    return range.owner && is_within(range, given, NEAR);
}

/* Handles the lanes that overrun the range as the first does: on the same side, and by no more than
 * `distance`. A near overrun is only observed, and a far one is a fault. */
static gt_mask reject_overrun(gt_warp *warp, const gt_op *op, gt_mask lanes,
                              gt_resolved_range range, uint64_t distance) {
    uint64_t leader = address_of(warp, op, gt_first_lane(lanes));
    gt_fault overrun = access_fault(warp, op, lanes, GT_CAUSE_OVERRUN, range, leader);
    bool is_before = overrun.first < 0;
    gt_mask rejected = 0;
    GT_EACH_ACTIVE (lane, lanes) {
        uint64_t address = address_of(warp, op, lane);
        int64_t first = (int64_t)(address - range.start);
        if (gt_resolve_holds(range, address, op->memop.size) ||
            !is_within(range, address, distance) || (first < 0) != is_before)
            continue;
        int64_t last = first + op->memop.size - 1;
        rejected |= 1u << lane;
        overrun.first = first < overrun.first ? first : overrun.first;
        overrun.last = last > overrun.last ? last : overrun.last;
    }
    overrun.count = (uint64_t)__builtin_popcount(rejected);
    if (distance != NEAR) {
        record_fault(warp, overrun);
        return 0;
    }
    GT_NOTIFY(warp->observers, out_of_bounds, warp, &overrun);
    warp->cta->has_used_undefined |=
        GT_IS_OBSERVED(warp->observers, out_of_bounds) && op->memop.mode != GT_WRITE;
    return rejected;
}

/* An unsigned index that went just below 0 leads almost 2^32 elements past an array's start. */
static bool blame_wrapped_index(gt_warp *warp, const gt_op *op, gt_mask lanes, uint64_t address) {
    for (uint64_t size = 1; size <= 64; size++) {
        uint64_t meant = address - (size << 32);
        gt_resolved_range range = gt_resolve_find(warp, op->memop.space, meant);
        if (!range.region || !range.start || range.start - meant - 1 >= NEAR)
            continue;
        record_fault(warp, access_fault(warp, op, lanes, GT_CAUSE_WRAPPED_INDEX, range, address));
        return true;
    }
    return false;
}

gt_mask gt_warp_reject(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    static const char *const modes[] = {
        [GT_READ] = "a read", [GT_WRITE] = "a write", [GT_UPDATE] = "an atomic update"};
    static const char *const spaces[] = {[GT_SPACE_GENERIC] = "",
                                         [GT_SPACE_GLOBAL] = "",
                                         [GT_SPACE_CONST] = " of constant memory",
                                         [GT_SPACE_SHARED] = " of shared memory",
                                         [GT_SPACE_LOCAL] = " of local memory",
                                         [GT_SPACE_PARAM] = " of the parameters"};
    uint64_t address = address_of(warp, op, gt_first_lane(lanes));
    gt_resolved_range range = gt_resolve_find(warp, op->memop.space, address);
    bool is_on_chip = !range.region || range.region->kind == GT_REGION_SHARED;
    uint64_t far = is_on_chip ? FAR_ON_CHIP : FAR;
    bool is_generic = op->memop.space <= GT_SPACE_GLOBAL;
    gt_cause cause = range.region && range.region->kind == GT_REGION_FREED ? GT_CAUSE_USE_AFTER_FREE
                     : range.local && !range.start   ? GT_CAUSE_USE_AFTER_RETURN
                     : is_other_threads(op, address) ? GT_CAUSE_OTHER_THREADS_LOCAL
                     : is_other_grids_shared(warp, op, range, address) ? GT_CAUSE_OTHER_GRIDS_SHARED
                     : is_generic && address < NEAR                    ? GT_CAUSE_NULL_POINTER
                                                                       : GT_CAUSE_WILD_ADDRESS;
    if (range.is_peer && op->memop.is_own_shared && is_within(range, address, far)) {
        cause = GT_CAUSE_PEER_AS_OWN_SHARED;
    } else if (!range.start && is_outside_cluster(warp, op, address)) {
        cause = GT_CAUSE_RANK_OUTSIDE_CLUSTER;
    } else if (range.start && is_within(range, address, far)) {
        bool is_inside = gt_resolve_holds(range, address, op->memop.size);
        uint64_t padding = range.region ? range.region->padding : 0;
        if (!gt_resolve_aligns(range, address, op->memop))
            cause = gt_resolve_aligns(range, address - padding, op->memop)
                        ? GT_CAUSE_MISALIGNED_SHARED
                        : GT_CAUSE_MISALIGNED;
        else if (!is_inside && !(range.region && range.region->kind == GT_REGION_SYSTEM))
            return reject_overrun(warp, op, lanes, range,
                                  is_within(range, address, NEAR) ? NEAR : far);
        else if (is_inside && range.region)
            cause = GT_CAUSE_CONST_WRITE;
    }
    bool is_wild = gt_cause_kind(cause) == GT_FINDING_INVALID_ADDRESS;
    if (is_wild && blame_wrapped_index(warp, op, lanes, address))
        return 0;
    gt_fault fault = access_fault(warp, op, lanes, cause,
                                  is_wild ? (gt_resolved_range){.start = address} : range, address);
    fault.address = address;
    snprintf(fault.detail, sizeof fault.detail, "%s of %u byte%s%s", modes[op->memop.mode],
             op->memop.alignment, op->memop.alignment == 1 ? "" : "s", spaces[op->memop.space]);
    record_fault(warp, fault);
    return 0;
}
