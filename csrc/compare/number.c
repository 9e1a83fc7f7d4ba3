#include "compare/number.h"

#include "base/float16.h"

#include <float.h>
#include <math.h>

_Static_assert(LDBL_MANT_DIG >= 64 && LDBL_MAX_EXP > 2 * DBL_MAX_EXP,
               "a long double must hold any 64-bit integer, and any product of two doubles");

enum { LONG_SIZE = sizeof(long double) };

#define FLOAT8(format, name, digits, min_exponent)                                                 \
    [GT_NUMBER_FLOAT8 + (format)] = {name, 1, GT_NUMBER_FLOAT8 + (format), digits, min_exponent}

const gt_number_info gt_number_types[GT_NUMBER_TYPES] = {
    [GT_NUMBER_BOOL] = {"bool", 1, GT_NUMBER_BOOL, 0, 0},
    [GT_NUMBER_INT8] = {"int8", 1, GT_NUMBER_INT8, 0, 0},
    [GT_NUMBER_INT16] = {"int16", 2, GT_NUMBER_INT16, 0, 0},
    [GT_NUMBER_INT32] = {"int32", 4, GT_NUMBER_INT32, 0, 0},
    [GT_NUMBER_INT64] = {"int64", 8, GT_NUMBER_INT64, 0, 0},
    [GT_NUMBER_UINT8] = {"uint8", 1, GT_NUMBER_UINT8, 0, 0},
    [GT_NUMBER_UINT16] = {"uint16", 2, GT_NUMBER_UINT16, 0, 0},
    [GT_NUMBER_UINT32] = {"uint32", 4, GT_NUMBER_UINT32, 0, 0},
    [GT_NUMBER_UINT64] = {"uint64", 8, GT_NUMBER_UINT64, 0, 0},
    FLOAT8(GT_FLOAT8_E3M4, "float8_e3m4", 5, -2),
    FLOAT8(GT_FLOAT8_E4M3, "float8_e4m3", 4, -6),
    FLOAT8(GT_FLOAT8_E4M3B11FNUZ, "float8_e4m3b11fnuz", 4, -10),
    FLOAT8(GT_FLOAT8_E4M3FN, "float8_e4m3fn", 4, -6),
    FLOAT8(GT_FLOAT8_E4M3FNUZ, "float8_e4m3fnuz", 4, -7),
    FLOAT8(GT_FLOAT8_E5M2, "float8_e5m2", 3, -14),
    FLOAT8(GT_FLOAT8_E5M2FNUZ, "float8_e5m2fnuz", 3, -15),
    FLOAT8(GT_FLOAT8_E8M0FNU, "float8_e8m0fnu", 1, -127),
    [GT_NUMBER_BFLOAT16] = {"bfloat16", 2, GT_NUMBER_BFLOAT16, 8, -126},
    [GT_NUMBER_FLOAT16] = {"float16", 2, GT_NUMBER_FLOAT16, 11, -14},
    [GT_NUMBER_FLOAT32] = {"float32", 4, GT_NUMBER_FLOAT32, 24, -126},
    [GT_NUMBER_FLOAT64] = {"float64", 8, GT_NUMBER_FLOAT64, 53, -1022},
    [GT_NUMBER_LONG_DOUBLE] = {"longdouble", LONG_SIZE, GT_NUMBER_LONG_DOUBLE, LDBL_MANT_DIG,
                               LDBL_MIN_EXP - 1},
    [GT_NUMBER_COMPLEX64] = {"complex64", 8, GT_NUMBER_FLOAT32, 24, -126},
    [GT_NUMBER_COMPLEX128] = {"complex128", 16, GT_NUMBER_FLOAT64, 53, -1022},
    [GT_NUMBER_COMPLEX_LONG_DOUBLE] = {"clongdouble", 2 * LONG_SIZE, GT_NUMBER_LONG_DOUBLE,
                                       LDBL_MANT_DIG, LDBL_MIN_EXP - 1},
    [GT_NUMBER_SUM] = {"sum", 2 * LONG_SIZE, GT_NUMBER_LONG_DOUBLE, LDBL_MANT_DIG,
                       LDBL_MIN_EXP - 1},
};

/* Integers up to this size, and their differences, are exact as doubles. */
static const int64_t SMALL = INT64_C(1) << 52;

