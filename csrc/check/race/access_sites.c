#include "check/race/access_sites.h"

#include "check/race/rules.h"

#include <sys/param.h>

/* Its `node` is NULL if memory ran out. */
static gt_point point_of(gt_call_tree *tree, gt_stack_cursor at) {
    gt_stack_cursor caller = gt_stack_caller(at);
    gt_point call = caller.op ? point_of(tree, caller) : (gt_point){0};
    return (gt_point){
        caller.op && !call.node ? NULL : gt_call_tree_node(tree, call, gt_stack_function(at)),
        at.op->original};
}

static gt_call_tree *tree_of(gt_access_sites *sites, const gt_code *code) {
    GT_EACH_ITEM (gt_call_tree *, known, sites->trees)
        if ((*known)->code == code)
            return *known;
    gt_call_tree *tree = gt_arena_duplicate(
        sites->arena, &(gt_call_tree){code, .arena = sites->arena}, sizeof *tree);
    return tree && GT_LIST_ADD(sites->arena, sites->trees, tree) ? tree : NULL;
}

unsigned gt_access_sites_analyse(gt_access_sites *sites, const gt_warp *warp, const gt_op *op,
                                 unsigned wanted) {
    gt_call_tree *tree = tree_of(sites, warp->code);
    gt_point point = tree ? point_of(tree, (gt_stack_cursor){warp->frame, op}) : (gt_point){0};
    return point.node ? gt_value_uses(tree, point, wanted) : 0;
}

static bool is_mbarrier_wait(const gt_op *op) {
    return op->memop.async == GT_ASYNC_MBARRIER && op->memop.mode == GT_READ;
}

/* The uses that the rules will ask about. Another grid of the launch may make a volatile store. */
static unsigned wanted_uses(const gt_grid *grid, const gt_op *op) {
    bool has_volatile_store = grid->code->has_volatile_store || grid->runtime;
    if (is_mbarrier_wait(op))
        return GT_USE_ANY | GT_USE_KEPT;
    if (op->memop.order == GT_ORDER_WEAK || op->d == GT_NO_REGISTER || op->memop.async)
        return 0;
    unsigned wanted = op->memop.update == GT_UPDATE_COMPARE_AND_SWAP ? GT_USE_RETRY : 0;
    if (has_volatile_store || gt_grid_cluster_size(grid) > 1)
        wanted |= GT_USE_LOOP | GT_USE_BARRIER_FREE_LOOP;
    if (has_volatile_store && gt_race_is_users_volatile(op))
        wanted |= GT_USE_USER_BRANCH | GT_USE_VOLATILE_STORE | GT_USE_STORED_BACK;
    return wanted;
}

/* In optimised code the compiler chooses ld.global.nc by itself, so only the line table shows an
 * __ldg. A library may choose it for an input that its algorithm overwrites once it is safe to. */
static bool is_users_ldg(const gt_warp *warp, const gt_op *op) {
    if (!op->memop.is_noncoherent)
        return false;
    const gt_ptx_location *own = gt_op_location(op);
    if (!warp->frame->function->syntax->is_debug &&
        !(own && own->file->name && strstr(own->file->name, "_intrinsics.h")))
        return false;
    const gt_ptx_location *caller =
        own && own->caller
            ? own->caller
            : gt_op_location(gt_stack_caller((gt_stack_cursor){warp->frame, warp->op}).op);
    if (own && !own->file->is_third_party)
        return true;
    bool is_intrinsic = !own || !own->file->name || !strstr(own->file->name, ".cuh");
    return is_intrinsic && caller && !caller->file->is_third_party;
}

