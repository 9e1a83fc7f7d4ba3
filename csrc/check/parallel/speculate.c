#include "check/parallel/speculate.h"

#include "base/parallel.h"
#include "check/parallel/ownership.h"

#include <stdlib.h>

typedef struct {
    alignas(128) gt_checker checker; /* so that no two share a cache line */
} runner_checker;

bool gt_speculate_is_worthwhile(const gt_checker *checker, unsigned runners) {
    const gt_grid *grid = checker->grid;
    return checker->needs_one_runner && runners > 1 && !grid->code->communicates &&
           gt_grid_block_count(grid) > 1;
}

bool gt_speculate_run(const gt_checker *checker, unsigned runners, gt_fault *ending) {
    runner_checker *runner_checkers =
        aligned_alloc(alignof(runner_checker), runners * sizeof *runner_checkers);
    if (!runner_checkers)
        return false;
    gt_ownership ownership;
    gt_ownership_start(&ownership, checker->grid);
    gt_observer *observers[GT_PARALLEL_MAX];
    gt_grid grid = *checker->grid;
    grid.runners = runners;
    grid.observers = observers;
    for (unsigned i = 0; i < runners; i++) {
        gt_checker_start_runner_checker(&runner_checkers[i].checker, checker, &ownership, i);
        observers[i] = &runner_checkers[i].checker.observer;
    }
    gt_grid_run(&grid, ending);
    bool stands = !ending->kind || ending->kind == GT_FAULT_TIMEOUT;
    for (unsigned i = 0; i < runners; i++)
        stands &= gt_checker_is_content(&runner_checkers[i].checker);
    if (!stands)
        gt_ownership_undo(&ownership);
    for (unsigned i = 0; i < runners; i++)
        gt_checker_free(&runner_checkers[i].checker);
    gt_ownership_free(&ownership);
    free(runner_checkers);
    return stands;
}
