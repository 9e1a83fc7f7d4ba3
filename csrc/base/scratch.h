/* Memory that several threads fill during one run, and that is freed together. New pages cost more
 * than the work that is done in them, and malloc would grow each thread's heap a few pages at a
 * time. So this takes large slabs, and the process keeps some of them for the next user.
 *
 * Start from `{budget, .lock = PTHREAD_MUTEX_INITIALIZER}`. Its owner calls gt_scratch_free. */
#pragma once

#include "base/memory_budget.h"

#include <pthread.h>
#include <stddef.h>

typedef struct {
    gt_memory_budget *budget;
    pthread_mutex_t lock;
    struct gt_scratch_slab *slabs;
    unsigned slab_count;
    char *next;
    size_t left;
} gt_scratch;

/* The bytes are arbitrary, and start a cache line. NULL if memory ran out. Any thread may call it.
 */
void *gt_scratch_allocate(gt_scratch *scratch, size_t size);
void gt_scratch_free(gt_scratch *scratch);

/* Frees the slabs that the process keeps, and returns whether there were any. */
bool gt_scratch_trim(void);
