/* cvt: conversions between integers and floats of every size. */
#include "sim/isa/float_helpers.h"

/* The instruction's types and modifiers. */
typedef struct {
    gt_ptx_type to, from;
    gt_rounding rounding;
    int to_integral; /* the gt_rounding of .rni, .rzi, .rmi or .rpi; or -1 */
    bool ties_away, ftz, sat, finite;
} conversion;

static gt_value unary(gt_decoder *d, gt_compute *compute, gt_ptx_type to, gt_value a,
                      uint32_t detail) {
    return gt_mix(d, compute, gt_width_of(to), a, 0, 0, detail);
}

static gt_value integer_to_integer(gt_decoder *d, const conversion *c) {
    gt_width width = gt_width_of(c->to), held = gt_width_of(c->from);
    gt_value value = gt_decode_read(d, 1, c->from);
    if (c->sat)
        value = GT_ISA(clamp)(d, gt_extend_narrow(d, value, c->from), c->from, c->to);
    if (width < held)
        return GT_ISA(low_word)(d, value);
    bool is_wider = c->sat ? width > held : gt_ptx_type_bits(c->to) > gt_ptx_type_bits(c->from);
    return is_wider ? gt_decode_extend(d, value, c->from, width) : value;
}

/* Each 32-bit half converts exactly and, unlike a 64-bit integer, has a vector instruction. */
static inline double from_halves(double high, uint32_t low) {
    return high * 0x1p32 + low;
}
GT_MAP_ONE(u32_to_f32, float, uint32_t, a)
GT_MAP_ONE(s32_to_f32, float, int32_t, a)
GT_MAP_ONE(u64_to_f32, float, uint64_t, a)
GT_MAP_ONE(s64_to_f32, float, int64_t, a)
GT_MAP_ONE(u32_to_f64, double, uint32_t, a)
GT_MAP_ONE(s32_to_f64, double, int32_t, a)
GT_MAP_ONE(u64_to_f64, double, uint64_t, from_halves((uint32_t)(a >> 32), (uint32_t)a))
GT_MAP_ONE(s64_to_f64, double, uint64_t, from_halves((int32_t)(a >> 32), (uint32_t)a))

enum { ROUNDING = 3, SIGNED = 4 };

/* Rounds an integer to `digits` bits, in a direction. Changing the host's rounding mode would not
 * do: it converts by a sequence of instructions that is only right when rounding to nearest. */
static double directed(uint64_t a, int digits, uint32_t how) {
    bool negative = how & SIGNED && a >> 63;
    uint64_t magnitude = negative ? 0 - a : a;
    int excess = 64 - __builtin_clzll(magnitude | 1) - digits;
    uint64_t unit = (uint64_t)1 << (excess > 0 ? excess : 0), rest = magnitude & (unit - 1);
    double value = (double)(magnitude - rest);
    if (rest && (how & ROUNDING) == (negative ? GT_DOWN : GT_UP))
        value += (double)unit;
    return negative ? -value : value;
}
GT_MAP_ACTIVE(directed_to_f32, float, uint64_t, uint32_t, uint32_t, directed(a, 24, detail))
GT_MAP_ACTIVE(directed_to_f64, double, uint64_t, uint32_t, uint32_t, directed(a, 53, detail))

static unsigned integer_column(gt_ptx_type type) {
    return 2 * (gt_width_of(type) == GT_LONGS) + gt_is_signed(type);
}

static gt_value integer_to_float(gt_decoder *d, gt_value a, gt_ptx_type from, gt_ptx_type to,
                                 gt_rounding rounding) {
    static gt_compute *const nearest[][4] = {{u32_to_f32, s32_to_f32, u64_to_f32, s64_to_f32},
                                             {u32_to_f64, s32_to_f64, u64_to_f64, s64_to_f64}};
    if (rounding == GT_NEAREST || gt_ptx_type_bits(from) < gt_ptx_type_bits(to))
        return unary(d, nearest[to == GT_F64][integer_column(from)], to,
                     gt_extend_narrow(d, a, from), 0);
    if (gt_width_of(from) != GT_LONGS)
        a = gt_decode_extend(d, a, from, GT_LONGS);
    return unary(d, to == GT_F64 ? directed_to_f64 : directed_to_f32, to, a,
                 rounding | (gt_is_signed(from) ? SIGNED : 0));
}

