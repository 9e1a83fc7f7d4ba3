/* Runs a kernel over a grid.
 *
 * Blocks start in order. Those of a kernel that cannot communicate between blocks are spread over
 * several runners, each a host thread; any other kernel has one runner, and so one fixed schedule.
 * A runner keeps to one block until that seems to wait for another. */
#ifndef GT_SIM_EXEC_GRID_H
#define GT_SIM_EXEC_GRID_H

#include "sim/memory/heap.h"
#include "sim/observer.h"

enum { GT_MAX_CALL_DEPTH = 1024 };

/* It borrows all that it points to. The kernel's parameters are in the code's region for them. */
typedef struct {
    const gt_code *code;
    uint32_t blocks[3], threads[3], shared_bytes;
    uint64_t max_resident_blocks; /* the blocks that may have started and not ended */
    uint64_t workspace;           /* the address of a cooperative launch's barrier, or 0 */
    gt_heap *heap;
    const gt_observers *observers; /* never NULL */
    /* If not NULL, each runner uses its own list instead, and any fault stops all runners. */
    const gt_observers *const *runner_observers;
    unsigned runners;
    double deadline; /* by gt_clock_now; 0 for none */
} gt_grid;

static inline uint64_t gt_grid_block_count(const gt_grid *grid) {
    return (uint64_t)grid->blocks[0] * grid->blocks[1] * grid->blocks[2];
}

static inline uint32_t gt_grid_block_size(const gt_grid *grid) {
    return grid->threads[0] * grid->threads[1] * grid->threads[2];
}

static inline gt_memory_budget *gt_grid_memory_budget(const gt_grid *grid) {
    return &grid->code->linked_ptx->memory->budget;
}

/* Stops at a fault. Of several, that of the earliest block is given. */
void gt_grid_run(const gt_grid *grid, gt_fault *fault);

#endif
