#include "check/race/happens_before.h"

#include <string.h>

enum {
    BLOCK = GT_SCOPE_BLOCK,
    CLUSTER = GT_SCOPE_CLUSTER,
    DEVICE = GT_SCOPE_DEVICE,
    WARP_BITS = 5
};

/* What one block's threads have released at a word, for readers in the same block; or likewise
 * for a cluster, which its first block stands for. */
typedef struct block_release {
    const gt_hb_block *block;
    uint64_t rank;      /* the entry is free once `block` serves another rank, */
    uint64_t first_key; /* or once another grid runs, when `block` is gone */
    int scope;
    gt_vector_clock *clock;
    struct block_release *next;
} block_release;

struct gt_release_clock {
    gt_vector_clock *device;
    block_release *by_block;
    uint64_t releaser; /* the key of the thread that released last */
};

void gt_hb_drop_set(gt_hb *hb, gt_clock_set *set) {
    for (int i = 0; i < GT_CLOCK_COUNT; i++)
        if (set->clocks[i])
            gt_vector_clock_drop(&hb->clocks, &set->clocks[i]);
    memset(set->fenced_at, 0, sizeof set->fenced_at);
    set->copied_at = 0;
}

static bool has_clusters(const gt_hb *hb) {
    return gt_grid_cluster_size(hb->grid) > 1;
}

/* A launch without clusters does not use the clocks of that scope. */
static int next_scope(const gt_hb *hb, int scope) {
    return scope == BLOCK && !has_clusters(hb) ? DEVICE : scope + 1;
}

static void merge_set(gt_hb *hb, gt_clock_set *set, const gt_clock_set *other) {
    for (int i = 0; i < GT_CLOCK_COUNT; i++)
        gt_vector_clock_merge(&hb->clocks, &set->clocks[i], other->clocks[i]);
}

static gt_clock_set *thread_set(gt_hb_block *block, uint32_t thread) {
    block->nonempty[thread / GT_LANES] |= 1u << thread % GT_LANES;
    block->alike_warps &= ~(1u << thread / GT_LANES);
    return &block->thread_sets[thread];
}

void gt_hb_start_block(gt_hb *hb, gt_hb_block *block, uint64_t rank) {
    if (block->has_warp_exchanges)
        memset(block->warp_exchanges, 0, hb->threads * sizeof *block->warp_exchanges);
    /* gt_hb_end_block has emptied the clocks. */
    block->hb = hb;
    block->rank = rank;
    block->epoch = 1;
    block->barrier_epoch = 0;
    for (unsigned warp = 0; warp * GT_LANES < hb->threads; warp++)
        block->warp_barrier_epochs[warp] = block->warp_exchange_epochs[warp] = 0;
    block->has_warp_exchanges = block->has_taken_lock = false;
}

/* Raises the clock to `epoch` for these lanes, whose keys follow `key`. Each aligned run of lanes
 * takes one node. */
static void raise_lanes(gt_hb *hb, uint64_t key, gt_mask lanes, uint32_t epoch,
                        gt_vector_clock **clock) {
    for (gt_mask run; lanes; lanes &= ~run) {
        unsigned first = gt_first_lane(lanes), bits = first ? gt_first_lane(first) : WARP_BITS;
        while (~lanes & (run = GT_ALL_LANES >> (GT_LANES - (1u << bits)) << first))
            bits--;
        gt_vector_clock_raise(&hb->clocks, clock, key + first, bits, epoch);
    }
}

static void add_lanes(const gt_hb_block *block, unsigned warp, gt_mask lanes, uint32_t epoch,
                      gt_vector_clock **clock) {
    raise_lanes(block->hb, gt_hb_key(block->hb, block, warp * GT_LANES), lanes, epoch, clock);
}

void gt_hb_add_epochs(gt_hb *hb, uint64_t key, gt_mask lanes, const uint32_t *epochs,
                      gt_vector_clock **clock) {
    for (gt_mask alike; lanes; lanes &= ~alike) {
        uint32_t epoch = epochs[gt_first_lane(lanes)];
        alike = 0;
        GT_EACH_ACTIVE (lane, lanes)
            alike |= (gt_mask)(epochs[lane] == epoch) << lane;
        raise_lanes(hb, key, epoch ? alike : 0, epoch, clock);
    }
}

