/* A set of the bytes in one page of device addresses. It is a range for as long as it has no gaps,
 * and otherwise owns a bitmap. Start from `{0}`; the owner calls gt_byte_set_free. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { GT_BYTE_SET_BITS = 12, GT_BYTE_SET_SIZE = 1 << GT_BYTE_SET_BITS };

typedef struct {
    uint16_t first, end; /* all of its bytes lie between these */
    uint16_t count;
    uint64_t *bits; /* NULL for a range */
} gt_byte_set;

/* These are false if memory ran out. */
bool gt_byte_set_add(gt_byte_set *set, unsigned first, unsigned end);
bool gt_byte_set_join(gt_byte_set *set, const gt_byte_set *other);
bool gt_byte_set_remove(gt_byte_set *set, const gt_byte_set *other);

/* If not, they have no byte in common. */
static inline bool gt_byte_sets_may_overlap(const gt_byte_set *a, const gt_byte_set *b) {
    return a->first < b->end && b->first < a->end;
}

/* The first byte that both have, or -1. */
int gt_byte_sets_overlap(const gt_byte_set *a, const gt_byte_set *b);

void gt_byte_set_free(gt_byte_set *set);
