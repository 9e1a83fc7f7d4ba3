/* Tracks the memory that host code has allocated, and owns the entries. The process has one table,
 * since a pointer may pass from one library to another. While host code runs, callers must hold
 * gt_call_thread_lock. */
#pragma once

#include "host/call_context.h"

#include <sys/queue.h>

typedef struct gt_host_allocation {
    uintptr_t start;
    size_t size;
    gputest_memory kind;
    bool is_freed;
    size_t usable; /* malloc_usable_size, to notice that another library has freed it */
    const gt_host_library *owner;
    uint64_t call_number, leak_tag;
    LIST_ENTRY(gt_host_allocation) link;
    gt_backtrace backtrace[]; /* of its allocation or its free; absent for the host's heap */
} gt_host_allocation;

/* If there is no memory for the entry, the allocation is just not tracked. */
void gt_allocations_add(void *start, size_t size, gputest_memory kind);
void gt_allocations_remove(gt_host_allocation *entry);

/* The entry that contains an address, or NULL. Only the most recently freed entries are kept. */
gt_host_allocation *gt_allocations_find(uintptr_t address);
const gt_host_allocation *gt_allocations_find_freed(uintptr_t address);

/* The first of all entries, which `link` connects; or NULL. */
const gt_host_allocation *gt_allocations_newest(void);

/* Frees the current library's remaining allocations: all, or only those made in this call. */
void gt_allocations_reclaim(bool only_this_call);

/* Reports the current library's remaining allocations as leaks: those with the call's leak tag, if
 * it has one. */
void gt_allocations_report_leaks(void);
