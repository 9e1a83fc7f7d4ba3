#include "base/memory_budget.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    LONGEST_FILE = 8192,
    SMALLEST_RESERVE = 64 << 20,
    RESERVED_PART = 32, /* of the total */
    LARGEST_CREDIT = 16 << 20,
    BYTES_A_NANOSECOND = 32, /* above what all cores together can fault in */
};

static const uint64_t UNKNOWN = INT64_MAX;

/* Indexed by cgroup version. The last two fields count the page cache, which can be reclaimed. */
static const struct {
    const char *mount, *limit, *usage, *active, *inactive;
} names[] = {
    [1] = {"/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes",
           "\ntotal_active_file ", "\ntotal_inactive_file "},
    [2] = {"/sys/fs/cgroup", "/memory.max", "/memory.current", "\nactive_file ",
           "\ninactive_file "},
};

static uint64_t least(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static uint64_t excess(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}

/* Allocates nothing. The text is a newline, followed by the file if it can be read. */
static char *read_file(const char *folder, const char *name, char text[LONGEST_FILE]) {
    snprintf(text, LONGEST_FILE, "%s%s", folder, name);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, text + 1, LONGEST_FILE - 2);
    if (file >= 0)
        close(file);
    text[0] = '\n';
    text[size > 0 ? size + 1 : 1] = '\0';
    return text;
}

static uint64_t number_after(const char *text, const char *label, uint64_t otherwise) {
    const char *found = strstr(text, label);
    char *end = NULL;
    uint64_t number = found ? strtoull(found += strlen(label), &end, 10) : 0;
    return end == found ? otherwise : least(number, UNKNOWN);
}

/* A container may see its own group at the mount, and not at its path. */
static void add_groups(gt_memory_budget *budget, int version, const char *path, uint64_t physical) {
    gt_memory_budget_group group = {.version = version};
    char text[LONGEST_FILE];
    size_t mount = strlen(budget->root) + strlen(names[version].mount);
    int size = (int)strcspn(path, "\n");
    snprintf(group.folder, sizeof group.folder, "%s%s%.*s", budget->root, names[version].mount,
             size > 1 ? size : 0, path);
    for (char *end = strchr(group.folder, '\0'); end && end >= group.folder + mount;
         end = strrchr(group.folder, '/')) {
        *end = '\0';
        group.limit =
            number_after(read_file(group.folder, names[version].limit, text), "\n", UNKNOWN);
        budget->total = least(budget->total, group.limit);
        if (group.limit < physical && budget->group_count < GT_MEMORY_BUDGET_GROUPS)
            budget->groups[budget->group_count++] = group;
    }
}

/* line = number ":" controllers ":" path, with no controllers for version 2 */
void gt_memory_budget_open(gt_memory_budget *budget, const char *root, uint64_t own_limit) {
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    *budget = (gt_memory_budget){root, own_limit,
                                 .total = own_limit ? least(own_limit, physical) : physical};
    char text[LONGEST_FILE];
    const char *first = strstr(read_file(root, "/proc/self/cgroup", text), ":memory:/");
    const char *second = strstr(text, "\n0::/");
    if (first || second)
        add_groups(budget, first ? 1 : 2, strchr(first ? first : second, '/'), physical);
}

static uint64_t left_in_group(const gt_memory_budget_group *group) {
    char text[LONGEST_FILE];
    uint64_t used =
        number_after(read_file(group->folder, names[group->version].usage, text), "\n", 0);
    read_file(group->folder, "/memory.stat", text);
    used = excess(used, number_after(text, names[group->version].active, 0));
    return excess(group->limit,
                  excess(used, number_after(text, names[group->version].inactive, 0)));
}

/* The bytes that are free beyond the reserve. No reserve is kept under `own_limit`. */
static uint64_t read_available(const gt_memory_budget *budget) {
    char text[LONGEST_FILE];
    read_file(budget->root, "/proc/meminfo", text);
    uint64_t left = 1024 * (number_after(text, "\nMemAvailable:", UNKNOWN >> 11) +
                            number_after(text, "\nSwapFree:", 0));
    for (unsigned i = 0; i < budget->group_count; i++)
        left = least(left, left_in_group(&budget->groups[i]));
    left = excess(left, SMALLEST_RESERVE + excess(budget->total / RESERVED_PART, SMALLEST_RESERVE));
    if (!budget->own_limit)
        return left;
    read_file(budget->root, "/proc/self/status", text);
    return least(left, excess(budget->own_limit, 1024 * number_after(text, "\nRssAnon:", 0)));
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* The allocator may be holding on to pages that were freed. */
static bool renew(gt_memory_budget *budget, uint64_t size) {
    uint64_t left = read_available(budget);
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
