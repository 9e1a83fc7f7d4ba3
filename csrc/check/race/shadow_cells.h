/* The accesses that each piece of a region remembers.
 *
 * A cell covers as many bytes as the region's narrowest access so far, and holds a list of stamps.
 * Its first three lie in three arrays of their own, whose pages cost nothing until they are used; a
 * longer list goes on in an annex. Many cells narrower than a word would outweigh their region too
 * far, so those arrays are then packed while not in use. Start gt_cells from `{.size = ...}`, and
 * end with gt_cells_free.
 */
#ifndef GT_CHECK_RACE_SHADOW_CELLS_H
#define GT_CHECK_RACE_SHADOW_CELLS_H

#include "base/arena.h"
#include "base/memory_budget.h"
#include "check/race/packed_pages.h"

#include <stdint.h>

/* A stamp is never 0, and leaves this bit to the cells. */
#define GT_CELL_GOES_ON ((uint64_t)1 << 63)

enum { GT_CELL_INLINE = 3, GT_CELL_MOST = 256, GT_ANNEX_SIZES = 8 };

/* Start from `{.arena = ..., .room = ...}`. Running out of memory shows in that arena. */
typedef struct {
    gt_arena *arena;
    gt_room *room;
    uint64_t *spare[GT_ANNEX_SIZES];
    size_t bytes; /* in use */
} gt_annexes;

typedef struct {
    uint64_t size;
    uint64_t *stamps; /* NULL until gt_cells_fit */
    size_t count;
    unsigned shift;    /* a cell covers 2^shift bytes */
    gt_sheets *sheets; /* which own the stamps, if they are packed */
} gt_cells;

/* Makes the cells no wider than an access of this size. False if memory ran out. */
bool gt_cells_fit(gt_cells *cells, gt_annexes *annexes, unsigned size);
void gt_cells_free(gt_cells *cells);

/* Comes before any use of a cell, and lasts until another is opened. */
static inline void gt_cells_open(const gt_cells *cells, size_t cell) {
    if (cells->sheets)
        gt_sheets_open(cells->sheets, cell);
}

static inline bool gt_cells_has_annex(const gt_cells *cells, size_t cell) {
    for (unsigned i = 0; i < GT_CELL_INLINE; i++)
        if (!(cells->stamps[i * cells->count + cell] & GT_CELL_GOES_ON))
            return false;
    return true;
}

unsigned gt_cells_read_rest(const gt_cells *cells, size_t cell, uint64_t *stamps);
void gt_cells_write_long(gt_cells *cells, gt_annexes *annexes, size_t cell, const uint64_t *stamps,
                         unsigned count, unsigned old_count);

/* Returns how many there are. */
static inline unsigned gt_cells_read(const gt_cells *cells, size_t cell,
                                     uint64_t stamps[GT_CELL_MOST]) {
    for (unsigned i = 0; i < GT_CELL_INLINE; i++) {
        uint64_t word = cells->stamps[i * cells->count + cell];
        stamps[i] = word & ~GT_CELL_GOES_ON;
        if (!(word & GT_CELL_GOES_ON))
            return i + (word != 0);
    }
    return gt_cells_read_rest(cells, cell, stamps);
}

/* `count` is not 0, and `old_count` is what reading gave. */
static inline void gt_cells_write(gt_cells *cells, gt_annexes *annexes, size_t cell,
                                  const uint64_t *stamps, unsigned count, unsigned old_count) {
    if (count > GT_CELL_INLINE || old_count > GT_CELL_INLINE) {
        gt_cells_write_long(cells, annexes, cell, stamps, count, old_count);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        cells->stamps[i * cells->count + cell] = stamps[i] | (i + 1 < count ? GT_CELL_GOES_ON : 0);
}

#endif
