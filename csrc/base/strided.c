#include "base/strided.h"

#include <string.h>

static inline void copy_items(char *target, const char *source, size_t count, intptr_t stride,
                              size_t item_size) {
    for (size_t i = 0; i < count; i++)
        memcpy(target + i * item_size, source + (intptr_t)i * stride, item_size);
}

/* A constant size turns each memcpy into one move. */
static void copy_row(char *target, const char *source, size_t count, intptr_t stride,
                     size_t item_size) {
    if (stride == (intptr_t)item_size)
        memcpy(target, source, count * item_size);
    else if (item_size == 1)
        copy_items(target, source, count, stride, 1);
    else if (item_size == 2)
        copy_items(target, source, count, stride, 2);
    else if (item_size == 4)
        copy_items(target, source, count, stride, 4);
    else if (item_size == 8)
        copy_items(target, source, count, stride, 8);
    else
        copy_items(target, source, count, stride, item_size);
}

static const char *find_item(const gt_strided *array, size_t index) {
    const char *item = array->data;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        item += (intptr_t)(index % (size_t)array->shape[axis]) * array->strides[axis];
        index /= (size_t)array->shape[axis];
    }
    return item;
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

void gt_strided_gather(const gt_strided *array, size_t offset, size_t size, char *target) {
    if (array->rank == 0) {
        if (size)
            memcpy(target, array->data + offset, size);
        return;
    }
    const size_t item_size = array->item_size, row = (size_t)array->shape[array->rank - 1];
    for (size_t copied; size > 0; offset += copied, target += copied, size -= copied) {
        size_t index = offset / item_size, inside = offset % item_size;
        const char *item = find_item(array, index);
        if (inside || size < item_size) {
            copied = smaller(item_size - inside, size);
            memcpy(target, item + inside, copied);
        } else {
            size_t count = smaller(row - index % row, size / item_size);
            copy_row(target, item, count, array->strides[array->rank - 1], item_size);
            copied = count * item_size;
        }
    }
}
