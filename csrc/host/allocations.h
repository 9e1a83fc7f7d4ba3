/* The memory that host code has allocated. There is one allocation table in a process, since a
 * pointer may pass from one library to another. Its users hold the guard's lock while a job runs.
 */
#ifndef GT_HOST_ALLOCATIONS_H
#define GT_HOST_ALLOCATIONS_H

#include "host/call_context.h"
#include "wrappers/host_services.h"

typedef struct gt_host_allocation {
    uintptr_t start;
    size_t size;
    size_t usable; /* of a block on the host's heap, which other libraries may free unseen */
    gputest_memory kind;
    bool is_freed;
    const gt_host_library *owner;
    uint64_t call_number;
    struct gt_host_allocation *next, **link;
    gt_backtrace
        backtrace[]; /* of its allocation, or once freed of that; none for the host's heap */
} gt_host_allocation;

/* If memory runs out, it is only left unwatched. */
void gt_allocations_add(void *start, size_t size, gputest_memory kind);
void gt_allocations_remove(gt_host_allocation *entry);

/* The entry that holds an address, or NULL. Only the latest to be freed are remembered. */
gt_host_allocation *gt_allocations_find(uintptr_t address);
const gt_host_allocation *gt_allocations_find_freed(uintptr_t address);

/* Frees what the call's library still holds: all of it, or what it took in this call. */
void gt_allocations_reclaim(bool only_this_call);

/* Adds a notice for each place whose allocations the library still holds. */
void gt_allocations_report_leaks(void);

#endif
