/* Whether one number matches another, and by how much they differ. This is the scalar reference:
 * the fast paths must agree with it. Nothing here holds memory.
 *
 * |actual - expected| and atol + rtol * |expected| are rounded to doubles, as NumPy rounds them,
 * so that 13 is within rtol=0.3 of 10. Where a double would overflow, underflow or drop part of an
 * operand, they are long doubles instead. */
#pragma once

#include "compare/number.h"

#include <stdint.h>

typedef struct {
    double rtol, atol; /* not negative, not NaN */
    uint64_t ulps;
    gt_number_type format; /* whose steps `ulps` counts; an integer's step is 1 */
    bool equal_nan;
} gt_rule;

/* A margin for a few roundings of a double. The tolerance that a message suggests is computed from
 * the error times this, so that it still passes after rounding. */
#define GT_RULE_PADDING (1 + 0x1p-49)

/* The ways to measure a mismatch between two finite numbers. A size too large for a double is
 * infinite. */
typedef enum {
    GT_MISMATCH_ABSOLUTE,
    GT_MISMATCH_RELATIVE,    /* infinite where zero was expected */
    GT_MISMATCH_ULPS,        /* has a fraction if one side is more precise than the format */
    GT_MISMATCH_ATOL_NEEDED, /* to pass, with the rule's rtol */
    GT_MISMATCH_RTOL_NEEDED, /* to pass, with the rule's atol */
    GT_MISMATCH_MEASURES
} gt_mismatch_measure;

typedef struct {
    bool finite; /* both numbers are; if not, `size` is unset */
    bool actual_nan, actual_zero;
    double size[GT_MISMATCH_MEASURES];
} gt_mismatch;

bool gt_rule_passes(const gt_rule *rule, const gt_number *actual, const gt_number *expected);

void gt_rule_measure(const gt_rule *rule, const gt_number *actual, const gt_number *expected,
                     gt_mismatch *mismatch);
