/* The "sync" check: finds barriers and warp-level primitives (__syncwarp, shuffles, votes) that
 * their threads do not reach consistently. Deadlocks are found by the interpreter itself. */
#include "check/checker.h"

#include <stdio.h>

enum { RECENT = 4 };

/* One thread of the block at an op site. `op_site` is NULL if there is none. */
typedef struct {
    gt_op_site *op_site;
    uint32_t thread;
} thread_site;

/* An access by lanes that others were waiting for at a warp-level primitive. */
typedef struct {
    gt_op_site *access, *warp_sync;
    gt_mask absent, waiting;
} absent_access;

/* A warp's latest such accesses, and its latest stores since the block's last barrier. */
typedef struct {
    absent_access absences[RECENT];
    gt_op_site *stores[RECENT];
    gt_mask store_lanes[RECENT];
    unsigned absence_count, store_count;
} warp_state;

/* The checker's state for a block. */
typedef struct {
    gt_checks *checks;
    thread_site first_arrival; /* at the __syncthreads() that has yet to open */
    gt_op_site *skipped;       /* a barrier that a thread exited without reaching */
    thread_site bypass;        /* that thread's last store */
    warp_state warps[GT_LANES];
} block_state;

static gt_op_site *site_of(const block_state *block, gt_frame *frame, const gt_op *op) {
    return gt_call_paths_op_site(&block->checks->call_paths, frame, op);
}

static uint32_t thread_of(const gt_warp *warp, gt_mask lanes) {
    return warp->number * GT_LANES + gt_first_lane(lanes);
}

static void report(const block_state *block, const gt_warp *warp, gt_cause cause,
                   gt_op_site *op_site, gt_mask lanes, thread_site other) {
    if (!op_site || gt_findings_repeat(op_site->record, lanes))
        return;
    const gt_grid *grid = gt_warp_grid(warp);
    gt_fault fault = {.cause = cause, .count = __builtin_popcount(lanes)};
    fault.site = gt_op_site_locate(op_site, grid, warp->cta->rank, thread_of(warp, lanes));
    if (op_site->op->kind == GT_OP_WARP_SYNC)
        snprintf(fault.detail, sizeof fault.detail, "%#010x",
                 warp->member_masks[gt_first_lane(lanes)]);
    gt_site second;
    if (other.op_site)
        second = gt_op_site_locate(other.op_site, grid, warp->cta->rank, other.thread);
    op_site->record = gt_findings_add_pair(&block->checks->findings, &fault, "",
                                           other.op_site ? &second : NULL, "");
}

static bool start_block(gt_observer *observer, gt_cta *cta) {
    block_state *block = gt_checker_start_block((gt_checker *)observer, cta, sizeof *block);
    if (!block)
        return false;
    block->checks = ((gt_checker *)observer)->checks;
    for (unsigned warp = 0; warp < cta->warp_count; warp++)
        block->warps[warp].absence_count = block->warps[warp].store_count = 0;
    block->bypass.op_site = NULL;
    return true;
}

/* A thread that has returned counts as arrived. But if it skipped the __syncthreads() and ran code
 * that the others reach after the barrier, that was no early return. This notes its last store, to
 * see whether the others make it too. In a loop, the two cases cannot be told apart. */
static void find_bypass(block_state *block, const gt_cta *cta, gt_op_site *barrier) {
    for (unsigned warp = 0; warp < cta->warp_count; warp++) {
        const warp_state *recent = &block->warps[warp];
        for (unsigned age = 1; age <= recent->store_count && age <= RECENT; age++) {
            unsigned i = (recent->store_count - age) % RECENT;
            gt_mask exited = recent->store_lanes[i] & ~cta->warps[warp].live;
            if (exited && !gt_op_site_is_in_loop(barrier)) {
                block->skipped = barrier;
                block->bypass =
                    (thread_site){recent->stores[i], thread_of(&cta->warps[warp], exited)};
                return;
            }
        }
    }
}

static void barrier_open(gt_observer *observer, gt_cta *cta, unsigned barrier) {
    block_state *block = cta->observer_state[observer->slot];
    if (barrier == 0 && block->first_arrival.op_site) {
        find_bypass(block, cta, block->first_arrival.op_site);
        block->first_arrival.op_site = NULL;
    }
    for (unsigned warp = 0; warp < cta->warp_count; warp++)
        block->warps[warp].store_count = 0;
}

