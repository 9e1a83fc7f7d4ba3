/* Runs a block for one turn: its warps, round after round, until it ends or seems to wait for
 * another block. One that may have freed others lets them see so before it goes on, since a waiter
 * that saw only a later signal would acquire more than it waited for, and hide a race. */
#include "base/clock.h"
#include "base/poison.h"
#include "sim/exec/machine.h"

#include <stdlib.h>

/* The fuel in a block's turn. A block that polls memory is the likelier to be waiting. */
enum { LONG_TURN = 1 << 20, LONG_TURN_IF_POLLING = 1 << 16 };

/* Rounds in a row in which a block only spins, before it gives way. */
enum { IDLE_ROUNDS = 16 };

static size_t shared_size(const gt_grid *grid) {
    return grid->code->dynamic->offset + grid->shared_bytes;
}

gt_cta *gt_cta_create(gt_runner *runner) {
    const gt_grid *grid = runner->grid;
    unsigned warps = (gt_grid_block_size(grid) + GT_LANES - 1) / GT_LANES;
    size_t head = sizeof(gt_cta) + warps * sizeof(gt_warp),
           half = (shared_size(grid) + GT_SLACK + 63) / 64 * 64;
    size_t size = head + (half << GT_IS_OBSERVED(grid->observers, use_unset));
    gt_cta *cta = gt_memory_budget_take(gt_grid_memory_budget(grid), size)
                      ? aligned_alloc(alignof(gt_cta), size)
                      : NULL;
    if (!cta)
        return NULL;
    *cta = (gt_cta){.runner = runner, .shared = (char *)cta + head, .warp_count = warps};
    cta->shared_unset = GT_IS_OBSERVED(grid->observers, use_unset) ? cta->shared + half : NULL;
    uint32_t thread[3] = {0};
    for (unsigned number = 0; number < warps; number++) {
        gt_warp *warp = &cta->warps[number];
        *warp = (gt_warp){.bases = {NULL, grid->code->constants},
                          .cta = cta,
                          .isa = grid->code->isa,
                          .patterns = runner->patterns,
                          .memory = grid->code->linked_ptx->memory,
                          .code = grid->code,
                          .observers = grid->observers,
                          .is_watched = GT_IS_OBSERVED(grid->observers, access) ||
                                        GT_IS_OBSERVED(grid->observers, use_unset),
                          .number = number};
        for (unsigned lane = 0; lane < GT_LANES; lane++) {
            for (int axis = 0; axis < 3; axis++)
                warp->thread[axis][lane] = thread[axis];
            for (int axis = 0; axis < 3 && ++thread[axis] == grid->threads[axis]; axis++)
                thread[axis] = 0;
        }
    }
    return cta;
}

void gt_cta_start(gt_cta *cta, uint64_t rank) {
    const gt_grid *grid = cta->runner->grid;
    cta->rank = rank;
    cta->index[0] = (uint32_t)(rank % grid->blocks[0]);
    cta->index[1] = (uint32_t)(rank / grid->blocks[0] % grid->blocks[1]);
    cta->index[2] = (uint32_t)(rank / grid->blocks[0] / grid->blocks[1]);
    cta->live_warps = cta->warp_count;
    cta->has_used_undefined = false;
    memset(cta->barriers, 0, sizeof cta->barriers);
    gt_poison(cta->shared, shared_size(grid));
    for (size_t i = 0; cta->shared_unset && i < grid->code->shared_regions.count; i++) {
        const gt_region *region = grid->code->shared_regions.items[i];
        memset(cta->shared_unset + region->offset, 0xff, region->size);
        memset(cta->shared_unset + region->offset + region->size, 0, -region->size % 4);
    }
    for (gt_warp *warp = cta->warps; warp < cta->warps + cta->warp_count; warp++) {
        uint32_t left = gt_grid_block_size(grid) - warp->number * GT_LANES;
        warp->live = left >= GT_LANES ? GT_ALL_LANES : (1u << left) - 1;
        warp->has_started = false;
        warp->repeats = warp->long_turns = 0;
        memset(warp->polls, 0, sizeof warp->polls);
    }
    GT_NOTIFY(grid->observers, start_block, cta);
}

void gt_cta_free(gt_cta *cta) {
    for (gt_warp *warp = cta->warps; warp < cta->warps + cta->warp_count; warp++) {
        free(warp->local);
        free(warp->local_unset);
    }
    free(cta);
}

/* Whether a lane group shows better than `best` why the block has not ended: it could run, and
 * would before the other; or it waits for its own warp, which the others then wait for. */
