#include "check/race/happens_before.h"

#include <string.h>

enum { BLOCK, DEVICE, WARP_BITS = 5 };

/* What one block's threads have released at a word, for each other. */
typedef struct share {
    const gt_hb_block *block;
    uint64_t rank; /* it is free for reuse once the block has another */
    gt_vector_clock *clock;
    struct share *next;
} share;

struct gt_release_clock {
    gt_vector_clock *device;
    share *shares;
    uint64_t releaser; /* the latest, by its key */
};

static void drop_view(gt_hb *order, gt_view *view) {
    for (int i = 0; i < GT_VIEW_SIZE; i++)
        gt_vector_clock_drop(&order->clocks, &view->clocks[i]);
    view->fenced_at[BLOCK] = view->fenced_at[DEVICE] = 0;
}

static void merge_view(gt_hb *order, gt_view *view, const gt_view *other) {
    for (int i = 0; i < GT_VIEW_SIZE; i++)
        gt_vector_clock_merge(&order->clocks, &view->clocks[i], other->clocks[i]);
}

static gt_view *own_view(gt_hb_block *block, uint32_t thread) {
    block->busy[thread / GT_LANES] |= 1u << thread % GT_LANES;
    return &block->views[thread];
}

void gt_hb_start_block(const gt_hb *order, gt_hb_block *block, uint64_t rank) {
    if (block->has_warp_exchanges)
        memset(block->warp_exchanges, 0, order->threads * sizeof *block->warp_exchanges);
    *block = (gt_hb_block){
        .rank = rank, .time = 1, .views = block->views, .warp_exchanges = block->warp_exchanges};
}

/* Adds all that these lanes have done up to that time, in aligned runs. */
static void add_lanes(gt_hb *order, const gt_hb_block *block, unsigned warp, gt_mask lanes,
                      uint32_t time, gt_vector_clock **clock) {
    for (gt_mask run; lanes; lanes &= ~run) {
        unsigned first = gt_first_lane(lanes), bits = first ? gt_first_lane(first) : WARP_BITS;
        while (~lanes & (run = GT_ALL_LANES >> (GT_LANES - (1u << bits)) << first))
            bits--;
        gt_vector_clock_raise(&order->clocks, clock,
                              gt_hb_key(order, block, warp * GT_LANES + first), bits, time);
    }
}

static void gather(gt_hb *order, const gt_hb_block *block, unsigned warp, gt_mask lanes,
                   gt_view *view) {
    const gt_view *views = &block->views[(size_t)warp * GT_LANES], *previous = NULL;
    lanes &= block->busy[warp];
    GT_EACH_ACTIVE (lane, lanes) {
        if (!previous || memcmp(previous->clocks, views[lane].clocks, sizeof view->clocks) != 0)
            merge_view(order, view, &views[lane]);
        previous = &views[lane];
    }
    for (int scope = BLOCK; scope <= DEVICE; scope++) {
        for (gt_mask alike, rest = lanes; rest; rest &= ~alike) {
            uint32_t time = views[gt_first_lane(rest)].fenced_at[scope];
            alike = 0;
            GT_EACH_ACTIVE (lane, rest)
                alike |= (gt_mask)(views[lane].fenced_at[scope] == time) << lane;
            add_lanes(order, block, warp, time ? alike : 0, time,
                      &view->clocks[GT_VIEW_FENCED + scope]);
        }
    }
}

/* Empties the threads' own views, into the common one if it `keeps` them. */
static void pool_views(gt_hb *order, gt_hb_block *block, bool keeps) {
    for (unsigned warp = 0; warp * GT_LANES < order->threads; warp++) {
        if (keeps && block->busy[warp])
            gather(order, block, warp, GT_ALL_LANES, &block->common);
        GT_EACH_ACTIVE (lane, block->busy[warp])
            drop_view(order, &block->views[warp * GT_LANES + lane]);
        block->busy[warp] = 0;
    }
}

void gt_hb_end_block(gt_hb *order, gt_hb_block *block) {
    pool_views(order, block, false);
    drop_view(order, &block->common);
    for (int i = 0; i < GT_BARRIERS; i++)
        if (block->barriers[i].clocks[GT_VIEW_KNOWN])
            drop_view(order, &block->barriers[i]);
    block->rank = UINT64_MAX;
}

