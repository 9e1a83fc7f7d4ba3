/* Runs the user's host code on its own thread, so that the worker survives whatever it does.
 *
 * A job that exits, crashes or has a bug is abandoned: its thread stops at once, and its stack is
 * not unwound. A process runs one job at a time. */
#pragma once

#include "base/error.h"
#include "base/event_count.h"
#include "host/backtrace.h"

#include <pthread.h>

/* A job is stopped by gt_call_thread_stop. It fails if it exits, aborts, crashes or times out. */
typedef enum { GT_ENDING_RETURNED, GT_ENDING_STOPPED, GT_ENDING_FAILED } gt_ending_kind;

typedef struct {
    gt_ending_kind kind;
    gt_finding finding; /* if it failed */
    int signal;         /* for GT_CAUSE_SIGNAL */
    uintptr_t address;  /* that caused the signal, or UINTPTR_MAX */
    bool is_write;
    /* The job holds no lock and has no thread left. A wild write may still have done harm. */
    bool is_clean;
} gt_ending;

/* `deadline` is a time from gt_clock_now, or 0 for none. */
gt_status gt_call_thread_run(void (*job)(void *), void *context, double deadline, gt_ending *ending,
                             gt_error *error);

/* Starts a thread of our own that serves this job and later ones. `serve` is called with the lock,
 * and never returns. Between jobs, such a thread cannot take the lock. */
gt_status gt_call_thread_start_helper(void (*serve)(void), gt_error *error);

/* Whether host code can run beside the calling thread: on a thread that a job has started, or on
 * the job's own if this is a helper. */
bool gt_call_thread_has_others(void);

int gt_call_thread_id(void);
bool gt_call_thread_exists(int id);

/* These abandon the job, from any of its threads. After the second, the worker must be replaced. */
_Noreturn void gt_call_thread_stop(void);
_Noreturn void gt_call_thread_give_up(void);

/* Whether this is the job's own thread, and another has abandoned the job. Under the lock, that
 * thread is not stopped until it calls gt_call_thread_stop_if_ended. */
bool gt_call_thread_has_ended(void);
void gt_call_thread_stop_if_ended(void);

/* A recursive mutex for the job's threads. Abandoning the job releases it. */
void gt_call_thread_lock(void);
void gt_call_thread_unlock(void);

/* These let go of it for a while, however often it has been taken. */
void gt_call_thread_release(void);
void gt_call_thread_reacquire(void);

/* Lets go of it until gt_call_thread_notify is called, or `event` is notified, or the time has
 * passed. */
void gt_call_thread_wait(double seconds);
void gt_call_thread_wait_on(gt_event_count *event, double seconds);
void gt_call_thread_notify(void);

/* While this is set, the job is expected to stop at the deadline by itself, and gets extra time to
 * do so. */
void gt_call_thread_defer_deadline(bool is_deferred);
