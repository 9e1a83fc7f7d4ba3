#include "check/parallel/speculate.h"

#include "base/parallel.h"
#include "check/parallel/ownership.h"
#include "check/race/rules.h"
#include "sim/exec/scheduler.h"
#include "sim/shadow/register_shadow.h"

#include <stdlib.h>

/* Observes one runner, ahead of that runner's checkers. */
typedef struct {
    alignas(128) gt_observer observer; /* aligned so that no two runners share a cache line */
    gt_ownership *ownership;
    unsigned runner;
    gt_checks checks;
} speculator;

static bool should_stop(gt_observer *observer, const gt_cta *cta) {
    (void)cta;
    const gt_checks *checks = &((speculator *)observer)->checks;
    return checks->findings.records.count || checks->has_held_back || checks->arena.failed ||
           checks->findings.arena.failed;
}

/* A write to memory that has no owners could not be undone. A store of unset bits may need a new
 * shadow and a record of the store, which the runners cannot share. */
static bool needs_ordered_run(const gt_warp *warp, const gt_access *access) {
    return access->op->memop.mode != GT_READ &&
           (!gt_race_is_possible_in(access->region) ||
            (GT_IS_OBSERVED(warp->observers, use_unset) &&
             gt_unset_lanes(gt_unset_masks(warp->frame), access->op->b) & access->lanes));
}

static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    speculator *s = (speculator *)observer;
    s->checks.owned_lanes = GT_ALL_LANES;
    if (access->region->kind == GT_REGION_SHARED)
        return true;
    if (needs_ordered_run(warp, access) ||
        (gt_race_is_possible_in(access->region) &&
         !gt_ownership_take(s->ownership, s->runner, &s->checks, access)))
        return gt_warp_fail(warp, access->op, access->lanes, GT_FAULT_CALLED_OFF, "%s", "");
    return true;
}

bool gt_speculate_is_worthwhile(const gt_checks *checks, unsigned runners) {
    return checks->cores == GT_CORES_SPECULATIVE && runners > 1 &&
           !gt_grid_is_serial(checks->grid) && gt_grid_block_count(checks->grid) > 1;
}

bool gt_speculate_run(const gt_checks *checks, unsigned runners, gt_fault *ending) {
    speculator *speculators = aligned_alloc(alignof(speculator), runners * sizeof *speculators);
    if (!speculators)
        return false;
    gt_ownership ownership;
    gt_ownership_start(&ownership, checks->grid);
    const gt_observers *observers[GT_PARALLEL_MAX];
    gt_grid grid = *checks->grid;
    grid.runners = runners;
    grid.runner_observers = observers;
    bool is_valid = true;
    for (unsigned i = 0; i < runners; i++) {
        speculator *s = &speculators[i];
        *s = (speculator){
            {.should_stop = should_stop, .access = on_access}, &ownership, .runner = i};
        gt_checks_start_copy(&s->checks, checks, &s->observer);
        observers[i] = &s->checks.observers;
        is_valid &= !s->checks.arena.failed;
    }
    if (is_valid) {
        gt_scheduler_run(&grid, ending);
        is_valid = !ending->kind || ending->kind == GT_FAULT_TIMEOUT;
    }
    for (unsigned i = 0; i < runners; i++)
        is_valid &= !should_stop(&speculators[i].observer, NULL);
    if (!is_valid)
        gt_ownership_undo(&ownership);
    for (unsigned i = 0; i < runners; i++)
        gt_checks_free_copy(&speculators[i].checks);
    gt_ownership_free(&ownership);
    free(speculators);
    return is_valid;
}
