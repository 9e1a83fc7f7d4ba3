/* Finds the library functions whose only effect is their result, such as tanhf. Code may well give
 * one an unset value and discard what comes back, so a branch inside is no use of that value: it
 * only leaves the result unset. */
#include "sim/decode/decoder.h"
#include "sim/shadow/library_branches.h"

static bool has_line(const gt_op *op) {
    return op->source && op->source->place;
}

static bool keeps_purity(const gt_op *op) {
    const gt_ptx_location *place = op->source ? op->source->place : NULL;
    if (place && !place->file->is_third_party)
        return false;
    if (op->kind == GT_OP_CALL)
        return op->site->function && op->site->function->is_pure;
    /* Only the maths library has no lines. It stores to its own memory, or to a result's address.
     */
    if (op->kind == GT_OP_EFFECT && op->d == GT_NO_REGISTER)
        return op->memop.mode == GT_WRITE && (!place || op->memop.space == GT_SPACE_LOCAL);
    if (op->kind == GT_OP_EFFECT)
        return op->memop.mode != GT_UPDATE;
    return op->kind != GT_OP_WARP_SYNC && op->kind != GT_OP_BARRIER && op->kind != GT_OP_EXIT;
}

void gt_pure_functions_find(gt_code *code) {
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = code->functions.count; i-- > 0;) {
            gt_function *function = code->functions.items[i];
            bool is_pure = !function->is_pure && !function->syntax->is_kernel &&
                           (function->signature.result_count || !has_line(function->ops));
            for (size_t op = 0; is_pure && op < function->op_count; op++)
                is_pure = keeps_purity(&function->ops[op]);
            function->is_pure |= is_pure;
            bool is_frame_local = !function->is_frame_local;
            for (const gt_op *op = function->ops;
                 is_frame_local && op < function->ops + function->op_count; op++)
                is_frame_local = op->kind == GT_OP_RETURN || gt_op_is_frame_local(op);
            function->is_frame_local |= is_frame_local;
            has_changed |= is_pure || is_frame_local;
        }
    }
}