void gt_hb_note_copied(gt_hb_block *block, uint32_t thread, uint32_t epoch) {
    gt_clock_set *own = thread_set(block, thread);
    own->copied_at = epoch > own->copied_at ? epoch : own->copied_at;
}

/* Merges into a clock what the thread itself has acquired. */
static void add_acquired(const gt_hb_block *block, uint32_t thread, gt_vector_clock **clock) {
    gt_hb *hb = block->hb;
    const gt_clock_set *own = &block->thread_sets[thread];
    gt_vector_clock_merge(&hb->clocks, clock, own->clocks[GT_CLOCK_ACQUIRED]);
    if (own->copied_at)
        gt_vector_clock_raise(&hb->clocks, clock,
                              gt_hb_view_key(hb, GT_VIEW_COPIES, gt_hb_key(hb, block, thread)), 0,
                              own->copied_at);
}

/* Merges the lanes' own sets into `set`. */
static void gather(const gt_hb_block *block, unsigned warp, gt_mask lanes, gt_clock_set *set) {
    const gt_clock_set *thread_sets = &block->thread_sets[(size_t)warp * GT_LANES];
    unsigned previous = GT_LANES;
    lanes &= block->nonempty[warp];
    GT_EACH_ACTIVE (lane, lanes) {
        if (previous == GT_LANES ||
            memcmp(thread_sets[previous].clocks, thread_sets[lane].clocks, sizeof set->clocks) != 0)
            merge_set(block->hb, set, &thread_sets[lane]);
        previous = lane;
    }
    if (!lanes)
        return;
    uint64_t key = gt_hb_key(block->hb, block, warp * GT_LANES);
    uint32_t epochs[GT_LANES] = {0};
    for (int scope = BLOCK; scope <= DEVICE; scope = next_scope(block->hb, scope)) {
        GT_EACH_ACTIVE (lane, lanes)
            epochs[lane] = thread_sets[lane].fenced_at[scope];
        gt_hb_add_epochs(block->hb, key, lanes, epochs, &set->clocks[GT_CLOCK_FENCED + scope]);
    }
    lanes = gt_hb_has_views(block->hb) ? lanes : 0;
    GT_EACH_ACTIVE (lane, lanes)
        epochs[lane] = thread_sets[lane].copied_at;
    gt_hb_add_epochs(block->hb, gt_hb_view_key(block->hb, GT_VIEW_COPIES, key), lanes, epochs,
                     &set->clocks[GT_CLOCK_ACQUIRED]);
}

/* Empties the threads' own sets. If `keeps`, it first merges them into the common set. */
static void clear_thread_sets(gt_hb_block *block, bool keeps) {
    for (unsigned warp = 0; warp * GT_LANES < block->hb->threads; warp++) {
        if (!block->nonempty[warp])
            continue;
        if (keeps)
            gather(block, warp, GT_ALL_LANES, &block->common);
        GT_EACH_ACTIVE (lane, block->nonempty[warp])
            gt_hb_drop_set(block->hb, &block->thread_sets[warp * GT_LANES + lane]);
        block->nonempty[warp] = 0;
    }
}

void gt_hb_end_block(gt_observer *observer, gt_cta *cta) {
    gt_hb_block *block = cta->observer_state[observer->slot];
    clear_thread_sets(block, false);
    gt_hb_drop_set(block->hb, &block->common);
    GT_EACH_ACTIVE (barrier, block->counted_barriers)
        gt_hb_drop_set(block->hb, &block->barriers[barrier]);
    block->counted_barriers = 0;
    block->rank = UINT64_MAX;
}

/* Lanes that shared a clock share the result too. */
void gt_hb_add(gt_hb_block *block, unsigned warp, gt_mask lanes, int target,
               gt_vector_clock *clock) {
    gt_vector_clocks *clocks = &block->hb->clocks;
    gt_vector_clock *before = NULL, *after = NULL;
    GT_EACH_ACTIVE (lane, clock ? lanes : 0) {
        gt_vector_clock **own = &thread_set(block, warp * GT_LANES + lane)->clocks[target];
        if (after && *own == before) {
            gt_vector_clock_drop(clocks, own);
            gt_vector_clock_merge(clocks, own, after);
            continue;
        }
        before = *own;
        gt_vector_clock_merge(clocks, own, clock);
        after = *own;
    }
}

