#include "host/allocations.h"

#include <malloc.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { REMEMBERED = 256, MOST_LEAKS = 8 };

static struct {
    void *tree;
    LIST_HEAD(, gt_host_allocation) all; /* the newest first */
    gt_host_allocation *freed[REMEMBERED];
    size_t freed_count;
} allocations;

/* Entries that overlap are equal. */
static int compare(const void *left, const void *right) {
    const gt_host_allocation *a = left, *b = right;
    return (a->start >= b->start + b->size) - (a->start + a->size <= b->start);
}

static gt_host_allocation *find_overlap(uintptr_t start, size_t size) {
    gt_host_allocation **found =
        tfind(&(gt_host_allocation){.start = start, .size = size}, &allocations.tree, compare);
    return found ? *found : NULL;
}

static void unlink_entry(gt_host_allocation *entry) {
    tdelete(entry, &allocations.tree, compare);
    LIST_REMOVE(entry, link);
}

void gt_allocations_add(void *start, size_t size, gputest_memory kind) {
    if (!size)
        return;
    for (gt_host_allocation *stale; (stale = find_overlap((uintptr_t)start, size)); free(stale))
        unlink_entry(stale);
    bool is_heap = kind == GPUTEST_MEMORY_HOST;
    gt_host_allocation *entry = malloc(sizeof *entry + (is_heap ? 0 : sizeof(gt_backtrace)));
    if (!entry)
        return;
    *entry = (gt_host_allocation){(uintptr_t)start,
                                  size,
                                  kind,
                                  .owner = gt_call_context.library,
                                  .call_number = gt_call_context.number,
                                  gt_call_context.launch->host.objects.leak_tag};
    if (!tsearch(entry, &allocations.tree, compare)) {
        free(entry);
        return;
    }
    if (is_heap)
        entry->usable = malloc_usable_size(start);
    else
        gt_backtrace_take(entry->backtrace, NULL);
    LIST_INSERT_HEAD(&allocations.all, entry, link);
}

void gt_allocations_remove(gt_host_allocation *entry) {
    unlink_entry(entry);
    if (entry->kind != GPUTEST_MEMORY_HOST) {
        gt_host_allocation **place = &allocations.freed[allocations.freed_count++ % REMEMBERED],
                           *oldest = *place;
        gt_backtrace_take(entry->backtrace, NULL);
        entry->is_freed = true;
        entry->owner = gt_call_context.library;
        *place = entry;
        entry = oldest;
    }
    free(entry);
}

const gt_host_allocation *gt_allocations_newest(void) {
    return LIST_FIRST(&allocations.all);
}

gt_host_allocation *gt_allocations_find(uintptr_t address) {
    return find_overlap(address, 1);
}

const gt_host_allocation *gt_allocations_find_freed(uintptr_t address) {
    for (size_t age = 1; age <= REMEMBERED && age <= allocations.freed_count; age++) {
        const gt_host_allocation *entry =
            allocations.freed[(allocations.freed_count - age) % REMEMBERED];
        if (address - entry->start < entry->size)
            return entry;
    }
    return NULL;
}

/* Blocks from malloc are forgotten but not freed, because other libraries may still use them. */
void gt_allocations_reclaim(bool only_this_call) {
    for (gt_host_allocation *entry = LIST_FIRST(&allocations.all), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        bool is_heap = entry->kind == GPUTEST_MEMORY_HOST;
        if (entry->owner != gt_call_context.library ||
            (only_this_call && (is_heap || entry->call_number != gt_call_context.number)))
            continue;
        if (!is_heap)
            gt_call_context.backend->host->reclaim(gt_call_context.backend, entry->start,
                                                   entry->kind == GPUTEST_MEMORY_PINNED);
        gt_allocations_remove(entry);
    }
    for (size_t i = 0; !only_this_call && i < REMEMBERED; i++)
        if (allocations.freed[i] && allocations.freed[i]->owner == gt_call_context.library)
            allocations.freed[i]->owner = NULL;
}

static bool is_same_place(const gt_backtrace *a, const gt_backtrace *b) {
    return a->count == b->count &&
           memcmp(a->offsets, b->offsets, a->count * sizeof *a->offsets) == 0;
}

/* Adds one finding for each call site. Sites beyond the limit are counted with the last one. */
void gt_allocations_report_leaks(void) {
    uint64_t tag = gt_call_context.launch->host.objects.leak_tag;
    gt_finding *leaks[MOST_LEAKS];
    size_t count = 0;
    for (gt_host_allocation *entry = LIST_FIRST(&allocations.all); entry;
         entry = LIST_NEXT(entry, link)) {
        if (entry->owner != gt_call_context.library || entry->kind == GPUTEST_MEMORY_HOST ||
            (tag && entry->leak_tag != tag))
            continue;
        size_t i = 0;
        while (i < count && i + 1 < MOST_LEAKS &&
               !is_same_place(&leaks[i]->backtrace, entry->backtrace))
            i++;
        if (i == count) {
            leaks[count++] = gt_call_context_add(GT_CAUSE_LEAK, "");
            leaks[i]->backtrace = *entry->backtrace;
        }
        leaks[i]->count++;
        leaks[i]->byte_count += entry->size;
    }
}