static bool shows_more(const gt_lane_group *lane_group, const gt_lane_group *best,
                       bool in_same_warp) {
    if (best->state >= GT_LANE_GROUP_AT_WARP_SYNC ||
        lane_group->state >= GT_LANE_GROUP_AT_WARP_SYNC)
        return lane_group->state < best->state;
    return in_same_warp && gt_lane_group_precedes(lane_group, best);
}

/* With no lane group left, the grid is too large for its time, and the kernel's start is blamed. */
static gt_turn stop(gt_cta *cta, gt_fault_kind kind) {
    gt_warp *blamed = NULL;
    gt_lane_group best = {.op = cta->runner->grid->code->functions.items[0]->ops, .lanes = 1};
    for (gt_warp *warp = cta->warps; warp < cta->warps + cta->warp_count; warp++) {
        for (const gt_lane_group *s = warp->groups; s < warp->groups + warp->group_count; s++) {
            if (!blamed || shows_more(s, &best, warp == blamed)) {
                blamed = warp;
                best = *s;
            }
        }
    }
    blamed = blamed ? blamed : cta->warps;
    blamed->frame = best.frame;
    if (kind == GT_FAULT_BUG)
        gt_warp_fail_for(blamed, best.op, best.lanes,
                         best.state == GT_LANE_GROUP_AT_WARP_SYNC ? GT_CAUSE_WARP_DEADLOCK
                                                                  : GT_CAUSE_BARRIER_DEADLOCK,
                         "%s", "");
    else
        gt_warp_fail(blamed, best.op, best.lanes, kind, "%s",
                     kind == GT_FAULT_MEMORY ? "the arrays and their checks" : "");
    return GT_TURN_FAULTED;
}

static gt_fault_kind reason_to_stop(const gt_cta *cta) {
    const gt_grid *grid = cta->runner->grid;
    GT_EACH_OBSERVER (each, grid->observers, should_stop)
        if ((*each)->should_stop(*each, cta))
            return GT_FAULT_CALLED_OFF;
    if (!gt_memory_budget_has_reserve(gt_grid_memory_budget(grid)))
        return GT_FAULT_MEMORY;
    return grid->deadline && gt_clock_now() > grid->deadline ? GT_FAULT_TIMEOUT : GT_FAULT_NONE;
}

/* After a failed assertion the block goes on, to count the threads that fail it, for as long as
 * none of it loops for long or waits. Nor may it loop for long once it is tainted. */
gt_turn gt_cta_run(gt_cta *cta) {
    const gt_grid *grid = cta->runner->grid;
    const gt_fault *fault = &cta->runner->fault;
    cta->has_polled = cta->owes_turn = false;
    unsigned idle_rounds = 0;
    for (cta->fuel_used = 0; cta->live_warps;) {
        gt_turn round = GT_TURN_BLOCKED;
        cta->has_advanced = cta->has_opened = false;
        for (gt_warp *warp = cta->warps; warp < cta->warps + cta->warp_count; warp++) {
            if (!warp->live)
                continue;
            gt_turn turn = gt_warp_run(warp);
            if (turn == GT_TURN_FAULTED)
                return turn;
            round = turn > round ? turn : round;
            bool is_due = ++cta->runner->turns % 64 == 0 || turn == GT_TURN_TIRED;
            gt_fault_kind reason = is_due ? reason_to_stop(cta) : GT_FAULT_NONE;
            if (reason)
                return stop(cta, reason);
        }
        bool is_long = cta->fuel_used >= (cta->has_polled ? LONG_TURN_IF_POLLING : LONG_TURN);
        if (!cta->live_warps)
            break;
        if (round == GT_TURN_BLOCKED && !cta->has_opened)
            return stop(cta, GT_FAULT_BUG); /* a deadlock */
        if (fault->kind && (round != GT_TURN_BLOCKED || is_long))
            return GT_TURN_FAULTED;
        if (cta->has_used_undefined && round == GT_TURN_TIRED)
            return stop(cta, GT_FAULT_TIMEOUT);
        idle_rounds = round == GT_TURN_RESTING && !cta->has_advanced ? idle_rounds + 1 : 0;
        if (idle_rounds == IDLE_ROUNDS)
            cta->runner->awaited = cta->polled;
        if (cta->owes_turn && !is_long)
            return GT_TURN_TIRED;
        if (idle_rounds == IDLE_ROUNDS || is_long)
            return cta->has_polled ? GT_TURN_RESTING : GT_TURN_TIRED;
    }
    GT_NOTIFY(grid->observers, end_block, cta);
    return fault->kind ? GT_TURN_FAULTED : GT_TURN_BLOCKED;
}
