/* The process's pool of helper threads. They start on first use, sleep when idle, and are started
 * afresh in a forked child. */
#pragma once

#include <stdint.h>

enum { GT_PARALLEL_MAX = 512 };

/* `thread` is 0 on the calling thread, and differs among the calls of one run. */
typedef void (*gt_parallel_task)(void *context, unsigned thread);

/* The cores that this process may use, by its affinity mask and its cgroups' CPU quotas. That is
 * from 1 to GT_PARALLEL_MAX. */
unsigned gt_parallel_cores(void);

/* Runs `task` on the calling thread and on up to `threads - 1` helpers, and returns when all have
 * finished. Helpers may be busy or late, so any one call must be able to do all the work: claim it
 * piece by piece from a shared counter. */
void gt_parallel_run(unsigned threads, gt_parallel_task task, void *context);

/* Sets how many threads the functions below may use, which at first is one. */
void gt_parallel_allow(unsigned threads);

typedef void (*gt_parallel_range_task)(void *context, uint64_t first, uint64_t end);

/* Runs `task` on consecutive ranges of `step` numbers, which together are those below `count`. A
 * range should be worth waking a thread for. */
void gt_parallel_for(uint64_t count, uint64_t step, gt_parallel_range_task task, void *context);

/* Fills memory, which is aligned for a word, with copies of one. If its pages are new, they are
 * most of the cost. */
void gt_parallel_fill(void *bytes, uint64_t size, uint32_t word);
