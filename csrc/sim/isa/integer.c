/* Integer arithmetic. A 16-bit operand is extended, and then treated as a 32-bit one. */
#include "sim/isa/arithmetic.h"

/* Wrapping arithmetic, which is the same for both signs. */
#define WRAPPING(bits, Type)                                                                       \
    GT_MAP_ALIKE(add##bits, Type, a + b)                                                           \
    GT_MAP_ALIKE(subtract##bits, Type, a - b)                                                      \
    GT_MAP_ALIKE(multiply##bits, Type, (a * b))                                                    \
    GT_MAP_ALIKE(multiply_add##bits, Type, (a * b) + c)                                            \
    GT_MAP_ALIKE(negate##bits, Type, 0 - a)                                                        \
    GT_MAP_ALIKE(absolute##bits, Type, a >> ((bits)-1) ? 0 - a : a)                                \
    GT_MAP(add_carry##bits, Type, Type, Type, uint32_t, a + b + c)                                 \
    GT_MAP(carry_out##bits, uint32_t, Type, Type, uint32_t, (a + b < a) | (a + b + c < c))
WRAPPING(32, uint32_t)
WRAPPING(64, uint64_t)

#define ORDERED(suffix, Type, Unsigned, Double)                                                    \
    GT_MAP_ALIKE(minimum_##suffix, Type, a < b ? a : b)                                            \
    GT_MAP_ALIKE(maximum_##suffix, Type, a > b ? a : b)                                            \
    GT_MAP(distance_##suffix, Unsigned, Type, Type, Type,                                          \
           a < b ? (Unsigned)b - (Unsigned)a : (Unsigned)a - (Unsigned)b)                          \
    GT_MAP_ALIKE(multiply_high_##suffix, Type, ((Double)a * b) >> (8 * sizeof a))
ORDERED(u32, uint32_t, uint32_t, uint64_t)
ORDERED(s32, int32_t, uint32_t, int64_t)
ORDERED(u64, uint64_t, uint64_t, unsigned __int128)
ORDERED(s64, int64_t, uint64_t, __int128)

GT_MAP(multiply_wide_u32, uint64_t, uint32_t, uint32_t, uint32_t, ((uint64_t)a * b))
GT_MAP(multiply_wide_s32, int64_t, int32_t, int32_t, uint32_t, ((int64_t)a * b))

/* Bits `detail` and up of the product of two 24-bit numbers. */
static inline int64_t signed24(uint32_t a) {
    return (int32_t)(a << 8) >> 8;
}
GT_MAP_ALIKE(multiply_u24, uint32_t, ((uint64_t)(a & 0xffffff) * (b & 0xffffff)) >> detail)
GT_MAP_ALIKE(multiply_s24, uint32_t, (uint64_t)(signed24(a) * signed24(b)) >> detail)

static inline int32_t saturate(int64_t exact) {
    return (int32_t)(exact < INT32_MIN ? INT32_MIN : exact > INT32_MAX ? INT32_MAX : exact);
}
GT_MAP_ALIKE(add_saturated, int32_t, saturate((int64_t)a + b))
GT_MAP_ALIKE(subtract_saturated, int32_t, saturate((int64_t)a - b))

/* Words are divided as doubles, which vectorises. That is exact, since the quotient is never within
 * a double's rounding error of the next integer. Division by zero gives all ones, as the quotient
 * and as the remainder. */
static inline uint32_t quotient_u32(uint32_t a, uint32_t b) {
    return (uint32_t)((double)a / (b + (b == 0)));
}
static inline uint32_t quotient_s32(int32_t a, int32_t b) {
    double quotient = (double)a / (b + (b == 0));
    return (uint32_t)(int32_t)(quotient < 0x1p31 ? quotient : -0x1p31);
}
GT_MAP_ALIKE(divide_u32, uint32_t, quotient_u32(a, b) | -(uint32_t)(b == 0))
GT_MAP_ALIKE(divide_s32, uint32_t, quotient_s32((int32_t)a, (int32_t)b) | -(uint32_t)(b == 0))
GT_MAP_ALIKE(remainder_u32, uint32_t, (a - b * quotient_u32(a, b)) | -(uint32_t)(b == 0))
GT_MAP_ALIKE(remainder_s32, uint32_t,
             (a - b * quotient_s32((int32_t)a, (int32_t)b)) | -(uint32_t)(b == 0))
GT_MAP_ACTIVE(divide_u64, uint64_t, uint64_t, uint64_t, uint32_t, b ? a / b : UINT64_MAX)
GT_MAP_ACTIVE(remainder_u64, uint64_t, uint64_t, uint64_t, uint32_t, b ? a % b : UINT64_MAX)
GT_MAP_ACTIVE(divide_s64, uint64_t, int64_t, int64_t, uint32_t,
              b == -1 ? 0 - (uint64_t)a : (uint64_t)(b ? a / b : -1))
GT_MAP_ACTIVE(remainder_s64, int64_t, int64_t, int64_t, uint32_t, b == -1 ? 0 : b ? a % b : -1)

typedef enum {
    ADD,
    SUBTRACT,
    MULTIPLY,
    MULTIPLY_ADD,
    MULTIPLY_HIGH,
    DIVIDE,
    REMAINDER,
    MINIMUM,
    MAXIMUM,
    DISTANCE,
    NEGATE,
    ABSOLUTE,
    ADD_CARRY,
} operation;

#define BY_WIDTH(name) name##32, name##32, name##64, name##64
#define BY_TYPE(name) name##_u32, name##_s32, name##_u64, name##_s64
static gt_compute *const computes[][4] = {
    [ADD] = {BY_WIDTH(add)},
    [SUBTRACT] = {BY_WIDTH(subtract)},
    [MULTIPLY] = {BY_WIDTH(multiply)},
    [MULTIPLY_ADD] = {BY_WIDTH(multiply_add)},
    [MULTIPLY_HIGH] = {BY_TYPE(multiply_high)},
    [DIVIDE] = {BY_TYPE(divide)},
    [REMAINDER] = {BY_TYPE(remainder)},
    [MINIMUM] = {BY_TYPE(minimum)},
    [MAXIMUM] = {BY_TYPE(maximum)},
    [DISTANCE] = {BY_TYPE(distance)},
    [NEGATE] = {BY_WIDTH(negate)},
    [ABSOLUTE] = {BY_WIDTH(absolute)},
    [ADD_CARRY] = {BY_WIDTH(add_carry)},
};

static gt_value apply(gt_decoder *d, operation op, gt_ptx_type type, gt_value a, gt_value b,
                      gt_value c) {
    gt_width width = gt_width_of(type);
    gt_flow flow = op <= SUBTRACT       ? GT_FLOW_SUM
                   : op <= MULTIPLY_ADD ? GT_FLOW_PRODUCT
                                        : GT_FLOW_MIX;
    if ((op == DIVIDE || op == REMAINDER) && d->values.items[b].constant <= GT_NO_REGISTER)
        flow = GT_FLOW_QUOTIENT; /* the divisor is a register, or the constant 0 */
    gt_compute *compute = computes[op][2 * (width == GT_LONGS) + gt_is_signed(type)];
    static const gt_meaning meanings[ADD_CARRY + 1] = {
        [ADD] = GT_MEANS_ADD, [SUBTRACT] = GT_MEANS_SUBTRACT, [MULTIPLY] = GT_MEANS_MULTIPLY};
    return gt_decode_step(d, (gt_step){compute, width, a, b, c, 0, flow, meanings[op]});
}

gt_value GT_ISA(clamp)(gt_decoder *d, gt_value value, gt_ptx_type from, gt_ptx_type to) {
    gt_width width = gt_width_of(from);
    unsigned from_digits = gt_ptx_type_bits(from) - gt_is_signed(from);
    unsigned to_digits = gt_ptx_type_bits(to) - gt_is_signed(to);
    uint64_t largest = to_digits < 64 ? ((uint64_t)1 << to_digits) - 1 : UINT64_MAX;
    if (to_digits < from_digits)
        value = apply(d, MINIMUM, from, value, gt_decode_constant(d, width, largest), 0);
    if (gt_is_signed(from) && (!gt_is_signed(to) || to_digits < from_digits)) {
        uint64_t least = gt_is_signed(to) ? ~largest : 0;
        value = apply(d, MAXIMUM, from, value, gt_decode_constant(d, width, least), 0);
    }
    return value;
}

/* a + b or a - b, with the instruction's .sat and .cc. Subtraction adds the complement, so it sets
 * the carry flag if nothing was borrowed. */
static gt_value sum(gt_decoder *d, operation op, gt_ptx_type type, gt_value a, gt_value b,
                    bool carry_in) {
    if (type == GT_S32 && !carry_in && gt_decode_has(d, "sat"))
        return gt_mix(d, op == ADD ? add_saturated : subtract_saturated, GT_WORDS, a, b, 0, 0);
    bool carry_out = gt_decode_has(d, "cc");
    if (!carry_in && !carry_out)
        return apply(d, op, type, a, b, 0);
    gt_width width = gt_width_of(type);
    gt_value carry = carry_in ? GT_CARRY : gt_decode_constant(d, GT_WORDS, op == SUBTRACT);
    if (op == SUBTRACT)
        b = GT_ISA(invert)(d, width, b);
    if (carry_out) {
        gt_compute *compute = width == GT_LONGS ? carry_out64 : carry_out32;
        gt_decode_assign(d, GT_CARRY, gt_mix(d, compute, GT_WORDS, a, b, carry, 0));
    }
    return apply(d, ADD_CARRY, type, a, b, carry);
}

/* Flags in a row's variant, above its operation. */
enum { OPERATION = 0xff, WITH_CARRY = 0x100, WITH_ADDEND = 0x200 };

/* op d, a, b */
static void decode_binary(gt_decoder *d, gt_ptx_type type, int variant) {
    operation op = variant & OPERATION;
    bool relu = (op == MINIMUM || op == MAXIMUM) && gt_decode_has(d, "relu");
    gt_value a = gt_read_extended(d, 1, type), b = gt_read_extended(d, 2, type), parts[2];
    bool is_pair = gt_is_pair(type);
    for (unsigned i = 0; i <= is_pair; i++) {
        gt_value x = is_pair ? GT_ISA(field)(d, a, i, 16, gt_is_signed(type)) : a;
        gt_value y = is_pair ? GT_ISA(field)(d, b, i, 16, gt_is_signed(type)) : b;
        parts[i] = op == ADD || op == SUBTRACT
                       ? sum(d, op, gt_part_type(type), x, y, variant & WITH_CARRY)
                       : apply(d, op, gt_part_type(type), x, y, 0);
        if (relu)
            parts[i] = GT_ISA(clamp)(d, parts[i], GT_S32, GT_U32);
    }
    gt_decode_write(d, 0, type, is_pair ? GT_ISA(join)(d, parts[0], parts[1], 16) : parts[0]);
}

/* op d, a */
static void decode_unary(gt_decoder *d, gt_ptx_type type, int op) {
    gt_decode_write(d, 0, type, apply(d, op, type, gt_read_extended(d, 1, type), 0, 0));
}

enum { LOW, HIGH, WIDE };

static gt_value product(gt_decoder *d, unsigned part, gt_ptx_type type, gt_value a, gt_value b) {
    bool is_signed = gt_is_signed(type);
    if (gt_ptx_type_bits(type) == 16) {
        gt_value whole = apply(d, MULTIPLY, type, a, b, 0);
        return part == HIGH ? GT_ISA(field)(d, whole, 1, 16, is_signed) : whole;
    }
    if (part == WIDE)
        return gt_mix(d, is_signed ? multiply_wide_s32 : multiply_wide_u32, GT_LONGS, a, b, 0, 0);
    return apply(d, part == HIGH ? MULTIPLY_HIGH : MULTIPLY, type, a, b, 0);
}

static gt_ptx_type twice_as_wide(gt_ptx_type type) {
    if (gt_ptx_type_bits(type) == 16)
        return gt_is_signed(type) ? GT_S32 : GT_U32;
    return gt_is_signed(type) ? GT_S64 : GT_U64;
}

/* mul.{lo,hi,wide} d, a, b      mad.{lo,hi,wide}{.cc,.sat} d, a, b, c      and madc */
static void decode_multiply(gt_decoder *d, gt_ptx_type type, int variant) {
    unsigned part = gt_decode_one_of(d, gt_width_of(type) == GT_LONGS ? "lo hi" : "lo hi wide");
    gt_ptx_type result = part == WIDE ? twice_as_wide(type) : type;
    gt_value a = gt_read_extended(d, 1, type), b = gt_read_extended(d, 2, type), value;
    gt_value c = variant & WITH_ADDEND ? gt_read_extended(d, 3, result) : 0;
    if (!(variant & WITH_ADDEND))
        value = product(d, part, type, a, b);
    else if (part == LOW && !(variant & WITH_CARRY) && !gt_decode_has(d, "cc"))
        value = apply(d, MULTIPLY_ADD, type, a, b, c);
    else
        value = sum(d, ADD, result, product(d, part, type, a, b), c, variant & WITH_CARRY);
    gt_decode_write(d, 0, result, value);
}

/* mul24.{lo,hi} d, a, b      mad24.{lo,hi}{.sat} d, a, b, c */
static void decode_multiply24(gt_decoder *d, gt_ptx_type type, int variant) {
    unsigned shift = gt_decode_choice(d, "lo hi") == HIGH ? 16 : 0;
    gt_value a = gt_decode_read(d, 1, type), b = gt_decode_read(d, 2, type);
    gt_compute *compute = gt_is_signed(type) ? multiply_s24 : multiply_u24;
    gt_value value = gt_mix(d, compute, GT_WORDS, a, b, 0, shift);
    if (variant & WITH_ADDEND)
        value = sum(d, ADD, type, value, gt_decode_read(d, 3, type), false);
    gt_decode_write(d, 0, type, value);
}

/* sad d, a, b, c */
static void decode_distance(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_value a = gt_read_extended(d, 1, type), b = gt_read_extended(d, 2, type);
    gt_value distance = apply(d, DISTANCE, type, a, b, 0);
    gt_decode_write(d, 0, type, apply(d, ADD, type, distance, gt_read_extended(d, 3, type), 0));
}

/* dp4a.atype.btype d, a, b, c      dp2a.{lo,hi}.atype.btype d, a, b, c */
static void decode_dot(gt_decoder *d, gt_ptx_type type, int terms) {
    gt_ptx_type b_type = gt_decode_type(d, 1);
    unsigned first_byte = terms == 2 && gt_decode_choice(d, "lo hi") == HIGH ? 2 : 0;
    gt_value a = gt_decode_read(d, 1, GT_B32), b = gt_decode_read(d, 2, GT_B32);
    gt_value total = gt_decode_read(d, 3, GT_B32);
    for (int i = 0; i < terms; i++) {
        gt_value x = GT_ISA(field)(d, a, i, 32 / terms, gt_is_signed(type));
        gt_value y = GT_ISA(field)(d, b, first_byte + i, 8, gt_is_signed(b_type));
        total = apply(d, MULTIPLY_ADD, GT_U32, x, y, total);
    }
    gt_decode_write(d, 0, GT_B32, total);
}

const gt_opcode GT_ISA(integer)[] = {
    {"add", GT_INTEGERS, decode_binary, ADD},
    {"addc", GT_INTEGERS, decode_binary, ADD | WITH_CARRY},
    {"sub", GT_INTEGERS, decode_binary, SUBTRACT},
    {"subc", GT_INTEGERS, decode_binary, SUBTRACT | WITH_CARRY},
    {"div", GT_INTEGERS, decode_binary, DIVIDE},
    {"rem", GT_INTEGERS, decode_binary, REMAINDER},
    {"min", GT_INTEGERS, decode_binary, MINIMUM},
    {"max", GT_INTEGERS, decode_binary, MAXIMUM},
    {"neg", GT_SIGNED_SCALARS, decode_unary, NEGATE},
    {"abs", GT_SIGNED_SCALARS, decode_unary, ABSOLUTE},
    {"mul", GT_INTEGER_SCALARS, decode_multiply, 0},
    {"mad", GT_INTEGER_SCALARS, decode_multiply, WITH_ADDEND},
    {"madc", GT_INTEGER_SCALARS, decode_multiply, WITH_ADDEND | WITH_CARRY},
    {"mul24", GT_TYPE(GT_U32) | GT_TYPE(GT_S32), decode_multiply24, 0},
    {"mad24", GT_TYPE(GT_U32) | GT_TYPE(GT_S32), decode_multiply24, WITH_ADDEND},
    {"sad", GT_INTEGER_SCALARS, decode_distance, 0},
    {"dp4a", GT_ANY_TYPE, decode_dot, 4},
    {"dp2a", GT_ANY_TYPE, decode_dot, 2},
    {0},
};
