#include "base/memory_budget.h"

#include "base/scratch.h"

#include <malloc.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    SMALLEST_RESERVE = 64 << 20,
    RESERVED_PART = 32, /* of the total */
    LARGEST_CREDIT = 16 << 20,
    BYTES_A_NANOSECOND = 32, /* above what all cores together can fault in */
};

static const uint64_t UNKNOWN = INT64_MAX;

/* Indexed by cgroup version. The last two fields count the page cache, which can be reclaimed. */
static const struct {
    const char *limit, *usage, *active, *inactive;
} names[] = {
    [1] = {"/memory.limit_in_bytes", "/memory.usage_in_bytes", "\ntotal_active_file ",
           "\ntotal_inactive_file "},
    [2] = {"/memory.max", "/memory.current", "\nactive_file ", "\ninactive_file "},
};

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t excess(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

static uint64_t physical_memory(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static void add_group(void *context, const char *folder, int version) {
    gt_memory_budget *budget = context;
    char text[GT_CGROUP_LONGEST_FILE];
    gt_memory_budget_group group = {
        .version = version,
        .limit = gt_cgroup_number_after(gt_cgroup_read(folder, names[version].limit, text), "\n",
                                        UNKNOWN)};
    snprintf(group.folder, sizeof group.folder, "%s", folder);
    budget->total = least(budget->total, group.limit);
    if (group.limit < physical_memory() && budget->group_count < GT_MEMORY_BUDGET_GROUPS)
        budget->groups[budget->group_count++] = group;
}

void gt_memory_budget_open(gt_memory_budget *budget, const char *root, uint64_t own_limit) {
    *budget = (gt_memory_budget){
        root, own_limit, .total = least(own_limit ? own_limit : UNKNOWN, physical_memory())};
    gt_cgroup_visit(root, "memory", add_group, budget);
}

static uint64_t left_in_group(const gt_memory_budget_group *group) {
    char text[GT_CGROUP_LONGEST_FILE];
    uint64_t used = gt_cgroup_number_after(
        gt_cgroup_read(group->folder, names[group->version].usage, text), "\n", 0);
    gt_cgroup_read(group->folder, "/memory.stat", text);
    used = excess(used, gt_cgroup_number_after(text, names[group->version].active, 0));
    return excess(group->limit,
                  excess(used, gt_cgroup_number_after(text, names[group->version].inactive, 0)));
}

/* The bytes that are free beyond the reserve. No reserve is kept under `own_limit`. */
static uint64_t read_available(const gt_memory_budget *budget) {
    char text[GT_CGROUP_LONGEST_FILE];
    gt_cgroup_read(budget->root, "/proc/meminfo", text);
    uint64_t left = 1024 * (gt_cgroup_number_after(text, "\nMemAvailable:", UNKNOWN >> 11) +
                            gt_cgroup_number_after(text, "\nSwapFree:", 0));
    for (unsigned i = 0; i < budget->group_count; i++)
        left = least(left, left_in_group(&budget->groups[i]));
    left = excess(left, SMALLEST_RESERVE + excess(budget->total / RESERVED_PART, SMALLEST_RESERVE));
    if (!budget->own_limit)
        return left;
    gt_cgroup_read(budget->root, "/proc/self/status", text);
    return least(left,
                 excess(budget->own_limit, 1024 * gt_cgroup_number_after(text, "\nRssAnon:", 0)));
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The allocators may be holding on to pages that were freed. */
static bool renew(gt_memory_budget *budget, uint64_t size) {
    uint64_t left = read_available(budget);
    if (left <= size && gt_scratch_trim())
        left = read_available(budget);
#ifdef __GLIBC__
    if (left <= size && malloc_trim(0))
        left = read_available(budget);
#endif
    uint64_t spare = excess(left, size);
    budget->credit = (int64_t)least(spare, LARGEST_CREDIT);
    budget->next_reading = spare ? now() + (int64_t)(spare / BYTES_A_NANOSECOND) + 1 : 0;
    return spare;
}

bool gt_memory_budget_take(gt_memory_budget *budget, uint64_t size) {
    bool is_covered =
        size <= LARGEST_CREDIT && atomic_fetch_sub(&budget->credit, (int64_t)size) >= (int64_t)size;
    return is_covered || renew(budget, size);
}

bool gt_memory_budget_has_reserve(gt_memory_budget *budget) {
    return now() < atomic_load_explicit(&budget->next_reading, memory_order_relaxed) ||
           renew(budget, 0);
}
