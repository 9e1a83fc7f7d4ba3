#include "base/float16.h"

#include <math.h>
#include <string.h>

enum { SIGN = 0x8000, HALF_FRACTION = 10, BFLOAT_FRACTION = 7 };

double gt_float16_to_double(uint16_t bits) {
    unsigned exponent = (bits >> HALF_FRACTION) & 0x1f, fraction = bits & 0x3ff;
    double magnitude;
    if (exponent == 0x1f)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = fraction * 0x1p-24;
    else
        magnitude = (fraction + 0x400) * 0x1p-25 * (1u << exponent);
    return bits & SIGN ? -magnitude : magnitude;
}

double gt_bfloat16_to_double(uint16_t bits) {
    uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

static uint16_t narrow(double value, int fraction_bits) {
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const unsigned infinity = (2u * bias + 1) << fraction_bits;
    const unsigned sign = signbit(value) ? SIGN : 0;
    if (isnan(value))
        return (uint16_t)(sign | infinity | 1u << (fraction_bits - 1));
    int exponent = value == 0 ? -bias : ilogb(value);
    if (exponent > bias)
        return (uint16_t)(sign | infinity);
    if (exponent < 1 - bias)
        exponent = 1 - bias;
    /* The leading bit, and any carry from rounding, add themselves to the exponent field. */
    unsigned significand = (unsigned)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
    return (uint16_t)(sign | (((unsigned)(exponent + bias - 1) << fraction_bits) + significand));
}

uint16_t gt_float16_from_double(double value) {
    return narrow(value, HALF_FRACTION);
}

uint16_t gt_bfloat16_from_double(double value) {
    return narrow(value, BFLOAT_FRACTION);
}
