/* Makes host code that includes GoogleTest a whole program, even if none of its units has a main.
 * include/wrappers/googletest_entry.cpp says what it is then linked with. */
#pragma once

#include "builder/host/wrapper_list.h"

/* The support object, in gputest/include. */
#define GT_GOOGLETEST_ENTRY "wrappers/googletest_entry"

/* Looks at the units before `end`, which have been preprocessed as for gt_wrapper_list_read. If one
 * includes GoogleTest, sets `*is_found`, and makes sure that `main` is in the list. */
gt_status gt_googletest_detect(gt_wrapper_list *wrappers, gt_build_dir *dir, size_t end,
                               bool *is_found);

/* Adds to the link step, after its libraries. A missing main is then taken from an archive, such as
 * libgtest_main.a, or else from the support object. */
void gt_googletest_supply_main(gt_build_dir *dir);
