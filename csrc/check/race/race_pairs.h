/* The races seen so far, counted for each pair of op sites. They become findings only when the
 * launch ends, since what a thread does later may excuse one. Start from `{0}`; all of it lives in
 * the checks' arena. */
#pragma once

#include "check/checker.h"
#include "check/race/happens_before.h"

typedef struct {
    struct gt_race_pair *pairs; /* those whose later access is at this op site */
    bool feeds_cas;             /* it is a plain load of an address that an atomicCAS then used */
} gt_race_site;

typedef struct {
    GT_LIST(struct gt_race_pair *) all;
    GT_LIST(gt_race_site) sites; /* indexed by the op site's number; the caller extends it */
} gt_race_pairs;

/* `first` and `second` are access records, and `offset` is in the region. */
void gt_race_pairs_add(gt_race_pairs *pairs, gt_checks *checks, uint64_t first, uint64_t second,
                       const gt_region *region, uint64_t offset);

void gt_race_pairs_report(const gt_race_pairs *pairs, gt_checks *checks, const gt_hb *hb);
