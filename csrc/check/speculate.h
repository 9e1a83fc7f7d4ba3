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
#include "check/conflicts.h"

/* Replaces gt_scheduler_run. `checks` is NULL for a run without any, and `window` holds the
 * buffers' tables of fields. False if the run must be undone, and then it may succeed if `*assumed`
 * has changed. */
bool gt_speculate_run(const gt_grid *grid, const gt_checks *checks, const char *window,
                      gt_assumptions *assumed, gt_fault *ending);
