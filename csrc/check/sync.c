/* The "sync" check: finds barriers and warp-level primitives (__syncwarp, shuffles, votes) that
 * their threads do not reach consistently. Deadlocks are found by the interpreter itself. */
#include "check/checker.h"

#include <stdio.h>

enum { RECENT = 4, MAX_SKIPS = 8 };

/* One thread of the cluster at an op site. `op_site` is NULL if there is none. */
typedef struct {
    gt_op_site *op_site;
    uint32_t thread;
    const gt_cta *cta;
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
    gt_mask cluster_lanes; /* those that have arrived in this phase of barrier.cluster */
} warp_state;

/* The threads that have gone round some code with a barrier, since the block's last barrier. */
typedef struct {
    gt_op_site *op_site;
    gt_mask lanes[GT_LANES]; /* by warp */
} skippers;

/* The checker's state for a block. */
typedef struct {
    gt_checks *checks;
    thread_site first_arrival;   /* at the __syncthreads() that has yet to open */
    thread_site cluster_arrival; /* the latest in this phase of barrier.cluster */
    gt_op_site *skipped;         /* a barrier that a thread exited without reaching */
    thread_site bypass;          /* that thread's last store */
    gt_op_site *last_barrier;    /* the latest that opened */
    thread_site absentee;        /* went round that barrier by an `if`, and exited */
    uint32_t reducing, plain;    /* a bit for each barrier at which such an arrival waits */
    uint64_t grid_syncs;         /* how many it has arrived at */
    unsigned skip_count;
    skippers skips[MAX_SKIPS];
    warp_state warps[GT_LANES];
} block_state;

typedef struct {
    gt_checker checker;
    /* Of the blocks that have ended, one that arrived at the fewest grid.sync() calls. */
    bool has_ended;
    uint64_t fewest_grid_syncs;
    uint32_t laggard[3];
} sync_checker;

static gt_op_site *site_of(const block_state *block, gt_frame *frame, const gt_op *op) {
    return gt_call_paths_op_site(&block->checks->call_paths, frame, op);
}

static uint32_t thread_of(const gt_warp *warp, gt_mask lanes) {
    return warp->number * GT_LANES + gt_first_lane(lanes);
}

static thread_site thread_at(gt_op_site *op_site, const gt_warp *warp, gt_mask lanes) {
    return (thread_site){op_site, thread_of(warp, lanes), warp->cta};
}

/* The lanes that have exited without arriving at a barrier that is opening. */
static gt_mask exited_lanes(const block_state *block, const gt_cta *cta, unsigned warp) {
    return ~(cta->warps[warp].live | block->warps[warp].cluster_lanes);
}

static gt_cause skipped_cause(const gt_op_site *barrier, gt_cause in_block) {
    return barrier->op->detail == GT_BARRIER_CLUSTER_ARRIVE ? GT_CAUSE_SKIPPED_CLUSTER_BARRIER
                                                            : in_block;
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
        second = gt_op_site_locate(other.op_site, grid, other.cta->rank, other.thread);
    op_site->record = gt_findings_add_pair(&block->checks->findings, &fault, "",
                                           other.op_site ? &second : NULL, "");
}

static bool start_block(gt_observer *observer, gt_cta *cta) {
    block_state *block = gt_checker_start_block((gt_checker *)observer, cta, sizeof *block);
    if (!block)
        return false;
    block->checks = ((gt_checker *)observer)->checks;
    for (unsigned warp = 0; warp < cta->warp_count; warp++)
        block->warps[warp].absence_count = block->warps[warp].store_count =
            block->warps[warp].cluster_lanes = 0;
    block->cluster_arrival.op_site = block->bypass.op_site = block->absentee.op_site = NULL;
    block->grid_syncs = block->skip_count = block->reducing = block->plain = 0;
    return true;
}

