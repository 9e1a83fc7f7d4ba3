/* Name lookup. Braces open a scope, whose names hide those outside it. */
#include "ptx/parser.h"

static gt_table *table_of(gt_ptx_parser *p, const gt_ptx_binding *binding) {
    return binding->count ? &p->stems : p->depth ? &p->locals : &p->globals;
}

gt_status gt_ptx_bind(gt_ptx_parser *p, gt_token name, gt_ptx_binding binding) {
    gt_table *table = table_of(p, &binding);
    binding.shadowed = gt_table_find(table, name.start, name.size);
    gt_arena *arena = p->depth ? &p->local : p->scratch;
    binding.name = gt_arena_copy(arena, name.start, name.size);
    binding.depth = p->depth;
    binding.declared_at = name.start;
    binding.older = p->newest;
    gt_ptx_binding *kept = gt_arena_duplicate(arena, &binding, sizeof binding);
    if (!kept || !*binding.name || !gt_table_put(table, arena, binding.name, kept))
        return GT_FAIL_MEMORY(p->error);
    p->newest = kept;
    return GT_OK;
}

const gt_ptx_binding *gt_ptx_look_up(const gt_ptx_parser *p, gt_token name, uint32_t *index) {
    const gt_ptx_binding *best = gt_table_find(&p->locals, name.start, name.size);
    *index = 0;
    uint32_t number = 0;
    size_t stem = name.size;
    for (uint32_t scale = 1; stem > 1 && scale < 1000000000; scale *= 10) {
        char digit = name.start[--stem];
        if (digit < '0' || digit > '9')
            break;
        number += scale * (uint32_t)(digit - '0');
        const gt_ptx_binding *range = gt_table_find(&p->stems, name.start, stem);
        while (range && number >= range->count)
            range = range->shadowed;
        if (range && (digit != '0' || scale == 1) && (!best || range->depth > best->depth)) {
            best = range;
            *index = number;
        }
    }
    if (best)
        return best;
    /* A deferred body must not see what is declared after it. */
    best = gt_table_find(&p->globals, name.start, name.size);
    while (best && best->declared_at > name.start)
        best = best->shadowed;
    return best;
}

gt_status gt_ptx_refer_forward(gt_ptx_parser *p, gt_token name, const gt_ptx_label **label) {
    gt_ptx_forward forward = {gt_arena_allocate(p->arena, sizeof **label), name, p->lexer.line};
    *label = forward.label;
    return forward.label && GT_LIST_ADD(p->scratch, p->forwards, forward)
               ? GT_OK
               : GT_FAIL_MEMORY(p->error);
}

size_t gt_ptx_open_scope(gt_ptx_parser *p) {
    p->depth++;
    return p->forwards.count;
}

/* Keeps the forward references that an outer scope may still define. */
static void resolve_forwards(gt_ptx_parser *p, size_t mark) {
    size_t kept = mark;
    for (size_t i = mark; i < p->forwards.count; i++) {
        gt_ptx_forward forward = p->forwards.items[i];
        const gt_ptx_binding *found =
            gt_table_find(&p->locals, forward.name.start, forward.name.size);
        if (found && found->depth == p->depth && found->meaning.kind == GT_OPERAND_LABEL)
            *forward.label = *found->meaning.label;
        else
            p->forwards.items[kept++] = forward;
    }
    p->forwards.count = kept;
}

gt_status gt_ptx_close_scope(gt_ptx_parser *p, size_t mark) {
    resolve_forwards(p, mark);
    for (; p->newest && p->newest->depth == p->depth; p->newest = p->newest->older)
        gt_table_put(table_of(p, p->newest), &p->local, p->newest->name, p->newest->shadowed);
    if (--p->depth > 0 || p->forwards.count == 0)
        return GT_OK;
    const gt_ptx_forward *undefined = &p->forwards.items[0];
    return GT_FAIL(p->error, GT_ERROR_COMPILE, "line %u of the PTX: `%.*s` is not declared",
                   undefined->line, (int)undefined->name.size, undefined->name.start);
}
