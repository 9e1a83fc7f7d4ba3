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
    GT_VIEW_KNOWN,  /* all that happens before what it does next */
    GT_VIEW_FENCED, /* that, at its last fence: what a strong write will release */
    GT_VIEW_SEEN =
        GT_VIEW_FENCED + 2, /* what its strong reads have found, for a fence to acquire */
    GT_VIEW_SIZE = GT_VIEW_SEEN + 2,
};

typedef struct {
    gt_vector_clock *clocks[GT_VIEW_SIZE];
    /* The thread's own part of GT_VIEW_FENCED, kept apart so that lanes can share the clocks; or 0.
     */
    uint32_t fenced_at[2];
} gt_view;

typedef struct {
    gt_vector_clocks clocks;
    unsigned block_bits; /* a key is the block's rank, and below it the thread's number in these */
    uint32_t threads;    /* in a block */
} gt_hb;

/* A shuffle, a vote or the like. It publishes no write. But the reads before it are over, and what
 * one lane has acquired holds for all: cooperative groups rely on both. */
typedef struct {
    uint32_t time;
    gt_mask lanes;
} gt_warp_exchange;

/* Start from `{0}`, with `views` and `warp_exchanges` for each thread of whole warps. */
typedef struct {
    uint64_t rank; /* UINT64_MAX between blocks */
    uint32_t time;
    uint32_t floor, warp_floors[GT_LANES]; /* the time up to which all have been ordered */
    gt_mask busy[GT_LANES];                /* by warp, the lanes whose views may not be empty */
    gt_view common;                        /* part of every thread's view */
    gt_view barriers[GT_BARRIERS];         /* of the warps that have come to one with a count */
    gt_view *views;
    uint32_t read_floors[GT_LANES];   /* by warp, the time up to which all its reads are over */
    gt_warp_exchange *warp_exchanges; /* by thread, its latest that was with part of its warp */
    bool has_warp_exchanges;
} gt_hb_block;

/* What has been released at one word of memory. NULL at first. */
typedef struct gt_release_clock gt_release_clock;

void gt_hb_start_block(const gt_hb *order, gt_hb_block *block, uint64_t rank);
void gt_hb_end_block(gt_hb *order, gt_hb_block *block);

static inline uint64_t gt_hb_key(const gt_hb *order, const gt_hb_block *block, uint32_t thread) {
    return block->rank << order->block_bits | thread;
}

/* These say whether an access happens before what `thread` does now. The first is quick, and looks
 * at program order and whole barriers only. */
static inline bool gt_hb_plainly_precedes(const gt_hb *order, const gt_hb_block *block,
                                          uint32_t thread, uint64_t key, uint32_t time) {
    uint64_t difference = key ^ gt_hb_key(order, block, thread);
    return difference == 0 || (difference >> order->block_bits == 0 && time <= block->floor) ||
           (difference < GT_LANES && time <= block->warp_floors[thread / GT_LANES]);
}

/* Whether a read was over by a warp exchange of its thread with this one. */
static inline bool gt_hb_has_ended(const gt_hb *order, const gt_hb_block *block, uint32_t thread,
                                   uint64_t key, uint32_t time) {
    gt_warp_exchange latest = block->warp_exchanges[thread];
    return (key ^ gt_hb_key(order, block, thread)) < GT_LANES &&
           (time <= block->read_floors[thread / GT_LANES] ||
            (time <= latest.time && latest.lanes >> key % GT_LANES & 1));
}

static inline bool gt_hb_precedes(const gt_hb *order, const gt_hb_block *block, uint32_t thread,
                                  uint64_t key, uint32_t time) {
    const gt_vector_clock *common = block->common.clocks[GT_VIEW_KNOWN];
    const gt_vector_clock *own = block->views[thread].clocks[GT_VIEW_KNOWN];
    return gt_hb_plainly_precedes(order, block, thread, key, time) ||
           (common && gt_vector_clock_knows(&order->clocks, common, key, time)) ||
           (own && gt_vector_clock_knows(&order->clocks, own, key, time));
}

/* The observer's events of the same names. */
void gt_hb_arrive(gt_hb *order, gt_hb_block *block, const gt_warp *warp, unsigned barrier);
void gt_hb_open(gt_hb *order, gt_hb_block *block, const gt_cta *cta, unsigned barrier);
void gt_hb_warp_sync(gt_hb *order, gt_hb_block *block, const gt_warp *warp, bool is_barrier,
                     gt_mask lanes);
void gt_hb_fence(gt_hb *order, gt_hb_block *block, const gt_warp *warp, gt_memop memop,
                 gt_mask lanes);

/* A strong access reads a word, or writes it. The caller moves the block's time on after a release.
 */
void gt_hb_read(gt_hb *order, gt_hb_block *block, uint32_t thread, gt_memop memop,
                const gt_release_clock *release_clock);
void gt_hb_write(gt_hb *order, gt_hb_block *block, uint32_t thread, gt_memop memop,
                 gt_release_clock **release_clock);
/* Ends the chain of releases, as a store that is no read-modify-write does; unless a strong one
 * follows its own thread's release. */
void gt_hb_overwrite(gt_hb *order, uint64_t key, gt_memop memop, gt_release_clock *release_clock);

static inline bool gt_hb_releases(gt_memop memop) {
    return memop.order >= GT_ORDER_RELEASE;
}

/* Whether a strong write by the thread has anything to release. */
static inline bool gt_hb_has_news(const gt_hb_block *block, uint32_t thread, gt_memop memop) {
    return gt_hb_releases(memop) || block->common.clocks[GT_VIEW_FENCED] ||
           block->views[thread].clocks[GT_VIEW_FENCED] || block->views[thread].fenced_at[0];
}

#endif
