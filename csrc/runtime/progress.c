/* Runs queued work in the background, since the host may be waiting for it by its own means: on a
 * flag in pinned memory, or for a callback. One thread is always idle, because work may block. */
#include "base/clock.h"
#include "runtime/queue.h"
#include "runtime/races/stream_races.h"
#include "runtime/runtime.h"

#include <sys/param.h>

/* How long the host must be quiet. Each time that it has been, the wait is halved. */
static const double FIRST_DELAY = 0.02, LEAST_DELAY = 0.0005;
static const double SECONDS_UNTIL_STALLED = 1;

static struct {
    gt_event_count wakeup;
    unsigned idle_threads;
    double delay, start;  /* `start` is 0 while the threads may run work */
    double latest_change; /* when work was queued or run */
} pool;

static void keep_a_thread_idle(void);

static void run_unawaited(gt_work *work) {
    pool.delay = pool.start ? MAX(pool.delay / 2, LEAST_DELAY) : pool.delay;
    pool.start = 0;
    keep_a_thread_idle();
    gt_queue_run(work);
}

static void run_work_in_background(void) {
    for (;;) {
        double left = pool.start - gt_clock_now();
        gt_work *work = left > 0 ? NULL : gt_queue_next_unawaited();
        if (!work && gt_clock_now() < pool.latest_change + SECONDS_UNTIL_STALLED) {
            gt_call_thread_wait_on(&pool.wakeup, left > 0 ? left : pool.delay);
            continue;
        }
        pool.idle_threads--; /* a finding ends the thread */
        if (work)
            run_unawaited(work);
        else
            gt_stream_races_check_stalled();
        pool.latest_change = gt_clock_now();
        pool.idle_threads++;
    }
}

static void keep_a_thread_idle(void) {
    if (!pool.idle_threads) {
        gt_call_context_stop_on_error(
            gt_call_thread_start_helper(run_work_in_background, gt_call_context.error));
        pool.idle_threads++;
    }
}

void gt_progress_postpone(void) {
    pool.delay = pool.delay ? pool.delay : FIRST_DELAY;
    pool.latest_change = gt_clock_now();
    pool.start = pool.latest_change + pool.delay;
    keep_a_thread_idle();
}

void gt_progress_hurry(void) {
    if (pool.start)
        gt_event_count_notify(&pool.wakeup, 1);
    pool.start = 0;
}

void gt_progress_reset(void) {
    pool.delay = FIRST_DELAY;
}
