#include "check/race/access_record.h"

static unsigned kind_of(const gt_lane_access *touch, uint64_t record) {
    return touch->kinds[gt_access_record_act(record)] & ~GT_KIND_OBSERVES;
}

/* Whether the two race, if nothing orders them. */
static bool conflicts(const gt_lane_access *touch, uint64_t old, bool in_one_block) {
    unsigned a = kind_of(touch, old), b = touch->kind;
    unsigned weaker = (a & GT_KIND_STRENGTH) < (b & GT_KIND_STRENGTH) ? a & GT_KIND_STRENGTH
                                                                      : b & GT_KIND_STRENGTH;
    bool are_equal_stores = a == GT_KIND_WRITE && b == GT_KIND_WRITE && !touch->changes_value &&
                            !(old & GT_ACCESS_RECORD_STALE);
    return (a | b) & GT_KIND_WRITE && !are_equal_stores &&
           weaker < (in_one_block ? GT_KIND_BLOCK : GT_KIND_DEVICE);
}

/* Whether anything that conflicts with the old access conflicts with this one too. If this is a
 * plain store, another of its value does not, so it stands for little. */
static bool covers(const gt_lane_access *touch, uint64_t old, bool in_one_block) {
    unsigned a = kind_of(touch, old), b = touch->kind;
    unsigned old_strength = a & GT_KIND_STRENGTH, strength = b & GT_KIND_STRENGTH;
    if (b == GT_KIND_WRITE)
        return a == GT_KIND_WRITE && touch->changes_value == !!(old & GT_ACCESS_RECORD_STALE);
    return (b & GT_KIND_WRITE) >= (a & GT_KIND_WRITE) && strength <= old_strength &&
           (in_one_block || strength == GT_KIND_PLAIN || strength == GT_KIND_DEVICE);
}

/* After a strong write, the value of an earlier plain one is no longer known, so a plain store may
 * be its equal. If it races with that one, it races with the strong write too. */
static unsigned drop_plain_writes(const gt_lane_access *touch, uint64_t *racing, unsigned count) {
    unsigned kept = 0;
    for (unsigned i = 0; i < count; i++)
        if (kind_of(touch, racing[i]) != GT_KIND_WRITE)
            racing[kept++] = racing[i];
    return kept;
}

/* 0 within a warp, 1 within a block, and else 2. */
static unsigned distance(const gt_lane_access *touch, uint64_t old) {
    uint64_t difference = gt_access_record_key(touch->order, old ^ touch->record);
    return (difference >= GT_LANES) + (difference >> touch->order->block_bits != 0);
}

static bool precedes(const gt_lane_access *touch, uint64_t old) {
    return !touch->is_late && gt_hb_precedes(touch->order, touch->block, touch->thread,
                                             gt_access_record_key(touch->order, old),
                                             gt_access_record_time(touch->order, old));
}

/* Forgets one of the records that are like `model`: one that the new access stands for, or else the
 * nearest to it. */
static unsigned evict(const gt_lane_access *touch, uint64_t model, uint64_t *records,
                      unsigned count) {
    unsigned chosen = count, least = UINT32_MAX;
    for (unsigned i = count; least && i-- > 0;) {
        if (kind_of(touch, records[i]) != kind_of(touch, model) ||
            (records[i] ^ model) & GT_ACCESS_RECORD_STALE)
            continue;
        unsigned away = distance(touch, records[i]);
        unsigned cost =
            covers(touch, records[i], away < 2) && precedes(touch, records[i]) ? 0 : 1 + away;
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

static bool are_mutually_strong(const gt_lane_access *touch, uint64_t a, uint64_t b) {
    unsigned least = gt_access_record_key(touch->order, a ^ b) >> touch->order->block_bits
                         ? GT_KIND_DEVICE
                         : GT_KIND_BLOCK;
    return (kind_of(touch, a) & GT_KIND_STRENGTH) >= least &&
           (kind_of(touch, b) & GT_KIND_STRENGTH) >= least;
}

/* A strong write comes before whatever follows a read that saw it, directly or through a chain of
 * atomics, with no fence. So the thread that draws the last ticket may reset the counter with a
 * plain store. A plain load is not excused so: the last block to run here would see every atomic,
 * by luck. */
static unsigned drop_observed(const gt_lane_access *touch, uint64_t *records, unsigned count) {
    uint64_t observer = 0;
    for (unsigned i = count; i-- > 0;) {
        uint64_t old = records[i];
        bool observes = touch->kinds[gt_access_record_act(old)] & GT_KIND_OBSERVES;
        bool writes = kind_of(touch, old) & GT_KIND_WRITE;
        bool is_seen = observer && writes && are_mutually_strong(touch, old, observer);
        records[i] = is_seen ? 0 : old;
        if (observes && (is_seen || precedes(touch, old)))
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

unsigned gt_access_record_add(const gt_lane_access *touch, uint64_t *records, unsigned count,
                              uint64_t *racing, unsigned *racer_count) {
    const gt_hb *order = touch->order;
    unsigned kept = 0, alike = 0, stale = 0;
    uint64_t a_stale_one = 0;
    if (touch->kind == GT_KIND_WRITE && count > 1)
        count = drop_observed(touch, records, count);
    for (unsigned i = 0; i < count; i++) {
        uint64_t old = records[i], key = gt_access_record_key(order, old);
        uint32_t time = gt_access_record_time(order, old);
        bool in_one_block = key >> order->block_bits == touch->block->rank;
        if (touch->is_shared && (!in_one_block || time <= touch->block->floor))
            continue;
        bool is_before = gt_hb_plainly_precedes(order, touch->block, touch->thread, key, time) ||
                         (!(kind_of(touch, old) & GT_KIND_WRITE) &&
                          gt_hb_has_ended(order, touch->block, touch->thread, key, time));
        if (touch->kind == GT_KIND_WRITE && kind_of(touch, old) > GT_KIND_WRITE)
            *racer_count = drop_plain_writes(touch, racing, *racer_count);
        if (touch->is_late)
            is_before = key == gt_access_record_key(order, touch->record);
        if (!is_before && conflicts(touch, old, in_one_block) &&
            !(is_before = precedes(touch, old)))
            racing[(*racer_count)++] = old;
        if (is_before && covers(touch, old, in_one_block))
            continue;
        if (touch->changes_value && kind_of(touch, old) == GT_KIND_WRITE)
            old |= GT_ACCESS_RECORD_STALE;
        records[kept++] = old;
        a_stale_one = old & GT_ACCESS_RECORD_STALE ? old : a_stale_one;
        stale += !!(old & GT_ACCESS_RECORD_STALE);
        alike += kind_of(touch, old) == touch->kind && !(old & GT_ACCESS_RECORD_STALE);
    }
    unsigned most = touch->most_alike;
    for (; alike >= most; alike--)
        kept = evict(touch, touch->record, records, kept);
    for (; stale > most || (stale && kept >= GT_CELL_INLINE && touch->is_short_of_room); stale--)
        kept = evict(touch, a_stale_one, records, kept);
    records[kept] = touch->record;
    return kept + 1;
}
