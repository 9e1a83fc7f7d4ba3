/* Marks that say which of the user's lines a kernel has reached. Only a code that was made with
 * `marks_lines` has any. They live in its arena. */
#ifndef GT_SIM_DECODE_LINE_COVERAGE_H
#define GT_SIM_DECODE_LINE_COVERAGE_H

#include "sim/decode/code.h"

#include <stdatomic.h>

struct gt_line_mark {
    const char *name; /* "line:column:file" */
    atomic_bool is_reached;
    uint64_t listed_in[2]; /* by `is_reached`; for whoever lists and clears the marks */
};

/* To be called before each instruction. `previous` is NULL for the first. */
void gt_line_coverage_mark(gt_decoder *d, const gt_ptx_instruction *previous);

/* The action of a mark's operation, which has no effect that the kernel can see. */
bool gt_line_coverage_hit(gt_warp *warp, const gt_op *op, gt_mask active);

#endif
