/* The families of instructions. Each is one file, which defines its opcodes as GT_ISA(family). */
#pragma once

#include "sim/decode/cfg.h"
#include "sim/decode/decoder.h"
#include "sim/isa/lanes.h"

// clang-format off
#define GT_FAMILIES(X)                                                                             \
    X(integer) X(bits) X(compare) X(float_arithmetic) X(convert) X(video) X(move)                  \
    X(load_store) X(async_copy) X(mbarrier) X(atomic) X(warp_matrices) X(wgmma) X(collective)      \
    X(control) X(textures) X(tensor_maps)
// clang-format on

#define GT_DECLARE_FAMILY(family) extern const gt_opcode GT_ISA(family)[];
GT_FAMILIES(GT_DECLARE_FAMILY)

extern const gt_isa GT_ISA(table);
extern const gt_byte_moves GT_ISA(byte_moves);
extern const gt_choice_steps GT_ISA(choice_steps);
extern const gt_frame_effects GT_ISA(frame_effects);

/* runtime_calls.c. Decodes a call of the device runtime. False if it has no such function. */
bool GT_ISA(call_runtime)(gt_decoder *d, const char *name, const gt_call_layout *signature);

/* shadow_steps.c */
void GT_ISA(propagate_unset)(gt_warp *warp, const gt_op *op, gt_mask active, gt_mask unset);

/* fast_paths.c */
void GT_ISA(use_fast_paths)(gt_op *ops, const gt_cfg *cfg);
