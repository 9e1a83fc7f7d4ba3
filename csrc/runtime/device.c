#include "runtime/device.h"

#include "base/clock.h"
#include "runtime/races/stream_races.h"
#include "runtime/runtime.h"

#include <math.h>
#include <sys/param.h>

/* A spinning kernel gives way to another after this long, and twice as long each time. So one that
 * would stop spinning by itself gets to do so. */
static const double FIRST_PATIENCE = 0.001, SECONDS_TO_PAUSE = 0.001;
/* A GPU takes this many times longer than the interpreter to read the host's memory. Without that
 * delay, a loop that gives up after so many polls would do so far too soon. */
static const double HOST_POLL_SLOWDOWN = 20, LONGEST_DELAY = 0.005;
/* Once host code has been stopped, a kernel that waits for it would never finish. */
static const double LONGEST_SPIN_AFTER_A_BUG = 0.05;

static struct {
    enum { IDLE, EXECUTING, PAUSED, SPINNING } state; /* a kernel that is SPINNING is paused too */
    atomic_uint claims;                               /* that wait for a pause */
    double first_spin;                                /* of this kernel, or 0 */
    double latest_spin;
} device;

void gt_device_claim(void) {
    while (device.state == EXECUTING) {
        gt_call_thread_stop_if_ended();
        device.claims++;
        gt_call_thread_wait(SECONDS_TO_PAUSE);
        device.claims--;
        if (device.state != EXECUTING)
            gt_call_thread_notify();
    }
}

bool gt_device_can_start(gt_work_kind kind) {
    return device.state == IDLE || (device.state == SPINNING && kind != GT_WORK_KERNEL);
}

void gt_device_reset(void) {
    gt_repeats_forget(&gt_runtime_cpu()->repeats);
    device.state = IDLE;
}

static void pause_for_claims(void) {
    gt_call_thread_notify();
    while (device.claims)
        gt_call_thread_wait(SECONDS_TO_PAUSE);
}

static bool may_continue(bool can_pause) {
    if (can_pause && device.claims) {
        gt_call_thread_reacquire();
        device.state = PAUSED;
        pause_for_claims();
        device.state = EXECUTING;
        gt_call_thread_release();
    }
    return !gt_queue_is_cancelled() && !gt_call_thread_has_ended();
}

static bool has_other_work(void) {
    return gt_queue_has_ready(GT_WORK_CALLBACK) || gt_queue_has_ready(GT_WORK_TRANSFER) ||
           gt_queue_has_ready(GT_WORK_MARKER);
}

/* The host may have seen what a kernel wrote to its memory. So such a kernel is undone only if a
 * thread is blocked, and cannot be in the middle of an exchange with it. */
static gt_spin_outcome spin(bool polls_host, bool has_written_to_host) {
    gt_call_thread_reacquire();
    uint64_t started = gt_queue_started_count();
    device.state = SPINNING;
    if (has_other_work()) {
        gt_progress_hurry();
        gt_call_thread_notify();
        gt_call_thread_wait(SECONDS_TO_PAUSE);
    } else if (polls_host && device.first_spin) {
        gt_call_thread_wait(
            MIN(HOST_POLL_SLOWDOWN * (gt_clock_now() - device.latest_spin), LONGEST_DELAY));
    }
    pause_for_claims();
    double now = device.latest_spin = gt_clock_now();
    device.first_spin = device.first_spin ? device.first_spin : now;
    bool gives_way =
        now > device.first_spin + ldexp(FIRST_PATIENCE, (int)gt_queue_running()->retries) &&
        (!has_written_to_host || gt_queue_has_waiters()) && gt_queue_has_ready(GT_WORK_KERNEL);
    if (now > device.first_spin + LONGEST_SPIN_AFTER_A_BUG)
        gt_queue_end_search();
    gt_spin_outcome outcome = {gt_queue_started_count() != started, gives_way};
    device.state = EXECUTING;
    gt_call_thread_release();
    return outcome;
}

gt_status gt_device_launch(gt_launch *launch, gt_report *report, gt_error *error) {
    static const gt_cpu_host host = {may_continue, spin};
    gt_cpu *cpu = gt_runtime_cpu();
    cpu->host = &host;
    cpu->recorder = gt_stream_races_observer();
    device.state = EXECUTING;
    device.first_spin = 0;
    gt_call_thread_release();
    gt_status status = gt_cpu_launch(&cpu->backend, launch, report, error);
    gt_call_thread_reacquire();
    device.state = IDLE;
    cpu->host = NULL;
    cpu->recorder = NULL;
    gt_call_thread_notify();
    gt_call_thread_stop_if_ended();
    return status;
}
