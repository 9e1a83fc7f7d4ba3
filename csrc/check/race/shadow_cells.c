/* Where a list has an annex, the third word is its address. An annex starts with the number of
 * stamps in it, or while it is spare with the address of the next. */
#include "check/race/shadow_cells.h"

#include <stdlib.h>
#include <string.h>

enum { KEPT_INLINE = GT_CELL_INLINE - 1, FEWEST_PACKED = 1 << 16 /* cells */ };

static uint64_t *annex_at(uint64_t word) {
    return (uint64_t *)(uintptr_t)(word & ~GT_CELL_GOES_ON); // NOLINT(performance-no-int-to-ptr)
}

/* An annex of size N has 4 << N words. */
static unsigned size_for(unsigned count) {
    unsigned size = 0;
    while (4u << size < count - KEPT_INLINE + 1)
        size++;
    return size;
}

static uint64_t *take_annex(gt_annexes *annexes, unsigned size) {
    uint64_t *annex = annexes->spare[size];
    annexes->bytes += sizeof *annex * 4 << size;
    if (!annex)
        return gt_arena_allocate(annexes->arena, sizeof *annex * 4 << size);
    annexes->spare[size] = annex_at(*annex);
    return annex;
}

static void give_back(gt_annexes *annexes, uint64_t *annex, unsigned size) {
    annexes->bytes -= sizeof *annex * 4 << size;
    *annex = (uintptr_t)annexes->spare[size];
    annexes->spare[size] = annex;
}

unsigned gt_cells_read_rest(const gt_cells *cells, size_t cell, uint64_t *stamps) {
    const uint64_t *annex = annex_at(cells->stamps[KEPT_INLINE * cells->count + cell]);
    memcpy(stamps + KEPT_INLINE, annex + 1, *annex * sizeof *annex);
    return KEPT_INLINE + (unsigned)*annex;
}

void gt_cells_write_long(gt_cells *cells, gt_annexes *annexes, size_t cell, const uint64_t *stamps,
                         unsigned count, unsigned old_count) {
    uint64_t *last = &cells->stamps[KEPT_INLINE * cells->count + cell];
    if (old_count > GT_CELL_INLINE)
        give_back(annexes, annex_at(*last), size_for(old_count));
    uint64_t *annex = count > GT_CELL_INLINE ? take_annex(annexes, size_for(count)) : NULL;
    gt_cells_write(cells, annexes, cell, stamps, count < GT_CELL_INLINE ? count : GT_CELL_INLINE,
                   0);
    if (annex) {
        *annex = count - KEPT_INLINE;
        memcpy(annex + 1, stamps + KEPT_INLINE, *annex * sizeof *annex);
        *last = (uintptr_t)annex | GT_CELL_GOES_ON;
    }
}

static bool allocate(gt_cells *cells) {
    if (cells->shift >= 2 || cells->count < FEWEST_PACKED) {
        cells->stamps = calloc(cells->count * GT_CELL_INLINE, sizeof *cells->stamps);
    } else if ((cells->sheets = gt_sheets_make(GT_CELL_INLINE, cells->count))) {
        cells->stamps = cells->sheets->words;
        cells->count = cells->sheets->length;
    }
    return cells->stamps;
}

bool gt_cells_fit(gt_cells *cells, gt_annexes *annexes, unsigned size) {
    unsigned shift = (unsigned)__builtin_ctz(size);
    if (cells->stamps && cells->shift <= shift)
        return true;
    gt_cells finer = {cells->size, .count = (cells->size + 7) / 8 * 8 >> shift, .shift = shift};
    if (!allocate(&finer))
        return false;
    uint64_t stamps[GT_CELL_MOST];
    for (size_t cell = 0; cells->stamps && cell < cells->count; cell++) {
        if (cell % 4096 == 4095 && !gt_room_lasts(annexes->room)) {
            gt_cells_free(&finer);
            return false;
        }
        gt_cells_open(cells, cell);
        unsigned count = gt_cells_read(cells, cell, stamps), parts = 1u << (cells->shift - shift);
        for (size_t part = cell * parts; count && part < (cell + 1) * parts; part++) {
            gt_cells_open(&finer, part);
            gt_cells_write(&finer, annexes, part, stamps, count, 0);
        }
    }
    gt_cells_free(cells);
    *cells = finer;
    return true;
}

void gt_cells_free(gt_cells *cells) {
    if (cells->sheets)
        gt_sheets_free(cells->sheets);
    else
        free(cells->stamps);
    *cells = (gt_cells){.size = cells->size};
}
