/* The host functions that one build is to wrap. One that cannot be wrapped is struck off, so that
 * it does not spoil the rest. Start from `{0}`; it lives in the caller's arena. */
#ifndef GT_BUILDER_WRAPPER_LIST_H
#define GT_BUILDER_WRAPPER_LIST_H

#include "builder/compiler.h"
#include "builder/find_functions.h"

typedef struct {
    gt_found_function function;
    size_t unit;
    bool is_c, is_in_header, is_dropped;
} gt_wrapper_entry;

/* A function's id is its index. */
typedef GT_LIST(gt_wrapper_entry) gt_wrapper_list;

/* With `only`, that function alone is added. Otherwise a header's function is left out if the
 * compiler would discard it, unless it has state to share with the others. It is wrapped by itself
 * if it is ever asked for. */
void gt_wrapper_list_add(gt_wrapper_list *wrappers, const gt_found_functions *found,
                         gt_stateful_functions *state, const gt_compilation *compilation,
                         size_t unit, const char *only, gt_arena *arena);

/* Appends a unit's thunks. */
void gt_wrapper_list_write(const gt_wrapper_list *wrappers, size_t unit, gt_text *text,
                           gt_arena *arena);

/* Strikes off what the log of a failed build may blame. False if there is nothing. */
bool gt_wrapper_list_drop_failed(gt_wrapper_list *wrappers, const gt_build_result *failure);

/* Adds a GT_PART_CALLABLE for each. */
void gt_wrapper_list_record(const gt_wrapper_list *wrappers, gt_text *artifact);

#endif
