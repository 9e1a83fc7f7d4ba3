/* What the race check knows of each op site that accesses memory. The kind of a volatile load, and
 * whether a load or an atomic waits, depend on what its result is used for.
 *
 * Start from `{.arena}`. The arena owns all the memory. */
#pragma once

#include "check/call_paths.h"
#include "sim/analysis/value_uses.h"

/* Whether a strong read waits for its word to change. A loop with a barrier in it already orders
 * the threads of its own block. */
typedef enum { GT_WAITS_NEVER, GT_WAITS_FOR_BLOCKS, GT_WAITS_FOR_THREADS } gt_waiting;

typedef struct {
    gt_call_tree *tree;
    gt_point point;                  /* `op` is NULL until the site has been added */
    struct gt_race_pair *pairs;      /* the races whose later access is here */
    struct gt_race_history *history; /* that it last had to look up, which may since have ended */
    gt_waiting waiting;
    uint32_t issuer;      /* the latest thread to make an asynchronous access here */
    bool is_plain_read;   /* a weak load that needs nothing but its records */
    bool is_retried;      /* an atomicCAS whose result decides whether it runs again */
    bool is_ignored_wait; /* on an mbarrier; nothing depends on whether it passes */
    /* A load of an address that an atomicCAS then used, and that one that is retried did. */
    bool feeds_swap, feeds_retried_swap;
    bool has_own_swap; /* that one is in the load's function, or in one that it calls */
} gt_access_site;

typedef struct {
    gt_arena *arena;
    GT_LIST(gt_call_tree *) trees; /* one for each kernel */
    GT_LIST(gt_access_site) sites; /* indexed by the op site's number */
    GT_LIST(uint8_t) kinds;        /* indexed by tag */
} gt_access_sites;

/* A load by a whole warp. */
typedef struct {
    uint32_t offsets[GT_LANES];
    const gt_region *region;
    uint64_t origin;
    const gt_op_site *op_site;
    gt_mask lanes;
} gt_warp_read;

/* A warp's latest loads. One may turn out to start a compare-and-swap loop. */
enum { GT_RECENT_READS = 8 };
typedef struct {
    gt_warp_read latest[GT_RECENT_READS];
    unsigned count;
} gt_recent_reads;

/* gt_value_uses for an operation in the warp's current frame. It adds no site. */
unsigned gt_access_sites_analyse(gt_access_sites *sites, const gt_warp *warp, const gt_op *op,
                                 unsigned wanted);

/* Use gt_access_sites_get. */
gt_access_site *gt_access_sites_add(gt_access_sites *sites, const gt_op_site *op_site,
                                    const gt_warp *warp, const gt_region *region);

/* Finds or adds the site of the warp's current access. NULL if memory ran out. */
static inline gt_access_site *gt_access_sites_get(gt_access_sites *sites, const gt_op_site *op_site,
                                                  const gt_warp *warp, const gt_region *region) {
    if (op_site->number < sites->sites.count && sites->sites.items[op_site->number].point.op)
        return &sites->sites.items[op_site->number];
    return gt_access_sites_add(sites, op_site, warp, region);
}

/* For a load, GT_USE_SPIN and GT_USE_RETRIED_SWAP, from the code and from what has run. */
unsigned gt_access_sites_uses(const gt_access_sites *sites, const gt_access_site *site);

/* Call this for each access of a kernel that has an atomicCAS. */
void gt_access_sites_match_swaps(gt_access_sites *sites, gt_recent_reads *reads,
                                 const gt_access *access, const gt_op_site *op_site);
