/* Runs a checked grid on several runners, in the hope that nothing is wrong with it.
 *
 * The checks need the blocks in order only to tell what went wrong, and to follow memory from one
 * block to another. So each runner gets a checker of its own, and ownership.h watches that no
 * runner touches what another writes. A speculative run that meets anything amiss is undone, and
 * the grid must then run in order. So findings never depend on the number of runners. */
#ifndef GT_CHECK_PARALLEL_SPECULATE_H
#define GT_CHECK_PARALLEL_SPECULATE_H

#include "check/checker.h"

/* Whether the checker has left the grid fewer runners than a speculative run could use. */
bool gt_speculate_is_worthwhile(const gt_checker *checker, unsigned runners);

/* Stands in for gt_grid_run. If it returns false, memory is as it was, but for the outputs and what
 * the checker knows of them: make both afresh. */
bool gt_speculate_run(const gt_checker *checker, unsigned runners, gt_fault *ending);

#endif
