#include "compare/prefilter.h"

#include "base/cpu_features.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

static bool fits_float(gt_number_type type) {
    return type == GT_NUMBER_FLOAT32 || type == GT_NUMBER_FLOAT16 || type == GT_NUMBER_BFLOAT16;
}

static void set_tolerance(gt_prefilter *prefilter, const gt_rule *rule) {
    const double least = prefilter->floats ? FLT_MIN : DBL_MIN;
    const double most = prefilter->floats ? FLT_MAX : DBL_MAX;
    const double shrink = 1 - 0x1p-20;
    if (rule->rtol == 0 && !prefilter->floats && prefilter->parts == 1) {
        prefilter->bounds.atol = rule->atol; /* nothing rounds differently from the rule */
        return;
    }
    /* A complex error is in bounds if each part is, with atol / sqrt(2) apiece. Taking `least` off
     * covers a product that underflows and rounds up. */
    double share = prefilter->parts == 2 ? 0.7 : 1;
    prefilter->bounds.atol = MIN(rule->atol, most) * share * shrink - least;
    prefilter->bounds.rtol = rule->rtol < 2 * least ? 0 : MIN(rule->rtol, most) * shrink;
}

static void set_ulps(gt_prefilter *prefilter, const gt_rule *rule) {
    int digits = gt_number_types[rule->format].digits;
    if (digits == 0 && rule->rtol == 0)
        prefilter->bounds.atol = MAX(prefilter->bounds.atol, (double)rule->ulps);
    /* It is not enough for one part to pass by ulps and the other by tolerance. */
    if (digits == 0 || (prefilter->parts == 2 && (rule->rtol != 0 || rule->atol != 0)))
        return;
    /* Within half the smaller magnitude, the signs agree and the subtraction is exact. */
    prefilter->bounds.ulps = MIN(ldexp((double)rule->ulps, 1 - digits), 0.5);
}

void gt_prefilter_init(gt_prefilter *prefilter, gt_prefilter_path path, const gt_rule *rule,
                       gt_number_type actual, gt_number_type expected) {
    bool pairs = gt_number_is_complex(actual);
    *prefilter = (gt_prefilter){
        .actual = gt_number_types[actual].part,
        .expected = gt_number_types[expected].part,
        .parts = pairs ? 2 : 1,
        .avx2 = path == GT_PREFILTER_SIMD && gt_cpu_has_avx2(),
        .same_bytes = actual == expected && gt_number_types[actual].digits == 0,
    };
    prefilter->off = path == GT_PREFILTER_NONE || pairs != gt_number_is_complex(expected) ||
                     prefilter->actual == GT_NUMBER_LONG_DOUBLE ||
                     prefilter->expected == GT_NUMBER_LONG_DOUBLE;
    prefilter->floats =
        prefilter->avx2 && fits_float(prefilter->actual) && fits_float(prefilter->expected);
    /* Widening turns a large integer into a NaN. And an infinite part makes the rule ask for the
     * other part exactly. */
    prefilter->bounds.equal_nan =
        rule->equal_nan && gt_number_always_plain(actual) && gt_number_always_plain(expected);
    prefilter->bounds.equal_infinity = !pairs;
    set_tolerance(prefilter, rule);
    if (rule->ulps > 0)
        set_ulps(prefilter, rule);
}

/* An infinity has just the exponent's bits set. */
static inline double power_of_two_below(double magnitude) {
    return gt_number_from_bits(gt_number_bits(magnitude) & gt_number_bits(INFINITY));
}

static inline bool surely_passes(const gt_prefilter_bounds *bounds, double a, double e) {
    double error = fabs(a - e);
    if (!isfinite(error))
        return (bounds->equal_infinity && a == e) || (bounds->equal_nan && isnan(a) && isnan(e));
    return error <= bounds->atol + bounds->rtol * fabs(e) ||
           error <= bounds->ulps * power_of_two_below(MIN(fabs(a), fabs(e)));
}

static const char *as_doubles(gt_number_type type, const char *numbers, size_t count,
                              double *buffer) {
    if (type == GT_NUMBER_FLOAT64)
        return numbers;
    gt_number_widen(type, numbers, count, buffer);
    return (const char *)buffer;
}

static size_t prefilter_reals(const gt_prefilter *prefilter, const char *actual,
                              const char *expected, size_t count, uint16_t *candidates) {
#ifdef __x86_64__
    if (prefilter->avx2)
        return gt_prefilter_run_avx2(prefilter, actual, expected, count, candidates);
#endif
    double buffer[2][GT_PREFILTER_MAX];
    actual = as_doubles(prefilter->actual, actual, count, buffer[0]);
    expected = as_doubles(prefilter->expected, expected, count, buffer[1]);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        double a, e;
        memcpy(&a, actual + i * sizeof a, sizeof a);
        memcpy(&e, expected + i * sizeof e, sizeof e);
        if (!surely_passes(&prefilter->bounds, a, e))
            candidates[found++] = (uint16_t)i;
    }
    return found;
}

/* Turns positions of parts into positions of complex elements, each listed once. */
static size_t join_parts(uint16_t *candidates, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t element = candidates[i] / 2;
        if (kept == 0 || candidates[kept - 1] != element)
            candidates[kept++] = element;
    }
    return kept;
}

size_t gt_prefilter_run(const gt_prefilter *prefilter, const char *actual, const char *expected,
                        size_t count, uint16_t *candidates) {
    if (prefilter->off) {
        for (size_t i = 0; i < count; i++)
            candidates[i] = (uint16_t)i;
        return count;
    }
    if (prefilter->same_bytes &&
        memcmp(actual, expected, count * gt_number_types[prefilter->actual].size) == 0)
        return 0;
    size_t found =
        prefilter_reals(prefilter, actual, expected, count * prefilter->parts, candidates);
    return prefilter->parts == 2 ? join_parts(candidates, found) : found;
}

/* For an exponent from -1022 to 1023. Much faster than ldexp. */
static inline double power_of_two(int exponent) {
    return gt_number_from_bits((uint64_t)(exponent + 1023) << 52);
}

/* Far enough from both ends of the range for no measure to overflow or underflow. */
static inline bool is_ordinary(double value) {
    return value == 0 || (fabs(value) >= 0x1p-400 && fabs(value) <= 0x1p400);
}

/* A format's values are evenly spaced up to its smallest normal one, and from there on evenly
 * spaced in the bits of a double. */
static double steps_between(const gt_number_info *format, double a, double b) {
    const double normal = power_of_two(format->min_exponent);
    double a_low = MIN(fabs(a), normal), b_low = MIN(fabs(b), normal);
    int64_t a_high = (int64_t)(gt_number_bits(fabs(a)) - gt_number_bits(a_low));
    int64_t b_high = (int64_t)(gt_number_bits(fabs(b)) - gt_number_bits(b_low));
    bool across_zero = (a < 0) != (b < 0);
    double low = across_zero ? a_low + b_low : fabs(a_low - b_low);
    double high = across_zero ? (double)a_high + (double)b_high : fabs((double)(a_high - b_high));
    return (low / normal + high * DBL_EPSILON) * power_of_two(format->digits - 1);
}

bool gt_prefilter_surely_fails(const gt_rule *rule, double actual, double expected,
                               gt_mismatch *mismatch) {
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