void gt_hb_acquire(gt_hb_block *block, unsigned warp, gt_mask lanes, uint64_t key, uint32_t epoch) {
    gt_vector_clock *clock = NULL;
    gt_vector_clock_raise(&block->hb->clocks, &clock, key, 0, epoch);
    gt_hb_add(block, warp, lanes, GT_CLOCK_ACQUIRED, clock);
    gt_vector_clock_drop(&block->hb->clocks, &clock);
}

void gt_hb_import_lanes(gt_hb_block *block, unsigned warp, gt_mask lanes, const gt_clock_set *set) {
    for (int i = 0; i < GT_CLOCK_COUNT; i++)
        gt_hb_add(block, warp, lanes, i, set->clocks[i]);
}

/* Only a barrier with a thread count needs clocks, since some warps may not take part. */
void gt_hb_barrier_arrive(gt_observer *observer, gt_warp *warp, unsigned barrier) {
    if (warp->groups[0].op->b == GT_NO_REGISTER)
        return;
    gt_hb_block *block = warp->cta->observer_state[observer->slot];
    gt_clock_set *set = &block->barriers[barrier];
    block->counted_barriers |= 1u << barrier;
    gather(block, warp->number, GT_ALL_LANES, set);
    add_lanes(block, warp->number, GT_ALL_LANES, block->epoch, &set->clocks[GT_CLOCK_ACQUIRED]);
    block->epoch++;
}

/* A barrier passes on the fenced and pending clocks too. If each thread fences, and one sets a flag
 * after the barrier, a GPU releases all their writes. Much code relies on that. */
void gt_hb_barrier_open(gt_observer *observer, gt_cta *cta, unsigned barrier) {
    gt_hb_block *block = cta->observer_state[observer->slot];
    const gt_barrier *state = &cta->barriers[barrier];
    if (!state->expected || (unsigned)__builtin_popcount(state->warps) == cta->warp_count) {
        clear_thread_sets(block, true);
        block->barrier_epoch = block->epoch++;
    } else {
        GT_EACH_ACTIVE (warp, state->warps)
            gt_hb_import_lanes(block, warp, GT_ALL_LANES, &block->barriers[barrier]);
    }
    if (block->counted_barriers >> barrier & 1)
        gt_hb_drop_set(block->hb, &block->barriers[barrier]);
}

static void warp_exchange(gt_hb_block *block, unsigned warp, gt_mask group) {
    GT_EACH_ACTIVE (lane, group)
        block->warp_exchanges[warp * GT_LANES + lane] = (gt_warp_exchange){block->epoch, group};
    block->has_warp_exchanges = true;
}

/* With `orders`, the lanes' accesses so far are added to what they share. */
__attribute__((noinline)) static void share_sets(gt_hb_block *block, const gt_warp *warp,
                                                 gt_mask group, bool is_whole, bool orders) {
    gt_clock_set set = {0};
    gather(block, warp->number, group, &set);
    if (orders)
        add_lanes(block, warp->number, group, block->epoch, &set.clocks[GT_CLOCK_ACQUIRED]);
    gt_hb_import_lanes(block, warp->number, group & warp->live, &set);
    gt_hb_drop_set(block->hb, &set);
    block->alike_warps |= (gt_mask)is_whole << warp->number;
}

/* An operation with an effect is an exchange, and one without is __syncwarp(). */
void gt_hb_warp_sync(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    gt_hb_block *block = warp->cta->observer_state[observer->slot];
    uint32_t *epochs = op->effect ? block->warp_exchange_epochs : block->warp_barrier_epochs;
    uint32_t size = block->hb->threads - warp->number * GT_LANES;
    gt_mask absent = size < GT_LANES ? GT_ALL_LANES << size : 0;
    for (gt_mask group; lanes; lanes &= ~group) {
        unsigned leader = gt_first_lane(lanes);
        group = (warp->member_masks[leader] & (warp->sync_lanes | ~warp->live)) | 1u << leader;
        bool is_whole = (group | absent) == GT_ALL_LANES;
        if (is_whole)
            epochs[warp->number] = block->epoch;
        else if (op->effect)
            warp_exchange(block, warp->number, group);
        bool differ =
            block->nonempty[warp->number] & group && !(block->alike_warps >> warp->number & 1);
        if (differ || !(is_whole || op->effect))
            share_sets(block, warp, group, is_whole, !is_whole && !op->effect);
    }
    block->epoch++;
}

