#include "check/parallel/speculate.h"

#include "base/parallel.h"
#include "check/parallel/ownership.h"

#include <stdlib.h>

typedef struct {
    alignas(128) gt_checker checker; /* so that no two share a cache line */
} deputy;

bool gt_trial_is_worthwhile(const gt_checker *checker, unsigned runners) {
    const gt_grid *grid = checker->grid;
    return checker->needs_one_runner && runners > 1 && !grid->code->communicates &&
           gt_grid_block_count(grid) > 1;
}

bool gt_trial_run(const gt_checker *checker, unsigned runners, gt_fault *ending) {
    deputy *deputies = aligned_alloc(alignof(deputy), runners * sizeof *deputies);
    if (!deputies)
        return false;
    gt_claims claims;
    gt_claims_start(&claims, checker->grid);
    gt_observer *observers[GT_PARALLEL_MAX];
    gt_grid grid = *checker->grid;
    grid.runners = runners;
    grid.observers = observers;
    for (unsigned i = 0; i < runners; i++) {
        gt_checker_start_deputy(&deputies[i].checker, checker, &claims, i);
        observers[i] = &deputies[i].checker.observer;
    }
    gt_grid_run(&grid, ending);
    bool stands = !ending->kind || ending->kind == GT_FAULT_TIMEOUT;
    for (unsigned i = 0; i < runners; i++)
        stands &= gt_checker_is_content(&deputies[i].checker);
    if (!stands)
        gt_claims_undo(&claims);
    for (unsigned i = 0; i < runners; i++)
        gt_checker_free(&deputies[i].checker);
    gt_claims_free(&claims);
    free(deputies);
    return stands;
}
