#include "check/race/packed_pages.h"

#include "check/race/run_length.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    KEPT_OPEN = 64,  /* enough for the rows of a 32x32 tile and its halo */
    WORDS_A_USE = 8, /* that can be unpacked and packed again for each use of one */
};

static size_t bytes_of(const gt_sheets *sheets) {
    return sheets->arrays * sheets->length * sizeof *sheets->words;
}

gt_sheets *gt_sheets_make(unsigned arrays, size_t length) {
    size_t width = (size_t)sysconf(_SC_PAGESIZE) / sizeof(uint64_t);
    size_t count = (length + width - 1) / width, table = count * sizeof(gt_sheet);
    gt_sheets *sheets = calloc(1, sizeof *sheets + table + arrays * gt_runs_bound(width));
    if (!sheets)
        return NULL;
    *sheets = (gt_sheets){NULL, count * width, arrays, (unsigned)__builtin_ctzll(width),
                          .scratch = (uint8_t *)(sheets->sheets + count)};
    sheets->words = mmap(NULL, bytes_of(sheets), PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (sheets->words == MAP_FAILED) {
        free(sheets);
        return NULL;
    }
    madvise(sheets->words, bytes_of(sheets), MADV_NOHUGEPAGE);
    return sheets;
}

void gt_sheets_free(gt_sheets *sheets) {
    for (size_t i = 0; i < sheets->length >> sheets->shift; i++)
        free(sheets->sheets[i].packed);
    munmap(sheets->words, bytes_of(sheets));
    free(sheets);
}

static uint64_t *page_of(const gt_sheets *sheets, const gt_sheet *sheet, unsigned array) {
    return sheets->words + array * sheets->length +
           ((size_t)(sheet - sheets->sheets) << sheets->shift);
}

/* If memory has run out, the words stay where they are. */
static void close_oldest(gt_sheets *sheets) {
    gt_sheet *sheet = sheets->newest->next;
    sheets->newest->next = sheet->next;
    sheet->next = NULL;
    sheets->open_count--;
    size_t width = (size_t)1 << sheets->shift;
    uint8_t *end = sheets->scratch;
    for (unsigned array = 0; array < sheets->arrays; array++)
        end = gt_runs_pack(page_of(sheets, sheet, array), width, end);
    size_t size = (size_t)(end - sheets->scratch);
    if (!size || !(sheet->packed = malloc(size)))
        return;
    memcpy(sheet->packed, sheets->scratch, size);
    for (unsigned array = 0; array < sheets->arrays; array++)
        madvise(page_of(sheets, sheet, array), width * sizeof *sheets->words, MADV_DONTNEED);
}

void gt_sheets_bring(gt_sheets *sheets, gt_sheet *sheet) {
    size_t width = (size_t)1 << sheets->shift;
    if (sheet->packed) {
        const uint8_t *at = sheet->packed;
        for (unsigned array = 0; array < sheets->arrays; array++)
            at = gt_runs_unpack(at, page_of(sheets, sheet, array), width);
        free(sheet->packed);
        sheet->packed = NULL;
        sheets->credit -= (int64_t)(width / WORDS_A_USE);
    }
    if (sheets->open_count >= KEPT_OPEN && sheets->credit > 0)
        close_oldest(sheets);
    gt_sheet *before = sheets->newest ? sheets->newest : sheet;
    sheet->next = before->next;
    before->next = sheet;
    sheets->newest = sheet;
    sheets->open_count++;
}
