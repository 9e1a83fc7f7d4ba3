/* An access record is the 64-bit word in which a shadow cell remembers one lane's access. From the
 * lowest bit, it holds a tag, the thread's key, the epoch, and the stale flag.
 *
 * The tag is twice the number of the gt_op_site, plus 1 if the access wrote or, for a load, if it
 * read back a store that came before it. A plain or volatile store becomes stale when memory no
 * longer holds the value that it stored. */
#pragma once

#include "check/race/happens_before.h"
#include "check/race/look_back.h"
#include "check/race/shadow_cells.h"

enum {
    GT_ACCESS_RECORD_TAG_BITS = 17,
    GT_ACCESS_RECORD_BITS = 62 - GT_ACCESS_RECORD_TAG_BITS /* shared by the key and the epoch */
};
#define GT_ACCESS_RECORD_READ_BACK ((uint64_t)1) /* in the record of a load */
#define GT_ACCESS_RECORD_STALE ((uint64_t)1 << 62)

/* An access's kind is its scope, plus GT_KIND_WRITE if it wrote. */
enum {
    GT_KIND_PLAIN,
    GT_KIND_BLOCK,
    GT_KIND_DEVICE,
    GT_KIND_VOLATILE,  /* it has device scope, but may race with its like */
    GT_KIND_SCOPE = 3, /* a mask for those */
    GT_KIND_WRITE = 4,
    GT_KIND_PLAIN_STORE = GT_KIND_PLAIN | GT_KIND_WRITE,
    GT_KIND_VOLATILE_STORE = GT_KIND_VOLATILE | GT_KIND_WRITE,
    GT_KIND_NONCOHERENT = 8, /* a plain load by __ldg */
    /* Extra flags, which only `kinds` has. */
    GT_KIND_STRONG_READ = 16,
    GT_KIND_ASYNC = 32,   /* it has a gt_async_kind */
    GT_KIND_CLUSTER = 64, /* its scope is that, and not the device's */
    GT_KIND_FLAGS = GT_KIND_STRONG_READ | GT_KIND_ASYNC | GT_KIND_CLUSTER,
};

/* One lane's access to one cell, with all that is needed to judge it. */
typedef struct {
    const gt_hb *hb;
    const gt_hb_block *block;
    const gt_look_back *look_back;
    const uint8_t *kinds; /* indexed by tag */
    unsigned own_stores;  /* for a load; see repeated_stores.h */
    uint64_t same_store;  /* set to the first unordered store of the same value, if there is one */
    uint64_t record;
    uint64_t earliest, rank_mask; /* see gt_access_record_is_expired */
    uint32_t thread;              /* within the block */
    unsigned kind;
    bool is_shared;        /* it is to shared memory */
    bool changes_value;    /* it writes something other than what memory holds */
    bool is_low_on_memory; /* evict stale records sooner than use an overflow list */
    unsigned max_per_kind; /* of the records that a cell keeps */
} gt_lane_access;

static inline uint64_t gt_access_record_make(const gt_hb *hb, uint32_t tag, uint64_t key,
                                             uint32_t epoch) {
    return ((uint64_t)epoch << hb->clocks.key_bits | key) << GT_ACCESS_RECORD_TAG_BITS | tag;
}

static inline uint32_t gt_access_record_tag(uint64_t record) {
    return record & ((1u << GT_ACCESS_RECORD_TAG_BITS) - 1);
}

/* The thread's key, which for an asynchronous access is its agent's without the view. */
static inline uint64_t gt_access_record_key(const gt_hb *hb, uint64_t record) {
    return record >> GT_ACCESS_RECORD_TAG_BITS & (((uint64_t)1 << hb->view_shift) - 1);
}

static inline uint64_t gt_access_record_clock_key(const gt_hb *hb, uint64_t record) {
    return record >> GT_ACCESS_RECORD_TAG_BITS & (((uint64_t)1 << hb->clocks.key_bits) - 1);
}

static inline uint32_t gt_access_record_epoch(const gt_hb *hb, uint64_t record) {
    return (uint32_t)((record & ~GT_ACCESS_RECORD_STALE) >> GT_ACCESS_RECORD_TAG_BITS >>
                      hb->clocks.key_bits);
}

static inline unsigned gt_access_record_kind(const gt_lane_access *current, uint64_t record) {
    return current->kinds[gt_access_record_tag(record)] & ~GT_KIND_FLAGS;
}

static inline bool gt_access_record_has(const gt_lane_access *current, uint64_t record,
                                        unsigned flag) {
    return current->kinds[gt_access_record_tag(record)] & flag;
}

static inline void gt_lane_access_set_thread(gt_lane_access *current, uint32_t tag, uint32_t thread,
                                             uint32_t epoch) {
    current->thread = thread;
    current->kind = current->kinds[tag] & ~GT_KIND_FLAGS;
    current->record = gt_access_record_make(current->hb, tag,
                                            gt_hb_key(current->hb, current->block, thread), epoch);
}

/* Whether the kind is that of a store that is not atomic, and so can become stale. */
static inline bool gt_access_kind_is_store(unsigned kind) {
    return kind == GT_KIND_PLAIN_STORE || kind == GT_KIND_VOLATILE_STORE;
}

/* How far apart the threads of two records are. */
enum { GT_SAME_WARP, GT_OTHER_WARP, GT_OTHER_BLOCK };
static inline unsigned gt_access_record_distance(const gt_hb *hb, uint64_t a, uint64_t b) {
    uint64_t difference = gt_access_record_key(hb, a ^ b);
    return (difference >= GT_LANES) + (difference >> hb->block_bits != 0);
}

/* Whether the recorded access is known to happen before the current one. */
static inline bool gt_access_record_precedes(const gt_lane_access *current, uint64_t record) {
    const gt_hb *hb = current->hb;
    uint64_t key = gt_access_record_clock_key(hb, record);
    uint32_t epoch = gt_access_record_epoch(hb, record);
    return gt_hb_precedes(current->block, current->thread, key, epoch);
}

/* Shortcut for rule 1: a record in shared memory can never race again once its block has passed a
 * barrier, or has ended. In global memory, only the empty record 0 is expired. */
static inline bool gt_access_record_is_expired(const gt_lane_access *current, uint64_t record) {
    record &= ~GT_ACCESS_RECORD_STALE;
    return record < current->earliest || (record ^ current->record) & current->rank_mask;
}

/* Shortcut for rule 1: a thread often updates an element that no other has used. If the cell has
 * only its plain load and this is its plain store, or the reverse, this keeps both. */
static inline bool gt_access_record_add_to_own(const gt_lane_access *current,
                                               gt_shadow_cells *cells, size_t cell) {
    uint64_t old = cells->records[cell];
    bool is_store = current->kind == GT_KIND_PLAIN_STORE;
    if (old & (GT_CELL_CONTINUES | (is_store ? GT_ACCESS_RECORD_READ_BACK : 0)) ||
        gt_access_record_key(current->hb, old ^ current->record) ||
        current->kind & ~GT_KIND_WRITE ||
        current->kinds[gt_access_record_tag(old)] != (current->kind ^ GT_KIND_WRITE))
        return false;
    cells->records[cell] = old | GT_CELL_CONTINUES;
    cells->records[cells->count + cell] =
        current->record | (is_store ? 0 : GT_ACCESS_RECORD_READ_BACK);
    return true;
}

/* Adds the current access to a cell's records, drops those that no longer matter, and returns the
 * new count. The records that it races with are copied to `racing`. */
unsigned gt_access_record_add(gt_lane_access *current, uint64_t *records, unsigned count,
                              uint64_t *racing, unsigned *racing_count);
