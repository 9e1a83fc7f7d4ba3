/* Runs the user's host code on a thread of its own, so that the worker outlives what it does.
 *
 * Code that exits, crashes or is found at fault is abandoned: its thread ends where it stands, with
 * nothing unwound. A process runs one job at a time. */
#ifndef GT_HOST_CALL_THREAD_H
#define GT_HOST_CALL_THREAD_H

#include "base/error.h"
#include "host/backtrace.h"

typedef enum {
    GT_ENDING_RETURNED,
    GT_ENDING_STOPPED, /* by gt_call_thread_stop */
    GT_ENDING_EXITED,  /* with status `number` */
    GT_ENDING_ABORTED,
    GT_ENDING_ASSERTED, /* `text` is the expression */
    GT_ENDING_SIGNAL,   /* `number`, at `address` or UINTPTR_MAX */
    GT_ENDING_TIMEOUT,
} gt_ending_kind;

typedef struct {
    gt_ending_kind kind;
    int number;
    uintptr_t address;
    bool is_write;
    /* No lock can be held, and no thread of the job's is left. A wild write may still have done
     * harm. */
    bool is_clean;
    gt_backtrace backtrace;
    char text[512];
} gt_ending;

/* `deadline` is by gt_clock_now, or 0. */
gt_status gt_call_thread_run(void (*job)(void *), void *context, double deadline, gt_ending *ending,
                             gt_error *error);

/* Abandons the job, from any of its threads. */
_Noreturn void gt_call_thread_stop(void);

/* Keeps the job's threads apart. It is recursive, and abandoning the job releases it. */
void gt_call_thread_lock(void);
void gt_call_thread_unlock(void);

/* While this is set, the job is trusted to notice the deadline itself, and has longer. */
void gt_call_thread_defer_deadline(bool is_deferred);

#endif
