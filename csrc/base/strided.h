/* Reads an array with any strides as the bytes of its C-ordered copy. Borrows all it points to. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *data;
    int rank; /* 0 for bytes that are already in order */
    size_t item_size;
    const intptr_t *shape, *strides;
} gt_strided;

/* Packs `count` items of `size` bytes, which lie `stride` bytes apart. `count` is at least 1. */
void gt_strided_copy_row(char *to, const char *from, ptrdiff_t stride, size_t size, size_t count);

/* Copies `size` bytes, from `offset` on. The range may start or end inside an item. */
void gt_strided_gather(const gt_strided *array, size_t offset, size_t size, char *target);
