#include "check/race/packed_pages.h"

#include "check/race/run_length.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    KEPT_OPEN = 64,    /* enough for the rows of a 32x32 tile and its halo */
    WORDS_PER_USE = 8, /* that can be unpacked and packed again for each use of one */
};

static size_t bytes_of(const gt_packed_pages *pages) {
    return pages->arrays * pages->length * sizeof *pages->words;
}

gt_packed_pages *gt_packed_pages_make(unsigned arrays, size_t length) {
    size_t width = (size_t)sysconf(_SC_PAGESIZE) / sizeof(uint64_t);
    size_t count = (length + width - 1) / width, table = count * sizeof(gt_packed_page);
    gt_packed_pages *pages = calloc(1, sizeof *pages + table + arrays * gt_run_length_bound(width));
    if (!pages)
        return NULL;
    *pages = (gt_packed_pages){NULL, count * width, arrays, (unsigned)__builtin_ctzll(width),
                               .scratch = (uint8_t *)(pages->pages + count)};
    pages->words = mmap(NULL, bytes_of(pages), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages->words == MAP_FAILED) {
        free(pages);
        return NULL;
    }
    madvise(pages->words, bytes_of(pages), MADV_NOHUGEPAGE);
    return pages;
}

void gt_packed_pages_free(gt_packed_pages *pages) {
    for (size_t i = 0; i < pages->length >> pages->shift; i++)
        free(pages->pages[i].packed);
    munmap(pages->words, bytes_of(pages));
    free(pages);
}

static uint64_t *page_of(const gt_packed_pages *pages, const gt_packed_page *page, unsigned array) {
    return pages->words + array * pages->length + ((size_t)(page - pages->pages) << pages->shift);
}

/* If memory has run out, the words stay where they are. */
static void close_oldest(gt_packed_pages *pages) {
    gt_packed_page *page = pages->newest->next;
    pages->newest->next = page->next;
    page->next = NULL;
    pages->open_count--;
    size_t width = (size_t)1 << pages->shift;
    uint8_t *end = pages->scratch;
    for (unsigned array = 0; array < pages->arrays; array++)
        end = gt_run_length_pack(page_of(pages, page, array), width, end);
    size_t size = (size_t)(end - pages->scratch);
    if (!size || !(page->packed = malloc(size)))
        return;
    memcpy(page->packed, pages->scratch, size);
    for (unsigned array = 0; array < pages->arrays; array++)
        madvise(page_of(pages, page, array), width * sizeof *pages->words, MADV_DONTNEED);
}

void gt_packed_pages_unpack(gt_packed_pages *pages, gt_packed_page *page) {
    size_t width = (size_t)1 << pages->shift;
    if (page->packed) {
        const uint8_t *at = page->packed;
        for (unsigned array = 0; array < pages->arrays; array++)
            at = gt_run_length_unpack(at, page_of(pages, page, array), width);
        free(page->packed);
        page->packed = NULL;
        pages->credit -= (int64_t)(width / WORDS_PER_USE);
    }
    if (pages->open_count >= KEPT_OPEN && pages->credit > 0)
        close_oldest(pages);
    gt_packed_page *before = pages->newest ? pages->newest : page;
    page->next = before->next;
    before->next = page;
    pages->newest = page;
    pages->open_count++;
}
