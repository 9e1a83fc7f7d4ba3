/* Conversions between double and the 8-bit float formats, held as their bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Named as in ml_dtypes: "fn" has no infinity, "uz" no negative zero, and "u" no sign. */
typedef enum {
    GT_FLOAT8_E3M4,
    GT_FLOAT8_E4M3,
    GT_FLOAT8_E4M3B11FNUZ,
    GT_FLOAT8_E4M3FN,
    GT_FLOAT8_E4M3FNUZ,
    GT_FLOAT8_E5M2,
    GT_FLOAT8_E5M2FNUZ,
    GT_FLOAT8_E8M0FNU,
    GT_FLOAT8_FORMATS
} gt_float8_format;

/* The exact value of each of the 256 bit patterns. The table is static. */
const double *gt_float8_values(gt_float8_format format);

/* Rounds to the nearest value, and ties to even. False if the value is out of the format's range,
 * as an infinity is for a format that has none. */
bool gt_float8_from_double(gt_float8_format format, double value, uint8_t *bits);
