/* Visiting the elements of a strided array in a chosen order, a block at a time. A position counts
 * elements in that order. A walk holds no pointers; the caller owns all memory. */
#pragma once

#include <stddef.h>

enum { GT_WALK_MAX_AXES = 64 };

typedef struct {
    int axes;
    size_t length[GT_WALK_MAX_AXES];
} gt_array_shape;

/* Fastest axis first, with neighbours that continue each other merged. There is at least one. */
typedef struct {
    int axes;
    struct {
        size_t length;
        ptrdiff_t stride;
    } axis[GT_WALK_MAX_AXES];
} gt_walk;

/* Lists the axes, fastest first, so as to visit an array with these strides in memory order. */
void gt_walk_choose_order(const gt_array_shape *shape, const ptrdiff_t *strides, int *order);

/* The shape must not be empty. */
void gt_walk_init(gt_walk *walk, const gt_array_shape *shape, const ptrdiff_t *strides,
                  const int *order);

ptrdiff_t gt_walk_offset(const gt_walk *walk, size_t position);

/* Gives `count` elements of `size` bytes side by side, starting with the one at `position`: in
 * place if they already lie so, and otherwise copied to `buffer`. */
const char *gt_walk_gather(const gt_walk *walk, const char *base, size_t size, size_t position,
                           size_t count, char *buffer);