gt_access_site *gt_access_sites_add(gt_access_sites *sites, const gt_op_site *op_site,
                                    const gt_warp *warp, const gt_region *region) {
    gt_call_tree *tree = tree_of(sites, warp->code);
    if (!tree)
        return NULL;
    while (sites->sites.count <= op_site->number)
        if (!GT_LIST_ADD(tree->arena, sites->kinds, 0) ||
            !GT_LIST_ADD(tree->arena, sites->kinds, 0) ||
            !GT_LIST_ADD(tree->arena, sites->sites, (gt_access_site){0}))
            return NULL;
    const gt_op *op = op_site->op;
    gt_point point = {NULL, op};
    unsigned wanted = wanted_uses(gt_warp_grid(warp), op);
    bool needs_node = tree->code->has_compare_and_swap || op->memop.order != GT_ORDER_WEAK;
    if (needs_node && !(point.node = point_of(tree, (gt_stack_cursor){warp->frame, warp->op}).node))
        return NULL;
    unsigned uses = wanted ? gt_value_uses(tree, point, wanted) : 0;
    for (unsigned odd = 0; odd < 2; odd++)
        sites->kinds.items[2 * op_site->number + odd] =
            op->memop.is_texture_fetch || is_users_ldg(warp, op)
                ? GT_KIND_NONCOHERENT
                : gt_race_kind(op, odd && op->memop.mode != GT_READ, uses, region) |
                      (op->memop.async ? GT_KIND_ASYNC : 0);
    /* A compare-and-swap waits if it expects a constant. Otherwise it retries with a new guess. */
    if (op->memop.update == GT_UPDATE_COMPARE_AND_SWAP && uses & GT_USE_LOOP &&
        !gt_call_tree_operand(tree, point).is_exact)
        uses &= GT_USE_RETRY;
    gt_access_site *site = &sites->sites.items[op_site->number];
    *site = (gt_access_site){tree,
                             point,
                             .is_plain_read = op->memop.mode == GT_READ &&
                                              op->memop.order == GT_ORDER_WEAK &&
                                              !op->memop.async && !tree->code->has_compare_and_swap,
                             .is_retried = uses & GT_USE_RETRY,
                             .is_ignored_wait = is_mbarrier_wait(op) && !uses,
                             .waiting = uses & GT_USE_BARRIER_FREE_LOOP ? GT_WAITS_FOR_THREADS
                                        : uses & GT_USE_LOOP            ? GT_WAITS_FOR_BLOCKS
                                                                        : GT_WAITS_NEVER};
    return site;
}

void gt_access_sites_match_swaps(gt_access_sites *sites, gt_recent_reads *reads,
                                 const gt_access *access, const gt_op_site *op_site) {
    gt_memop memop = access->op->memop;
    if (memop.mode == GT_READ) {
        gt_warp_read *r = &reads->latest[reads->count++ % GT_RECENT_READS];
        memcpy(r->offsets, access->offsets, sizeof r->offsets);
        r->region = access->region;
        r->origin = access->origin;
        r->op_site = op_site;
        r->lanes = access->lanes;
    }
    if (memop.update != GT_UPDATE_COMPARE_AND_SWAP)
        return;
    unsigned lane = gt_first_lane(access->lanes);
    const gt_warp_read *end = reads->latest + MIN(reads->count, GT_RECENT_READS);
    for (const gt_warp_read *r = reads->latest; r < end; r++) {
        if (r->region != access->region || !(r->lanes >> lane & 1) ||
            r->origin + r->offsets[lane] - access->origin - access->offsets[lane] >= memop.size)
            continue;
        gt_access_site *load = &sites->sites.items[r->op_site->number];
        const gt_access_site *swap = &sites->sites.items[op_site->number];
        load->feeds_swap = true;
        load->feeds_retried_swap |= swap->is_retried;
        load->has_own_swap |= swap->is_retried && gt_point_within(swap->point, load->point.node);
    }
}

/* A function that tests the word before its loop may return early at every call from one place. */
unsigned gt_access_sites_uses(const gt_access_sites *sites, const gt_access_site *site) {
    if (!site->point.node || !site->point.op->memop.size || site->point.op->memop.mode != GT_READ)
        return 0;
    bool is_retried = site->feeds_retried_swap;
    GT_EACH_ITEM (const gt_access_site, other, sites->sites)
        is_retried |= other->point.op == site->point.op && other->has_own_swap;
    return gt_value_uses(site->tree, site->point, GT_USE_SPIN | GT_USE_RETRIED_SWAP) |
           (is_retried ? GT_USE_RETRIED_SWAP : 0);
}
