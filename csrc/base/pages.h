/* Avoids page faults on fresh memory. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>

enum { GT_HUGE_PAGE = 2 << 20 };

/* For memory that will all be written. Returns whether it is large enough for huge pages. */
static inline bool gt_pages_prefer_huge(void *bytes, uint64_t size) {
    enum { MANY_HUGE_PAGES = 32 << 20 };
    uint64_t gap = -(uintptr_t)bytes % GT_HUGE_PAGE;
    if (size >= MANY_HUGE_PAGES)
        madvise((char *)bytes + gap, (size - gap) / GT_HUGE_PAGE * GT_HUGE_PAGE, MADV_HUGEPAGE);
    return size >= MANY_HUGE_PAGES;
}

/* Changes nothing, but makes the byte's page writable. A new page that is read and then written
 * faults twice, and the second time interrupts every core that the process is running on. */
static inline void gt_pages_prefault(void *byte) {
    unsigned char zero = 0;
    atomic_compare_exchange_strong((atomic_uchar *)byte, &zero, 0);
}
