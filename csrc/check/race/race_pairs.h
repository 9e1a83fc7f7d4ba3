/* The races that have been seen, by the pair of marks. They become findings when the launch ends,
 * since what a thread does later may excuse one. They live in the call paths's arena. */
#ifndef GT_CHECK_RACE_RACE_PAIRS_H
#define GT_CHECK_RACE_RACE_PAIRS_H

#include "check/call_paths.h"
#include "check/findings.h"

typedef struct {
    gt_op_site *op_site;
    bool is_write;
    uint64_t rank;
    uint32_t thread;
} gt_race_side;

typedef GT_LIST(struct gt_pair *) gt_race_pairs;

void gt_race_pairs_add(gt_race_pairs *pairs, gt_arena *arena, const gt_race_side *first,
                       const gt_race_side *second, const gt_region *region, uint64_t offset);

void gt_race_pairs_report(const gt_race_pairs *pairs, const gt_grid *grid, gt_findings *findings);

#endif
