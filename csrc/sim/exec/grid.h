/* A launch as the interpreter sees it, for gt_scheduler_run. It borrows all that it points to. */
#pragma once

#include "sim/observer.h"

/* What a run is doing when it polls. One that is SERIAL or SPINNING has one runner, so its memory
 * may be used during the poll. It is SPINNING if every block seems to wait, and no more can start.
 */
typedef enum { GT_RUN_PARALLEL, GT_RUN_SERIAL, GT_RUN_SPINNING } gt_run_state;

/* See shadow/pending_registers.h. */
typedef enum { GT_WGMMA_UNCHECKED, GT_WGMMA_CHECK_A, GT_WGMMA_CHECK_ALL } gt_wgmma_checks;

/* Gives each runner of a speculative run its own observers; see check/speculate.h. Both are called
 * on the runner's thread, and the first returns NULL if memory ran out. */
typedef struct gt_runner_observers {
    const gt_observers *(*start)(struct gt_runner_observers *, const gt_grid *);
    void (*end)(const gt_observers *);
} gt_runner_observers;

/* The kernel's arguments are in `code->parameters`. */
struct gt_grid {
    const gt_code *code;
    uint32_t blocks[3], threads[3], shared_bytes;
    uint32_t cluster[3];           /* in blocks, which divides `blocks`; ones without clusters */
    bool is_explicit_cluster;      /* the kernel or its launch has given that size */
    uint64_t max_resident_blocks;  /* how many may have started and not yet ended */
    uint64_t workspace;            /* the address of a cooperative launch's barrier, or 0 */
    const gt_observers *observers; /* never NULL */
    /* If not NULL, these replace those. Several runners then share the blocks even if their order
     * could matter, and any fault stops them all. */
    gt_runner_observers *runner_observers;
    /* Nothing depends on what the atomics on global memory return, so they can be logged. They are
     * if there is a queue. Each runner's copy of the grid then has its log; see update_log.h. */
    bool ignores_atomic_results;
    struct gt_update_queue *updates;
    struct gt_update_log *update_log;
    /* For whoever makes those lists: observers that hear each event before the checkers, or NULL.
     * Every runner shares them. */
    gt_observer *common_observers[GT_COMMON_OBSERVERS];
    unsigned runners; /* how many host threads may share the blocks */
    gt_schedule schedule;
    double deadline; /* by gt_clock_now; 0 for none */
    /* Called now and then, unless it is NULL. False ends the run with GT_FAULT_ABORTED. */
    bool (*poll)(void *context, gt_run_state);
    void *poll_context;
    _Atomic uint64_t *instructions; /* the run adds its count to this */
    gt_wgmma_checks wgmma_checks;
    uint32_t stack_bytes; /* as cudaLimitStackSize has it */
    /* These are for launches from device code; see cpu/launch_tree.h. */
    struct gt_device_runtime *runtime; /* may be NULL unless the code `calls_runtime` */
    const gt_grid *parent;             /* NULL for a grid that the host launched */
    const gt_site *launch_site;        /* likewise */
    uint32_t depth;                    /* how many ancestors it has */
    struct gt_vector_clock *launch_clock, *stream_clock; /* the race check's; NULL at first */
};

static inline uint64_t gt_grid_block_count(const gt_grid *grid) {
    return (uint64_t)grid->blocks[0] * grid->blocks[1] * grid->blocks[2];
}

static inline uint32_t gt_grid_cluster_size(const gt_grid *grid) {
    return grid->cluster[0] * grid->cluster[1] * grid->cluster[2];
}

/* How many clusters lie along an axis. */
static inline uint32_t gt_grid_clusters(const gt_grid *grid, int axis) {
    return grid->blocks[axis] / grid->cluster[axis];
}

static inline uint64_t gt_grid_cluster_count(const gt_grid *grid) {
    return gt_grid_block_count(grid) / gt_grid_cluster_size(grid);
}

/* The linear index of the cluster that holds the block with this linear index. */
static inline uint64_t gt_grid_cluster_of(const gt_grid *grid, uint64_t block) {
    uint64_t cluster = 0, stride = 1;
    for (int axis = 0; axis < 3; block /= grid->blocks[axis++]) {
        cluster += block % grid->blocks[axis] / grid->cluster[axis] * stride;
        stride *= gt_grid_clusters(grid, axis);
    }
    return cluster;
}

static inline uint32_t gt_grid_block_size(const gt_grid *grid) {
    return grid->threads[0] * grid->threads[1] * grid->threads[2];
}

static inline size_t gt_grid_shared_size(const gt_grid *grid) {
    return grid->code->dynamic->offset + grid->shared_bytes;
}

static inline gt_memory_budget *gt_grid_memory_budget(const gt_grid *grid) {
    return &grid->code->linked_ptx->memory->budget;
}

/* Whether an atomic on global memory can take effect later. One of a narrower scope may race with
 * its like. */
static inline bool gt_grid_may_log(const gt_grid *grid, gt_memop memop) {
    return grid->ignores_atomic_results && memop.order == GT_ORDER_RELAXED && !memop.async &&
           memop.scope >= GT_SCOPE_DEVICE && memop.update != GT_UPDATE_COMPARE_AND_SWAP;
}

/* Whether the order of blocks matters, so that one runner must run them all. */
static inline bool gt_grid_is_serial(const gt_grid *grid) {
    return grid->code->communicates || grid->schedule.instruction_budget ||
           grid->schedule.policy != GT_POLICY_ASCENDING;
}
