#include "builder/roster.h"

#include "builder/compiler.h"
#include "compile/artifact.h"
#include "compile/callables.h"

#include <stdio.h>
#include <string.h>

#define THUNK_LABEL "<name %zu>"

static gt_member *find(const gt_roster *roster, const char *name) {
    for (size_t id = 0; id < roster->count; id++)
        if (strcmp(roster->items[id].function.name, name) == 0)
            return &roster->items[id];
    return NULL;
}

/* A header's function is in every unit that includes it, and the compiler sorts out the overloads
 * within a unit. */
void gt_roster_add(gt_roster *roster, const gt_listing *listing, size_t unit, gt_arena *arena) {
    for (size_t i = 0; i < listing->count; i++) {
        const gt_listed *item = &listing->items[i];
        gt_member *known = find(roster, item->name);
        if (!known)
            (void)GT_LIST_ADD(arena, *roster, (gt_member){*item, .unit = unit});
        else if (known->unit != unit && known->function.file != item->file)
            known->is_struck_off = known->is_ambiguous = true;
    }
}

void gt_roster_write(const gt_roster *roster, size_t unit, bool is_c, gt_text *text,
                     gt_arena *arena) {
    for (size_t id = 0; id < roster->count; id++)
        if (roster->items[id].unit == unit && !roster->items[id].is_struck_off)
            gt_text_format(text, "#line 1 \"" THUNK_LABEL "\"\n%s", id,
                           gt_probes_thunk(&roster->items[id].function, id, is_c, arena));
}

/* An inline function that nothing else calls may need a library that is not there. */
bool gt_roster_revise(gt_roster *roster, const char *log) {
    bool is_of_linking = gt_text_starts_with(log, GT_LINK_FAILURE), has_changed = false;
    for (size_t id = 0; id < roster->count; id++) {
        gt_member *member = &roster->items[id];
        char label[32];
        snprintf(label, sizeof label, THUNK_LABEL, id);
        if (!member->is_struck_off &&
            (is_of_linking ? member->function.is_inline : !!strstr(log, label)))
            has_changed = member->is_struck_off = true;
    }
    return has_changed;
}

void gt_roster_record(const gt_roster *roster, gt_text *artifact, gt_arena *arena) {
    for (size_t id = 0; id < roster->count; id++) {
        const gt_member *member = &roster->items[id];
        const char *name = member->is_ambiguous
                               ? gt_arena_format(arena, "%c%s", GT_AMBIGUOUS, member->function.name)
                           : member->is_struck_off ? ""
                                                   : member->function.name;
        gt_artifact_add(artifact, GT_PART_CALLABLE, name, strlen(name));
    }
}
