/* Reads the expected values of a comparison to choose the default atol of its fields
 * (default_atol.h). Nothing is allocated. */
#ifndef GT_COMPARE_ATOL_SCAN_H
#define GT_COMPARE_ATOL_SCAN_H

#include "compare/request.h"

/* Each sets the rule's atol in every field that has a ceiling. The arrays must not be empty. */

/* Sets a lower bound, from a random sample that does not depend on the array's memory layout. */
void gt_atol_scan_sample(const gt_compare_request *request);

typedef enum {
    GT_ATOL_SCAN_PEAKS, /* counts only the largest values: fast, and gives a lower bound */
    GT_ATOL_SCAN_ALL,
} gt_atol_scan_depth;

/* Reads every value. It never lowers an atol. False if it was interrupted. */
bool gt_atol_scan_run(const gt_compare_request *request, gt_atol_scan_depth depth);

#endif
