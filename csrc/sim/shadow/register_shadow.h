/* Which bits of a frame's registers are unset. The machine keeps this for an observer that has
 * `use_unset`. After the registers lie their shadows, where a 1 marks an unset bit, and then a mask
 * for each of the lanes that have such a bit. A lane's shadow means nothing unless it is in that
 * mask, and a frame that has had no unset value does not even look at the masks.
 *
 * A register is unset until it is assigned, and steps pass that on by their gt_flow. Memory has
 * shadows too; isa/shadow_moves.c moves bits to and from those. */
#ifndef GT_SIM_SHADOW_REGISTER_SHADOW_H
#define GT_SIM_SHADOW_REGISTER_SHADOW_H

#include "sim/exec/machine.h"

static inline size_t gt_unset_bytes(const gt_function *function) {
    return function->register_bytes + function->register_bytes / GT_REGISTER_UNIT * sizeof(gt_mask);
}

static inline gt_mask *gt_unset_masks(const gt_frame *frame) {
    return (gt_mask *)(frame->registers + (size_t)2 * frame->function->register_bytes);
}

/* The mask of `op->d`, for adding lanes to. */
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

/* Sets the shadow of `op->d` in lanes where some of `bits` are not 0. */
static inline void gt_unset_mark(gt_warp *warp, const gt_op *op, const void *bits, gt_mask lanes) {
    warp->isa->blend[op->width](gt_unset_shadow(warp, op->d), bits, NULL, NULL, 0, lanes);
    *gt_unset_result_mask(warp->frame, op) |= lanes;
}

/* To be called before an operation that has an unset source, or is GT_FLOW_NONE or a
 * GT_OP_WARP_SYNC. Returns the lanes that may carry it out. Those that a branch leaves out have
 * gone on already. */
gt_mask gt_unset_prepare(gt_warp *warp, const gt_op *op, gt_mask active);

/* Works out the shadow of a warp sync's result. Its `flow` says how, across the lanes: GT_FLOW_MOVE
 * for a shuffle, and GT_FLOW_XOR for a ballot. */
void gt_unset_finish_warp_sync(gt_warp *warp, const gt_op *op, gt_mask lanes);

#endif
