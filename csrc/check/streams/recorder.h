/* An observer that records a kernel's accesses to memory that other work can use. Each runner has
 * its own footprint, so that runners share nothing. The history gets them as one. The owner calls
 * gt_recorder_free. */
#pragma once

#include "base/parallel.h"
#include "check/streams/history.h"
#include "sim/observer.h"

typedef struct {
    gt_observer observer;
    uint64_t serial;
    pthread_mutex_t lock;
    unsigned thread_count;
    _Atomic(struct gt_recorder_part *) parts[GT_PARALLEL_MAX];
} gt_recorder;

void gt_recorder_start(gt_recorder *recorder);

/* Gives the history what has been recorded so far. The kernel may still be running. */
void gt_recorder_flush(gt_recorder *recorder, gt_stream_history *history, gt_stream_agent *agent);

/* Forgets what has been recorded since the latest flush, for a run that is undone. */
void gt_recorder_clear(gt_recorder *recorder);

void gt_recorder_free(gt_recorder *recorder);
