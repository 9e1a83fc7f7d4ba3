/* Several arrays of words, of one length, that are mostly kept packed.
 *
 * A sheet is the same page of each array. It must be opened before its words are used, and stays
 * so until another is. Those that have been open longest are packed, and their pages given back to
 * the system; unless sheets are opened again so often that this would take much of the time. */
#ifndef GT_CHECK_RACE_PACKED_PAGES_H
#define GT_CHECK_RACE_PACKED_PAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct gt_sheet {
    uint8_t *packed;       /* NULL if it is open, or has never been */
    struct gt_sheet *next; /* if it is open, in a ring from the oldest to the newest; else NULL */
} gt_sheet;

typedef struct {
    uint64_t *words; /* array i starts at i * length; all are zero at first */
    size_t length;
    unsigned arrays, shift; /* a sheet has 2^shift words of each array */
    gt_sheet *newest;
    size_t open_count;
    int64_t credit; /* uses, less a price for each unpacking */
    uint8_t *scratch;
    gt_sheet sheets[];
} gt_sheets;

/* The length is rounded up to whole sheets. NULL if memory ran out. */
gt_sheets *gt_sheets_make(unsigned arrays, size_t length);
void gt_sheets_free(gt_sheets *sheets);

void gt_sheets_bring(gt_sheets *sheets, gt_sheet *sheet);

/* Opens the sheet that holds this index. */
static inline void gt_sheets_open(gt_sheets *sheets, size_t index) {
    gt_sheet *sheet = &sheets->sheets[index >> sheets->shift];
    sheets->credit++;
    if (!sheet->next)
        gt_sheets_bring(sheets, sheet);
}

#endif
