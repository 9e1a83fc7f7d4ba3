/* Finds whether a block uses a byte of global memory that another block writes. If none does, the
 * order of the blocks cannot matter. Nor can it if a region gets nothing but stores of one value,
 * as a flag does. With clusters, read those for blocks.
 *
 * Each block in flight collects its accesses in a table of its own, and publishes them in bitmaps
 * that the runners share. So a conflict shows late, at the latest when both blocks have ended.
 *
 * Start with gt_conflicts_start, and end with gt_conflicts_free. */
#pragma once

#include "base/scratch.h"
#include "sim/observer.h"

/* What to assume of a region, once one block has borne it out. Such accesses cannot race, and the
 * reads need not even be noted. An access that breaks the assumption counts as a conflict. */
typedef enum {
    GT_ASSUME_MOST, /* that it is only read, or else that it only gets one store to each byte */
    GT_ASSUME_READ_ONLY, /* only the first of those */
    GT_ASSUME_NOTHING,
} gt_assumptions;

typedef struct {
    gt_scratch scratch;
    pthread_mutex_t lock;
    struct gt_region_use *regions;
    gt_assumptions assumed;
    _Atomic gt_assumptions tenable; /* the most that no access has broken */
} gt_conflicts;

/* Start from `{0}`, and end with gt_block_accesses_free. It serves one block after another. */
typedef struct {
    struct gt_used_line *lines;
    uint32_t *index; /* a hash table of positions in `lines`, twice its capacity */
    uint32_t count, capacity, polls;
    unsigned runner; /* the caller sets it to a number that differs among the runners */
} gt_block_accesses;

typedef enum {
    GT_ACCESS_CONFLICTS, /* or memory ran out */
    GT_ACCESS_IS_NOTED,
    GT_ACCESS_IS_SPREAD,   /* noted too, in a large region whose parts each serve many runners */
    GT_ACCESS_CANNOT_RACE, /* unless a conflict is found later */
} gt_access_verdict;

void gt_conflicts_start(gt_conflicts *conflicts, gt_memory_budget *budget, gt_assumptions assumed);
void gt_conflicts_free(gt_conflicts *conflicts);
void gt_block_accesses_free(gt_block_accesses *block);

/* An atomic must be one that is logged; see update_log.h. It conflicts with every other kind of
 * access to its region, even in its own block. `stored` is the register that a store
 * writes, or NULL if that has unset bits. */
gt_access_verdict gt_conflicts_note(gt_conflicts *conflicts, gt_block_accesses *block,
                                    const gt_access *access, const void *stored);

/* These are false if they find a conflict, or memory ran out. Call the first now and then while a
 * block runs, since a value from another may have sent it into an endless loop. */
bool gt_conflicts_poll(gt_conflicts *conflicts, gt_block_accesses *block);
bool gt_conflicts_end_block(gt_conflicts *conflicts, gt_block_accesses *block);
