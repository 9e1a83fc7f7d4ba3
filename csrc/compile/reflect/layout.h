/* A type flattened to the numbers and pointers in it. What lies between them is padding.
 * The list lives in the caller's arena. */
#pragma once

#include "compile/reflect/types.h"

/* A union, a run of bit-fields or an unknown type is one leaf of kind GT_TYPE_OPAQUE. */
typedef struct {
    uint64_t offset, size;
    gt_type_kind kind;
    bool any_sign;
    bool takes_bits; /* a narrow float that is a struct, for which an integer gives the bits */
} gt_leaf;

typedef GT_LIST(gt_leaf) gt_layout;

/* A type that is not taken apart any further. */
gt_leaf gt_layout_leaf(const gt_type *type, uint64_t offset);

/* The limit on fields and elements, at all levels together. That many leaves take nearly 1 GiB. */
enum { GT_LAYOUT_MAX_PARTS = 1 << 24 };

bool gt_layout_is_possible(const gt_type *type);

/* The leaves, in order of offset. Past that limit, the arena fails as if memory had run out. */
gt_layout gt_layout_of(const gt_type *type, gt_arena *arena);

/* Appends the path to the leaf at `offset`, such as ".position.x" or ".m[1][2]", and returns its
 * type. */
const gt_type *gt_layout_path(const gt_type *type, uint64_t offset, gt_text *path);
