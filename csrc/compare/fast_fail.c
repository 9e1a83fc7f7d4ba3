#include "compare/fast_fail.h"

#include <float.h>
#include <math.h>
#include <string.h>

static inline int64_t bits_of(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Far enough from both ends of the range for no measure to overflow or underflow. */
static inline bool is_ordinary(double value) {
    return value == 0 || (fabs(value) >= 0x1p-400 && fabs(value) <= 0x1p400);
}

/* A format's values are evenly spaced up to its smallest normal one, and from there on evenly
 * spaced in the bits of a double. */
static double steps_between(const gt_number_info *format, double a, double b) {
    const double normal = gt_number_power_of_two(format->min_exponent);
    double a_low = fabs(a) < normal ? fabs(a) : normal, b_low = fabs(b) < normal ? fabs(b) : normal;
    int64_t a_high = bits_of(fabs(a)) - bits_of(a_low), b_high = bits_of(fabs(b)) - bits_of(b_low);
    bool across_zero = (a < 0) != (b < 0);
    double low = across_zero ? a_low + b_low : fabs(a_low - b_low);
    double high = across_zero ? (double)a_high + (double)b_high : fabs((double)(a_high - b_high));
    return (low / normal + high * DBL_EPSILON) * gt_number_power_of_two(format->digits - 1);
}

bool gt_fast_fail(const gt_rule *rule, double actual, double expected, gt_mismatch *mismatch) {
    mismatch->actual_nan = isnan(actual);
    mismatch->actual_zero = actual == 0;
    mismatch->finite = !mismatch->actual_nan;
    if (mismatch->actual_nan)
        return !rule->equal_nan || !isnan(expected);
    if (!is_ordinary(actual) || !is_ordinary(expected) || !is_ordinary(rule->rtol))
        return false;

    const gt_number_info *format = &gt_number_types[rule->format];
    double error = fabs(actual - expected), size = fabs(expected);
    double relative = rule->rtol * size;
    double steps = format->digits == 0 ? error : steps_between(format, actual, expected);
    if (error <= rule->atol + relative || steps <= (double)rule->ulps * GT_RULE_PADDING)
        return false;

    double padded = error * GT_RULE_PADDING;
    mismatch->size[GT_MISMATCH_ABSOLUTE] = error;
    mismatch->size[GT_MISMATCH_RELATIVE] = error / size;
    mismatch->size[GT_MISMATCH_ULPS] = steps;
    mismatch->size[GT_MISMATCH_ATOL_NEEDED] = relative == 0 ? error : padded - relative;
    mismatch->size[GT_MISMATCH_RTOL_NEEDED] = (padded - rule->atol) / size;
    return true;
}
