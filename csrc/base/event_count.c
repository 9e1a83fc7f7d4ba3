#include "base/event_count.h"

#include "base/clock.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ROUNDS_BEFORE_YIELDING = 1024, ROUNDS_PER_CLOCK_READING = 64 };

void gt_event_count_notify(gt_event_count *event_count, unsigned sleepers) {
    atomic_fetch_add(&event_count->count, 1);
    if (sleepers && atomic_load(&event_count->sleepers))
        syscall(SYS_futex, &event_count->count, FUTEX_WAKE, sleepers, NULL, NULL, 0);
}

void gt_event_count_pause(unsigned round) {
    if (round >= ROUNDS_BEFORE_YIELDING)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* If so, spinning only takes time from the thread that it waits for. */
static bool has_one_processor(void) {
    static atomic_int count;
    cpu_set_t allowed;
    if (!count)
        count =
            sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
    return count == 1;
}

bool gt_event_count_spin(gt_event_count *event_count, unsigned seen, double seconds) {
    if (has_one_processor())
        return atomic_load(&event_count->count) != seen;
    double deadline = gt_clock_now() + seconds;
    for (unsigned round = 1; atomic_load(&event_count->count) == seen; round++) {
        if (round % ROUNDS_PER_CLOCK_READING == 0 && gt_clock_now() > deadline)
            return false;
        gt_event_count_pause(round);
    }
    return true;
}

bool gt_event_count_sleep(gt_event_count *event_count, unsigned seen, double seconds) {
    struct timespec limit = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    atomic_fetch_add(&event_count->sleepers, 1);
    if (atomic_load(&event_count->count) == seen)
        syscall(SYS_futex, &event_count->count, FUTEX_WAIT, seen, seconds > 0 ? &limit : NULL, NULL,
                0);
    atomic_fetch_sub(&event_count->sleepers, 1);
    return atomic_load(&event_count->count) != seen;
}

void gt_event_count_wait(gt_event_count *event_count, unsigned seen, double seconds) {
    if (!gt_event_count_spin(event_count, seen, seconds))
        while (!gt_event_count_sleep(event_count, seen, 0))
            continue;
}
