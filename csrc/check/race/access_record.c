#include "check/race/access_record.h"

static unsigned kind_of(const gt_lane_access *current, uint64_t record) {
    return current->kinds[gt_access_record_tag(record)] & ~GT_KIND_OBSERVES;
}

/* Whether the two race, if nothing orders them. */
static bool conflicts(const gt_lane_access *current, uint64_t old, bool in_one_block) {
    unsigned a = kind_of(current, old), b = current->kind;
    unsigned weaker = (a & GT_KIND_STRENGTH) < (b & GT_KIND_STRENGTH) ? a & GT_KIND_STRENGTH
                                                                      : b & GT_KIND_STRENGTH;
    bool are_equal_stores = a == GT_KIND_WRITE && b == GT_KIND_WRITE && !current->changes_value &&
                            !(old & GT_ACCESS_RECORD_STALE);
    return (a | b) & GT_KIND_WRITE && !are_equal_stores &&
           weaker < (in_one_block ? GT_KIND_BLOCK : GT_KIND_DEVICE);
}

/* Whether anything that conflicts with the old access conflicts with this one too. If this is a
 * plain store, another of its value does not, so it stands for little. */
static bool covers(const gt_lane_access *current, uint64_t old, bool in_one_block) {
    unsigned a = kind_of(current, old), b = current->kind;
    unsigned old_strength = a & GT_KIND_STRENGTH, strength = b & GT_KIND_STRENGTH;
    if (b == GT_KIND_WRITE)
        return a == GT_KIND_WRITE && current->changes_value == !!(old & GT_ACCESS_RECORD_STALE);
    return (b & GT_KIND_WRITE) >= (a & GT_KIND_WRITE) && strength <= old_strength &&
           (in_one_block || strength == GT_KIND_PLAIN || strength == GT_KIND_DEVICE);
}

/* After a strong write, the value of an earlier plain one is no longer known, so a plain store may
 * be its equal. If it races with that one, it races with the strong write too. */
static unsigned drop_plain_writes(const gt_lane_access *current, uint64_t *racing, unsigned count) {
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++)
        if (kind_of(current, racing[i]) != GT_KIND_WRITE)
            racing[kept++] = racing[i];
    return kept;
}

/* 0 within a warp, 1 within a block, and else 2. */
static unsigned distance(const gt_lane_access *current, uint64_t old) {
    uint64_t difference = gt_access_record_key(current->hb, old ^ current->record);
    return (difference >= GT_LANES) + (difference >> current->hb->block_bits != 0);
}

static bool precedes(const gt_lane_access *current, uint64_t old) {
    return !current->is_deferred && gt_hb_precedes(current->hb, current->block, current->thread,
                                                   gt_access_record_key(current->hb, old),
                                                   gt_access_record_epoch(current->hb, old));
}

/* Forgets one of the records that are like `model`: one that the new access stands for, or else the
 * nearest to it. */
static unsigned evict(const gt_lane_access *current, uint64_t model, uint64_t *records,
                      unsigned count) {
    unsigned chosen = count, least = UINT32_MAX;
    for (unsigned i = count; least && i-- > 0;) {
        if (kind_of(current, records[i]) != kind_of(current, model) ||
            (records[i] ^ model) & GT_ACCESS_RECORD_STALE)
            continue;
        unsigned away = distance(current, records[i]);
        unsigned cost =
            covers(current, records[i], away < 2) && precedes(current, records[i]) ? 0 : 1 + away;
        if (cost < least) {
            least = cost;
            chosen = i;
        }
    }
    if (chosen == count)
        return count;
    for (unsigned i = chosen; i + 1 < count; i++)
        records[i] = records[i + 1];
    return count - 1;
}

static bool are_mutually_strong(const gt_lane_access *current, uint64_t a, uint64_t b) {
    unsigned least = gt_access_record_key(current->hb, a ^ b) >> current->hb->block_bits
                         ? GT_KIND_DEVICE
                         : GT_KIND_BLOCK;
    return (kind_of(current, a) & GT_KIND_STRENGTH) >= least &&
           (kind_of(current, b) & GT_KIND_STRENGTH) >= least;
}

/* A strong write comes before whatever follows a read that saw it, directly or through a chain of
 * atomics, with no fence. So the thread that draws the last ticket may reset the counter with a
 * plain store. A plain load is not excused so: the last block to run here would see every atomic,
 * by luck. */
static unsigned drop_observed(const gt_lane_access *current, uint64_t *records, unsigned count) {
    uint64_t observer = 0;
    for (unsigned i = count; i-- > 0;) {
        uint64_t old = records[i];
        bool observes = current->kinds[gt_access_record_tag(old)] & GT_KIND_OBSERVES;
        bool writes = kind_of(current, old) & GT_KIND_WRITE;
        bool is_seen = observer && writes && are_mutually_strong(current, old, observer);
        records[i] = is_seen ? 0 : old;
        if (observes && (is_seen || precedes(current, old)))
            observer = old;
        else if (writes)
            observer = 0;
    }
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++)
        if (records[i])
            records[kept++] = records[i];
    return kept;
}

unsigned gt_access_record_add(const gt_lane_access *current, uint64_t *records, unsigned count,
                              uint64_t *racing, unsigned *racer_count) {
    const gt_hb *hb = current->hb;
    unsigned kept = 0, alike = 0, stale = 0;
    uint64_t a_stale_one = 0;
    if (current->kind == GT_KIND_WRITE && count > 1)
        count = drop_observed(current, records, count);
    for (unsigned i = 0; i < count; i++) {
        uint64_t old = records[i], key = gt_access_record_key(hb, old);
        uint32_t epoch = gt_access_record_epoch(hb, old);
        bool in_one_block = key >> hb->block_bits == current->block->rank;
        if (current->is_shared && (!in_one_block || epoch <= current->block->barrier_epoch))
            continue;
        bool is_before =
            gt_hb_precedes_by_barrier(hb, current->block, current->thread, key, epoch) ||
            (!(kind_of(current, old) & GT_KIND_WRITE) &&
             gt_hb_precedes_by_exchange(hb, current->block, current->thread, key, epoch));
        if (current->kind == GT_KIND_WRITE && kind_of(current, old) > GT_KIND_WRITE)
            *racer_count = drop_plain_writes(current, racing, *racer_count);
        if (current->is_deferred)
            is_before = key == gt_access_record_key(hb, current->record);
        if (!is_before && conflicts(current, old, in_one_block) &&
            !(is_before = precedes(current, old)))
            racing[(*racer_count)++] = old;
        if (is_before && covers(current, old, in_one_block))
            continue;
        if (current->changes_value && kind_of(current, old) == GT_KIND_WRITE)
            old |= GT_ACCESS_RECORD_STALE;
        records[kept++] = old;
        a_stale_one = old & GT_ACCESS_RECORD_STALE ? old : a_stale_one;
        stale += !!(old & GT_ACCESS_RECORD_STALE);
        alike += kind_of(current, old) == current->kind && !(old & GT_ACCESS_RECORD_STALE);
    }
    unsigned most = current->max_per_kind;
    for (; alike >= most; alike--)
        kept = evict(current, current->record, records, kept);
    for (; stale > most || (stale && kept >= GT_CELL_INLINE && current->is_low_on_memory); stale--)
        kept = evict(current, a_stale_one, records, kept);
    records[kept] = current->record;
    return kept + 1;
}
