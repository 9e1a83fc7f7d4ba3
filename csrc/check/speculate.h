/* Runs a checked grid on several cores, on the assumption that it has no bug.
 *
 * The checkers need the blocks in order only to describe a bug, and to follow data from one block
 * to another. So each runner gets its own copy of the checkers, and no runner may touch memory that
 * another writes. At the first conflict, finding or fault the run is undone, and the grid must then
 * run in order. Findings thus never depend on the number of cores. */
#pragma once

#include "check/checks.h"

/* Whether the checkers have limited the grid to one runner, but allow a speculative run. */
bool gt_speculate_is_worthwhile(const gt_checks *checks, unsigned runners);

/* Replaces gt_scheduler_run. If it returns false, the run was undone. Memory is then as before,
 * except for the outputs: poison those again, and start new checks. */
bool gt_speculate_run(const gt_checks *checks, unsigned runners, gt_fault *ending);