static void scatter(gt_hb *order, gt_hb_block *block, unsigned warp, gt_mask lanes,
                    const gt_view *view) {
    bool is_empty = true;
    for (int i = 0; i < GT_VIEW_SIZE; i++)
        is_empty &= !view->clocks[i];
    GT_EACH_ACTIVE (lane, is_empty ? 0 : lanes)
        merge_view(order, own_view(block, warp * GT_LANES + lane), view);
}

void gt_hb_arrive(gt_hb *order, gt_hb_block *block, const gt_warp *warp, unsigned barrier) {
    const gt_lane_group *lane_group = warp->groups;
    if (lane_group->op->b == GT_NO_REGISTER)
        return;
    gt_view *view = &block->barriers[barrier];
    gather(order, block, warp->number, GT_ALL_LANES, view);
    add_lanes(order, block, warp->number, GT_ALL_LANES, block->time, &view->clocks[GT_VIEW_KNOWN]);
    block->time++;
}

/* A barrier passes on more than what is known. If each thread fences and then one raises a flag
 * after the barrier, a GPU releases all their writes, and much code relies on that. */
void gt_hb_open(gt_hb *order, gt_hb_block *block, const gt_cta *cta, unsigned barrier) {
    const gt_barrier *state = &cta->barriers[barrier];
    if (!state->expected || (unsigned)__builtin_popcount(state->warps) == cta->warp_count) {
        pool_views(order, block, true);
        block->floor = block->time++;
    } else {
        GT_EACH_ACTIVE (warp, state->warps)
            scatter(order, block, warp, GT_ALL_LANES, &block->barriers[barrier]);
    }
    drop_view(order, &block->barriers[barrier]);
}

static void warp_exchange(gt_hb_block *block, unsigned warp, gt_mask group) {
    GT_EACH_ACTIVE (lane, group)
        block->warp_exchanges[warp * GT_LANES + lane] = (gt_warp_exchange){block->time, group};
    block->has_warp_exchanges = true;
}

void gt_hb_warp_sync(gt_hb *order, gt_hb_block *block, const gt_warp *warp, bool is_barrier,
                     gt_mask lanes) {
    uint32_t size = order->threads - warp->number * GT_LANES;
    gt_mask absent = size < GT_LANES ? GT_ALL_LANES << size : 0;
    for (gt_mask group; lanes; lanes &= ~group) {
        unsigned leader = gt_first_lane(lanes);
        group = (warp->member_masks[leader] & (warp->sync_lanes | ~warp->live)) | 1u << leader;
        gt_view view = {0};
        gather(order, block, warp->number, group, &view);
        if ((group | absent) == GT_ALL_LANES)
            (is_barrier ? block->warp_floors : block->read_floors)[warp->number] = block->time;
        else if (is_barrier)
            add_lanes(order, block, warp->number, group, block->time, &view.clocks[GT_VIEW_KNOWN]);
        else
            warp_exchange(block, warp->number, group);
        scatter(order, block, warp->number, group & warp->live, &view);
        drop_view(order, &view);
    }
    block->time++;
}

/* What every lane of the warp knows. */
static gt_vector_clock *knowledge_of_warp(gt_hb *order, const gt_hb_block *block, unsigned warp) {
    gt_vector_clock *clock = NULL;
    uint64_t key = gt_hb_key(order, block, warp * GT_LANES);
    gt_vector_clock_merge(&order->clocks, &clock, block->common.clocks[GT_VIEW_KNOWN]);
    gt_vector_clock_raise(&order->clocks, &clock, key, order->block_bits, block->floor);
    if (block->warp_floors[warp] > block->floor)
        gt_vector_clock_raise(&order->clocks, &clock, key, WARP_BITS, block->warp_floors[warp]);
    return clock;
}

static int widest_scope(gt_memop memop) {
    return memop.scope == GT_SCOPE_BLOCK ? BLOCK : DEVICE;
}

static bool acquires(gt_memop memop) {
    return memop.order >= GT_ORDER_ACQUIRE && memop.order != GT_ORDER_RELEASE;
}

