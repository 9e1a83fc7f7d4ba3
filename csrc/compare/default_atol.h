/* The default atol, which follows the magnitudes of the expected values. Nothing is allocated.
 *
 * An element near zero may have the same error as a typical element: rtol times the median
 * magnitude. Zeros, infinities and NaNs do not count towards the median, and nor does rounding
 * noise: what is left where values as large as the largest one cancel. The atol is never below that
 * noise, or below the format's smallest step. It is never above the field's `atol_ceiling`. */
#pragma once

#include "compare/request.h"

/* Each sets the rule's atol in every field that has a ceiling. The arrays must not be empty. */

/* Sets a lower bound, from a random sample that does not depend on the array's memory layout. */
void gt_default_atol_sample(const gt_compare_request *request);

typedef enum {
    GT_DEFAULT_ATOL_PEAKS, /* counts only the largest values: fast, and gives a lower bound */
    GT_DEFAULT_ATOL_ALL,
} gt_default_atol_depth;

/* Reads every value. It never lowers an atol. False if it was interrupted. */
bool gt_default_atol_scan(const gt_compare_request *request, gt_default_atol_depth depth);
