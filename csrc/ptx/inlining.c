#include "ptx/inlining.h"

#include <string.h>

typedef struct {
    const gt_ptx_location **callers; /* for each of its function's instructions */
    size_t position;
} spot;

static const gt_ptx_location **index_labels(const gt_ptx_function *function, gt_table *spots,
                                            gt_arena *scratch) {
    const gt_ptx_location **callers =
        gt_arena_allocate(scratch, (function->body.count + 1) * sizeof *callers);
    for (size_t i = 0; callers && i < function->labels.count; i++) {
        const gt_ptx_label *label = function->labels.items[i];
        spot *added = gt_arena_allocate(scratch, sizeof *added);
        if (!added)
            break;
        *added = (spot){callers, label->position};
        gt_table_put(spots, scratch, gt_arena_copy(scratch, label->name.start, label->name.size),
                     added);
    }
    return callers;
}

static const spot *find_spot(const gt_table *spots, const char *mention) {
    gt_token name = gt_lexer_start(mention).token;
    return gt_table_find(spots, name.start, name.size);
}

/* An entry comes after those that hold it, so the call's own caller is already there. */
static void add_call(const gt_ptx_unit *unit, const gt_dwarf_entry *entry, const spot *start,
                     const spot *end, gt_arena *arena) {
    const gt_ptx_file *file = NULL;
    for (size_t i = 0; i < unit->files.count; i++)
        file = unit->files.items[i]->number == entry->call_file ? unit->files.items[i] : file;
    bool is_sound = file && start && end && start->callers == end->callers;
    gt_ptx_location *call = is_sound ? gt_arena_allocate(arena, sizeof *call) : NULL;
    if (!call)
        return;
    *call = (gt_ptx_location){file, (unsigned)entry->call_line,
                              .caller = start->callers[start->position]};
    for (size_t i = start->position; i < end->position; i++)
        start->callers[i] = call;
}

static void apply(gt_ptx_function *function, const gt_ptx_location *const *callers,
                  gt_arena *arena) {
    const gt_ptx_location *original = NULL;
    gt_ptx_location *copy = NULL;
    for (size_t i = 0; i < function->body.count; i++) {
        const gt_ptx_location **place = &function->body.items[i].place;
        if (!callers[i] || !*place || (*place)->caller)
            continue;
        if (*place != original || copy->caller != callers[i]) {
            if (!(copy = gt_arena_allocate(arena, sizeof *copy)))
                return;
            original = *place;
            *copy = *original;
            copy->caller = callers[i];
        }
        *place = copy;
    }
}

void gt_ptx_restore_callers(gt_ptx_unit *unit, const gt_dwarf *entries, const char *text,
                            gt_arena *arena, gt_arena *scratch) {
    gt_table spots = {0};
    const gt_ptx_location ***callers =
        gt_arena_allocate(scratch, unit->functions.count * sizeof *callers);
    for (size_t i = 0; callers && i < unit->functions.count; i++)
        callers[i] = index_labels(unit->functions.items[i], &spots, scratch);
    if (!callers || scratch->failed)
        return;
    size_t length = strlen(text);
    for (size_t i = 0; i < entries->count; i++) {
        const gt_dwarf_entry *entry = entries->items[i];
        if (entry->tag == GT_DW_INLINED && entry->start < length && entry->end < length)
            add_call(unit, entry, find_spot(&spots, text + entry->start),
                     find_spot(&spots, text + entry->end), arena);
    }
    for (size_t i = 0; i < unit->functions.count; i++)
        apply(unit->functions.items[i], callers[i], arena);
}
