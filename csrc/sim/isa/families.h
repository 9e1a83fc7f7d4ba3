/* The families of instructions, one to a file. Each defines its rows as GT_ISA(family). */
#ifndef GT_SIM_ISA_FAMILIES_H
#define GT_SIM_ISA_FAMILIES_H

#include "sim/decode/cfg.h"
#include "sim/decode/decode.h"
#include "sim/isa/lanes.h"

#define GT_ARITHMETIC_FAMILIES(X)                                                                  \
    X(integer) X(bits) X(compare) X(float_arithmetic) X(half) X(convert) X(video)
#define GT_MACHINE_FAMILIES(X) X(move) X(access) X(atomic) X(collective) X(control)

#define GT_DECLARE_FAMILY(family) extern const gt_opcode GT_ISA(family)[];
GT_ARITHMETIC_FAMILIES(GT_DECLARE_FAMILY)
GT_MACHINE_FAMILIES(GT_DECLARE_FAMILY)

/* fast_paths.c */
void GT_ISA(use_fast_paths)(gt_op *ops, const gt_cfg *cfg);

#endif
