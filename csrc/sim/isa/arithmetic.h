/* Helpers for the arithmetic instructions: tests of types, shorthands for emitting steps, and steps
 * that several files use. */
#pragma once

#include "sim/isa/families.h"

/* A gt_compute whose sources and result have one type. */
#define GT_MAP_ALIKE(name, Type, ...) GT_MAP(name, Type, Type, Type, Type, __VA_ARGS__)

/* A gt_compute of one source. */
#define GT_MAP_ONE(name, Result, A, ...) GT_MAP(name, Result, A, uint32_t, uint32_t, __VA_ARGS__)

#define GT_INTEGERS GT_TYPE_RANGE(GT_U2, GT_S16X2)
#define GT_SIGNED_SCALARS GT_TYPE_RANGE(GT_S2, GT_S64)
#define GT_INTEGER_SCALARS (GT_TYPE_RANGE(GT_U2, GT_U64) | GT_SIGNED_SCALARS)
#define GT_HALVES GT_TYPE_RANGE(GT_F16, GT_BF16X2)
#define GT_FLOATS (GT_TYPE(GT_F32) | GT_TYPE(GT_F64))

static inline bool gt_is_signed(gt_ptx_type type) {
    return gt_ptx_type_class(type) == 's';
}

static inline bool gt_is_float(gt_ptx_type type) {
    return gt_ptx_type_class(type) == 'f';
}

/* The type of each half of a pair of 16-bit numbers. Any other type is its own. */
static inline gt_ptx_type gt_part_type(gt_ptx_type type) {
    static const gt_ptx_type parts[GT_MAX_TYPES] = {
        [GT_U16X2] = GT_U16, [GT_S16X2] = GT_S16, [GT_F16X2] = GT_F16, [GT_BF16X2] = GT_BF16};
    return parts[type] ? parts[type] : type;
}

static inline bool gt_is_pair(gt_ptx_type type) {
    return gt_part_type(type) != type;
}

/* A step whose every bit depends on all of its sources. */
static inline gt_value gt_mix(gt_decoder *d, gt_compute *compute, gt_width width, gt_value a,
                              gt_value b, gt_value c, uint32_t detail) {
    return gt_decode_step(d, (gt_step){compute, width, a, b, c, detail, .flow = GT_FLOW_MIX});
}

/* A step that copies bits of `a` and `b`, as `c` and `detail` choose. */
static inline gt_value gt_move(gt_decoder *d, gt_compute *compute, gt_width width, gt_value a,
                               gt_value b, gt_value c, uint32_t detail) {
    return gt_decode_step(d, (gt_step){compute, width, a, b, c, detail, .flow = GT_FLOW_MOVE});
}

/* Extends an 8- or 16-bit value to a word, since its register's upper bits may hold anything. */
static inline gt_value gt_extend_narrow(gt_decoder *d, gt_value value, gt_ptx_type type) {
    bool narrow = type != GT_PRED && gt_ptx_type_bits(type) < 32;
    return narrow ? gt_decode_extend(d, value, type, GT_WORDS) : value;
}

static inline gt_value gt_read_extended(gt_decoder *d, unsigned operand, gt_ptx_type type) {
    return gt_extend_narrow(d, gt_decode_read(d, operand, type), type);
}

/* In the order of "and or xor". */
typedef enum { GT_AND, GT_OR, GT_XOR } gt_logic;

gt_value GT_ISA(logic)(gt_decoder *d, gt_logic logic, gt_width width, gt_value a, gt_value b);
gt_value GT_ISA(invert)(gt_decoder *d, gt_width width, gt_value a);

/* Field number `index` of a word that is cut into fields of `bits`, extended to a word. */
gt_value GT_ISA(field)(gt_decoder *d, gt_value word, unsigned index, unsigned bits, bool is_signed);
/* `word` with that field replaced by the low bits of `field`. */
gt_value GT_ISA(with_field)(gt_decoder *d, gt_value word, unsigned index, unsigned bits,
                            gt_value field);
/* The low `bits` of `low`, with `high` above them. */
gt_value GT_ISA(join)(gt_decoder *d, gt_value low, gt_value high, unsigned bits);
/* The low words of GT_LONGS. */
gt_value GT_ISA(low_word)(gt_decoder *d, gt_value longs);

/* Limits a value, which fills the width of its type `from`, to the range of the type `to`. */
gt_value GT_ISA(clamp)(gt_decoder *d, gt_value value, gt_ptx_type from, gt_ptx_type to);

/* Whether a word is not 0, as GT_FLAGS. */
gt_value GT_ISA(is_nonzero)(gt_decoder *d, gt_value word);