/* Returns a new clock of what happens before every lane of the warp. */
static gt_vector_clock *clock_of_warp(const gt_hb_block *block, unsigned warp) {
    gt_hb *hb = block->hb;
    gt_vector_clock *clock = NULL;
    uint64_t key = gt_hb_key(hb, block, warp * GT_LANES);
    gt_vector_clock_merge(&hb->clocks, &clock, block->common.clocks[GT_CLOCK_ACQUIRED]);
    gt_vector_clock_raise(&hb->clocks, &clock, key, hb->block_bits, block->barrier_epoch);
    if (block->warp_barrier_epochs[warp] > block->barrier_epoch)
        gt_vector_clock_raise(&hb->clocks, &clock, key, WARP_BITS,
                              block->warp_barrier_epochs[warp]);
    return clock;
}

void gt_hb_release(gt_hb_block *block, unsigned warp, gt_mask lanes, bool is_relaxed,
                   gt_vector_clock **clock) {
    gt_hb *hb = block->hb;
    gt_clock_set set = {0};
    gather(block, warp, lanes, &set);
    gt_vector_clock *past = is_relaxed ? NULL : clock_of_warp(block, warp);
    gt_vector_clock_merge(&hb->clocks, &past, block->common.clocks[GT_CLOCK_FENCED]);
    gt_vector_clock_merge(&hb->clocks, &past, set.clocks[GT_CLOCK_FENCED]);
    if (!is_relaxed) {
        gt_vector_clock_merge(&hb->clocks, &past, set.clocks[GT_CLOCK_ACQUIRED]);
        add_lanes(block, warp, lanes, block->epoch++, &past);
    }
    if (gt_hb_has_views(hb))
        gt_vector_clock_raise(
            &hb->clocks, &past,
            gt_hb_view_key(hb, GT_VIEW_READS, gt_hb_key(hb, block, warp * GT_LANES)), WARP_BITS,
            block->warp_exchange_epochs[warp]);
    gt_vector_clock_merge(&hb->clocks, clock, past);
    gt_vector_clock_drop(&hb->clocks, &past);
    gt_hb_drop_set(hb, &set);
}

/* Lanes that fence together count as one. */
void gt_hb_proxy_fence(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    gt_hb_block *block = warp->cta->observer_state[observer->slot];
    gt_vector_clocks *clocks = &block->hb->clocks;
    gt_vector_clock *past = NULL, *fenced = NULL;
    if (!gt_hb_has_views(block->hb))
        return;
    gt_hb_release(block, warp->number, lanes, false, &past);
    if (op->memop.space != GT_SPACE_GLOBAL)
        gt_vector_clock_merge_moved(clocks, &fenced, past, GT_VIEW_BITS, GT_VIEW_FENCED_SHARED);
    if (op->memop.space != GT_SPACE_SHARED)
        gt_vector_clock_merge_moved(clocks, &fenced, past, GT_VIEW_BITS, GT_VIEW_FENCED_GLOBAL);
    gt_hb_add(block, warp->number, lanes, GT_CLOCK_ACQUIRED, fenced);
    gt_vector_clock_drop(clocks, &past);
    gt_vector_clock_drop(clocks, &fenced);
}

void gt_hb_export_lanes(gt_hb_block *block, unsigned warp, gt_mask lanes, bool is_relaxed,
                        gt_clock_set *set) {
    gt_hb *hb = block->hb;
    gt_clock_set own = {0};
    gather(block, warp, lanes, &own);
    merge_set(hb, &own, &block->common);
    if (is_relaxed) {
        int scope = has_clusters(hb) ? CLUSTER : BLOCK;
        gt_vector_clock_merge(&hb->clocks, &set->clocks[GT_CLOCK_ACQUIRED],
                              own.clocks[GT_CLOCK_FENCED + scope]);
    } else {
        merge_set(hb, set, &own);
        gt_hb_release(block, warp, lanes, false, &set->clocks[GT_CLOCK_ACQUIRED]);
    }
    gt_hb_drop_set(hb, &own);
}

