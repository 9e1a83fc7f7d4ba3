/* The host functions that one build is to wrap. One that cannot be wrapped is struck off, so that
 * it does not spoil the rest. Start from `{0}`; it lives in the caller's arena. */
#ifndef GT_BUILDER_WRAPPER_LIST_H
#define GT_BUILDER_WRAPPER_LIST_H

#include "builder/compiler.h"

typedef struct {
    gt_listed function;
    size_t unit;
    bool is_c, is_in_header, is_struck_off;
} gt_member;

/* A function's id is its index. */
typedef GT_LIST(gt_member) gt_roster;

/* With `only`, that function alone is added. Otherwise a header's function is left out if the
 * compiler would discard it, unless it has state to share with the others. It is wrapped by itself
 * if it is ever asked for. */
void gt_roster_add(gt_roster *roster, const gt_listing *listing, gt_state *state,
                   const gt_compilation *compilation, size_t unit, const char *only,
                   gt_arena *arena);

/* Appends a unit's thunks. */
void gt_roster_write(const gt_roster *roster, size_t unit, gt_text *text, gt_arena *arena);

/* Strikes off what the log of a failed build may blame. False if there is nothing. */
bool gt_roster_revise(gt_roster *roster, const char *log);

/* Adds a GT_PART_CALLABLE for each. */
void gt_roster_record(const gt_roster *roster, gt_text *artifact);

#endif
