/* The instruction `gputest_unset`, with which the builder marks the declaration of a variable that
 * has no initializer; see builder/declaration_marks.h. With one operand it makes a register unset,
 * and with two, so many bytes at a generic address. */
#include "base/poison.h"
#include "sim/decode/decoder.h"
#include "sim/memory/resolve.h"

/* A local variable has the same address in all lanes of its frame. */
bool gt_declaration_unset_memory(gt_warp *warp, const gt_op *op, gt_mask active) {
    uint64_t address = gt_resolve_own_address(warp, op, gt_first_lane(active));
    uint32_t bytes = (uint32_t)gt_warp_lane(warp, op->b, 4, gt_first_lane(active));
    gt_resolved_range range = gt_resolve_find(warp, GT_SPACE_GENERIC, address);
    if (range.region || !gt_resolve_holds(range, address, bytes))
        return true;
    const gt_op poison = {.offset = range.first + (uint32_t)(address - range.start),
                          .detail = bytes};
    return warp->isa->frame->poison(warp, &poison, active);
}

void gt_declaration_decode(gt_decoder *d, gt_ptx_type type, int variant) {
    (void)variant;
    if (gt_decode_operand_count(d) == 2) {
        gt_value address = gt_decode_read(d, 0, GT_U64), size = gt_decode_read(d, 1, type);
        gt_decode_emit(d, GT_EFFECT(gt_declaration_unset_memory, .a = address, .b = size));
        return;
    }
    gt_width width = gt_width_of(type);
    gt_step step = {d->context->code->isa->copy[width], width,
                    gt_decode_constant(d, width, GT_POISON * 0x100000001), .flow = GT_FLOW_NONE};
    gt_decode_write(d, 0, type, gt_decode_step(d, step));
    d->has_declarations = true;
}

/* Finds the values on which anything but a computation depends. */
static void find_used(const gt_decoder *d, bool *is_used) {
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = d->ops.count; i-- > 0;) {
            const gt_op *op = &d->ops.items[i];
            if (op->kind == GT_OP_COMPUTE && !is_used[op->d])
                continue;
            has_changed |= !is_used[op->a] || !is_used[op->b] || !is_used[op->c];
            is_used[op->a] = is_used[op->b] = is_used[op->c] = true;
            GT_EACH_SOURCE (source, gt_op_list(d->context->code, op)) {
                has_changed |= !is_used[source->r];
                is_used[source->r] = true;
            }
        }
    }
}

void gt_declarations_drop_unused(gt_decoder *d) {
    if (!d->has_declarations)
        return;
    bool *is_used = gt_arena_allocate(&d->scratch, d->values.count);
    bool *is_dropped = gt_arena_allocate(&d->scratch, d->ops.count);
    if (!is_used || !is_dropped)
        return;
    find_used(d, is_used);
    for (size_t i = 0; i < d->ops.count; i++)
        is_dropped[i] = d->ops.items[i].kind == GT_OP_COMPUTE && !is_used[d->ops.items[i].d];
    gt_decode_drop(d, is_dropped);
}
