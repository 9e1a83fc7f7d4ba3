/* Compares two arrays, on several threads if they are large.
 *
 * The arrays are walked a block at a time (walk.h). A fast prefilter passes most of a block
 * (prefilter.h), the exact rule judges the rest (rule.h), and the mismatches are
 * summarised (mismatch_stats.h). Nothing is allocated, the arrays are only read, and the caller
 * owns all memory.
 *
 * A default atol depends on the expected values (default_atol.h). Arrays that match with a lower
 * bound for it match with the atol itself, so nearly every right result still takes one pass. */
#pragma once

#include "base/error.h"
#include "compare/mismatch_stats.h"
#include "compare/request.h"

typedef struct {
    gt_mismatch_stats stats;
    bool zero_passes; /* all zeros would match too, though `expected` is not all zeros */
} gt_compare_result;

/* How many values the request compares, or SIZE_MAX if that is more. */
size_t gt_compare_values(const gt_compare_request *request);

/* A mismatch is a result, not a failure. The only failure is GT_ERROR_INTERRUPTED. */
gt_status gt_compare_run(const gt_compare_request *request, gt_compare_result *result,
                         gt_error *error);
