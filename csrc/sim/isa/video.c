/* The video instructions. They pick bytes, halves or whole words from their operands, and compute
 * with them in 64 bits.
 *
 * ptxas emulates the scalar ones, and for some forms its code contradicts the PTX manual, in
 * various ways. Neither answer would be right, so those forms are refused. */
#include "sim/isa/arithmetic.h"

/* The first three are in the order of "add min max". */
typedef enum {
    ADD,
    MINIMUM,
    MAXIMUM,
    SUBTRACT,
    DISTANCE,
    AVERAGE,
    COMPARE,
    SHIFT_LEFT,
    SHIFT_RIGHT,
} operation;

GT_MAP_ALIKE(add, uint64_t, a + b)
GT_MAP_ALIKE(minimum, int64_t, a < b ? a : b)
GT_MAP_ALIKE(maximum, int64_t, a > b ? a : b)
GT_MAP_ALIKE(subtract, uint64_t, a - b)
GT_MAP_ALIKE(distance, uint64_t, (int64_t)a < (int64_t)b ? b - a : a - b)
GT_MAP_ALIKE(average, uint64_t, (int64_t)(a + b + ((int64_t)(a + b) >= 0)) >> 1)
/* Bits 0, 1 and 2 of `detail` are the results for less, equal and greater. */
GT_MAP_ALIKE(compare, int64_t, detail >> ((a >= b) + (a > b)) & 1)

enum { WRAP, CLAMP };
static inline unsigned limited(uint64_t count, uint32_t mode) {
    return mode == WRAP ? count % 32 : count < 32 ? (unsigned)count : 32;
}
/* An intermediate result has 34 bits. */
GT_MAP_ALIKE(shift_left, uint64_t, (int64_t)(a << limited(b, detail) << 30) >> 30)
GT_MAP_ALIKE(shift_right, int64_t, a >> limited((uint64_t)b, detail))

static gt_value apply(gt_decoder *d, operation op, gt_value a, gt_value b, uint32_t detail) {
    static gt_compute *const computes[] = {add,     minimum, maximum,    subtract,   distance,
                                           average, compare, shift_left, shift_right};
    return gt_mix(d, computes[op], GT_LONGS, a, b, 0, detail);
}

typedef struct {
    operation op;
    uint32_t detail;
    bool signed_result, signed_a, signed_b, sat;
} modifiers;

static modifiers decode_modifiers(gt_decoder *d, operation op) {
    static const uint32_t outcomes[] = {2, 5, 1, 3, 4, 6};
    modifiers f = {.op = op, .sat = gt_decode_has(d, "sat")};
    unsigned type = 0;
    if (op != COMPARE)
        f.signed_result = gt_is_signed(gt_decode_type(d, type++));
    f.signed_a = gt_is_signed(gt_decode_type(d, type++));
    f.signed_b = gt_is_signed(gt_decode_type(d, type));
    if (op == COMPARE)
        f.detail = outcomes[gt_decode_one_of(d, "eq ne lt le gt ge")];
    else if (op == SHIFT_LEFT || op == SHIFT_RIGHT)
        f.detail = gt_decode_choice(d, "wrap clamp") == CLAMP ? CLAMP : WRAP;
    return f;
}

typedef struct {
    unsigned index, bits;
} part;

static gt_value pick(gt_decoder *d, gt_value word, part p, bool is_signed) {
    gt_value field = GT_ISA(field)(d, word, p.index, p.bits, is_signed);
    return gt_decode_extend(d, field, is_signed ? GT_S32 : GT_U32, GT_LONGS);
}

/* The main operation. With .sat, its result is clamped to `bits`. */
static gt_value operate(gt_decoder *d, const modifiers *f, gt_value a, gt_value b, unsigned bits) {
    static const gt_ptx_type types[][3] = {{GT_U8, GT_U16, GT_U32}, {GT_S8, GT_S16, GT_S32}};
    gt_value value = apply(d, f->op, a, b, f->detail);
    return f->sat ? GT_ISA(clamp)(d, value, GT_S64, types[f->signed_result][bits / 16]) : value;
}

/* The "b0" of "%r1.b0", or "". */
static const char *selector_of(gt_decoder *d, unsigned operand) {
    const gt_ptx_operand *found = gt_decode_operand(d, operand);
    return found->kind == GT_OPERAND_REGISTER && found->selector ? found->selector : "";
}

/* ".b0" to ".b3", ".h0", ".h1", or the whole word. */
static part decode_part(gt_decoder *d, unsigned operand) {
    const char *selector = selector_of(d, operand);
    if (!*selector)
        return (part){0, 32};
    part p = {(unsigned)(selector[1] - '0'), selector[0] == 'b' ? 8 : 16};
    bool exists = strchr("bh", selector[0]) && p.index < 32 / p.bits && !selector[2];
    return gt_decode_require(d, exists) ? p : (part){0, 32};
}

