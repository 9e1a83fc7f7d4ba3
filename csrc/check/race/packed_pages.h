/* Several arrays of 64-bit words, of equal length, that are mostly kept compressed.
 *
 * A page here is the same memory page of each array. It must be opened before its words are used,
 * and stays open at least until another is opened. The pages that have been open longest are
 * packed, and their memory is returned to the system. Packing pauses if pages are reopened so often
 * that it would take much of the time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct gt_packed_page {
    uint8_t *packed;             /* NULL if the page is open or has never been used */
    struct gt_packed_page *next; /* in a ring of the open pages, by age; else NULL */
} gt_packed_page;

typedef struct {
    uint64_t *words; /* array i starts at i * length; all are zero at first */
    size_t length;
    unsigned arrays, shift; /* a page has 2^shift words of each array */
    gt_packed_page *newest;
    size_t open_count;
    int64_t credit; /* uses, minus a cost for each unpacking */
    uint8_t *scratch;
    gt_packed_page pages[];
} gt_packed_pages;

/* The length is rounded up to whole pages. NULL if memory ran out. */
gt_packed_pages *gt_packed_pages_make(unsigned arrays, size_t length);
void gt_packed_pages_free(gt_packed_pages *pages);

void gt_packed_pages_unpack(gt_packed_pages *pages, gt_packed_page *page);

/* Opens the page that holds this index. */
static inline void gt_packed_pages_open(gt_packed_pages *pages, size_t index) {
    gt_packed_page *page = &pages->pages[index >> pages->shift];
    pages->credit++;
    if (!page->next)
        gt_packed_pages_unpack(pages, page);
}
