/* Collects a launch's findings. One mistake is one finding, however many threads make it. What is
 * reported does not depend on how blocks were spread over runners.
 * Start with gt_findings_start, and end with gt_findings_free. */
#ifndef GT_CHECK_FINDINGS_H
#define GT_CHECK_FINDINGS_H

#include "backend/launch.h"
#include "sim/exec/fault.h"

#include <pthread.h>

typedef struct {
    const gt_launch *launch;
    pthread_mutex_t lock;
    gt_arena arena;
    GT_LIST(struct gt_finding_record *) records;
    unsigned counts[GT_FINDING_KIND_COUNT]; /* of those */
    uint64_t sequence;
    bool has_racy_read; /* which may have come before its value was set */
} gt_findings;

static inline bool gt_findings_wanted(const gt_findings *findings, gt_finding_kind kind) {
    return findings->launch->checks >> kind & 1;
}

void gt_findings_start(gt_findings *findings, const gt_launch *launch);
void gt_findings_free(gt_findings *findings);

/* These note something that the kernel survives, and return its record, or NULL if there is no
 * room. Any runner may call them. A pair has a second thread, unless `other` is NULL, and a word
 * for what each did. */
struct gt_finding_record *gt_findings_add(gt_findings *findings, const gt_fault *what);
struct gt_finding_record *gt_findings_add_pair(gt_findings *findings, const gt_fault *what,
                                               const char *access, const gt_site *other,
                                               const char *other_access);

/* Counts these lanes in, unless there is no record yet. For a grid with one runner. */
bool gt_findings_repeat(struct gt_finding_record *record, gt_mask lanes);

/* Moves the findings to the report, mostly in the order of the blocks. `ending` is what stopped the
 * kernel, if anything did. `is_ordered` says that there can only have been one runner. */
gt_status gt_findings_report(gt_findings *findings, const gt_fault *ending, bool is_ordered,
                             gt_report *report, gt_error *error);

#endif
