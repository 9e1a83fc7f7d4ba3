/* From its lowest bit, a piece's tag has the classes of all its accesses, the classes of those that
 * no __syncwarp() has followed, who made those, and the time of the latest. A time counts on from
 * one barrier or block to the next, so the tags need not be cleared. */
#include "check/race/deferred/filters.h"

#include <stdlib.h>

enum {
    ALL_CLASSES = 3,
    RECENT_SHIFT = 2,
    RECENT_CLASSES = ALL_CLASSES << RECENT_SHIFT,
    CLASSES = ALL_CLASSES | RECENT_CLASSES,
    LANE_SHIFT = 4,
    SEVERAL_LANES = 1 << 14,
    SEVERAL_WARPS = 1 << 15,
    WARP = (GT_LANES - 1) * GT_LANES << LANE_SHIFT | SEVERAL_WARPS,
    THREAD = WARP | (GT_LANES - 1) << LANE_SHIFT | SEVERAL_LANES,
    TIME_SHIFT = 16,
};

/* A tag is below each of these if its time is before that event. */
typedef struct {
    uint64_t barrier, warp_barrier, exchange;
    bool has_clocks;
} events;

bool gt_shared_filter_divide(gt_shared_filter *filter, uint64_t region_size, unsigned shift) {
    free(filter->tags);
    *filter = (gt_shared_filter){calloc((region_size + 7) / 8 * 8 >> shift, sizeof *filter->tags),
                                 shift, .start_time = 1};
    return filter->tags;
}

/* The tag after an access with tag `own`, or 0 if that may race. */
static inline uint64_t merge(uint64_t old, uint64_t own, const events *e) {
    if ((old ^ own) & WARP)
        return ((old | own) & ALL_CLASSES) == GT_CLASS_EXCLUSIVE || e->has_clocks
                   ? 0
                   : own | SEVERAL_WARPS;
    if (old < e->warp_barrier ||
        (old < e->exchange && (old & RECENT_CLASSES) == GT_CLASS_READ << RECENT_SHIFT))
        return own | (old & ALL_CLASSES);
    own |= old & CLASSES;
    return !((old ^ own) & THREAD)                                     ? own
           : (own & RECENT_CLASSES) == RECENT_CLASSES || e->has_clocks ? 0
                                                                       : own | SEVERAL_LANES;
}

static inline __attribute__((always_inline)) gt_filter_outcome
add_lanes(const gt_shared_filter *filter, const gt_logged_access *entry, unsigned pieces,
          uint64_t first_tag, events e) {
    uint64_t *tags = filter->tags, classes = 0;
    const uint32_t *pattern = entry->pattern;
    uint32_t first = entry->first, shift = filter->shift;
    GT_EACH_ACTIVE (lane, entry->lanes) {
        uint64_t *tag = &tags[(first + pattern[lane]) >> shift];
        uint64_t own = first_tag + (lane << LANE_SHIFT);
        for (unsigned i = 0; i < pieces; i++) {
            uint64_t old = tag[i];
            if (old < e.barrier) {
                tag[i] = own;
                continue;
            }
            classes |= old;
            if (!(tag[i] = merge(old, own, &e)))
                return GT_FILTER_FAILED;
        }
    }
    return classes & GT_CLASS_ATOMIC ? GT_FILTER_REVISITED : GT_FILTER_PASSED;
}

/* The least time that is after the epoch. */
static uint64_t time_after(const gt_shared_filter *filter, uint32_t epoch, uint32_t barrier) {
    return filter->start_time + (epoch > barrier ? epoch - barrier : 0);
}

gt_filter_outcome gt_shared_filter_add(gt_shared_filter *filter, const gt_filtered_access *access,
                                       uint32_t thread, uint32_t epoch, gt_passed_barriers passed) {
    events e = {filter->start_time << TIME_SHIFT,
                time_after(filter, passed.warp, passed.block) << TIME_SHIFT,
                time_after(filter, passed.exchange, passed.block) << TIME_SHIFT,
                access->has_clocks};
    filter->latest_time = time_after(filter, epoch - 1, passed.block);
    uint64_t tag = filter->latest_time << TIME_SHIFT | thread << LANE_SHIFT |
                   access->class << RECENT_SHIFT | access->class;
    unsigned pieces = access->size >> filter->shift;
    return pieces <= 1   ? add_lanes(filter, access->entry, 1, tag, e)
           : pieces == 2 ? add_lanes(filter, access->entry, 2, tag, e)
                         : add_lanes(filter, access->entry, pieces, tag, e);
}
