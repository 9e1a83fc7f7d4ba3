/* The process's pool of helper threads. They start on first use, sleep when idle, and are started
 * afresh in a forked child. */
#pragma once

enum { GT_PARALLEL_MAX = 16 };

/* `thread` is 0 on the calling thread, and differs among the calls of one run. */
typedef void (*gt_parallel_task)(void *context, unsigned thread);

/* The cores that this process may use, from 1 to GT_PARALLEL_MAX. */
unsigned gt_parallel_cores(void);

/* Runs `task` on the calling thread and on up to `threads - 1` helpers, and returns when all have
 * finished. Helpers may be busy or late, so any one call must be able to do all the work: claim it
 * piece by piece from a shared counter. */
void gt_parallel_run(unsigned threads, gt_parallel_task task, void *context);
