/* Decides which records a cell keeps. */
#include "check/race/access_record.h"

#include "check/race/rules.h"

#include <sys/param.h>

/* So that all kinds together fit in GT_CELL_MAX_RECORDS. */
enum { MAX_PER_RARE_KIND = 8 };

/* Whether any later access that conflicts with the old one also conflicts with the current one. A
 * plain store does not conflict with a store of the same value, so it subsumes very little. An
 * asynchronous one is taken to, which keeps the lists of a pipeline's stages short. */
static bool subsumes(const gt_lane_access *current, uint64_t record) {
    unsigned old = gt_access_record_kind(current, record), new = current->kind;
    if (new == GT_KIND_PLAIN_STORE && gt_access_record_has(current, current->record, GT_KIND_ASYNC))
        return true;
    if (gt_access_kind_is_store(new))
        return old == new && current->changes_value == !!(record & GT_ACCESS_RECORD_STALE);
    if (old == GT_KIND_NONCOHERENT || new == GT_KIND_NONCOHERENT)
        return old == new && !gt_access_record_key(current->hb, record ^ current->record);
    unsigned scope = new &GT_KIND_SCOPE;
    if (scope == GT_KIND_VOLATILE || (scope && (old & GT_KIND_SCOPE) == GT_KIND_VOLATILE))
        return old == new;
    if (scope > GT_KIND_BLOCK && gt_race_is_beyond_cluster(current, record))
        return false;
    if (scope > GT_KIND_BLOCK && gt_access_record_has(current, record, GT_KIND_CLUSTER) &&
        !gt_access_record_has(current, current->record, GT_KIND_CLUSTER))
        return false;
    return (new &GT_KIND_WRITE) >= (old & GT_KIND_WRITE) && scope <= (old & GT_KIND_SCOPE) &&
           (scope != GT_KIND_BLOCK ||
            gt_access_record_distance(current->hb, record, current->record) < GT_OTHER_BLOCK);
}

/* Removes a stale record, or else one of the current kind that is not stale. It prefers one that
 * the current access follows and subsumes, and otherwise takes the one whose thread is nearest. */
static unsigned evict(const gt_lane_access *current, bool is_stale, uint64_t *records,
                      unsigned count) {
    unsigned chosen = count, least = UINT32_MAX;
    for (unsigned i = count; least && i-- > 0;) {
        uint64_t old = records[i];
        if (!!(old & GT_ACCESS_RECORD_STALE) != is_stale ||
            (!is_stale && gt_access_record_kind(current, old) != current->kind))
            continue;
        unsigned cost = subsumes(current, old) && gt_access_record_precedes(current, old)
                            ? 0
                            : 1 + gt_access_record_distance(current->hb, old, current->record);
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

unsigned gt_access_record_add(gt_lane_access *current, uint64_t *records, unsigned count,
                              uint64_t *racing, unsigned *racing_count) {
    unsigned kept = 0, alike = 0, stale = 0;
    bool is_read_back = false;
    current->same_store = 0;
    if (current->kind == GT_KIND_PLAIN_STORE && count > 1)
        gt_race_drop_observed(current, records, count);
    for (unsigned i = 0; i < count; i++) {
        uint64_t old = records[i];
        if (gt_access_record_is_expired(current, old))
            continue;
        gt_race_verdict verdict = gt_race_judge(current, records + i, records + count);
        if (verdict == GT_RACE)
            racing[(*racing_count)++] = old;
        unsigned kind = gt_access_record_kind(current, old);
        if (verdict == GT_RACE_SAME_VALUE && !current->same_store)
            current->same_store = old;
        is_read_back |= verdict == GT_RACE_ORDERED && gt_race_is_read_back(current, old);
        if (verdict == GT_RACE_ORDERED && subsumes(current, old))
            continue;
        if (current->changes_value && gt_access_kind_is_store(kind))
            old |= GT_ACCESS_RECORD_STALE;
        else if (current->changes_value && !(kind & GT_KIND_WRITE))
            old &= ~GT_ACCESS_RECORD_READ_BACK;
        records[kept++] = old;
        stale += !!(old & GT_ACCESS_RECORD_STALE);
        alike += kind == current->kind && !(old & GT_ACCESS_RECORD_STALE);
    }
    if (*racing_count)
        *racing_count = gt_race_drop_read_back(current, is_read_back, racing, *racing_count);
    unsigned most = current->max_per_kind;
    if (current->kind == GT_KIND_NONCOHERENT || (current->kind & GT_KIND_SCOPE) == GT_KIND_VOLATILE)
        most = MIN(most, MAX_PER_RARE_KIND);
    for (; alike >= most; alike--)
        kept = evict(current, false, records, kept);
    for (; stale > most || (stale && kept >= GT_CELL_INLINE && current->is_low_on_memory); stale--)
        kept = evict(current, true, records, kept);
    records[kept] = current->record | (is_read_back || current->own_stores);
    return kept + 1;
}
