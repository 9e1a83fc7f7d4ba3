/* The host functions that one build wraps, and their thunks. A function that cannot be wrapped is
 * dropped, so that the rest still build. Start from `{0}`; it lives in the caller's arena. */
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

/* Drops the functions that may have caused the failure. False if there are none. */
bool gt_wrapper_list_drop_failed(gt_wrapper_list *wrappers, const gt_build_result *failure);

/* Adds a GT_PART_CALLABLE for each. */
void gt_wrapper_list_record(const gt_wrapper_list *wrappers, gt_text *artifact);

#endif
