/* Adds the wrappers of constructors and of operator() to the first build of a source that is slow
 * to compile, so that `new` and `function` need no further build for them. Nobody has asked for
 * them yet, so any that gives trouble is dropped. See include/wrappers/early_wrapper.cuh.
 *
 * gputest/_compile/_early_wrappers.py chooses among overloads as the compiler would. So a class has
 * wrappers for all its constructors with some number of parameters or for none, and likewise for
 * all or none of its overloads of operator(). */
#pragma once

#include "builder/host/wrapper_list.h"

#define GT_EARLY_WRAPPER_HEADER "wrappers/early_wrapper.cuh"

/* Whether a compilation gets them. */
static inline bool gt_early_wrappers_are_wanted(const gt_compilation *c) {
    return c->is_optional && c->compilers == GT_BY_NVCC_AND_HOST && c->snapshot->units.count == 1 &&
           c->languages[0] == GT_LANGUAGE_CUDA;
}

/* `tokens` are all those of the user's files. */
void gt_early_wrappers_add(gt_wrapper_list *wrappers, const gt_compilation *c,
                           const gt_found_classes *classes, const gt_strings *tokens);

/* After an attempt at the build, drops those that may have made it fail without being named in its
 * log, or made it warn of a call to a host function. False if there are none. */
bool gt_early_wrappers_drop(gt_wrapper_list *wrappers, gt_build_dir *dir, gt_status status);

/* Drops the overloads of each one that has been dropped. */
void gt_early_wrappers_drop_overloads(gt_wrapper_list *wrappers);

/* After a build has succeeded, notes the dropped ones in the cache. They are not tried again until
 * their class is edited; or ever, if their template's argument was a guess. */
void gt_early_wrappers_remember_dropped(const gt_wrapper_list *wrappers, const gt_compilation *c);
