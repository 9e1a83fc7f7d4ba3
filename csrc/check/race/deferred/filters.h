/* A filter proves cheaply that an access races with none of the earlier ones that it was given. It
 * may fail to, and must then be restarted before it is used again. Shared and global memory each
 * have their own, since the first is small and often reused, and the second is large.
 *
 * Start either from `{0}`. The caller frees its array. */
#pragma once

#include "check/race/deferred/access_log.h"

/* Accesses by different threads may overlap if their classes together are not EXCLUSIVE. */
typedef enum { GT_CLASS_READ = 1, GT_CLASS_ATOMIC, GT_CLASS_EXCLUSIVE } gt_access_class;

typedef enum {
    GT_FILTER_FAILED,
    GT_FILTER_PASSED,
    GT_FILTER_REVISITED,  /* passed, and some of its memory may have been written before; an atomic
                             need not say so */
    GT_FILTER_OVERLAPPED, /* passed, and other threads may have used some; from the global filter */
} gt_filter_outcome;

typedef struct {
    const gt_logged_access *entry;
    unsigned size, run; /* see gt_access */
    gt_access_class class;
    /* Vector clocks may order its threads after others, which decides the records that a cell
     * keeps. The log has no clocks, so it may not overlap what others could be ordered with. */
    bool has_clocks;
} gt_filtered_access;

/* shared_filter.c. For each piece of the region, this says who has used it since the block's last
 * barrier. It passes an overlap within a thread, and within a warp that has synchronized since. */
typedef struct {
    uint64_t *tags; /* NULL until needed */
    unsigned shift; /* a piece has 2^shift bytes */
    uint64_t start_time, latest_time;
} gt_shared_filter;

static inline void gt_shared_filter_restart(gt_shared_filter *filter) {
    filter->start_time = filter->latest_time + 1;
}

/* Gives it pieces of that size, and restarts it. False if memory ran out. */
bool gt_shared_filter_divide(gt_shared_filter *filter, uint64_t region_size, unsigned shift);
/* `thread` is that of lane 0. `epoch` is the access's. */
gt_filter_outcome gt_shared_filter_add(gt_shared_filter *filter, const gt_filtered_access *access,
                                       uint32_t thread, uint32_t epoch,
                                       const gt_passed_barriers *passed);

enum { GT_FOOTPRINT_WORDS = 16 };

/* global_filter.c. This has three bits for each cell of the region. It passes an overlap with one
 * of the same thread's latest accesses. It cannot be restarted. */
typedef struct {
    struct gt_used_cells *cells; /* NULL until needed */
    unsigned shift;              /* a cell has 2^shift bytes */
    uint64_t used_cells;         /* roughly: it counts groups of 64 */
    /* The cells of the latest irregular access, from the lowest. Those in `twice` have several
     * lanes. */
    struct gt_footprint_of_lanes {
        const uint32_t *pattern;
        gt_mask lanes;
        unsigned size;
        bool is_known;   /* it is worked out only if the pattern comes again */
        unsigned words;  /* 0 if the cells are too far apart */
        uint32_t lowest; /* in the pattern */
        uint64_t cells[GT_FOOTPRINT_WORDS], twice[GT_FOOTPRINT_WORDS];
    } latest;
} gt_global_filter;

/* A warp's latest accesses that have passed a global filter. Start from a `count` of 0. */
enum { GT_OWN_ACCESSES = 32 };
typedef struct {
    unsigned count;
    struct gt_own_access {
        const gt_global_filter *filter;
        gt_logged_access entry; /* its pattern lasts until the filter fails */
        unsigned size;
    } latest[GT_OWN_ACCESSES];
} gt_own_accesses;

/* That of the latest whose lane 0 had this offset, or NULL. */
const uint32_t *gt_own_accesses_find_pattern(const gt_own_accesses *own,
                                             const gt_global_filter *filter, uint32_t first);

/* False if memory ran out. */
bool gt_global_filter_start(gt_global_filter *filter, uint64_t region_size, unsigned shift);
/* The access must not be narrower than a cell. Unless it `may_repeat`, it counts as another
 * thread's than any before it. */
gt_filter_outcome gt_global_filter_add(gt_global_filter *filter, const gt_filtered_access *access,
                                       gt_own_accesses *own, bool may_repeat);
