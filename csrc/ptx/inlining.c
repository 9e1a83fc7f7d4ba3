#include "ptx/inlining.h"

#include <string.h>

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
        label_site *added = gt_arena_allocate(scratch, sizeof *added);
        if (!added)
            break;
        *added = (label_site){callers, label->position};
        gt_table_put(sites, scratch, gt_arena_copy(scratch, label->name.start, label->name.size),
                     added);
    }
    return callers;
}

static const label_site *find_site(const gt_table *sites, const char *mention) {
    gt_token name = gt_lexer_start(mention).token;
    return gt_table_find(sites, name.start, name.size);
}

/* An entry comes after those that hold it, so the call's own caller is already there. */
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
        const gt_ptx_location **location = &function->body.items[i].place;
        if (!callers[i] || !*location || (*location)->caller)
            continue;
        if (*location != original || copy->caller != callers[i]) {
            if (!(copy = gt_arena_allocate(arena, sizeof *copy)))
                return;
            original = *location;
            *copy = *original;
            copy->caller = callers[i];
        }
        *location = copy;
    }
}

void gt_ptx_restore_callers(gt_ptx_unit *unit, const gt_dwarf *entries, const char *text,
                            gt_arena *arena, gt_arena *scratch) {
    gt_table sites = {0};
    const gt_ptx_location ***callers =
        gt_arena_allocate(scratch, unit->functions.count * sizeof *callers);
    for (size_t i = 0; callers && i < unit->functions.count; i++)
        callers[i] = index_labels(unit->functions.items[i], &sites, scratch);
    if (!callers || scratch->failed)
        return;
    size_t length = strlen(text);
    for (size_t i = 0; i < entries->count; i++) {
        const gt_dwarf_entry *entry = entries->items[i];
        if (entry->tag == GT_DW_INLINED && entry->start < length && entry->end < length)
            add_call(unit, entry, find_site(&sites, text + entry->start),
                     find_site(&sites, text + entry->end), arena);
    }
    for (size_t i = 0; i < unit->functions.count; i++)
        set_callers(unit->functions.items[i], callers[i], arena);
}
