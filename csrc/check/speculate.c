#include "check/speculate.h"

#include "check/race/rules.h"
#include "check/race/word_table.h"
#include "sim/decode/cfg.h"
#include "sim/decode/operand_list.h"
#include "sim/exec/scheduler.h"
#include "sim/exec/update_log.h"
#include "sim/shadow/memory_shadow.h"
#include "sim/shadow/origins.h"
#include "sim/shadow/register_shadow.h"

#include <stdlib.h>

enum { SLOT = GT_MAX_OBSERVERS - 1 };

/* What the runners share. */
typedef struct {
    gt_runner_observers runner_observers;
    const gt_checks *checks;
    const char *window;
    atomic_bool has_failed;
    atomic_uint runner_count;
    gt_conflicts conflicts;
    gt_update_queue updates;
    pthread_mutex_t shadow_lock;
} speculation;

/* Observes one runner, ahead of that runner's checkers. */
typedef struct {
    gt_observer observer;
    speculation *shared;
    unsigned runner;
    GT_LIST(gt_block_accesses *) blocks;
    gt_word_table unread_results; /* by the address of an atomic's operation */
    gt_checks checks;             /* without checks, only its arena and its observers are used */
} speculator;

static gt_block_accesses *accesses_of(const gt_cta *cta) {
    return cta->cluster->blocks[0]->observer_state[SLOT];
}

static bool start_block(gt_observer *observer, gt_cta *cta) {
    speculator *s = (speculator *)observer;
    if (accesses_of(cta))
        return true;
    gt_block_accesses *block = gt_arena_allocate(&s->checks.arena, sizeof *block);
    if (!block || !GT_LIST_ADD(&s->checks.arena, s->blocks, block))
        return false;
    block->runner = s->runner;
    return (cta->observer_state[SLOT] = block);
}

static void end_accesses(const speculator *s, gt_block_accesses *block) {
    if (!s->shared->has_failed && !gt_conflicts_end_block(&s->shared->conflicts, block))
        s->shared->has_failed = true;
}

static void end_block(gt_observer *observer, gt_cta *cta) {
    end_accesses((speculator *)observer, accesses_of(cta));
}

static bool has_failed(const speculator *s) {
    const gt_checks *checks = &s->checks;
    if (checks->findings.records.count || checks->has_held_back || checks->arena.failed ||
        checks->block_arena.failed || gt_update_queue_is_inexact(&s->shared->updates))
        s->shared->has_failed = true;
    return s->shared->has_failed;
}

static bool should_stop(gt_observer *observer, const gt_cta *cta) {
    const speculator *s = (speculator *)observer;
    if (!has_failed(s) && !gt_conflicts_poll(&s->shared->conflicts, accesses_of(cta)))
        s->shared->has_failed = true;
    return s->shared->has_failed;
}

/* Unset bits */

static gt_mask lanes_storing_unset(const gt_warp *warp, const gt_access *access) {
    bool is_tracked = GT_IS_OBSERVED(warp->observers, use_unset) && !gt_access_is_span(access);
    return is_tracked ? gt_unset_lanes(gt_unset_masks(warp->frame), access->op->b) & access->lanes
                      : 0;
}

static bool updates_unset(const gt_warp *warp, const gt_access *access) {
    const char *shadow = access->region->unset;
    unsigned size = access->op->memop.size;
    uint64_t unset = 0;
    GT_EACH_ACTIVE (lane, shadow ? access->lanes : 0) {
        uint64_t bits; /* a shadow has slack for this */
        memcpy(&bits, shadow + access->origin + access->offsets[lane], sizeof bits);
        unset |= bits;
    }
    return unset << (64 - 8 * size) || lanes_storing_unset(warp, access);
}

/* The interpreter would make the shadow without a lock. */
static bool make_shadow(speculation *shared, const gt_warp *warp, gt_region *region) {
    pthread_mutex_lock(&shared->shadow_lock);
    bool has_shadow = region->unset || gt_shadow_make(warp->memory, region, false);
    pthread_mutex_unlock(&shared->shadow_lock);
    return has_shadow;
}

static bool is_in_field(const gt_buffer *buffer, const char *window, uint64_t byte) {
    if (!buffer->element_size || gt_buffers_distance(buffer, (int64_t)byte))
        return false;
    uint64_t offset = (byte - gt_buffers_start(buffer)) % buffer->element_size;
    gt_span whole;
    size_t count;
    const gt_span *fields = gt_buffer_fields(buffer, window, &whole, &count);
    for (size_t i = 0; i < count; i++)
        if (offset - fields[i].offset < fields[i].size)
            return true;
    return false;
}

/* Whether uninitialized.c could report this unset byte when the run has ended. It does not for
 * padding, or in memory that host code has allocated. */
