/* The race check's shadow memory: a cell with a list of access records for each piece of a region.
 *
 * A cell covers as many bytes as the region's narrowest access so far. Its first three records lie
 * in three separate arrays, whose pages cost nothing until they are used. A longer list continues
 * in an overflow list. Cells narrower than a word would take many times the size of a large region,
 * so their pages are compressed while not in use.
 *
 * Start with gt_shadow_cells_make, and end with gt_shadow_cells_free. */
#pragma once

#include "base/arena.h"
#include "base/memory_budget.h"
#include "check/race/packed_pages.h"

#include <stdint.h>

/* Set in a record that another follows. Records themselves leave this bit clear, and are never
 * 0. */
#define GT_CELL_CONTINUES ((uint64_t)1 << 63)

enum { GT_CELL_INLINE = 3, GT_CELL_MAX_RECORDS = 256, GT_OVERFLOW_LIST_SIZES = 8 };

/* Allocates overflow lists. Start from `{arena, budget}`. If memory runs out, the arena's `failed`
 * is set. */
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
    unsigned shift; /* a cell covers 2^shift bytes; may be lowered while `records` is NULL */
    gt_packed_pages *pages; /* owns `records`, if they are compressed; else NULL */
} gt_shadow_cells;

static inline gt_shadow_cells gt_shadow_cells_make(uint64_t size) {
    enum { WIDER_THAN_ANY_ACCESS = 8 };
    return (gt_shadow_cells){size, .shift = WIDER_THAN_ANY_ACCESS};
}

/* Makes the cells no wider than an access of this size. False if memory ran out. */
bool gt_shadow_cells_fit(gt_shadow_cells *cells, gt_overflow_lists *lists, unsigned size);
void gt_shadow_cells_clear(gt_shadow_cells *cells, gt_overflow_lists *lists);
void gt_shadow_cells_free(gt_shadow_cells *cells);

/* Call this before using a cell. The cell stays usable until another is opened. */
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
void gt_shadow_cells_write_long(gt_shadow_cells *cells, gt_overflow_lists *lists, size_t cell,
                                const uint64_t *records, unsigned count, unsigned old_count);

/* Returns the number of records. */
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

/* `count` is not 0, and `old_count` is what gt_shadow_cells_read returned. */
static inline void gt_shadow_cells_write(gt_shadow_cells *cells, gt_overflow_lists *lists,
                                         size_t cell, const uint64_t *records, unsigned count,
                                         unsigned old_count) {
    if (count > GT_CELL_INLINE || old_count > GT_CELL_INLINE) {
        gt_shadow_cells_write_long(cells, lists, cell, records, count, old_count);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        cells->records[i * cells->count + cell] =
            records[i] | (i + 1 < count ? GT_CELL_CONTINUES : 0);
}
