/* Avoids a second page fault on fresh memory that several threads use. */
#pragma once

#include <stdatomic.h>

/* Changes nothing, but makes the byte's page writable. A new page that is read and then written
 * faults twice, and the second time interrupts every core that the process is running on. */
static inline void gt_pages_prefault(void *byte) {
    unsigned char zero = 0;
    atomic_compare_exchange_strong((atomic_uchar *)byte, &zero, 0);
}
