#include "sim/memory/heap.h"

#include "base/poison.h"

enum { SMALLEST_BLOCK = 32 };

static uint64_t cost_of(uint64_t size) {
    return size < SMALLEST_BLOCK ? SMALLEST_BLOCK : (size + 15) / 16 * 16;
}

bool gt_heap_allocate(gt_heap *heap, uint64_t size, uint64_t *address) {
    gt_region *block;
    gt_error ignored;
    *address = 0;
    if (size > heap->capacity || cost_of(size) > heap->capacity - heap->used)
        return true;
    if (gt_address_space_allocate(heap->memory, GT_REGION_HEAP, size, false, &block, &ignored) !=
        GT_OK)
        return false;
    heap->used += cost_of(size);
    gt_poison(block->host, size);
    *address = block->address;
    return true;
}

void gt_heap_free(gt_heap *heap, gt_region *block) {
    heap->used -= cost_of(block->size);
    gt_address_space_free(heap->memory, block);
}
