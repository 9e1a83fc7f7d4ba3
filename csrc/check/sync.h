/* Finds barriers and warp functions that their threads do not reach alike. A deadlock is the
 * machine's own to find. */
#ifndef GT_CHECK_SYNC_H
#define GT_CHECK_SYNC_H

#include "check/call_paths.h"
#include "check/findings.h"

enum { GT_DETOURS = 4 };

typedef struct {
    gt_call_paths *call_paths;
    gt_findings *findings;
} gt_sync;

/* An access by lanes that others were waiting for at a warp function. */
typedef struct {
    gt_op_site *access, *warp_sync;
    gt_mask absent, waiting;
} gt_detour;

typedef struct {
    gt_detour latest[GT_DETOURS];
    unsigned count;
} gt_detours;

/* A warp's latest stores since the block's last barrier. */
typedef struct {
    gt_op_site *marks[GT_DETOURS];
    gt_mask lanes[GT_DETOURS];
    unsigned count;
} gt_recent_stores;

/* Start from `{0}`. It serves one block after another. */
typedef struct {
    struct {
        gt_op_site *mark; /* of the first thread to come, or NULL */
        uint32_t thread;
    } barriers[GT_BARRIERS];
    gt_detours warps[GT_LANES];
    gt_recent_stores stores[GT_LANES];
    /* The store that a thread made last, before it left without coming to the barrier; or NULL. */
    struct {
        gt_op_site *barrier, *store;
        uint32_t thread;
    } bypass;
} gt_block_sync;

/* The observer's events of the same names. */
void gt_sync_start_block(gt_block_sync *block, const gt_cta *cta);
void gt_sync_open(gt_block_sync *block, const gt_cta *cta, unsigned barrier);
void gt_sync_arrive(const gt_sync *sync, gt_block_sync *block, gt_warp *warp, unsigned barrier);
void gt_sync_warp_sync(const gt_sync *sync, gt_block_sync *block, gt_warp *warp, const gt_op *op,
                       gt_mask lanes);
void gt_sync_access(const gt_sync *sync, gt_block_sync *block, gt_warp *warp,
                    const gt_access *access);

#endif
