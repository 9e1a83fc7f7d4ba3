/* What a cell remembers of an access, and the rules for a new one: what it races with, and what it
 * makes needless to remember.
 *
 * A record packs the access's mark, its thread's key and its time. A plain write is stale once the
 * bytes no longer have the value that it gave them. */
#ifndef GT_CHECK_RACE_ACCESS_RECORD_H
#define GT_CHECK_RACE_ACCESS_RECORD_H

#include "check/race/happens_before.h"
#include "check/race/shadow_cells.h"

enum {
    GT_ACCESS_RECORD_TAG_BITS = 17,
    GT_ACCESS_RECORD_BITS = 62 - GT_ACCESS_RECORD_TAG_BITS /* of key and time */
};
#define GT_ACCESS_RECORD_STALE ((uint64_t)1 << 62)

/* An access's kind is one of the first three, plus GT_KIND_WRITE. */
enum { GT_KIND_PLAIN, GT_KIND_BLOCK, GT_KIND_DEVICE, GT_KIND_STRENGTH = 3, GT_KIND_WRITE = 4 };

/* Added to a kind in `kinds`, if the access is strong and reads. */
enum { GT_KIND_OBSERVES = 8 };

/* The lowest bits are the mark's number, doubled and plus 1 if it wrote: an atomic may not have. */
static inline uint32_t gt_access_record_tag(uint64_t record) {
    return record & ((1u << GT_ACCESS_RECORD_TAG_BITS) - 1);
}

static inline uint64_t gt_access_record_key(const gt_hb *hb, uint64_t record) {
    return record >> GT_ACCESS_RECORD_TAG_BITS & (((uint64_t)1 << hb->clocks.key_bits) - 1);
}

static inline uint32_t gt_access_record_epoch(const gt_hb *hb, uint64_t record) {
    return (uint32_t)((record & ~GT_ACCESS_RECORD_STALE) >> GT_ACCESS_RECORD_TAG_BITS >>
                      hb->clocks.key_bits);
}

static inline uint64_t gt_access_record_make(const gt_hb *hb, uint32_t tag, uint64_t key,
                                             uint32_t epoch) {
    return ((uint64_t)epoch << hb->clocks.key_bits | key) << GT_ACCESS_RECORD_TAG_BITS | tag;
}

/* One lane's access to one cell. */
typedef struct {
    const gt_hb *hb;
    const gt_hb_block *block;
    const uint8_t *kinds; /* by act */
    uint64_t record;
    uint64_t earliest, own_block; /* a record matters only if it is no less, and has those bits */
    uint32_t thread;
    unsigned kind;
    bool is_shared;        /* so what a barrier or an earlier block is past can never race again */
    bool changes_value;    /* of a plain write */
    bool is_deferred;      /* a read whose thread may since have learnt more than it knew then */
    bool is_low_on_memory; /* so stale records go before a cell takes an overflow list */
    unsigned max_per_kind; /* the records of one kind that a cell keeps */
} gt_lane_access;

/* Adds the access to a cell's records, and returns their new number. Those that it races with are
 * copied to `racing`. */
unsigned gt_access_record_add(const gt_lane_access *current, uint64_t *records, unsigned count,
                              uint64_t *racing, unsigned *racer_count);

#endif
