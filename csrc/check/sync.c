/* The "sync" check: finds barriers and warp-level primitives (__syncwarp, shuffles, votes) that
 * their threads do not reach consistently. Deadlocks are found by the interpreter itself. */
#include "check/checker.h"

#include <stdio.h>

enum { RECENT = 4 };

/* An access by lanes that others were waiting for at a warp-level primitive. */
typedef struct {
    gt_op_site *access, *warp_sync;
    gt_mask absent, waiting;
} absent_access;

typedef struct {
    absent_access latest[RECENT];
    unsigned count;
} absent_accesses;

/* A warp's latest stores since the block's last barrier. */
typedef struct {
    gt_op_site *op_sites[RECENT];
    gt_mask lanes[RECENT];
    unsigned count;
} recent_stores;

/* The checker's state for a block. */
typedef struct {
    struct {
        gt_op_site *op_site; /* where the first thread arrived, or NULL */
        uint32_t thread;
    } barriers[GT_BARRIERS];
    absent_accesses warps[GT_LANES];
    recent_stores stores[GT_LANES];
    /* The last store of a thread that exited without reaching a barrier. `store` is NULL if there
     * is none. */
    struct {
        gt_op_site *barrier, *store;
        uint32_t thread;
    } bypass;
} block_state;

static uint32_t thread_of(const gt_warp *warp, gt_mask lanes) {
    return warp->number * GT_LANES + gt_first_lane(lanes);
}

/* `other` may be NULL. */
static void report(gt_checks *checks, const gt_warp *warp, gt_cause cause, gt_op_site *op_site,
                   gt_mask lanes, const gt_op_site *other, uint32_t other_thread) {
    if (!op_site || gt_findings_repeat(op_site->record, lanes))
        return;
    const gt_grid *grid = gt_warp_grid(warp);
    gt_fault fault = {.cause = cause,
                      .site =
                          gt_op_site_locate(op_site, grid, warp->cta->rank, thread_of(warp, lanes)),
                      .count = __builtin_popcount(lanes)};
    if (op_site->op->kind == GT_OP_WARP_SYNC)
        snprintf(fault.detail, sizeof fault.detail, "%#010x",
                 warp->member_masks[gt_first_lane(lanes)]);
    gt_site other_site =
        other ? gt_op_site_locate(other, grid, warp->cta->rank, other_thread) : (gt_site){0};
    op_site->record =
        gt_findings_add_pair(&checks->findings, &fault, "", other ? &other_site : NULL, "");
}

static void start_block(gt_observer *observer, gt_cta *cta) {
    block_state *block = gt_checker_start_block((gt_checker *)observer, cta, sizeof *block);
    if (!block)
        return;
    for (unsigned warp = 0; warp < cta->warp_count; warp++)
        block->warps[warp].count = block->stores[warp].count = 0;
    block->bypass.store = NULL;
}

/* A thread that has returned counts as arrived. But if it skipped the __syncthreads() and ran code
 * that the others reach after the barrier, that was no early return. This notes its last store, to
 * see whether the others make it too. In a loop, the two cases cannot be told apart. */
static void find_bypass(block_state *block, const gt_cta *cta, gt_op_site *barrier) {
    for (unsigned warp = 0; warp < cta->warp_count; warp++) {
        const recent_stores *stores = &block->stores[warp];
        for (unsigned age = 1; age <= stores->count && age <= RECENT; age++) {
            unsigned i = (stores->count - age) % RECENT;
            gt_mask exited = stores->lanes[i] & ~cta->warps[warp].live;
            if (exited && !gt_op_site_is_in_loop(barrier)) {
                block->bypass.barrier = barrier;
                block->bypass.store = stores->op_sites[i];
                block->bypass.thread = thread_of(&cta->warps[warp], exited);
                return;
            }
        }
    }
}

static void barrier_open(gt_observer *observer, gt_cta *cta, unsigned barrier) {
    block_state *block = cta->observer_state[observer->slot];
    if (!block)
        return;
    if (block->barriers[barrier].op_site)
        find_bypass(block, cta, block->barriers[barrier].op_site);
    block->barriers[barrier].op_site = NULL;
    for (unsigned warp = 0; warp < cta->warp_count; warp++)
        block->stores[warp].count = 0;
}

static void note_store(gt_checks *checks, block_state *block, gt_warp *warp,
                       const gt_access *access) {
    gt_op_site *op_site = gt_call_paths_op_site(&checks->call_paths, warp->frame, access->op);
    if (!op_site)
        return;
    if (op_site == block->bypass.store) {
        report(checks, warp, GT_CAUSE_SKIPPED_BARRIER, block->bypass.barrier, access->lanes,
               op_site, block->bypass.thread);
        block->bypass.store = NULL;
    }
    recent_stores *stores = &block->stores[warp->number];
    stores->op_sites[stores->count % RECENT] = op_site;
    stores->lanes[stores->count++ % RECENT] = access->lanes;
}

