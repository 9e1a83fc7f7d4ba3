/* Runs a warp for one turn.
 *
 * Its lanes are divided into lane groups. The one that precedes the others runs until it catches up
 * with another, parts, or has to wait. A lane group that seems to spin is set aside for the rest of
 * the turn, since it may be waiting for one of the others. */
#include "sim/shadow/register_shadow.h"

enum {
    FUEL = 4096,     /* backward jumps and calls, in a turn */
    POLL_FUEL = 16,  /* what a poll counts for in its block's turn */
    MAX_REPEATS = 4, /* polls that found nothing new, before a lane group rests */
    PATIENCE = 256,  /* turns of a loop with no sign of spinning, before it rests all the same */
};

typedef struct {
    gt_warp *warp;
    int fuel;
    unsigned polls_before; /* the warp's count when the fuel was filled */
    bool is_tired;
} turn;

void gt_warp_set(gt_warp *warp, const gt_op *op, const void *lanes, gt_mask active) {
    warp->isa->blend[op->width](gt_warp_register(warp, op->d), lanes, NULL, NULL, 0, active);
}

void gt_warp_broadcast(gt_warp *warp, const gt_op *op, uint64_t value, gt_mask active) {
    warp->isa->fill[op->width](gt_warp_register(warp, op->d), &value, NULL, NULL, 0, active);
}

void gt_scheduler_note_poll(gt_warp *warp, const gt_op *op, uint64_t address, uint64_t found) {
    uint64_t sign = ((uintptr_t)op * 0x9e3779b97f4a7c15 + address) * 0xbf58476d1ce4e5b9 + found;
    warp->cta->has_polled = true;
    warp->cta->polled = address ? address : warp->cta->polled;
    warp->cta->fuel_used += POLL_FUEL;
    bool is_repeat = false;
    for (int i = 0; i < GT_POLLS; i++)
        is_repeat |= warp->polls[i] == sign;
    warp->repeats = is_repeat ? warp->repeats + 1 : 0;
    warp->polls[warp->poll_count++ % GT_POLLS] = sign;
}

void gt_scheduler_note_update(gt_warp *warp, uint64_t address) {
    warp->cta->has_advanced = true;
    warp->cta->owes_turn |= address == warp->cta->runner->awaited;
    warp->poll_count++;
}

void gt_scheduler_note_fence(gt_warp *warp, const gt_op *op) {
    gt_scheduler_note_poll(warp, op, 0, warp->poll_count);
}

/* Takes the next lane group to run off the list, joined with any at the same place. `limit` is
 * where it would catch up with another. */
static bool pick(gt_warp *warp, gt_lane_group *picked, const gt_op **limit) {
    const gt_lane_group *best = NULL, *end = warp->groups + warp->group_count;
    for (const gt_lane_group *s = warp->groups; s < end; s++)
        if (s->state == GT_LANE_GROUP_READY && (!best || gt_lane_group_precedes(s, best)))
            best = s;
    if (!best)
        return false;
    *picked = *best;
    *limit = NULL;
    warp->group_count = 0;
    for (const gt_lane_group *s = warp->groups; s < end; s++) {
        bool is_rival = s->state == GT_LANE_GROUP_READY && s->frame == picked->frame;
        if (is_rival && s->op == picked->op) {
            picked->lanes |= s->lanes;
            continue;
        }
        if (is_rival && (!*limit || s->op < *limit))
            *limit = s->op;
        gt_warp_add_group(warp, *s);
    }
    return true;
}

/* Pays for a backward jump or a call. False if the lane group must stop, and then says in what
 * state.
 */
static bool refuel(turn *t, gt_lane_group *lane_group) {
    gt_warp *warp = t->warp;
    warp->cta->fuel_used++;
    if (--t->fuel > 0 && warp->repeats < MAX_REPEATS)
        return true;
    bool is_spent = t->fuel <= 0;
    if (!is_spent || warp->poll_count != t->polls_before || warp->long_turns >= PATIENCE) {
        lane_group->state = GT_LANE_GROUP_YIELDED;
        warp->repeats = 0;
    }
    if (is_spent) {
        t->is_tired = true;
        t->fuel = lane_group->state == GT_LANE_GROUP_YIELDED ? FUEL : 0;
        t->polls_before = warp->poll_count;
    }
    return false;
}

/* Returns the lanes that may carry the operation out. */
static inline gt_mask track(gt_warp *warp, gt_mask *masks, const gt_op *op, gt_mask lanes) {
    if (op->flow == GT_FLOW_NONE || op->kind == GT_OP_WARP_SYNC)
        return gt_unset_prepare(warp, op, lanes);
    if (!warp->frame->has_unset)
        return lanes;
    if (lanes & (gt_unset_lanes(masks, op->a) | gt_unset_lanes(masks, op->b) |
                 gt_unset_lanes(masks, op->c)))
        return gt_unset_prepare(warp, op, lanes);
    gt_unset_clear(masks, op->d, lanes);
    return lanes;
}

static void leave(gt_warp *warp, gt_mask lanes) {
    gt_frame_unwind(warp, warp->frame, lanes);
    warp->live &= ~lanes;
    warp->cta->has_advanced = true;
    gt_warp_sync_release(warp);
    gt_barrier_note_exit(warp);
}

