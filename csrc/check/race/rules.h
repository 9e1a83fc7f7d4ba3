/* Whether two accesses race. Every rule is in this file, and gt_race_judge is the predicate.
 *
 * The terms are those of the PTX memory model. A plain (weak) access is an ordinary load or store.
 * A strong access is atomic or volatile, and has a scope. The other files only keep the records to
 * compare, and track happens-before. Where they skip gt_race_judge, a comment that starts with
 * "Shortcut" gives the rule that makes it safe. */
#pragma once

#include "check/buffers.h"
#include "check/race/access_record.h"
#include "check/race/access_sites.h"
#include "check/race/repeated_stores.h"

typedef enum {
    GT_RACE,
    GT_RACE_ORDERED,    /* no race: the old access happens before the current one */
    GT_RACE_BENIGN,     /* no race, whether or not they are ordered */
    GT_RACE_SAME_VALUE, /* likewise, by rule 5 */
} gt_race_verdict;

/* Read-only memory cannot race, nor can memory of which each thread uses its own part. */
static inline bool gt_race_is_possible_in(const gt_region *region) {
    return region->kind != GT_REGION_CONSTANT && !region->is_const && !region->is_private;
}

/* CUB's transform rounds the tiles that it fetches asynchronously outward to 16 bytes, and ignores
 * the extra items, which a neighbour may overwrite. Its last two blocks fetch exactly their own
 * items, so an output that wrongly overlaps an input still races there. */
static inline bool gt_race_may_overfetch(const gt_op *op, const gt_grid *grid, uint64_t rank) {
    return op->memop.async && op->memop.mode == GT_READ && op->memop.order == GT_ORDER_WEAK &&
           grid->code->is_third_party && rank + 2 < gt_grid_block_count(grid) &&
           strstr(grid->code->functions.items[0]->syntax->name, "transform_kernel");
}

static inline bool gt_race_is_users_volatile(const gt_op *op) {
    return op->memop.order == GT_ORDER_VOLATILE &&
           gt_location_is_users_volatile(gt_op_location(op));
}

/* The memory model takes a volatile access for a relaxed atomic of system scope. But a program can
 * do little that is right with data that may be old or new, so that holds here only for a load that
 * tests a flag, which is one that decides a branch. The value that is tested is data too in a
 * counter with a limit, and in a reduction by maximum in shared memory. `uses` are those of
 * value_uses.h. */
static inline bool gt_race_tests_flag(unsigned uses, const gt_region *region) {
    bool is_data = uses & GT_USE_STORED_BACK ||
                   (uses & GT_USE_VOLATILE_STORE && region->kind == GT_REGION_SHARED);
    return uses & GT_USE_LOOP || (uses & GT_USE_USER_BRANCH && !is_data);
}

/* An atomicCAS that fails does not count as having written. */
static inline unsigned gt_race_kind(const gt_op *op, bool has_written, unsigned uses,
                                    const gt_region *region) {
    gt_memop memop = op->memop;
    unsigned scope = memop.order == GT_ORDER_WEAK    ? GT_KIND_PLAIN
                     : memop.scope == GT_SCOPE_BLOCK ? GT_KIND_BLOCK
                                                     : GT_KIND_DEVICE;
    if (gt_race_is_users_volatile(op) && !gt_race_tests_flag(uses, region))
        scope = GT_KIND_VOLATILE;
    bool is_of_cluster = scope == GT_KIND_DEVICE && memop.scope == GT_SCOPE_CLUSTER;
    return scope | (is_of_cluster ? GT_KIND_CLUSTER : 0) | (has_written ? GT_KIND_WRITE : 0) |
           (scope != GT_KIND_PLAIN && memop.mode != GT_WRITE ? GT_KIND_STRONG_READ : 0);
}

static inline bool gt_race_are_volatile(unsigned a, unsigned b) {
    return (a & b & GT_KIND_SCOPE) == GT_KIND_VOLATILE;
}

