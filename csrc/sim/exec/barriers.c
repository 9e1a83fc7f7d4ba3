/* A block's barriers. A warp arrives when all its lanes that have not exited are at the barrier,
 * and then counts as 32 threads. A barrier opens when its count is reached, or when every warp that
 * has not exited waits there. */
#include "sim/exec/machine.h"

static uint32_t first_word(const gt_warp *warp, gt_register r, gt_mask lanes) {
    return (uint32_t)gt_warp_lane(warp, r, 4, gt_first_lane(lanes));
}

static inline void release_group(gt_warp *warp, gt_lane_group *lane_group,
                                 const gt_barrier *barrier) {
    const gt_op *op = lane_group->op++;
    lane_group->state = GT_LANE_GROUP_READY;
    if (op->detail < GT_BARRIER_COUNT)
        return;
    gt_warp_select(warp, lane_group->frame);
    if (op->detail == GT_BARRIER_COUNT)
        gt_warp_broadcast(warp, op, barrier->votes, lane_group->lanes);
    else
        gt_warp_broadcast(warp, op,
                          op->detail == GT_BARRIER_AND ? barrier->votes == barrier->voters
                                                       : barrier->votes > 0,
                          lane_group->lanes);
}

void gt_barrier_open_if_complete(gt_cta *cta, gt_barrier *barrier) {
    bool has_count = barrier->expected && barrier->arrived >= barrier->expected;
    unsigned exited = GT_LANES * (cta->warp_count - cta->live_warps);
    bool has_all = barrier->arrived >= GT_LANES * cta->live_warps &&
                   (unsigned)__builtin_popcount(barrier->warps) == cta->live_warps &&
                   barrier->arrived + exited >= barrier->expected;
    if (!barrier->arrived || !(has_count || has_all))
        return;
    cta->awaited_barriers &= ~(1u << (barrier - cta->barriers));
    GT_NOTIFY(cta->runner->grid->observers, barrier_open, cta, (unsigned)(barrier - cta->barriers));
    GT_EACH_ACTIVE (number, barrier->warps) {
        gt_warp *warp = &cta->warps[number];
        warp->has_arrived = false;
        for (gt_lane_group *g = warp->groups, *end = g + warp->group_count; g < end; g++)
            if (g->state == GT_LANE_GROUP_AT_BARRIER)
                release_group(warp, g, barrier);
    }
    *barrier = (gt_barrier){0};
    cta->cluster->progress.has_opened_barrier = true;
}

void gt_barrier_count_if_whole(gt_warp *warp) {
    gt_lane_group *groups = warp->groups, *end = groups + warp->group_count;
    for (const gt_lane_group *g = groups; g < end; g++)
        if (g->state != GT_LANE_GROUP_AT_BARRIER || g->barrier != groups->barrier)
            return;
    gt_barrier *barrier = &warp->cta->barriers[groups->barrier];
    GT_NOTIFY(warp->observers, barrier_arrive, warp, groups->barrier);
    barrier->arrived += GT_LANES;
    warp->cta->awaited_barriers |= 1u << groups->barrier;
    for (gt_lane_group *g = groups; g < end; g++) {
        gt_warp_select(warp, g->frame);
        barrier->expected = first_word(warp, g->op->b, g->lanes);
        if (g->op->detail >= GT_BARRIER_COUNT) {
            gt_mask votes = *(const gt_mask *)gt_warp_register(warp, g->op->c) & g->lanes;
            barrier->voters += (unsigned)__builtin_popcount(g->lanes);
            barrier->votes += (unsigned)__builtin_popcount(votes);
        }
        if (g->op->detail == GT_BARRIER_ARRIVE)
            release_group(warp, g, barrier);
        else
            warp->has_arrived = true;
    }
    barrier->warps |= (uint32_t)warp->has_arrived << warp->number;
    gt_barrier_open_if_complete(warp->cta, barrier);
}

static bool is_valid(const gt_warp *warp, const gt_op *op, gt_mask lanes, unsigned number) {
    uint32_t count = first_word(warp, op->b, lanes);
    if (number >= GT_BARRIERS || count % GT_LANES || (!count && op->detail == GT_BARRIER_ARRIVE))
        return false;
    const gt_barrier *barrier = &warp->cta->barriers[number];
    return !count || !barrier->expected || barrier->expected == count;
}

bool gt_barrier_arrive_in_general(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    unsigned number = first_word(warp, op->a, lanes);
    if (!is_valid(warp, op, lanes, number))
        return gt_warp_fail_for(warp, op, lanes, GT_CAUSE_INVALID_BARRIER, "%s", "");
    gt_warp_add_group(warp,
                      (gt_lane_group){warp->frame, op, lanes, GT_LANE_GROUP_AT_BARRIER, number});
    gt_barrier_count_if_whole(warp);
    return true;
}
