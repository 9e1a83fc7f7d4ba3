/* Time, for deadlines. */
#pragma once

#include <time.h>

/* Seconds from an arbitrary start. Never goes back. */
static inline double gt_clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
