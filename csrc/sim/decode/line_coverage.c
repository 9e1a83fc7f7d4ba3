/* With the option `marks_lines`, each of the user's source lines starts with an operation that
 * records that it was reached. */
#include "sim/decode/decoder.h"

bool gt_line_coverage_hit(gt_warp *warp, const gt_op *op, gt_mask active) {
    (void)warp, (void)active;
    /* Runners that only read the mark do not fight over its cache line. */
    if (!atomic_load_explicit(&op->mark->is_reached, memory_order_relaxed))
        atomic_store_explicit(&op->mark->is_reached, true, memory_order_relaxed);
    return true;
}

static gt_line_mark *find_mark(gt_code_context *context, const gt_ptx_location *location) {
    gt_code *code = context->code;
    const char *name = gt_arena_format(&context->scratch, "%u:%u:%s", location->line,
                                       location->column, location->file->name);
    gt_line_mark *mark = gt_table_get(&context->marks, name);
    if (!mark && (mark = gt_arena_allocate(&code->arena, sizeof *mark))) {
        mark->name = gt_arena_string(&code->arena, name);
        (void)GT_LIST_ADD(&code->arena, code->marks, mark);
        gt_table_put(&context->marks, &context->scratch, name, mark);
    }
    return mark;
}

/* An instruction with no .loc of its own may be where two arms meet, so it shows nothing of the
 * line above it. */
void gt_line_coverage_mark(gt_decoder *d, const gt_ptx_instruction *previous) {
    const gt_ptx_location *location = d->instruction->location;
    if (!d->context->code->options.marks_lines || (previous && previous->location == location))
        return;
    for (; location; location = location->caller)
        if (location->line && location->file->name && !location->file->is_third_party)
            gt_decode_emit(
                d, GT_EFFECT(gt_line_coverage_hit, .mark = find_mark(d->context, location)));
}
