/* The basic blocks of a list of operations whose jumps hold indices. It lives in the caller's
 * arena. */
#pragma once

#include "sim/decode/code.h"

typedef struct gt_basic_block {
    size_t first, end;                    /* of its operations */
    struct gt_basic_block *next, *target; /* where it falls through to, and jumps to; or NULL */
    GT_LIST(struct gt_basic_block *) predecessors;
} gt_basic_block;

struct gt_cfg {
    gt_basic_block *nodes; /* in the operations' order */
    size_t count;
};

/* The last operation must not fall through. False if memory ran out. */
bool gt_cfg_make(gt_cfg *cfg, gt_arena *arena, const gt_op *ops, size_t count);

static inline bool gt_op_jumps(const gt_op *op) {
    return op->kind == GT_OP_BRANCH || op->kind == GT_OP_JUMP;
}
