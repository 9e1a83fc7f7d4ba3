/* Tracks happens-before, as the PTX memory model defines it.
 *
 * Each block has an epoch counter, which increases whenever any of its threads synchronize. An
 * access is identified by its thread's key and the epoch. A barrier of a whole block or warp only
 * saves the current epoch. All other synchronization uses vector clocks. All memory comes from the
 * clocks' arena. */
#pragma once

#include "check/race/vector_clock.h"
#include "sim/exec/machine.h"

/* The vector clocks of a thread. FENCED and PENDING have a clock for each gt_scope up to that of
 * the device. */
enum {
    GT_HB_SCOPES = GT_SCOPE_DEVICE + 1,
};
enum {
    GT_CLOCK_ACQUIRED, /* what happens before its next access */
    GT_CLOCK_FENCED,   /* ACQUIRED at its last fence, which a strong write will release */
    GT_CLOCK_PENDING =
        GT_CLOCK_FENCED + GT_HB_SCOPES, /* seen by strong reads; a fence acquires it */
    GT_CLOCK_COUNT = GT_CLOCK_PENDING + GT_HB_SCOPES,
};

typedef struct {
    gt_vector_clock *clocks[GT_CLOCK_COUNT];
    /* The epoch of the thread's last fence in each scope, or 0. This entry is kept out of
     * GT_CLOCK_FENCED so that lanes can share that clock. */
    uint32_t fenced_at[GT_HB_SCOPES];
    uint32_t copied_at; /* likewise, the thread's entry in GT_VIEW_COPIES of GT_CLOCK_ACQUIRED */
} gt_clock_set;

/* In a kernel with asynchronous accesses, a key's top bits choose what a clock says. So all these
 * facts travel together, by whatever synchronization. */
enum { GT_VIEW_BITS = 3 };
typedef enum {
    GT_VIEW_ACCESSES,      /* the thread's accesses happen before */
    GT_VIEW_READS,         /* its reads do */
    GT_VIEW_FENCED_SHARED, /* its writes precede a proxy fence for that space, which does */
    GT_VIEW_FENCED_GLOBAL,
    /* The agents of async_order.h. The first three are in the order of gt_async_queue. */
    GT_VIEW_COPIES,
    GT_VIEW_BULK_READS,
    GT_VIEW_BULK_WRITES,
    GT_VIEW_OBJECTS,
} gt_view;

typedef struct {
    gt_vector_clocks clocks;
    unsigned
        view_shift; /* the bits of a thread's key. The clocks' keys have more if there are views */
    unsigned block_bits; /* a thread's key is `rank << block_bits | thread` */
    uint32_t threads;    /* in a block */
    /* If device code launches grids, each has its own range of keys, and its blocks' ranks count
     * from `first_key >> block_bits`. These three describe the running one. */
    uint64_t first_key;
    const gt_grid *grid; /* that one */
} gt_hb;

/* A shuffle, a vote or a similar exchange. It does not order writes. But the lanes' earlier reads
 * are complete, and what one lane has acquired holds for all. Cooperative groups rely on both. */
typedef struct {
    uint32_t epoch;
    gt_mask lanes;
} gt_warp_exchange;

/* A block's state. Start from `{0}`, and allocate `thread_sets` and `warp_exchanges` with an entry
 * for each lane of each warp. */
typedef struct gt_hb_block {
    gt_hb *hb;
    uint64_t rank; /* UINT64_MAX between blocks */
    uint32_t epoch;
    uint32_t barrier_epoch;                 /* of the last barrier of the whole block */
    uint32_t warp_barrier_epochs[GT_LANES]; /* of each warp's last __syncwarp of all lanes */
    gt_mask nonempty[GT_LANES]; /* for each warp, the lanes whose sets may not be empty */
    gt_mask alike_warps; /* those whose lanes have all shared their sets since one last changed */
    gt_clock_set common; /* adds to every thread's own set */
    gt_clock_set barriers[GT_BARRIERS]; /* from the warps at a barrier with a thread count */
    gt_mask counted_barriers;           /* those of them that have been used */
    gt_clock_set *thread_sets;
    uint32_t warp_exchange_epochs[GT_LANES]; /* of each warp's last exchange among all lanes */
    gt_warp_exchange *warp_exchanges;        /* each thread's last among only some lanes */
    bool has_warp_exchanges;
    bool has_taken_lock; /* an atomic has swapped something for a 0; the caller sets this */
    struct gt_hb_block *first_in_cluster; /* likewise */
} gt_hb_block;

