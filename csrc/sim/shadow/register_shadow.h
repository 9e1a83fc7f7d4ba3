/* Tracks which bits of a frame's registers are unset, if an observer has the `use_unset` hook.
 *
 * In a frame, the registers are followed by their shadows, in which a 1 marks an unset bit, and
 * then by one mask for each register, of the lanes that have such a bit. A lane's shadow is valid
 * only if the lane is in that mask. A frame that has never held an unset value skips even the
 * masks.
 *
 * A register is unset until it is assigned, and each step propagates unset bits by its gt_flow.
 * isa/shadow_moves.c moves them to and from shadow memory. */
#pragma once

#include "sim/exec/machine.h"

static inline size_t gt_unset_bytes(const gt_function *function) {
    return function->register_bytes + function->register_bytes / GT_REGISTER_UNIT * sizeof(gt_mask);
}

static inline gt_mask *gt_unset_masks(const gt_frame *frame) {
    return (gt_mask *)(frame->registers + (size_t)2 * frame->function->register_bytes);
}

/* The mask of `op->d`, to which the caller will add lanes. */
static inline gt_mask *gt_unset_result_mask(gt_frame *frame, const gt_op *op) {
    frame->has_unset = true;
    return &gt_unset_masks(frame)[op->d / GT_REGISTER_UNIT];
}

static inline gt_mask gt_unset_lanes(const gt_mask *masks, gt_register r) {
    return r & 1 ? 0 : masks[r / GT_REGISTER_UNIT];
}

static inline void gt_unset_clear(gt_mask *masks, gt_register r, gt_mask lanes) {
    if (!(r & 1))
        masks[r / GT_REGISTER_UNIT] &= ~lanes;
}

static inline void *gt_unset_shadow(const gt_warp *warp, gt_register r) {
    return warp->frame->registers + warp->frame->function->register_bytes + r;
}

/* Sets the shadow of `op->d` in these lanes, each of which has an unset bit in `bits`. */
static inline void gt_unset_mark(gt_warp *warp, const gt_op *op, const void *bits, gt_mask lanes) {
    warp->isa->blend[op->width](gt_unset_shadow(warp, op->d), bits, NULL, NULL, 0, lanes);
    *gt_unset_result_mask(warp->frame, op) |= lanes;
}

/* Call this before an operation that has an unset source, is GT_FLOW_NONE, or is a GT_OP_WARP_SYNC.
 * Returns the lanes that should execute it. For a branch, the other lanes have already moved on. */
gt_mask gt_unset_prepare(gt_warp *warp, const gt_op *op, gt_mask active);

/* library_code.c. Handles lanes whose branch condition or address is unset. Returns false if that
 * must be reported. Otherwise a load has given them an unset result, or a branch has moved them, as
 * a new lane group, to where its arms join. */
bool gt_library_passes_unset(gt_warp *warp, const gt_op *op, gt_mask lanes);

/* Computes the shadow of a warp sync's result. Here `flow` applies across lanes: GT_FLOW_MOVE is a
 * shuffle, and GT_FLOW_XOR a ballot. */
void gt_unset_finish_warp_sync(gt_warp *warp, const gt_op *op, gt_mask lanes);
