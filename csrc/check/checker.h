/* The observer that passes the machine's events to the checks that a launch asks for.
 * Start with gt_checker_start, and end with gt_checker_free, even after a failure. */
#ifndef GT_CHECK_CHECKER_H
#define GT_CHECK_CHECKER_H

#include "check/race/races.h"
#include "check/sync.h"
#include "check/uninitialized.h"

typedef struct {
    gt_observer observer; /* first, so that one converts to the other */
    gt_grid *grid;
    gt_region *const *regions; /* of each buffer */
    gt_arena arena;
    gt_findings findings;
    gt_call_paths call_paths;
    bool finds_races, checks_sync, needs_one_runner;
    gt_races races;
    gt_sync sync;
    gt_uninitialized uninitialized;
    struct gt_ownership *ownership; /* NULL unless it is a runner checker */
    unsigned runner;
} gt_checker;

/* Becomes the grid's observer, and leaves it one runner if a check needs that. */
gt_status gt_checker_start(gt_checker *checker, const gt_launch *launch, gt_grid *grid,
                           gt_region *const *regions, gt_error *error);

/* Starts one that watches a single runner of the main checker's grid, in a speculative run; see
 * speculate.h. It calls the run off once it is not content. */
void gt_checker_start_runner_checker(gt_checker *runner_checker, const gt_checker *main_checker,
                                     struct gt_ownership *ownership, unsigned runner);

/* Whether it has seen nothing that could become a finding. */
bool gt_checker_is_content(const gt_checker *checker);

/* `ending` is what stopped the kernel, if anything did. `window` holds the buffers' tables of
 * fields. */
gt_status gt_checker_report(gt_checker *checker, const gt_fault *ending, const char *window,
                            gt_report *report, gt_error *error);

void gt_checker_free(gt_checker *checker);

#endif
