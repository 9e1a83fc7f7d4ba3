/* An observer that saves what a run changes in global memory and on the device's heap, so that the
 * launch can run again from the same state. It leaves out the launch's outputs, the console and
 * the backend's other memory, which the caller resets. Several runners may share it.
 *
 * Start with gt_undo_log_start, and end with gt_undo_log_free. It must not be moved. */
#pragma once

#include "base/scratch.h"
#include "sim/exec/machine.h"

typedef struct {
    gt_observer observer;
    gt_address_space *memory;
    size_t next_granule; /* the address space's, so that malloc gives the same addresses again */
    gt_scratch scratch;  /* for the copies */
    atomic_bool has_failed;
    pthread_mutex_t lock;
    gt_arena arena;
    GT_LIST(struct gt_saved_region *) regions;
    atomic_bool has_shared_with_host; /* by a volatile or atomic access to host memory */
    atomic_bool has_written_to_host;
} gt_undo_log;

void gt_undo_log_start(gt_undo_log *log, gt_address_space *memory);
void gt_undo_log_free(gt_undo_log *log);

/* Puts back the state from before the run. */
gt_status gt_undo_log_undo(gt_undo_log *log, gt_error *error);

/* Call this after writing to a region while a logged run is paused, so that undoing keeps the new
 * bytes. It does nothing at other times. */
void gt_undo_log_keep(gt_region *region, uint64_t offset, uint64_t size);

/* An observer for the unchecked run that replaces the one that was undone, if it may write to other
 * places than that did. */
gt_observer *gt_undo_log_resume(gt_undo_log *log);

/* For after that unchecked run. It restores what only the checked one could compute: which bits are
 * unset, and the variables that only the -G build has. If the two runs `may_differ` in which thread
 * got which slot, then a word to which they gave different values counts as set. */
gt_status gt_undo_log_redo_checked_state(gt_undo_log *log, bool may_differ, gt_error *error);
