#include "sim/exec/update_log.h"

enum { MAX_PENDING = 1024 };

static const double SPIN_SECONDS = 50e-6;

void gt_update_queue_start(gt_update_queue *queue, gt_memory_budget *budget, bool is_ordered) {
    *queue = (gt_update_queue){.scratch = {budget, .lock = PTHREAD_MUTEX_INITIALIZER},
                               .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
                               .is_ordered = is_ordered};
}

static gt_update_segment *take_segment(gt_update_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    gt_update_segment *taken = queue->spare;
    if (taken)
        queue->spare = taken->next;
    pthread_mutex_unlock(&queue->lock);
    if (taken || (taken = gt_scratch_allocate(&queue->scratch, sizeof *taken)))
        taken->count = taken->first = taken->end = 0;
    return taken;
}

/* The list is sorted by `first`, and then by age. A new segment usually goes near its end. */
static void insert(gt_update_queue *queue, gt_update_segment *segment) {
    bool is_last = queue->pending && queue->last->first <= segment->first;
    gt_update_segment **link = is_last ? &queue->last->next : &queue->pending;
    while (*link && (*link)->first <= segment->first)
        link = &(*link)->next;
    if (!(segment->next = *link))
        queue->last = segment;
    *link = segment;
    queue->pending_count++;
}

/* Called with the lock, which it releases while it works. */
static void apply_due(gt_update_queue *queue) {
    queue->is_applying = true;
    for (gt_update_segment *s; (s = queue->pending) && s->first == queue->due;) {
        queue->pending = s->next;
        pthread_mutex_unlock(&queue->lock);
        if (s->count)
            s->apply(s->updates, s->count);
        pthread_mutex_lock(&queue->lock);
        queue->due = s->end;
        queue->pending_count--;
        s->next = queue->spare;
        queue->spare = s;
    }
    queue->is_applying = false;
    gt_event_count_notify(&queue->progress, INT32_MAX);
}

/* The runner of the block that is due waits only for one that is applying updates. */
static void submit(gt_update_queue *queue, gt_update_segment *segment) {
    uint64_t position = segment->end;
    pthread_mutex_lock(&queue->lock);
    insert(queue, segment);
    if (!queue->is_applying && queue->pending->first == queue->due)
        apply_due(queue);
    while (queue->pending_count > MAX_PENDING && (queue->is_applying || queue->due < position)) {
        unsigned seen = queue->progress.count;
        pthread_mutex_unlock(&queue->lock);
        gt_event_count_wait(&queue->progress, seen, SPIN_SECONDS);
        pthread_mutex_lock(&queue->lock);
    }
    pthread_mutex_unlock(&queue->lock);
}

bool gt_update_log_reserve(gt_update_log *log) {
    return (log->segment = take_segment(log->queue));
}

void gt_update_log_end_batch(gt_update_log *log, uint64_t end) {
    if (!log->segment)
        return;
    log->segment->end = log->queue->is_ordered ? end : 0;
    submit(log->queue, log->segment);
    log->segment = NULL;
}

bool gt_update_log_prepare(gt_update_log *log, unsigned count, gt_update_applier *apply) {
    gt_update_queue *queue = log->queue;
    if (!queue->has_updates)
        queue->has_updates = true;
    if (log->segment->count + count > GT_SEGMENT_UPDATES) {
        gt_update_segment *next = take_segment(queue);
        if (!next)
            return false;
        next->first = log->segment->first;
        gt_update_log_end_batch(log, next->first);
        log->segment = next;
    }
    log->segment->apply = apply;
    return true;
}
