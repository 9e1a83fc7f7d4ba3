#include "ptx/debug.h"

#include "ptx/inlining.h"

#include <string.h>

/* 0 if it is unknown. An array's elements may be arrays; `element_size` is that of the innermost.
 */
static uint64_t size_of(const gt_dwarf_entry *type, uint64_t *element_size) {
    enum { MAX_STEPS = 1000 };
    uint64_t count = 1;
    for (int step = 0; type && step < MAX_STEPS; step++, type = type->type) {
        bool is_pointer = type->tag == GT_DW_POINTER || type->tag == GT_DW_REFERENCE;
        if (type->tag == GT_DW_ARRAY) {
            for (const gt_dwarf_entry *range = type->first_child; range; range = range->sibling)
                count *= range->value;
        } else if (is_pointer || type->size) {
            *element_size = is_pointer ? sizeof(uint64_t) : type->size;
            return count * *element_size;
        } else if (type->tag != GT_DW_TYPEDEF && type->tag != GT_DW_CONST &&
                   type->tag != GT_DW_VOLATILE && type->tag != GT_DW_RESTRICT) {
            break;
        }
    }
    return 0;
}

static void index_variables(const gt_ptx_variables *variables, gt_table *table, gt_arena *arena) {
    for (size_t i = 0; i < variables->count; i++)
        if (variables->items[i]->space != GT_SPACE_PARAM)
            gt_table_put(table, arena, variables->items[i]->name, variables->items[i]);
}

/* Several may start at one offset, as the members of an unnamed union do. The largest stands for
 * them all. */
static void add_part(gt_ptx_variable *whole, gt_ptx_part part, gt_arena *arena) {
    if (part.size == 0 || part.size > whole->size || part.offset > whole->size - part.size)
        return;
    for (size_t i = 0; i < whole->parts.count; i++) {
        gt_ptx_part *known = &whole->parts.items[i];
        if (known->offset == part.offset) {
            *known = part.size > known->size ? part : *known;
            return;
        }
    }
    (void)GT_LIST_ADD(arena, whole->parts, part);
}

static void describe(const gt_dwarf_entry *entry, const gt_table *variables, const char *text,
                     gt_arena *arena) {
    gt_token symbol = gt_lexer_start(text + entry->location).token;
    gt_ptx_variable *variable = gt_table_find(variables, symbol.start, symbol.size);
    if (!variable)
        return;
    const gt_dwarf_entry *declared = entry->origin ? entry->origin : entry;
    gt_ptx_part part = {.offset = entry->value};
    part.size = size_of(declared->type, &part.element_size);
    if (variable->space != GT_SPACE_LOCAL) {
        variable->element_size = part.element_size;
        return;
    }
    part.name = gt_arena_string(arena, declared->name ? declared->name : "");
    add_part(variable, part, arena);
}

gt_status gt_ptx_add_debug_information(gt_ptx_unit *unit, gt_arena *arena, const char *text,
                                       gt_error *error) {
    gt_arena scratch = {0};
    gt_table variables = {0};
    index_variables(&unit->variables, &variables, &scratch);
    for (size_t i = 0; i < unit->functions.count; i++)
        index_variables(&unit->functions.items[i]->frame, &variables, &scratch);
    gt_dwarf entries;
    gt_status status = gt_dwarf_read(&entries, &scratch, text, error);
    size_t length = strlen(text);
    for (size_t i = 0; status == GT_OK && i < entries.count; i++)
        if (entries.items[i]->location && entries.items[i]->location < length)
            describe(entries.items[i], &variables, text, arena);
    if (status == GT_OK)
        gt_ptx_restore_callers(unit, &entries, text, arena, &scratch);
    bool failed = scratch.failed || arena->failed;
    gt_arena_free(&scratch);
    return failed ? GT_FAIL_MEMORY(error) : status;
}