#define TO_INTEGRAL(name, function)                                                                \
    GT_MAP_ALIKE(name##32, float, gt_canonical(function##f(a)))                                    \
    GT_MAP_ALIKE(name##64, double, gt_unless_nan(a, function(a)))
TO_INTEGRAL(nearest, nearbyint)
TO_INTEGRAL(truncate, trunc)
TO_INTEGRAL(floor, floor)
TO_INTEGRAL(ceiling, ceil)

static gt_value to_integral(gt_decoder *d, gt_value a, gt_ptx_type type, gt_rounding rounding) {
    static gt_compute *const computes[][4] = {{nearest32, truncate32, floor32, ceiling32},
                                              {nearest64, truncate64, floor64, ceiling64}};
    return unary(d, computes[type == GT_F64][rounding], type, a, 0);
}

/* Truncates, and saturates to [least, limit). For a NaN, the result's top word is `detail`. */
#define TO_INTEGER(name, Integer, Float, least, limit, largest)                                    \
    static inline Integer name##_lane(Float a, Integer if_nan) {                                   \
        Float above = a > (Float)(least) ? a : (Float)(least);                                     \
        Integer inside = (Integer)(above < (Float)(limit) ? above : 0);                            \
        return isnan(a) ? if_nan : a >= (Float)(limit) ? (largest) : inside;                       \
    }                                                                                              \
    GT_MAP_ONE(name, Integer, Float,                                                               \
               name##_lane(a, (Integer)((uint64_t)detail << (8 * sizeof(Integer) - 32))))
#define TO_INTEGERS(from, Float)                                                                   \
    TO_INTEGER(from##_to_u32, uint32_t, Float, 0, 0x1p32, UINT32_MAX)                              \
    TO_INTEGER(from##_to_s32, int32_t, Float, -0x1p31, 0x1p31, INT32_MAX)                          \
    TO_INTEGER(from##_to_u64, uint64_t, Float, 0, 0x1p64, UINT64_MAX)                              \
    TO_INTEGER(from##_to_s64, int64_t, Float, -0x1p63, 0x1p63, INT64_MAX)
TO_INTEGERS(f32, float)
TO_INTEGERS(f64, double)

static gt_value float_to_integer(gt_decoder *d, gt_value a, gt_ptx_type from, const conversion *c) {
    static gt_compute *const computes[][4] = {{f32_to_u32, f32_to_s32, f32_to_u64, f32_to_s64},
                                              {f64_to_u32, f64_to_s32, f64_to_u64, f64_to_s64}};
    if (c->to_integral < 0)
        gt_decode_refuse(d);
    else if (c->to_integral != GT_TO_ZERO)
        a = to_integral(d, a, from, c->to_integral);
    /* A NaN gives the result's top bit alone if either type has 64 bits, and else 0. */
    unsigned bits = gt_ptx_type_bits(c->to);
    uint32_t top = bits >= 32 || gt_is_signed(c->to) ? GT_SIGN32 : GT_SIGN32 >> (32 - bits);
    uint32_t if_nan = from == GT_F64 || bits == 64 ? top : 0;
    gt_value value = unary(d, computes[from == GT_F64][integer_column(c->to)], c->to, a, if_nan);
    if (bits >= 32)
        return value;
    return GT_ISA(clamp)(d, value, gt_is_signed(c->to) ? GT_S32 : GT_U32, c->to);
}

/* A NaN keeps its sign and the top of its payload, and becomes quiet. */
static inline double widened(float a) {
    uint64_t bits = gt_float_bits(a);
    double nan = gt_double_of(bits >> 31 << 63 | bits << 29 | GT_INFINITY64 | GT_QUIET64);
    return isnan(a) ? nan : (double)a;
}
static inline float narrowed(double a) {
    uint64_t bits = gt_double_bits(a);
    uint32_t nan = (uint32_t)(bits >> 63 << 31 | (bits >> 29 & 0x7fffff)) | 0x7fc00000;
    float number = (float)a;
    return isnan(number) ? gt_float_of(nan) : number;
}
GT_MAP_ONE(f32_to_f64, double, float, widened(a))
GT_MAP_ONE(f64_to_f32, float, double, narrowed(a))
GT_MAP_ONE(f64_to_f32_ftz, float, double, gt_flushed_result(narrowed(a), (float)(a + a)))
GT_DIRECTED(f64_to_f32)
GT_DIRECTED(f64_to_f32_ftz)
GT_MAP_ALIKE(canonical, float, gt_canonical(a))

/* cvt.rna truncates a NaN, and .satfinite then steps it down as it does an infinity. */
static inline uint32_t tf32_away(uint32_t a, bool finite) {
    const uint32_t unit = 1u << 13;
    uint32_t rounded = (a + (~a & GT_INFINITY32 ? unit / 2 : 0)) & (0 - unit);
    return finite && !(~rounded & GT_INFINITY32) ? rounded - unit : rounded;
}
GT_MAP_ALIKE(to_tf32_away, uint32_t, tf32_away(a, detail))

/* Any number as an f32 or an f64. */
static gt_value to_f32_or_f64(gt_decoder *d, gt_value a, gt_ptx_type from, gt_ptx_type to,
                              gt_rounding rounding, bool ftz) {
    static gt_compute *const narrowings[][2] = {{f64_to_f32, f64_to_f32_directed},
                                                {f64_to_f32_ftz, f64_to_f32_ftz_directed}};
    if (!gt_is_float(from))
        return integer_to_float(d, a, from, to, rounding);
    if (from == to)
        return a;
    if (to == GT_F64)
        return unary(d, f32_to_f64, to, a, 0);
    return unary(d, narrowings[ftz][rounding != GT_NEAREST], to, a, rounding);
}

/* `a` is an integer, an f32 or an f64. The result is one part of the type `c->to`. */
static gt_value to_float(gt_decoder *d, gt_value a, gt_ptx_type from, const conversion *c) {
    if (c->to_integral >= 0 && gt_is_float(from))
        a = to_integral(d, a, from, c->to_integral);
    if (c->to == GT_F32 || c->to == GT_F64)
        return GT_ISA(limit)(d, to_f32_or_f64(d, a, from, c->to, c->rounding, c->ftz), c->to);
    if (from != GT_F32) {
        gt_value down = to_f32_or_f64(d, a, from, GT_F32, GT_DOWN, false);
        a = GT_ISA(round_to_odd)(d, down, to_f32_or_f64(d, a, from, GT_F32, GT_UP, false));
    }
    a = GT_ISA(limit)(d, a, GT_F32);
    if (c->ties_away)
        return unary(d, to_tf32_away, GT_TF32, a, c->finite);
    unsigned options = (c->finite ? GT_SATFINITE : 0) | (from == GT_F64 ? GT_KEEP_PAYLOAD : 0);
    return GT_ISA(narrow)(d, a, c->to, c->rounding, options);
}

static bool has_two_parts(gt_ptx_type type) {
    return gt_is_pair(type) || type == GT_E4M3X2 || type == GT_E5M2X2;
}

/* Converts part `index` of an operand, unless both types are integers. */
static gt_value convert(gt_decoder *d, const conversion *c, gt_value a, unsigned index) {
    gt_ptx_type from = c->from;
    if (gt_is_float(from) && from != GT_F32 && from != GT_F64) {
        a = GT_ISA(widen)(d, a, from, index, false);
        from = GT_F32;
    }
    /* .ftz has no effect on the way to f16, nor on an f16, which is normal as an f32. */
    bool flushes = c->ftz && from == GT_F32 && c->to != GT_F16;
    if (flushes)
        a = GT_ISA(flush)(d, a, from);
    if (flushes || (c->from == GT_F16 && c->to == GT_F32))
        a = unary(d, canonical, from, a, 0);
    return gt_is_float(c->to) ? to_float(d, a, from, c) : float_to_integer(d, a, from, c);
}

/* The first of two operands gives the upper part. */
static gt_value convert_two(gt_decoder *d, const conversion *c) {
    gt_value high = gt_decode_read(d, 1, c->from);
    gt_value low = has_two_parts(c->from) ? high : gt_decode_read(d, 2, c->from);
    low = convert(d, c, low, 0);
    return GT_ISA(join)(d, low, convert(d, c, high, 1), gt_ptx_type_bits(c->to) / 2);
}

/* cvt.pack.sat.type.s32{.b32} d, a, b{, c} */
static void decode_pack(gt_decoder *d, const conversion *c) {
    unsigned bits = gt_ptx_type_bits(c->to);
    if (!gt_decode_require(d, c->sat && c->from == GT_S32 && bits <= 16))
        return;
    gt_value high = GT_ISA(clamp)(d, gt_decode_read(d, 1, GT_S32), GT_S32, c->to);
    gt_value low = GT_ISA(clamp)(d, gt_decode_read(d, 2, GT_S32), GT_S32, c->to);
    if (gt_decode_type(d, 2) == GT_B32)
        high = GT_ISA(join)(d, high, gt_decode_read(d, 3, GT_B32), bits);
    gt_decode_write(d, 0, GT_B32, GT_ISA(join)(d, low, high, bits));
}

/* cvt{.rounding}{.ftz}{.sat}{.relu}{.satfinite}.to.from d, a{, b} */
static void decode_convert(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    conversion c = {.to = type,
                    .from = gt_decode_type(d, 1),
                    .rounding = gt_decode_rounding(d),
                    .ties_away = gt_decode_has(d, "rna"),
                    .to_integral = gt_decode_choice(d, "rni rzi rmi rpi"),
                    .ftz = gt_decode_has(d, "ftz"),
                    .sat = gt_decode_has(d, "sat"),
                    .finite = gt_decode_has(d, "satfinite")};
    if (gt_ptx_type_bits(c.to) < 2 || gt_ptx_type_bits(c.from) < 8 ||
        (c.ties_away && c.to != GT_TF32))
        gt_decode_refuse(d);
    else if (gt_decode_has(d, "pack"))
        decode_pack(d, &c);
    else if (!gt_is_float(c.to) && !gt_is_float(c.from))
        gt_decode_write(d, 0, c.to, integer_to_integer(d, &c));
    else if (has_two_parts(c.to))
        gt_decode_write(d, 0, c.to, convert_two(d, &c));
    else
        gt_decode_write(d, 0, c.to, convert(d, &c, gt_decode_read(d, 1, c.from), 0));
}

const gt_opcode GT_ISA(convert)[] = {{"cvt", GT_ANY_TYPE, decode_convert, 0}, {0}};
