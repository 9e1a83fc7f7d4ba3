#include "check/checker.h"

#include "check/buffers.h"
#include "sim/machine.h"

#include <stdio.h>

static gt_findings *findings_of(gt_observer *observer) {
    return &((gt_checker *)observer)->findings;
}

static void see_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    gt_buffers_see(findings_of(observer), warp, access);
}

static void see_stray(gt_observer *observer, gt_warp *warp, const gt_fault *stray) {
    (void)warp;
    gt_findings_add(findings_of(observer), GT_FINDING_OUT_OF_BOUNDS, stray);
}

static void see_unset(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes,
                      gt_use use) {
    gt_fault fault = {.site = gt_warp_site(warp, op, lanes), .count = __builtin_popcount(lanes)};
    snprintf(fault.detail, sizeof fault.detail, use == GT_USE_BRANCH ? "a branch" : "an address");
    gt_findings_add(findings_of(observer), GT_FINDING_UNINITIALIZED, &fault);
}

void gt_checker_start(gt_checker *checker, const gt_launch *launch) {
    gt_findings *findings = &checker->findings;
    gt_findings_start(findings, launch);
    bool watches_buffers = gt_findings_wanted(findings, GT_FINDING_CONST_WRITE) ||
                           gt_findings_wanted(findings, GT_FINDING_UNWRITTEN);
    checker->observer = (gt_observer){
        .access = watches_buffers ? see_access : NULL,
        .stray = gt_findings_wanted(findings, GT_FINDING_OUT_OF_BOUNDS) ? see_stray : NULL,
        .use_unset = gt_findings_wanted(findings, GT_FINDING_UNINITIALIZED) ? see_unset : NULL};
}