/* PTX requires all lanes of a warp to reach the same aligned barrier instruction. CUDA requires
 * that of the whole block for __syncthreads(), which is barrier 0 without a thread count. */
static void barrier_arrive(gt_observer *observer, gt_warp *warp, unsigned barrier) {
    gt_checks *checks = ((gt_checker *)observer)->checks;
    block_state *block = warp->cta->observer_state[observer->slot];
    if (!block)
        return;
    gt_op_site *first = NULL;
    uint32_t first_thread = 0;
    for (const gt_lane_group *s = warp->groups; s < warp->groups + warp->group_count; s++) {
        if (!s->op->is_aligned)
            continue;
        gt_op_site *op_site = gt_call_paths_op_site(&checks->call_paths, s->frame, s->op);
        bool is_for_all = barrier == 0 && s->op->b == GT_NO_REGISTER;
        if (!first && is_for_all) {
            first = block->barriers[barrier].op_site;
            first_thread = block->barriers[barrier].thread;
        }
        if (!first) {
            first = op_site;
            first_thread = thread_of(warp, s->lanes);
        }
        if (is_for_all) {
            block->barriers[barrier].op_site = first;
            block->barriers[barrier].thread = first_thread;
        }
        if (op_site != first)
            report(checks, warp, GT_CAUSE_DIFFERENT_BARRIERS, op_site, s->lanes, first,
                   first_thread);
    }
}

/* Each lane must be in its own mask, and all lanes in that mask must pass the same mask. */
static void warp_sync(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    gt_checks *checks = ((gt_checker *)observer)->checks;
    block_state *block = warp->cta->observer_state[observer->slot];
    if (!block)
        return;
    absent_accesses *recent = &block->warps[warp->number];
    for (unsigned i = 0; i < recent->count && i < RECENT; i++)
        if (recent->latest[i].waiting & lanes)
            recent->latest[i].absent &= ~warp->sync_lanes;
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
        report(checks, warp, outsiders ? GT_CAUSE_LANE_OUTSIDE_MASK : GT_CAUSE_DIFFERENT_MASKS,
               gt_call_paths_op_site(&checks->call_paths, warp->frame, op),
               outsiders ? outsiders : mismatched, NULL, 0);
}

/* Lanes in a mask may return without reaching the warp-level primitive. But if they skip it and run
 * code that the others reach after it, the mask was wrong. */
static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    gt_checks *checks = ((gt_checker *)observer)->checks;
    block_state *block = warp->cta->observer_state[observer->slot];
    if (!block)
        return true;
    if (access->op->memop.mode != GT_READ)
        note_store(checks, block, warp, access);
    absent_accesses *recent = &block->warps[warp->number];
    for (unsigned i = 0; i < recent->count && i < RECENT; i++) {
        absent_access *d = &recent->latest[i];
        if (d->absent && d->waiting & access->lanes && d->access->op == access->op &&
            d->access == gt_call_paths_op_site(&checks->call_paths, warp->frame, access->op)) {
            report(checks, warp, GT_CAUSE_SKIPPED_WARP_SYNC, d->warp_sync, d->waiting, d->access,
                   thread_of(warp, d->absent));
            d->absent = 0;
        }
    }
    for (const gt_lane_group *s = warp->groups; s < warp->groups + warp->group_count; s++) {
        gt_mask absent = s->state == GT_LANE_GROUP_AT_WARP_SYNC
                             ? warp->member_masks[gt_first_lane(s->lanes)] & access->lanes
                             : 0;
        gt_op_site *op_site =
            absent ? gt_call_paths_op_site(&checks->call_paths, warp->frame, access->op) : NULL;
        if (op_site)
            recent->latest[recent->count++ % RECENT] = (absent_access){
                op_site, gt_call_paths_op_site(&checks->call_paths, s->frame, s->op), absent,
                s->lanes};
    }
    return true;
}

const gt_checker_type gt_sync_checker = {
    .kinds = 1 << GT_FINDING_SYNC,
    .cores = GT_CORES_SPECULATIVE,
    .size = sizeof(gt_checker),
    .hooks = {.start_block = start_block,
              .access = on_access,
              .warp_sync = warp_sync,
              .barrier_arrive = barrier_arrive,
              .barrier_open = barrier_open},
};
