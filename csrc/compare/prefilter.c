#include "compare/prefilter.h"

#include "base/cpu_features.h"
#include "compare/prefilter_avx2.h"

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

static inline double power_of_two_below(double magnitude) {
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    bits &= UINT64_C(0x7ff) << (DBL_MANT_DIG - 1);
    memcpy(&magnitude, &bits, sizeof bits);
    return magnitude;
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
