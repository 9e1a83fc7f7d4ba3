/* Works out which host functions may use a global or static variable, directly or through what they
 * call. It compares names and ignores scopes, so it may wrongly say yes. Set `arena`, where it
 * lives, and `has_libraries`, and leave the rest zero. */
#pragma once

#include "base/table.h"

typedef struct {
    gt_arena *arena;
    gt_table names;
    GT_LIST(struct gt_stateful_functions_name *) stateful;
    size_t propagated;  /* how many of those have had their users marked */
    bool has_libraries; /* so a function that is only declared may do anything */
} gt_stateful_functions;

/* Takes the tokens of a declaration at namespace scope: those before any braces, and those within,
 * which are NULL if there are no braces. */
void gt_stateful_functions_add(gt_stateful_functions *state, const gt_strings *head,
                               const gt_strings *body);

/* Whether the function may use such a variable. `name` has no namespace. */
bool gt_stateful_functions_is_used_by(gt_stateful_functions *state, const char *name);
