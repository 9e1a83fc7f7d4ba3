/* A count that threads wait on, first by spinning and then asleep. Start from `{0}`. It may lie in
 * memory that processes share. */
#ifndef GT_BASE_EVENT_COUNT_H
#define GT_BASE_EVENT_COUNT_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

typedef struct {
    alignas(64) atomic_uint rings;
    atomic_uint sleepers;
} gt_bell;

/* Wakes at most `sleepers` threads. All that spin hear it. */
void gt_bell_ring(gt_bell *bell, unsigned sleepers);

/* Whether the count has moved on from `heard`. These spin, or sleep, for at most `seconds`; a sleep
 * of 0 seconds has no limit. */
bool gt_bell_spin(gt_bell *bell, unsigned heard, double seconds);
bool gt_bell_sleep(gt_bell *bell, unsigned heard, double seconds);

/* Spins for that long, and then sleeps until the count has moved on. */
void gt_bell_wait(gt_bell *bell, unsigned heard, double seconds);

/* One round of a waiting loop. After many, it starts to let other threads run. */
void gt_bell_pause(unsigned round);

#endif
