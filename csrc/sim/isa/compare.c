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

/* All three lists are in the order of the enum. "geu" is the inverse of "lt", and so on. */
#define RELATIONS "lt le gt ge eq ne nan"
#define INVERSES "geu gtu leu ltu neu equ num"
#define UNSIGNED_RELATIONS "lo ls hi hs"
typedef enum { LESS, AT_MOST, GREATER, AT_LEAST, EQUAL, LESS_OR_GREATER, UNORDERED } relation;
enum { RELATION_COUNT = UNORDERED + 1 };

/* `a` and `b` must be extended to the register's width. */
static gt_value compare(gt_decoder *d, relation r, bool inverted, gt_ptx_type type, gt_value a,
                        gt_value b) {
    static gt_compute *const computes[][6] = {
        [LESS] = {less_f32, less_f64, less_u32, less_u64, less_s32, less_s64},
        [AT_MOST] = {at_most_f32, at_most_f64},
        [EQUAL] = {equal_f32, equal_f64, equal32, equal64, equal32, equal64},
        [LESS_OR_GREATER] = {less_or_greater_f32, less_or_greater_f64},
        [UNORDERED] = {unordered_f32, unordered_f64},
    };
    if (r == GREATER || r == AT_LEAST)
        return compare(d, r == GREATER ? LESS : AT_MOST, inverted, type, b, a);
    if (!gt_is_float(type) && r == AT_MOST)
        return compare(d, GREATER, !inverted, type, a, b);
    if (!gt_is_float(type) && r == LESS_OR_GREATER)
        return compare(d, EQUAL, !inverted, type, a, b);
    unsigned class = gt_is_float(type) ? 0 : gt_is_signed(type) ? 2 : 1;
    gt_compute *compute = computes[r][2 * class + (gt_width_of(type) == GT_LONGS)];
    gt_meaning meaning = r == EQUAL ? GT_MEANS_EQUAL : GT_MEANS_LESS;
    return gt_decode_step(d, (gt_step){compute, GT_FLAGS, a, b, 0, inverted ? GT_ALL_LANES : 0,
                                       GT_FLOW_MIX, gt_is_float(type) ? 0 : meaning});
}

gt_value GT_ISA(is_nonzero)(gt_decoder *d, gt_value word) {
    return compare(d, EQUAL, true, GT_B32, word, gt_decode_constant(d, GT_WORDS, 0));
}

/* Prepares one part of an operand for compare(). A half-precision number becomes an f32. */
static gt_value comparable(gt_decoder *d, gt_value value, gt_ptx_type type, unsigned part) {
    bool ftz = gt_decode_has(d, "ftz");
    if (gt_is_half(type))
        return GT_ISA(widen)(d, value, type, part, ftz);
    return ftz && type == GT_F32 ? GT_ISA(flush)(d, value, type) : gt_extend_narrow(d, value, type);
}

/* Compares operands 1 and 2, and applies .and, .or or .xor with operand 3 to `count` results. The
 * second is for the upper parts of a pair. For any other type, it is for the opposite relation. */
static void compare_operands(gt_decoder *d, gt_ptx_type type, unsigned count, gt_value results[2]) {
    gt_decode_require(d, type != GT_PRED);
    unsigned choice = gt_decode_one_of(d, RELATIONS " " INVERSES " " UNSIGNED_RELATIONS);
    bool inverted = choice / RELATION_COUNT == 1;
    gt_ptx_type compared = gt_is_half(type) ? GT_F32 : type;
    gt_value a = gt_decode_read(d, 1, type), b = gt_decode_read(d, 2, type);
    for (unsigned part = 0; part <= (gt_is_half(type) && gt_is_pair(type)); part++) {
        gt_value x = comparable(d, a, type, part), y = comparable(d, b, type, part);
        results[part] = compare(d, choice % RELATION_COUNT, inverted, compared, x, y);
    }
    if (count == 2 && !gt_is_pair(type))
        results[1] = GT_ISA(invert)(d, GT_FLAGS, results[0]);
    int logic = gt_decode_choice(d, "and or xor");
    gt_value c = logic < 0 ? 0 : gt_decode_read(d, 3, GT_PRED);
    for (unsigned i = 0; logic >= 0 && i < count; i++)
        results[i] = GT_ISA(logic)(d, logic, GT_FLAGS, results[i], c);
}