/* What has been released by writes to one word of memory. NULL at first. */
typedef struct gt_release_clock gt_release_clock;

void gt_hb_start_block(gt_hb *hb, gt_hb_block *block, uint64_t rank);

static inline uint64_t gt_hb_key(const gt_hb *hb, const gt_hb_block *block, uint32_t thread) {
    return block->rank << hb->block_bits | thread;
}

/* Whether the key is of the cluster of this block. */
static inline bool gt_hb_is_in_cluster(const gt_hb_block *block, uint64_t key) {
    const gt_hb *hb = block->hb;
    uint64_t first = hb->first_key >> hb->block_bits;
    return key >= hb->first_key && gt_grid_cluster_of(hb->grid, (key >> hb->block_bits) - first) ==
                                       gt_grid_cluster_of(hb->grid, block->rank - first);
}

static inline bool gt_hb_has_views(const gt_hb *hb) {
    return hb->clocks.key_bits > hb->view_shift;
}

static inline uint64_t gt_hb_view_key(const gt_hb *hb, gt_view view, uint64_t key) {
    return (uint64_t)view << hb->view_shift | key;
}

/* These three say whether the access at `key` and `epoch` happens before what `thread` does next.
 * This one looks at program order, and at barriers of the whole block or warp. */
static inline bool gt_hb_precedes_by_barrier(const gt_hb *hb, const gt_hb_block *block,
                                             uint32_t thread, uint64_t key, uint32_t epoch) {
    uint64_t difference = key ^ gt_hb_key(hb, block, thread);
    return difference == 0 ||
           (difference >> hb->block_bits == 0 && epoch <= block->barrier_epoch) ||
           (difference < GT_LANES && epoch <= block->warp_barrier_epochs[thread / GT_LANES]);
}

/* This one holds only for a read. */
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
           (own && gt_vector_clock_covers(&hb->clocks, own, key, epoch)) ||
           (epoch <= block->thread_sets[thread].copied_at &&
            key == gt_hb_view_key(hb, GT_VIEW_COPIES, gt_hb_key(hb, block, thread)));
}

static inline bool gt_hb_precedes(const gt_hb_block *block, uint32_t thread, uint64_t key,
                                  uint32_t epoch) {
    return gt_hb_precedes_by_barrier(block->hb, block, thread, key, epoch) ||
           gt_hb_precedes_by_clocks(block->hb, block, thread, key, epoch);
}

static inline bool gt_hb_precedes_in_view(const gt_hb_block *block, uint32_t thread, gt_view view,
                                          uint64_t key, uint32_t epoch) {
    const gt_hb *hb = block->hb;
    return gt_hb_has_views(hb) && !(key >> hb->view_shift) &&
           gt_hb_precedes_by_clocks(hb, block, thread, gt_hb_view_key(hb, view, key), epoch);
}

/* Whether the access would happen before, if the thread fenced now. So the other thread has fenced
 * and set a flag, and this one has seen the flag. */
static inline bool gt_hb_precedes_after_fence(const gt_hb *hb, const gt_hb_block *block,
                                              uint32_t thread, uint64_t key, uint32_t epoch) {
    for (int i = GT_CLOCK_PENDING; i < GT_CLOCK_COUNT; i++) {
        const gt_vector_clock *common = block->common.clocks[i];
        const gt_vector_clock *own = block->thread_sets[thread].clocks[i];
        if ((common && gt_vector_clock_covers(&hb->clocks, common, key, epoch)) ||
            (own && gt_vector_clock_covers(&hb->clocks, own, key, epoch)))
            return true;
    }
    return false;
}

