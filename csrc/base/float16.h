/* Conversions between double and the two 16-bit float formats, held as their bits. */
#pragma once

#include <stdint.h>

/* Exact. */
double gt_float16_to_double(uint16_t bits);
double gt_bfloat16_to_double(uint16_t bits);

/* Rounded once, to the nearest value and ties to even. Too large a value becomes an infinity. */
uint16_t gt_float16_from_double(double value);
uint16_t gt_bfloat16_from_double(double value);