/* setp.relation{.logic}{.ftz} p{|q}, a, b{, c} */
static void decode_setp(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    unsigned count = gt_decode_item_count(d, 0) == 2 ? 2 : 1;
    gt_decode_require(d, gt_decode_item_count(d, 0) == count);
    gt_value results[2] = {0};
    compare_operands(d, type, count, results);
    for (unsigned i = 0; i < count; i++)
        gt_decode_write_item(d, 0, i, GT_PRED, results[i]);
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

const gt_choice_steps GT_ISA(choice_steps) = {equal32, {NULL, select32, select64}};

static gt_value choose(gt_decoder *d, gt_width width, gt_value condition, gt_value a, gt_value b) {
    return gt_decode_step(d, (gt_step){GT_ISA(choice_steps).select[width], width, a, b, condition,
                                       0, GT_FLOW_MOVE, GT_MEANS_SELECT});
}

/* set.relation{.logic}{.ftz}.dtype.stype d, a, b{, c}. True is 1.0 in a float, and else all ones.
 */
static void decode_set(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    static const uint32_t ones[GT_MAX_TYPES] = {
        [GT_F16] = 0x3c00, [GT_BF16] = 0x3f80, [GT_F32] = 0x3f800000};
    gt_decode_require(d, gt_width_of(type) == GT_WORDS);
    gt_ptx_type from = gt_decode_type(d, 1), part = gt_part_type(type);
    gt_value results[2] = {0};
    compare_operands(d, from, gt_is_pair(from) ? 2 : 1, results);
    gt_value yes = gt_decode_constant(d, GT_WORDS, ones[part] ? ones[part] : UINT32_MAX);
    gt_value no = gt_decode_constant(d, GT_WORDS, 0);
    gt_value value = choose(d, GT_WORDS, results[0], yes, no);
    if (gt_is_pair(from))
        value = GT_ISA(join)(d, value, choose(d, GT_WORDS, results[1], yes, no), 16);
    gt_decode_write(d, 0, type, value);
}

static void select_operands(gt_decoder *d, gt_ptx_type type, gt_value condition) {
    gt_value a = gt_decode_read(d, 1, type), b = gt_decode_read(d, 2, type);
    gt_decode_write(d, 0, type, choose(d, gt_width_of(type), condition, a, b));
}

/* selp d, a, b, p */
static void decode_selp(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    select_operands(d, type, gt_decode_read(d, 3, GT_PRED));
}

/* slct{.ftz}.dtype.{s32,f32} d, a, b, c */
static void decode_slct(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_ptx_type tested = gt_decode_type(d, 1);
    gt_decode_require(d, tested == GT_S32 || tested == GT_F32);
    gt_value c = gt_decode_read(d, 3, tested), zero = gt_decode_constant(d, GT_WORDS, 0);
    if (tested == GT_F32 && gt_decode_has(d, "ftz"))
        c = GT_ISA(flush)(d, c, tested);
    select_operands(d, type, compare(d, AT_LEAST, false, tested, c, zero));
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
static void decode_testp(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    static const uint32_t classes[] = {SUBNORMAL | NORMAL, INFINITE, SUBNORMAL | NORMAL | INFINITE,
                                       NOT_A_NUMBER,       NORMAL,   SUBNORMAL};
    unsigned property = gt_decode_one_of(d, "finite infinite number notanumber normal subnormal");
    gt_compute *compute = type == GT_F64 ? is_in_class64 : is_in_class32;
    gt_value a = gt_decode_read(d, 1, type);
    gt_decode_write(d, 0, GT_PRED, gt_mix(d, compute, GT_FLAGS, a, 0, 0, classes[property]));
}

const gt_opcode GT_ISA(compare)[] = {
    {"setp", GT_ANY_TYPE, decode_setp, 0}, {"set", GT_ANY_TYPE, decode_set, 0},
    {"selp", GT_ANY_TYPE, decode_selp, 0}, {"slct", GT_ANY_TYPE, decode_slct, 0},
    {"testp", GT_FLOATS, decode_testp, 0}, {0},
};
