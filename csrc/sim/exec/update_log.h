/* Lets blocks with atomics on global memory run on several cores, and still gives the results of
 * one core, down to the rounding of a sum of floats.
 *
 * That works if nothing reads the memory, or what the atomics return. Each runner then only logs
 * its updates, in segments. A queue applies those in the order of the blocks, on the thread of
 * whichever runner completes the next one. A runner that is far ahead waits, which bounds memory.
 *
 * Start a queue with gt_update_queue_start, and free its `scratch`, which owns the segments. */
#pragma once

#include "base/event_count.h"
#include "base/scratch.h"

enum {
    GT_UPDATE_ADDRESS_BITS = 48,
    GT_SEGMENT_UPDATES = 2048,
    GT_RECENT_UPDATES = 2048, /* words whose latest update a log remembers */
};

typedef struct {
    uint64_t key; /* the operation's `detail`, above the host address */
    uint64_t operand;
} gt_logged_update;

typedef void gt_update_applier(const gt_logged_update *updates, size_t count);

typedef struct gt_update_segment {
    struct gt_update_segment *next;
    uint64_t first, end; /* it is due once the blocks before `first` are, and leads up to `end` */
    gt_update_applier *apply;
    size_t count;
    gt_logged_update updates[GT_SEGMENT_UPDATES];
} gt_update_segment;

typedef struct gt_update_queue {
    gt_event_count progress;
    gt_scratch scratch;
    pthread_mutex_t lock;
    uint64_t due; /* the first block whose updates have not all been applied */
    gt_update_segment *pending, *last, *spare;
    size_t pending_count;
    bool is_applying;
    /* If not, the updates commute. Every segment is then due at once, and outlasts its batch. */
    bool is_ordered;
    atomic_bool has_updates, has_paused; /* the second is for a block that has let others run */
} gt_update_queue;

/* A runner's. Start from `{queue}`. */
typedef struct gt_update_log {
    gt_update_queue *queue;
    gt_update_segment *segment; /* NULL between batches */
    /* By the number of a word, modulo the count: where the segment has its latest update. An entry
     * may be left from an earlier segment, or from another word. */
    uint16_t recent[GT_RECENT_UPDATES];
} gt_update_log;

void gt_update_queue_start(gt_update_queue *queue, gt_memory_budget *budget, bool is_ordered);

/* Whether one core might have made the updates in another order, with other results. */
static inline bool gt_update_queue_is_inexact(const gt_update_queue *queue) {
    return queue->is_ordered && queue->has_updates && queue->has_paused;
}

/* These bracket a runner's batch of consecutive blocks. The first comes before the batch is
 * claimed, since every claimed batch must be ended, and is false if memory ran out. */
bool gt_update_log_reserve(gt_update_log *log);
void gt_update_log_end_batch(gt_update_log *log, uint64_t end);

/* Makes room for so many updates. False if memory ran out. */
bool gt_update_log_prepare(gt_update_log *log, unsigned count, gt_update_applier *apply);
