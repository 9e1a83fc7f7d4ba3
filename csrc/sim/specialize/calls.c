/* Inlines a call, or else leaves it to the decoded function. */
#include "sim/specialize/specializer.h"

#include <sys/param.h>

enum {
    MAX_DEPTH = 128,
    SMALL_FUNCTION = 32, /* operations; it is inlined even if the code may not grow */
};

static uint32_t frame_start(const gt_activation *caller, const gt_function *function) {
    return caller->local_end + (-caller->local_end & (function->local_alignment - 1));
}

static void enter(gt_specializer *s, gt_activation *a) {
    a->caller = s->activation;
    a->summary = gt_summary_of(s, a->function);
    a->local_end = a->local_start + a->function->local_bytes;
    a->registers = gt_specializer_allocate(s, a->function->register_bytes / GT_REGISTER_UNIT *
                                                  sizeof(gt_value));
    s->activation = a;
    s->op = a->function->ops;
    gt_local_memory_enter(s);
    if (a->function->is_pure && a->function->signature.result_count)
        a->unset_result = gt_values_reset(s, GT_KEEP_IF_USED);
}

void gt_calls_evaluate_kernel(gt_specializer *s) {
    gt_activation kernel = {.function = s->context->code->kernel};
    if (!gt_summary_of(s, kernel.function)->can_inline)
        gt_specializer_abandon(s);
    enter(s, &kernel);
    gt_control_flow_evaluate(s);
    s->activation = NULL;
}

static bool may_inline(gt_specializer *s, const gt_call_site *site) {
    const gt_function *function = site->function;
    if (!function || !gt_summary_of(s, function)->can_inline ||
        !gt_call_layout_fits(&site->signature, function) || s->activation->depth == MAX_DEPTH)
        return false;
    for (const gt_activation *a = s->activation; a; a = a->caller)
        if (a->function == function)
            return false;
    return (uint64_t)frame_start(s->activation, function) + function->local_bytes <=
               GT_MAX_SPECIALIZED_STACK &&
           (gt_specializer_has_room(s) || function->op_count <= SMALL_FUNCTION);
}

/* Copies a result that is unset in the lanes in which the function has used an unset value. */
static void return_if_set(gt_specializer *s, uint32_t to, uint32_t from, uint32_t size) {
    for (uint32_t at = 0, step = size % 8 ? 4 : 8; at < size; at += step) {
        gt_width width = step == 8 ? GT_LONGS : GT_WORDS;
        gt_op copy = {.compute = s->isa->copy[width],
                      .width = width,
                      .flow = GT_FLOW_MOVE,
                      .d = gt_values_add(s, width),
                      .a = gt_local_memory_load(s, from + at, step),
                      .c = s->activation->unset_result};
        gt_specializer_emit(s, copy, GT_KEEP_IF_USED);
        gt_values_link(s, copy.d, copy.a);
        gt_facts(s, copy.d)->is_choice = true;
        gt_local_memory_store(s, to + at, step, copy.d);
    }
}

static void inline_call(gt_specializer *s, const gt_op *op) {
    gt_activation *caller = s->activation;
    const gt_function *function = op->site->function;
    gt_op *call = gt_arena_duplicate(&s->context->code->arena, op, sizeof *op);
    if (!call)
        gt_specializer_abandon(s);
    call->inlined_at = caller->call;
    call->detail = frame_start(caller, function);
    const gt_memo key = {.what = op, .number = (uintptr_t)caller->path};
    const gt_memo *path = gt_memo_find(s, &key, NULL);
    gt_activation callee = {.function = function,
                            .call = call,
                            .path = path ? path : gt_memo_add(s, &key),
                            .depth = caller->depth + 1,
                            .local_start = call->detail};
    enter(s, &callee);
    const gt_param_slot *given = op->site->signature.slots, *own = function->signature.slots;
    for (uint32_t i = function->signature.result_count; i < function->signature.count; i++)
        gt_local_memory_copy(s, callee.local_start + own[i].offset,
                             caller->local_start + given[i].offset, given[i].size);
    gt_control_flow_evaluate(s);
    for (uint32_t i = 0; s->is_reached && i < function->signature.result_count; i++)
        (callee.may_spoil_result ? return_if_set : gt_local_memory_copy)(
            s, caller->local_start + given[i].offset, callee.local_start + own[i].offset,
            given[i].size);
    gt_local_memory_leave(s);
    s->activation = caller;
}

/* The call's slots become offsets in the kernel's frame, which holds all the inlined ones. */
static void keep_call(gt_specializer *s, const gt_op *op) {
    gt_arena *arena = &s->context->code->arena;
    gt_op call = gt_operations_read(s, op);
    gt_call_site *site = gt_arena_duplicate(arena, op->site, sizeof *site);
    gt_call_layout given = op->site->signature;
    if (!site || !(site->signature.slots =
                       gt_arena_duplicate(arena, given.slots, given.count * sizeof *given.slots)))
        gt_specializer_abandon(s);
    for (uint32_t i = 0; i < given.count; i++) {
        gt_param_slot *slot = &site->signature.slots[i];
        slot->offset += s->activation->local_start;
        if (slot->size)
            s->objects.items[s->object_at[slot->offset]].is_loaded = true;
        gt_local_memory_release(s, slot->offset, (slot->size + 3) / 4 * 4, i < given.result_count);
    }
    gt_local_memory_expose(s, true);
    call.site = site;
    gt_specializer_emit(s, call, GT_KEEP_ALWAYS);
}

void gt_calls_evaluate(gt_specializer *s, const gt_op *op) {
    (may_inline(s, op->site) ? inline_call : keep_call)(s, op);
}
