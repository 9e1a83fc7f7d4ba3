#include "base/parallel.h"
#include "sim/exec/machine.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef struct {
    const gt_grid *grid;
    uint64_t batch; /* of blocks that a runner claims at once */
    gt_fault *fault;
    pthread_mutex_t lock; /* of `fault` */
    atomic_uint_fast64_t next;
    atomic_uint_fast64_t end; /* the blocks from here on no longer matter */
    unsigned runners;
} job;

typedef struct {
    gt_runner runner;
    job *job;
    gt_cta *resident, **tail, *spare;
    uint64_t resident_count;
    uint64_t next, claimed; /* ranks that this runner is yet to start */
} queue;

static void publish_fault(queue *q) {
    job *j = q->job;
    gt_fault *own = &q->runner.fault;
    pthread_mutex_lock(&j->lock);
    if (!j->fault->kind || own->site.rank < j->fault->site.rank)
        *j->fault = *own;
    /* With one runner, earlier blocks may be waiting for the one that faulted. */
    j->end = j->runners == 1 || j->grid->runner_observers || own->kind == GT_FAULT_TIMEOUT
                 ? 0
                 : j->fault->site.rank;
    pthread_mutex_unlock(&j->lock);
    own->kind = GT_FAULT_NONE;
}

static void lack_memory(queue *q) {
    q->runner.fault = (gt_fault){GT_FAULT_MEMORY, .detail = "the blocks in flight"};
    publish_fault(q);
}

static bool admit(queue *q) {
    job *j = q->job;
    if (q->next == q->claimed) {
        q->next = atomic_fetch_add(&j->next, j->batch);
        q->claimed = q->next + j->batch;
    }
    if (q->next >= j->end)
        return false;
    gt_cta *cta = q->spare ? q->spare : gt_cta_create(&q->runner);
    if (!cta) {
        lack_memory(q);
        return false;
    }
    q->spare = cta->next;
    cta->next = NULL;
    gt_cta_start(cta, q->next++);
    *q->tail = cta;
    q->tail = &cta->next;
    q->resident_count++;
    return true;
}

/* Gives each resident block a turn. Returns how many there should be next. If none ended, they may
 * be waiting for blocks to come: each that polled lets another in, and so do those that only ran
 * long, all together. */
static uint64_t run_pass(queue *q) {
    uint64_t before = q->resident_count, polling = 0;
    for (q->tail = &q->resident; *q->tail;) {
        gt_cta *cta = *q->tail;
        gt_turn turn = cta->rank < q->job->end ? gt_cta_run(cta) : GT_TURN_FAULTED;
        if (q->runner.fault.kind)
            publish_fault(q);
        if (turn == GT_TURN_RESTING || turn == GT_TURN_TIRED) {
            polling += turn == GT_TURN_RESTING;
            q->tail = &cta->next;
            continue;
        }
        *q->tail = cta->next;
        q->resident_count--;
        if (turn == GT_TURN_FAULTED) {
            gt_cta_free(cta);
        } else {
            cta->next = q->spare;
            q->spare = cta;
        }
    }
    return q->resident_count < before ? 0 : before + (polling ? polling : 1);
}

static void free_spares(queue *q) {
    for (gt_cta *cta; (cta = q->spare);) {
        q->spare = cta->next;
        gt_cta_free(cta);
    }
    for (gt_frame *frame; (frame = q->runner.frames);) {
        q->runner.frames = frame->older;
        free(frame);
    }
    free(q->runner.spare_frames);
}

static void run_blocks(void *context, unsigned number) {
    job *j = context;
    gt_grid own = *j->grid;
    const gt_grid *grid = &own;
    own.observers = own.runner_observers ? own.runner_observers[number] : own.observers;
    queue q = {.runner = {.grid = grid}, .job = j, .tail = &q.resident};
    q.runner.spare_frames = calloc(grid->code->functions.count, sizeof(gt_frame *));
    if (!q.runner.spare_frames) {
        lack_memory(&q);
        return;
    }
    uint64_t most = (grid->max_resident_blocks + j->runners - 1) / j->runners;
    while (q.resident || admit(&q)) {
        uint64_t wanted = run_pass(&q);
        while (q.resident_count < wanted && q.resident_count < most && admit(&q))
            continue;
    }
    free_spares(&q);
}

void gt_grid_run(const gt_grid *grid, gt_fault *fault) {
    enum { BATCHES_FOR_EACH_RUNNER = 64, LARGEST_BATCH = 64 };
    uint64_t blocks = gt_grid_block_count(grid);
    job j = {grid, .fault = fault, .lock = PTHREAD_MUTEX_INITIALIZER, .end = blocks};
    j.runners = grid->code->communicates || blocks < 2 ? 1
                : blocks < grid->runners               ? (unsigned)blocks
                                                       : grid->runners;
    j.batch = blocks / j.runners / BATCHES_FOR_EACH_RUNNER;
    j.batch = j.batch < 1 ? 1 : j.batch > LARGEST_BATCH ? LARGEST_BATCH : j.batch;
    fault->kind = GT_FAULT_NONE;
    gt_parallel_run(j.runners, run_blocks, &j);
}
