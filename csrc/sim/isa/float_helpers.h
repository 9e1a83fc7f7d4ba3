/* Helpers for the floating-point instructions. Formats narrower than f32 are computed in f32.
 *
 * The host thread must be set to round to nearest and to keep subnormals. No result depends on
 * which NaN the host produces. */
#pragma once

#include "sim/isa/arithmetic.h"

#include <float.h>
#include <math.h>

#define GT_SIGN32 0x80000000u
#define GT_INFINITY32 0x7f800000u
#define GT_NAN32 0x7fffffffu
#define GT_SIGN64 0x8000000000000000u
#define GT_INFINITY64 0x7ff0000000000000u
#define GT_QUIET64 0x0008000000000000u
#define GT_NAN64 0xfff8000000000000u

#define GT_BIT_CAST(name, To, From)                                                                \
    static inline To name(From from) {                                                             \
        To to;                                                                                     \
        memcpy(&to, &from, sizeof to);                                                             \
        return to;                                                                                 \
    }
GT_BIT_CAST(gt_float_bits, uint32_t, float)
GT_BIT_CAST(gt_float_of, float, uint32_t)
GT_BIT_CAST(gt_double_bits, uint64_t, double)
GT_BIT_CAST(gt_double_of, double, uint64_t)

/* On a GPU, every NaN that f32 arithmetic produces has the same bits. */
static inline float gt_canonical(float value) {
    return isnan(value) ? gt_float_of(GT_NAN32) : value;
}

/* Arithmetic in f64 propagates an operand's NaN: this is `value`, unless `operand` is a NaN. */
static inline double gt_unless_nan(double operand, double value) {
    return isnan(operand) ? gt_double_of(gt_double_bits(operand) | GT_QUIET64) : value;
}

/* The result of an f64 operation of one operand. */
static inline double gt_result_of(double operand, double value) {
    return gt_unless_nan(operand, isnan(value) ? gt_double_of(GT_NAN64) : value);
}

/* .ftz: the GPU treats a subnormal f32 operand as zero. */
static inline float gt_flushed(float value) {
    return fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

/* .ftz also flushes a result that would be below FLT_MIN if it were rounded with an unbounded
 * exponent. `doubled`, the result of the same operation scaled by 2, shows whether it would. */
static inline float gt_flushed_result(float value, float doubled) {
    return fabsf(doubled) < 2 * FLT_MIN ? copysignf(0, value) : value;
}

typedef enum { GT_NEAREST, GT_TO_ZERO, GT_DOWN, GT_UP } gt_rounding;

static inline gt_rounding gt_decode_rounding(gt_decoder *d) {
    int choice = gt_decode_choice(d, "rn rz rm rp");
    return choice < 0 ? GT_NEAREST : (gt_rounding)choice;
}

/* Runs `compute` under this rounding mode, and then restores the host's. */
void GT_ISA(run_rounded)(gt_compute *compute, gt_rounding rounding, void *result, const void *as,
                         const void *bs, const void *cs);

/* Defines name##_directed, which is the gt_compute `name` rounded as `detail` says. */
#define GT_DIRECTED(name)                                                                          \
    GT_COMPUTE(name##_directed) {                                                                  \
        GT_ISA(run_rounded)(name, detail, result, as, bs, cs);                                     \
    }

/* .ftz: an f32 that is subnormal as a number of the type becomes a zero. */
gt_value GT_ISA(flush)(gt_decoder *d, gt_value value, gt_ptx_type type);
/* Likewise for a result that is yet to be rounded to the nearest f16 or bf16. */
gt_value GT_ISA(flush_unrounded)(gt_decoder *d, gt_value value, gt_ptx_type type);
/* Applies .sat and .relu, if the instruction has them. The first limits an f32 or an f64 to [0, 1],
 * and NaN gives 0. With the second, a negative f32 becomes 0. */
gt_value GT_ISA(limit)(gt_decoder *d, gt_value value, gt_ptx_type type);

/* Given one result rounded down and rounded up to f32, picks the odd one. Rounding that to a
 * narrower format equals rounding the exact result, so there is no double-rounding error. */
gt_value GT_ISA(round_to_odd)(gt_decoder *d, gt_value down, gt_value up);

/* Part `index` of a word of half-precision or 8-bit numbers, as an f32. NaNs keep their bits. */
gt_value GT_ISA(widen)(gt_decoder *d, gt_value word, gt_ptx_type type, unsigned index, bool ftz);

/* With GT_KEEP_PAYLOAD, a NaN keeps its sign and the top of its payload. */
enum { GT_SATFINITE = 1, GT_KEEP_PAYLOAD = 2 };

/* Rounds an f32 to tf32, or to one element of a half-precision or 8-bit type. */
gt_value GT_ISA(narrow)(gt_decoder *d, gt_value value, gt_ptx_type type, gt_rounding rounding,
                        unsigned options);

static inline bool gt_is_half(gt_ptx_type type) {
    return GT_TYPE(type) & GT_HALVES;
}