static void end_block(gt_observer *observer, gt_cta *cta) {
    sync_checker *own = (sync_checker *)observer;
    const block_state *block = cta->observer_state[observer->slot];
    if (own->has_ended && own->fewest_grid_syncs <= block->grid_syncs)
        return;
    own->has_ended = true;
    own->fewest_grid_syncs = block->grid_syncs;
    memcpy(own->laggard, cta->index, sizeof own->laggard);
}

static void skip_barrier(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    block_state *block = warp->cta->observer_state[observer->slot];
    gt_op_site *op_site = site_of(block, warp->frame, op);
    skippers *found = block->skips;
    while (found < block->skips + block->skip_count && found->op_site != op_site)
        found++;
    if (!op_site || found == block->skips + MAX_SKIPS)
        return;
    if (found == block->skips + block->skip_count)
        block->skips[block->skip_count++] = (skippers){.op_site = op_site};
    found->lanes[warp->number] |= lanes;
}

/* One of these threads, if they skipped the barrier and have all exited. If some have not, then
 * they came back in a later round, and the others may have returned early. */
static thread_site find_absentee(const block_state *block, const skippers *skipped,
                                 const gt_cta *cta, const gt_op_site *barrier) {
    const gt_skip *skip = skipped->op_site->op->skip;
    size_t position = gt_op_site_position_beside(barrier, skipped->op_site);
    thread_site found = {0};
    if (position < skip->first || position >= skip->end)
        return found;
    for (unsigned warp = cta->warp_count; warp-- > 0;) {
        if (skipped->lanes[warp] & ~exited_lanes(block, cta, warp))
            return (thread_site){0};
        if (skipped->lanes[warp])
            found = thread_at(skipped->op_site, &cta->warps[warp], skipped->lanes[warp]);
    }
    return found;
}

/* A loop with a barrier must end in the same round for all threads. An `if` around the rest of a
 * kernel counts as an early return, unless the barrier turns out to be a grid.sync(). */
static void judge_skips(block_state *block, const gt_cta *cta, thread_site barrier) {
    for (const skippers *s = block->skips; s < block->skips + block->skip_count; s++) {
        thread_site absentee = find_absentee(block, s, cta, barrier.op_site);
        if (absentee.op_site && s->op_site->op->skip->is_loop)
            report(block, &barrier.cta->warps[barrier.thread / GT_LANES],
                   skipped_cause(barrier.op_site, GT_CAUSE_UNEVEN_LOOP), barrier.op_site,
                   1u << barrier.thread % GT_LANES, absentee);
        else if (absentee.op_site)
            block->absentee = absentee;
    }
}

/* A thread that has returned counts as arrived. But if it skipped the __syncthreads() and ran code
 * that the others reach after the barrier, that was no early return. This finds its last store, to
 * see whether the others make it too. */
static thread_site find_bypass(const block_state *block, const gt_cta *cta) {
    for (unsigned warp = 0; warp < cta->warp_count; warp++) {
        const warp_state *recent = &block->warps[warp];
        for (unsigned age = 1; age <= recent->store_count && age <= RECENT; age++) {
            unsigned i = (recent->store_count - age) % RECENT;
            gt_mask exited = recent->store_lanes[i] & exited_lanes(block, cta, warp);
            if (exited)
                return thread_at(recent->stores[i], &cta->warps[warp], exited);
        }
    }
    return (thread_site){0};
}

static void watch_bypass(block_state *block, thread_site bypass, gt_op_site *barrier) {
    if (!bypass.op_site)
        return;
    block->bypass = bypass;
    block->skipped = barrier;
}

static void barrier_open(gt_observer *observer, gt_cta *cta, unsigned barrier) {
    block_state *block = cta->observer_state[observer->slot];
    block->reducing &= ~(1u << barrier);
    block->plain &= ~(1u << barrier);
    block->absentee.op_site = NULL;
    if (barrier == 0 && block->first_arrival.op_site) {
        judge_skips(block, cta, block->first_arrival);
        watch_bypass(block, find_bypass(block, cta), block->first_arrival.op_site);
        block->last_barrier = block->first_arrival.op_site;
        block->first_arrival.op_site = NULL;
        block->skip_count = 0;
    }
    for (unsigned warp = 0; warp < cta->warp_count; warp++)
        block->warps[warp].store_count = 0;
}

