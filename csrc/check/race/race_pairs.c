#include "check/race/race_pairs.h"

#include "check/race/rules.h"

/* The first race between two op sites in one region, and the number of such races. */
typedef struct gt_race_pair {
    uint64_t first, second; /* access records */
    gt_region region;       /* a copy, since a heap block may be freed */
    uint64_t offset, count;
    struct gt_race_pair *next; /* with the same second op site */
} pair;

/* One of a race's two accesses. */
typedef struct {
    gt_site site;
    gt_memop memop;
    bool is_write, feeds_cas;
} side;

void gt_race_pairs_add(gt_race_pairs *pairs, gt_checks *checks, uint64_t first, uint64_t second,
                       const gt_region *region, uint64_t offset) {
    checks->has_held_back = true;
    pair **list = &pairs->sites.items[gt_access_record_tag(second) / 2].pairs;
    for (pair *known = *list; known; known = known->next) {
        bool is_same_memory =
            known->region.address == region->address ||
            (known->region.kind == GT_REGION_HEAP && region->kind == GT_REGION_HEAP);
        if (is_same_memory && gt_access_record_tag(known->first) == gt_access_record_tag(first) &&
            gt_access_record_tag(known->second) == gt_access_record_tag(second)) {
            known->count++;
            return;
        }
    }
    pair *added = gt_arena_allocate(&checks->arena, sizeof *added);
    if (!added || !GT_LIST_ADD(&checks->arena, pairs->all, added))
        return;
    *added = (pair){first, second, *region, offset, 1, *list};
    *list = added;
}

static side side_of(const gt_race_pairs *pairs, const gt_checks *checks, const gt_hb *hb,
                    uint64_t record) {
    uint64_t key = gt_access_record_key(hb, record);
    uint32_t tag = gt_access_record_tag(record);
    const gt_op_site *op_site = gt_call_paths_find(&checks->call_paths, tag / 2);
    return (side){gt_op_site_locate(op_site, checks->grid, key >> hb->block_bits,
                                    key & ((1u << hb->block_bits) - 1)),
                  op_site->op->memop, tag % 2, pairs->sites.items[tag / 2].feeds_cas};
}

static const char *name_of(const side *s) {
    bool is_narrow = s->memop.scope == GT_SCOPE_BLOCK;
    if (s->memop.order == GT_ORDER_WEAK)
        return s->is_write ? "write" : "read";
    if (s->memop.order == GT_ORDER_VOLATILE)
        return s->is_write ? "volatile write" : "volatile read";
    if (s->memop.mode == GT_UPDATE)
        return is_narrow ? "block-scoped atomic" : "atomic";
    if (s->is_write)
        return is_narrow ? "block-scoped atomic store" : "atomic store";
    return is_narrow ? "block-scoped atomic load" : "atomic load";
}

void gt_race_pairs_report(const gt_race_pairs *pairs, gt_checks *checks, const gt_hb *hb) {
    static const gt_cause causes[] = {[GT_SAME_WARP] = GT_CAUSE_RACE_OF_LANES,
                                      [GT_OTHER_WARP] = GT_CAUSE_RACE_OF_WARPS,
                                      [GT_OTHER_BLOCK] = GT_CAUSE_RACE_OF_BLOCKS};
    for (size_t i = 0; i < pairs->all.count; i++) {
        const pair *p = pairs->all.items[i];
        side first = side_of(pairs, checks, hb, p->first);
        side second = side_of(pairs, checks, hb, p->second);
        if (gt_race_is_excused(&first.site, first.feeds_cas, second.memop) ||
            gt_race_is_excused(&second.site, second.feeds_cas, first.memop))
            continue;
        gt_fault race = {.cause = causes[gt_access_record_distance(hb, p->first, p->second)],
                         .site = first.site,
                         .region = &p->region,
                         .is_write = first.is_write,
                         .first = (int64_t)p->offset,
                         .last = (int64_t)p->offset,
                         .count = p->count};
        gt_findings_add_pair(&checks->findings, &race, name_of(&first), &second.site,
                             name_of(&second));
        checks->findings.has_racy_read |= !first.is_write || !second.is_write ||
                                          first.memop.mode == GT_UPDATE ||
                                          second.memop.mode == GT_UPDATE;
    }
}
