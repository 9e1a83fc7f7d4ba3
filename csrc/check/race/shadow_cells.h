/* The accesses that each piece of a region remembers.
 *
 * A cell covers as many bytes as the region's narrowest access so far, and holds a list of records.
 * Its first three lie in three arrays of their own, whose pages cost nothing until they are used; a
 * longer list goes on in an overflow list. Many cells narrower than a word would outweigh their
 * region too far, so those arrays are then packed while not in use. Start gt_shadow_cells from
 * `{.size = ...}`, and end with gt_shadow_cells_free.
 */
#ifndef GT_CHECK_RACE_SHADOW_CELLS_H
#define GT_CHECK_RACE_SHADOW_CELLS_H

#include "base/arena.h"
#include "base/memory_budget.h"
#include "check/race/packed_pages.h"

#include <stdint.h>

/* A record is never 0, and leaves this bit to the cells. */
#define GT_CELL_CONTINUES ((uint64_t)1 << 63)

enum { GT_CELL_INLINE = 3, GT_CELL_MAX_RECORDS = 256, GT_OVERFLOW_LIST_SIZES = 8 };

/* Start from `{.arena = ..., .room = ...}`. Running out of memory shows in that arena. */
typedef struct {
    gt_arena *arena;
    gt_memory_budget *budget;
    uint64_t *spare[GT_OVERFLOW_LIST_SIZES];
    size_t bytes; /* in use */
} gt_overflow_lists;

typedef struct {
    uint64_t size;
    uint64_t *records; /* NULL until gt_shadow_cells_fit */
    size_t count;
    unsigned shift;         /* a cell covers 2^shift bytes */
    gt_packed_pages *pages; /* which own the records, if they are packed */
} gt_shadow_cells;

/* Makes the cells no wider than an access of this size. False if memory ran out. */
bool gt_shadow_cells_fit(gt_shadow_cells *cells, gt_overflow_lists *overflow_lists, unsigned size);
void gt_shadow_cells_free(gt_shadow_cells *cells);

/* Comes before any use of a cell, and lasts until another is opened. */
static inline void gt_shadow_cells_open(const gt_shadow_cells *cells, size_t cell) {
    if (cells->pages)
        gt_packed_pages_open(cells->pages, cell);
}

static inline bool gt_shadow_cells_overflows(const gt_shadow_cells *cells, size_t cell) {
    for (unsigned i = 0; i < GT_CELL_INLINE; i++)
        if (!(cells->records[i * cells->count + cell] & GT_CELL_CONTINUES))
            return false;
    return true;
}

unsigned gt_shadow_cells_read_rest(const gt_shadow_cells *cells, size_t cell, uint64_t *records);
void gt_shadow_cells_write_long(gt_shadow_cells *cells, gt_overflow_lists *overflow_lists,
                                size_t cell, const uint64_t *records, unsigned count,
                                unsigned old_count);

/* Returns how many there are. */
static inline unsigned gt_shadow_cells_read(const gt_shadow_cells *cells, size_t cell,
                                            uint64_t records[GT_CELL_MAX_RECORDS]) {
    for (unsigned i = 0; i < GT_CELL_INLINE; i++) {
        uint64_t word = cells->records[i * cells->count + cell];
        records[i] = word & ~GT_CELL_CONTINUES;
        if (!(word & GT_CELL_CONTINUES))
            return i + (word != 0);
    }
    return gt_shadow_cells_read_rest(cells, cell, records);
}

/* `count` is not 0, and `old_count` is what reading gave. */
static inline void gt_shadow_cells_write(gt_shadow_cells *cells, gt_overflow_lists *overflow_lists,
                                         size_t cell, const uint64_t *records, unsigned count,
                                         unsigned old_count) {
    if (count > GT_CELL_INLINE || old_count > GT_CELL_INLINE) {
        gt_shadow_cells_write_long(cells, overflow_lists, cell, records, count, old_count);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        cells->records[i * cells->count + cell] =
            records[i] | (i + 1 < count ? GT_CELL_CONTINUES : 0);
}

#endif
