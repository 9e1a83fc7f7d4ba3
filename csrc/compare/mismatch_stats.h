/* What is known about the mismatches of a comparison, in a fixed amount of memory. The result is
 * the same whatever order they are added in, so threads keep one each and merge them. The struct
 * holds no pointers.
 *
 * An element is one entry of the array. It holds one value, or several if it is a record. */
#pragma once

#include "compare/rule.h"
#include "compare/walk.h"

enum { GT_MISMATCH_STATS_SAMPLES = 5 };

/* Where a value is. */
typedef struct {
    size_t element; /* in C order */
    size_t field;
    size_t item; /* within a field that is an array */
} gt_value_index;

/* The largest mismatch by one measure. A tie goes to the earlier index. */
typedef struct {
    double size; /* negative if there is none */
    gt_value_index index;
} gt_extreme;

typedef struct {
    /* Wrong values. While there are none, every other member but `elements` is unset. */
    size_t values;
    size_t zeros, nans; /* those whose actual value is 0, or NaN */
    size_t non_finite;  /* those with a NaN or an infinity on either side */
    gt_value_index first_non_finite;
    gt_extreme worst[GT_MISMATCH_MEASURES]; /* among the finite ones */
    size_t sample_count;
    gt_value_index samples[GT_MISMATCH_STATS_SAMPLES]; /* the first few, in order */

    /* Elements with a wrong value. */
    size_t elements;
    size_t last;
    size_t period; /* the greatest common divisor of the gaps between them */
    size_t depth;  /* how far from the array's edge the innermost lies */
    size_t low[GT_WALK_MAX_AXES], high[GT_WALK_MAX_AXES]; /* the box around them */
} gt_mismatch_stats;

static inline void gt_mismatch_stats_init(gt_mismatch_stats *stats) {
    stats->values = stats->elements = 0;
}

void gt_mismatch_stats_add_value(gt_mismatch_stats *stats, const gt_value_index *index,
                                 const gt_mismatch *mismatch);

/* Call once for each element that has had a value added. */
void gt_mismatch_stats_add_element(gt_mismatch_stats *stats, const gt_array_shape *shape,
                                   size_t element);

/* `other` has at least one wrong value. */
void gt_mismatch_stats_merge(gt_mismatch_stats *stats, const gt_array_shape *shape,
                             const gt_mismatch_stats *other);

/* How many elements of the array lie deeper inside it than every mismatch. */
size_t gt_mismatch_stats_interior(const gt_mismatch_stats *stats, const gt_array_shape *shape);
