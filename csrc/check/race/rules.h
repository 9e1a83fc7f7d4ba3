/* Whether two accesses race. Every rule is in this file, and gt_race_judge is the predicate.
 *
 * The terms are those of the PTX memory model. A plain (weak) access is an ordinary load or store.
 * A strong access is atomic or volatile, and has a scope. The other files only keep the records to
 * compare, and track happens-before. Where they skip gt_race_judge, a comment that starts with
 * "Shortcut" gives the rule that makes it safe. */
#pragma once

#include "check/buffers.h"
#include "check/race/access_record.h"

typedef enum {
    GT_RACE,
    GT_RACE_ORDERED, /* no race: the old access happens before the current one */
    GT_RACE_BENIGN,  /* no race, whether or not they are ordered */
} gt_race_verdict;

/* Read-only memory cannot race, nor can memory of which each thread uses its own part. */
static inline bool gt_race_is_possible_in(const gt_region *region) {
    return region->kind != GT_REGION_CONSTANT && !gt_buffers_is_all_const(region) &&
           !region->is_private;
}

/* Volatile accesses have system scope. An atomicCAS that fails does not count as having written. */
static inline unsigned gt_race_kind(gt_memop memop, bool has_written) {
    unsigned scope = memop.order == GT_ORDER_WEAK    ? GT_KIND_PLAIN
                     : memop.scope == GT_SCOPE_BLOCK ? GT_KIND_BLOCK
                                                     : GT_KIND_DEVICE;
    return scope | (has_written ? GT_KIND_WRITE : 0) |
           (scope != GT_KIND_PLAIN && memop.mode != GT_WRITE ? GT_KIND_STRONG_READ : 0);
}

/* Whether both accesses are strong, with scopes that include both threads. */
static inline bool gt_race_are_morally_strong(unsigned a, unsigned b, bool in_one_block) {
    unsigned needed = in_one_block ? GT_KIND_BLOCK : GT_KIND_DEVICE;
    return (a & GT_KIND_SCOPE) >= needed && (b & GT_KIND_SCOPE) >= needed;
}

/* Judges the current access against the earlier one in `*record`, which is to the same bytes. The
 * records after it, up to `end`, are the accesses that came between the two. */
static inline gt_race_verdict gt_race_judge(const gt_lane_access *current, const uint64_t *record,
                                            const uint64_t *end) {
    const gt_hb *hb = current->hb;
    const gt_hb_block *block = current->block;
    uint64_t key = gt_access_record_key(hb, *record), rank = key >> hb->block_bits;
    uint32_t epoch = gt_access_record_epoch(hb, *record);
    unsigned old = gt_access_record_kind(current, *record), new = current->kind;
    bool old_writes = old & GT_KIND_WRITE, new_writes = new &GT_KIND_WRITE;
    bool are_plain_stores = old == GT_KIND_PLAIN_STORE && new == GT_KIND_PLAIN_STORE;

    /* 1. They are by one thread, or a barrier of the whole block or warp lies between them. */
    if (gt_hb_precedes_by_barrier(hb, block, current->thread, key, epoch))
        return GT_RACE_ORDERED;
    /* 2. A read is complete once its thread has shuffled or voted with the current thread. */
    if (!old_writes && gt_hb_precedes_by_exchange(hb, block, current->thread, key, epoch))
        return GT_RACE_ORDERED;
    /* 3. Both are reads. */
    if (!old_writes && !new_writes)
        return GT_RACE_BENIGN;
    /* 4. Both are atomic or volatile, and their scopes are wide enough. */
    if (gt_race_are_morally_strong(old, new, rank == block->rank))
        return GT_RACE_BENIGN;
    /* 5. Both are plain stores of the same value. */
    if (are_plain_stores && !current->changes_value && !(*record & GT_ACCESS_RECORD_STALE))
        return GT_RACE_BENIGN;
    /* 6. Fences, release and acquire, or partial barriers order them. This is the slow test. */
    if (gt_hb_precedes_by_clocks(hb, block, current->thread, key, epoch))
        return GT_RACE_ORDERED;
    /* 7. A strong write has hidden the old store's value, so rule 5 might apply. If the current
     *    store races with the old one, it races with that write too, and that race is reported. */
    while (are_plain_stores && ++record < end)
        if (gt_access_record_kind(current, *record) > GT_KIND_PLAIN_STORE)
            return GT_RACE_BENIGN;
    /* 8. A library's kernel overwrites what an earlier block has finished reading. */
    if (!old_writes && gt_look_back_orders(current->look_back, rank, epoch, block->rank))
        return GT_RACE_BENIGN;
    return GT_RACE;
}

/* 9. A strong write happens before whatever follows a read that observed it, directly or through a
 * chain of atomics, even with no fence. For example, the last block to increment a counter may
 * reset it with a plain store. This rule applies only to a plain store: the block that happens to
 * run last observes every atomic, and a plain load must not be excused by that.
 *
 * It depends on a cell's whole list, so it comes before gt_race_judge. It replaces those writes
 * with the empty record 0, which counts as expired. */
static inline void gt_race_drop_observed(const gt_lane_access *current, uint64_t *records,
                                         unsigned count) {
    uint64_t reader = 0;
    for (unsigned i = count; i-- > 0;) {
        uint64_t old = records[i];
        unsigned kind = current->kinds[gt_access_record_tag(old)];
        bool is_observed =
            reader && kind & GT_KIND_WRITE &&
            gt_race_are_morally_strong(kind, gt_access_record_kind(current, reader),
                                       gt_access_record_distance(current->hb, old, reader) <
                                           GT_OTHER_BLOCK);
        records[i] = is_observed ? 0 : old;
        if (kind & GT_KIND_STRONG_READ && (is_observed || gt_access_record_precedes(current, old)))
            reader = old;
        else if (kind & GT_KIND_WRITE)
            reader = 0;
    }
}

/* Whether one access of a race excuses it. This is asked when the launch has ended, since it
 * depends on what the thread did later. */
static inline bool gt_race_is_excused(const gt_site *site, bool feeds_cas, gt_memop other) {
    /* 10. A compare-and-swap loop starts with a plain load, and retries if that was out of date. */
    if (feeds_cas && other.order != GT_ORDER_WEAK)
        return true;
    /* 11. The access, or a call that leads to it, is marked "gputest: allow race". */
    for (unsigned i = 0; i < site->depth; i++)
        GT_EACH_ITEM (const unsigned, line, site->chain[i]->file->racy_lines)
            if (*line == site->chain[i]->line)
                return true;
    return false;
}
