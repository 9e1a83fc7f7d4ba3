/* Shuffles, votes, matches, reductions and __syncwarp(), where lanes of a warp wait for each other.
 * One completes when every lane in its member mask has exited or has reached the same kind of
 * operation with the same mask. The lanes may be at different places in the code. */
#include "sim/shadow/register_shadow.h"

static void store_operands(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    const void *value = gt_warp_register(warp, op->a);
    gt_compute *blend = warp->isa->blend[GT_WORDS];
    alignas(64) uint32_t half[GT_LANES];
    if (op->bits[0] == 1)
        warp->sync_votes = (warp->sync_votes & ~lanes) | (*(const gt_mask *)value & lanes);
    else if (op->bits[0] <= 32)
        blend(warp->sync_values[0], value, NULL, NULL, 0, lanes);
    for (unsigned i = 0; op->bits[0] > 32 && i < 2; i++) {
        warp->isa->byte_moves->part[GT_LONGS](half, value, value, value, 32 * i, lanes);
        blend(warp->sync_values[i], half, NULL, NULL, 0, lanes);
    }
}

/* `sync_lanes` are all the lanes that take part, whose operands have been stored. */
static void set_members(gt_warp *warp, gt_mask sync_lanes) {
    gt_mask mask = warp->member_masks[gt_first_lane(sync_lanes)];
    warp->sync_lanes = sync_lanes;
    warp->sync_group =
        sync_lanes & ~(mask & warp->isa->lanes_equal_to(warp->member_masks, mask)) ? 0 : mask;
}

static void complete_sync(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    if (op->effect)
        op->effect(warp, op, lanes);
    if (op->effect && GT_IS_OBSERVED(warp->observers, use_unset))
        gt_unset_finish_warp_sync(warp, op, lanes);
    GT_NOTIFY(warp->observers, warp_sync, warp, op, lanes);
}

bool gt_warp_sync_arrive(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    store_operands(warp, op, lanes);
    const gt_mask *masks = gt_warp_register(warp, op->c);
    /* Usually the whole warp names itself with a constant, as it did the last time. */
    if (op->c & 1 && (lanes & *masks & warp->sync_lanes & warp->sync_group) == GT_ALL_LANES) {
        complete_sync(warp, op, lanes);
        return true;
    }
    warp->isa->blend[GT_WORDS](warp->member_masks, masks, NULL, NULL, 0, lanes);
    warp->sync_group = 0;
    gt_mask awaited = 0;
    GT_EACH_ACTIVE (lane, lanes == warp->live ? 0 : lanes)
        awaited |= warp->member_masks[lane];
    if ((awaited & warp->live & ~lanes) == 0) {
        set_members(warp, lanes);
        complete_sync(warp, op, lanes);
        return true;
    }
    gt_warp_add_group(warp, (gt_lane_group){warp->frame, op, lanes, GT_LANE_GROUP_AT_WARP_SYNC, 0});
    gt_warp_sync_release(warp);
    return false;
}

static gt_mask find_complete(gt_warp *warp) {
    uint32_t kinds[GT_LANES];
    gt_mask waiting = 0, complete = 0;
    GT_EACH_GROUP (g, warp) {
        gt_mask lanes = g->state == GT_LANE_GROUP_AT_WARP_SYNC ? g->lanes : 0;
        waiting |= lanes;
        GT_EACH_ACTIVE (lane, lanes)
            kinds[lane] = g->op->detail;
    }
    for (gt_mask alike, rest = waiting; rest; rest &= ~alike) {
        unsigned leader = gt_first_lane(rest);
        alike = 0;
        GT_EACH_ACTIVE (lane, rest)
            alike |= (gt_mask)(kinds[lane] == kinds[leader] &&
                               warp->member_masks[lane] == warp->member_masks[leader])
                     << lane;
        if ((warp->member_masks[leader] & warp->live & ~alike) == 0)
            complete |= alike;
    }
    return complete;
}

void gt_warp_sync_release(gt_warp *warp) {
    gt_mask complete = find_complete(warp);
    for (unsigned i = 0, count = warp->group_count; complete && i < count; i++) {
        gt_lane_group *lane_group = &warp->groups[i], released = *lane_group;
        if (!(released.lanes &= complete))
            continue;
        gt_warp_select(warp, released.frame);
        set_members(warp, complete);
        complete_sync(warp, released.op++, released.lanes);
        released.state = GT_LANE_GROUP_READY;
        if ((lane_group->lanes &= ~complete))
            gt_warp_add_group(warp, released);
        else
            *lane_group = released;
    }
}
