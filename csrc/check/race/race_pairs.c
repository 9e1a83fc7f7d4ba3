#include "check/race/race_pairs.h"

typedef struct gt_pair {
    gt_race_side sides[2];
    gt_region region; /* a copy, since a heap block may be freed */
    uint64_t offset, count;
    struct gt_pair *next; /* with the same second mark */
} pair;

void gt_race_pairs_add(gt_race_pairs *pairs, gt_arena *arena, const gt_race_side *first,
                       const gt_race_side *second, const gt_region *region, uint64_t offset) {
    for (pair *known = second->op_site->pairs; known; known = known->next) {
        bool is_same_memory =
            known->region.address == region->address ||
            (known->region.kind == GT_REGION_HEAP && region->kind == GT_REGION_HEAP);
        if (known->sides[0].op_site == first->op_site && is_same_memory &&
            known->sides[0].is_write == first->is_write &&
            known->sides[1].is_write == second->is_write) {
            known->count++;
            return;
        }
    }
    pair *added = gt_arena_allocate(arena, sizeof *added);
    if (!added || !GT_LIST_ADD(arena, *pairs, added))
        return;
    *added = (pair){{*first, *second}, *region, offset, 1, second->op_site->pairs};
    second->op_site->pairs = added;
}

/* A loop round a compare-and-swap starts from a plain load, and puts right whatever that gave. */
static bool is_first_guess(const gt_race_side *load, const gt_race_side *other) {
    return load->op_site->feeds_cas && other->op_site->op->memop.order != GT_ORDER_WEAK;
}

static bool is_allowed(const gt_site *site) {
    for (unsigned i = 0; i < site->depth; i++)
        for (size_t j = 0; j < site->chain[i]->file->racy_lines.count; j++)
            if (site->chain[i]->file->racy_lines.items[j] == site->chain[i]->line)
                return true;
    return false;
}

static const char *name_of(const gt_race_side *side) {
    gt_memop memop = side->op_site->op->memop;
    bool is_narrow = memop.scope == GT_SCOPE_BLOCK;
    if (memop.order == GT_ORDER_WEAK)
        return side->is_write ? "write" : "read";
    if (memop.order == GT_ORDER_VOLATILE)
        return side->is_write ? "volatile write" : "volatile read";
    if (memop.mode == GT_UPDATE)
        return is_narrow ? "block-scoped atomic" : "atomic";
    if (side->is_write)
        return is_narrow ? "block-scoped atomic store" : "atomic store";
    return is_narrow ? "block-scoped atomic load" : "atomic load";
}

void gt_race_pairs_report(const gt_race_pairs *pairs, const gt_grid *grid, gt_findings *findings) {
    for (size_t i = 0; i < pairs->count; i++) {
        const pair *c = pairs->items[i];
        const gt_race_side *first = &c->sides[0], *second = &c->sides[1];
        gt_fault race = {.site =
                             gt_op_site_locate(first->op_site, grid, first->rank, first->thread),
                         .region = &c->region,
                         .is_write = first->is_write,
                         .first = (int64_t)c->offset,
                         .last = (int64_t)c->offset,
                         .count = c->count};
        gt_site other = gt_op_site_locate(second->op_site, grid, second->rank, second->thread);
        if (is_first_guess(first, second) || is_first_guess(second, first) ||
            is_allowed(&race.site) || is_allowed(&other))
            continue;
        race.cause = first->rank != second->rank ? GT_CAUSE_RACE_OF_BLOCKS
                     : first->thread / GT_LANES != second->thread / GT_LANES
                         ? GT_CAUSE_RACE_OF_WARPS
                         : GT_CAUSE_RACE_OF_LANES;
        gt_findings_add_pair(findings, &race, name_of(first), &other, name_of(second));
        findings->has_racy_read |= !first->is_write || !second->is_write ||
                                   first->op_site->op->memop.mode == GT_UPDATE ||
                                   second->op_site->op->memop.mode == GT_UPDATE;
    }
}
