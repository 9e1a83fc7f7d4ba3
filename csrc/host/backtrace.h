/* Records which calls in a library of host code a thread is inside. The client turns such a
 * backtrace into source lines. */
#pragma once

#include "report/report.h"
#include "wrappers/host_services.h"

typedef struct {
    uintptr_t start, end;
} gt_code_range;

/* The code of the library that is being called. */
extern gt_code_range gt_backtrace_library;

/* Call this first. It makes gt_backtrace_take safe in a signal handler. */
void gt_backtrace_prepare(void);

/* `interrupted` is the instruction that a signal stopped, or NULL. Returns whether the thread was
 * in the library, or in the C library on its behalf. */
bool gt_backtrace_take(gt_backtrace *trace, const void *interrupted);

/* Where this thread threw its latest exception. */
extern _Thread_local gt_backtrace gt_backtrace_of_throw;
