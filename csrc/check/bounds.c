/* The "out-of-bounds" check. The interpreter tests the bounds of every access in any case. It
 * survives an access just outside a region, which this checker then reports. */
#include "check/checker.h"

static void out_of_bounds(gt_observer *observer, gt_warp *warp, const gt_fault *fault) {
    (void)warp;
    gt_findings_add(&((gt_checker *)observer)->checks->findings, fault);
}

const gt_checker_type gt_bounds_checker = {
    .kinds = 1 << GT_FINDING_OUT_OF_BOUNDS,
    .cores = GT_CORES_ANY,
    .hooks = {.out_of_bounds = out_of_bounds},
};
