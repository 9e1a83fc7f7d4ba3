#include "base/event_count.h"

#include "base/clock.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ROUNDS_BEFORE_YIELDING = 1024, ROUNDS_PER_CLOCK_READING = 64 };

void gt_bell_ring(gt_bell *bell, unsigned sleepers) {
    atomic_fetch_add(&bell->rings, 1);
    if (sleepers && atomic_load(&bell->sleepers))
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE, sleepers, NULL, NULL, 0);
}

void gt_bell_pause(unsigned round) {
    if (round >= ROUNDS_BEFORE_YIELDING)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

bool gt_bell_spin(gt_bell *bell, unsigned heard, double seconds) {
    double deadline = gt_clock_now() + seconds;
    for (unsigned round = 1; atomic_load(&bell->rings) == heard; round++) {
        if (round % ROUNDS_PER_CLOCK_READING == 0 && gt_clock_now() > deadline)
            return false;
        gt_bell_pause(round);
    }
    return true;
}

bool gt_bell_sleep(gt_bell *bell, unsigned heard, double seconds) {
    struct timespec limit = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    atomic_fetch_add(&bell->sleepers, 1);
    if (atomic_load(&bell->rings) == heard)
        syscall(SYS_futex, &bell->rings, FUTEX_WAIT, heard, seconds > 0 ? &limit : NULL, NULL, 0);
    atomic_fetch_sub(&bell->sleepers, 1);
    return atomic_load(&bell->rings) != heard;
}

void gt_bell_wait(gt_bell *bell, unsigned heard, double seconds) {
    if (!gt_bell_spin(bell, heard, seconds))
        while (!gt_bell_sleep(bell, heard, 0))
            continue;
}