/* Whether both accesses are strong, with scopes that include both threads. */
static inline bool gt_race_are_morally_strong(unsigned a, unsigned b, bool in_one_block) {
    unsigned needed = in_one_block ? GT_KIND_BLOCK : GT_KIND_DEVICE;
    return (a & GT_KIND_SCOPE) >= needed && (b & GT_KIND_SCOPE) >= needed;
}

/* Whether the two are of different clusters, and either has the scope of its own. */
static inline bool gt_race_is_beyond_cluster(const gt_lane_access *current, uint64_t record) {
    return (gt_access_record_has(current, record, GT_KIND_CLUSTER) ||
            gt_access_record_has(current, current->record, GT_KIND_CLUSTER)) &&
           !gt_hb_is_in_cluster(current->block, gt_access_record_key(current->hb, record));
}

/* 19. What has fence.mbarrier_init between it and a use of the mbarrier precedes that use, though
 * it precedes nothing else. The fence shares the view of reads. */
static inline bool gt_race_is_use_after_init(const gt_lane_access *current, uint64_t record) {
    return current->kind & GT_KIND_SCOPE && gt_access_record_has(current, record, GT_KIND_ASYNC) &&
           gt_access_record_has(current, current->record, GT_KIND_ASYNC);
}

/* Judges the current access against the earlier one in `*record`, which is to the same bytes. The
 * records after it, up to `end`, are the accesses that came between the two. */
static inline gt_race_verdict gt_race_judge(const gt_lane_access *current, const uint64_t *record,
                                            const uint64_t *end) {
    const gt_hb *hb = current->hb;
    const gt_hb_block *block = current->block;
    uint64_t key = gt_access_record_clock_key(hb, *record);
    uint64_t rank = gt_access_record_key(hb, *record) >> hb->block_bits;
    uint32_t epoch = gt_access_record_epoch(hb, *record);
    unsigned old = gt_access_record_kind(current, *record), new = current->kind;
    bool old_writes = old & GT_KIND_WRITE, new_writes = new &GT_KIND_WRITE;
    bool are_like_stores = old == new &&gt_access_kind_is_store(new);

    /* 0. __ldg reads through a cache that the kernel's writes do not update, so nothing orders the
     *    two. A thread may only overwrite what it has itself finished reading. Each grid starts
     *    with that cache empty. */
    if ((old | new) & GT_KIND_NONCOHERENT && rank << hb->block_bits >= hb->first_key &&
        (old_writes || (new_writes && key != gt_hb_key(hb, block, current->thread))))
        return GT_RACE;
    /* 1. They are by one thread, or a barrier of the whole block or warp lies between them. */
    if (gt_hb_precedes_by_barrier(hb, block, current->thread, key, epoch))
        return GT_RACE_ORDERED;
    /* 2. A read is complete once its thread has shuffled or voted with the current thread. */
    if (!old_writes && gt_hb_precedes_by_exchange(hb, block, current->thread, key, epoch))
        return GT_RACE_ORDERED;
    /* 3. Both are reads. */
    if (!old_writes && !new_writes)
        return GT_RACE_BENIGN;
    /* 4. Both are strong, their scopes are wide enough, and at least one counts as an atomic. */
    bool are_volatile = gt_race_are_volatile(old, new);
    if (!are_volatile && gt_race_are_morally_strong(old, new, rank == block->rank) &&
        !gt_race_is_beyond_cluster(current, *record))
        return GT_RACE_BENIGN;
    /* 5. They store the same value, and are both plain or both volatile. An asynchronous store that
     *    follows the other must replace it, or a load could seem to read that one back. */
    if (are_like_stores && !current->changes_value && !(*record & GT_ACCESS_RECORD_STALE) &&
        !(gt_access_record_has(current, current->record, GT_KIND_ASYNC) &&
          gt_hb_precedes_by_clocks(hb, block, current->thread, key, epoch)))
        return GT_RACE_SAME_VALUE;
    /* 6. Fences, release and acquire, or partial barriers order them. This is the slow test. */
    if (gt_hb_precedes_by_clocks(hb, block, current->thread, key, epoch) ||
        ((!old_writes || gt_race_is_use_after_init(current, *record)) &&
         gt_hb_precedes_in_view(block, current->thread, GT_VIEW_READS, key, epoch)))
        return GT_RACE_ORDERED;
    /* 7. Both are volatile, the old one's thread has fenced and set a flag, and this thread has
     *    seen the flag. A volatile load needs no fence of its own, since it passes by the cache.
     *    But a lock does need one, if all that its holders do is to store. */
    if (are_volatile && !(are_like_stores && block->has_taken_lock && record + 1 == end) &&
        gt_hb_precedes_after_fence(hb, block, current->thread, key, epoch))
        return GT_RACE_BENIGN;
    /* 8. Another kind of write has hidden the old store's value, so rule 5 might apply. If that
     *    write races with these stores, that race is reported. */
    while (are_like_stores && ++record < end) {
        unsigned between = gt_access_record_kind(current, *record);
        if (between & GT_KIND_WRITE && between != new &&between != GT_KIND_PLAIN_STORE)
            return GT_RACE_BENIGN;
    }
    /* 9. A library's kernel overwrites what an earlier block has finished reading. */
    if (!old_writes && gt_look_back_orders(current->look_back, rank, epoch, block->rank))
        return GT_RACE_BENIGN;
    return GT_RACE;
}

