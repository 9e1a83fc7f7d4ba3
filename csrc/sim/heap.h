/* The device's malloc and free. Each block is a region of its own. Start from `{.memory = ...}`. */
#ifndef GT_SIM_HEAP_H
#define GT_SIM_HEAP_H

#include "sim/memory.h"

typedef struct {
    gt_memory *memory;
    uint64_t used;
} gt_heap;

/* 0 if there is no room. */
uint64_t gt_heap_allocate(gt_heap *heap, uint64_t size);

void gt_heap_free(gt_heap *heap, gt_region *block);

#endif