static void note_store(block_state *block, gt_warp *warp, const gt_access *access) {
    gt_op_site *op_site = site_of(block, warp->frame, access->op);
    if (!op_site)
        return;
    if (op_site == block->bypass.op_site) {
        report(block, warp, GT_CAUSE_SKIPPED_BARRIER, block->skipped, access->lanes, block->bypass);
        block->bypass.op_site = NULL;
    }
    warp_state *recent = &block->warps[warp->number];
    recent->stores[recent->store_count % RECENT] = op_site;
    recent->store_lanes[recent->store_count++ % RECENT] = access->lanes;
}

/* PTX requires all lanes of a warp to reach the same aligned barrier instruction. CUDA requires
 * that of the whole block for __syncthreads(), which is barrier 0 without a thread count. */
static void barrier_arrive(gt_observer *observer, gt_warp *warp, unsigned barrier) {
    block_state *block = warp->cta->observer_state[observer->slot];
    thread_site first = {0};
    GT_EACH_GROUP (group, warp) {
        if (!group->op->is_aligned)
            continue;
        gt_op_site *op_site = site_of(block, group->frame, group->op);
        bool is_for_all = barrier == 0 && group->op->b == GT_NO_REGISTER;
        if (!first.op_site && is_for_all)
            first = block->first_arrival;
        if (!first.op_site)
            first = (thread_site){op_site, thread_of(warp, group->lanes)};
        if (is_for_all)
            block->first_arrival = first;
        if (op_site != first.op_site)
            report(block, warp, GT_CAUSE_DIFFERENT_BARRIERS, op_site, group->lanes, first);
    }
}

/* Each lane must be in its own mask, and all lanes in that mask must pass the same mask. */
static void warp_sync(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    block_state *block = warp->cta->observer_state[observer->slot];
    warp_state *recent = &block->warps[warp->number];
    for (unsigned i = 0; i < recent->absence_count && i < RECENT; i++)
        if (recent->absences[i].waiting & lanes)
            recent->absences[i].absent &= ~warp->sync_lanes;
    gt_mask outsiders = 0, mismatched = 0;
    for (gt_mask alike, rest = lanes; rest; rest &= ~alike) {
        gt_mask named = warp->member_masks[gt_first_lane(rest)];
        alike = 0;
        for (unsigned lane = 0; lane < GT_LANES; lane++)
            alike |= (gt_mask)(warp->member_masks[lane] == named) << lane;
        outsiders |= alike & lanes & ~named;
        mismatched |= named & warp->sync_lanes & ~alike ? alike & lanes : 0;
    }
    if (outsiders || mismatched)
        report(block, warp, outsiders ? GT_CAUSE_LANE_OUTSIDE_MASK : GT_CAUSE_DIFFERENT_MASKS,
               site_of(block, warp->frame, op), outsiders ? outsiders : mismatched,
               (thread_site){0});
}

/* Lanes in a mask may return without reaching the warp-level primitive. But if they skip it and run
 * code that the others reach after it, the mask was wrong. */
static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    block_state *block = warp->cta->observer_state[observer->slot];
    if (access->op->memop.mode != GT_READ)
        note_store(block, warp, access);
    warp_state *recent = &block->warps[warp->number];
    for (unsigned i = 0; i < recent->absence_count && i < RECENT; i++) {
        absent_access *d = &recent->absences[i];
        if (d->absent && d->waiting & access->lanes && d->access->op == access->op &&
            d->access == site_of(block, warp->frame, access->op)) {
            report(block, warp, GT_CAUSE_SKIPPED_WARP_SYNC, d->warp_sync, d->waiting,
                   (thread_site){d->access, thread_of(warp, d->absent)});
            d->absent = 0;
        }
    }
    GT_EACH_GROUP (group, warp) {
        if (group->state != GT_LANE_GROUP_AT_WARP_SYNC)
            continue;
        gt_mask absent = warp->member_masks[gt_first_lane(group->lanes)] & access->lanes;
        gt_op_site *op_site = absent ? site_of(block, warp->frame, access->op) : NULL;
        if (op_site)
            recent->absences[recent->absence_count++ % RECENT] = (absent_access){
                op_site, site_of(block, group->frame, group->op), absent, group->lanes};
    }
    return true;
}

const gt_checker_type gt_sync_checker = {
    .kinds = 1 << GT_FINDING_SYNC,
    .cores = GT_CORES_SPECULATIVE,
    .hooks = {.start_block = start_block,
              .access = on_access,
              .warp_sync = warp_sync,
              .barrier_arrive = barrier_arrive,
              .barrier_open = barrier_open},
};
