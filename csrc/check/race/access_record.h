/* What a cell remembers of an access, and the rules for a new one: what it races with, and what it
 * makes needless to remember.
 *
 * A stamp packs the access's mark, its thread's key and its time. A plain write is stale once the
 * bytes no longer have the value that it gave them. */
#ifndef GT_CHECK_RACE_ACCESS_RECORD_H
#define GT_CHECK_RACE_ACCESS_RECORD_H

#include "check/race/happens_before.h"
#include "check/race/shadow_cells.h"

enum { GT_STAMP_MARK_BITS = 17, GT_STAMP_BITS = 62 - GT_STAMP_MARK_BITS /* of key and time */ };
#define GT_STAMP_STALE ((uint64_t)1 << 62)

/* An access's kind is one of the first three, plus GT_KIND_WRITE. */
enum { GT_KIND_PLAIN, GT_KIND_BLOCK, GT_KIND_DEVICE, GT_KIND_STRENGTH = 3, GT_KIND_WRITE = 4 };

/* Added to a kind in `kinds`, if the access is strong and reads. */
enum { GT_KIND_OBSERVES = 8 };

/* The lowest bits are the mark's number, doubled and plus 1 if it wrote: an atomic may not have. */
static inline uint32_t gt_stamp_act(uint64_t stamp) {
    return stamp & ((1u << GT_STAMP_MARK_BITS) - 1);
}

static inline uint64_t gt_stamp_key(const gt_order *order, uint64_t stamp) {
    return stamp >> GT_STAMP_MARK_BITS & (((uint64_t)1 << order->clocks.key_bits) - 1);
}

static inline uint32_t gt_stamp_time(const gt_order *order, uint64_t stamp) {
    return (uint32_t)((stamp & ~GT_STAMP_STALE) >> GT_STAMP_MARK_BITS >> order->clocks.key_bits);
}

static inline uint64_t gt_stamp_make(const gt_order *order, uint32_t act, uint64_t key,
                                     uint32_t time) {
    return ((uint64_t)time << order->clocks.key_bits | key) << GT_STAMP_MARK_BITS | act;
}

/* One lane's access to one cell. */
typedef struct {
    const gt_order *order;
    const gt_block_order *block;
    const uint8_t *kinds; /* by act */
    uint64_t stamp;
    uint64_t earliest, own_block; /* a stamp matters only if it is no less, and has those bits */
    uint32_t thread;
    unsigned kind;
    bool is_shared;        /* so what a barrier or an earlier block is past can never race again */
    bool changes_value;    /* of a plain write */
    bool is_late;          /* a read whose thread may since have learnt more than it knew then */
    bool is_short_of_room; /* so stale stamps go before a cell takes an annex */
    unsigned most_alike;   /* the stamps of one kind that a cell keeps */
} gt_touch;

/* Adds the access to a cell's stamps, and returns their new number. Those that it races with are
 * copied to `rivals`. */
unsigned gt_stamps_add(const gt_touch *touch, uint64_t *stamps, unsigned count, uint64_t *rivals,
                       unsigned *rival_count);

#endif
