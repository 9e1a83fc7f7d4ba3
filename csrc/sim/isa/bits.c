/* Logic, shifts, and the counting and moving of bits. */
#include "sim/isa/arithmetic.h"

#define BITWISE(name, ...)                                                                         \
    GT_MAP_ALIKE(name##32, uint32_t, __VA_ARGS__)                                                  \
    GT_MAP_ALIKE(name##64, uint64_t, __VA_ARGS__)                                                  \
    GT_COMPUTE(name##_flags) {                                                                     \
        GT_UNUSED gt_mask a = *(const gt_mask *)as, b = *(const gt_mask *)bs;                      \
        *(gt_mask *)result = __VA_ARGS__;                                                          \
    }
BITWISE(bit_and, (a & b))
BITWISE(bit_or, a | b)
BITWISE(bit_xor, a ^ b)
BITWISE(invert, ~a)
GT_MAP_ALIKE(is_zero32, uint32_t, a == 0)
GT_MAP_ALIKE(is_zero64, uint64_t, a == 0)

#define BY_WIDTH(name) [GT_FLAGS] = name##_flags, [GT_WORDS] = name##32, [GT_LONGS] = name##64

gt_value GT_ISA(logic)(gt_decoder *d, gt_logic logic, gt_width width, gt_value a, gt_value b) {
    static gt_compute *const computes[][3] = {
        {BY_WIDTH(bit_and)}, {BY_WIDTH(bit_or)}, {BY_WIDTH(bit_xor)}};
    static const gt_flow flows[] = {GT_FLOW_AND, GT_FLOW_OR, GT_FLOW_XOR};
    return gt_decode_step(d, (gt_step){computes[logic][width], width, a, b, .flow = flows[logic]});
}

gt_value GT_ISA(invert)(gt_decoder *d, gt_width width, gt_value a) {
    static gt_compute *const computes[] = {BY_WIDTH(invert)};
    return gt_decode_step(
        d, (gt_step){computes[width], width, a, .flow = GT_FLOW_XOR, .meaning = GT_MEANS_INVERT});
}

/* op d, a, b */
static void decode_logic(gt_decoder *d, gt_ptx_type type, int logic) {
    gt_value a = gt_decode_read(d, 1, type), b = gt_decode_read(d, 2, type);
    gt_decode_write(d, 0, type, GT_ISA(logic)(d, logic, gt_width_of(type), a, b));
}

static void decode_not(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_decode_write(d, 0, type, GT_ISA(invert)(d, gt_width_of(type), gt_decode_read(d, 1, type)));
}

static void decode_cnot(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    static gt_compute *const computes[] = {[GT_WORDS] = is_zero32, [GT_LONGS] = is_zero64};
    gt_width width = gt_width_of(type);
    gt_value a = gt_read_extended(d, 1, type);
    gt_decode_write(d, 0, type, gt_mix(d, computes[width], width, a, 0, 0, 0));
}

/* The function of `count` inputs that has this truth table. It is built from and, or and xor steps,
 * so that an unset bit that it masks off does not make the result unset. */
static gt_value from_truth_table(gt_decoder *d, unsigned table, const gt_value *inputs,
                                 unsigned count) {
    if (count == 0)
        return gt_decode_constant(d, GT_WORDS, table ? UINT32_MAX : 0);
    unsigned rows = 1u << (count - 1), always = (1u << rows) - 1;
    unsigned if_clear = table & always, if_set = table >> rows;
    gt_value x = inputs[0];
    if (if_clear == if_set)
        return from_truth_table(d, if_set, inputs + 1, count - 1);
    if (if_clear == 0 && if_set == always)
        return x;
    if (if_clear == 0)
        return GT_ISA(logic)(d, GT_AND, GT_WORDS, x,
                             from_truth_table(d, if_set, inputs + 1, count - 1));
    gt_value clear = from_truth_table(d, if_clear, inputs + 1, count - 1);
    if (if_set == always)
        return GT_ISA(logic)(d, GT_OR, GT_WORDS, x, clear);
    if (if_set == (if_clear ^ always))
        return GT_ISA(logic)(d, GT_XOR, GT_WORDS, x, clear);
    clear = GT_ISA(logic)(d, GT_AND, GT_WORDS, GT_ISA(invert)(d, GT_WORDS, x), clear);
    return GT_ISA(logic)(d, GT_OR, GT_WORDS, clear,
                         from_truth_table(d, if_set << rows, inputs, count));
}

/* lop3 d, a, b, c, table      lop3.{and,or} d|p, a, b, c, table, q */
static void decode_lop3(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    uint64_t table = 0;
    gt_decode_require(d, gt_decode_literal(d, 4, &table));
    gt_value inputs[3];
    for (unsigned i = 0; i < 3; i++)
        inputs[i] = gt_decode_read(d, 1 + i, GT_B32);
    gt_value value = from_truth_table(d, table & 0xff, inputs, 3);
    int logic = gt_decode_choice(d, "and or");
    if (logic < 0) {
        gt_decode_write(d, 0, GT_B32, value);
        return;
    }
    gt_value p = GT_ISA(is_nonzero)(d, value), q = gt_decode_read(d, 5, GT_PRED);
    gt_decode_write_item(d, 0, 0, GT_B32, value);
    gt_decode_write_item(d, 0, 1, GT_PRED, GT_ISA(logic)(d, logic, GT_FLAGS, p, q));
}

/* Shifts by the register `c`, which may exceed the width, or by the constant `detail`. */
#define SHIFTS(bits, Unsigned, Signed)                                                             \
    GT_MAP(left##bits, Unsigned, Unsigned, uint32_t, uint32_t,                                     \
           (a << ((Unsigned)c % (bits))) & -(Unsigned)(c < (bits)))                                \
    GT_MAP(right##bits, Unsigned, Unsigned, uint32_t, uint32_t,                                    \
           (a >> ((Unsigned)c % (bits))) & -(Unsigned)(c < (bits)))                                \
    GT_MAP(right_signed##bits, Signed, Signed, uint32_t, uint32_t,                                 \
           a >> (Signed)(c < (bits) ? c : (bits)-1))                                               \
    GT_MAP_ONE(left_fixed##bits, Unsigned, Unsigned, a << detail)                                  \
    GT_MAP_ONE(right_fixed##bits, Unsigned, Unsigned, a >> detail)                                 \
    GT_MAP_ONE(right_signed_fixed##bits, Signed, Signed, a >> detail)
SHIFTS(32, uint32_t, int32_t)
SHIFTS(64, uint64_t, int64_t)

enum { LEFT, RIGHT, RIGHT_SIGNED };

/* op d, a, count */
static void decode_shift(gt_decoder *d, gt_ptx_type type, int direction) {
    static gt_compute *const varying[][2] = {
        {left32, left64}, {right32, right64}, {right_signed32, right_signed64}};
    static gt_compute *const fixed[][2] = {{left_fixed32, left_fixed64},
                                           {right_fixed32, right_fixed64},
                                           {right_signed_fixed32, right_signed_fixed64}};
    if (direction == RIGHT && gt_is_signed(type))
        direction = RIGHT_SIGNED;
    gt_width width = gt_width_of(type);
    uint64_t count;
    bool is_fixed = gt_decode_literal(d, 2, &count) && count < gt_ptx_type_bits(type);
    gt_compute *compute = (is_fixed ? fixed : varying)[direction][width == GT_LONGS];
    gt_value a = gt_read_extended(d, 1, type), c = is_fixed ? 0 : gt_decode_read(d, 2, GT_U32);
    gt_step step = {compute,
                    width,
                    a,
                    0,
                    c,
                    is_fixed ? (uint32_t)count : 0,
                    GT_FLOW_MOVE,
                    is_fixed && direction == LEFT ? GT_MEANS_SHIFT : GT_MEANS_ANYTHING};
    gt_decode_write(d, 0, type, gt_decode_step(d, step));
}

/* A count from 0 to 32, under .clamp or .wrap. */
enum { WRAP, CLAMP };
static inline uint32_t limited(uint32_t count, uint32_t mode) {
    uint32_t kept = count & (mode == CLAMP ? UINT32_MAX : 31);
    return kept < 32 ? kept : 32;
}

static uint32_t decode_limit(gt_decoder *d) {
    return gt_decode_choice(d, "wrap clamp") == CLAMP ? CLAMP : WRAP;
}

/* For counts from 0 to 32. */
static inline uint32_t shifted_left(uint32_t a, uint32_t count) {
    return a << (count / 2) << (count - count / 2);
}
static inline uint32_t funnel(uint32_t low, uint32_t high, uint32_t right) {
    return low >> (right / 2) >> (right - right / 2) | shifted_left(high, 32 - right);
}
GT_MAP_ALIKE(funnel_left, uint32_t, funnel(a, b, 32 - limited(c, detail)))
GT_MAP_ALIKE(funnel_right, uint32_t, funnel(a, b, limited(c, detail)))

/* shf.{l,r}.{wrap,clamp} d, low, high, count */
static void decode_funnel(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    gt_compute *compute = gt_decode_choice(d, "l r") == LEFT ? funnel_left : funnel_right;
    gt_value low = gt_decode_read(d, 1, GT_B32), high = gt_decode_read(d, 2, GT_B32);
    gt_value count = gt_decode_read(d, 3, GT_U32);
    gt_decode_write(d, 0, GT_B32, gt_move(d, compute, GT_WORDS, low, high, count, decode_limit(d)));
}

/* The low `count` bits of a, extended by the highest of them. */
static inline uint32_t sign_extended(uint32_t a, uint32_t count) {
    uint32_t unused = (32 - count) % 32;
    return count ? (uint32_t)((int32_t)(a << unused) >> unused) : 0;
}
GT_MAP_ALIKE(extend_zero, uint32_t, a & ~shifted_left(UINT32_MAX, limited(c, detail)))
GT_MAP_ALIKE(extend_sign, uint32_t, sign_extended(a, limited(c, detail)))
GT_MAP_ALIKE(bit_mask, uint32_t,
             shifted_left(~shifted_left(UINT32_MAX, limited(b, detail)), limited(a, detail)))

/* szext.{wrap,clamp} d, a, count */
static void decode_extend(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_compute *compute = gt_is_signed(type) ? extend_sign : extend_zero;
    gt_value a = gt_decode_read(d, 1, GT_B32), count = gt_decode_read(d, 2, GT_U32);
    gt_decode_write(d, 0, GT_B32, gt_move(d, compute, GT_WORDS, a, 0, count, decode_limit(d)));
}

/* bmsk.{wrap,clamp} d, position, length */
static void decode_mask(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    gt_value position = gt_decode_read(d, 1, GT_U32), length = gt_decode_read(d, 2, GT_U32);
    gt_value mask = gt_mix(d, bit_mask, GT_WORDS, position, length, 0, decode_limit(d));
    gt_decode_write(d, 0, GT_B32, mask);
}

/* Fields at fixed places: `detail` is the number of bits above the field, plus 256 times the number
 * outside it. */
GT_MAP_ALIKE(field_unsigned, uint32_t, a << (detail & 0xff) >> (detail >> 8))
GT_MAP_ALIKE(field_signed, uint32_t, (int32_t)(a << (detail & 0xff)) >> (detail >> 8))
/* `detail` is the field's mask. */
GT_MAP_ALIKE(replace_field, uint32_t, (a & ~detail) | (b << __builtin_ctz(detail) & detail))
GT_MAP_ALIKE(join_fields, uint32_t, (a & ~(UINT32_MAX << detail)) | b << detail)
GT_MAP_ONE(narrow, uint32_t, uint64_t, a)

gt_value GT_ISA(field)(gt_decoder *d, gt_value word, unsigned index, unsigned bits,
                       bool is_signed) {
    if (bits == 32)
        return word;
    uint32_t place = (32 - (index + 1) * bits) | (32 - bits) << 8;
    return gt_move(d, is_signed ? field_signed : field_unsigned, GT_WORDS, word, 0, 0, place);
}

gt_value GT_ISA(with_field)(gt_decoder *d, gt_value word, unsigned index, unsigned bits,
                            gt_value field) {
    uint32_t mask = UINT32_MAX >> (32 - bits) << (index * bits);
    return gt_move(d, replace_field, GT_WORDS, word, field, 0, mask);
}

gt_value GT_ISA(join)(gt_decoder *d, gt_value low, gt_value high, unsigned bits) {
    return gt_move(d, join_fields, GT_WORDS, low, high, 0, bits);
}

gt_value GT_ISA(low_word)(gt_decoder *d, gt_value longs) {
    return gt_move(d, narrow, GT_WORDS, longs, 0, 0, 0);
}

/* Fields at varying places: `c` is the position plus 65536 times the length. */
GT_MAP_ALIKE(place_field, uint32_t, (a & 0xff) | (b & 0xff) << 16)

#define FIELDS(bits, Unsigned, Signed)                                                             \
    static inline Unsigned ones##bits(Unsigned count) {                                            \
        return ~(~(Unsigned)0 << count % (bits)) | -(Unsigned)(count >= (bits));                   \
    }                                                                                              \
    static inline Unsigned extracted##bits(Unsigned a, Unsigned position, Unsigned length) {       \
        return a >> position % (bits)&ones##bits(length) & -(Unsigned)(position < (bits));         \
    }                                                                                              \
    static inline Unsigned extracted_signed##bits(Signed a, Unsigned position, Unsigned length) {  \
        Unsigned from = (Unsigned)(a >> (position < (bits) ? position : (bits)-1));                \
        Unsigned unused = ((bits) - (length < (bits) ? length : (bits))) % (bits);                 \
        return length ? (Unsigned)((Signed)(from << unused) >> unused) : 0;                        \
    }                                                                                              \
    static inline Unsigned inserted##bits(Unsigned a, Unsigned b, Unsigned position,               \
                                          Unsigned length) {                                       \
        Unsigned mask = ones##bits(position + length) & ~ones##bits(position);                     \
        return (a << position % (bits)&mask) | (b & ~mask);                                        \
    }                                                                                              \
    GT_MAP(extract##bits, Unsigned, Unsigned, uint32_t, uint32_t,                                  \
           extracted##bits(a, c & 0xffff, c >> 16))                                                \
    GT_MAP(extract_signed##bits, Unsigned, Signed, uint32_t, uint32_t,                             \
           extracted_signed##bits(a, c & 0xffff, c >> 16))                                         \
    GT_MAP(insert##bits, Unsigned, Unsigned, Unsigned, uint32_t,                                   \
           inserted##bits(a, b, c & 0xffff, c >> 16))
FIELDS(32, uint32_t, int32_t)
FIELDS(64, uint64_t, int64_t)

/* bfe d, a, position, length      bfi d, a, b, position, length */
static void decode_field(gt_decoder *d, gt_ptx_type type, int inserts) {
    static gt_compute *const computes[][2] = {
        {extract32, extract64}, {extract_signed32, extract_signed64}, {insert32, insert64}};
    gt_decode_require(d, gt_ptx_type_bits(type) >= 32);
    gt_width width = gt_width_of(type);
    gt_value a = gt_decode_read(d, 1, type), b = inserts ? gt_decode_read(d, 2, type) : 0;
    gt_value position = gt_decode_read(d, 2 + inserts, GT_U32);
    gt_value length = gt_decode_read(d, 3 + inserts, GT_U32);
    gt_value place = gt_move(d, place_field, GT_WORDS, position, length, 0, 0);
    gt_compute *compute = computes[inserts ? 2 : gt_is_signed(type)][width == GT_LONGS];
    gt_decode_write(d, 0, type, gt_move(d, compute, width, a, b, place, 0));
}

/* A selector's low three bits choose a byte of b:a, and its fourth asks for that byte's sign. */
static inline uint32_t chosen_byte(uint32_t a, uint32_t b, uint32_t selector) {
    uint32_t on_top = (selector & 4 ? b : a) << (24 - 8 * (selector & 3));
    return (selector & 8 ? (uint32_t)((int32_t)on_top >> 31) : on_top) >> 24;
}
GT_MAP_ALIKE(permute, uint32_t,
             chosen_byte(a, b, c) | chosen_byte(a, b, c >> 4) << 8 |
                 chosen_byte(a, b, c >> 8) << 16 | chosen_byte(a, b, c >> 12) << 24)

#define PERMUTE_MODES "f4e b4e rc8 ecl ecr rc16"
static const uint16_t mode_selectors[][4] = {
    {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
    {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
    {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
};
GT_MAP_ALIKE(look_up_selectors, uint32_t, mode_selectors[detail][a & 3])

/* prmt{.mode} d, a, b, selectors */
static void decode_permute(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    gt_value a = gt_decode_read(d, 1, GT_B32), b = gt_decode_read(d, 2, GT_B32);
    gt_value selectors = gt_decode_read(d, 3, GT_B32);
    int mode = gt_decode_choice(d, PERMUTE_MODES);
    if (mode >= 0)
        selectors = gt_mix(d, look_up_selectors, GT_WORDS, selectors, 0, 0, mode);
    gt_decode_write(d, 0, GT_B32, gt_move(d, permute, GT_WORDS, a, b, selectors, 0));
}

static inline uint64_t reversed(uint64_t a) {
    a = (a & 0x5555555555555555) << 1 | (a >> 1 & 0x5555555555555555);
    a = (a & 0x3333333333333333) << 2 | (a >> 2 & 0x3333333333333333);
    a = (a & 0x0f0f0f0f0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(a);
}
GT_MAP_ALIKE(reverse32, uint32_t, reversed(a) >> 32)
GT_MAP_ALIKE(reverse64, uint64_t, reversed(a))

static void decode_reverse(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_compute *compute = type == GT_B64 ? reverse64 : reverse32;
    gt_value a = gt_decode_read(d, 1, type);
    gt_decode_write(d, 0, type, gt_move(d, compute, gt_width_of(type), a, 0, 0, 0));
}

enum { SIGNED = 1, SHIFT_AMOUNT = 2 };

/* The highest bit that is set, or in a negative number clear. */
static inline uint32_t highest(uint64_t a, unsigned bits, uint32_t flags) {
    a <<= 64 - bits;
    if (flags & SIGNED && a >> 63)
        a ^= UINT64_MAX << (64 - bits);
    if (a == 0)
        return UINT32_MAX;
    unsigned above = (unsigned)__builtin_clzll(a);
    return flags & SHIFT_AMOUNT ? above : bits - 1 - above;
}
GT_MAP_ONE(population32, uint32_t, uint32_t, __builtin_popcount(a))
GT_MAP_ONE(population64, uint32_t, uint64_t, __builtin_popcountll(a))
GT_MAP_ONE(leading_zeros32, uint32_t, uint32_t, a ? __builtin_clz(a) : 32)
GT_MAP_ONE(leading_zeros64, uint32_t, uint64_t, a ? __builtin_clzll(a) : 64)
GT_MAP_ONE(highest32, uint32_t, uint32_t, highest(a, 32, detail))
GT_MAP_ONE(highest64, uint32_t, uint64_t, highest(a, 64, detail))

enum { POPULATION, LEADING_ZEROS, HIGHEST };

/* op d, a */
static void decode_count(gt_decoder *d, gt_ptx_type type, int variant) {
    static gt_compute *const computes[][2] = {
        {population32, population64}, {leading_zeros32, leading_zeros64}, {highest32, highest64}};
    gt_decode_require(d, gt_ptx_type_bits(type) >= 32);
    uint32_t flags = gt_is_signed(type) ? SIGNED : 0;
    if (variant == HIGHEST && gt_decode_has(d, "shiftamt"))
        flags |= SHIFT_AMOUNT;
    gt_compute *compute = computes[variant][gt_width_of(type) == GT_LONGS];
    gt_value a = gt_decode_read(d, 1, type);
    gt_decode_write(d, 0, GT_U32, gt_mix(d, compute, GT_WORDS, a, 0, 0, flags));
}

static uint32_t nth_set_bit(uint32_t mask, uint32_t base, int32_t offset) {
    if (offset == 0)
        return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    int direction = offset > 0 ? 1 : -1;
    for (uint32_t bit = base; bit < 32; bit += direction)
        if (mask >> bit & 1 && (offset -= direction) == 0)
            return bit;
    return UINT32_MAX;
}
GT_MAP_ACTIVE(find_nth, uint32_t, uint32_t, uint32_t, int32_t, nth_set_bit(a, b, c))

/* fns d, mask, base, offset */
static void decode_find_nth(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    gt_value mask = gt_decode_read(d, 1, GT_B32), base = gt_decode_read(d, 2, GT_U32);
    gt_value offset = gt_decode_read(d, 3, GT_S32);
    gt_decode_write(d, 0, GT_B32, gt_mix(d, find_nth, GT_WORDS, mask, base, offset, 0));
}

const gt_opcode GT_ISA(bits)[] = {
    {"and", GT_ANY_TYPE, decode_logic, GT_AND},
    {"or", GT_ANY_TYPE, decode_logic, GT_OR},
    {"xor", GT_ANY_TYPE, decode_logic, GT_XOR},
    {"not", GT_ANY_TYPE, decode_not, 0},
    {"cnot", GT_ANY_TYPE, decode_cnot, 0},
    {"lop3", GT_TYPE(GT_B32), decode_lop3, 0},
    {"shl", ~GT_TYPE(GT_PRED), decode_shift, LEFT},
    {"shr", ~GT_TYPE(GT_PRED), decode_shift, RIGHT},
    {"shf", GT_TYPE(GT_B32), decode_funnel, 0},
    {"szext", GT_ANY_TYPE, decode_extend, 0},
    {"bmsk", GT_TYPE(GT_B32), decode_mask, 0},
    {"bfe", GT_ANY_TYPE, decode_field, false},
    {"bfi", GT_ANY_TYPE, decode_field, true},
    {"prmt", GT_TYPE(GT_B32), decode_permute, 0},
    {"brev", GT_TYPE(GT_B32) | GT_TYPE(GT_B64), decode_reverse, 0},
    {"popc", GT_ANY_TYPE, decode_count, POPULATION},
    {"clz", GT_ANY_TYPE, decode_count, LEADING_ZEROS},
    {"bfind", GT_ANY_TYPE, decode_count, HIGHEST},
    {"fns", GT_TYPE(GT_B32), decode_find_nth, 0},
    {0},
};
