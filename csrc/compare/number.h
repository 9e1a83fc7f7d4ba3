/* The element types that can be compared, and how to read one without losing a bit.
 * Elements are in native byte order and need no alignment. The caller owns all memory. */
#pragma once

#include "base/float8.h"

#include <fenv.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    GT_NUMBER_BOOL,
    GT_NUMBER_INT8,
    GT_NUMBER_INT16,
    GT_NUMBER_INT32,
    GT_NUMBER_INT64,
    GT_NUMBER_UINT8,
    GT_NUMBER_UINT16,
    GT_NUMBER_UINT32,
    GT_NUMBER_UINT64,
    GT_NUMBER_FLOAT8, /* the first of one for each gt_float8_format */
    GT_NUMBER_BFLOAT16 = GT_NUMBER_FLOAT8 + GT_FLOAT8_FORMATS,
    GT_NUMBER_FLOAT16,
    GT_NUMBER_FLOAT32,
    GT_NUMBER_FLOAT64,
    GT_NUMBER_LONG_DOUBLE,
    GT_NUMBER_COMPLEX64,
    GT_NUMBER_COMPLEX128,
    GT_NUMBER_COMPLEX_LONG_DOUBLE,
    GT_NUMBER_SUM, /* two long doubles to be added: a Python int that no other type holds */
    GT_NUMBER_TYPES
} gt_number_type;

typedef struct {
    const char *name;
    unsigned size;
    gt_number_type part; /* the type of each half of a pair; otherwise the type itself */
    int digits;          /* bits in the significand; 0 for an integer */
    int min_exponent;    /* the smallest normal value is 2 to this power */
} gt_number_info;

extern const gt_number_info gt_number_types[GT_NUMBER_TYPES];

/* Any element, exactly: (real + rest) + imag * i. */
typedef struct {
    long double real, imag, rest;
    bool plain; /* exact as a double: a float of at most 64 bits, or a small integer */
} gt_number;

static inline bool gt_number_is_complex(gt_number_type type) {
    return gt_number_types[type].part != type && type != GT_NUMBER_SUM;
}

static inline uint64_t gt_number_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double gt_number_from_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

void gt_number_read(gt_number_type type, const char *element, gt_number *number);

/* Returns false if the element is not both real and `plain`. */
bool gt_number_read_plain(gt_number_type type, const char *element, double *value);

/* Converts adjacent elements of a real type. One that is not `plain` becomes a NaN. */
void gt_number_widen(gt_number_type type, const char *elements, size_t count, double *wide);

/* Whether every element of the type is `plain`. */
bool gt_number_always_plain(gt_number_type type);

/* Reverses the byte order of adjacent elements. */
void gt_number_swap(gt_number_type type, char *elements, size_t count);

/* Loading a library that was built with -ffast-math can make a thread flush subnormals to zero. If
 * this one does, stops that and returns true. The caller then passes `saved` to fesetenv. */
bool gt_number_keep_subnormals(fenv_t *saved);
