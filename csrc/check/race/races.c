/* The "race" check: finds data races in shared and global memory.
 *
 * Each region has shadow cells, which hold records of earlier accesses. In accesses.c, each lane's
 * access is judged against its cell's records by rules.h, and then added to them. That is put off
 * for as long as no race is possible; see deferred/deferral.h. happens_before.h follows the
 * synchronization, and race_pairs.h turns races into findings. The grids that device code launches
 * share all that with their parent; see grid_order.h. */
#include "check/race/races.h"

#include "check/race/mbarrier_order.h"

#include <stdlib.h>
#include <sys/param.h>

static void start_grid(gt_observer *observer, gt_grid *grid) {
    gt_races *races = (gt_races *)observer;
    const gt_hb *hb = &races->hb;
    races->grid = grid;
    memset(races->series, 0, sizeof races->series);
    races->expires_shared = !grid->code->has_async && gt_grid_cluster_size(grid) == 1;
    gt_grid_order_start(&races->order, grid);
    races->look_back = (gt_look_back){.first_rank = hb->first_key >> hb->block_bits};
    (void)GT_LIST_ADD(races->arena, races->pairs.grids,
                      (gt_keyed_grid){grid, hb->first_key, hb->block_bits});
}

static bool may_have_async(const gt_code *code) {
    return code->has_async || (code->calls_runtime && code->linked_ptx->mentions_async);
}

static bool reports_races(const gt_checker *checker) {
    return checker->checks->launch->checks >> GT_FINDING_RACE & 1;
}

/* The "sync" check needs happens-before only for mbarriers. */
static void start(gt_checker *checker) {
    gt_races *races = (gt_races *)checker;
    gt_grid *grid = checker->checks->grid;
    if (!reports_races(checker) && !may_have_async(grid->code)) {
        checker->observer = (gt_observer){.slot = checker->observer.slot};
        return;
    }
    if (!grid->code->has_partial_sync && !grid->code->calls_runtime)
        checker->observer.barrier_arrive = NULL; /* no barrier has a thread count */
    races->sites.arena = races->arena = &checker->checks->arena;
    races->block_arena = &checker->checks->block_arena;
    races->hb.view_shift = gt_grid_order_key_bits(grid);
    unsigned key_bits = races->hb.view_shift + (may_have_async(grid->code) ? GT_VIEW_BITS : 0);
    races->order.hb = &races->hb;
    races->hb.clocks = (gt_vector_clocks){races->arena, key_bits, NULL};
    races->pairs = (gt_race_pairs){checker->checks, &races->hb, .sites = &races->sites};
    races->overflow_lists.arena = races->arena;
    races->overflow_lists.budget = gt_grid_memory_budget(grid);
    races->last_epoch = (1u << MIN(GT_ACCESS_RECORD_BITS - key_bits, 31)) - 1;
    start_grid(&checker->observer, grid);
}

static void end_history(gt_races *races, gt_race_history *h) {
    gt_shadow_cells_free(&h->cells);
    free(h->release_clocks);
    gt_deferral_free(races, &h->deferral);
    *h = (gt_race_history){.next_spare = races->spare};
    races->spare = h;
}

static void free_histories(gt_checker *checker) {
    gt_races *races = (gt_races *)checker;
    GT_EACH_ITEM (gt_race_history *, h, races->histories)
        if ((*h)->region)
            end_history(races, *h);
}

static void end_grid(gt_observer *observer, gt_grid *grid) {
    gt_races *races = (gt_races *)observer;
    GT_EACH_ITEM (gt_block_races *, block, races->blocks)
        for (size_t i = 0; (*block)->shared && i < grid->code->shared_regions.count; i++)
            if ((*block)->shared[i])
                end_history(races, (*block)->shared[i]);
    races->blocks.count = 0;
    gt_grid_order_end(&races->order, grid);
}

static void queue_grid(gt_observer *observer, gt_warp *warp, unsigned lane, gt_grid *child) {
    gt_hb_launch(warp->cta->observer_state[observer->slot], warp->number * GT_LANES + lane,
                 &child->launch_clock);
}

static void order_grids(gt_observer *observer, const gt_grid *earlier, gt_grid *later) {
    gt_vector_clock_merge(&((gt_races *)observer)->hb.clocks, &later->stream_clock,
                          earlier->stream_clock);
}

static void retire_grid(gt_observer *observer, gt_grid *grid) {
    gt_vector_clock_drop(&((gt_races *)observer)->hb.clocks, &grid->stream_clock);
}

