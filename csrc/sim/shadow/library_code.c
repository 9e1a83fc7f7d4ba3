/* Unset values in library code, where not every branch on one is a bug.
 *
 * CUB and Thrust apply operators, including the user's, to lanes that hold no value yet, and
 * discard the results. So in a library and in the functions that it calls, a branch or a load that
 * depends on an unset value is not reported. Its results become unset instead.
 *
 * Likewise, code may pass an unset value to a pure library function such as tanhf and discard the
 * result. A branch inside such a function only makes its result unset. */
#include "sim/decode/cfg.h"
#include "sim/decode/decoder.h"
#include "sim/shadow/register_shadow.h"

enum { MAX_ARM_LENGTH = 4096 };

static bool is_called_by_library(const gt_op *op) {
    const gt_ptx_location *location = gt_op_location(op);
    while (location && !gt_ptx_is_third_party(location))
        location = location->caller;
    return location;
}

static bool is_under_library(const gt_warp *warp, const gt_op *op) {
    bool found = is_called_by_library(op);
    for (const gt_frame *frame = warp->frame; frame && !found; frame = frame->caller)
        found = is_called_by_library(frame->call);
    return found;
}

/* Whether an operation can change only registers and its own frame's local memory. */
static bool stays_in_frame(const gt_op *op) {
    if (op->kind == GT_OP_CALL)
        return op->site->function && op->site->function->is_frame_local;
    if (op->kind == GT_OP_EFFECT && op->d == GT_NO_REGISTER)
        return op->effect == gt_line_coverage_hit ||
               (op->memop.mode == GT_WRITE && op->memop.base == GT_BASE_FRAME);
    if (op->kind == GT_OP_EFFECT)
        return op->memop.mode != GT_UPDATE;
    return op->kind == GT_OP_COMPUTE || gt_op_jumps(op);
}

/* Where the arms of a branch join, or NULL if they loop or have effects outside the frame. Basic
 * blocks are laid out so that both arms come before that point. */
static const gt_op *find_join(const gt_op *branch) {
    const gt_op *end = branch->target;
    for (const gt_op *op = branch; op < end; op++) {
        if (op - branch > MAX_ARM_LENGTH || !stays_in_frame(op) ||
            (gt_op_jumps(op) && op->target <= branch))
            return NULL;
        end = gt_op_jumps(op) && op->target > end ? op->target : end;
    }
    return end > branch ? end : NULL;
}

static void unset_result(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    const uint64_t all = UINT64_MAX;
    warp->isa->fill[op->width](gt_unset_shadow(warp, op->d), &all, NULL, NULL, 0, lanes);
    *gt_unset_result_mask(warp->frame, op) |= lanes;
}

static void unset_local(gt_warp *warp, const gt_op *store, gt_mask lanes) {
    const gt_frame *frame = warp->frame;
    for (uint64_t i = 0; i < store->memop.size; i++) {
        uint64_t byte = frame->local_start + (uint64_t)store->offset + i;
        GT_EACH_ACTIVE (lane, byte >= frame->local_start && byte < frame->local_end ? lanes : 0)
            warp->local_unset[byte / 4][lane] |= 0xffu << 8 * (byte % 4);
    }
}

bool gt_library_passes_unset(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    bool is_read = op->kind == GT_OP_EFFECT && op->memop.mode == GT_READ && op->d != GT_NO_REGISTER;
    if ((!is_read && op->kind != GT_OP_BRANCH) || !is_under_library(warp, op))
        return false;
    if (is_read) {
        unset_result(warp, op, lanes);
        return true;
    }
    const gt_op *join = find_join(op);
    if (!join)
        return false;
    for (; op < join; op++) {
        if (op->d != GT_NO_REGISTER)
            unset_result(warp, op, lanes);
        else if (op->kind == GT_OP_EFFECT)
            unset_local(warp, op, lanes);
    }
    gt_warp_add_ready(warp, warp->frame, join, lanes);
    return true;
}

static bool keeps_purity(const gt_op *op) {
    const gt_ptx_location *location = gt_op_location(op);
    if (location && !location->file->is_third_party)
        return false;
    if (op->kind == GT_OP_CALL)
        return op->site->function && op->site->function->is_pure;
    /* Only the math library has no line information. It stores only to its own memory or through a
     * pointer for a result. */
    if (op->kind == GT_OP_EFFECT && op->d == GT_NO_REGISTER)
        return op->memop.mode == GT_WRITE && (!location || op->memop.space == GT_SPACE_LOCAL);
    if (op->kind == GT_OP_EFFECT)
        return op->memop.mode != GT_UPDATE;
    return op->kind != GT_OP_WARP_SYNC && op->kind != GT_OP_BARRIER && op->kind != GT_OP_EXIT;
}

/* Finds the library functions whose only effect is their result, and the functions that change
 * nothing outside their frame. */
void gt_pure_functions_find(gt_code *code) {
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = code->functions.count; i-- > 0;) {
            gt_function *function = code->functions.items[i];
            bool is_pure = !function->is_pure && !function->syntax->is_kernel &&
                           (function->signature.result_count || !gt_op_location(function->ops));
            const gt_op *end = function->ops + function->op_count;
            for (const gt_op *op = function->ops; is_pure && op < end; op++)
                is_pure = keeps_purity(op);
            function->is_pure |= is_pure;
            bool is_frame_local = !function->is_frame_local;
            for (const gt_op *op = function->ops; is_frame_local && op < end; op++)
                is_frame_local = op->kind == GT_OP_RETURN || stays_in_frame(op);
            function->is_frame_local |= is_frame_local;
            has_changed |= is_pure || is_frame_local;
        }
    }
}
