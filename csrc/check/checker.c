#include "check/checker.h"

#include "check/buffers.h"
#include "check/parallel/ownership.h"
#include "sim/shadow/memory_shadow.h"
#include "sim/shadow/register_shadow.h"

/* A gt_cta's `watch`. */
typedef struct {
    gt_block_races races;
    gt_block_sync sync;
} watched_block;

static gt_checker *checker_of(gt_observer *observer) {
    return (gt_checker *)observer;
}

static void start_block(gt_observer *observer, gt_cta *cta) {
    gt_checker *c = checker_of(observer);
    watched_block *block = cta->watch ? cta->watch : gt_arena_allocate(&c->arena, sizeof *block);
    cta->watch = block && (!c->finds_races || gt_races_start_block(&c->races, &block->races, cta))
                     ? block
                     : NULL;
    if (cta->watch)
        gt_sync_start_block(&block->sync, cta);
}

static void end_block(gt_observer *observer, gt_cta *cta) {
    watched_block *block = cta->watch;
    if (block && checker_of(observer)->finds_races)
        gt_hb_end_block(&checker_of(observer)->races.order, &block->races.order);
}

static bool can_race(const gt_region *region) {
    return region->kind != GT_REGION_CONSTANT && !gt_buffers_is_all_const(region) &&
           !region->is_private;
}

/* `racing` has the lanes that could race. */
static bool see(gt_checker *c, gt_warp *warp, const gt_access *access, const gt_access *racing) {
    watched_block *block = warp->cta->watch;
    gt_buffers_see(&c->findings, warp, access);
    if (block && c->finds_races && racing->lanes && can_race(access->region) &&
        !gt_races_see(&c->races, &block->races, warp, racing))
        return false;
    if (block && c->checks_sync)
        gt_sync_access(&c->sync, &block->sync, warp, access);
    return true;
}

static bool see_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    return see(checker_of(observer), warp, access, access);
}

bool gt_checker_is_content(const gt_checker *c) {
    return !c->findings.records.count && !c->races.pairs.count && !c->arena.failed &&
           !c->findings.arena.failed;
}

static bool calls_off(gt_observer *observer) {
    return !gt_checker_is_content(checker_of(observer));
}

/* What is stored with unset bits may need a new shadow, and a record of the store. */
static bool may_try(const gt_checker *c, const gt_warp *warp, const gt_access *access) {
    return access->op->memop.mode == GT_READ ||
           (can_race(access->region) &&
            !(c->observer.use_unset &&
              gt_unset_lanes(gt_unset_masks(warp->frame), access->op->b) & access->lanes));
}

static bool see_access_as_runner_checker(gt_observer *observer, gt_warp *warp,
                                         const gt_access *access) {
    gt_checker *c = checker_of(observer);
    gt_mask own = access->lanes;
    if (access->region->kind != GT_REGION_SHARED &&
        (!may_try(c, warp, access) ||
         (can_race(access->region) &&
          !gt_ownership_take(c->ownership, c->runner, c->finds_races ? &c->races : NULL, access,
                             &own))))
        return gt_warp_fail(warp, access->op, access->lanes, GT_FAULT_CALLED_OFF, "%s", "");
    if (own == access->lanes)
        return see_access(observer, warp, access);
    gt_access racing = *access;
    racing.lanes = own;
    return see(c, warp, access, &racing);
}

static void see_stray(gt_observer *observer, gt_warp *warp, const gt_fault *stray) {
    (void)warp;
    gt_findings_add(&checker_of(observer)->findings, stray);
}

static void release(gt_observer *observer, gt_region *region) {
    gt_races_forget(&checker_of(observer)->races, region);
}

static void fence(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    watched_block *block = warp->cta->watch;
    if (block)
        gt_hb_fence(&checker_of(observer)->races.order, &block->races.order, warp, op->memop,
                    lanes);
}

static void warp_sync(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    gt_checker *c = checker_of(observer);
    watched_block *block = warp->cta->watch;
    if (block && c->finds_races)
        gt_hb_warp_sync(&c->races.order, &block->races.order, warp, !op->effect, lanes);
    if (block && c->checks_sync)
        gt_sync_warp_sync(&c->sync, &block->sync, warp, op, lanes);
}

static void arrive(gt_observer *observer, gt_warp *warp, unsigned barrier) {
    gt_checker *c = checker_of(observer);
    watched_block *block = warp->cta->watch;
    if (block && c->finds_races)
        gt_hb_arrive(&c->races.order, &block->races.order, warp, barrier);
    if (block && c->checks_sync)
        gt_sync_arrive(&c->sync, &block->sync, warp, barrier);
}

static void open_barrier(gt_observer *observer, gt_cta *cta, unsigned barrier) {
    gt_checker *c = checker_of(observer);
    watched_block *block = cta->watch;
    if (block && c->finds_races)
        gt_hb_open(&c->races.order, &block->races.order, cta, barrier);
    if (block)
        gt_sync_open(&block->sync, cta, barrier);
}

static void use_unset(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    gt_uninitialized_use(&checker_of(observer)->uninitialized, warp, op, lanes);
}