void gt_hb_fence(gt_hb *order, gt_hb_block *block, const gt_warp *warp, gt_memop memop,
                 gt_mask lanes) {
    gt_vector_clocks *clocks = &order->clocks;
    gt_vector_clock *shared = knowledge_of_warp(order, block, warp->number);
    GT_EACH_ACTIVE (lane, lanes) {
        uint32_t thread = warp->number * GT_LANES + lane;
        gt_vector_clock **own = own_view(block, thread)->clocks, *past = NULL;
        for (int scope = BLOCK; acquires(memop) && scope <= widest_scope(memop); scope++) {
            gt_vector_clock_merge(clocks, &own[GT_VIEW_KNOWN],
                                  block->common.clocks[GT_VIEW_SEEN + scope]);
            gt_vector_clock_merge(clocks, &own[GT_VIEW_KNOWN], own[GT_VIEW_SEEN + scope]);
            gt_vector_clock_drop(clocks, &own[GT_VIEW_SEEN + scope]);
        }
        if (!gt_hb_releases(memop))
            continue;
        gt_vector_clock_merge(clocks, &past, shared);
        gt_vector_clock_merge(clocks, &past, own[GT_VIEW_KNOWN]);
        for (int scope = BLOCK; scope <= widest_scope(memop); scope++) {
            block->views[thread].fenced_at[scope] = block->time;
            gt_vector_clock_drop(clocks, &own[GT_VIEW_FENCED + scope]);
            gt_vector_clock_merge(clocks, &own[GT_VIEW_FENCED + scope], past);
        }
        gt_vector_clock_drop(clocks, &past);
    }
    gt_vector_clock_drop(clocks, &shared);
    block->time++;
}

void gt_hb_read(gt_hb *order, gt_hb_block *block, uint32_t thread, gt_memop memop,
                const gt_release_clock *release_clock) {
    gt_vector_clock **own = own_view(block, thread)->clocks;
    for (const share *s = release_clock->shares; s; s = s->next)
        if (s->rank == block->rank)
            gt_vector_clock_merge(&order->clocks,
                                  &own[acquires(memop) ? GT_VIEW_KNOWN : GT_VIEW_SEEN], s->clock);
    if (widest_scope(memop) == DEVICE)
        gt_vector_clock_merge(&order->clocks,
                              &own[acquires(memop) ? GT_VIEW_KNOWN : GT_VIEW_SEEN + DEVICE],
                              release_clock->device);
}

static share *find_share(gt_hb *order, const gt_hb_block *block, gt_release_clock *release_clock) {
    share *unused = NULL;
    for (share *s = release_clock->shares; s; s = s->next) {
        if (s->rank == block->rank)
            return s;
        unused = s->rank != s->block->rank || !s->clock ? s : unused;
    }
    if (!unused) {
        if (!(unused = gt_arena_allocate(order->clocks.arena, sizeof *unused)))
            return NULL;
        unused->next = release_clock->shares;
        release_clock->shares = unused;
    }
    gt_vector_clock_drop(&order->clocks, &unused->clock);
    unused->block = block;
    unused->rank = block->rank;
    return unused;
}

/* What is released to the device is there for the thread's own block too, even to a reader whose
 * scope is the block. */
void gt_hb_write(gt_hb *order, gt_hb_block *block, uint32_t thread, gt_memop memop,
                 gt_release_clock **release_clock) {
    gt_vector_clocks *clocks = &order->clocks;
    if (!*release_clock &&
        !(*release_clock = gt_arena_allocate(clocks->arena, sizeof **release_clock)))
        return;
    share *own = find_share(order, block, *release_clock);
    if (!own)
        return;
    gt_vector_clock *past = NULL, **targets[] = {&own->clock, &(*release_clock)->device};
    if (gt_hb_releases(memop)) {
        past = knowledge_of_warp(order, block, thread / GT_LANES);
        gt_vector_clock_merge(clocks, &past, block->views[thread].clocks[GT_VIEW_KNOWN]);
    }
    for (int scope = BLOCK; scope <= widest_scope(memop); scope++) {
        gt_vector_clock_merge(clocks, targets[scope], past);
        gt_vector_clock_merge(clocks, targets[scope], block->common.clocks[GT_VIEW_FENCED + scope]);
        gt_vector_clock_merge(clocks, targets[scope],
                              block->views[thread].clocks[GT_VIEW_FENCED + scope]);
        gt_vector_clock_raise(clocks, targets[scope], gt_hb_key(order, block, thread), 0,
                              gt_hb_releases(memop) ? block->time
                                                    : block->views[thread].fenced_at[scope]);
    }
    gt_vector_clock_drop(clocks, &past);
    (*release_clock)->releaser = gt_hb_key(order, block, thread);
}

void gt_hb_overwrite(gt_hb *order, uint64_t key, gt_memop memop, gt_release_clock *release_clock) {
    if (memop.order != GT_ORDER_WEAK && release_clock->releaser == key)
        return;
    gt_vector_clock_drop(&order->clocks, &release_clock->device);
    for (share *s = release_clock->shares; s; s = s->next)
        gt_vector_clock_drop(&order->clocks, &s->clock);
}
