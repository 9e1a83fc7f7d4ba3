#include "worker/channel.h"

#include "base/clock.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ROUNDS_BEFORE_YIELDING = 1024, ROUNDS_PER_CLOCK_READING = 64 };

void gt_bell_ring(gt_bell *bell) {
    atomic_fetch_add(&bell->rings, 1);
    if (atomic_load(&bell->has_sleeper))
        syscall(SYS_futex, &bell->rings, FUTEX_WAKE, 1, NULL, NULL, 0);
}

void gt_channel_pause(unsigned round) {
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
        gt_channel_pause(round);
    }
    return true;
}

bool gt_bell_sleep(gt_bell *bell, unsigned heard, double seconds) {
    struct timespec limit = {(time_t)seconds, (long)((seconds - (double)(time_t)seconds) * 1e9)};
    atomic_store(&bell->has_sleeper, true);
    if (atomic_load(&bell->rings) == heard)
        syscall(SYS_futex, &bell->rings, FUTEX_WAIT, heard, seconds > 0 ? &limit : NULL, NULL, 0);
    atomic_store(&bell->has_sleeper, false);
    return atomic_load(&bell->rings) != heard;
}

bool gt_channel_has_turn(gt_channel *channel, uint64_t piece, bool is_sender) {
    return atomic_load(&channel->turns[piece % GT_RING_SLOTS].count) ==
           2 * (piece / GT_RING_SLOTS) + !is_sender;
}

void gt_channel_end_turn(gt_channel *channel, uint64_t piece) {
    atomic_fetch_add(&channel->turns[piece % GT_RING_SLOTS].count, 1);
}
