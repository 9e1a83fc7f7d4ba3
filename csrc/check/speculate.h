/* Runs a grid on several cores, although its checks or its atomics need the blocks in order.
 *
 * The checkers need that only to describe a bug, and to follow data from one block to another. So
 * each runner gets its own copy of the checkers, and no block may touch memory that another writes;
 * see conflicts.h. Atomics are logged, and applied in order; see update_log.h. A conflict, a
 * finding, a fault, or anything else that needs an order ends the run. The caller must then undo
 * it, and run the grid on one core. Results and findings thus never depend on the number of cores.
 */
#pragma once

#include "check/checks.h"

/* Ways to run a grid, in the order in which they are tried. */
typedef enum {
    GT_ATTEMPT_OPTIMISTIC, /* as conflicts.h has it */
    GT_ATTEMPT_CAUTIOUS,
    GT_ATTEMPT_IN_ORDER, /* no speculation */
} gt_attempt;

/* Replaces gt_scheduler_run. `checks` is NULL for a run without any, and `window` holds the
 * buffers' tables of fields. False if the run must be undone, and `*attempt` is then the next. */
bool gt_speculate_run(const gt_grid *grid, const gt_checks *checks, const char *window,
                      gt_attempt *attempt, gt_fault *ending);