static bool start_block(gt_observer *observer, gt_cta *cta) {
    gt_races *races = (gt_races *)observer;
    gt_block_races *block = gt_checker_start_block(&races->checker, cta, sizeof *block);
    if (!block)
        return false;
    if (!block->shared) {
        gt_arena *arena = races->block_arena;
        const gt_code *code = races->grid->code;
        size_t lanes = (size_t)cta->warp_count * GT_LANES;
        block->hb.thread_sets = gt_arena_allocate(arena, lanes * sizeof(gt_clock_set));
        block->hb.warp_exchanges = gt_arena_allocate(arena, lanes * sizeof(gt_warp_exchange));
        block->shared = gt_arena_allocate(arena, code->shared_regions.count * sizeof(void *));
        block->own_accesses = gt_arena_allocate(arena, cta->warp_count * sizeof(gt_own_accesses));
        (void)GT_LIST_ADD(arena, races->blocks, block);
        if (code->has_compare_and_swap)
            block->recent_reads =
                gt_arena_allocate(arena, cta->warp_count * sizeof(gt_recent_reads));
    }
    gt_grid_order_start_block(&races->order, &block->hb, cta->rank);
    gt_cluster_order_start_block(races, cta);
    gt_word_table_clear(&block->repeated_stores);
    if (races->grid->code->has_async)
        gt_async_order_start_block(races, cta);
    for (size_t i = 0;
         !races->expires_shared && block->shared && i < races->grid->code->shared_regions.count;
         i++)
        if (block->shared[i])
            gt_shadow_cells_clear(&((gt_race_history *)block->shared[i])->cells,
                                  &races->overflow_lists);
    for (unsigned warp = 0; block->recent_reads && warp < cta->warp_count; warp++)
        block->recent_reads[warp].count = 0;
    for (unsigned warp = 0; block->own_accesses && warp < cta->warp_count; warp++)
        block->own_accesses[warp].count = 0;
    return !races->arena->failed && !races->block_arena->failed;
}

static void end_block(gt_observer *observer, gt_cta *cta) {
    gt_races *races = (gt_races *)observer;
    races->ended_blocks++;
    gt_cluster_order_end_block(races, cta);
    gt_mbarrier_order_end_block(races, cta);
    if (races->grid->runtime)
        gt_grid_order_end_block(&races->order, cta->observer_state[observer->slot]);
    gt_hb_end_block(observer, cta);
}

/* Each runner of a speculative run has its own histories. NULL if memory ran out. */
static void **global_slot(gt_races *races, const gt_region *region) {
    gt_word_entry *entry =
        gt_word_table_add(&races->global_histories, races->arena, (uintptr_t)region, SIZE_MAX);
    return entry ? &entry->pointer : NULL;
}

/* A log has offsets of 32 bits, and the keys of one grid. Heap blocks are many and small. */
static bool may_defer(const gt_races *races, const gt_region *region) {
    if (region->kind == GT_REGION_SHARED)
        return races->expires_shared;
    return region->size < UINT32_MAX - GT_SLACK && !races->grid->runtime &&
           region->kind != GT_REGION_HEAP;
}

gt_race_history *gt_races_find_history(gt_races *races, gt_block_races *block, gt_region *region) {
    bool is_shared = region->kind == GT_REGION_SHARED;
    void **slot = is_shared ? &block->shared[region->number] : global_slot(races, region);
    if (!slot || *slot)
        return slot ? *slot : NULL;
    gt_race_history *h = races->spare ? races->spare : gt_arena_allocate(races->arena, sizeof *h);
    if (!h || (!races->spare && !GT_LIST_ADD(races->arena, races->histories, h)))
        return NULL;
    races->spare = h->next_spare;
    *h = (gt_race_history){region, gt_shadow_cells_make(region->size),
                           .expires = is_shared && races->expires_shared,
                           .deferral.is_judging = !may_defer(races, region)};
    *slot = h;
    return h;
}

static void free_region(gt_observer *observer, gt_warp *warp, const gt_op *op, unsigned lane,
                        gt_region *region) {
    gt_races *races = (gt_races *)observer;
    gt_race_history *h = gt_word_table_pointer(&races->global_histories, (uintptr_t)region);
    if (h) {
        gt_races_check_free(races, h, warp, op, lane);
        end_history(races, h);
        void **slot = global_slot(races, region);
        if (slot)
            *slot = NULL;
    }
}

static void finish(gt_checker *checker) {
    gt_races *races = (gt_races *)checker;
    gt_checks *checks = checker->checks;
    if (!races->grid)
        return;
    if (reports_races(checker))
        gt_race_pairs_report(&races->pairs,
                             checks->is_cut_short ||
                                 races->ended_blocks < gt_grid_block_count(races->grid));
}

const gt_checker_type gt_race_checker = {
    .kinds = 1 << GT_FINDING_RACE | 1 << GT_FINDING_SYNC,
    .cores = GT_CORES_SPECULATIVE,
    .size = sizeof(gt_races),
    .hooks = {.start_grid = start_grid,
              .end_grid = end_grid,
              .queue_grid = queue_grid,
              .order_grids = order_grids,
              .retire_grid = retire_grid,
              .start_block = start_block,
              .end_block = end_block,
              .access = gt_races_check_access,
              .ignores = GT_IGNORE_CONST_READS,
              .free_region = free_region,
              .fence = gt_hb_fence,
              .proxy_fence = gt_hb_proxy_fence,
              .commit_group = gt_async_order_commit,
              .wait_group = gt_async_order_wait,
              .mbarrier = gt_mbarrier_order_note,
              .cluster_arrive = gt_cluster_order_arrive,
              .cluster_open = gt_cluster_order_open,
              .cluster_wait = gt_cluster_order_wait,
              .warp_sync = gt_hb_warp_sync,
              .barrier_arrive = gt_hb_barrier_arrive,
              .barrier_open = gt_hb_barrier_open},
    .start = start,
    .finish = finish,
    .free = free_histories,
};
