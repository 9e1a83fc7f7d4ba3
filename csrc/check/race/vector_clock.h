/* Vector clocks over all of a grid's threads: for each, the latest of its times that is known to
 * have passed. A clock is a binary tree over the bits of a thread's key, and a node's time holds
 * for every thread below it, so a whole warp or block takes one node. Nodes never change and are
 * shared, so a clock that differs little from another costs little. NULL is the clock that knows
 * nothing.
 *
 * Start from `{.arena = ..., .key_bits = ...}`. Running out of memory shows in that arena. */
#ifndef GT_CHECK_RACE_VECTOR_CLOCK_H
#define GT_CHECK_RACE_VECTOR_CLOCK_H

#include "base/arena.h"

#include <stdint.h>

typedef struct gt_vector_clock gt_vector_clock;

typedef struct {
    gt_arena *arena;
    unsigned key_bits;
    gt_vector_clock *spare;
} gt_vector_clocks;

bool gt_vector_clock_covers(const gt_vector_clocks *clocks, const gt_vector_clock *clock,
                            uint64_t key, uint32_t epoch);

/* Each variable that points at a clock holds it. These change what one points at. */
void gt_vector_clock_drop(gt_vector_clocks *clocks, gt_vector_clock **clock);
void gt_vector_clock_merge(gt_vector_clocks *clocks, gt_vector_clock **clock,
                           gt_vector_clock *other);
/* For the threads whose keys differ from `key` in the lowest `span_bits` only. */
void gt_vector_clock_raise(gt_vector_clocks *clocks, gt_vector_clock **clock, uint64_t key,
                           unsigned span_bits, uint32_t epoch);

#endif
