/* If a cell overflows, its third word is the address of the overflow list. The first word of that
 * list is its number of records or, while the list is spare, the address of the next spare one. */
#include "check/race/shadow_cells.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { KEPT_INLINE = GT_CELL_INLINE - 1, MIN_PACKED_CELLS = 1 << 16 };

static uint64_t *overflow_list_at(uint64_t word) {
    return (uint64_t *)(uintptr_t)(word & ~GT_CELL_CONTINUES); // NOLINT(performance-no-int-to-ptr)
}

/* An overflow list of size N has 4 << N words. */
static unsigned size_for(unsigned count) {
    unsigned size = 0;
    while (4u << size < count - KEPT_INLINE + 1)
        size++;
    return size;
}

static uint64_t *take_overflow_list(gt_overflow_lists *lists, unsigned size) {
    uint64_t *list = lists->spare[size];
    lists->bytes += sizeof *list * 4 << size;
    if (!list)
        return gt_arena_allocate(lists->arena, sizeof *list * 4 << size);
    lists->spare[size] = overflow_list_at(*list);
    return list;
}

static void free_overflow_list(gt_overflow_lists *lists, uint64_t *list, unsigned size) {
    lists->bytes -= sizeof *list * 4 << size;
    *list = (uintptr_t)lists->spare[size];
    lists->spare[size] = list;
}

unsigned gt_shadow_cells_read_rest(const gt_shadow_cells *cells, size_t cell, uint64_t *records) {
    const uint64_t *list = overflow_list_at(cells->records[KEPT_INLINE * cells->count + cell]);
    memcpy(records + KEPT_INLINE, list + 1, *list * sizeof *list);
    return KEPT_INLINE + (unsigned)*list;
}

void gt_shadow_cells_write_long(gt_shadow_cells *cells, gt_overflow_lists *lists, size_t cell,
                                const uint64_t *records, unsigned count, unsigned old_count) {
    uint64_t *last = &cells->records[KEPT_INLINE * cells->count + cell];
    if (old_count > GT_CELL_INLINE)
        free_overflow_list(lists, overflow_list_at(*last), size_for(old_count));
    uint64_t *list = count > GT_CELL_INLINE ? take_overflow_list(lists, size_for(count)) : NULL;
    gt_shadow_cells_write(cells, lists, cell, records, MIN(count, GT_CELL_INLINE), 0);
    if (list) {
        *list = count - KEPT_INLINE;
        memcpy(list + 1, records + KEPT_INLINE, *list * sizeof *list);
        *last = (uintptr_t)list | GT_CELL_CONTINUES;
    }
}

static bool allocate(gt_shadow_cells *cells) {
    if (cells->shift >= 2 || cells->count < MIN_PACKED_CELLS) {
        cells->records = calloc(cells->count * GT_CELL_INLINE, sizeof *cells->records);
    } else if ((cells->pages = gt_packed_pages_make(GT_CELL_INLINE, cells->count))) {
        cells->records = cells->pages->words;
        cells->count = cells->pages->length;
    }
    return cells->records;
}

bool gt_shadow_cells_fit(gt_shadow_cells *cells, gt_overflow_lists *lists, unsigned size) {
    unsigned shift = MIN((unsigned)__builtin_ctz(size), cells->shift);
    if (cells->records && cells->shift == shift)
        return true;
    gt_shadow_cells finer = {cells->size, .count = (cells->size + 7) / 8 * 8 >> shift,
                             .shift = shift};
    if (!allocate(&finer))
        return false;
    uint64_t records[GT_CELL_MAX_RECORDS];
    for (size_t cell = 0; cells->records && cell < cells->count; cell++) {
        if (cell % 4096 == 4095 && !gt_memory_budget_has_reserve(lists->budget)) {
            gt_shadow_cells_free(&finer);
            return false;
        }
        gt_shadow_cells_open(cells, cell);
        unsigned count = gt_shadow_cells_read(cells, cell, records),
                 parts = 1u << (cells->shift - shift);
        for (size_t part = cell * parts; count && part < (cell + 1) * parts; part++) {
            gt_shadow_cells_open(&finer, part);
            gt_shadow_cells_write(&finer, lists, part, records, count, 0);
        }
    }
    gt_shadow_cells_free(cells);
    *cells = finer;
    return true;
}

void gt_shadow_cells_clear(gt_shadow_cells *cells, gt_overflow_lists *lists) {
    for (size_t cell = 0; cells->records && cell < cells->count; cell++) {
        gt_shadow_cells_open(cells, cell);
        if (gt_shadow_cells_overflows(cells, cell)) {
            uint64_t *list = overflow_list_at(cells->records[KEPT_INLINE * cells->count + cell]);
            free_overflow_list(lists, list, size_for(KEPT_INLINE + (unsigned)*list));
        }
        cells->records[cell] = 0;
    }
}

void gt_shadow_cells_free(gt_shadow_cells *cells) {
    if (cells->pages)
        gt_packed_pages_free(cells->pages);
    else
        free(cells->records);
    *cells = gt_shadow_cells_make(cells->size);
}