static void cluster_arrive(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    block_state *block = warp->cta->observer_state[observer->slot];
    block->warps[warp->number].cluster_lanes |= lanes;
    block->cluster_arrival = thread_at(site_of(block, warp->frame, op), warp, lanes);
}

/* Threads may arrive at different places. Those that go round may be of any block. */
static void cluster_open(gt_observer *observer, gt_cluster *cluster) {
    thread_site barrier = {0}, bypass = {0};
    GT_EACH_BLOCK (cta, cluster) {
        const block_state *block = (*cta)->observer_state[observer->slot];
        barrier = barrier.op_site ? barrier : block->cluster_arrival;
        bypass = bypass.op_site ? bypass : find_bypass(block, *cta);
    }
    GT_EACH_BLOCK (cta, cluster) {
        block_state *block = (*cta)->observer_state[observer->slot];
        if (barrier.op_site) {
            judge_skips(block, *cta, barrier);
            watch_bypass(block, bypass, barrier.op_site);
        }
        block->cluster_arrival.op_site = block->absentee.op_site = NULL;
        block->skip_count = 0;
        for (unsigned warp = 0; warp < (*cta)->warp_count; warp++)
            block->warps[warp].store_count = block->warps[warp].cluster_lanes = 0;
    }
}

/* A store that shares a loop with the barrier may have come before it, in the thread's last round.
 */
static bool is_after(const gt_op_site *store, gt_op_site *barrier) {
    return !gt_op_site_is_in_loop(barrier) || !gt_op_sites_share_loop(barrier, store);
}

static void note_store(block_state *block, gt_warp *warp, const gt_access *access) {
    gt_op_site *op_site = site_of(block, warp->frame, access->op);
    if (!op_site)
        return;
    if (op_site == block->bypass.op_site) {
        if (is_after(op_site, block->skipped))
            report(block, warp, skipped_cause(block->skipped, GT_CAUSE_SKIPPED_BARRIER),
                   block->skipped, access->lanes, block->bypass);
        block->bypass.op_site = NULL;
    }
    warp_state *recent = &block->warps[warp->number];
    recent->stores[recent->store_count % RECENT] = op_site;
    recent->store_lanes[recent->store_count++ % RECENT] = access->lanes;
}

/* For two barrier instructions. The rule for the whole block is CUDA's, so PTX that has no source
 * lines is not held to it. */
static bool must_be_together(thread_site first, const gt_op_site *other, const gt_warp *warp) {
    const gt_ptx_location *location = gt_op_location(other->op);
    return (other->op->is_aligned || first.op_site->op->is_aligned) &&
           !gt_op_sites_are_same_source(first.op_site, other) &&
           !(location && location->file->is_ptx && first.thread / GT_LANES != warp->number);
}

/* PTX requires all lanes of a warp to reach the same aligned barrier instruction. CUDA requires
 * that of the whole block for __syncthreads(), which is barrier 0 without a thread count. A
 * barrier that reduces must not meet one that does not. */
__attribute__((noinline)) static void judge_arrival(block_state *block, gt_warp *warp,
                                                    unsigned barrier) {
    thread_site first = {0};
    GT_EACH_GROUP (group, warp) {
        gt_op_site *op_site = site_of(block, group->frame, group->op);
        if (!op_site)
            return;
        bool is_for_all = barrier == 0 && group->op->b == GT_NO_REGISTER;
        if (!first.op_site && is_for_all)
            first = block->first_arrival;
        if (!first.op_site)
            first = thread_at(op_site, warp, group->lanes);
        if (is_for_all)
            block->first_arrival = first;
        *(group->op->detail >= GT_BARRIER_COUNT ? &block->reducing : &block->plain) |= 1u
                                                                                       << barrier;
        if (op_site != first.op_site && must_be_together(first, op_site, warp))
            report(block, warp, GT_CAUSE_DIFFERENT_BARRIERS, op_site, group->lanes, first);
        else if ((block->reducing & block->plain) >> barrier & 1)
            report(block, warp, GT_CAUSE_MIXED_BARRIER, op_site, group->lanes, (thread_site){0});
    }
}

