#include "check/race/deferred/filters.h"

#include <stdlib.h>
#include <sys/param.h>

enum { CELLS = 64 };

/* A bit for each of CELLS cells. The first two together are the classes of a cell's accesses. */
typedef struct gt_used_cells {
    uint64_t read, atomic;
    uint64_t common; /* perhaps several threads have used it */
} used_cells;

typedef struct {
    gt_global_filter *filter;
    const gt_filtered_access *access;
    const gt_own_accesses *own;
    enum { UNKNOWN, REPEATS, DIFFERS } relation; /* to one of `own` */
    gt_filter_outcome outcome;
} addition;

bool gt_global_filter_start(gt_global_filter *filter, uint64_t region_size, unsigned shift) {
    *filter = (gt_global_filter){calloc((region_size >> shift) / CELLS + 2, sizeof(used_cells)),
                                 .shift = shift};
    return filter->cells;
}

const uint32_t *gt_own_accesses_find_pattern(const gt_own_accesses *own,
                                             const gt_global_filter *filter, uint32_t first) {
    for (unsigned age = 1; age <= MIN(own->count, GT_OWN_ACCESSES); age++) {
        const struct gt_own_access *old = &own->latest[(own->count - age) % GT_OWN_ACCESSES];
        if (old->entry.first == first && old->filter == filter)
            return old->entry.pattern;
    }
    return NULL;
}

static bool covers(const gt_logged_access *earlier, const gt_logged_access *entry) {
    if (entry->lanes & ~earlier->lanes)
        return false;
    if (earlier->pattern == entry->pattern)
        return earlier->first == entry->first;
    GT_EACH_ACTIVE (lane, entry->lanes)
        if (gt_logged_offset(earlier, lane) != gt_logged_offset(entry, lane))
            return false;
    return true;
}

/* Whether each lane uses only what it has used in one of the warp's latest accesses. */
static bool repeats(addition *a) {
    const gt_logged_access *entry = a->access->entry;
    for (unsigned age = 1; !a->relation && age <= MIN(a->own->count, GT_OWN_ACCESSES); age++) {
        const struct gt_own_access *old = &a->own->latest[(a->own->count - age) % GT_OWN_ACCESSES];
        if (old->filter == a->filter && old->size >= a->access->size &&
            (old->entry.first == entry->first || !(entry->lanes & 1)) && covers(&old->entry, entry))
            a->relation = REPEATS;
    }
    a->relation = a->relation ? a->relation : DIFFERS;
    return a->relation == REPEATS;
}

/* Some of the cells have been used before. Several of the lanes use those in `twice`. */
__attribute__((noinline)) static void revisit(addition *a, used_cells *used, uint64_t cells,
                                              uint64_t twice) {
    gt_access_class class = a->access->class;
    uint64_t seen = (used->read | used->atomic) & cells;
    if (!twice && !(used->common & cells) && repeats(a)) {
        if (used->atomic & cells && a->outcome == GT_FILTER_PASSED)
            a->outcome = GT_FILTER_REVISITED;
        return;
    }
    uint64_t others = class == GT_CLASS_READ ? used->atomic : used->read;
    if (class == GT_CLASS_EXCLUSIVE || others & cells || a->access->has_clocks)
        a->outcome = GT_FILTER_FAILED;
    else if (a->outcome)
        a->outcome = GT_FILTER_OVERLAPPED;
    used->common |= seen | twice;
}

static inline __attribute__((always_inline)) void add_cells(addition *a, uint32_t index,
                                                            uint64_t cells, uint64_t twice) {
    used_cells *used = &a->filter->cells[index];
    uint64_t any = used->read | used->atomic;
    if ((any & cells) | twice)
        revisit(a, used, cells, twice);
    a->filter->used_cells += any ? 0 : CELLS;
    used->read |= a->access->class & GT_CLASS_READ ? cells : 0;
    used->atomic |= a->access->class & GT_CLASS_ATOMIC ? cells : 0;
}

/* Each run of lanes covers at most CELLS cells. */
static inline __attribute__((always_inline)) void add_runs(addition *a, unsigned run) {
    const gt_logged_access *entry = a->access->entry;
    unsigned shift = a->filter->shift, length = run * a->access->size >> shift;
    uint64_t cells = UINT64_MAX >> (CELLS - length);
    for (unsigned lane = 0; lane < GT_LANES; lane += run) {
        uint32_t cell = gt_logged_offset(entry, lane) >> shift;
        add_cells(a, cell / CELLS, cells << cell % CELLS, 0);
        if (cell % CELLS + length > CELLS)
            add_cells(a, cell / CELLS + 1, cells >> (CELLS - cell % CELLS), 0);
    }
}

