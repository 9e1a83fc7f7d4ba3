/* The state of the "race" check. races.c owns it, and follows the launch's grids and blocks.
 * accesses.c judges each access against it. */
#pragma once

#include "check/checker.h"
#include "check/race/async_order.h"
#include "check/race/cluster_order.h"
#include "check/race/deferred/deferral.h"
#include "check/race/grid_order.h"
#include "check/race/race_pairs.h"
#include "check/race/rules.h"

/* The accesses to one region. Each block in flight has its own history of a shared region. */
typedef struct gt_race_history {
    gt_region *region; /* NULL while the history is spare */
    gt_shadow_cells cells;
    gt_release_clock **release_clocks; /* by word; NULL until something is released */
    bool expires;                      /* it is shared memory, and see `expires_shared` */
    bool is_used_by_peers;             /* of its block, in the cluster */
    gt_deferral deferral;              /* the accesses that the cells lack */
    struct gt_race_history *next_spare;
} gt_race_history;

#define GT_RACES_PURPOSE "the record of accesses that finds races" /* for GT_FAULT_MEMORY */

typedef struct gt_races {
    gt_checker checker;
    const gt_grid *grid; /* the one that is running */
    gt_grid_order order;
    gt_arena *arena, *block_arena;
    gt_hb hb;
    gt_overflow_lists overflow_lists;
    gt_race_pairs pairs;
    gt_look_back look_back;
    gt_access_sites sites;
    GT_LIST(struct gt_block_races *) blocks;
    uint64_t ended_blocks;
    uint64_t noted_store, noted_address; /* the latest that was the first to store a value */
    GT_LIST(gt_race_history *) histories;
    gt_race_history *spare;
    gt_word_table global_histories; /* by the address of the gt_region */
    gt_read_series series[GT_ACCESS_SERIES];
    size_t log_bytes; /* of all histories */
    uint64_t overflow_reads;
    uint64_t cost; /* of judging the current access, in instructions */
    unsigned accesses;
    uint32_t last_epoch; /* that fits in a record */
    /* A record of shared memory expires at its block's next barrier. That does not hold if it may
     * be pending or need a proxy fence, or if other blocks can reach the memory. */
    bool expires_shared;
} gt_races;

/* The checker's state for a block. */
typedef struct gt_block_races {
    gt_hb_block hb;                /* first, for the hooks of happens_before.h */
    void **shared;                 /* the histories, by the region's number */
    gt_recent_reads *recent_reads; /* for each warp; NULL if the kernel has no atomicCAS */
    gt_own_accesses *own_accesses; /* for each warp */
    gt_word_table repeated_stores;
    gt_warp_groups *groups; /* NULL unless the code `has_async` */
    gt_block_cluster cluster;
} gt_block_races;

static inline gt_block_races *gt_races_block(const gt_races *races, const gt_cta *cta) {
    return cta->observer_state[races->checker.observer.slot];
}

/* Starts the history if there is none. `block` may be NULL unless the region is shared memory. NULL
 * if memory ran out. */
gt_race_history *gt_races_find_history(gt_races *races, gt_block_races *block, gt_region *region);

/* Call this for each access that may touch new pages. */
static inline bool gt_races_has_memory(gt_races *races) {
    enum { TEST_INTERVAL = 64 };
    return !races->arena->failed && (++races->accesses % TEST_INTERVAL ||
                                     gt_memory_budget_has_reserve(races->overflow_lists.budget));
}

/* Whether judging the access would do no more than compare records. A release sequence needs the
 * clocks, and rule 12 and a compare-and-swap need the operands. */
static inline bool gt_races_is_simple(const gt_races *races, const gt_hb_block *block,
                                      const gt_race_history *h, const gt_warp *warp,
                                      const gt_access *access) {
    gt_memop memop = access->op->memop;
    if (h->release_clocks || memop.update == GT_UPDATE_COMPARE_AND_SWAP ||
        (memop.update >= GT_UPDATE_AND && races->grid->code->has_narrow_access))
        return false;
    return memop.order == GT_ORDER_WEAK || memop.mode == GT_READ ||
           !gt_hb_any_has_release(block, warp->number, access->lanes, memop);
}

/* span_accesses.c */
void gt_races_check_span(gt_races *races, const gt_hb_block *block, gt_race_history *h,
                         const gt_warp *warp, const gt_access *access, uint32_t tag);

/* accesses.c. The first gives what all the lanes of an access have in common. */
gt_lane_access gt_races_start_access(const gt_races *races, const gt_hb_block *block,
                                     const gt_race_history *h);
bool gt_races_check_access(gt_observer *observer, gt_warp *warp, const gt_access *access);
/* For an access that has been logged. `thread` is that of lane 0. `changes` may be NULL; see
 * gt_logged_changes. */
void gt_races_record(gt_races *races, const gt_hb_block *block, gt_race_history *h, uint32_t tag,
                     uint32_t thread, const uint32_t *offsets, gt_mask lanes, const void *changes);
void gt_races_check_free(gt_races *races, gt_race_history *h, gt_warp *warp, const gt_op *op,
                         unsigned lane);