static int widest_scope(gt_memop memop) {
    return memop.scope == GT_SCOPE_SYSTEM ? DEVICE : memop.scope;
}

/* fence.mbarrier_init releases only what rule 19 needs. */
static void fence_mbarrier_init(gt_hb_block *block, unsigned warp, gt_mask lanes) {
    gt_vector_clocks *clocks = &block->hb->clocks;
    gt_vector_clock *past = NULL, *fenced = NULL;
    if (!gt_hb_has_views(block->hb))
        return;
    gt_hb_release(block, warp, lanes, false, &past);
    gt_vector_clock_merge_moved(clocks, &fenced, past, GT_VIEW_BITS, GT_VIEW_READS);
    for (int scope = BLOCK; scope <= CLUSTER; scope++)
        gt_hb_add(block, warp, lanes, GT_CLOCK_FENCED + scope, fenced);
    gt_vector_clock_drop(clocks, &past);
    gt_vector_clock_drop(clocks, &fenced);
}

static bool acquires(gt_memop memop) {
    return memop.order >= GT_ORDER_ACQUIRE && memop.order != GT_ORDER_RELEASE;
}

void gt_hb_fence(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    gt_hb_block *block = warp->cta->observer_state[observer->slot];
    gt_vector_clocks *clocks = &block->hb->clocks;
    if (op->memop.async == GT_ASYNC_MBARRIER) {
        fence_mbarrier_init(block, warp->number, lanes);
        return;
    }
    gt_vector_clock *shared = clock_of_warp(block, warp->number);
    GT_EACH_ACTIVE (lane, lanes) {
        uint32_t thread = warp->number * GT_LANES + lane;
        gt_vector_clock **own = thread_set(block, thread)->clocks, *past = NULL;
        for (int scope = BLOCK; acquires(op->memop) && scope <= widest_scope(op->memop);
             scope = next_scope(block->hb, scope)) {
            gt_vector_clock_merge(clocks, &own[GT_CLOCK_ACQUIRED],
                                  block->common.clocks[GT_CLOCK_PENDING + scope]);
            gt_vector_clock_merge(clocks, &own[GT_CLOCK_ACQUIRED], own[GT_CLOCK_PENDING + scope]);
            gt_vector_clock_drop(clocks, &own[GT_CLOCK_PENDING + scope]);
        }
        if (!gt_hb_releases(op->memop))
            continue;
        gt_vector_clock_merge(clocks, &past, shared);
        add_acquired(block, thread, &past);
        for (int scope = BLOCK; scope <= widest_scope(op->memop);
             scope = next_scope(block->hb, scope)) {
            block->thread_sets[thread].fenced_at[scope] = block->epoch;
            gt_vector_clock_drop(clocks, &own[GT_CLOCK_FENCED + scope]);
            gt_vector_clock_merge(clocks, &own[GT_CLOCK_FENCED + scope], past);
        }
        gt_vector_clock_drop(clocks, &past);
    }
    gt_vector_clock_drop(clocks, &shared);
    block->epoch++;
}

/* A launch and the end of a grid are fences, so they acquire what strong reads have seen. */
static void add_seen(gt_hb *hb, const gt_clock_set *set, gt_vector_clock **clock) {
    gt_vector_clock_merge(&hb->clocks, clock, set->clocks[GT_CLOCK_ACQUIRED]);
    for (int scope = BLOCK; scope <= DEVICE; scope++)
        gt_vector_clock_merge(&hb->clocks, clock, set->clocks[GT_CLOCK_PENDING + scope]);
}

void gt_hb_launch(gt_hb_block *block, uint32_t thread, gt_vector_clock **clock) {
    gt_hb *hb = block->hb;
    gt_vector_clock *shared = clock_of_warp(block, thread / GT_LANES);
    gt_vector_clock_merge(&hb->clocks, clock, shared);
    gt_vector_clock_drop(&hb->clocks, &shared);
    add_seen(hb, &block->common, clock);
    add_seen(hb, &block->thread_sets[thread], clock);
    add_acquired(block, thread, clock);
    gt_vector_clock_raise(&hb->clocks, clock, gt_hb_key(hb, block, thread), 0, block->epoch++);
}

