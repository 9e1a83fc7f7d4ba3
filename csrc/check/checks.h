/* Runs the checkers that a launch asks for: starts them, attaches them to the grid, and collects
 * their findings. A gt_checks owns its checkers and borrows all else. It must not be moved. */
#pragma once

#include "check/checker.h"

/* Gives the grid its observers, and limits it to one runner if a checker needs that. Call
 * gt_checks_end afterwards, even if this fails. */
gt_status gt_checks_start(gt_checks *checks, const gt_launch *launch, gt_grid *grid,
                          gt_region *const *regions, gt_error *error);
void gt_checks_end(gt_checks *checks);

/* `ending` is the fault that stopped the kernel, if any. `window` holds the buffers' tables of
 * fields. */
gt_status gt_checks_report(gt_checks *checks, const gt_fault *ending, const char *window,
                           gt_report *report, gt_error *error);

/* These make and free only the checkers, of which each runner of a speculative run has its own.
 * For such a runner, `first` hears each event before they do; otherwise it is NULL. Running out of
 * memory shows in the arena. */
void gt_checks_make(gt_checks *checks, const gt_launch *launch, gt_grid *grid,
                    gt_region *const *regions, gt_observer *first);
void gt_checks_free(gt_checks *checks);
