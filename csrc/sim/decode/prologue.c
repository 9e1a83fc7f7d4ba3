/* Moves what is the same for every warp of a launch, such as the parameters, to the start of the
 * kernel and into registers of its own. A warp that gets another's frame then skips that prologue.
 */
#include "sim/decode/decoder.h"

#include <sys/param.h>

enum { MAX_HOISTED = 48 }; /* since each makes the frame larger */

typedef struct {
    uint32_t writes;
    bool is_read, is_hoisted;
} value_state;

static void count_writes(const gt_decoder *d, value_state *states) {
    GT_EACH_ITEM (const gt_op, op, d->ops) {
        states[op->d].writes++;
        GT_EACH_RESULT (result, gt_op_list(d->context->code, op))
            states[result->r].writes++;
    }
}

/* The blocks of a cluster share frames, but not their shared addresses. */
static bool is_same_for_all(const gt_decoder *d, const value_state *states, gt_value value) {
    const gt_value_info *info = &d->values.items[value];
    return !value || states[value].is_hoisted || (info->constant && !info->is_shared_address);
}

static bool can_hoist(const gt_decoder *d, const value_state *states, const gt_op *op) {
    bool is_step =
        op->kind == GT_OP_COMPUTE && op->flow < GT_FLOW_QUOTIENT && op->meaning != GT_MEANS_RESET;
    return (is_step || op->meaning == GT_MEANS_LAUNCH_INVARIANT) && states[op->d].writes == 1 &&
           !states[op->d].is_read && is_same_for_all(d, states, op->a) &&
           is_same_for_all(d, states, op->b) && is_same_for_all(d, states, op->c);
}

/* Where the first basic block ends. */
static size_t find_first_jump(const gt_decoder *d) {
    size_t end = d->ops.count;
    for (size_t i = 0; i < d->ops.count; i++) {
        const gt_op *op = &d->ops.items[i];
        if (gt_op_jumps(op))
            end = MIN(end, MIN(i, op->index));
    }
    return end;
}

void gt_prologue_hoist(gt_decoder *d) {
    value_state *states = gt_arena_allocate(&d->scratch, d->values.count * sizeof *states);
    bool *is_hoisted = gt_arena_allocate(&d->scratch, d->ops.count);
    if (!d->function->syntax->is_kernel || !states || !is_hoisted)
        return;
    count_writes(d, states);
    gt_op prologue[MAX_HOISTED];
    uint32_t count = 0;
    /* Elsewhere an assignment may be skipped, and leave its register unset. SSA form has no such.
     */
    size_t end = d->function->original == d->function ? find_first_jump(d) : d->ops.count;
    for (size_t i = 0; i < end && count < MAX_HOISTED; i++) {
        const gt_op *op = &d->ops.items[i];
        states[op->a].is_read = states[op->b].is_read = states[op->c].is_read = true;
        GT_EACH_SOURCE (source, gt_op_list(d->context->code, op))
            states[source->r].is_read = true;
        if ((is_hoisted[i] = can_hoist(d, states, op))) {
            states[op->d].is_hoisted = d->values.items[op->d].is_pinned = true;
            prologue[count++] = *op;
        }
    }
    gt_decode_drop(d, is_hoisted);
    if (d->scratch.failed)
        return;
    memmove(d->ops.items + count, d->ops.items, d->ops.count * sizeof *prologue);
    memcpy(d->ops.items, prologue, count * sizeof *prologue);
    d->ops.count += count;
    GT_EACH_ITEM (gt_op, op, d->ops)
        if (gt_op_jumps(op))
            op->index += count;
    d->function->prologue_count = count;
}
