/* Makes host code that includes GoogleTest a whole program, even if none of its units has a main.
 * include/wrappers/googletest_entry.cpp says what it is then linked with. */
#pragma once

#include "builder/wrapper_list.h"

/* The support object, in gputest/include, and the linker script that must precede any archive. */
#define GT_GOOGLETEST_ENTRY "wrappers/googletest_entry"
#define GT_GOOGLETEST_SCRIPT "wrappers/googletest_main.ld"

/* Looks at the units before `end`, which have been preprocessed as for gt_wrapper_list_read. If one
 * includes GoogleTest, sets `*is_found`, and makes sure that `main` is in the list. */
gt_status gt_googletest_detect(gt_wrapper_list *wrappers, gt_build_dir *dir, size_t end,
                               bool *is_found);
