#include "builder/roster.h"

#include "compile/artifact.h"

#include <stdio.h>
#include <string.h>

#define THUNK_LABEL "<name %zu>"

/* A header's function is in every unit that includes it, and the compiler sorts out the overloads
 * within a unit. */
static bool has(const gt_roster *roster, const gt_listed *function, size_t unit) {
    for (size_t id = 0; id < roster->count; id++) {
        const gt_member *member = &roster->items[id];
        if (strcmp(member->function.name, function->name) == 0 &&
            (member->unit == unit || member->function.file == function->file))
            return true;
    }
    return false;
}

void gt_roster_add(gt_roster *roster, const gt_listing *listing, const gt_compilation *c,
                   size_t unit, const char *only, gt_arena *arena) {
    const gt_program_file *own = &c->program->files.items[gt_compilation_source(c, unit)->file];
    bool is_c = c->units.items[unit].language == GT_LANGUAGE_C;
    for (size_t i = 0; i < listing->count; i++) {
        const gt_listed *item = &listing->items[i];
        bool is_wanted = only ? strcmp(item->name, only) == 0
                              : item->file == own || !item->is_discardable || item->has_state;
        if (is_wanted && !has(roster, item, unit))
            (void)GT_LIST_ADD(arena, *roster, (gt_member){*item, unit, .is_c = is_c});
    }
}

void gt_roster_write(const gt_roster *roster, size_t unit, gt_text *text, gt_arena *arena) {
    for (size_t id = 0; id < roster->count; id++) {
        const gt_member *member = &roster->items[id];
        if (member->unit == unit && !member->is_struck_off)
            gt_text_format(text, "#line 1 \"" THUNK_LABEL "\"\n%s", id,
                           gt_probes_thunk(&member->function, id, member->is_c, arena));
    }
}

static bool strike_named(gt_roster *roster, const char *log) {
    bool has_changed = false;
    for (size_t id = 0; id < roster->count; id++) {
        char label[32];
        snprintf(label, sizeof label, THUNK_LABEL, id);
        if (!roster->items[id].is_struck_off && strstr(log, label))
            has_changed = roster->items[id].is_struck_off = true;
    }
    return has_changed;
}

/* A function that nothing else calls may need a library that is not there, or fail only when its
 * code is generated. Those of CUDA's front end are errors in any case. */
bool gt_roster_revise(gt_roster *roster, const char *log) {
    if (!gt_text_starts_with(log, GT_LINK_FAILURE) && strike_named(roster, log))
        return true;
    bool has_changed = false;
    for (size_t id = 0; id < roster->count && !strstr(log, "): error"); id++) {
        gt_member *member = &roster->items[id];
        if (!member->is_struck_off && member->function.is_discardable)
            has_changed = member->is_struck_off = true;
    }
    return has_changed;
}

void gt_roster_record(const gt_roster *roster, gt_text *artifact) {
    for (size_t id = 0; id < roster->count; id++) {
        const gt_member *member = &roster->items[id];
        gt_artifact_add_callable(artifact,
                                 (gt_callable_header){(uint32_t)member->unit, member->is_c, true},
                                 member->is_struck_off ? "" : member->function.name);
    }
}
