/* Most accesses are never near a race, so they need not be judged. While a filter proves that of
 * all the accesses to a region, they are only logged. Once it cannot, the log is replayed into the
 * shadow cells, which gives the records that they would have had. From then on each access is
 * judged as it comes: in shared memory until the block's next barrier, and elsewhere for good. */
#pragma once

#include "check/race/deferred/filters.h"

/* A region's state. Start from `{0}`, and end with gt_deferral_free. */
typedef struct {
    gt_access_log log;
    bool is_judging; /* its accesses go to the cells, and the log is empty */
    /* The rest is for shared memory, but for `global`. The first two say which block and barrier
     * the log belongs to. */
    uint64_t rank;
    uint32_t barrier_epoch;
    /* While it has had only plain reads, the epoch of the latest and the record that it would give
     * thread 0 with no tag. Otherwise the epoch is 0. */
    uint32_t read_epoch;
    uint64_t read_record;
    bool is_written;
    bool is_filtered;        /* not while it has had only plain reads, or only atomics */
    bool has_only_atomics;   /* before it was filtered */
    bool has_repeated_store; /* in this block; see repeated_stores.h */
    gt_shared_filter shared;
    gt_global_filter global;
} gt_deferral;

struct gt_races;
struct gt_race_history;
struct gt_block_races;

/* Returns whether the access has been logged. If not, call gt_deferral_end and then judge it. */
bool gt_deferral_add(struct gt_races *races, struct gt_block_races *block,
                     struct gt_race_history *h, const gt_warp *warp, const gt_access *access,
                     uint32_t tag);
/* Brings the cells up to date. That can run out of memory, or pass the grid's deadline. */
gt_fault_kind gt_deferral_end(struct gt_races *races, struct gt_race_history *h);
void gt_deferral_free(struct gt_races *races, gt_deferral *deferral);

/* gt_deferral_add for a plain read of shared memory that is like the one before. NULL if it is not
 * such a read, or needs more room. */
static inline const gt_logged_access *gt_deferral_add_read(gt_deferral *d, const gt_hb_block *block,
                                                           const gt_warp *warp,
                                                           const gt_access *access, uint32_t tag) {
    if (d->read_epoch != block->epoch || d->rank != block->rank || !gt_access_log_has_room(&d->log))
        return NULL;
    uint64_t thread = (uint64_t)warp->number * GT_LANES << GT_ACCESS_RECORD_TAG_BITS;
    const gt_logged_access *entry =
        gt_access_log_start(&d->log, access, d->read_record + thread + tag);
    d->log.last->end = gt_logged_rest(entry);
    return entry;
}

/* The latest read of a series that gt_deferral_add_read has logged; see gt_access. */
typedef struct {
    uint64_t number;
    const gt_op *op;
    gt_deferral *deferral;
    const gt_logged_access *entry;
} gt_read_series;

/* Logs another copy of that read, from an unrolled loop. False if the access is not one. */
static inline bool gt_read_series_add(const gt_read_series *series, const gt_access *access) {
    gt_deferral *d = series->deferral;
    if (!access->series || access->series != series->number ||
        access->op->original != series->op->original ||
        access->op->inlined_at != series->op->inlined_at || !d->read_epoch ||
        !gt_access_log_has_room(&d->log))
        return false;
    gt_logged_access *entry = (gt_logged_access *)d->log.last->end;
    *entry = (gt_logged_access){series->entry->record, series->entry->pattern, access->offsets[0],
                                GT_ALL_LANES};
    d->log.last->end = (char *)(entry + 1);
    return true;
}