static bool may_be_reported(const speculator *s, const gt_unset_origins *origins,
                            const gt_region *region, uint64_t byte) {
    if (region->kind != GT_REGION_BUFFER || gt_origins_get(origins, (uint8_t)region->unset[byte]))
        return true;
    for (size_t i = 0; region->buffers && i < region->buffers->argument_count; i++)
        if (is_in_field(&s->checks.launch->buffers[region->buffers->indices.items[i]],
                        s->shared->window, byte))
            return true;
    return false;
}

/* It takes the place of that checker's hook, whose records the runners cannot share. */
static void store_unset(gt_observer *observer, gt_warp *warp, const gt_access *access,
                        gt_mask lanes) {
    const speculator *s = (speculator *)observer;
    const gt_region *region = access->region;
    GT_EACH_ACTIVE (lane, region->kind == GT_REGION_SHARED ? 0 : lanes) {
        uint64_t start = access->origin + access->offsets[lane];
        for (uint64_t byte = start; byte < start + access->op->memop.size; byte++)
            if (region->unset[byte] && may_be_reported(s, gt_origins_of(warp), region, byte))
                s->shared->has_failed = true;
    }
}

/* Atomics */

/* libcu++ takes the address of its copy of a result, so the specializer keeps that store. The user
 * gets the value only by a load of the copy. */
static bool stores_unread_copy(const gt_function *function, const gt_op *store) {
    if (function == function->original || store->memop.mode != GT_WRITE ||
        store->memop.base != GT_BASE_FRAME || !gt_op_location(store) ||
        !gt_op_location(store)->file->is_third_party)
        return false;
    for (const gt_op *op = store; op < function->ops + function->op_count; op++)
        if (op->memop.mode == GT_READ && op->memop.base == GT_BASE_FRAME &&
            op->offset == store->offset)
            return false;
    return true;
}

/* Whether some path from the operation reads its result, or memory ran out. */
static bool may_read_result(const gt_code *code, const gt_function *function, const gt_op *maker) {
    gt_arena arena = {0};
    bool *is_visited = gt_arena_allocate(&arena, function->op_count), is_read = false;
    GT_LIST(const gt_op *) starts = {0};
    (void)GT_LIST_ADD(&arena, starts, maker + 1);
    while (starts.count && !is_read && !arena.failed) {
        for (const gt_op *op = starts.items[--starts.count];
             op < function->ops + function->op_count && !is_visited[op - function->ops]; op++) {
            is_visited[op - function->ops] = true;
            is_read |= gt_op_reads(code, op, maker->d) && !stores_unread_copy(function, op);
            if (gt_op_jumps(op))
                (void)GT_LIST_ADD(&arena, starts, op->target);
            if (gt_op_writes(code, op, maker->d) || op->kind > GT_OP_BRANCH)
                break;
        }
    }
    is_read |= arena.failed;
    gt_arena_free(&arena);
    return is_read;
}

/* The analysis behind `ignores_atomic_results` can lose a value in the -G build's local variables.
 * The specializer removes only what is certainly dead, so the code that runs has the last word. */
static bool is_result_unread(speculator *s, const gt_warp *warp, const gt_op *op) {
    return op->d == GT_NO_REGISTER || gt_word_table_find(&s->unread_results, (uintptr_t)op) ||
           (!may_read_result(warp->code, warp->frame->function, op) &&
            gt_word_table_add(&s->unread_results, &s->checks.arena, (uintptr_t)op, SIZE_MAX));
}

/* A queue with no order takes only the one kind that the code is known to have, which leaves out
 * the reductions of surfaces. */
static bool can_log(speculator *s, const gt_warp *warp, const gt_access *access) {
    const gt_op *op = access->op;
    return gt_grid_may_log(gt_warp_grid(warp), op->memop) &&
           (s->shared->updates.is_ordered || warp->code->atomic_kind == op->detail + 1) &&
           (!s->shared->checks || is_result_unread(s, warp, op)) && !updates_unset(warp, access);
}

/* Accesses */

/* A write to read-only memory is a finding, and one to the console must keep its place in the
 * output. Host code may be watching its own memory, and whether that races depends on when the
 * kernel wrote; see gt_footprint_merge. Other volatile accesses are like plain ones, as long as the
 * kernel waits for none. */
