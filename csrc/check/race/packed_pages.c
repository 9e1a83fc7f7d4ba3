/* The records of neighbouring threads differ by a constant step, so words are packed as runs of
 * equal steps. The first byte is a period, or 0 if all words are zero. A word's step is its
 * difference from the word one period before it; a period of 3 suits one thread for each RGB pixel.
 * Each run is then a length and a step, as varints. A step has its sign in its lowest bit. */
#include "check/race/packed_pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    KEPT_OPEN = 64,    /* enough for the rows of a 32x32 tile and its halo */
    WORDS_PER_USE = 8, /* one use earns the unpacking and packing of so many words */
    LONGEST_PERIOD = 4,
    MORE = 0x80, /* in a byte of a varint that is not its last */
    MAX_BYTES_PER_WORD = 11,
};

static uint64_t step_at(const uint64_t *words, size_t i, unsigned period) {
    return words[i] - (i < period ? 0 : words[i - period]);
}

static unsigned choose_period(const uint64_t *words, size_t count) {
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= words[i];
    unsigned best = 0;
    size_t fewest = SIZE_MAX;
    for (unsigned period = 1; any && period <= LONGEST_PERIOD && fewest > count / 32; period++) {
        size_t runs = 0;
        for (size_t i = period + 1; i < count; i++)
            runs += words[i] - words[i - period] != words[i - 1] - words[i - 1 - period];
        if (runs < fewest) {
            fewest = runs;
            best = period;
        }
    }
    return best;
}

static uint8_t *put_varint(uint8_t *at, uint64_t number) {
    for (; number >= MORE; number >>= 7)
        *at++ = (uint8_t)(number | MORE);
    *at++ = (uint8_t)number;
    return at;
}

static uint64_t take_varint(const uint8_t **at) {
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte & ~MORE) << shift;
        if (byte < MORE)
            return number;
    }
}

/* Returns the end of the packed bytes. */
static uint8_t *pack(const uint64_t *words, size_t count, uint8_t *packed) {
    unsigned period = choose_period(words, count);
    *packed++ = (uint8_t)period;
    for (size_t i = 0; period && i < count;) {
        size_t start = i;
        uint64_t step = step_at(words, i, period);
        while (i < count && step_at(words, i, period) == step)
            i++;
        packed = put_varint(put_varint(packed, i - start), step << 1 ^ -(step >> 63));
    }
    return packed;
}

/* Returns the end of the packed bytes. If the words were all zero, it does not write them. */
static const uint8_t *unpack(const uint8_t *packed, uint64_t *words, size_t count) {
    unsigned period = *packed++;
    for (size_t i = 0; period && i < count;) {
        size_t end = i + take_varint(&packed);
        uint64_t folded = take_varint(&packed), step = folded >> 1 ^ -(folded & 1);
        for (; i < end; i++)
            words[i] = step + (i < period ? 0 : words[i - period]);
    }
    return packed;
}

static size_t bytes_of(const gt_packed_pages *pages) {
    return pages->arrays * pages->length * sizeof *pages->words;
}

gt_packed_pages *gt_packed_pages_make(unsigned arrays, size_t length) {
    size_t width = (size_t)sysconf(_SC_PAGESIZE) / sizeof(uint64_t);
    size_t count = (length + width - 1) / width, table = count * sizeof(gt_packed_page);
    gt_packed_pages *pages =
        calloc(1, sizeof *pages + table + arrays * (1 + MAX_BYTES_PER_WORD * width));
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

/* If memory runs out, the page stays unpacked. */
static void close_oldest(gt_packed_pages *pages) {
    gt_packed_page *page = pages->newest->next;
    pages->newest->next = page->next;
    page->next = NULL;
    pages->open_count--;
    size_t width = (size_t)1 << pages->shift;
    uint8_t *end = pages->scratch;
    for (unsigned array = 0; array < pages->arrays; array++)
        end = pack(page_of(pages, page, array), width, end);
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
            at = unpack(at, page_of(pages, page, array), width);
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