void gt_hb_export(gt_hb_block *block, gt_vector_clock **clock) {
    clear_thread_sets(block, true);
    add_seen(block->hb, &block->common, clock);
}

static const gt_hb_block *block_for(const gt_hb_block *block, int scope) {
    return scope == BLOCK ? block : block->first_in_cluster;
}

static bool is_own_release(const gt_hb_block *block, const block_release *s) {
    return s->rank == block_for(block, s->scope)->rank && s->first_key == block->hb->first_key;
}

void gt_hb_read(gt_hb_block *block, uint32_t thread, gt_memop memop, const gt_release_clock *word) {
    gt_vector_clocks *clocks = &block->hb->clocks;
    gt_vector_clock **own = thread_set(block, thread)->clocks;
    for (const block_release *s = word->by_block; s; s = s->next)
        if (s->scope <= widest_scope(memop) && is_own_release(block, s))
            gt_vector_clock_merge(
                clocks, &own[acquires(memop) ? GT_CLOCK_ACQUIRED : GT_CLOCK_PENDING + s->scope],
                s->clock);
    int target = acquires(memop) ? GT_CLOCK_ACQUIRED : GT_CLOCK_PENDING + DEVICE;
    if (widest_scope(memop) == DEVICE)
        gt_vector_clock_merge(clocks, &own[target], word->device);
}

/* The word's clock for readers that share a scope with the block. NULL if memory ran out. */
static gt_vector_clock **find_release(const gt_hb_block *block, int scope, gt_release_clock *word) {
    if (scope == DEVICE)
        return &word->device;
    block_release *unused = NULL;
    for (block_release *s = word->by_block; s; s = s->next) {
        if (s->scope == scope && is_own_release(block, s))
            return &s->clock;
        bool has_ended = s->first_key != block->hb->first_key || s->rank != s->block->rank;
        unused = has_ended || !s->clock ? s : unused;
    }
    if (!unused) {
        if (!(unused = gt_arena_allocate(block->hb->clocks.arena, sizeof *unused)))
            return NULL;
        unused->next = word->by_block;
        word->by_block = unused;
    }
    gt_vector_clock_drop(&block->hb->clocks, &unused->clock);
    unused->block = block_for(block, scope);
    unused->rank = unused->block->rank;
    unused->scope = scope;
    unused->first_key = block->hb->first_key;
    return &unused->clock;
}

/* A release with device scope is also a release to the thread's own block and cluster, so a
 * reader there may use that scope. */
void gt_hb_write(gt_hb_block *block, uint32_t thread, gt_memop memop, gt_release_clock **word) {
    gt_vector_clocks *clocks = &block->hb->clocks;
    if (!*word && !(*word = gt_arena_allocate(clocks->arena, sizeof **word)))
        return;
    (*word)->releaser = gt_hb_key(block->hb, block, thread);
    const gt_clock_set *own = &block->thread_sets[thread];
    gt_vector_clock *past = NULL;
    if (gt_hb_releases(memop)) {
        past = clock_of_warp(block, thread / GT_LANES);
        add_acquired(block, thread, &past);
    }
    for (int scope = BLOCK; scope <= widest_scope(memop); scope = next_scope(block->hb, scope)) {
        gt_vector_clock **target = find_release(block, scope, *word);
        if (!target)
            break;
        gt_vector_clock_merge(clocks, target, past);
        gt_vector_clock_merge(clocks, target, block->common.clocks[GT_CLOCK_FENCED + scope]);
        gt_vector_clock_merge(clocks, target, own->clocks[GT_CLOCK_FENCED + scope]);
        gt_vector_clock_raise(clocks, target, (*word)->releaser, 0,
                              gt_hb_releases(memop) ? block->epoch : own->fenced_at[scope]);
    }
    gt_vector_clock_drop(clocks, &past);
}

void gt_hb_overwrite(gt_hb_block *block, uint32_t thread, gt_memop memop, gt_release_clock *word) {
    if (memop.order != GT_ORDER_WEAK && word->releaser == gt_hb_key(block->hb, block, thread))
        return;
    gt_vector_clock_drop(&block->hb->clocks, &word->device);
    for (block_release *s = word->by_block; s; s = s->next)
        gt_vector_clock_drop(&block->hb->clocks, &s->clock);
}