/* The operations after which a lane group may not go on. False after a fault. */
static bool hand_over(turn *t, const gt_op *op, gt_mask lanes) {
    gt_warp *warp = t->warp;
    if (op->kind == GT_OP_CALL) {
        if (!gt_frame_call(warp, op, lanes))
            return false;
        refuel(t, &warp->groups[warp->group_count - 1]);
    } else if (op->kind == GT_OP_BARRIER) {
        if (!gt_barrier_arrive(warp, op, lanes))
            return false;
        t->fuel = warp->cta->owes_turn ? 0 : t->fuel;
    } else if (op->kind == GT_OP_RETURN) {
        gt_frame_return(warp, lanes);
    } else {
        leave(warp, lanes);
    }
    return true;
}

/* Returns where the lanes in `*lanes` go next. Those that go further ahead become a lane group. */
static inline const gt_op *branch(gt_warp *warp, const gt_op *op, gt_mask *lanes,
                                  const gt_op **limit) {
    gt_mask taken = (*(const gt_mask *)gt_warp_register(warp, op->a) ^ -op->detail) & *lanes;
    if (taken == 0 || taken == *lanes)
        return taken ? op->target : op + 1;
    bool goes_back = op->target <= op;
    gt_lane_group later = {warp->frame, goes_back ? op + 1 : op->target,
                           goes_back ? *lanes & ~taken : taken, GT_LANE_GROUP_READY, 0};
    gt_warp_add_group(warp, later);
    *lanes &= ~later.lanes;
    *limit = *limit && *limit < later.op ? *limit : later.op;
    return goes_back ? op->target : op + 1;
}

/* False after a fault. `masks` are register_shadow.h's, or NULL. */
static inline __attribute__((always_inline)) bool
run_lane_group(turn *t, const gt_op *op, gt_mask lanes, const gt_op *limit, gt_mask *masks) {
    gt_warp *warp = t->warp;
    alignas(64) uint64_t scratch[GT_LANES];
    gt_lane_group lane_group = {warp->frame, .state = GT_LANE_GROUP_READY};
    while (op != limit) {
        gt_mask able = masks ? track(warp, masks, op, lanes) : lanes;
        if (op->kind == GT_OP_COMPUTE) {
            void *d = warp->bases[0] + op->d;
            bool is_direct = op->may_clobber || lanes == warp->live;
            op->compute(is_direct ? d : scratch, gt_warp_register(warp, op->a),
                        gt_warp_register(warp, op->b), gt_warp_register(warp, op->c), op->detail,
                        lanes);
            if (!is_direct)
                t->warp->isa->blend[op->width](d, scratch, NULL, NULL, 0, lanes);
            op++;
        } else if (op->kind == GT_OP_EFFECT) {
            if (able && !op->effect(warp, op, able))
                return false;
            op++;
        } else if (op->kind == GT_OP_BRANCH && able != lanes) {
            if (!(lanes = able))
                return true;
            break;
        } else if (op->kind == GT_OP_BRANCH || op->kind == GT_OP_JUMP) {
            const gt_op *from = op;
            op = op->kind == GT_OP_JUMP ? op->target : branch(warp, op, &lanes, &limit);
            if (op <= from ? !refuel(t, &lane_group) : limit && op > limit)
                break;
        } else if (op->kind == GT_OP_WARP_SYNC) {
            if (!gt_warp_sync_arrive(warp, op++, lanes))
                return true;
        } else {
            return hand_over(t, op, lanes);
        }
    }
    lane_group.op = op;
    lane_group.lanes = lanes;
    gt_warp_add_group(warp, lane_group);
    return true;
}

static bool run_plain(turn *t, const gt_op *op, gt_mask lanes, const gt_op *limit) {
    return run_lane_group(t, op, lanes, limit, NULL);
}

static bool run_tracked(turn *t, const gt_op *op, gt_mask lanes, const gt_op *limit) {
    return run_lane_group(t, op, lanes, limit, gt_unset_masks(t->warp->frame));
}

gt_turn gt_warp_run(gt_warp *warp) {
    if (!warp->has_started && !gt_frame_start_kernel(warp))
        return GT_TURN_FAULTED;
    warp->has_started = true;
    for (unsigned i = 0; i < warp->group_count; i++)
        if (warp->groups[i].state == GT_LANE_GROUP_YIELDED)
            warp->groups[i].state = GT_LANE_GROUP_READY;
    turn t = {warp, FUEL, warp->poll_count, false};
    gt_lane_group lane_group;
    const gt_op *limit;
    while (t.fuel > 0 && pick(warp, &lane_group, &limit)) {
        gt_warp_select(warp, lane_group.frame);
        if (!(GT_IS_OBSERVED(warp->observers, use_unset) ? run_tracked : run_plain)(
                &t, lane_group.op, lane_group.lanes, limit))
            return GT_TURN_FAULTED;
    }
    warp->long_turns = t.is_tired && warp->long_turns < PATIENCE ? warp->long_turns + 1 : 0;
    if (t.is_tired)
        return GT_TURN_TIRED;
    gt_turn outcome = t.fuel > 0 ? GT_TURN_BLOCKED : GT_TURN_RESTING;
    for (unsigned i = 0; i < warp->group_count; i++)
        if (warp->groups[i].state == GT_LANE_GROUP_YIELDED)
            outcome = GT_TURN_RESTING;
    return outcome;
}
