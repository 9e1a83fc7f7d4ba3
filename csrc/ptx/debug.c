#include "ptx/debug.h"

#include "ptx/dwarf.h"

#include <string.h>

/* The type's size, or 0 if it is unknown. An array's elements may be arrays; `element_size` is that
 * of the innermost. */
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

/* Several variables may start at one offset, as the members of an unnamed union do. Only the
 * largest is kept. */
static void add_local(gt_ptx_variable *whole, gt_ptx_local local, gt_arena *arena) {
    if (local.size == 0 || local.size > whole->size || local.offset > whole->size - local.size)
        return;
    GT_EACH_ITEM (gt_ptx_local, known, whole->locals) {
        if (known->offset == local.offset) {
            *known = local.size > known->size ? local : *known;
            return;
        }
    }
    (void)GT_LIST_ADD(arena, whole->locals, local);
}

/* Looks up the name that starts at `mention`, in the PTX text. */
static void *find_named(const gt_table *table, const char *mention) {
    gt_token name = gt_lexer_start(mention).token;
    return gt_table_find(table, name.start, name.size);
}

static void describe(const gt_dwarf_entry *entry, gt_ptx_variable *variable, gt_arena *arena) {
    if (!variable)
        return;
    const gt_dwarf_entry *declared = entry->origin ? entry->origin : entry;
    gt_ptx_local local = {.offset = entry->value};
    local.size = size_of(declared->type, &local.element_size);
    if (variable->space != GT_SPACE_LOCAL) {
        variable->element_size = local.element_size;
        return;
    }
    local.name = gt_arena_string(arena, declared->name ? declared->name : "");
    add_local(variable, local, arena);
}

/* Where a label stands in its function. */
typedef struct {
    const gt_ptx_location **callers; /* for each of its function's instructions */
    size_t position;
} label_site;

static const gt_ptx_location **index_labels(const gt_ptx_function *function, gt_table *sites,
                                            gt_arena *scratch) {
    const gt_ptx_location **callers =
        gt_arena_allocate(scratch, (function->body.count + 1) * sizeof *callers);
    for (size_t i = 0; callers && i < function->labels.count; i++) {
        const gt_ptx_label *label = function->labels.items[i];
        label_site site = {callers, label->position};
        gt_table_put(sites, scratch, gt_arena_copy(scratch, label->name.start, label->name.size),
                     gt_arena_duplicate(scratch, &site, sizeof site));
    }
    return callers;
}

/* An entry comes after the entries that contain it, so the outer calls are already recorded. */
static void add_call(const gt_ptx_unit *unit, const gt_dwarf_entry *entry, const label_site *start,
                     const label_site *end, gt_arena *arena) {
    const gt_ptx_file *file = NULL;
    for (size_t i = 0; i < unit->files.count; i++)
        file = unit->files.items[i]->number == entry->call_file ? unit->files.items[i] : file;
    bool is_valid = file && start && end && start->callers == end->callers;
    gt_ptx_location *call = is_valid ? gt_arena_allocate(arena, sizeof *call) : NULL;
    if (!call)
        return;
    *call = (gt_ptx_location){file, (unsigned)entry->call_line,
                              .caller = start->callers[start->position]};
    for (size_t i = start->position; i < end->position; i++)
        start->callers[i] = call;
}

static void set_callers(gt_ptx_function *function, const gt_ptx_location *const *callers,
                        gt_arena *arena) {
    const gt_ptx_location *original = NULL;
    gt_ptx_location *copy = NULL;
    for (size_t i = 0; i < function->body.count; i++) {
        const gt_ptx_location **location = &function->body.items[i].location;
        if (!callers[i] || !*location || (*location)->caller)
            continue;
        if (*location != original || copy->caller != callers[i]) {
            original = *location;
            copy = gt_arena_duplicate(arena, original, sizeof *copy);
            if (!copy)
                return;
            copy->caller = callers[i];
        }
        *location = copy;
    }
}

/* The line table of -G code does not say where a __forceinline__ function was called from, but the
 * debug information does. A failed allocation shows in the arenas. */
static void add_entries(gt_ptx_unit *unit, const gt_dwarf *entries, const char *text,
                        gt_arena *arena, gt_arena *scratch) {
    gt_table variables = {0}, sites = {0};
    index_variables(&unit->variables, &variables, scratch);
    const gt_ptx_location ***callers =
        gt_arena_allocate(scratch, unit->functions.count * sizeof *callers);
    for (size_t i = 0; callers && i < unit->functions.count; i++) {
        index_variables(&unit->functions.items[i]->frame, &variables, scratch);
        callers[i] = index_labels(unit->functions.items[i], &sites, scratch);
    }
    if (!callers || scratch->failed)
        return;
    size_t length = strlen(text);
    for (size_t i = 0; i < entries->count; i++) {
        const gt_dwarf_entry *entry = entries->items[i];
        if (entry->location && entry->location < length)
            describe(entry, find_named(&variables, text + entry->location), arena);
        if (entry->tag == GT_DW_INLINED && entry->start < length && entry->end < length)
            add_call(unit, entry, find_named(&sites, text + entry->start),
                     find_named(&sites, text + entry->end), arena);
    }
    for (size_t i = 0; i < unit->functions.count; i++)
        set_callers(unit->functions.items[i], callers[i], arena);
}

gt_status gt_ptx_add_debug_information(gt_ptx_unit *unit, gt_arena *arena, const char *text,
                                       gt_error *error) {
    gt_arena scratch = {0};
    gt_dwarf entries;
    gt_status status = gt_dwarf_read(&entries, &scratch, text, error);
    if (status == GT_OK)
        add_entries(unit, &entries, text, arena, &scratch);
    bool failed = scratch.failed || arena->failed;
    gt_arena_free(&scratch);
    return failed ? GT_FAIL_MEMORY(error) : status;
}
