#include "base/strided.h"

#include <string.h>
#include <sys/param.h>

static inline void copy_each(char *to, const char *from, ptrdiff_t stride, size_t size,
                             size_t count) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * size, from + (ptrdiff_t)i * stride, size);
}

static void repeat(char *to, const char *element, size_t size, size_t count) {
    memcpy(to, element, size);
    for (size_t done = 1; done < count; done *= 2)
        memcpy(to + done * size, to, (done < count - done ? done : count - done) * size);
}

/* The constant sizes let the compiler turn each copy into one move. */
void gt_strided_copy_row(char *to, const char *from, ptrdiff_t stride, size_t size, size_t count) {
    if (stride == (ptrdiff_t)size)
        memcpy(to, from, count * size);
    else if (stride == 0)
        repeat(to, from, size, count);
    else if (size == 1)
        copy_each(to, from, stride, 1, count);
    else if (size == 2)
        copy_each(to, from, stride, 2, count);
    else if (size == 4)
        copy_each(to, from, stride, 4, count);
    else if (size == 8)
        copy_each(to, from, stride, 8, count);
    else
        copy_each(to, from, stride, size, count);
}

static const char *find_item(const gt_strided *array, size_t index) {
    const char *item = array->data;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        item += (intptr_t)(index % (size_t)array->shape[axis]) * array->strides[axis];
        index /= (size_t)array->shape[axis];
    }
    return item;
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
            copied = MIN(item_size - inside, size);
            memcpy(target, item + inside, copied);
        } else {
            size_t count = MIN(row - index % row, size / item_size);
            gt_strided_copy_row(target, item, array->strides[array->rank - 1], item_size, count);
            copied = count * item_size;
        }
    }
}