static void store_unset(gt_observer *observer, gt_warp *warp, const gt_access *access,
                        gt_mask lanes) {
    gt_uninitialized_store(&checker_of(observer)->uninitialized, warp, access, lanes);
}

static void choose_hooks(gt_checker *c) {
    const gt_findings *findings = &c->findings;
    gt_observer *o = &c->observer;
    bool watches_blocks = c->finds_races || c->checks_sync;
    if (watches_blocks)
        *o = (gt_observer){start_block, end_block, .warp_sync = warp_sync, .arrive = arrive,
                           .open = open_barrier};
    if (watches_blocks || gt_findings_wanted(findings, GT_FINDING_CONST_WRITE) ||
        gt_findings_wanted(findings, GT_FINDING_UNWRITTEN))
        o->access = see_access;
    if (gt_findings_wanted(findings, GT_FINDING_OUT_OF_BOUNDS))
        o->stray = see_stray;
    if (c->finds_races) {
        o->release = release;
        o->fence = fence;
    }
    if (gt_findings_wanted(findings, GT_FINDING_UNINITIALIZED)) {
        o->use_unset = use_unset;
        o->store_unset = store_unset;
    }
    c->needs_one_runner = watches_blocks || o->use_unset;
}

static void start(gt_checker *c, const gt_launch *launch, gt_grid *grid) {
    *c = (gt_checker){.grid = grid,
                      .call_paths = {.arena = &c->arena},
                      .sync = {&c->call_paths, &c->findings},
                      .uninitialized = {&c->call_paths, &c->findings, .grid = grid}};
    gt_findings_start(&c->findings, launch);
    c->finds_races = gt_findings_wanted(&c->findings, GT_FINDING_RACE);
    c->checks_sync = gt_findings_wanted(&c->findings, GT_FINDING_SYNC);
    gt_races_start(&c->races, grid, &c->call_paths);
    choose_hooks(c);
}

void gt_checker_start_runner_checker(gt_checker *runner_checker, const gt_checker *main_checker,
                                     gt_ownership *ownership, unsigned runner) {
    start(runner_checker, main_checker->findings.launch, main_checker->grid);
    runner_checker->observer.access = see_access_as_runner_checker;
    runner_checker->observer.calls_off = calls_off;
    runner_checker->ownership = ownership;
    runner_checker->runner = runner;
}

/* A kernel that runs untracked may set any bit that it can reach. */
static bool prepare_shadows(const gt_checker *c, const gt_launch *launch) {
    gt_address_space *memory = c->grid->code->linked_ptx->memory;
    if (!c->observer.use_unset)
        gt_shadow_drop_all(memory, !launch->reaches_any_allocation);
    for (size_t i = 0; i < launch->buffer_count; i++) {
        if (!c->observer.use_unset && !launch->buffers[i].is_const)
            gt_shadow_drop(c->regions[i]);
        if (c->observer.use_unset && launch->buffers[i].is_output &&
            !gt_shadow_make(memory, c->regions[i], true))
            return false;
    }
    return true;
}

gt_status gt_checker_start(gt_checker *c, const gt_launch *launch, gt_grid *grid,
                           gt_region *const *regions, gt_error *error) {
    start(c, launch, grid);
    c->regions = regions;
    grid->observer = &c->observer;
    grid->runners = c->needs_one_runner ? 1 : grid->runners;
    const gt_address_space *memory = grid->code->linked_ptx->memory;
    if (!prepare_shadows(c, launch))
        return gt_address_space_lack(memory, GT_SHADOW_NEED, error);
    if (!gt_buffers_watch(&c->findings, regions, gt_grid_memory_budget(grid), &c->arena))
        return gt_address_space_lack(memory, "the record of written outputs", error);
    return GT_OK;
}

/* An output that is amiss is worth telling of only if nothing else explains it. */
gt_status gt_checker_report(gt_checker *c, const gt_fault *ending, const char *window,
                            gt_report *report, gt_error *error) {
    if (ending->kind == GT_FAULT_MEMORY)
        return gt_address_space_lack(c->grid->code->linked_ptx->memory, ending->detail, error);
    gt_race_pairs_report(&c->races.pairs, c->grid, &c->findings);
    bool is_clean = !ending->kind && !c->findings.records.count;
    if (is_clean)
        gt_uninitialized_report_outputs(&c->uninitialized, c->regions, window);
    if (c->arena.failed)
        return GT_FAIL_MEMORY(error);
    bool is_ordered = c->needs_one_runner || c->grid->code->communicates;
    GT_TRY(gt_findings_report(&c->findings, ending, is_ordered, report, error));
    if (is_clean)
        gt_buffers_report_unwritten(c->findings.launch, c->regions, window, report);
    return GT_OK;
}

void gt_checker_free(gt_checker *c) {
    if (!c->ownership) {
        c->grid->observer = NULL;
        gt_buffers_end_watch(c->findings.launch, c->regions);
    }
    gt_races_free(&c->races);
    gt_uninitialized_free(&c->uninitialized);
    gt_findings_free(&c->findings);
    gt_arena_free(&c->arena);
}
