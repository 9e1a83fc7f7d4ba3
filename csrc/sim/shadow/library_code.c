/* Finds the library code in which a use of an unset value need not be a bug.
 *
 * CUB and Thrust apply operators, including the user's, to lanes that hold no value yet, and
 * discard the results. So in a library and in the functions that it calls, a load from an unset
 * address is not reported. Its result becomes unset instead.
 *
 * Likewise, code may pass an unset value to a pure library function such as tanhf and discard the
 * result. A branch inside such a function only makes its result unset. */
#include "sim/decode/decoder.h"
#include "sim/shadow/register_shadow.h"

#include <string.h>

static bool is_called_by_library(const gt_op *op) {
    const gt_ptx_location *location = gt_op_location(op);
    while (location && !gt_ptx_is_third_party(location))
        location = location->caller;
    return location;
}

bool gt_library_is_running(const gt_warp *warp, const gt_op *op) {
    GT_EACH_CALLER (at, warp->frame, op)
        if (is_called_by_library(at.op))
            return true;
    return false;
}

/* CUB's warp scans take an exclusive sum of integers as `inclusive - input`, in which an unset
 * input cancels. The difference is then the previous lane's `inclusive`, or 0 in a scan's first
 * lane. */
gt_mask gt_library_find_cancelled(const gt_warp *warp, const gt_op *op, gt_mask active) {
    const gt_mask *masks = gt_unset_masks(warp->frame);
    gt_mask unset = gt_unset_lanes(masks, op->a), cancelled = 0;
    gt_mask both = active & unset & gt_unset_lanes(masks, op->b);
    const gt_ptx_location *location = gt_op_location(op);
    if (!both || op->flow != GT_FLOW_SUM || !location || !gt_ptx_is_third_party(location) ||
        !gt_token_is(op->source->name, "sub") || !strstr(location->file->name, "/warp_scan"))
        return 0;
    const void *a = gt_warp_register(warp, op->a), *b = gt_warp_register(warp, op->b);
    GT_EACH_ACTIVE (lane, both) {
        uint64_t difference = gt_lane_get(a, op->width, lane) - gt_lane_get(b, op->width, lane);
        bool follows_set = (active & ~unset) << 1 >> lane & 1;
        cancelled |= (gt_mask)(follows_set || difference == 0) << lane;
    }
    return cancelled;
}

static bool keeps_purity(const gt_op *op) {
    const gt_ptx_location *location = gt_op_location(op);
    if (location && !location->file->is_third_party)
        return false;
    if (op->flow == GT_FLOW_LIST || op->kind == GT_OP_CONVERGE)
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

/* Finds the library functions whose only effect is their result. */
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
            has_changed |= is_pure;
        }
    }
}
