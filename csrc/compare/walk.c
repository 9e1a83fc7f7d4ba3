#include "compare/walk.h"

#include "base/strided.h"

#include <stdlib.h>

void gt_walk_choose_order(const gt_array_shape *shape, const ptrdiff_t *strides, int *order) {
    for (int sorted = 0; sorted < shape->axes; sorted++) {
        int axis = shape->axes - 1 - sorted, slot = sorted;
        for (; slot > 0 && labs(strides[order[slot - 1]]) > labs(strides[axis]); slot--)
            order[slot] = order[slot - 1];
        order[slot] = axis;
    }
}

void gt_walk_init(gt_walk *walk, const gt_array_shape *shape, const ptrdiff_t *strides,
                  const int *order) {
    int last = 0;
    walk->axis[0].length = 1;
    walk->axis[0].stride = 0;
    for (int i = 0; i < shape->axes; i++) {
        size_t length = shape->length[order[i]];
        ptrdiff_t stride = strides[order[i]];
        if (length == 1)
            continue;
        if (stride == walk->axis[last].stride * (ptrdiff_t)walk->axis[last].length) {
            walk->axis[last].length *= length;
            continue;
        }
        if (walk->axis[last].length > 1)
            last++;
        walk->axis[last].length = length;
        walk->axis[last].stride = stride;
    }
    walk->axes = last + 1;
}

/* Returns the offset of a position, and fills in its index along each axis. */
static inline ptrdiff_t locate(const gt_walk *walk, size_t position, size_t *index) {
    ptrdiff_t offset = 0;
    int i = 0;
    for (; i < walk->axes - 1; i++) {
        index[i] = position % walk->axis[i].length;
        position /= walk->axis[i].length;
        offset += (ptrdiff_t)index[i] * walk->axis[i].stride;
    }
    index[i] = position;
    return offset + (ptrdiff_t)position * walk->axis[i].stride;
}

ptrdiff_t gt_walk_offset(const gt_walk *walk, size_t position) {
    size_t index[GT_WALK_MAX_AXES];
    return locate(walk, position, index);
}

/* Moves from the start of one row to the start of the next, like an odometer. */
static ptrdiff_t next_row(const gt_walk *walk, size_t *index, ptrdiff_t offset) {
    for (int i = 1; i < walk->axes; i++) {
        if (++index[i] < walk->axis[i].length)
            return offset + walk->axis[i].stride;
        offset -= (ptrdiff_t)(index[i] - 1) * walk->axis[i].stride;
        index[i] = 0;
    }
    return offset;
}

const char *gt_walk_gather(const gt_walk *walk, const char *base, size_t size, size_t position,
                           size_t count, char *buffer) {
    const size_t length = walk->axis[0].length;
    const ptrdiff_t stride = walk->axis[0].stride;
    size_t index[GT_WALK_MAX_AXES];
    ptrdiff_t offset = locate(walk, position, index);
    size_t column = index[0];
    if (stride == (ptrdiff_t)size && count <= length - column)
        return base + offset;
    for (size_t done = 0; done < count; column = 0) {
        size_t taken = count - done < length - column ? count - done : length - column;
        gt_strided_copy_row(buffer + done * size, base + offset, stride, size, taken);
        done += taken;
        offset = next_row(walk, index, offset - (ptrdiff_t)column * stride);
    }
    return buffer;
}
