#include "check/checks.h"

#include "check/buffers.h"
#include "sim/shadow/memory_shadow.h"

#define ADDRESS(type) &(type),
static const gt_checker_type *const types[] = {GT_CHECKERS(ADDRESS)};
enum { TYPE_COUNT = sizeof types / sizeof *types };
_Static_assert((int)TYPE_COUNT < GT_MAX_OBSERVERS, "a speculative run adds one more observer");

/* Steps `each` through the checkers that have this function. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define EACH_CHECKER(each, checks, function)                                                       \
    for (size_t i_ = 0; i_ < (checks)->checkers.count; i_++)                                       \
        for (gt_checker *each = (checks)->checkers.items[i_]; (each) && (each)->type->function;    \
             (each) = NULL)
// NOLINTEND(bugprone-macro-parentheses)

static void start(gt_checks *checks, const gt_launch *launch, gt_grid *grid,
                  gt_region *const *regions, gt_observer *first) {
    *checks = (gt_checks){launch,
                          grid,
                          regions,
                          .call_paths = {.arena = &checks->arena},
                          .owned_lanes = GT_ALL_LANES,
                          .cores = GT_CORES_ANY};
    gt_findings_start(&checks->findings, launch);
    if (first)
        gt_observers_add(&checks->observers, first);
    for (unsigned row = 0; row < TYPE_COUNT; row++) {
        const gt_checker_type *type = types[row];
        if (!(type->kinds & launch->checks))
            continue;
        gt_checker *checker = gt_arena_allocate(&checks->arena, type->size);
        if (!checker || !GT_LIST_ADD(&checks->arena, checks->checkers, checker))
            return;
        *checker = (gt_checker){type->hooks, type, checks};
        checker->observer.slot = row;
        gt_observers_add(&checks->observers, &checker->observer);
        checks->cores = type->cores < checks->cores ? type->cores : checks->cores;
        if (type->start)
            type->start(checker);
    }
}

void gt_checks_start_copy(gt_checks *copy, const gt_checks *original, gt_observer *first) {
    start(copy, original->launch, original->grid, original->regions, first);
}

void gt_checks_free_copy(gt_checks *copy) {
    EACH_CHECKER (checker, copy, free)
        checker->type->free(checker);
    gt_findings_free(&copy->findings);
    gt_arena_free(&copy->arena);
}

bool gt_checks_share_region(gt_checks *copy, gt_region *region, unsigned size) {
    EACH_CHECKER (checker, copy, share_region)
        if (!checker->type->share_region(checker, region, size))
            return false;
    return true;
}

/* If unset bits are not tracked, the kernel may set any bit that it can write. */
static void drop_shadows(const gt_checks *checks) {
    const gt_launch *launch = checks->launch;
    gt_shadow_drop_all(checks->grid->code->linked_ptx->memory, !launch->reaches_any_allocation);
    for (size_t i = 0; i < launch->buffer_count; i++)
        if (!launch->buffers[i].is_const)
            gt_shadow_drop(checks->regions[i]);
}

gt_status gt_checks_start(gt_checks *checks, const gt_launch *launch, gt_grid *grid,
                          gt_region *const *regions, gt_error *error) {
    start(checks, launch, grid, regions, NULL);
    gt_buffers_attach(launch, regions, &checks->arena);
    if (checks->arena.failed)
        return GT_FAIL_MEMORY(error);
    grid->observers = &checks->observers;
    grid->runners = checks->cores == GT_CORES_ANY ? grid->runners : 1;
    if (!GT_IS_OBSERVED(grid->observers, use_unset))
        drop_shadows(checks);
    EACH_CHECKER (checker, checks, prepare_buffers)
        GT_TRY(checker->type->prepare_buffers(checker, error));
    return GT_OK;
}

void gt_checks_end(gt_checks *checks) {
    checks->grid->observers = NULL;
    gt_checks_free_copy(checks);
    gt_buffers_detach(checks->launch, checks->regions);
}

static gt_status move_findings(gt_checks *checks, const gt_fault *ending, gt_report *report,
                               gt_error *error) {
    if (checks->arena.failed)
        return GT_FAIL_MEMORY(error);
    bool is_ordered = checks->cores != GT_CORES_ANY || gt_grid_is_serial(checks->grid);
    return gt_findings_report(&checks->findings, ending, is_ordered, report, error);
}

gt_status gt_checks_report(gt_checks *checks, const gt_fault *ending, const char *window,
                           gt_report *report, gt_error *error) {
    if (ending->kind == GT_FAULT_MEMORY)
        return gt_address_space_out_of_memory(checks->grid->code->linked_ptx->memory,
                                              ending->detail, error);
    EACH_CHECKER (checker, checks, finish)
        checker->type->finish(checker);
    if (ending->kind || checks->findings.records.count || checks->arena.failed ||
        checks->findings.arena.failed)
        return move_findings(checks, ending, report, error);
    EACH_CHECKER (checker, checks, check_outputs) {
        checker->type->check_outputs(checker, window, report);
        GT_TRY(move_findings(checks, ending, report, error));
    }
    return GT_OK;
}
