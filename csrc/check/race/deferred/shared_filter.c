/* From its lowest bit, a piece's tag has the classes of all its accesses, the classes of those that
 * no __syncwarp() has followed, who made those, and the time of the latest. A time counts on from
 * one barrier or block to the next, so the tags need not be cleared. */
#include "check/race/deferred/filters.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    ALL_CLASSES = 3,
    RECENT_SHIFT = 2,
    RECENT_CLASSES = ALL_CLASSES << RECENT_SHIFT,
    CLASSES = ALL_CLASSES | RECENT_CLASSES,
    LANE_SHIFT = 4,
    SEVERAL_LANES = 1 << 14,
    SEVERAL_WARPS = 1 << 15,
    WARP = (GT_LANES - 1) * GT_LANES << LANE_SHIFT | SEVERAL_WARPS,
    LANE = (GT_LANES - 1) << LANE_SHIFT,
    THREAD = WARP | LANE | SEVERAL_LANES,
    FAILED = ALL_CLASSES + 1,
    TIME_SHIFT = 16,
};

/* A tag is below each of these if its time is before that event. */
typedef struct {
    uint64_t barrier, warp_barrier, exchange; /* each of the first two counts as the next too */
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

/* Returns the classes that the pieces had, or FAILED. */
static inline __attribute__((always_inline)) unsigned add_lane(uint64_t *tags, unsigned pieces,
                                                               uint64_t own, const events *e) {
    unsigned classes = 0;
    for (unsigned i = 0; i < pieces; i++) {
        uint64_t old = tags[i];
        if (old < e->barrier) {
            tags[i] = own;
            continue;
        }
        classes |= old & ALL_CLASSES;
        if (__builtin_expect(!((old ^ own) & THREAD) && old >= e->exchange, true))
            tags[i] = own | (old & CLASSES);
        else if (!(tags[i] = merge(old, own, e)))
            return FAILED;
    }
    return classes;
}

/* Lanes with a piece each, in a row. Usually all the tags have expired, or differ only in their
 * lanes, which are these. */
static inline __attribute__((always_inline)) unsigned add_run(uint64_t *tags, uint64_t own,
                                                              const events *e) {
    uint64_t old = tags[0], odd = 0, classes = 0;
    if (old < e->barrier) {
#pragma GCC unroll 16
        for (uint64_t lane = 0; lane < GT_LANES; lane++)
            odd |= e->barrier - 1 - tags[lane];
        odd >>= 63;
    } else {
        odd = (old ^ own) & LANE;
#pragma GCC unroll 16
        for (uint64_t lane = 0, wanted = old; lane < GT_LANES; lane++, wanted += 1 << LANE_SHIFT)
            odd |= tags[lane] ^ wanted;
    }
    for (unsigned lane = 0; lane < (odd ? GT_LANES : 1); lane++)
        classes |= add_lane(tags + lane, 1, own + (lane << LANE_SHIFT), e);
    if (!odd)
#pragma GCC unroll 16
        for (uint64_t lane = 0, tag = tags[0]; lane < GT_LANES; lane++, tag += 1 << LANE_SHIFT)
            tags[lane] = tag;
    return (unsigned)classes;
}

static inline __attribute__((always_inline)) unsigned add_lanes(const gt_shared_filter *filter,
                                                                const gt_logged_access *entry,
                                                                unsigned pieces, uint64_t own,
                                                                const events *e) {
    uint64_t *tags = filter->tags;
    const uint32_t *pattern = entry->pattern;
    uint32_t first = entry->first, shift = filter->shift, classes = 0;
    if (entry->lanes == GT_ALL_LANES) {
#pragma GCC unroll 2
        for (unsigned lane = 0; lane < GT_LANES; lane++, own += 1 << LANE_SHIFT)
            classes |= add_lane(&tags[(first + pattern[lane]) >> shift], pieces, own, e);
        return classes;
    }
    GT_EACH_ACTIVE (lane, entry->lanes)
        classes |= add_lane(&tags[(first + pattern[lane]) >> shift], pieces,
                            own + (lane << LANE_SHIFT), e);
    return classes;
}

/* Which case of `merge` applies to scattered atomics cannot be predicted, so this has no branch for
 * the usual ones. It takes any unordered access for another thread's. */
__attribute__((noinline)) static unsigned add_atomics(const gt_shared_filter *filter,
                                                      const gt_logged_access *entry,
                                                      uint64_t first_tag, events e) {
    uint64_t *tags = filter->tags,
             rivals = e.has_clocks ? CLASSES : GT_CLASS_READ * (1 + (1 << RECENT_SHIFT));
    const uint32_t *pattern = entry->pattern;
    uint32_t first = entry->first, shift = filter->shift;
    GT_EACH_ACTIVE (lane, entry->lanes) {
        uint64_t *tag = &tags[(first + pattern[lane]) >> shift],
                 own = first_tag + (lane << LANE_SHIFT);
        uint64_t old = *tag < e.barrier ? own & WARP : *tag;
        uint64_t added = (-(uint64_t)(((old ^ own) & WARP) != 0) & (SEVERAL_WARPS | CLASSES)) |
                         (-(uint64_t)(old >= e.warp_barrier) & (SEVERAL_LANES | RECENT_CLASSES));
        if (__builtin_expect(!(old & added & rivals), true))
            *tag = own | (old & ALL_CLASSES) | (added & ~(uint64_t)CLASSES);
        else if (!(*tag = merge(old, own, &e)))
            return FAILED;
    }
    return 0;
}

/* The least time that is after the epoch. */
static uint64_t time_after(const gt_shared_filter *filter, uint32_t epoch, uint32_t barrier) {
    return filter->start_time + (epoch > barrier ? epoch - barrier : 0);
}

gt_filter_outcome gt_shared_filter_add(gt_shared_filter *filter, const gt_filtered_access *access,
                                       uint32_t thread, uint32_t epoch,
                                       const gt_passed_barriers *passed) {
    events e = {filter->start_time << TIME_SHIFT,
                time_after(filter, passed->warp, passed->block) << TIME_SHIFT,
                time_after(filter, MAX(passed->exchange, passed->warp), passed->block)
                    << TIME_SHIFT,
                access->has_clocks};
    filter->latest_time = time_after(filter, epoch - 1, passed->block);
    uint64_t tag = filter->latest_time << TIME_SHIFT | thread << LANE_SHIFT |
                   access->class << RECENT_SHIFT | access->class;
    unsigned pieces = access->size >> filter->shift;
    const gt_logged_access *entry = access->entry;
    unsigned classes = access->run == GT_LANES && pieces == 1
                           ? add_run(&filter->tags[entry->first >> filter->shift], tag, &e)
                       : pieces <= 1 && access->class == GT_CLASS_ATOMIC
                           ? add_atomics(filter, entry, tag, e)
                       : pieces <= 1 ? add_lanes(filter, entry, 1, tag, &e)
                       : pieces == 2 ? add_lanes(filter, entry, 2, tag, &e)
                                     : add_lanes(filter, entry, pieces, tag, &e);
    return classes & FAILED            ? GT_FILTER_FAILED
           : classes & GT_CLASS_ATOMIC ? GT_FILTER_REVISITED
                                       : GT_FILTER_PASSED;
}
