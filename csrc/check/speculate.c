/* Global memory is divided into pieces, each as wide as the first access to its region. A piece
 * belongs to the first runner that touches it, and only that runner's checkers keep state for it.
 * Once a second runner has read it, nobody may write it, so it needs no state. */
#include "check/speculate.h"

#include "base/pages.h"
#include "base/parallel.h"
#include "check/race/rules.h"
#include "sim/exec/scheduler.h"
#include "sim/shadow/register_shadow.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A piece's state is 0 if it is untouched, its owner's number plus 1 (and perhaps WRITTEN), or
 * READ_BY_MANY. */
enum { WRITTEN = 0x40, READ_BY_MANY = 0x80 };

typedef enum { OWN, COMMON, DENIED } verdict;

enum { MAX_OWNED_REGIONS = 32 };

typedef struct {
    gt_region *region;
    unsigned shift; /* a piece has 2^shift bytes */
    atomic_uchar *states;
    atomic_bool may_be_written;
    char *backup; /* the bytes and then their shadow; NULL for an output */
} owned_region;

typedef struct {
    pthread_mutex_t lock;
    atomic_uint count;
    owned_region regions[MAX_OWNED_REGIONS];
} ownership_table;

/* Observes one runner, ahead of that runner's checkers. */
typedef struct {
    alignas(128) gt_observer observer; /* aligned so that no two runners share a cache line */
    ownership_table *table;
    unsigned char owner; /* its runner's number plus 1 */
    gt_checks checks;
} speculator;

static owned_region *find(ownership_table *table, const gt_region *region) {
    for (owned_region *c = table->regions, *end = c + table->count; c < end; c++)
        if (c->region == region)
            return c;
    return NULL;
}

static owned_region *add(speculator *s, gt_region *region, unsigned size) {
    owned_region *added = &s->table->regions[s->table->count];
    if (s->table->count == MAX_OWNED_REGIONS ||
        !(added->states = calloc(region->size / size + 2, 1)))
        return NULL;
    added->region = region;
    added->shift = (unsigned)__builtin_ctz(size);
    s->table->count++;
    return added;
}

static bool back_up(const gt_grid *grid, owned_region *owned) {
    /* A larger copy would cost more than the cores save. */
    enum { MAX_BYTES_PER_THREAD = 64, BASE_BYTES = 1 << 20 };
    double threads = (double)gt_grid_block_count(grid) * gt_grid_block_size(grid);
    const gt_region *region = owned->region;
    if (region->buffers && region->buffers->is_output)
        return true;
    if ((double)region->size > BASE_BYTES + MAX_BYTES_PER_THREAD * threads ||
        !gt_memory_budget_take(gt_grid_memory_budget(grid), region->size << !!region->unset) ||
        !(owned->backup = malloc(region->size << !!region->unset)))
        return false;
    memcpy(owned->backup, region->host, region->size);
    if (region->unset)
        memcpy(owned->backup + region->size, region->unset, region->size);
    return true;
}

