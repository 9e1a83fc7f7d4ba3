/* Turns what the GPU and the guard kernels saw into findings, in the caller's report. */
#ifndef GT_CUDA_FINDINGS_H
#define GT_CUDA_FINDINGS_H

#include "cuda/plan.h"

typedef gt_tally gt_tallies[GT_TALLY_COUNT];

/* False if `result` is not an error that a kernel causes. */
bool gt_findings_add_fault(const gt_cuda *cuda, int result, gt_report *report);

/* `tallies` has an item for each buffer. Damage is a changed guard zone or const buffer. */
void gt_findings_add_damage(const gt_plan *plan, gt_tallies *tallies, gt_report *report);
void gt_findings_add_unwritten(const gt_plan *plan, gt_tallies *tallies, gt_report *report);

/* One for each buffer. If `*tallies` is NULL, it makes room in the plan's arena. */
gt_status gt_findings_read_tallies(gt_plan *plan, gt_tallies **tallies, gt_error *error);

#endif
