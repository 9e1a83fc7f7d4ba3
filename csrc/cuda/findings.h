/* Turns what the GPU and the check kernels saw into findings, in the caller's report. */
#ifndef GT_CUDA_FINDINGS_H
#define GT_CUDA_FINDINGS_H

#include "cuda/plan.h"

typedef gt_check_counter gt_check_counters[GT_COUNTER_COUNT];

/* False if `result` is not an error that a kernel causes. */
bool gt_cuda_findings_add_fault(const gt_cuda *cuda, int result, gt_report *report);

/* `counters` has an item for each buffer. Damage is a changed red zone or const buffer. */
void gt_cuda_findings_add_damage(const gt_plan *plan, gt_check_counters *counters,
                                 gt_report *report);
void gt_cuda_findings_add_unwritten(const gt_plan *plan, gt_check_counters *counters,
                                    gt_report *report);

/* One for each buffer. If `*counters` is NULL, it makes room in the plan's arena. */
gt_status gt_cuda_findings_read_counters(gt_plan *plan, gt_check_counters **counters,
                                         gt_error *error);

#endif
