/* Shares a grid's blocks among runners, and decides how many are resident. With clusters, read
 * those for blocks. */
#include "base/parallel.h"
#include "sim/exec/block_order.h"
#include "sim/exec/scheduler.h"
#include "sim/exec/update_log.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
    MAX_STALLED_PASSES = 256, /* over the resident blocks, before suspended ones let more start */
    ADVANCING_PASSES = 16,    /* that count as one of those */
};

/* What the runners share. Several runners always start blocks in ascending order, where a block's
 * position is its rank. */
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): `unclaimed` has its own cache lines
typedef struct {
    const gt_grid *grid;
    unsigned runners;
    uint64_t count;           /* of the blocks */
    atomic_uint_fast64_t end; /* after a fault, the blocks from here on are abandoned */
    gt_fault *fault;
    pthread_mutex_t fault_lock;
    alignas(128) atomic_uint_fast64_t unclaimed;
} grid_run;

typedef struct {
    gt_runner runner;
    grid_run *run;
    gt_cluster *resident, **tail, *spare; /* linked through `next` */
    uint64_t resident_count;
    uint64_t next, claimed_end; /* the positions that this runner has yet to start */
    gt_block_order order;
    /* Since a block last ended or more were admitted: */
    uint64_t stall, spinning_turns;
    bool has_preempted;
    bool is_waiting; /* in the latest pass, every block kept polling one address */
} block_queue;

/* Other runners normally finish the earlier blocks, so that the lowest block's fault is reported
 * however the blocks were shared out. With one runner, earlier blocks may be waiting for the block
 * that faulted. */
static void publish_fault(block_queue *q) {
    grid_run *run = q->run;
    gt_fault *own = &q->runner.fault;
    pthread_mutex_lock(&run->fault_lock);
    if (!run->fault->kind || gt_grid_cluster_of(run->grid, own->site.rank) <
                                 gt_grid_cluster_of(run->grid, run->fault->site.rank))
        *run->fault = *own;
    bool stops_all =
        run->runners == 1 || run->grid->runner_observers || own->kind == GT_FAULT_TIMEOUT;
    run->end = stops_all ? 0 : gt_grid_cluster_of(run->grid, run->fault->site.rank);
    pthread_mutex_unlock(&run->fault_lock);
    own->kind = GT_FAULT_NONE;
}

static bool fail_for_memory(block_queue *q) {
    q->runner.fault = (gt_fault){GT_FAULT_MEMORY, .detail = "the blocks in flight"};
    publish_fault(q);
    return false;
}

/* Long batches keep the runners out of each other's cache lines, and short ones at the end let them
 * finish together. Updates that are logged in order wait for all earlier batches, so those are kept
 * short. */
static bool claim_batch(block_queue *q) {
    enum { BATCHES_PER_RUNNER = 4, MAX_BATCH = 1024, MAX_ORDERED_BATCH = 16 };
    grid_run *run = q->run;
    gt_update_log *log = q->runner.grid->update_log;
    bool is_ordered = log && log->queue->is_ordered;
    if (is_ordered)
        gt_update_log_end_batch(log, q->claimed_end);
    if (log && !log->segment && !gt_update_log_reserve(log))
        return fail_for_memory(q);
    uint64_t left = run->count - MIN(run->unclaimed, run->count);
    uint64_t size = MIN(left / run->runners / BATCHES_PER_RUNNER + 1,
                        is_ordered ? MAX_ORDERED_BATCH : MAX_BATCH);
    q->next = atomic_fetch_add(&run->unclaimed, size);
    q->claimed_end = q->next + size;
    if (is_ordered)
        log->segment->first = q->next;
    return true;
}

/* Makes the next block resident. False if there is none. */
static bool start_cluster(block_queue *q, bool is_awaited) {
    grid_run *run = q->run;
    if ((q->next == q->claimed_end && !claim_batch(q)) || q->next >= run->end)
        return false;
    gt_cluster *cluster = q->spare ? q->spare : gt_cluster_create(&q->runner);
    if (!cluster)
        return fail_for_memory(q);
    q->spare = cluster->next;
    cluster->next = NULL;
    gt_cluster_start(cluster, run->runners == 1 && gt_scheduler_overlaps_turns(run->grid)
                                  ? gt_block_order_next(&q->order, is_awaited)
                                  : q->next);
    q->next++;
    if (q->runner.fault.kind) /* an observer refused the block, which will be freed unrun */
        publish_fault(q);
    *q->tail = cluster;
    q->tail = &cluster->next;
    q->resident_count++;
    return true;
}

/* Gives each resident block a turn, and returns how many should be resident next. If none ended,
 * they may be waiting for blocks that have not started. So one more is admitted for each that is
 * spinning, or a single one if they only ran long. A suspended block may be the one that they wait
 * for, so it delays that. One that advances while others are idle delays it longer: it may be
 * passing a lock on, which each further block would slow down. */