static bool needs_order(speculator *s, const gt_warp *warp, const gt_access *access) {
    gt_memop memop = access->op->memop;
    const gt_region *region = access->region;
    bool may_be_watched = region->is_host_memory && warp->code->communicates &&
                          gt_warp_grid(warp)->common_observers[GT_RECORDER];
    if (memop.mode != GT_READ && (may_be_watched || !gt_race_is_possible_in(region)))
        return true;
    if (memop.order == GT_ORDER_WEAK && memop.mode != GT_UPDATE)
        return false;
    if (region->is_host_memory && memop.scope == GT_SCOPE_SYSTEM)
        return true;
    if (memop.mode == GT_UPDATE)
        return !can_log(s, warp, access);
    return memop.order != GT_ORDER_VOLATILE || warp->code->synchronises_through_memory;
}

static gt_access_verdict judge(speculator *s, const gt_warp *warp, const gt_access *access) {
    gt_region *region = access->region;
    bool is_store = access->op->memop.mode == GT_WRITE;
    bool stores_unset = is_store && lanes_storing_unset(warp, access);
    if (needs_order(s, warp, access) ||
        (stores_unset && !region->unset && !make_shadow(s->shared, warp, region)))
        return GT_ACCESS_CONFLICTS;
    const void *stored = is_store && !stores_unset ? gt_warp_register(warp, access->op->b) : NULL;
    return gt_race_is_possible_in(region)
               ? gt_conflicts_note(&s->shared->conflicts, accesses_of(warp->cta), access, stored)
               : GT_ACCESS_CANNOT_RACE;
}

static bool on_access(gt_observer *observer, gt_warp *warp, const gt_access *access) {
    speculator *s = (speculator *)observer;
    gt_access_verdict verdict = judge(s, warp, access);
    s->checks.cannot_race = verdict == GT_ACCESS_CANNOT_RACE;
    s->checks.is_spread = verdict == GT_ACCESS_IS_SPREAD;
    return verdict != GT_ACCESS_CONFLICTS ||
           gt_warp_fail(warp, access->op, access->lanes, GT_FAULT_ABORTED, "%s", "");
}

/* A fence may order what other streams do, by when it comes. */
static void on_fence(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes) {
    (void)warp, (void)lanes;
    if (op->memop.scope >= GT_SCOPE_DEVICE)
        ((speculator *)observer)->shared->has_failed = true;
}

/* Runners */

static const gt_observers *start_runner(gt_runner_observers *own, const gt_grid *grid) {
    speculation *shared = (speculation *)own;
    speculator *s = calloc(1, sizeof *s);
    if (!s)
        return NULL;
    s->observer = (gt_observer){.start_block = start_block,
                                .end_block = end_block,
                                .should_stop = should_stop,
                                .access = on_access,
                                .ignores = GT_IGNORE_SHARED,
                                .fence = on_fence,
                                .store_unset = store_unset};
    s->shared = shared;
    s->runner = shared->runner_count++;
    const gt_checks *checks = shared->checks;
    gt_observers *observers = &s->checks.observers;
    if (checks) {
        gt_checks_make(&s->checks, checks->launch, checks->grid, checks->regions, &s->observer);
        observers->store_unset[1] = NULL;
    } else {
        gt_observers_add(observers, &s->observer);
        gt_observers_add(observers, grid->common_observers[GT_UNDO_LOG]);
    }
    return observers;
}

/* Blocks that a timeout has stopped count too, since a conflict may have caused it. */
static void end_runner(const gt_observers *observers) {
    speculator *s = (speculator *)observers->should_stop[0];
    has_failed(s);
    GT_EACH_ITEM (gt_block_accesses *, block, s->blocks) {
        end_accesses(s, *block);
        gt_block_accesses_free(*block);
    }
    gt_checks_free(&s->checks);
    free(s);
}

bool gt_speculate_run(const gt_grid *grid, const gt_checks *checks, const char *window,
                      gt_assumptions *assumed, gt_fault *ending) {
    speculation shared = {
        {start_runner, end_runner}, checks, window, .shadow_lock = PTHREAD_MUTEX_INITIALIZER};
    gt_conflicts_start(&shared.conflicts, gt_grid_memory_budget(grid), *assumed);
    gt_update_queue_start(&shared.updates, gt_grid_memory_budget(grid),
                          grid->code->atomic_kind == GT_ORDERED_ATOMICS);
    gt_grid own = *grid;
    own.runner_observers = &shared.runner_observers;
    own.updates = grid->ignores_atomic_results ? &shared.updates : NULL;
    gt_scheduler_run(&own, ending);
    gt_conflicts_free(&shared.conflicts);
    gt_scratch_free(&shared.updates.scratch);
    /* Each runner had the whole budget. */
    uint64_t budget = grid->schedule.instruction_budget;
    if (!shared.has_failed && (!ending->kind || ending->kind == GT_FAULT_TIMEOUT) &&
        (!budget || (!ending->kind && *grid->instructions <= budget)))
        return true;
    *assumed = shared.conflicts.tenable;
    return false;
}
