/* Finds races between pieces of work, and between work and the host. The queue says when work runs
 * and when the host's clock moves, and check/streams/history.h compares the accesses.
 *
 * Work that the host waits for is recorded only if something else is unordered with it. So most
 * programs with one stream record only the copies and memsets that return early.
 *
 * Callers hold gt_call_thread_lock. A race ends the call. */
#pragma once

#include "check/streams/history.h"
#include "runtime/queue.h"
#include "sim/observer.h"

/* For the queue */

/* Checks the accesses that have been made so far. Call it before the host's clock moves, and before
 * work gets a ticket. */
void gt_stream_races_flush(void);
void gt_stream_races_note_queued(const gt_work *work);
/* Once all of the host's threads know that all work has finished, nothing can race with what has
 * been recorded. Call it after a clock has moved. */
void gt_stream_races_forget_if_known(void);
/* Whether we see each way in which host code could signal or wait; see builder/host/access_hooks.h.
 */
bool gt_stream_races_sees_all_code(void);

/* No work is left to run, though the host may not know that. */
void gt_stream_races_note_empty_queue(void);

/* These go around the running of work, on its thread. gt_stream_races_report must follow. */
void gt_stream_races_start(const gt_work *work);
void gt_stream_races_end(bool has_finished);
void gt_stream_races_report(void);

/* The host has long made no CUDA call. A race may be why, as when it spins on a plain read. */
void gt_stream_races_check_stalled(void);

/* Whether work that has not run could race with what has. */
bool gt_stream_races_is_unordered(const gt_work *work);
/* At the end of a call. The first reports what is left, unless a race has been reported. */
void gt_stream_races_finish(void);
bool gt_stream_races_has_reported(void);
void gt_stream_races_reset(void);

/* For the work that the calling thread is running. They do nothing unless it is being recorded. */

/* The observer for a kernel's checked run, or NULL. */
gt_observer *gt_stream_races_observer(void);
/* Notes the kernel's uses of freed memory, which no observer sees. */
void gt_stream_races_note_faults(const gt_report *report);
void gt_stream_races_note_transfer(const gputest_transfer *transfer);
/* An allocation or a free in stream order counts as a write of the whole block. */
void gt_stream_races_note_allocation(uint64_t address, uint64_t size, bool is_free);

/* For host_accesses.c */

/* The calling thread is about to write a flag that a running kernel may be waiting for. */
void gt_stream_races_note_signal(void);
/* This instruction's plain read has given a compare-and-swap its first guess. */
void gt_stream_races_note_guess(uintptr_t instruction);

/* The callback that the calling thread is running, or `{0}`. */
typedef struct {
    gt_footprint *footprint;
    uintptr_t stack; /* its frames lie below this address */
} gt_running_callback;

extern _Thread_local gt_running_callback gt_stream_races_callback;

/* The callback may be about to wait for the host's threads, or to signal to them, or both. This
 * takes the lock itself. */
void gt_stream_races_note_callback_sync(bool waits, bool signals);

/* race_findings.c */

typedef enum {
    GT_AGENT_HOST,
    GT_AGENT_KERNEL,
    GT_AGENT_CALLBACK,
    GT_AGENT_COPY,
    GT_AGENT_MEMSET,
    GT_AGENT_ALLOCATION,
    GT_AGENT_FREE,
} gt_agent_role;

/* The `data` of each agent. The host's is zero. */
typedef struct {
    gt_agent_role role;
    gt_work_origin origin;
    gt_backtrace backtrace;
} gt_agent_description;

/* Adds the finding, in place of any bugs in the report, which may be its effects. */
void gt_race_findings_add(const gt_stream_race *race);
