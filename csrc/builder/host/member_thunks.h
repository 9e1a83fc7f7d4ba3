/* Chooses the classes that one build wraps, and writes a thunk for each of their public members;
 * see include/wrappers/host_members.h. */
#pragma once

#include "builder/host/wrapper_list.h"

/* Adds the classes of the user's sources, and those of their headers that use a host variable, or
 * that have virtual functions and are in a wrapped function's signature. So an object and the plain
 * functions are in one library. The name in the request's probe lists more classes, with semicolons
 * between them. */
void gt_member_thunks_add(gt_wrapper_list *wrappers, const gt_compilation *c,
                          const gt_found_classes *classes, gt_stateful_functions *state);

/* Makes an entry that calls one overload of a function, if it mentions one of the classes. */
bool gt_member_thunks_for_overload(gt_wrapper_entry *entry, const gt_found_classes *classes);