/* Most warps arrive whole, at the __syncthreads() where the first has arrived. */
static void barrier_arrive(gt_observer *observer, gt_warp *warp, unsigned barrier) {
    block_state *block = warp->cta->observer_state[observer->slot];
    const gt_lane_group *group = warp->groups;
    if (barrier || warp->group_count > 1 || block->reducing || group->op->b != GT_NO_REGISTER ||
        !block->first_arrival.op_site ||
        site_of(block, group->frame, group->op) != block->first_arrival.op_site)
        judge_arrival(block, warp, barrier);
}

/* In grid.sync(), a block passes a barrier. Then one of its threads adds to a counter in the grid's
 * workspace, and polls that until all blocks have. So it waits for ever if a block has ended with
 * fewer arrivals. A block that has not started, as in a partial run, shows nothing. */
static bool follow_grid_sync(const sync_checker *own, block_state *block, gt_warp *warp,
                             const gt_access *access) {
    if (access->op->memop.mode == GT_UPDATE) {
        block->grid_syncs++;
        if (block->absentee.op_site)
            report(block, warp, GT_CAUSE_SKIPPED_GRID_SYNC, block->last_barrier, access->lanes,
                   block->absentee);
        return true;
    }
    if (!own->has_ended || own->fewest_grid_syncs >= block->grid_syncs)
        return true;
    return gt_warp_fail_for(warp, access->op, access->lanes, GT_CAUSE_GRID_DEADLOCK,
                            "block (%u, %u, %u)", own->laggard[0], own->laggard[1],
                            own->laggard[2]);
}

/* Each lane must be in its own mask, and all lanes in that mask must pass the same mask. */
static void warp_sync(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    block_state *block = warp->cta->observer_state[observer->slot];
    warp_state *recent = &block->warps[warp->number];
    for (unsigned i = 0; i < recent->absence_count && i < RECENT; i++)
        if (recent->absences[i].waiting & lanes)
            recent->absences[i].absent &= ~warp->sync_lanes;
    gt_mask outsiders = 0, mismatched = 0;
    for (gt_mask alike, rest = warp->sync_group ? 0 : lanes; rest; rest &= ~alike) {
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
    if (access->region->kind == GT_REGION_SYSTEM &&
        access->region->address == gt_warp_grid(warp)->workspace)
        return follow_grid_sync((sync_checker *)observer, block, warp, access);
    if (gt_access_is_span(access) || access->op->memop.async == GT_ASYNC_MBARRIER)
        return true;
    if (access->op->memop.mode != GT_READ)
        note_store(block, warp, access);
    warp_state *recent = &block->warps[warp->number];
    for (unsigned i = 0; i < recent->absence_count && i < RECENT; i++) {
        absent_access *d = &recent->absences[i];
        if (d->absent && d->waiting & access->lanes && d->access->op == access->op->original &&
            d->access == site_of(block, warp->frame, access->op)) {
            report(block, warp, GT_CAUSE_SKIPPED_WARP_SYNC, d->warp_sync, d->waiting,
                   thread_at(d->access, warp, d->absent));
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
    .size = sizeof(sync_checker),
    .hooks = {.start_block = start_block,
              .end_block = end_block,
              .skip_barrier = skip_barrier,
              .access = on_access,
              .ignores = GT_IGNORE_CONVERGED_READS,
              .warp_sync = warp_sync,
              .barrier_arrive = barrier_arrive,
              .barrier_open = barrier_open,
              .cluster_arrive = cluster_arrive,
              .cluster_open = cluster_open},
};
