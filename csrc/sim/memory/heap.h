/* malloc and free in device code. Each block is a separate region of the address space, which holds
 * its memory. Start from `{memory, capacity}`. */
#ifndef GT_SIM_MEMORY_HEAP_H
#define GT_SIM_MEMORY_HEAP_H

#include "sim/memory/address_space.h"

typedef struct {
    gt_address_space *memory;
    uint64_t capacity, used;
} gt_heap;

/* Sets the address to 0 if the heap is full. False if the host ran out of memory. */
bool gt_heap_allocate(gt_heap *heap, uint64_t size, uint64_t *address);

void gt_heap_free(gt_heap *heap, gt_region *block);

#endif
