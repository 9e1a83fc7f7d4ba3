#include "sim/isa/float_helpers.h"

#include <fenv.h>

/* The C compiler assumes that the rounding mode never changes. It does not move the arithmetic
 * across the change only because the operands and results are in memory that the call might use. */
void GT_ISA(run_rounded)(gt_compute *compute, gt_rounding rounding, void *result, const void *as,
                         const void *bs, const void *cs) {
#ifdef GT_ISA_AVX2 /* fesetround would also set the x87 unit, which takes longer than the step */
    static const unsigned modes[] = {_MM_ROUND_NEAREST, _MM_ROUND_TOWARD_ZERO, _MM_ROUND_DOWN,
                                     _MM_ROUND_UP};
    unsigned before = _mm_getcsr();
    _mm_setcsr((before & ~_MM_ROUND_MASK) | modes[rounding]);
    compute(result, as, bs, cs, 0, GT_ALL_LANES);
    _mm_setcsr(before);
#else
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    int before = fegetround();
    fesetround(modes[rounding]);
    compute(result, as, bs, cs, 0, GT_ALL_LANES);
    fesetround(before);
#endif
}

GT_MAP_ALIKE(saturate32, float, a > 0 ? (a < 1 ? a : 1) : 0)
GT_MAP_ALIKE(saturate64, double, a > 0 ? (a < 1 ? a : 1) : 0)

GT_MAP_ALIKE(relu, float, a <= 0 ? 0 : a)

gt_value GT_ISA(limit)(gt_decoder *d, gt_value value, gt_ptx_type type) {
    gt_compute *saturate = type == GT_F64 ? saturate64 : saturate32;
    if (gt_decode_has(d, "sat"))
        value = gt_mix(d, saturate, gt_width_of(type), value, 0, 0, 0);
    return gt_decode_has(d, "relu") ? gt_mix(d, relu, GT_WORDS, value, 0, 0, 0) : value;
}

/* For an exact zero this picks `b`, whose sign is the one that rounding to nearest gives. */
GT_MAP_ALIKE(choose_odd, uint32_t, a & 1 ? a : b)

gt_value GT_ISA(round_to_odd)(gt_decoder *d, gt_value down, gt_value up) {
    return gt_mix(d, choose_odd, GT_WORDS, down, up, 0, 0);
}

typedef struct {
    uint32_t exponent_bits, fraction_bits;
    uint32_t largest; /* the bits of the largest finite number */
} format;

static const format f16 = {5, 10, 0x7bff}, bf16 = {8, 7, 0x7f7f}, tf32 = {8, 10, 0x3fbff},
                    e4m3 = {4, 3, 0x7e}, e5m2 = {5, 2, 0x7b};

enum { FRACTION32 = 23, BIAS32 = 127 };

#define INLINE static inline __attribute__((always_inline))

/* What to add to the format's exponent field to get that of an f32. */
INLINE uint32_t rebias(format f) {
    return BIAS32 + 1 - (1u << (f.exponent_bits - 1));
}

GT_MAP_ALIKE(flush_below, uint32_t, (a & ~GT_SIGN32) < detail ? a & GT_SIGN32 : a)

static uint32_t least_normal(gt_ptx_type type) {
    return (gt_part_type(type) == GT_F16 ? rebias(f16) + 1 : 1) << FRACTION32;
}

gt_value GT_ISA(flush)(gt_decoder *d, gt_value value, gt_ptx_type type) {
    return gt_mix(d, flush_below, GT_WORDS, value, 0, 0, least_normal(type));
}

gt_value GT_ISA(flush_unrounded)(gt_decoder *d, gt_value value, gt_ptx_type type) {
    /* Half an ulp of the narrow numbers just below the least normal one, if they were normal too,
     * counted in f32 ulps. */
    uint32_t half = gt_part_type(type) == GT_F16 ? 1u << (FRACTION32 - f16.fraction_bits - 1)
                                                 : 1u << (FRACTION32 - bf16.fraction_bits - 2);
    return gt_mix(d, flush_below, GT_WORDS, value, 0, 0, least_normal(type) - half);
}

