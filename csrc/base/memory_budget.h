/* How much more memory this process can touch. Linux grants allocations that it cannot back, and
 * then kills a process, so the system is asked: the machine, and each cgroup that has a limit.
 * What other processes use counts, and nothing is given back. Any thread may ask. */
#ifndef GT_BASE_MEMORY_BUDGET_H
#define GT_BASE_MEMORY_BUDGET_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { GT_MEMORY_BUDGET_GROUPS = 4, GT_MEMORY_BUDGET_PATH = 1024 };

typedef struct {
    char folder[GT_MEMORY_BUDGET_PATH];
    int version;
    uint64_t limit;
} gt_memory_budget_group;

typedef struct {
    const char *root;   /* of /proc and /sys */
    uint64_t own_limit; /* on this process's private pages; or 0 */
    uint64_t total;     /* the least of all the limits */
    gt_memory_budget_group groups[GT_MEMORY_BUDGET_GROUPS];
    unsigned group_count;
    _Atomic int64_t credit;       /* bytes that may be taken without a look */
    _Atomic int64_t next_reading; /* in nanoseconds */
} gt_memory_budget;

/* `root` is "" but in a test, and is borrowed. A limit that cannot be read is none. */
void gt_memory_budget_open(gt_memory_budget *budget, const char *root, uint64_t own_limit);

/* Whether so many more bytes can be touched, with a reserve left over. Mostly a subtraction. */
bool gt_memory_budget_take(gt_memory_budget *budget, uint64_t size);

/* Whether the reserve is still whole: for work that touches new pages as it goes. Mostly a look at
 * a coarse clock. */
bool gt_memory_budget_has_reserve(gt_memory_budget *budget);

#endif
