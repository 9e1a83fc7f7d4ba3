/* The rules that decide whether accesses race. */
#ifndef GT_CHECK_RACE_RULES_H
#define GT_CHECK_RACE_RULES_H

#include "check/buffers.h"

/* Read-only memory cannot race, nor can memory of which each thread uses its own part. */
static inline bool gt_race_is_possible_in(const gt_region *region) {
    return region->kind != GT_REGION_CONSTANT && !gt_buffers_is_all_const(region) &&
           !region->is_private;
}

#endif
