/* An event count: a counter that one thread increments and others wait on, first by spinning and
 * then asleep on a futex. Start from `{0}`. It may lie in memory that processes share. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    alignas(64) atomic_uint count;
    atomic_uint sleepers;
} gt_event_count;

/* Increments the count, which every spinning thread sees, and wakes at most `sleepers` threads. */
void gt_event_count_notify(gt_event_count *event_count, unsigned sleepers);

/* These spin, or sleep, for at most `seconds`, and return whether the count differs from `seen`. A
 * sleep of 0 seconds has no limit. */
bool gt_event_count_spin(gt_event_count *event_count, unsigned seen, double seconds);
bool gt_event_count_sleep(gt_event_count *event_count, unsigned seen, double seconds);

/* Spins for that long, and then sleeps until the count differs from `seen`. */
void gt_event_count_wait(gt_event_count *event_count, unsigned seen, double seconds);

/* One round of a waiting loop. After many, it starts to let other threads run. */
void gt_event_count_pause(unsigned round);