/* Sets each wide[i] to `result`, an expression over the element `x`. */
#define WIDEN(type, result)                                                                        \
    for (size_t i = 0; i < count; i++) {                                                           \
        type x;                                                                                    \
        memcpy(&x, elements + i * sizeof x, sizeof x);                                             \
        wide[i] = (result);                                                                        \
    }

__attribute__((always_inline)) static inline void widen(gt_number_type type, const char *elements,
                                                        size_t count, double *wide) {
    if (type >= GT_NUMBER_FLOAT8 && type < GT_NUMBER_FLOAT8 + GT_FLOAT8_FORMATS) {
        const double *values = gt_float8_values((gt_float8_format)(type - GT_NUMBER_FLOAT8));
        WIDEN(uint8_t, values[x])
        return;
    }
    // clang-format off
    switch (type) {
    case GT_NUMBER_BOOL:     WIDEN(uint8_t, x != 0) break;
    case GT_NUMBER_INT8:     WIDEN(int8_t, x) break;
    case GT_NUMBER_INT16:    WIDEN(int16_t, x) break;
    case GT_NUMBER_INT32:    WIDEN(int32_t, x) break;
    case GT_NUMBER_INT64:    WIDEN(int64_t, x >= -SMALL && x <= SMALL ? (double)x : NAN) break;
    case GT_NUMBER_UINT8:    WIDEN(uint8_t, x) break;
    case GT_NUMBER_UINT16:   WIDEN(uint16_t, x) break;
    case GT_NUMBER_UINT32:   WIDEN(uint32_t, x) break;
    case GT_NUMBER_UINT64:   WIDEN(uint64_t, x <= (uint64_t)SMALL ? (double)x : NAN) break;
    case GT_NUMBER_BFLOAT16: WIDEN(uint16_t, gt_bfloat16_to_double(x)) break;
    case GT_NUMBER_FLOAT16:  WIDEN(uint16_t, gt_float16_to_double(x)) break;
    case GT_NUMBER_FLOAT32:  WIDEN(float, x) break;
    case GT_NUMBER_FLOAT64:  WIDEN(double, x) break;
    default:                 WIDEN(char, NAN) break;
    }
    // clang-format on
}

void gt_number_widen(gt_number_type type, const char *elements, size_t count, double *wide) {
    widen(type, elements, count, wide);
}

bool gt_number_always_plain(gt_number_type type) {
    gt_number_type part = gt_number_types[type].part;
    return part != GT_NUMBER_INT64 && part != GT_NUMBER_UINT64 && part != GT_NUMBER_LONG_DOUBLE;
}

bool gt_number_read_plain(gt_number_type type, const char *element, double *value) {
    widen(type, element, 1, value);
    return !isnan(*value) || (gt_number_always_plain(type) && !gt_number_is_complex(type));
}

static long double read_real(gt_number_type type, const char *element, bool *plain) {
    double wide;
    *plain = gt_number_read_plain(type, element, &wide);
    if (*plain)
        return wide;
    if (type == GT_NUMBER_LONG_DOUBLE) {
        long double value;
        memcpy(&value, element, sizeof value);
        return value;
    }
    uint64_t bits;
    memcpy(&bits, element, sizeof bits);
    return type == GT_NUMBER_INT64 ? (long double)(int64_t)bits : (long double)bits;
}

void gt_number_read(gt_number_type type, const char *element, gt_number *number) {
    gt_number_type part = gt_number_types[type].part;
    number->real = read_real(part, element, &number->plain);
    number->imag = number->rest = 0;
    if (part != type) {
        long double *second = type == GT_NUMBER_SUM ? &number->rest : &number->imag;
        *second = read_real(part, element + gt_number_types[part].size, &number->plain);
    }
}

bool gt_number_keep_subnormals(fenv_t *saved) {
    volatile double tiny = DBL_TRUE_MIN;
    return tiny + tiny == 0 && fegetenv(saved) == 0 && fesetenv(FE_DFL_ENV) == 0;
}

void gt_number_swap(gt_number_type type, char *elements, size_t count) {
    size_t size = gt_number_types[gt_number_types[type].part].size;
    char *end = elements + count * gt_number_types[type].size;
    for (char *part = elements; part < end; part += size) {
        for (char *low = part, *high = part + size - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
    }
}
