/* Tracks which bits of a frame's registers are unset, if an observer has the `use_unset` hook.
 *
 * In a frame, the registers are followed by their shadows, in which a 1 marks an unset bit, and
 * then by one mask for each register, of the lanes that have such a bit. A lane's shadow is valid
 * only if the lane is in that mask. A frame that has never held an unset value skips even the
 * masks. A predicate's shadow has a byte for each lane. Any byte of a shadow may be a tag; see
 * origins.h.
 *
 * A register is unset until it is assigned, and each step propagates unset bits by its gt_flow.
 * isa/shadow_moves.c moves them to and from shadow memory. */
#pragma once

#include "sim/shadow/origins.h"

static inline size_t gt_unset_bytes(const gt_function *function) {
    return function->register_bytes + function->register_bytes / GT_REGISTER_UNIT * sizeof(gt_mask);
}

static inline gt_mask *gt_unset_masks(const gt_frame *frame) {
    return (gt_mask *)(frame->registers + (size_t)2 * frame->function->register_bytes);
}

/* The mask of `op->d`, to which the caller will add lanes. */
static inline gt_mask *gt_unset_result_mask(gt_frame *frame, const gt_op *op) {
    frame->has_unset = true;
    frame->unset_registers |= gt_register_bit(op->d);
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

/* One lane of a register. */
static inline uint64_t gt_lane_get(const void *lanes, gt_width width, unsigned lane) {
    return width == GT_FLAGS   ? *(const gt_mask *)lanes >> lane & 1
           : width == GT_WORDS ? ((const uint32_t *)lanes)[lane]
                               : ((const uint64_t *)lanes)[lane];
}

static inline void gt_lane_set(void *lanes, gt_width width, unsigned lane, uint64_t bits) {
    if (width == GT_FLAGS)
        *(gt_mask *)lanes = (*(gt_mask *)lanes & ~(1u << lane)) | (gt_mask)(bits & 1) << lane;
    else if (width == GT_WORDS)
        ((uint32_t *)lanes)[lane] = (uint32_t)bits;
    else
        ((uint64_t *)lanes)[lane] = bits;
}

/* One lane of a register's shadow, which is 0 if the lane is set. */
static inline uint64_t gt_unset_get(const gt_warp *warp, gt_register r, gt_width width,
                                    unsigned lane) {
    if (!(gt_unset_lanes(gt_unset_masks(warp->frame), r) >> lane & 1))
        return 0;
    const uint8_t *shadow = gt_unset_shadow(warp, r);
    return width == GT_FLAGS ? shadow[lane] : gt_lane_get(shadow, width, lane);
}

static inline void gt_unset_set(gt_warp *warp, gt_register r, gt_width width, unsigned lane,
                                uint64_t shadow) {
    shadow &= width == GT_FLAGS ? UINT8_MAX : width == GT_WORDS ? UINT32_MAX : UINT64_MAX;
    if (width == GT_FLAGS)
        ((uint8_t *)gt_unset_shadow(warp, r))[lane] = (uint8_t)shadow;
    else
        gt_lane_set(gt_unset_shadow(warp, r), width, lane, shadow);
    gt_lane_set(&gt_unset_masks(warp->frame)[r / GT_REGISTER_UNIT], GT_FLAGS, lane, shadow != 0);
    warp->frame->has_unset |= shadow != 0;
    warp->frame->unset_registers |= shadow ? gt_register_bit(r) : 0;
}

/* These make all of `op->d` unset, and all the results of a call that lie in this frame. */
void gt_unset_fill(gt_warp *warp, const gt_op *op, uint8_t tag, gt_mask lanes);
void gt_unset_fill_results(gt_warp *warp, const gt_frame *frame, const gt_call_layout *signature,
                           uint8_t tag, gt_mask lanes);

/* Gives an effect that the lanes do not run a result that is poison, and unset. */
void gt_unset_skip(gt_warp *warp, const gt_op *op, uint8_t tag, gt_mask lanes);

/* Returns the lanes in which a use of the register matters, and gives each one's tag. */
gt_mask gt_unset_find_uses(const gt_warp *warp, gt_register r, unsigned bits, gt_mask active,
                           uint8_t tags[GT_LANES]);

/* The slow path of gt_unset_track. */
gt_mask gt_unset_prepare(gt_warp *warp, const gt_op *op, gt_mask active);

/* Whether the operation's `plain_steps` can run without gt_unset_track. A register leaves
 * `unset_registers` only here. */
static inline bool gt_unset_spares_steps(gt_frame *frame, const gt_mask *masks, const gt_op *op) {
    for (uint64_t bits = frame->unset_registers & op->step_registers; bits; bits &= bits - 1) {
        size_t count = frame->function->register_bytes / GT_REGISTER_UNIT;
        for (size_t i = (size_t)__builtin_ctzll(bits); i < count; i += 64)
            if (masks[i])
                return false;
        frame->unset_registers &= ~(bits & -bits);
    }
    return true;
}

/* Call this before each operation. It updates the shadows, and returns the lanes that should
 * execute it. For a branch, the other lanes have already moved on. */
static inline gt_mask gt_unset_track(gt_warp *warp, gt_mask *masks, const gt_op *op,
                                     gt_mask lanes) {
    if (__builtin_expect(op->flow >= GT_FLOW_QUOTIENT, false))
        return gt_unset_prepare(warp, op, lanes);
    if (op->kind == GT_OP_WARP_SYNC)
        warp->sync_unset_lanes &= ~lanes;
    if (__builtin_expect(!warp->frame->unset_registers, true))
        return lanes;
    if (lanes & (gt_unset_lanes(masks, op->a) | gt_unset_lanes(masks, op->b) |
                 gt_unset_lanes(masks, op->c)))
        return gt_unset_prepare(warp, op, lanes);
    gt_unset_clear(masks, op->d, lanes);
    return lanes;
}

/* Call this before lanes in the frame's `unset_result_lanes` return. It gives their results the
 * origins of their arguments. */
void gt_unset_return(gt_warp *warp, gt_mask lanes);

static inline bool gt_unset_is_in_pure(const gt_warp *warp, const gt_op *op) {
    return gt_stack_function((gt_stack_cursor){warp->frame, op})->is_pure;
}

/* Makes the result of the operation's pure function unset. If that was inlined, its operations have
 * a predicate in `c`, whose shadow its result takes on. */
void gt_unset_spoil_result(gt_warp *warp, const gt_op *op, gt_mask lanes, uint8_t tag);

/* unset_branches.c. Whether the arms of a decoded function's branch join in that function. */
bool gt_unset_branch_has_join(const gt_op *branch);
/* For lanes whose condition is unset, with this tag. Returns false if that must
 * be reported. Otherwise they have moved, as a new lane group, to where the arms join. */
bool gt_unset_branch_join(gt_warp *warp, const gt_op *op, gt_mask lanes, uint8_t tag);

/* library_code.c. Whether the operation is a library's, or in a function that one has called. */
bool gt_library_is_running(const gt_warp *warp, const gt_op *op);
/* The lanes in which a step's unset sources cancel. */
gt_mask gt_library_find_cancelled(const gt_warp *warp, const gt_op *op, gt_mask active);

/* folded_uses.c. The variable that the compiler says this operation's line uses before it is set,
 * or NULL. */
const char *gt_folded_find_variable(const gt_op *op);

/* Computes the shadow of a warp sync's result. Here `flow` applies across lanes: GT_FLOW_MOVE is a
 * shuffle, and GT_FLOW_XOR a ballot. */
void gt_unset_finish_warp_sync(gt_warp *warp, const gt_op *op, gt_mask lanes);
