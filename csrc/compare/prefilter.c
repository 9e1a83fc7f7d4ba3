#include "compare/prefilter.h"

#include "base/cpu_features.h"
#include "compare/prefilter_avx2.h"

#include <float.h>
#include <math.h>
#include <string.h>

static inline double smaller(double a, double b) {
    return a < b ? a : b;
}

static inline double larger(double a, double b) {
    return a > b ? a : b;
}

static bool fits_float(gt_number_type type) {
    return type == GT_NUMBER_FLOAT32 || type == GT_NUMBER_FLOAT16 || type == GT_NUMBER_BFLOAT16;
}

static void set_tolerance(gt_screen *screen, const gt_rule *rule) {
    const double least = screen->floats ? FLT_MIN : DBL_MIN;
    const double most = screen->floats ? FLT_MAX : DBL_MAX;
    const double shrink = 1 - 0x1p-20;
    if (rule->rtol == 0 && !screen->floats && screen->parts == 1) {
        screen->bounds.atol = rule->atol; /* nothing rounds differently from the rule */
        return;
    }
    /* A complex error is in bounds if each part is, with atol / sqrt(2) apiece. Taking `least` off
     * covers a product that underflows and rounds up. */
    double share = screen->parts == 2 ? 0.7 : 1;
    screen->bounds.atol = smaller(rule->atol, most) * share * shrink - least;
    screen->bounds.rtol = rule->rtol < 2 * least ? 0 : smaller(rule->rtol, most) * shrink;
}

static void set_ulps(gt_screen *screen, const gt_rule *rule) {
    int digits = gt_number_types[rule->format].digits;
    if (digits == 0 && rule->rtol == 0)
        screen->bounds.atol = larger(screen->bounds.atol, (double)rule->ulps);
    /* It is not enough for one part to pass by ulps and the other by tolerance. */
    if (digits == 0 || (screen->parts == 2 && (rule->rtol != 0 || rule->atol != 0)))
        return;
    /* Within half the smaller magnitude, the signs agree and the subtraction is exact. */
    screen->bounds.ulps = smaller(ldexp((double)rule->ulps, 1 - digits), 0.5);
}

void gt_screen_init(gt_screen *screen, gt_screen_path path, const gt_rule *rule,
                    gt_number_type actual, gt_number_type expected) {
    bool pairs = gt_number_is_complex(actual);
    *screen = (gt_screen){
        .actual = gt_number_types[actual].part,
        .expected = gt_number_types[expected].part,
        .parts = pairs ? 2 : 1,
        .avx2 = path == GT_SCREEN_SIMD && gt_cpu_has_avx2(),
        .same_bytes = actual == expected && gt_number_types[actual].digits == 0,
    };
    screen->off = path == GT_SCREEN_NONE || pairs != gt_number_is_complex(expected) ||
                  screen->actual == GT_NUMBER_LONG_DOUBLE ||
                  screen->expected == GT_NUMBER_LONG_DOUBLE;
    screen->floats = screen->avx2 && fits_float(screen->actual) && fits_float(screen->expected);
    /* Widening turns a large integer into a NaN. And an infinite part makes the rule ask for the
     * other part exactly. */
    screen->bounds.equal_nan =
        rule->equal_nan && gt_number_always_plain(actual) && gt_number_always_plain(expected);
    screen->bounds.equal_infinity = !pairs;
    set_tolerance(screen, rule);
    if (rule->ulps > 0)
        set_ulps(screen, rule);
}

static inline double power_of_two_below(double magnitude) {
    uint64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    bits &= UINT64_C(0x7ff) << (DBL_MANT_DIG - 1);
    memcpy(&magnitude, &bits, sizeof bits);
    return magnitude;
}

static inline bool clears(const gt_screen_bounds *bounds, double a, double e) {
    double error = fabs(a - e);
    if (!isfinite(error))
        return (bounds->equal_infinity && a == e) || (bounds->equal_nan && isnan(a) && isnan(e));
    return error <= bounds->atol + bounds->rtol * fabs(e) ||
           error <= bounds->ulps * power_of_two_below(smaller(fabs(a), fabs(e)));
}

static const char *as_doubles(gt_number_type type, const char *numbers, size_t count,
                              double *spare) {
    if (type == GT_NUMBER_FLOAT64)
        return numbers;
    gt_number_widen(type, numbers, count, spare);
    return (const char *)spare;
}

static size_t screen_reals(const gt_screen *screen, const char *actual, const char *expected,
                           size_t count, uint16_t *doubts) {
#ifdef __x86_64__
    if (screen->avx2)
        return gt_screen_run_avx2(screen, actual, expected, count, doubts);
#endif
    double spare[2][GT_SCREEN_MAX];
    actual = as_doubles(screen->actual, actual, count, spare[0]);
    expected = as_doubles(screen->expected, expected, count, spare[1]);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        double a, e;
        memcpy(&a, actual + i * sizeof a, sizeof a);
        memcpy(&e, expected + i * sizeof e, sizeof e);
        if (!clears(&screen->bounds, a, e))
            doubts[found++] = (uint16_t)i;
    }
    return found;
}

/* Turns positions of parts into positions of complex elements, each listed once. */
static size_t join_parts(uint16_t *doubts, size_t count) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t element = doubts[i] / 2;
        if (kept == 0 || doubts[kept - 1] != element)
            doubts[kept++] = element;
    }
    return kept;
}

size_t gt_screen_run(const gt_screen *screen, const char *actual, const char *expected,
                     size_t count, uint16_t *doubts) {
    if (screen->off) {
        for (size_t i = 0; i < count; i++)
            doubts[i] = (uint16_t)i;
        return count;
    }
    if (screen->same_bytes &&
        memcmp(actual, expected, count * gt_number_types[screen->actual].size) == 0)
        return 0;
    size_t found = screen_reals(screen, actual, expected, count * screen->parts, doubts);
    return screen->parts == 2 ? join_parts(doubts, found) : found;
}
