#include "compare/mismatch_stats.h"

#include <sys/param.h>

static inline bool precedes(const gt_value_index *a, const gt_value_index *b) {
    if (a->element != b->element)
        return a->element < b->element;
    return a->field != b->field ? a->field < b->field : a->item < b->item;
}

static inline void keep_worst(gt_extreme *worst, double size, const gt_value_index *index) {
    if (size > worst->size || (size == worst->size && precedes(index, &worst->index)))
        *worst = (gt_extreme){size, *index};
}

static inline void keep_sample(gt_mismatch_stats *stats, const gt_value_index *index) {
    size_t slot = stats->sample_count;
    for (; slot > 0 && precedes(index, &stats->samples[slot - 1]); slot--)
        if (slot < GT_MISMATCH_STATS_SAMPLES)
            stats->samples[slot] = stats->samples[slot - 1];
    if (slot < GT_MISMATCH_STATS_SAMPLES)
        stats->samples[slot] = *index;
    stats->sample_count = MIN(stats->sample_count + 1, GT_MISMATCH_STATS_SAMPLES);
}

static void add_non_finite(gt_mismatch_stats *stats, size_t count, const gt_value_index *first) {
    if (stats->non_finite == 0 || precedes(first, &stats->first_non_finite))
        stats->first_non_finite = *first;
    stats->non_finite += count;
}

static void start(gt_mismatch_stats *stats) {
    *stats = (gt_mismatch_stats){0};
    for (int measure = 0; measure < GT_MISMATCH_MEASURES; measure++)
        stats->worst[measure].size = -1;
    for (int axis = 0; axis < GT_WALK_MAX_AXES; axis++)
        stats->low[axis] = SIZE_MAX;
}

void gt_mismatch_stats_add_value(gt_mismatch_stats *stats, const gt_value_index *index,
                                 const gt_mismatch *mismatch) {
    if (stats->values == 0)
        start(stats);
    stats->values++;
    stats->zeros += mismatch->actual_zero;
    stats->nans += mismatch->actual_nan;
    keep_sample(stats, index);
    if (!mismatch->finite) {
        add_non_finite(stats, 1, index);
        return;
    }
    for (int measure = 0; measure < GT_MISMATCH_MEASURES; measure++)
        keep_worst(&stats->worst[measure], mismatch->size[measure], index);
}

static size_t common_divisor(size_t a, size_t b) {
    while (b > 1) {
        size_t rest = a % b;
        a = b;
        b = rest;
    }
    return b == 1 ? 1 : a;
}

/* Joins `count` elements, the last of them at `last`, to those already there. */
static void add_elements(gt_mismatch_stats *stats, size_t count, size_t last) {
    if (stats->elements > 0) {
        size_t gap = MAX(last, stats->last) - MIN(last, stats->last);
        stats->period = common_divisor(gap, stats->period);
    }
    stats->last = MAX(stats->last, last);
    stats->elements += count;
}

/* An axis has edges only if it has a middle, and is not the channels of an image. */
static bool has_edges(const gt_array_shape *shape, int axis) {
    bool channels = axis >= 2 && axis == shape->axes - 1 && shape->length[axis] <= 4;
    return shape->length[axis] >= 3 && !channels;
}

void gt_mismatch_stats_add_element(gt_mismatch_stats *stats, const gt_array_shape *shape,
                                   size_t element) {
    add_elements(stats, 1, element);
    size_t depth = SIZE_MAX;
    for (int axis = shape->axes - 1; axis >= 0; axis--) {
        size_t length = shape->length[axis], index = element;
        if (axis > 0) {
            index = element % length;
            element /= length;
        }
        stats->low[axis] = MIN(stats->low[axis], index);
        stats->high[axis] = MAX(stats->high[axis], index);
        if (has_edges(shape, axis))
            depth = MIN(depth, MIN(index, length - 1 - index));
    }
    if (depth != SIZE_MAX)
        stats->depth = MAX(stats->depth, depth);
}

void gt_mismatch_stats_merge(gt_mismatch_stats *stats, const gt_array_shape *shape,
                             const gt_mismatch_stats *other) {
    if (stats->values == 0)
        start(stats);
    stats->values += other->values;
    stats->zeros += other->zeros;
    stats->nans += other->nans;
    if (other->non_finite > 0)
        add_non_finite(stats, other->non_finite, &other->first_non_finite);
    for (int measure = 0; measure < GT_MISMATCH_MEASURES; measure++)
        keep_worst(&stats->worst[measure], other->worst[measure].size,
                   &other->worst[measure].index);
    for (size_t i = 0; i < other->sample_count; i++)
        keep_sample(stats, &other->samples[i]);

    add_elements(stats, other->elements, other->last);
    stats->period = common_divisor(stats->period, other->period);
    stats->depth = MAX(stats->depth, other->depth);
    for (int axis = 0; axis < shape->axes; axis++) {
        stats->low[axis] = MIN(stats->low[axis], other->low[axis]);
        stats->high[axis] = MAX(stats->high[axis], other->high[axis]);
    }
}

size_t gt_mismatch_stats_interior(const gt_mismatch_stats *stats, const gt_array_shape *shape) {
    size_t interior = 1;
    for (int axis = 0; axis < shape->axes; axis++) {
        size_t edges = has_edges(shape, axis) ? 2 * (stats->depth + 1) : 0;
        interior *= shape->length[axis] - MIN(edges, shape->length[axis]);
    }
    return interior;
}
