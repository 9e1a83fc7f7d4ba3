/* Chooses the classes that one build wraps, and writes a thunk for each of their public members;
 * see include/wrappers/host_members.h. */
#pragma once

#include "builder/host/wrapper_list.h"
#include "compile/reflect/members.h"

/* Adds the classes of the user's sources, and those of their headers that use a host variable, or
 * that have virtual functions and are in a wrapped function's signature. So an object and the plain
 * functions are in one library. The name in the request's probe lists more classes, with semicolons
 * between them. */
void gt_member_thunks_add(gt_wrapper_list *wrappers, const gt_compilation *c,
                          const gt_found_classes *classes, gt_stateful_functions *state);

/* Makes an entry for a member of `found`, or of the instance of it with this spelling. Its code
 * declares gputest_class, and gputest_scope for the first `count` parameters, but no target yet.
 * False if the type of one of them is private. */
bool gt_member_thunks_begin(gt_wrapper_entry *entry, const gt_found_classes *classes,
                            const gt_found_class *found, const char *spelling, gt_member_kind kind,
                            const gt_found_member *member, size_t count);

/* Makes an entry that calls one overload of a function, if it mentions one of the classes. */
bool gt_member_thunks_for_overload(gt_wrapper_entry *entry, const gt_found_classes *classes);
