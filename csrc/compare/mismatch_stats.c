#include "compare/mismatch_stats.h"

static inline size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline bool precedes(const gt_place *a, const gt_place *b) {
    if (a->element != b->element)
        return a->element < b->element;
    return a->field != b->field ? a->field < b->field : a->item < b->item;
}

static inline void keep_worst(gt_extreme *worst, double size, const gt_place *place) {
    if (size > worst->size || (size == worst->size && precedes(place, &worst->place)))
        *worst = (gt_extreme){size, *place};
}

static inline void keep_sample(gt_tally *tally, const gt_place *place) {
    size_t slot = tally->sample_count;
    for (; slot > 0 && precedes(place, &tally->samples[slot - 1]); slot--)
        if (slot < GT_TALLY_SAMPLES)
            tally->samples[slot] = tally->samples[slot - 1];
    if (slot < GT_TALLY_SAMPLES)
        tally->samples[slot] = *place;
    tally->sample_count = smaller(tally->sample_count + 1, GT_TALLY_SAMPLES);
}

static void add_non_finite(gt_tally *tally, size_t count, const gt_place *first) {
    if (tally->non_finite == 0 || precedes(first, &tally->first_non_finite))
        tally->first_non_finite = *first;
    tally->non_finite += count;
}

static void start(gt_tally *tally) {
    *tally = (gt_tally){0};
    for (int measure = 0; measure < GT_MISS_MEASURES; measure++)
        tally->worst[measure].size = -1;
    for (int axis = 0; axis < GT_WALK_MAX_AXES; axis++)
        tally->low[axis] = SIZE_MAX;
}

void gt_tally_add_value(gt_tally *tally, const gt_place *place, const gt_miss *miss) {
    if (tally->values == 0)
        start(tally);
    tally->values++;
    tally->zeros += miss->actual_zero;
    tally->nans += miss->actual_nan;
    keep_sample(tally, place);
    if (!miss->finite) {
        add_non_finite(tally, 1, place);
        return;
    }
    for (int measure = 0; measure < GT_MISS_MEASURES; measure++)
        keep_worst(&tally->worst[measure], miss->size[measure], place);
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
static void add_elements(gt_tally *tally, size_t count, size_t last) {
    if (tally->elements > 0) {
        size_t gap = larger(last, tally->last) - smaller(last, tally->last);
        tally->period = common_divisor(gap, tally->period);
    }
    tally->last = larger(tally->last, last);
    tally->elements += count;
}

/* An axis has edges only if it has a middle, and is not the channels of an image. */
static bool has_edges(const gt_shape *shape, int axis) {
    bool channels = axis >= 2 && axis == shape->axes - 1 && shape->length[axis] <= 4;
    return shape->length[axis] >= 3 && !channels;
}

void gt_tally_add_element(gt_tally *tally, const gt_shape *shape, size_t element) {
    add_elements(tally, 1, element);
    size_t depth = SIZE_MAX;
    for (int axis = shape->axes - 1; axis >= 0; axis--) {
        size_t length = shape->length[axis], index = element;
        if (axis > 0) {
            index = element % length;
            element /= length;
        }
        tally->low[axis] = smaller(tally->low[axis], index);
        tally->high[axis] = larger(tally->high[axis], index);
        if (has_edges(shape, axis))
            depth = smaller(depth, smaller(index, length - 1 - index));
    }
    if (depth != SIZE_MAX)
        tally->depth = larger(tally->depth, depth);
}

void gt_tally_merge(gt_tally *tally, const gt_shape *shape, const gt_tally *other) {
    if (other->values == 0)
        return;
    if (tally->values == 0)
        start(tally);
    tally->values += other->values;
    tally->zeros += other->zeros;
    tally->nans += other->nans;
    if (other->non_finite > 0)
        add_non_finite(tally, other->non_finite, &other->first_non_finite);
    for (int measure = 0; measure < GT_MISS_MEASURES; measure++)
        keep_worst(&tally->worst[measure], other->worst[measure].size,
                   &other->worst[measure].place);
    for (size_t i = 0; i < other->sample_count; i++)
        keep_sample(tally, &other->samples[i]);

    add_elements(tally, other->elements, other->last);
    tally->period = common_divisor(tally->period, other->period);
    tally->depth = larger(tally->depth, other->depth);
    for (int axis = 0; axis < shape->axes; axis++) {
        tally->low[axis] = smaller(tally->low[axis], other->low[axis]);
        tally->high[axis] = larger(tally->high[axis], other->high[axis]);
    }
}

size_t gt_tally_interior(const gt_tally *tally, const gt_shape *shape) {
    size_t interior = 1;
    for (int axis = 0; axis < shape->axes; axis++) {
        size_t edges = has_edges(shape, axis) ? 2 * (tally->depth + 1) : 0;
        interior *= shape->length[axis] - smaller(edges, shape->length[axis]);
    }
    return interior;
}