/* Hooks, for an observer whose state for a block starts with a gt_hb_block. */
void gt_hb_end_block(gt_observer *observer, gt_cta *cta);
void gt_hb_barrier_arrive(gt_observer *observer, gt_warp *warp, unsigned barrier);
void gt_hb_barrier_open(gt_observer *observer, gt_cta *cta, unsigned barrier);
void gt_hb_warp_sync(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes);
void gt_hb_fence(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes);
void gt_hb_proxy_fence(gt_observer *observer, gt_warp *warp, const gt_op *op, gt_mask lanes);

/* Adds to a clock all that happens before these lanes' next operation, or with `is_relaxed` only
 * what their fences have released. */
void gt_hb_release(gt_hb_block *block, unsigned warp, gt_mask lanes, bool is_relaxed,
                   gt_vector_clock **clock);
/* Raises these lanes' keys, which follow `key`, each to its own epoch. */
void gt_hb_add_epochs(gt_hb *hb, uint64_t key, gt_mask lanes, const uint32_t *epochs,
                      gt_vector_clock **clock);
/* These note that an agent's accesses up to the epoch happen before the threads' next. */
void gt_hb_acquire(gt_hb_block *block, unsigned warp, gt_mask lanes, uint64_t key, uint32_t epoch);
void gt_hb_note_copied(gt_hb_block *block, uint32_t thread, uint32_t epoch);
/* Merges a clock into one of each lane's own, such as GT_CLOCK_ACQUIRED. */
void gt_hb_add(gt_hb_block *block, unsigned warp, gt_mask lanes, int target,
               gt_vector_clock *clock);

/* For barrier.cluster: the lanes add to a set what their arrival passes on, and take from a set. */
void gt_hb_export_lanes(gt_hb_block *block, unsigned warp, gt_mask lanes, bool is_relaxed,
                        gt_clock_set *set);
void gt_hb_import_lanes(gt_hb_block *block, unsigned warp, gt_mask lanes, const gt_clock_set *set);
void gt_hb_drop_set(gt_hb *hb, gt_clock_set *set);

/* Adds to a clock all that happens before a grid that the thread launches now. */
void gt_hb_launch(gt_hb_block *block, uint32_t thread, gt_vector_clock **clock);
/* Adds what the block's threads have seen of other blocks. Call it before gt_hb_end_block. */
void gt_hb_export(gt_hb_block *block, gt_vector_clock **clock);

/* A strong access reads or writes a word. After a release, the caller increments the block's
 * epoch. */
void gt_hb_read(gt_hb_block *block, uint32_t thread, gt_memop memop, const gt_release_clock *word);
void gt_hb_write(gt_hb_block *block, uint32_t thread, gt_memop memop, gt_release_clock **word);
/* A store that is not a read-modify-write ends the word's release sequence, unless it is strong and
 * by the thread that released last. */
void gt_hb_overwrite(gt_hb_block *block, uint32_t thread, gt_memop memop, gt_release_clock *word);

static inline bool gt_hb_releases(gt_memop memop) {
    return memop.order >= GT_ORDER_RELEASE;
}

/* Whether a strong write by the thread has anything to release. */
static inline bool gt_hb_has_release(const gt_hb_block *block, uint32_t thread, gt_memop memop) {
    return gt_hb_releases(memop) || block->common.clocks[GT_CLOCK_FENCED] ||
           block->thread_sets[thread].clocks[GT_CLOCK_FENCED] ||
           block->thread_sets[thread].fenced_at[0];
}

static inline bool gt_hb_any_has_release(const gt_hb_block *block, unsigned warp, gt_mask lanes,
                                         gt_memop memop) {
    GT_EACH_ACTIVE (lane, lanes & block->nonempty[warp])
        if (gt_hb_has_release(block, warp * GT_LANES + lane, memop))
            return true;
    return gt_hb_releases(memop) || block->common.clocks[GT_CLOCK_FENCED];
}