static gt_value read_part(gt_decoder *d, unsigned operand, bool is_signed) {
    part p = decode_part(d, operand);
    return pick(d, gt_decode_read(d, operand, GT_B32), p, is_signed);
}

static bool follows_manual(const modifiers *f, part to, int second) {
    if (to.bits < 32 && (f->sat || (to.bits == 16 && to.index == 1)))
        return false;
    bool may_exceed_word = f->op == ADD || (f->op == SUBTRACT && f->signed_b && !f->signed_a) ||
                           (f->op == DISTANCE && f->signed_a != f->signed_b);
    if (may_exceed_word && f->sat && !f->signed_result)
        return false;
    if (second != MINIMUM && second != MAXIMUM)
        return true;
    bool one_type = f->signed_a == f->signed_result && f->signed_b == f->signed_result;
    return one_type && !f->sat && (f->op == MINIMUM || f->op == MAXIMUM);
}

/* op{.sat}{.add,.min,.max} d{.part}, a{.part}, b{.part}{, c} */
static void decode_scalar(gt_decoder *d, GT_UNUSED gt_ptx_type type, int op) {
    modifiers f = decode_modifiers(d, op);
    part to = decode_part(d, 0);
    gt_value a = read_part(d, 1, f.signed_a), b = read_part(d, 2, f.signed_b);
    gt_value value = operate(d, &f, a, b, to.bits);
    int second = gt_decode_choice(d, "add min max");
    gt_decode_require(d, follows_manual(&f, to, second));
    if (second >= 0)
        value = apply(d, second, value, read_part(d, 3, f.signed_result), 0);
    value = GT_ISA(low_word)(d, value);
    if (to.bits < 32)
        value = GT_ISA(with_field)(d, gt_decode_read(d, 3, GT_B32), to.index, to.bits, value);
    gt_decode_write(d, 0, GT_B32, value);
}

/* Flags in `detail`, above the right shift. */
enum { SHIFT = 15, NEGATE_PRODUCT = 16, NEGATE_C = 32, PLUS_ONE = 64, SIGNED = 128, SAT = 256 };

static uint32_t multiplied_and_added(int64_t a, int64_t b, uint32_t c, uint32_t how) {
    __int128 total = (__int128)a * b;
    if (how & NEGATE_PRODUCT)
        total = -total;
    if (how & NEGATE_C)
        c = ~c;
    total += how & SIGNED ? (int64_t)(int32_t)c : (int64_t)c;
    total = (total + ((how & (NEGATE_C | PLUS_ONE)) != 0)) >> (how & SHIFT);
    int64_t least = how & SIGNED ? INT32_MIN : 0, largest = least + UINT32_MAX;
    if (how & SAT)
        total = total < least ? least : total > largest ? largest : total;
    return (uint32_t)total;
}
GT_MAP_ACTIVE(multiply_add, uint32_t, int64_t, int64_t, uint32_t,
              multiplied_and_added(a, b, c, detail))

/* vmad{.po}{.sat}{.shr7,.shr15} d, {-}a{.part}, {-}b{.part}, {-}c */
static void decode_multiply_add(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    modifiers f = decode_modifiers(d, ADD);
    int scale = gt_decode_choice(d, "shr7 shr15");
    uint32_t how = scale < 0 ? 0 : scale == 0 ? 7 : 15;
    if (gt_decode_operand(d, 1)->is_negated != gt_decode_operand(d, 2)->is_negated)
        how |= NEGATE_PRODUCT | SIGNED;
    if (gt_decode_operand(d, 3)->is_negated)
        how |= NEGATE_C | SIGNED;
    how |= (gt_decode_has(d, "po") ? PLUS_ONE : 0) | (f.signed_a || f.signed_b ? SIGNED : 0) |
           (f.sat ? SAT : 0);
    gt_value a = read_part(d, 1, f.signed_a), b = read_part(d, 2, f.signed_b);
    /* ptxas treats every whole word as signed, c included, which changes the bits above the low 32.
     */
    bool unsigned_word = !(how & SIGNED) || (!f.signed_a && decode_part(d, 1).bits == 32) ||
                         (!f.signed_b && decode_part(d, 2).bits == 32);
    gt_decode_require(d, !(unsigned_word && how & (SHIFT | SAT)));
    gt_value c = gt_decode_read(d, 3, GT_B32);
    gt_decode_write(d, 0, GT_B32, gt_mix(d, multiply_add, GT_WORDS, a, b, c, how));
}

