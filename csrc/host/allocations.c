#include "host/allocations.h"

#include <malloc.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { REMEMBERED = 256, MOST_LEAKS = 8 };

static struct {
    void *tree;
    gt_entry *all;
    gt_entry *freed[REMEMBERED];
    size_t freed_count;
} ledger;

/* Entries that overlap are equal. */
static int compare(const void *left, const void *right) {
    const gt_entry *a = left, *b = right;
    return (a->start >= b->start + b->size) - (a->start + a->size <= b->start);
}

static gt_entry *find_overlap(uintptr_t start, size_t size) {
    gt_entry **found = tfind(&(gt_entry){.start = start, .size = size}, &ledger.tree, compare);
    return found ? *found : NULL;
}

static void unlink_entry(gt_entry *entry) {
    tdelete(entry, &ledger.tree, compare);
    if ((*entry->link = entry->next))
        entry->next->link = entry->link;
}

void gt_ledger_add(void *start, size_t size, gputest_memory kind) {
    for (gt_entry *stale; size && (stale = find_overlap((uintptr_t)start, size)); free(stale))
        unlink_entry(stale);
    bool is_heap = kind == GPUTEST_MEMORY_HOST;
    gt_entry *entry = size ? malloc(sizeof *entry + (is_heap ? 0 : sizeof(gt_trace))) : NULL;
    if (!entry)
        return;
    *entry = (gt_entry){(uintptr_t)start,
                        size,
                        is_heap ? malloc_usable_size(start) : 0,
                        kind,
                        gt_visit.library,
                        gt_visit.number,
                        ledger.all,
                        &ledger.all};
    if (!tsearch(entry, &ledger.tree, compare)) {
        free(entry);
        return;
    }
    if (!is_heap)
        gt_trace_take(entry->trace, NULL);
    if (entry->next)
        entry->next->link = &entry->next;
    ledger.all = entry;
}

void gt_ledger_remove(gt_entry *entry) {
    unlink_entry(entry);
    if (entry->kind != GPUTEST_MEMORY_HOST) {
        gt_entry **place = &ledger.freed[ledger.freed_count++ % REMEMBERED], *oldest = *place;
        gt_trace_take(entry->trace, NULL);
        entry->owner = gt_visit.library;
        *place = entry;
        entry = oldest;
    }
    free(entry);
}

gt_entry *gt_ledger_find(uintptr_t address) {
    return find_overlap(address, 1);
}

const gt_entry *gt_ledger_find_freed(uintptr_t address) {
    for (size_t age = 1; age <= REMEMBERED && age <= ledger.freed_count; age++) {
        const gt_entry *entry = ledger.freed[(ledger.freed_count - age) % REMEMBERED];
        if (address - entry->start < entry->size)
            return entry;
    }
    return NULL;
}

/* The host's heap is only forgotten: other libraries may hold its blocks. */
void gt_ledger_reclaim(bool only_this_visit) {
    for (gt_entry *entry = ledger.all, *next; entry; entry = next) {
        next = entry->next;
        bool is_heap = entry->kind == GPUTEST_MEMORY_HOST;
        if (entry->owner != gt_visit.library ||
            (only_this_visit && (is_heap || entry->visit != gt_visit.number)))
            continue;
        if (!is_heap)
            gt_visit.backend->host->reclaim(gt_visit.backend, entry->start,
                                            entry->kind == GPUTEST_MEMORY_PINNED);
        gt_ledger_remove(entry);
    }
    for (size_t i = 0; !only_this_visit && i < REMEMBERED; i++)
        if (ledger.freed[i] && ledger.freed[i]->owner == gt_visit.library)
            ledger.freed[i]->owner = NULL;
}

static bool is_same_place(const gt_trace *a, const gt_trace *b) {
    return a->count == b->count &&
           memcmp(a->offsets, b->offsets, a->count * sizeof *a->offsets) == 0;
}

/* Past the limit, places are counted with the last. */
void gt_ledger_report_leaks(void) {
    gt_report *report = gt_visit.report;
    gt_finding *leaks[MOST_LEAKS];
    size_t count = 0;
    for (const gt_entry *entry = ledger.all; entry; entry = entry->next) {
        if (entry->owner != gt_visit.library || entry->kind == GPUTEST_MEMORY_HOST)
            continue;
        size_t i = 0;
        while (i < count && i + 1 < MOST_LEAKS && !is_same_place(&leaks[i]->trace, entry->trace))
            i++;
        if (i == count) {
            leaks[count++] = gt_report_add(report, GT_FINDING_CRASH);
            snprintf(leaks[i]->cause, sizeof leaks[i]->cause, "leak");
            leaks[i]->is_notice = leaks[i]->is_by_host = true;
            leaks[i]->trace = *entry->trace;
        }
        leaks[i]->count++;
        leaks[i]->address += entry->size;
    }
}
