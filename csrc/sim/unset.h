/* Which bits of a frame's registers are unset. The machine keeps this for an observer that has
 * `use_unset`. After the registers lie their shadows, where a 1 marks an unset bit, and then a mask
 * for each of the lanes that have such a bit. A lane's shadow means nothing unless it is in that
 * mask, so code with no unset value pays for the masks alone.
 *
 * A register is unset until it is assigned, and steps pass that on by their gt_flow. Any other
 * operation's result counts as set. */
#ifndef GT_SIM_UNSET_H
#define GT_SIM_UNSET_H

#include "sim/machine.h"

static inline size_t gt_unset_bytes(const gt_function *function) {
    return function->register_bytes + function->register_bytes / GT_REGISTER_UNIT * sizeof(gt_mask);
}

static inline gt_mask *gt_unset_masks(const gt_frame *frame) {
    return (gt_mask *)(frame->registers + (size_t)2 * frame->function->register_bytes);
}

static inline gt_mask gt_unset_lanes(const gt_mask *masks, gt_register r) {
    return r & 1 ? 0 : masks[r / GT_REGISTER_UNIT];
}

static inline void gt_unset_clear(gt_mask *masks, gt_register r, gt_mask lanes) {
    if (!(r & 1))
        masks[r / GT_REGISTER_UNIT] &= ~lanes;
}

/* Works out the shadow of a GT_OP_COMPUTE's result, before the step runs. */
void gt_unset_propagate(gt_warp *warp, const gt_op *op, gt_mask active);

#endif
