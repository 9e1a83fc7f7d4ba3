/* How much more memory this process can touch. Linux grants allocations that it cannot back, and
 * then kills a process, so this module reads what is free on the machine and in each cgroup that
 * has a limit. Other processes' memory therefore counts, and callers need not report what they
 * free. Any thread may call it. */
#pragma once

#include "base/cgroup.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { GT_MEMORY_BUDGET_GROUPS = 4 };

typedef struct {
    char folder[GT_CGROUP_LONGEST_PATH];
    int version;
    uint64_t limit;
} gt_memory_budget_group;

typedef struct {
    const char *root;   /* of /proc and /sys */
    uint64_t own_limit; /* on this process's private pages; or 0 */
    uint64_t total;     /* the least of all the limits */
    gt_memory_budget_group groups[GT_MEMORY_BUDGET_GROUPS];
    unsigned group_count;
    _Atomic int64_t credit;       /* bytes that may be taken before /proc is read again */
    _Atomic int64_t next_reading; /* in nanoseconds */
} gt_memory_budget;

/* `root` is borrowed, and is "" except in tests. A limit that cannot be read is ignored. */
void gt_memory_budget_open(gt_memory_budget *budget, const char *root, uint64_t own_limit);

/* Whether `size` more bytes can be touched, with a reserve left over. Most calls only subtract. */
bool gt_memory_budget_take(gt_memory_budget *budget, uint64_t size);

/* Whether the reserve is still free. It is for work that touches new pages as it goes. Most calls
 * only read a coarse clock. */
bool gt_memory_budget_has_reserve(gt_memory_budget *budget);