/* For formats whose subnormal numbers are normal in f32. */
INLINE uint32_t widened(uint32_t a, format f) {
    uint32_t sign_bit = f.exponent_bits + f.fraction_bits;
    int32_t magnitude = (int32_t)(a & ((1u << sign_bit) - 1));
    float least = gt_float_of((rebias(f) + 1 - f.fraction_bits) << FRACTION32);
    uint32_t subnormal = gt_float_bits((float)magnitude * least);
    uint32_t aligned = (uint32_t)magnitude << (FRACTION32 - f.fraction_bits);
    uint32_t finite =
        magnitude >> f.fraction_bits ? aligned + (rebias(f) << FRACTION32) : subnormal;
    uint32_t sign = a >> sign_bit << 31;
    return (magnitude > (int32_t)f.largest ? aligned | GT_INFINITY32 : finite) | sign;
}
GT_MAP_ALIKE(widen_f16, uint32_t, widened(a, f16))
GT_MAP_ALIKE(widen_e4m3, uint32_t, widened(a, e4m3))
GT_MAP_ALIKE(widen_e5m2, uint32_t, widened(a, e5m2))
GT_MAP_ALIKE(widen_bf16, uint32_t, a << 16)

/* Flags in `detail`, beside the options. With none that applies, the magnitude is truncated. */
enum { AWAY_IF_POSITIVE = 4, AWAY_IF_NEGATIVE = 8, TO_NEAREST = 16 };

INLINE uint32_t lesser(uint32_t a, uint32_t b) {
    return a < b ? a : b;
}

INLINE uint32_t narrowed(uint32_t a, format f, uint32_t how) {
    uint32_t sign_bit = f.exponent_bits + f.fraction_bits;
    uint32_t magnitude = a & ~GT_SIGN32, exponent = magnitude >> FRACTION32;
    /* Lowering the exponent field this far leaves the format's own, or a subnormal's leading bit.
     * Either way a carry out of the fraction lands where it should. */
    uint32_t lowered = lesser(exponent - (exponent != 0), rebias(f));
    uint32_t bits = magnitude - (lowered << FRACTION32);
    uint32_t dropped = lesser(FRACTION32 - f.fraction_bits + rebias(f) - lowered, 26);

    uint32_t below = (1u << dropped) - 1;
    uint32_t if_away = how & AWAY_IF_POSITIVE << (a >> 31) ? UINT32_MAX : 0,
             if_near = how & TO_NEAREST ? UINT32_MAX : 0;
    uint32_t tie = bits >> dropped & 1;
    uint32_t rounded = (bits + (below & if_away) + ((below / 2 + tie) & if_near)) >> dropped;

    uint32_t may_overflow = if_away | if_near | (magnitude == GT_INFINITY32);
    uint32_t limit = f.largest + (may_overflow & (how & GT_SATFINITE ? 0 : 1));
    uint32_t sign = a >> 31 << sign_bit, ones = (1u << sign_bit) - 1;
    uint32_t nan =
        how & GT_KEEP_PAYLOAD ? (a >> (FRACTION32 - f.fraction_bits) & ones) | sign : ones;
    return magnitude > GT_INFINITY32 ? nan : lesser(rounded, limit) | sign;
}
GT_MAP_ALIKE(narrow_f16, uint32_t, narrowed(a, f16, detail))
GT_MAP_ALIKE(narrow_bf16, uint32_t, narrowed(a, bf16, detail))
GT_MAP_ALIKE(narrow_e4m3, uint32_t, narrowed(a, e4m3, detail | GT_SATFINITE))
GT_MAP_ALIKE(narrow_e5m2, uint32_t, narrowed(a, e5m2, detail))
GT_MAP_ALIKE(narrow_tf32, uint32_t, narrowed(a, tf32, detail) << (FRACTION32 - tf32.fraction_bits))

static const struct {
    gt_compute *widen, *narrow;
} conversions[GT_MAX_TYPES] = {
    [GT_F16] = {widen_f16, narrow_f16},      [GT_BF16] = {widen_bf16, narrow_bf16},
    [GT_E4M3X2] = {widen_e4m3, narrow_e4m3}, [GT_E5M2X2] = {widen_e5m2, narrow_e5m2},
    [GT_TF32] = {NULL, narrow_tf32},
};

gt_value GT_ISA(widen)(gt_decoder *d, gt_value word, gt_ptx_type type, unsigned index, bool ftz) {
    gt_value part = GT_ISA(field)(d, word, index, gt_is_half(type) ? 16 : 8, false);
    gt_value value = gt_mix(d, conversions[gt_part_type(type)].widen, GT_WORDS, part, 0, 0, 0);
    return ftz ? GT_ISA(flush)(d, value, type) : value;
}

gt_value GT_ISA(narrow)(gt_decoder *d, gt_value value, gt_ptx_type type, gt_rounding rounding,
                        unsigned options) {
    static const uint32_t rounding_flags[] = {
        [GT_NEAREST] = TO_NEAREST, [GT_DOWN] = AWAY_IF_NEGATIVE, [GT_UP] = AWAY_IF_POSITIVE};
    gt_compute *compute = conversions[gt_part_type(type)].narrow;
    return gt_mix(d, compute, GT_WORDS, value, 0, 0, rounding_flags[rounding] | options);
}
