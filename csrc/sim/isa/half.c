/* Arithmetic in f16 and bf16, alone and in pairs. An f32 has over twice their precision, so a sum
 * or a product may be rounded to it first. */
#include "sim/isa/float_helpers.h"

static gt_value in_f32(gt_decoder *d, gt_real_form form, const gt_value operands[3]) {
    if (form.operation != GT_REAL_FUSED)
        return GT_ISA(real_apply)(d, form, GT_F32, operands);
    form.rounding = GT_DOWN;
    gt_value down = GT_ISA(real_apply)(d, form, GT_F32, operands);
    form.rounding = GT_UP;
    return GT_ISA(round_to_odd)(d, down, GT_ISA(real_apply)(d, form, GT_F32, operands));
}

/* op{.rn}{.ftz}{.sat}{.relu} d, a{, b{, c}} */
static bool decode_half(gt_decoder *d, int operation) {
    gt_ptx_type type = gt_decode_type(d, 0);
    if (!gt_is_half(type))
        return false;
    gt_real_form form = GT_ISA(real_form)(d, operation);
    if (form.rounding != GT_NEAREST)
        gt_decode_refuse(d);
    bool ftz = gt_decode_has(d, "ftz"), sat = gt_decode_has(d, "sat");
    bool relu = gt_decode_has(d, "relu");
    gt_value words[3], parts[2];
    for (unsigned i = 0; i < form.operand_count; i++)
        words[i] = gt_decode_read(d, 1 + i, type);

    for (unsigned part = 0; part <= gt_is_pair(type); part++) {
        gt_value operands[3] = {0};
        for (unsigned i = 0; i < form.operand_count; i++)
            operands[i] = GT_ISA(widen)(d, words[i], type, part, ftz);
        gt_value value = in_f32(d, form, operands);
        if (sat)
            value = GT_ISA(saturate)(d, value, GT_F32);
        if (relu)
            value = GT_ISA(rectify)(d, value);
        if (ftz)
            value = GT_ISA(flush_unrounded)(d, value, type);
        parts[part] = GT_ISA(narrow)(d, value, type, GT_NEAREST, 0);
    }
    gt_value value = gt_is_pair(type) ? GT_ISA(join)(d, parts[0], parts[1], 16) : parts[0];
    gt_decode_write(d, 0, type, value);
    return true;
}

const gt_opcode GT_ISA(half)[] = {
    {"add", decode_half, GT_REAL_ADD},
    {"sub", decode_half, GT_REAL_SUBTRACT},
    {"mul", decode_half, GT_REAL_MULTIPLY},
    {"fma", decode_half, GT_REAL_FUSED},
    {"min", decode_half, GT_REAL_MINIMUM},
    {"max", decode_half, GT_REAL_MAXIMUM},
    {"abs", decode_half, GT_REAL_ABSOLUTE},
    {"neg", decode_half, GT_REAL_NEGATE},
    {"ex2", decode_half, GT_REAL_POWER},
    {"tanh", decode_half, GT_REAL_TANH},
    {0},
};
