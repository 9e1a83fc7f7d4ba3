#include "check/findings.h"

#include "check/buffers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct gt_sighting {
    gt_finding earliest; /* as one warp saw it */
    uint64_t rank, sequence;
    uint64_t region;     /* its address, since it may be freed */
    int64_t first, last; /* over all of them, from the same start as `earliest` */
    uint64_t count;
    bool has_write; /* in the earliest block */
} sighting;

void gt_findings_start(gt_findings *findings, const gt_launch *launch) {
    *findings = (gt_findings){launch, PTHREAD_MUTEX_INITIALIZER, .arena = {0}};
}

void gt_findings_free(gt_findings *findings) {
    gt_arena_free(&findings->arena);
}

static void describe_memory(const gt_findings *findings, const gt_fault *fault,
                            gt_finding *finding) {
    static const char *const spaces[] = {
        [GT_REGION_BUFFER] = "array",      [GT_REGION_VARIABLE] = "global",
        [GT_REGION_CONSTANT] = "constant", [GT_REGION_HEAP] = "heap",
        [GT_REGION_SHARED] = "shared",     [GT_REGION_SYSTEM] = "array"};
    const gt_region *region = fault->region;
    finding->buffer =
        region ? gt_buffers_blame(findings->launch, region, fault->first) : GT_NO_BUFFER;
    int64_t start = finding->buffer == GT_NO_BUFFER
                        ? 0
                        : (int64_t)gt_buffers_start(&findings->launch->buffers[finding->buffer]);
    finding->first = fault->first - start;
    finding->last = fault->last - start;
    finding->is_read = !fault->is_write;
    finding->size = region ? region->size : 0;
    snprintf(finding->space, sizeof finding->space, "%s", region ? spaces[region->kind] : "local");
    snprintf(finding->symbol, sizeof finding->symbol, "%s",
             region && region->symbol ? region->symbol : "");
}

static unsigned line_of(const gt_fault *fault) {
    return fault->line ? fault->line : fault->site.place ? fault->site.place->line : 0;
}

static const char *file_of(const gt_fault *fault) {
    return fault->site.place ? fault->site.place->file->name : "";
}

static bool is_about_memory(gt_finding_kind kind) {
    return kind == GT_FINDING_OUT_OF_BOUNDS || kind == GT_FINDING_CONST_WRITE;
}

static gt_finding describe(const gt_findings *findings, gt_finding_kind kind,
                           const gt_fault *fault) {
    gt_finding finding = {kind, GT_NO_BUFFER, .count = fault->count, .line = line_of(fault)};
    memcpy(finding.block, fault->site.block, sizeof finding.block);
    memcpy(finding.thread, fault->site.thread, sizeof finding.thread);
    snprintf(finding.file, sizeof finding.file, "%s", file_of(fault));
    snprintf(finding.detail, sizeof finding.detail, "%s", fault->detail);
    finding.is_assertion = fault->kind == GT_FAULT_ASSERT;
    if (is_about_memory(kind) && fault->kind != GT_FAULT_STACK)
        describe_memory(findings, fault, &finding);
    return finding;
}

static bool is_same(const sighting *s, const gt_finding *finding, uint64_t region) {
    const gt_finding *known = &s->earliest;
    return known->kind == finding->kind && known->line == finding->line &&
           (s->region == region || strcmp(known->space, "heap") == 0) &&
           known->buffer == finding->buffer && (known->first < 0) == (finding->first < 0) &&
           strcmp(known->file, finding->file) == 0 && strcmp(known->space, finding->space) == 0;
}

static sighting *find_or_add(gt_findings *findings, const gt_finding *finding, uint64_t region) {
    for (size_t i = 0; i < findings->sightings.count; i++)
        if (is_same(findings->sightings.items[i], finding, region))
            return findings->sightings.items[i];
    sighting *added = gt_arena_allocate(&findings->arena, sizeof *added);
    if (!added || !GT_LIST_ADD(&findings->arena, findings->sightings, added))
        return NULL;
    *added =
        (sighting){.rank = UINT64_MAX, .region = region, .first = INT64_MAX, .last = INT64_MIN};
    return added;
}