static uint64_t run_resident_blocks(block_queue *q) {
    uint64_t before = q->resident_count, idle = 0, waiting = 0;
    bool has_suspended = false, has_advanced = false;
    for (q->tail = &q->resident; *q->tail;) {
        gt_cluster *cluster = *q->tail;
        uint64_t polled = cluster->progress.polled_address;
        gt_turn_outcome turn =
            cluster->rank < q->run->end ? gt_scheduler_run_cluster(cluster) : GT_TURN_FAULTED;
        if (q->runner.fault.kind)
            publish_fault(q);
        if (turn != GT_TURN_BLOCKED && turn != GT_TURN_FAULTED) {
            if (q->runner.grid->updates)
                q->runner.grid->updates->has_paused = true;
            q->spinning_turns += turn == GT_TURN_SPINNING;
            q->has_preempted |= turn == GT_TURN_PREEMPTED;
            has_suspended |= turn == GT_TURN_SUSPENDED;
            has_advanced |=
                cluster->progress.has_advanced && gt_scheduler_overlaps_turns(q->runner.grid);
            idle += turn == GT_TURN_SPINNING && cluster->progress.idle_rounds;
            /* An unrolled loop has too many polls for the warps to notice that they repeat. */
            waiting += turn == GT_TURN_SPINNING &&
                       (cluster->progress.idle_rounds ||
                        (polled && polled == cluster->progress.polled_address &&
                         !cluster->progress.has_advanced));
            q->tail = &cluster->next;
            continue;
        }
        *q->tail = cluster->next;
        q->resident_count--;
        if (turn == GT_TURN_FAULTED) {
            gt_cluster_free(cluster);
        } else {
            cluster->next = q->spare;
            q->spare = cluster;
        }
    }
    q->runner.is_deadlocked = idle == before;
    q->is_waiting = waiting == before;
    bool has_ended = q->resident_count < before;
    q->stall += has_advanced && idle ? 1 : ADVANCING_PASSES;
    if (!has_ended && (has_suspended || has_advanced) &&
        q->stall < (uint64_t)MAX_STALLED_PASSES * ADVANCING_PASSES)
        return 0;
    uint64_t more = q->spinning_turns ? MIN(q->spinning_turns, before) : q->has_preempted;
    q->stall = q->spinning_turns = q->has_preempted = false;
    return has_ended ? 0 : before + more;
}

static void run_blocks(grid_run *run, const gt_grid *grid) {
    block_queue q = {
        .runner = {.grid = grid, .random = grid->schedule.seed}, .run = run, .tail = &q.resident};
    if (!grid->observers || !gt_frame_pool_start(&q.runner)) {
        fail_for_memory(&q);
        return;
    }
    uint64_t most =
        howmany(grid->max_resident_blocks, (uint64_t)run->runners * gt_grid_cluster_size(grid));
    uint64_t least = gt_policy_interleaves(grid->schedule.policy) ? 4
                     : gt_scheduler_overlaps_turns(grid)          ? 2
                                                                  : 1;
    gt_block_order_start(&q.order, grid);
    for (uint64_t wanted = 0;; wanted = run_resident_blocks(&q)) {
        while (q.resident_count < MIN(MAX(wanted, least), most) &&
               start_cluster(&q, q.resident_count >= least))
            q.runner.is_deadlocked = q.is_waiting = false;
        if (!q.resident)
            break;
        if (q.is_waiting && grid->poll && grid->runners == 1 &&
            !grid->poll(grid->poll_context, GT_RUN_SPINNING)) {
            gt_scheduler_stop(q.resident, GT_FAULT_ABORTED, "");
            publish_fault(&q);
        }
    }
    if (grid->update_log)
        gt_update_log_end_batch(grid->update_log, q.claimed_end);
    *grid->instructions += q.runner.instructions;
    for (gt_cluster *cluster; (cluster = q.spare);) {
        q.spare = cluster->next;
        gt_cluster_free(cluster);
    }
    gt_frame_pool_free(&q.runner);
}

static void run_runner(void *context, unsigned number) {
    grid_run *run = context;
    if (number && run->unclaimed >= run->end)
        return;
    gt_grid grid = *run->grid;
    gt_runner_observers *own = grid.runner_observers;
    grid.runners = run->runners;
    grid.observers = own ? own->start(own, &grid) : grid.observers;
    grid.update_log = grid.updates ? &(gt_update_log){.queue = grid.updates} : NULL;
    run_blocks(run, &grid);
    if (own && grid.observers)
        own->end(grid.observers);
}

void gt_scheduler_run(const gt_grid *grid, gt_fault *fault) {
    uint64_t blocks = gt_grid_cluster_count(grid);
    bool is_serial = blocks < 2 || (gt_grid_is_serial(grid) && !grid->runner_observers);
    grid_run run = {grid,   is_serial ? 1 : (unsigned)MIN(blocks, grid->runners),
                    blocks, blocks,
                    fault,  .fault_lock = PTHREAD_MUTEX_INITIALIZER};
    fault->kind = GT_FAULT_NONE;
    gt_parallel_run(run.runners, run_runner, &run);
}
