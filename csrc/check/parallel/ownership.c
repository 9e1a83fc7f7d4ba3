#include "check/parallel/ownership.h"

#include "base/pages.h"
#include "check/buffers.h"

#include <stdlib.h>
#include <string.h>

/* A piece's state is 0, its owner's number plus 1, that plus WRITTEN, or SHARED. */
enum { WRITTEN = 0x40, READ_BY_MANY = 0x80 };

typedef enum { OWN, COMMON, DENIED } verdict;

void gt_ownership_start(gt_ownership *ownership, const gt_grid *grid) {
    enum { BYTES_PER_THREAD = 64, BASE_BYTES = 1 << 20 };
    double threads = 1;
    for (int axis = 0; axis < 3; axis++)
        threads *= (double)grid->blocks[axis] * grid->threads[axis];
    *ownership = (gt_ownership){PTHREAD_MUTEX_INITIALIZER, gt_grid_memory_budget(grid),
                                .max_backup = BASE_BYTES + BYTES_PER_THREAD * threads};
}

static gt_owned_region *find(gt_ownership *ownership, const gt_region *region) {
    for (gt_owned_region *c = ownership->regions, *end = c + ownership->count; c < end; c++)
        if (c->region == region)
            return c;
    return NULL;
}

static gt_owned_region *add(gt_ownership *ownership, gt_checks *checks, gt_region *region,
                            unsigned size) {
    gt_owned_region *added = &ownership->regions[ownership->count];
    if (ownership->count == GT_MAX_OWNED_REGIONS || !gt_checks_share_region(checks, region, size) ||
        !(added->states = calloc(region->size / size + 2, 1)))
        return NULL;
    added->region = region;
    added->shift = (unsigned)__builtin_ctz(size);
    ownership->count++;
    return added;
}

static bool back_up(const gt_ownership *ownership, gt_owned_region *owned) {
    const gt_region *region = owned->region;
    if (region->buffers && region->buffers->is_output)
        return true;
    if ((double)region->size > ownership->max_backup ||
        !gt_memory_budget_take(ownership->budget, region->size << !!region->unset) ||
        !(owned->backup = malloc(region->size << !!region->unset)))
        return false;
    memcpy(owned->backup, region->host, region->size);
    if (region->unset)
        memcpy(owned->backup + region->size, region->unset, region->size);
    return true;
}

static const gt_owned_region *prepare(gt_ownership *ownership, gt_checks *checks, gt_region *region,
                                      gt_memop memop) {
    gt_owned_region *owned = find(ownership, region);
    if (owned && (memop.mode == GT_READ || owned->may_be_written))
        return owned;
    pthread_mutex_lock(&ownership->lock);
    if (!(owned = find(ownership, region)))
        owned = add(ownership, checks, region, memop.size);
    if (owned && memop.mode != GT_READ && !atomic_load(&owned->may_be_written)) {
        if (back_up(ownership, owned))
            owned->may_be_written = true;
        else
            owned = NULL;
    }
    pthread_mutex_unlock(&ownership->lock);
    return owned;
}

static inline verdict take(atomic_uchar *state, unsigned char owner, bool writes) {
    for (unsigned char old = atomic_load_explicit(state, memory_order_relaxed);;) {
        bool is_own = !old || (old & ~WRITTEN) == owner;
        if (!is_own && (writes || old & WRITTEN))
            return DENIED;
        unsigned char new = is_own ? old | owner | (writes ? WRITTEN : 0) : READ_BY_MANY;
        if (new == old || atomic_compare_exchange_weak(state, &old, new))
            return is_own ? OWN : COMMON;
    }
}

/* Most accesses are by all lanes, to consecutive pieces that are new or the runner's own. Those are
 * taken eight at a time. False if that does not serve for all, though some may have been taken. */
static bool take_consecutive(const gt_owned_region *owned, const gt_access *access,
                             unsigned char owner) {
    const uint64_t each = 0x0101010101010101, written = WRITTEN * each;
    gt_memop memop = access->op->memop;
    uint64_t first = (access->origin + access->offsets[0]) >> owned->shift;
    uint32_t fails = first % 8 | (memop.size ^ 1u << owned->shift) | ~access->lanes;
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        fails |= access->offsets[lane] - lane * memop.size - access->offsets[0];
    _Atomic uint64_t *eights = (_Atomic uint64_t *)&owned->states[first];
    for (unsigned i = 0; !fails && i < GT_LANES / 8; i++) {
        uint64_t old = atomic_load_explicit(&eights[i], memory_order_relaxed);
        uint64_t new = old | owner *each | (memop.mode == GT_READ ? 0 : written);
        fails = (old && (old & ~written) != owner * each) ||
                (new != old && !atomic_compare_exchange_strong(&eights[i], &old, new));
    }
    return !fails;
}

bool gt_ownership_take(gt_ownership *ownership, unsigned runner, gt_checks *checks,
                       const gt_access *access) {
    gt_memop memop = access->op->memop;
    const gt_owned_region *owned = prepare(ownership, checks, access->region, memop);
    if (!owned || memop.size >> owned->shift == 0)
        return false;
    if (memop.mode != GT_READ)
        gt_pages_prefault(
            &owned->states[(access->origin + access->offsets[GT_LANES - 1]) >> owned->shift]);
    checks->owned_lanes = access->lanes;
    if (take_consecutive(owned, access, runner + 1))
        return true;
    checks->owned_lanes = 0;
    GT_EACH_ACTIVE (lane, access->lanes) {
        atomic_uchar *states =
            &owned->states[(access->origin + access->offsets[lane]) >> owned->shift];
        verdict first = take(states, runner + 1, memop.mode != GT_READ);
        for (unsigned i = 1; first != DENIED && i < (unsigned)memop.size >> owned->shift; i++)
            first = take(states + i, runner + 1, memop.mode != GT_READ) == first ? first : DENIED;
        if (first == DENIED)
            return false;
        checks->owned_lanes |= (gt_mask)(first == OWN) << lane;
    }
    return true;
}

/* Host code's own threads may be using the other pieces, if the memory is managed or pinned. */
static void undo(const gt_owned_region *owned) {
    const gt_region *region = owned->region;
    size_t size = (size_t)1 << owned->shift;
    for (size_t at = 0; at + size <= region->size; at += size) {
        if (!(owned->states[at >> owned->shift] & WRITTEN))
            continue;
        memcpy(region->host + at, owned->backup + at, size);
        if (region->unset)
            memcpy(region->unset + at, owned->backup + region->size + at, size);
    }
}

void gt_ownership_undo(const gt_ownership *ownership) {
    for (const gt_owned_region *c = ownership->regions; c < ownership->regions + ownership->count;
         c++)
        if (c->backup)
            undo(c);
}

void gt_ownership_free(gt_ownership *ownership) {
    for (gt_owned_region *c = ownership->regions; c < ownership->regions + ownership->count; c++) {
        free(c->states);
        free(c->backup);
    }
}