/* 10. A strong write happens before whatever follows a read that observed it, directly or through a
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

/* 18. A bulk copy or a wgmma goes through the async proxy. An ordinary write must not only precede
 * it, but precede it through a proxy fence. The manual asks the same after a read, a cp.async and
 * an mbarrier.init, but NVIDIA's own libraries rely on a GPU not needing that. */
static inline bool gt_race_lacks_proxy_fence(const gt_lane_access *current, uint64_t record) {
    const gt_hb *hb = current->hb;
    unsigned kind = current->kinds[gt_access_record_tag(record)];
    uint64_t key = gt_access_record_key(hb, record);
    gt_view view = current->is_shared ? GT_VIEW_FENCED_SHARED : GT_VIEW_FENCED_GLOBAL;
    return kind & GT_KIND_WRITE && !(kind & GT_KIND_ASYNC) && gt_hb_has_views(hb) &&
           key >= hb->first_key && gt_access_record_precedes(current, record) &&
           !gt_hb_precedes_in_view(current->block, current->thread, view, key,
                                   gt_access_record_epoch(hb, record));
}

/* Freeing a heap block conflicts with every access to it, and only rules 1, 2, 6 and 10 apply. But
 * as in rule 7, a thread that has seen a flag needs no fence of its own, since it reads nothing. */
static inline bool gt_race_precedes_free(const gt_lane_access *current, uint64_t record) {
    const gt_hb *hb = current->hb;
    uint64_t key = gt_access_record_clock_key(hb, record);
    uint32_t epoch = gt_access_record_epoch(hb, record);
    unsigned kind = gt_access_record_kind(current, record);
    return gt_access_record_precedes(current, record) ||
           (!(kind & GT_KIND_WRITE) &&
            gt_hb_precedes_by_exchange(hb, current->block, current->thread, key, epoch)) ||
           gt_hb_precedes_after_fence(hb, current->block, current->thread, key, epoch);
}

/* Whether the current access is a load that reads back this store, which is ordered before it. */
static inline bool gt_race_is_read_back(const gt_lane_access *current, uint64_t record) {
    return (current->kind == GT_KIND_PLAIN || current->kind == GT_KIND_VOLATILE) &&
           gt_access_kind_is_store(gt_access_record_kind(current, record)) &&
           !(record & GT_ACCESS_RECORD_STALE);
}

/* 11. Of several threads that store one value in no order, each may read it back. So a load that
 * follows one of those stores does not race with the others.
 *
 * This depends on the whole list too, so it comes after gt_race_judge. It removes such accesses
 * from `racing`, and returns how many are left. */
