/* Finds races in shared and global memory. It serves one runner, and uses each region's `history`.
 * Start with gt_races_start, and end with gt_races_free. */
#ifndef GT_CHECK_RACE_RACES_H
#define GT_CHECK_RACE_RACES_H

#include "check/race/access_record.h"
#include "check/race/look_back.h"
#include "check/race/race_pairs.h"

typedef struct {
    const gt_grid *grid;
    gt_call_paths *call_paths;
    gt_hb order;
    gt_overflow_lists overflow_lists;
    gt_race_pairs pairs;
    gt_look_back look_back;
    GT_LIST(uint8_t) kinds;       /* by act */
    struct gt_history *histories; /* all that are in use */
    struct gt_history *spare;
    uint64_t effort;
    unsigned accesses;
    uint32_t last_time; /* that a record can hold */
} gt_races;

/* Start from `{0}`. It serves one block after another. */
typedef struct {
    gt_hb_block order;
    struct gt_history **shared; /* by the region's number */
    struct gt_guesses *guesses; /* for each warp */
} gt_block_races;

void gt_races_start(gt_races *races, const gt_grid *grid, gt_call_paths *call_paths);
void gt_races_free(gt_races *races);

/* False if memory ran out. */
bool gt_races_start_block(gt_races *races, gt_block_races *block, const gt_cta *cta);

/* False after gt_warp_fail. */
bool gt_races_see(gt_races *races, gt_block_races *block, gt_warp *warp, const gt_access *access);
/* Readies a region's cells, of this size, for several runners that each keep to their own. False if
 * they cannot be used so. */
bool gt_races_share(gt_races *races, gt_region *region, unsigned size);
void gt_races_forget(gt_races *races, gt_region *region);

#endif
