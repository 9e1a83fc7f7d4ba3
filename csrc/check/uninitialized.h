/* Finds unset values that are put to use: at once, or by being left in an array that the call gives
 * back. It serves one runner. Start from `{call paths, findings, grid}`, and end with
 * gt_uninitialized_free. */
#ifndef GT_CHECK_UNINITIALIZED_H
#define GT_CHECK_UNINITIALIZED_H

#include "check/call_paths.h"
#include "check/findings.h"

typedef struct {
    gt_call_paths *call_paths;
    gt_findings *findings;
    const gt_grid *grid;
    GT_LIST(struct gt_stores) stores;
} gt_uninitialized;

/* The observer's use_unset and store_unset. */
void gt_uninitialized_use(gt_uninitialized *check, gt_warp *warp, const gt_op *op, gt_mask lanes);
void gt_uninitialized_store(gt_uninitialized *check, gt_warp *warp, const gt_access *access,
                            gt_mask lanes);

/* `regions` has each buffer's, and `window` their tables of fields. */
void gt_uninitialized_report_outputs(gt_uninitialized *check, gt_region *const *regions,
                                     const char *window);

void gt_uninitialized_free(gt_uninitialized *check);

#endif