/* An access is aligned to its size, so a lane's cells are in one word. */
__attribute__((noinline)) static void add_lanes(addition *a) {
    const gt_logged_access *entry = a->access->entry;
    unsigned shift = a->filter->shift;
    uint64_t each = (1u << (a->access->size >> shift)) - 1, cells = 0, twice = 0;
    uint32_t index = (gt_logged_offset(entry, gt_first_lane(entry->lanes)) >> shift) / CELLS;
    GT_EACH_ACTIVE (lane, entry->lanes) {
        uint32_t cell = gt_logged_offset(entry, lane) >> shift;
        if (cell / CELLS != index) {
            add_cells(a, index, cells, twice);
            index = cell / CELLS;
            cells = twice = 0;
        }
        twice |= cells & each << cell % CELLS;
        cells |= each << cell % CELLS;
    }
    add_cells(a, index, cells, twice);
}

__attribute__((noinline)) static void find_footprint(struct gt_footprint_of_lanes *known,
                                                     unsigned shift) {
    int32_t least = INT32_MAX, most = INT32_MIN;
    GT_EACH_ACTIVE (lane, known->lanes) {
        least = MIN(least, (int32_t)known->pattern[lane]);
        most = MAX(most, (int32_t)known->pattern[lane]);
    }
    uint64_t each = (1u << (known->size >> shift)) - 1;
    uint32_t words = (((uint32_t)most - (uint32_t)least) >> shift) / CELLS + 1;
    known->is_known = true;
    known->lowest = (uint32_t)least;
    known->words = words <= GT_FOOTPRINT_WORDS ? words : 0;
    for (unsigned i = 0; i < known->words; i++)
        known->cells[i] = known->twice[i] = 0;
    GT_EACH_ACTIVE (lane, known->words ? known->lanes : 0) {
        uint32_t cell = (known->pattern[lane] - known->lowest) >> shift;
        known->twice[cell / CELLS] |= known->cells[cell / CELLS] & each << cell % CELLS;
        known->cells[cell / CELLS] |= each << cell % CELLS;
    }
}

/* The lanes of a strided access or a broadcast usually lie as those of the one before did. False if
 * these do not. */
__attribute__((noinline)) static bool add_footprint(addition *a) {
    const gt_logged_access *entry = a->access->entry;
    struct gt_footprint_of_lanes *known = &a->filter->latest;
    if (known->pattern != entry->pattern || known->lanes != entry->lanes ||
        known->size != a->access->size) {
        known->pattern = entry->pattern;
        known->lanes = entry->lanes;
        known->size = a->access->size;
        return known->is_known = false;
    }
    if (!known->is_known)
        find_footprint(known, a->filter->shift);
    uint32_t cell = (entry->first + known->lowest) >> a->filter->shift, up = cell % CELLS;
    uint64_t cells = 0, twice = 0;
    for (unsigned i = 0; i < known->words; i++) {
        add_cells(a, cell / CELLS + i, cells | known->cells[i] << up,
                  twice | known->twice[i] << up);
        cells = known->cells[i] >> 1 >> (CELLS - 1 - up);
        twice = known->twice[i] >> 1 >> (CELLS - 1 - up);
    }
    if (cells)
        add_cells(a, cell / CELLS + known->words, cells, twice);
    return known->words;
}

gt_filter_outcome gt_global_filter_add(gt_global_filter *filter, const gt_filtered_access *access,
                                       gt_own_accesses *own, bool may_repeat) {
    const gt_logged_access *entry = access->entry;
    addition a = {filter, access, own, may_repeat ? UNKNOWN : DIFFERS, GT_FILTER_PASSED};
    if (access->run)
        add_runs(&a,
                 MIN(access->run, (unsigned)CELLS << filter->shift >> __builtin_ctz(access->size)));
    else if (!add_footprint(&a))
        add_lanes(&a);
    if (a.relation != REPEATS)
        own->latest[own->count++ % GT_OWN_ACCESSES] = (struct gt_own_access){
            filter, {0, entry->pattern, entry->first, entry->lanes}, access->size};
    return a.outcome;
}
