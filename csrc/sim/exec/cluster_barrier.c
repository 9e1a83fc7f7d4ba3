/* barrier.cluster. A warp arrives when all its lanes that have not exited are at an arrive, and
 * then continues. A phase is complete when every warp of the cluster has arrived or exited. A wait
 * is for the phase of the warp's latest arrival. Only an .aligned one needs the whole warp. */
#include "sim/exec/machine.h"

static bool is_at(const gt_lane_group *g, gt_barrier_kind kind) {
    return g->state == GT_LANE_GROUP_AT_CLUSTER_BARRIER && g->op->detail == kind;
}

static bool is_whole_warp_at(const gt_warp *warp, gt_barrier_kind kind) {
    for (unsigned i = 0; i < warp->group_count; i++)
        if (!is_at(&warp->groups[i], kind))
            return false;
    return true;
}

static bool is_phase_pending(const gt_warp *warp) {
    return warp->cluster_arrivals > warp->cluster->phases;
}

/* Returns the operation that the lanes leave. */
static const gt_op *release(gt_warp *warp, gt_lane_group *g) {
    gt_warp_select(warp, g->frame);
    g->state = GT_LANE_GROUP_READY;
    return g->op++;
}

static void end_waits(gt_warp *warp) {
    if (is_phase_pending(warp))
        return;
    bool is_whole = is_whole_warp_at(warp, GT_BARRIER_CLUSTER_WAIT);
    GT_EACH_GROUP (g, warp) {
        if (!is_at(g, GT_BARRIER_CLUSTER_WAIT) || (g->op->is_aligned && !is_whole))
            continue;
        const gt_op *op = release(warp, g);
        warp->unwaited_lanes &= ~g->lanes;
        warp->cta->waited_phases = warp->cluster->phases;
        GT_NOTIFY(warp->observers, cluster_wait, warp, op, g->lanes);
    }
}

static void open_if_complete(gt_cluster *cluster) {
    if (!cluster->arrived_warps || cluster->arrived_warps < cluster->live_warps)
        return;
    GT_NOTIFY(cluster->runner->grid->observers, cluster_open, cluster);
    cluster->phases++;
    cluster->arrived_warps = 0;
    cluster->progress.has_opened_barrier = true;
    GT_EACH_BLOCK (cta, cluster)
        GT_EACH_WARP (warp, *cta)
            end_waits(warp);
}

static void advance(gt_warp *warp) {
    if (!is_whole_warp_at(warp, GT_BARRIER_CLUSTER_ARRIVE)) {
        end_waits(warp);
        return;
    }
    GT_EACH_GROUP (g, warp) {
        const gt_op *op = release(warp, g);
        GT_NOTIFY(warp->observers, cluster_arrive, warp, op, g->lanes);
    }
    warp->cluster_arrivals++;
    warp->unwaited_lanes = warp->live;
    warp->cluster->arrived_warps++;
    open_if_complete(warp->cluster);
}

/* A block in which no thread has waited for a phase cannot know that it is complete. */
bool gt_cluster_barrier_reach(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    if (op->detail == GT_BARRIER_CLUSTER_WAIT && lanes & ~warp->unwaited_lanes)
        return gt_warp_fail_for(warp, op, lanes & ~warp->unwaited_lanes,
                                GT_CAUSE_UNPAIRED_CLUSTER_BARRIER, "waits without having arrived");
    if (op->detail == GT_BARRIER_CLUSTER_ARRIVE &&
        warp->cluster_arrivals > warp->cta->waited_phases)
        return gt_warp_fail_for(warp, op, lanes, GT_CAUSE_UNPAIRED_CLUSTER_BARRIER,
                                "arrives again without having waited");
    GT_EACH_GROUP (g, warp)
        if (is_at(g, op->detail) && g->op->original != op->original &&
            (op->is_aligned || g->op->is_aligned))
            return gt_warp_fail_for(warp, op, lanes, GT_CAUSE_DIVERGED_CLUSTER_BARRIER, "%s", "");
    gt_warp_add_group(warp,
                      (gt_lane_group){warp->frame, op, lanes, GT_LANE_GROUP_AT_CLUSTER_BARRIER, 0});
    advance(warp);
    return true;
}

void gt_cluster_barrier_count_exit(gt_warp *warp) {
    if (warp->live) {
        advance(warp);
        return;
    }
    warp->cluster->live_warps--;
    warp->cluster->arrived_warps -= is_phase_pending(warp);
    open_if_complete(warp->cluster);
}