void gt_findings_add(gt_findings *findings, gt_finding_kind kind, const gt_fault *what) {
    gt_finding finding = describe(findings, kind, what);
    pthread_mutex_lock(&findings->lock);
    sighting *s = find_or_add(findings, &finding, what->region ? what->region->address : 0);
    if (s && what->site.rank < s->rank) {
        s->earliest = finding;
        s->has_write = false;
        s->rank = what->site.rank;
        s->sequence = findings->sequence++;
    }
    if (s) {
        s->has_write |= what->is_write && what->site.rank == s->rank;
        s->first = finding.first < s->first ? finding.first : s->first;
        s->last = finding.last > s->last ? finding.last : s->last;
        s->count += finding.count;
    }
    pthread_mutex_unlock(&findings->lock);
}

static bool is_stray_read(const sighting *s) {
    return s->earliest.is_read && !s->has_write;
}

/* A GPU misses stray reads, so they come after what it would report too. */
static int compare(const void *left, const void *right) {
    const sighting *a = *(sighting *const *)left, *b = *(sighting *const *)right;
    if (is_stray_read(a) != is_stray_read(b))
        return is_stray_read(a) ? 1 : -1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return a->sequence < b->sequence ? -1 : 1;
}

/* A stray or a write to a constant is a finding whatever the checks, as it faults on a GPU too. */
static gt_finding_kind kind_of(const gt_findings *findings, const gt_fault *fault) {
    switch (fault->kind) {
    case GT_FAULT_STRAY:
        return gt_findings_wanted(findings, GT_FINDING_OUT_OF_BOUNDS) ? GT_FINDING_OUT_OF_BOUNDS
                                                                      : GT_FINDING_INVALID_ADDRESS;
    case GT_FAULT_READ_ONLY:
        return GT_FINDING_CONST_WRITE;
    case GT_FAULT_MISALIGNED:
        return GT_FINDING_MISALIGNED;
    case GT_FAULT_STACK:
        return GT_FINDING_OUT_OF_BOUNDS;
    case GT_FAULT_ASSERT:
    case GT_FAULT_TRAP:
        return GT_FINDING_ASSERT;
    case GT_FAULT_DEADLOCK:
        return GT_FINDING_SYNC;
    case GT_FAULT_TIMEOUT:
        return GT_FINDING_TIMEOUT;
    default:
        return GT_FINDING_INVALID_ADDRESS;
    }
}

static gt_status refuse(const gt_fault *fault, gt_error *error) {
    char where[1100] = "";
    if (fault->site.place)
        snprintf(where, sizeof where, "%s:%u: ", file_of(fault), line_of(fault));
    return GT_FAIL(error, GT_ERROR_UNSUPPORTED,
                   "%sthe cpu backend cannot run %s. Run this test on a GPU", where, fault->detail);
}

/* When a fault stopped several runners, how far each had come is chance. So only what happened up
 * to the faulting block is told, each as its first warp saw it. */
gt_status gt_findings_report(gt_findings *findings, const gt_fault *ending, bool is_ordered,
                             gt_report *report, gt_error *error) {
    if (ending->kind == GT_FAULT_MEMORY)
        return GT_FAIL(error, GT_ERROR_LAUNCH, "the cpu backend is out of memory for %s",
                       ending->detail);
    if (ending->kind == GT_FAULT_UNSUPPORTED)
        return refuse(ending, error);
    if (ending->kind)
        gt_findings_add(findings, kind_of(findings, ending), ending);
    if (findings->arena.failed)
        return GT_FAIL_MEMORY(error);
    if (findings->sightings.count)
        qsort(findings->sightings.items, findings->sightings.count, sizeof(sighting *), compare);
    bool is_whole = is_ordered || !ending->kind;
    for (size_t i = 0; i < findings->sightings.count; i++) {
        const sighting *s = findings->sightings.items[i];
        if (!is_whole && s->rank > ending->site.rank)
            continue;
        gt_finding *finding = gt_report_add(report, s->earliest.kind);
        *finding = s->earliest;
        finding->is_read = is_stray_read(s);
        if (is_whole) {
            finding->first = s->first;
            finding->last = s->last;
            finding->count = s->count;
        }
    }
    return GT_OK;
}
