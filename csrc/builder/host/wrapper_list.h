/* The host functions that one build wraps, and their thunks. A function that cannot be wrapped is
 * dropped, so that the rest still build. Start from `{0}`; it lives in the build's arena. */
#pragma once

#include "builder/build_dir.h"
#include "builder/host/find_functions.h"

typedef struct {
    gt_found_function function;
    size_t unit;
    size_t id; /* in its thunk's name */
    bool is_c, is_in_header, is_dropped;
    /* These are NULL unless it is from member_thunks.h. */
    const char *code;        /* declares gputest_target */
    const char *description; /* follows its name; see compile/reflect/members.h */
    /* The rest is for early_wrappers.h. */
    bool is_early, is_on_device;
    size_t arity;
    gt_digest version; /* once dropped, it is not tried again until this changes */
} gt_wrapper_entry;

typedef GT_LIST(gt_wrapper_entry) gt_wrapper_list;

/* Adds the functions of the units from `first` up to `end`, which have been preprocessed into files
 * with the extension "listed". If the probe has an expression, only the function that it names is
 * added. */
gt_status gt_wrapper_list_read(gt_wrapper_list *wrappers, gt_build_dir *dir, size_t first,
                               size_t end, gt_source_survey *survey);

/* Adds the thunks to the units' files, and a GT_PART_CALLABLE for each function to the result. */
gt_status gt_wrapper_list_write(const gt_wrapper_list *wrappers, gt_build_dir *dir);

/* Drops the functions that may have caused the failure. False if there are none. */
bool gt_wrapper_list_drop_failed(gt_wrapper_list *wrappers, const gt_build_result *failure);
