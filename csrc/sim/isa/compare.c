/* Comparisons, and selection by their results. */
#include "sim/isa/float_helpers.h"

/* A test that is inverted if `detail` is all ones. */
#define INVERTIBLE(name, Type, ...)                                                                \
    GT_TEST(name##_uninverted, Type, __VA_ARGS__)                                                  \
    GT_COMPUTE(name) {                                                                             \
        name##_uninverted(result, as, bs, cs, 0, active);                                          \
        *(gt_mask *)result ^= detail;                                                              \
    }
INVERTIBLE(equal32, uint32_t, a == b)
INVERTIBLE(equal64, uint64_t, a == b)
INVERTIBLE(less_u32, uint32_t, a < b)
INVERTIBLE(less_s32, int32_t, a < b)
INVERTIBLE(less_u64, uint64_t, a < b)
INVERTIBLE(less_s64, int64_t, a < b)

#define FLOAT_TESTS(suffix, Type)                                                                  \
    INVERTIBLE(equal_##suffix, Type, a == b)                                                       \
    INVERTIBLE(less_##suffix, Type, a < b)                                                         \
    INVERTIBLE(at_most_##suffix, Type, a <= b)                                                     \
    INVERTIBLE(less_or_greater_##suffix, Type, (a < b) | (a > b))                                  \
    INVERTIBLE(unordered_##suffix, Type, isunordered(a, b))
FLOAT_TESTS(f32, float)
FLOAT_TESTS(f64, double)

typedef enum { EQUAL, LESS, AT_MOST, LESS_OR_GREATER, UNORDERED } test;

typedef struct {
    test test;
    bool swapped, inverted;
} relation;

#define RELATIONS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan"
static const relation relations[] = {
    {EQUAL, false, false},
    {LESS_OR_GREATER, false, false},
    {LESS, false, false},
    {AT_MOST, false, false},
    {LESS, true, false},
    {AT_MOST, true, false},
    {LESS, false, false},
    {AT_MOST, false, false},
    {LESS, true, false},
    {AT_MOST, true, false},
    {LESS_OR_GREATER, false, true},
    {EQUAL, false, true},
    {AT_MOST, true, true},
    {LESS, true, true},
    {AT_MOST, false, true},
    {LESS, false, true},
    {UNORDERED, false, true},
    {UNORDERED, false, false},
};

/* `a` and `b` must be extended to the register's width. */
static gt_value compare(gt_decoder *d, relation r, gt_ptx_type type, gt_value a, gt_value b) {
    static gt_compute *const computes[][6] = {
        [EQUAL] = {equal_f32, equal_f64, equal32, equal64, equal32, equal64},
        [LESS] = {less_f32, less_f64, less_u32, less_u64, less_s32, less_s64},
        [AT_MOST] = {at_most_f32, at_most_f64},
        [LESS_OR_GREATER] = {less_or_greater_f32, less_or_greater_f64},
        [UNORDERED] = {unordered_f32, unordered_f64},
    };
    if (!gt_is_float(type) && r.test == AT_MOST)
        r = (relation){LESS, !r.swapped, !r.inverted};
    if (!gt_is_float(type) && r.test == LESS_OR_GREATER)
        r = (relation){EQUAL, false, !r.inverted};
    unsigned class = gt_is_float(type) ? 0 : gt_is_signed(type) ? 2 : 1;
    gt_compute *compute = computes[r.test][2 * class + (gt_width_of(type) == GT_LONGS)];
    return gt_mix(d, compute, GT_FLAGS, r.swapped ? b : a, r.swapped ? a : b, 0,
                  r.inverted ? GT_ALL_LANES : 0);
}

gt_value GT_ISA(is_nonzero)(gt_decoder *d, gt_value word) {
    relation differs = {LESS_OR_GREATER, false, false};
    return compare(d, differs, GT_B32, word, gt_decode_constant(d, GT_WORDS, 0));
}

/* Compares operands 1 and 2. A pair gives two results, and any other type one. */
static void compare_operands(gt_decoder *d, gt_ptx_type type, gt_value results[2]) {
    int choice = gt_decode_choice(d, RELATIONS);
    if (choice < 0 || type == GT_PRED) {
        gt_decode_refuse(d);
        choice = 0;
    }
    relation r = relations[choice];
    bool ftz = gt_decode_has(d, "ftz");
    gt_value a = gt_decode_read(d, 1, type), b = gt_decode_read(d, 2, type);
    if (gt_is_half(type)) {
        for (unsigned part = 0; part <= gt_is_pair(type); part++) {
            gt_value x = GT_ISA(widen)(d, a, type, part, ftz);
            results[part] = compare(d, r, GT_F32, x, GT_ISA(widen)(d, b, type, part, ftz));
        }
        return;
    }
    if (ftz && type == GT_F32) {
        a = GT_ISA(flush)(d, a, type);
        b = GT_ISA(flush)(d, b, type);
    }
    a = gt_extend_narrow(d, a, type);
    results[0] = compare(d, r, type, a, gt_extend_narrow(d, b, type));
}

/* Applies .and, .or or .xor with operand 3. */
static void combine(gt_decoder *d, gt_value *results, unsigned count) {
    int logic = gt_decode_choice(d, "and or xor");
    if (logic < 0)
        return;
    gt_value c = gt_decode_read(d, 3, GT_PRED);
    for (unsigned i = 0; i < count; i++)
        results[i] = GT_ISA(logic)(d, logic, GT_FLAGS, results[i], c);
}

/* setp.relation{.logic}{.ftz} p{|q}, a, b{, c} */
static bool decode_setp(gt_decoder *d, GT_UNUSED int variant) {
    gt_ptx_type type = gt_decode_type(d, 0);
    unsigned count = gt_decode_item_count(d, 0) == 2 ? 2 : 1;
    gt_value results[2] = {0};
    compare_operands(d, type, results);
    if (count == 2 && !gt_is_pair(type))
        results[1] = GT_ISA(invert)(d, GT_FLAGS, results[0]);
    combine(d, results, count);
    if (count == 1)
        gt_decode_write(d, 0, GT_PRED, results[0]);
    else
        for (unsigned i = 0; i < count; i++)
            gt_decode_write_item(d, 0, i, GT_PRED, results[i]);
    return true;
}

#define SELECT(name, Type)                                                                         \
    GT_COMPUTE(name) {                                                                             \
        gt_mask chosen = *(const gt_mask *)cs;                                                     \
        GT_EACH_LANE (lane) {                                                                      \
            Type a = ((const Type *)as)[lane], b = ((const Type *)bs)[lane];                       \
            Type mask = (Type)(int32_t)gt_lanes_spread(chosen, lane);                              \
            ((Type *)result)[lane] = (a & mask) | (b & ~mask);                                     \
        }                                                                                          \
    }
SELECT(select32, uint32_t)
SELECT(select64, uint64_t)

static gt_value choose(gt_decoder *d, gt_width width, gt_value condition, gt_value a, gt_value b) {
    static gt_compute *const computes[] = {[GT_WORDS] = select32, [GT_LONGS] = select64};
    return gt_move(d, computes[width], width, a, b, condition, 0);
}

/* What `set` writes for true: 1.0, or all ones. */
static uint32_t truth(gt_ptx_type type) {
    switch (gt_part_type(type)) {
    case GT_F16:
        return 0x3c00;
    case GT_BF16:
        return 0x3f80;
    case GT_F32:
        return gt_float_bits(1);
    default:
        return UINT32_MAX;
    }
}

/* set.relation{.logic}{.ftz}.dtype.stype d, a, b{, c} */
static bool decode_set(gt_decoder *d, GT_UNUSED int variant) {
    gt_ptx_type to = gt_decode_type(d, 0), from = gt_decode_type(d, 1);
    unsigned count = gt_is_pair(from) ? 2 : 1;
    gt_value results[2] = {0};
    compare_operands(d, from, results);
    combine(d, results, count);
    gt_value yes = gt_decode_constant(d, GT_WORDS, truth(to));
    gt_value no = gt_decode_constant(d, GT_WORDS, 0);
    gt_value value = choose(d, GT_WORDS, results[0], yes, no);
    if (count == 2)
        value = GT_ISA(join)(d, value, choose(d, GT_WORDS, results[1], yes, no), 16);
    if (gt_width_of(to) != GT_WORDS)
        gt_decode_refuse(d);
    gt_decode_write(d, 0, to, value);
    return true;
}

static void select_operands(gt_decoder *d, gt_value condition) {
    gt_ptx_type type = gt_decode_type(d, 0);
    gt_value a = gt_decode_read(d, 1, type), b = gt_decode_read(d, 2, type);
    gt_decode_write(d, 0, type, choose(d, gt_width_of(type), condition, a, b));
}

/* selp d, a, b, p */
static bool decode_selp(gt_decoder *d, GT_UNUSED int variant) {
    select_operands(d, gt_decode_read(d, 3, GT_PRED));
    return true;
}

/* slct{.ftz}.dtype.{s32,f32} d, a, b, c */
static bool decode_slct(gt_decoder *d, GT_UNUSED int variant) {
    gt_ptx_type type = gt_decode_type(d, 1);
    if (type != GT_S32 && type != GT_F32)
        return false;
    gt_value c = gt_decode_read(d, 3, type), zero = gt_decode_constant(d, GT_WORDS, 0);
    if (type == GT_F32 && gt_decode_has(d, "ftz"))
        c = GT_ISA(flush)(d, c, type);
    select_operands(d, compare(d, (relation){AT_MOST, false, false}, type, zero, c));
    return true;
}

/* Whether the class of `a` is among the flags in `detail`. Zero counts as normal. */
enum { SUBNORMAL = 1, NORMAL = 2, INFINITE = 4, NOT_A_NUMBER = 8 };
static inline uint32_t class_of(uint64_t magnitude, uint64_t infinity) {
    if (magnitude >= infinity)
        return magnitude == infinity ? INFINITE : NOT_A_NUMBER;
    return magnitude && !(magnitude & infinity) ? SUBNORMAL : NORMAL;
}
GT_TEST(is_in_class32, uint32_t, class_of(a & ~GT_SIGN32, GT_INFINITY32) & detail)
GT_TEST(is_in_class64, uint64_t, class_of(a & ~GT_SIGN64, GT_INFINITY64) & detail)

/* testp.property p, a */
static bool decode_testp(gt_decoder *d, GT_UNUSED int variant) {
    static const uint32_t classes[] = {SUBNORMAL | NORMAL, INFINITE, SUBNORMAL | NORMAL | INFINITE,
                                       NOT_A_NUMBER,       NORMAL,   SUBNORMAL};
    gt_ptx_type type = gt_decode_type(d, 0);
    int property = gt_decode_choice(d, "finite infinite number notanumber normal subnormal");
    if (property < 0 || (type != GT_F32 && type != GT_F64))
        return false;
    gt_compute *compute = type == GT_F64 ? is_in_class64 : is_in_class32;
    gt_value a = gt_decode_read(d, 1, type);
    gt_decode_write(d, 0, GT_PRED, gt_mix(d, compute, GT_FLAGS, a, 0, 0, classes[property]));
    return true;
}

const gt_opcode GT_ISA(compare)[] = {
    {"setp", decode_setp, 0}, {"set", decode_set, 0},     {"selp", decode_selp, 0},
    {"slct", decode_slct, 0}, {"testp", decode_testp, 0}, {0},
};
