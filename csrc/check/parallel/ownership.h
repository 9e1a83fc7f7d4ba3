/* Which runner has touched each piece of global memory in a speculative run, and how to undo what
 * they wrote. Any runner may call these at once, but for the last two. Start with
 * gt_ownership_start, and end with gt_ownership_free.
 *
 * A piece belongs to the first runner that touches it, and only that one uses its cell in races.h.
 * Once a second has read it, none may write it, and so it needs no cell. */
#ifndef GT_CHECK_PARALLEL_OWNERSHIP_H
#define GT_CHECK_PARALLEL_OWNERSHIP_H

#include "check/checks.h"

#include <pthread.h>
#include <stdatomic.h>

enum { GT_MAX_OWNED_REGIONS = 32 };

typedef struct {
    gt_region *region;
    unsigned shift; /* a piece has 2^shift bytes */
    atomic_uchar *states;
    atomic_bool may_be_written;
    char *backup; /* of the bytes and then of their shadow; NULL for an output */
} gt_owned_region;

typedef struct gt_ownership {
    pthread_mutex_t lock;
    gt_memory_budget *budget;
    double max_backup; /* in bytes: more would take longer than the runners can save */
    atomic_uint count;
    gt_owned_region regions[GT_MAX_OWNED_REGIONS];
} gt_ownership;

void gt_ownership_start(gt_ownership *ownership, const gt_grid *grid);

/* False if the access must not go ahead: it conflicts with another runner's, or cannot be kept
 * track of. Otherwise gives the lanes that reach the runner's own pieces. `races` is the runner's,
 * or NULL. */
bool gt_ownership_take(gt_ownership *ownership, unsigned runner, gt_checks *checks,
                       const gt_access *access);

/* Puts back all that was written, except in outputs. */
void gt_ownership_undo(const gt_ownership *ownership);
void gt_ownership_free(gt_ownership *ownership);

#endif
