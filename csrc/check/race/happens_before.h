/* Happens-before, by the PTX memory model.
 *
 * Each block counts time, which moves on whenever its threads synchronise. An access is known by
 * its thread's key and that time. What a whole block or warp has passed is a plain number; all else
 * that a thread knows is in vector clocks. It lives in the clocks' arena. */
#ifndef GT_CHECK_RACE_HAPPENS_BEFORE_H
#define GT_CHECK_RACE_HAPPENS_BEFORE_H

#include "check/race/vector_clock.h"
#include "sim/exec/machine.h"

/* A thread's clocks. The last two kinds have one for the block's scope, and then one for the
 * device's. */
enum {
    GT_CLOCK_ACQUIRED, /* all that happens before what it does next */
    GT_CLOCK_FENCED,   /* that, at its last fence: what a strong write will release */
    GT_CLOCK_PENDING =
        GT_CLOCK_FENCED + 2, /* what its strong reads have found, for a fence to acquire */
    GT_CLOCK_COUNT = GT_CLOCK_PENDING + 2,
};

typedef struct {
    gt_vector_clock *clocks[GT_CLOCK_COUNT];
    /* The thread's own part of GT_CLOCK_FENCED, kept apart so that lanes can share the clocks; or
     * 0.
     */
    uint32_t fenced_at[2];
} gt_clock_set;

typedef struct {
    gt_vector_clocks clocks;
    unsigned block_bits; /* a key is the block's rank, and below it the thread's number in these */
    uint32_t threads;    /* in a block */
} gt_hb;

/* A shuffle, a vote or the like. It publishes no write. But the reads before it are over, and what
 * one lane has acquired holds for all: cooperative groups rely on both. */
typedef struct {
    uint32_t epoch;
    gt_mask lanes;
} gt_warp_exchange;

/* Start from `{0}`, with `thread_sets` and `warp_exchanges` for each thread of whole warps. */
typedef struct {
    uint64_t rank; /* UINT64_MAX between blocks */
    uint32_t epoch;
    uint32_t barrier_epoch,
        warp_barrier_epochs[GT_LANES];  /* the time up to which all have been ordered */
    gt_mask nonempty[GT_LANES];         /* by warp, the lanes whose views may not be empty */
    gt_clock_set common;                /* part of every thread's view */
    gt_clock_set barriers[GT_BARRIERS]; /* of the warps that have come to one with a count */
    gt_clock_set *thread_sets;
    uint32_t
        warp_exchange_epochs[GT_LANES]; /* by warp, the time up to which all its reads are over */
    gt_warp_exchange *warp_exchanges;   /* by thread, its latest that was with part of its warp */
    bool has_warp_exchanges;
} gt_hb_block;

/* What has been released at one word of memory. NULL at first. */
typedef struct gt_release_clock gt_release_clock;

void gt_hb_start_block(const gt_hb *hb, gt_hb_block *block, uint64_t rank);
void gt_hb_end_block(gt_hb *hb, gt_hb_block *block);

static inline uint64_t gt_hb_key(const gt_hb *hb, const gt_hb_block *block, uint32_t thread) {
    return block->rank << hb->block_bits | thread;
}

/* These say whether an access happens before what `thread` does now. The first is quick, and looks
 * at program order and whole barriers only. */
static inline bool gt_hb_precedes_by_barrier(const gt_hb *hb, const gt_hb_block *block,
                                             uint32_t thread, uint64_t key, uint32_t epoch) {
    uint64_t difference = key ^ gt_hb_key(hb, block, thread);
    return difference == 0 ||
           (difference >> hb->block_bits == 0 && epoch <= block->barrier_epoch) ||
           (difference < GT_LANES && epoch <= block->warp_barrier_epochs[thread / GT_LANES]);
}

/* Whether a read was over by a warp exchange of its thread with this one. */
static inline bool gt_hb_precedes_by_exchange(const gt_hb *hb, const gt_hb_block *block,
                                              uint32_t thread, uint64_t key, uint32_t epoch) {
    gt_warp_exchange latest = block->warp_exchanges[thread];
    return (key ^ gt_hb_key(hb, block, thread)) < GT_LANES &&
           (epoch <= block->warp_exchange_epochs[thread / GT_LANES] ||
            (epoch <= latest.epoch && latest.lanes >> key % GT_LANES & 1));
}

static inline bool gt_hb_precedes_by_clocks(const gt_hb *hb, const gt_hb_block *block,
                                            uint32_t thread, uint64_t key, uint32_t epoch) {
    const gt_vector_clock *common = block->common.clocks[GT_CLOCK_ACQUIRED];
    const gt_vector_clock *own = block->thread_sets[thread].clocks[GT_CLOCK_ACQUIRED];
    return (common && gt_vector_clock_covers(&hb->clocks, common, key, epoch)) ||
           (own && gt_vector_clock_covers(&hb->clocks, own, key, epoch));
}

/* The observer's events of the same names. */
void gt_hb_barrier_arrive(gt_hb *hb, gt_hb_block *block, const gt_warp *warp, unsigned barrier);
void gt_hb_barrier_open(gt_hb *hb, gt_hb_block *block, const gt_cta *cta, unsigned barrier);
void gt_hb_warp_sync(gt_hb *hb, gt_hb_block *block, const gt_warp *warp, bool is_barrier,
                     gt_mask lanes);
void gt_hb_fence(gt_hb *hb, gt_hb_block *block, const gt_warp *warp, gt_memop memop, gt_mask lanes);

/* A strong access reads a word, or writes it. The caller moves the block's time on after a release.
 */
void gt_hb_read(gt_hb *hb, gt_hb_block *block, uint32_t thread, gt_memop memop,
                const gt_release_clock *release_clock);
void gt_hb_write(gt_hb *hb, gt_hb_block *block, uint32_t thread, gt_memop memop,
                 gt_release_clock **release_clock);
/* Ends the chain of releases, as a store that is no read-modify-write does; unless a strong one
 * follows its own thread's release. */
void gt_hb_overwrite(gt_hb *hb, uint64_t key, gt_memop memop, gt_release_clock *release_clock);

static inline bool gt_hb_releases(gt_memop memop) {
    return memop.order >= GT_ORDER_RELEASE;
}

/* Whether a strong write by the thread has anything to release. */
static inline bool gt_hb_has_release(const gt_hb_block *block, uint32_t thread, gt_memop memop) {
    return gt_hb_releases(memop) || block->common.clocks[GT_CLOCK_FENCED] ||
           block->thread_sets[thread].clocks[GT_CLOCK_FENCED] ||
           block->thread_sets[thread].fenced_at[0];
}

#endif
