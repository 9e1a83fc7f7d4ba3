#include "ptx/debug.h"

#include "ptx/dwarf.h"

#include <stdlib.h>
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

/* The name that starts at this offset in the PTX text. */
static gt_token name_at(const gt_ptx_debug *debug, uint64_t offset) {
    return gt_lexer_start(debug->text + offset).token;
}

static void add_to_index(gt_table *index, gt_token name, gt_dwarf_entry *entry, gt_arena *arena) {
    gt_dwarf *entries = gt_table_find(index, name.start, name.size);
    if (!entries && (entries = gt_arena_allocate(arena, sizeof *entries)))
        gt_table_put(index, arena, gt_arena_copy(arena, name.start, name.size), entries);
    if (entries)
        (void)GT_LIST_ADD(arena, *entries, entry);
}

gt_status gt_ptx_debug_read(gt_ptx_debug *debug, gt_arena *arena, const char *text,
                            gt_error *error) {
    *debug = (gt_ptx_debug){arena, .text = text};
    gt_dwarf entries;
    GT_TRY(gt_dwarf_read(&entries, arena, text, error));
    size_t length = strlen(text);
    GT_EACH_ITEM (gt_dwarf_entry *const, each, entries) {
        gt_dwarf_entry *entry = *each;
        if (entry->location && entry->location < length)
            add_to_index(&debug->variables, name_at(debug, entry->location), entry, arena);
        if (entry->tag == GT_DW_INLINED && entry->start < length && entry->end < length)
            add_to_index(&debug->calls, name_at(debug, entry->start), entry, arena);
    }
    return arena->failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

void gt_ptx_debug_describe_variable(const gt_ptx_debug *debug, gt_ptx_variable *variable) {
    const gt_dwarf *entries =
        variable->space == GT_SPACE_PARAM ? NULL : gt_table_get(&debug->variables, variable->name);
    for (size_t i = 0; entries && i < entries->count; i++) {
        const gt_dwarf_entry *entry = entries->items[i];
        const gt_dwarf_entry *declared = entry->origin ? entry->origin : entry;
        gt_ptx_local local = {declared->name ? declared->name : "", .offset = entry->value};
        local.size = size_of(declared->type, &local.element_size);
        if (variable->space == GT_SPACE_LOCAL)
            add_local(variable, local, debug->arena);
        else
            variable->element_size = local.element_size;
    }
}

typedef struct {
    const gt_dwarf_entry *entry;
    size_t start; /* the position of its first instruction */
} inlined_call;

static int compare_calls(const void *a, const void *b) {
    uint64_t left = ((const inlined_call *)a)->entry->position;
    uint64_t right = ((const inlined_call *)b)->entry->position;
    return (left > right) - (left < right);
}

static const gt_ptx_file *find_file(const gt_ptx_unit *unit, uint64_t number) {
    GT_EACH_ITEM (gt_ptx_file *const, file, unit->files)
        if ((*file)->number == number)
            return *file;
    return NULL;
}

/* Fills in a caller for each instruction. An entry comes after the entries that contain it, so the
 * outer calls are recorded first. */
static void find_callers(const gt_ptx_debug *debug, const gt_ptx_unit *unit,
                         const gt_ptx_function *function, const gt_ptx_location **callers,
                         gt_arena *scratch) {
    GT_LIST(inlined_call) calls = {0};
    gt_table labels = {0};
    GT_EACH_ITEM (const gt_ptx_label *const, each, function->labels) {
        gt_token name = (*each)->name;
        gt_table_put(&labels, scratch, gt_arena_copy(scratch, name.start, name.size),
                     (void *)*each);
        const gt_dwarf *entries = gt_table_find(&debug->calls, name.start, name.size);
        for (size_t i = 0; entries && i < entries->count; i++)
            (void)GT_LIST_ADD(scratch, calls, (inlined_call){entries->items[i], (*each)->position});
    }
    if (calls.count)
        qsort(calls.items, calls.count, sizeof *calls.items, compare_calls);
    GT_EACH_ITEM (const inlined_call, own, calls) {
        gt_token name = name_at(debug, own->entry->end);
        const gt_ptx_label *end = gt_table_find(&labels, name.start, name.size);
        gt_ptx_location call = {find_file(unit, own->entry->call_file),
                                (unsigned)own->entry->call_line, .caller = callers[own->start]};
        const gt_ptx_location *kept =
            call.file && end ? gt_arena_duplicate(debug->arena, &call, sizeof call) : NULL;
        for (size_t i = own->start; kept && i < end->position; i++)
            callers[i] = kept;
    }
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
 * debug information does. */
gt_status gt_ptx_debug_describe_function(const gt_ptx_debug *debug, const gt_ptx_unit *unit,
                                         gt_ptx_function *function, gt_error *error) {
    GT_EACH_ITEM (gt_ptx_variable *const, variable, function->frame)
        gt_ptx_debug_describe_variable(debug, *variable);
    gt_arena scratch = {0};
    const gt_ptx_location **callers =
        gt_arena_allocate(&scratch, (function->body.count + 1) * sizeof *callers);
    if (callers)
        find_callers(debug, unit, function, callers, &scratch);
    if (callers && !scratch.failed)
        set_callers(function, callers, debug->arena);
    bool failed = scratch.failed || debug->arena->failed;
    gt_arena_free(&scratch);
    return failed ? GT_FAIL_MEMORY(error) : GT_OK;
}
