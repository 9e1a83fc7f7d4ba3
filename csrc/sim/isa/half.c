/* Arithmetic in f16 and bf16, alone and in pairs. An f32 has over twice their precision, so
 * rounding a sum or a product to f32 first does not change the result. */
#include "sim/isa/float_helpers.h"

static gt_value in_f32(gt_decoder *d, gt_float_variant variant, const gt_value operands[3]) {
    if (variant.operation != GT_FLOAT_FMA)
        return GT_ISA(float_apply)(d, variant, GT_F32, operands);
    variant.rounding = GT_DOWN;
    gt_value down = GT_ISA(float_apply)(d, variant, GT_F32, operands);
    variant.rounding = GT_UP;
    return GT_ISA(round_to_odd)(d, down, GT_ISA(float_apply)(d, variant, GT_F32, operands));
}

/* op{.rn}{.ftz}{.sat}{.relu} d, a{, b{, c}} */
static bool decode_half(gt_decoder *d, int operation) {
    gt_ptx_type type = gt_decode_type(d, 0);
    if (!gt_is_half(type))
        return false;
    gt_float_variant variant = GT_ISA(float_variant)(d, operation);
    if (variant.rounding != GT_NEAREST)
        gt_decode_refuse(d);
    bool ftz = gt_decode_has(d, "ftz"), sat = gt_decode_has(d, "sat");
    bool relu = gt_decode_has(d, "relu");
    gt_value words[3], parts[2];
    for (unsigned i = 0; i < variant.operand_count; i++)
        words[i] = gt_decode_read(d, 1 + i, type);

    for (unsigned part = 0; part <= gt_is_pair(type); part++) {
        gt_value operands[3] = {0};
        for (unsigned i = 0; i < variant.operand_count; i++)
            operands[i] = GT_ISA(widen)(d, words[i], type, part, ftz);
        gt_value value = in_f32(d, variant, operands);
        if (sat)
            value = GT_ISA(saturate)(d, value, GT_F32);
        if (relu)
            value = GT_ISA(relu)(d, value);
        if (ftz)
            value = GT_ISA(flush_unrounded)(d, value, type);
        parts[part] = GT_ISA(narrow)(d, value, type, GT_NEAREST, 0);
    }
    gt_value value = gt_is_pair(type) ? GT_ISA(join)(d, parts[0], parts[1], 16) : parts[0];
    gt_decode_write(d, 0, type, value);
    return true;
}

const gt_opcode GT_ISA(half)[] = {
    {"add", decode_half, GT_FLOAT_ADD},
    {"sub", decode_half, GT_FLOAT_SUB},
    {"mul", decode_half, GT_FLOAT_MUL},
    {"fma", decode_half, GT_FLOAT_FMA},
    {"min", decode_half, GT_FLOAT_MIN},
    {"max", decode_half, GT_FLOAT_MAX},
    {"abs", decode_half, GT_FLOAT_ABS},
    {"neg", decode_half, GT_FLOAT_NEG},
    {"ex2", decode_half, GT_FLOAT_EX2},
    {"tanh", decode_half, GT_FLOAT_TANH},
    {0},
};
