/* What to compare, and how its values are read. The caller owns all memory. */
#pragma once

#include "compare/prefilter.h"
#include "compare/walk.h"

typedef struct {
    const char *data;
    ptrdiff_t strides[GT_WALK_MAX_AXES]; /* in bytes */
} gt_compare_array;

/* How one side stores a field: item i is `offset + i * step` bytes into each element. */
typedef struct {
    gt_number_type type;
    bool swapped; /* not in native byte order */
    size_t offset, step;
} gt_compare_storage;

/* An array of numbers has one field of one item. An array of records has a field for each number,
 * or array of numbers, in a record. */
typedef struct {
    gt_compare_storage actual, expected;
    size_t items;
    gt_rule rule;
    /* If above 0, the comparison chooses the rule's atol, up to this (default_atol.h). After a
     * match it may leave a lower one, which was enough. */
    double atol_ceiling;
    bool continues_vector; /* it and the field before are components of one vector */
} gt_compare_field;

typedef struct {
    gt_array_shape shape;
    gt_compare_array actual, expected;
    gt_compare_field *fields;
    size_t field_count;
    gt_prefilter_path path;
    bool verdict_only; /* stop soon after a mismatch, leaving the mismatch stats incomplete */
    /* If not NULL, asked on the calling thread now and then in a long comparison. */
    bool (*interrupted)(void *context);
    void *context;
} gt_compare_request;

/* Gives one item of `count` elements from `position` on, side by side and in native byte order: in
 * place if they already lie so, and otherwise copied to `buffer`. */
static inline const char *gt_compare_fetch(const gt_walk *walk, const char *data,
                                           const gt_compare_storage *storage, size_t item,
                                           size_t position, size_t count, char *buffer) {
    size_t size = gt_number_types[storage->type].size;
    const char *base = data + storage->offset + item * storage->step;
    const char *found = gt_walk_gather(walk, base, size, position, count, buffer);
    if (!storage->swapped)
        return found;
    memmove(buffer, found, count * size);
    gt_number_swap(storage->type, buffer, count);
    return buffer;
}
