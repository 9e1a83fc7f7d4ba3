#include "compare/rule.h"

#include <float.h>
#include <math.h>

static bool is_nan(const gt_number *number) {
    return isnan(number->real) || isnan(number->imag);
}

static bool is_finite(const gt_number *number) {
    return isfinite(number->real) && isfinite(number->imag);
}

static long double modulus(long double real, long double imag) {
    return imag == 0 ? fabsl(real) : hypotl(real, imag);
}

/* |a - b|, rounded up, so that it is within a bound only if the exact distance is. */
static long double distance_rounded_up(long double a, long double b) {
    long double difference = a - b;
    long double b_taken = a - difference;
    long double lost = (a - (difference + b_taken)) + (b_taken - b); /* Knuth's two-sum */
    bool short_of_it = difference > 0 ? lost > 0 : lost < 0;
    return short_of_it ? nextafterl(fabsl(difference), INFINITY) : fabsl(difference);
}

static long double distance(const gt_number *a, const gt_number *b) {
    bool real = a->imag == b->imag;
    if (a->plain && b->plain) {
        double rounded = fabs((double)a->real - (double)b->real);
        if (!real)
            rounded = hypot(rounded, (double)a->imag - (double)b->imag);
        if (real ? isfinite(rounded) : isnormal(rounded))
            return rounded;
    }
    if (!real || a->rest != b->rest)
        return modulus((a->real - b->real) + (a->rest - b->rest), a->imag - b->imag);
    return distance_rounded_up(a->real, b->real);
}

static long double allowance(const gt_rule *rule, const gt_number *expected) {
    long double size = modulus(expected->real, expected->imag);
    if (size == 0 || rule->rtol == 0)
        return rule->atol;
    if (expected->plain && size >= DBL_MIN) {
        double relative = rule->rtol * (double)size;
        double rounded = rule->atol + relative;
        if (relative >= DBL_MIN && isfinite(rounded))
            return rounded;
    }
    return rule->atol + rule->rtol * size;
}

static gt_number quarter(const gt_number *number) {
    return (gt_number){number->real / 4, number->imag / 4, number->rest / 4, false};
}

static bool within_tolerance(const gt_rule *rule, const gt_number *actual,
                             const gt_number *expected) {
    long double error = distance(actual, expected), allowed = allowance(rule, expected);
    if ((isfinite(error) && isfinite(allowed)) || isinf(rule->atol) || isinf(rule->rtol))
        return error <= allowed;
    /* Long doubles have overflowed, and there is no wider type. At that size, atol is negligible.
     */
    gt_number a = quarter(actual), e = quarter(expected);
    return distance(&a, &e) <= rule->rtol * modulus(e.real, e.imag);
}

/* A magnitude lies `binades * 2^(digits - 1) + steps` of a format's values above zero. */
typedef struct {
    int binades;
    long double steps;
} rank;

static rank rank_in(const gt_number_info *format, long double magnitude) {
    int exponent = magnitude == 0 ? format->min_exponent : ilogbl(magnitude);
    if (exponent < format->min_exponent)
        exponent = format->min_exponent;
    return (rank){exponent - format->min_exponent,
                  ldexpl(magnitude, format->digits - 1 - exponent)};
}

static long double steps_between(const gt_number_info *format, long double a, long double b) {
    rank from = rank_in(format, fabsl(a)), to = rank_in(format, fabsl(b));
    if ((a < 0) != (b < 0))
        return ldexpl(from.binades + to.binades, format->digits - 1) + (from.steps + to.steps);
    return fabsl(ldexpl(from.binades - to.binades, format->digits - 1) + (from.steps - to.steps));
}

/* For complex numbers, that of the part that is further off. */
static long double distance_in_ulps(const gt_rule *rule, const gt_number *a, const gt_number *b) {
    const gt_number_info *format = &gt_number_types[rule->format];
    if (format->digits == 0)
        return distance(a, b);
    long double real = steps_between(format, a->real + a->rest, b->real + b->rest);
    long double imag = a->imag == b->imag ? 0 : steps_between(format, a->imag, b->imag);
    long double steps = real > imag ? real : imag;
    /* Numbers that differ only in `rest` are much less than a step apart, but not equal. */
    return steps == 0 && a->rest != b->rest ? DBL_MIN : steps;
}

bool gt_rule_passes(const gt_rule *rule, const gt_number *actual, const gt_number *expected) {
    if (is_nan(actual) || is_nan(expected))
        return rule->equal_nan && is_nan(actual) && is_nan(expected);
    if (!is_finite(actual) || !is_finite(expected))
        return actual->real == expected->real && actual->imag == expected->imag;
    return within_tolerance(rule, actual, expected) ||
           (rule->ulps > 0 && distance_in_ulps(rule, actual, expected) <= rule->ulps);
}

/* A NaN here comes from subtracting or dividing two infinities. */
static double round_up(long double size) {
    double rounded = isnan(size) ? INFINITY : (double)size;
    return rounded < size ? nextafter(rounded, INFINITY) : rounded;
}

void gt_rule_measure(const gt_rule *rule, const gt_number *actual, const gt_number *expected,
                     gt_mismatch *mismatch) {
    mismatch->finite = is_finite(actual) && is_finite(expected);
    mismatch->actual_nan = is_nan(actual);
    mismatch->actual_zero = actual->real == -actual->rest && actual->imag == 0;
    if (!mismatch->finite)
        return;
    long double error = distance(actual, expected);
    long double size = modulus(expected->real, expected->imag);
    long double padded = error * GT_RULE_PADDING, relative = size == 0 ? 0 : rule->rtol * size;
    mismatch->size[GT_MISMATCH_ABSOLUTE] = round_up(error);
    mismatch->size[GT_MISMATCH_RELATIVE] = round_up(error / size);
    mismatch->size[GT_MISMATCH_ULPS] = round_up(distance_in_ulps(rule, actual, expected));
    mismatch->size[GT_MISMATCH_ATOL_NEEDED] = round_up(relative == 0 ? error : padded - relative);
    mismatch->size[GT_MISMATCH_RTOL_NEEDED] = round_up((padded - rule->atol) / size);
}
