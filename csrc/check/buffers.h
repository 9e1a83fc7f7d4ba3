/* Watches the arrays that a kernel is given: for writes through const, and for outputs that are
 * left unwritten. What it keeps lives in the caller's arena. */
#ifndef GT_CHECK_BUFFERS_H
#define GT_CHECK_BUFFERS_H

#include "check/findings.h"
#include "sim/observer.h"

/* `regions` has the one that each of the launch's buffers is in. Every watch must be ended, even
 * one that failed for lack of memory. */
bool gt_buffers_watch(const gt_findings *findings, gt_region *const *regions,
                      gt_memory_budget *budget, gt_arena *arena);
void gt_buffers_end_watch(const gt_launch *launch, gt_region *const *regions);

void gt_buffers_see(gt_findings *findings, gt_warp *warp, const gt_access *access);

/* `window` holds the outputs' tables of fields. */
void gt_buffers_report_unwritten(const gt_launch *launch, gt_region *const *regions,
                                 const char *window, gt_report *report);

/* Whether the kernel was given the region through const pointers alone. */
bool gt_buffers_is_all_const(const gt_region *region);

bool gt_buffers_is_output(const gt_region *region);

/* The buffer that is nearest to an offset in a region; or GT_NO_BUFFER. */
int32_t gt_buffers_blame(const gt_launch *launch, const gt_region *region, int64_t offset);

/* A buffer's offset in its region. */
static inline uint64_t gt_buffers_start(const gt_buffer *buffer) {
    return buffer->allocation ? buffer->offset : 0;
}

#endif
