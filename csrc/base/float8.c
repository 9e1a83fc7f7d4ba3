#include "base/float8.h"

#include <math.h>
#include <pthread.h>

enum { PATTERNS = 256, SIGN = 0x80 };

/* `largest` and `nan` are bit patterns. Past the largest value come the infinity, if there is one,
 * and then the NaNs. */
static const struct {
    int fraction_bits, bias;
    uint8_t largest, nan;
    bool has_infinity;
} formats[GT_FLOAT8_FORMATS] = {
    [GT_FLOAT8_E3M4] = {4, 3, 0x6f, 0x78, true},
    [GT_FLOAT8_E4M3] = {3, 7, 0x77, 0x7c, true},
    [GT_FLOAT8_E4M3B11FNUZ] = {3, 11, 0x7f, SIGN, false},
    [GT_FLOAT8_E4M3FN] = {3, 7, 0x7e, 0x7f, false},
    [GT_FLOAT8_E4M3FNUZ] = {3, 8, 0x7f, SIGN, false},
    [GT_FLOAT8_E5M2] = {2, 15, 0x7b, 0x7e, true},
    [GT_FLOAT8_E5M2FNUZ] = {2, 16, 0x7f, SIGN, false},
    [GT_FLOAT8_E8M0FNU] = {0, 127, 0xfe, 0xff, false},
};

static double values[GT_FLOAT8_FORMATS][PATTERNS];

/* What the bits would mean if no pattern were set aside for an infinity or a NaN. */
static double magnitude_of(gt_float8_format format, int bits) {
    int width = formats[format].fraction_bits, bias = formats[format].bias;
    int exponent = bits >> width, fraction = bits & ((1 << width) - 1);
    if (exponent == 0 && format != GT_FLOAT8_E8M0FNU)
        return ldexp(fraction, 1 - bias - width);
    return ldexp(fraction + (1 << width), exponent - bias - width);
}

static double decode(gt_float8_format format, int bits) {
    int sign = format == GT_FLOAT8_E8M0FNU ? 0 : bits & SIGN;
    int excess = bits - sign - formats[format].largest;
    if (bits == formats[format].nan || excess > formats[format].has_infinity)
        return NAN;
    double magnitude = excess > 0 ? INFINITY : magnitude_of(format, bits - sign);
    return sign ? -magnitude : magnitude;
}

static void fill_values(void) {
    for (gt_float8_format format = 0; format < GT_FLOAT8_FORMATS; format++)
        for (int bits = 0; bits < PATTERNS; bits++)
            values[format][bits] = decode(format, bits);
}

const double *gt_float8_values(gt_float8_format format) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_values);
    return values[format];
}

bool gt_float8_from_double(gt_float8_format format, double value, uint8_t *bits) {
    *bits = formats[format].nan;
    if (isnan(value))
        return true;
    bool is_power = format == GT_FLOAT8_E8M0FNU;
    if (is_power && value <= 0)
        return false;
    int nearest = 0;
    for (; nearest <= formats[format].largest; nearest++) {
        double middle = (magnitude_of(format, nearest) + magnitude_of(format, nearest + 1)) / 2;
        /* A power of two has an odd significand, so its ties go up. */
        if (fabs(value) < middle || (fabs(value) == middle && nearest % 2 == 0 && !is_power))
            break;
    }
    if (nearest > formats[format].largest && !(isinf(value) && formats[format].has_infinity))
        return false;
    bool has_sign = signbit(value) && (nearest > 0 || formats[format].nan != SIGN);
    *bits = (uint8_t)(nearest | (has_sign ? SIGN : 0));
    return true;
}
