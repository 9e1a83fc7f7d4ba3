/* The gt_isa of this build, with the steps that the decoder and the executor use directly. */
#include "sim/isa/arithmetic.h"
#include "sim/isa/transfer.h"

GT_COMPUTE(copy_flags) {
    *(gt_mask *)result = *(const gt_mask *)as;
}

GT_COMPUTE(blend_flags) {
    *(gt_mask *)result = (*(gt_mask *)result & ~active) | (*(const gt_mask *)as & active);
}

GT_COMPUTE(fill_flags) {
    *(gt_mask *)result = (*(gt_mask *)result & ~active) | (*(const uint64_t *)as ? active : 0);
}

/* `Signed` is the signed counterpart of `Type`. */
#define BLEND(name, Type, Signed, value)                                                           \
    GT_COMPUTE(name) {                                                                             \
        GT_UNUSED const Type first = (Type) * (const uint64_t *)as;                                \
        if (active == GT_ALL_LANES) {                                                              \
            GT_EACH_LANE (lane)                                                                    \
                ((Type *)result)[lane] = (value);                                                  \
            return;                                                                                \
        }                                                                                          \
        GT_EACH_LANE (lane) {                                                                      \
            Type chosen = (Type)(Signed)(int32_t)gt_lanes_spread(active, lane);                    \
            ((Type *)result)[lane] = (((Type *)result)[lane] & ~chosen) | ((value)&chosen);        \
        }                                                                                          \
    }

BLEND(blend_words, uint32_t, int32_t, ((const uint32_t *)as)[lane])
BLEND(blend_longs, uint64_t, int64_t, ((const uint64_t *)as)[lane])
BLEND(fill_words, uint32_t, int32_t, first)
BLEND(fill_longs, uint64_t, int64_t, first)

static inline uint32_t extended(uint32_t word, uint32_t detail) {
    unsigned unused = 32 - detail % GT_EXTEND_SIGN;
    uint32_t kept = detail & GT_EXTEND_SIGN ? UINT32_MAX : UINT32_MAX >> unused;
    return (uint32_t)((int32_t)(word << unused) >> unused) & kept;
}

GT_MAP(copy_words, uint32_t, uint32_t, uint32_t, uint32_t, a)
GT_MAP(copy_longs, uint64_t, uint64_t, uint32_t, uint32_t, a)
GT_MAP(extend_to_word, uint32_t, uint32_t, uint32_t, uint32_t, extended(a, detail))
GT_MAP(widen_signed, int64_t, int32_t, uint32_t, uint32_t, a)
GT_MAP(widen_unsigned, uint64_t, uint32_t, uint32_t, uint32_t, a)

GT_MAP(add_unsigned_index, uint64_t, uint64_t, uint32_t, uint32_t, a + ((uint64_t)b << detail))
GT_MAP(add_signed_index, uint64_t, uint64_t, int32_t, uint32_t, a + ((uint64_t)b << detail))

GT_COMPUTE(extend_to_long) {
    uint32_t words[GT_LANES];
    if (detail % GT_EXTEND_SIGN < 32) {
        extend_to_word(words, as, bs, cs, detail, active);
        as = words;
    }
    if (detail & GT_EXTEND_SIGN)
        widen_signed(result, as, bs, cs, 0, active);
    else
        widen_unsigned(result, as, bs, cs, 0, active);
}

static gt_mask nonzero(const void *lanes, gt_width width) {
    return gt_lanes_nonzero(lanes, width == GT_LONGS ? 8 : 4);
}

#define ROWS(family) GT_ISA(family),
static const gt_opcode *const families[] = {GT_FAMILIES(ROWS) NULL};

const gt_isa GT_ISA(table) = {
    .families = families,
    .copy = {copy_flags, copy_words, copy_longs},
    .blend = {blend_flags, blend_words, blend_longs},
    .fill = {fill_flags, fill_words, fill_longs},
    .extend = {NULL, extend_to_word, extend_to_long},
    .lanes_equal_to = gt_lanes_equal_to,
    .nonzero = nonzero,
    .propagate_unset = GT_ISA(propagate_unset),
    .index = {add_unsigned_index, add_signed_index},
    .byte_moves = &GT_ISA(byte_moves),
    .choice_steps = &GT_ISA(choice_steps),
    .frame = &GT_ISA(frame_effects),
    .invert = GT_ISA(invert),
    .low_word = GT_ISA(low_word),
    .use_fast_paths = GT_ISA(use_fast_paths),
};