static const owned_region *prepare(speculator *s, gt_region *region, gt_memop memop) {
    owned_region *owned = find(s->table, region);
    if (owned && (memop.mode == GT_READ || owned->may_be_written))
        return owned;
    pthread_mutex_lock(&s->table->lock);
    if (!(owned = find(s->table, region)))
        owned = add(s, region, memop.size);
    if (owned && memop.mode != GT_READ && !atomic_load(&owned->may_be_written))
        owned->may_be_written = back_up(s->checks.grid, owned);
    pthread_mutex_unlock(&s->table->lock);
    return owned && (memop.mode == GT_READ || owned->may_be_written) ? owned : NULL;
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

/* In most accesses, all lanes use consecutive pieces that are untouched or the runner's own. This
 * claims those eight at a time. False if the access is not of that kind, though some pieces may
 * have been claimed by then. */
static bool take_consecutive(const owned_region *owned, const gt_access *access,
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

/* Claims the access's pieces, and sets `owned_lanes`. False if the access conflicts with another
 * runner's, or cannot be tracked. */
static bool take_access(speculator *s, const gt_access *access) {
    gt_memop memop = access->op->memop;
    const owned_region *owned = prepare(s, access->region, memop);
    if (!owned || memop.size >> owned->shift == 0)
        return false;
    if (memop.mode != GT_READ)
        gt_pages_prefault(
            &owned->states[(access->origin + access->offsets[GT_LANES - 1]) >> owned->shift]);
    unsigned char owner = s->owner;
    s->checks.owned_lanes = access->lanes;
    if (take_consecutive(owned, access, owner))
        return true;
    s->checks.owned_lanes = 0;
    GT_EACH_ACTIVE (lane, access->lanes) {
        atomic_uchar *states =
            &owned->states[(access->origin + access->offsets[lane]) >> owned->shift];
        verdict first = take(states, owner, memop.mode != GT_READ);
        for (unsigned i = 1; first != DENIED && i < (unsigned)memop.size >> owned->shift; i++)
            first = take(states + i, owner, memop.mode != GT_READ) == first ? first : DENIED;
        if (first == DENIED)
            return false;
        s->checks.owned_lanes |= (gt_mask)(first == OWN) << lane;
    }
    return true;
}

/* Restores only the pieces that the kernel wrote. If the memory is managed or pinned, the threads
 * of host code may be using the others. */
static void undo(const owned_region *owned) {
    const gt_region *region = owned->region;
    size_t size = (size_t)1 << owned->shift;
    for (size_t at = 0; owned->backup && at + size <= region->size; at += size) {
        if (!(owned->states[at >> owned->shift] & WRITTEN))
            continue;
        memcpy(region->host + at, owned->backup + at, size);
        if (region->unset)
            memcpy(region->unset + at, owned->backup + region->size + at, size);
    }
}

static bool should_stop(gt_observer *observer, const gt_cta *cta) {
    (void)cta;
    const gt_checks *checks = &((speculator *)observer)->checks;
    return checks->findings.records.count || checks->has_held_back || checks->arena.failed;
}

/* A write to memory that has no owners could not be undone. A store of unset bits may need a new
 * shadow and a record of the store, which the runners cannot share. */
static bool needs_ordered_run(const gt_warp *warp, const gt_access *access) {
    return access->op->memop.mode != GT_READ &&
           (!gt_race_is_possible_in(access->region) ||
            (GT_IS_OBSERVED(warp->observers, use_unset) &&
             gt_unset_lanes(gt_unset_masks(warp->frame), access->op->b) & access->lanes));
}

static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    speculator *s = (speculator *)observer;
    s->checks.owned_lanes = GT_ALL_LANES;
    if (access->region->kind == GT_REGION_SHARED)
        return true;
    if (needs_ordered_run(warp, access) ||
        (gt_race_is_possible_in(access->region) && !take_access(s, access)))
        return gt_warp_fail(warp, access->op, access->lanes, GT_FAULT_ABORTED, "%s", "");
    return true;
}

bool gt_speculate_is_worthwhile(const gt_checks *checks, unsigned runners) {
    return checks->cores == GT_CORES_SPECULATIVE && runners > 1 &&
           !gt_grid_is_serial(checks->grid) && gt_grid_block_count(checks->grid) > 1;
}

bool gt_speculate_run(const gt_checks *checks, unsigned runners, gt_fault *ending) {
    speculator *speculators = aligned_alloc(alignof(speculator), runners * sizeof *speculators);
    if (!speculators)
        return false;
    ownership_table table = {.lock = PTHREAD_MUTEX_INITIALIZER};
    const gt_observers *observers[GT_PARALLEL_MAX];
    gt_grid grid = *checks->grid;
    grid.runners = runners;
    grid.runner_observers = observers;
    bool is_valid = true;
    for (unsigned i = 0; i < runners; i++) {
        speculator *s = &speculators[i];
        *s =
            (speculator){{.should_stop = should_stop, .access = on_access}, &table, .owner = i + 1};
        gt_checks_make(&s->checks, checks->launch, checks->grid, checks->regions, &s->observer);
        observers[i] = &s->checks.observers;
        is_valid &= !s->checks.arena.failed;
    }
    if (is_valid) {
        gt_scheduler_run(&grid, ending);
        is_valid = !ending->kind || ending->kind == GT_FAULT_TIMEOUT;
    }
    for (unsigned i = 0; i < runners; i++)
        is_valid &= !should_stop(&speculators[i].observer, NULL);
    for (unsigned i = 0; i < table.count; i++) {
        if (!is_valid)
            undo(&table.regions[i]);
        free(table.regions[i].states);
        free(table.regions[i].backup);
    }
    for (unsigned i = 0; i < runners; i++)
        gt_checks_free(&speculators[i].checks);
    free(speculators);
    return is_valid;
}