/* The digits of a selector such as ".b3210", or `usual` if there is none. Each is under `limit`. */
static const char *decode_digits(gt_decoder *d, unsigned operand, const char *usual,
                                 unsigned limit) {
    const char *selector = selector_of(d, operand);
    if (!*selector)
        return usual;
    const char *digits = selector + 1;
    bool fits = operand == 0 || strlen(digits) == strlen(usual);
    for (const char *digit = digits; *digit; digit++)
        fits = fits && (unsigned)(*digit - '0') < limit;
    return gt_decode_require(d, fits) ? digits : usual;
}

/* A row's variant is its operation, plus one of these. */
enum { OPERATION = 0xff, TWO = 0x200, FOUR = 0x400 };

/* op{.sat}{.add} d{.mask}, a{.parts}, b{.parts}, c. The parts are numbered through a and then b. */
static void decode_simd(gt_decoder *d, GT_UNUSED gt_ptx_type type, int variant) {
    modifiers f = decode_modifiers(d, variant & OPERATION);
    unsigned count = variant & FOUR ? 4 : 2, bits = 32 / count;
    const char *of_a = count == 4 ? "3210" : "10", *of_b = count == 4 ? "7654" : "32";
    const char *mask = decode_digits(d, 0, of_a, count);
    of_a = decode_digits(d, 1, of_a, 2 * count);
    of_b = decode_digits(d, 2, of_b, 2 * count);
    gt_value words[2];
    for (unsigned i = 0; i < 2; i++)
        words[i] = gt_decode_read(d, 1 + i, GT_B32);
    bool accumulates = gt_decode_has(d, "add");
    gt_value total = gt_decode_read(d, 3, GT_B32);
    if (accumulates)
        total = gt_decode_extend(d, total, GT_U32, GT_LONGS);

    for (; *mask; mask++) {
        unsigned index = (unsigned)(*mask - '0');
        unsigned i = (unsigned)(of_a[count - 1 - index] - '0');
        unsigned j = (unsigned)(of_b[count - 1 - index] - '0');
        gt_value a = pick(d, words[i >= count], (part){i % count, bits}, f.signed_a);
        gt_value b = pick(d, words[j >= count], (part){j % count, bits}, f.signed_b);
        gt_value value = operate(d, &f, a, b, bits);
        total = accumulates ? apply(d, ADD, total, value, 0)
                            : GT_ISA(with_field)(d, total, index, bits, GT_ISA(low_word)(d, value));
    }
    gt_decode_write(d, 0, GT_B32, accumulates ? GT_ISA(low_word)(d, total) : total);
}

const gt_opcode GT_ISA(video)[] = {
    {"vadd", GT_ANY_TYPE, decode_scalar, ADD},
    {"vsub", GT_ANY_TYPE, decode_scalar, SUBTRACT},
    {"vabsdiff", GT_ANY_TYPE, decode_scalar, DISTANCE},
    {"vmin", GT_ANY_TYPE, decode_scalar, MINIMUM},
    {"vmax", GT_ANY_TYPE, decode_scalar, MAXIMUM},
    {"vshl", GT_ANY_TYPE, decode_scalar, SHIFT_LEFT},
    {"vshr", GT_ANY_TYPE, decode_scalar, SHIFT_RIGHT},
    {"vset", GT_ANY_TYPE, decode_scalar, COMPARE},
    {"vmad", GT_ANY_TYPE, decode_multiply_add, 0},
    {"vadd2", GT_ANY_TYPE, decode_simd, ADD | TWO},
    {"vsub2", GT_ANY_TYPE, decode_simd, SUBTRACT | TWO},
    {"vavrg2", GT_ANY_TYPE, decode_simd, AVERAGE | TWO},
    {"vabsdiff2", GT_ANY_TYPE, decode_simd, DISTANCE | TWO},
    {"vmin2", GT_ANY_TYPE, decode_simd, MINIMUM | TWO},
    {"vmax2", GT_ANY_TYPE, decode_simd, MAXIMUM | TWO},
    {"vset2", GT_ANY_TYPE, decode_simd, COMPARE | TWO},
    {"vadd4", GT_ANY_TYPE, decode_simd, ADD | FOUR},
    {"vsub4", GT_ANY_TYPE, decode_simd, SUBTRACT | FOUR},
    {"vavrg4", GT_ANY_TYPE, decode_simd, AVERAGE | FOUR},
    {"vabsdiff4", GT_ANY_TYPE, decode_simd, DISTANCE | FOUR},
    {"vmin4", GT_ANY_TYPE, decode_simd, MINIMUM | FOUR},
    {"vmax4", GT_ANY_TYPE, decode_simd, MAXIMUM | FOUR},
    {"vset4", GT_ANY_TYPE, decode_simd, COMPARE | FOUR},
    {0},
};