static inline unsigned gt_race_drop_read_back(const gt_lane_access *current, bool is_read_back,
                                              uint64_t *racing, unsigned count) {
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++) {
        uint64_t old = racing[i];
        unsigned kind = gt_access_record_kind(current, old);
        bool follows_store =
            is_read_back || current->own_stores == GT_STORED_SINCE_BARRIER ||
            (current->own_stores &&
             gt_access_record_distance(current->hb, old, current->record) == GT_OTHER_BLOCK);
        bool is_benign = kind & GT_KIND_WRITE
                             ? follows_store && gt_race_is_read_back(current, old)
                             : current->same_store && old & GT_ACCESS_RECORD_READ_BACK;
        if (!is_benign)
            racing[kept++] = old;
    }
    return kept;
}

/* 12. An atomic on a whole word may stand for one on 8 or 16 bits of it. It then only reads the
 * other bytes. This gives a 1 for each bit that it may write, given its operands. */
static inline uint32_t gt_race_updated_bits(gt_memop memop, bool is_retried, uint32_t b,
                                            uint32_t c) {
    uint32_t bits = is_retried                      ? b ^ c
                    : memop.update == GT_UPDATE_OR  ? b
                    : memop.update == GT_UPDATE_AND ? ~b
                                                    : UINT32_MAX;
    return bits >> 16 && bits << 16 ? UINT32_MAX : bits;
}

/* The remaining rules are applied when the launch has ended, since they depend on what threads do
 * later. */

/* 13. Two volatile accesses to a word that some thread waits on are signals, and not data. */
static inline bool gt_race_is_excused_by_waiting(gt_waiting waiting, unsigned distance) {
    return waiting == GT_WAITS_FOR_THREADS || distance == GT_OTHER_BLOCK;
}

/* One of a race's two accesses. */
typedef struct {
    gt_site site;
    const gt_op *op;
    unsigned kind;
    bool feeds_swap;
    unsigned uses; /* see gt_access_sites_uses */
} gt_race_side;

/* 16. The access, or a call that leads to it, is marked "gputest: allow race". */
static inline bool gt_race_is_allowed(const gt_site *site) {
    for (unsigned i = 0; i < site->depth; i++)
        GT_EACH_ITEM (const unsigned, line, site->chain[i]->file->racy_lines)
            if (*line == site->chain[i]->line)
                return true;
    return false;
}

/* 17. A library's own kernel scatters the items that it discards to one spare word of shared
 * memory, as CUB's NonTrivialRuns does. */
static inline bool gt_race_is_discard(const gt_race_side *a, const gt_race_side *b,
                                      const gt_region *region) {
    return region->kind == GT_REGION_SHARED && a->op == b->op && a->kind == GT_KIND_PLAIN_STORE &&
           !a->site.depth && !b->site.depth;
}

/* Whether one access of a race excuses it. */
static inline bool gt_race_is_excused(const gt_race_side *side, const gt_race_side *other) {
    gt_memop memop = side->op->memop;
    /* 14. A compare-and-swap loop starts with a plain load, and retries if that was out of date.
     * The compiler may move a plain load out of a loop that only waits on it. */
    bool is_guess = side->uses == GT_USE_RETRIED_SWAP && other->kind != GT_KIND_NONCOHERENT;
    if (is_guess && side->kind == GT_KIND_PLAIN && other->op->memop.order != GT_ORDER_WEAK)
        return true;
    /* 15. The read is part of an 8- or 16-bit atomic, and the write is to a neighbour. A library
     *     also loads such a value by loading its word. */
    const gt_ptx_location *location = gt_op_location(side->op);
    bool is_by_library =
        memop.order != GT_ORDER_WEAK && location && gt_ptx_is_third_party(location);
    if (!(side->kind & GT_KIND_WRITE) && memop.size <= 4 && other->op->memop.size < memop.size &&
        (is_guess || is_by_library || memop.mode == GT_UPDATE))
        return true;
    return gt_race_is_allowed(&side->site);
}
