/* Finds what the specializer needs to know of a function, whatever its arguments. */
#include "sim/analysis/call_tree.h"
#include "sim/decode/cfg.h"
#include "sim/specialize/specializer.h"

#include <stdlib.h>

/* False unless the loops nest, and each is entered only at its start. */
static bool find_loops(gt_specializer *s, const gt_function *function,
                       gt_function_summary *summary) {
    const gt_op *ops = function->ops;
    size_t size = function->op_count * sizeof(uint32_t), depth = 0;
    summary->loop_ends = gt_specializer_allocate(s, size);
    summary->inner_loop_ends = gt_specializer_allocate(s, size);
    for (uint32_t i = 0; i < function->op_count; i++) {
        if (!gt_op_jumps(&ops[i]) || ops[i].target > &ops[i])
            continue;
        if (i == 0)
            return false;
        summary->has_loop = true;
        summary->inner_loop_ends[i] = summary->loop_ends[ops[i].target - ops];
        summary->loop_ends[ops[i].target - ops] = i;
    }
    uint32_t *open = gt_specializer_allocate(s, size);
    uint32_t *earliest_source = gt_specializer_allocate(s, size); /* 1 + its index, by target */
    for (uint32_t i = 0; i < function->op_count; i++) {
        if (depth && earliest_source[i] && ops + earliest_source[i] <= ops[open[depth - 1]].target)
            return false;
        for (uint32_t end = summary->loop_ends[i]; end; end = summary->inner_loop_ends[end]) {
            if (depth && end > open[depth - 1])
                return false;
            open[depth++] = end;
        }
        depth -= depth && open[depth - 1] == i;
        if (gt_op_jumps(&ops[i]) && ops[i].target > &ops[i] &&
            !earliest_source[ops[i].target - ops])
            earliest_source[ops[i].target - ops] = i + 1;
    }
    return true;
}

static void mark_starts(const gt_ptx_variables *variables, bool *is_start, bool *is_inside) {
    GT_EACH_ITEM (gt_ptx_variable *const, each, *variables) {
        const gt_ptx_variable *variable = *each;
        is_start[variable->address] = true;
        GT_EACH_ITEM (const gt_ptx_local, local, variable->locals) {
            uint64_t start = variable->address + local->offset;
            is_start[start] = is_start[start + local->size] = true;
            memset(is_inside + start + 1, true, local->size - 1);
        }
    }
}

/* Named variables that overlap are one object. */
static void find_objects(gt_specializer *s, const gt_function *function,
                         gt_function_summary *summary) {
    const gt_ptx_function *syntax = function->syntax;
    bool *is_start = gt_specializer_allocate(s, function->local_bytes + 1);
    bool *is_inside = gt_specializer_allocate(s, function->local_bytes + 1);
    is_start[0] = true;
    mark_starts(&syntax->results, is_start, is_inside);
    if (!syntax->is_kernel)
        mark_starts(&syntax->parameters, is_start, is_inside);
    mark_starts(&syntax->frame, is_start, is_inside);
    for (uint32_t offset = 0; offset < function->local_bytes; offset++)
        if (is_start[offset] && !is_inside[offset])
            GT_SPECIALIZER_ADD(s, summary->object_starts, offset);
}

const gt_function_summary *gt_summary_of(gt_specializer *s, const gt_function *function) {
    gt_function_summary *summary = s->summaries[function->number];
    if (summary)
        return summary;
    summary = s->summaries[function->number] = gt_specializer_allocate(s, sizeof *summary);
    /* printf is large, and is seldom where the time goes. */
    if (function->is_variadic || function->local_bytes > GT_MAX_SPECIALIZED_STACK ||
        !function->syntax->is_debug || strcmp(function->syntax->name, "vprintf") == 0)
        return summary;
    summary->is_temporary = gt_specializer_allocate(s, function->register_bytes / GT_REGISTER_UNIT);
    for (const gt_op *op = function->ops; op < function->ops + function->op_count; op++) {
        if (op->meaning == GT_MEANS_FRAME_RESIZE)
            return summary;
        if (op->may_clobber)
            summary->is_temporary[op->d / GT_REGISTER_UNIT] = true;
    }
    find_objects(s, function, summary);
    summary->can_inline = find_loops(s, function, summary);
    return summary;
}
