/* The basic blocks of a list of operations whose jumps hold indices. It lives in the caller's
 * arena. */
#ifndef GT_SIM_DECODE_CFG_H
#define GT_SIM_DECODE_CFG_H

#include "sim/decode/code.h"

typedef struct gt_node {
    size_t first, end;             /* of its operations */
    struct gt_node *next, *target; /* where it falls through to, and jumps to; or NULL */
    GT_LIST(struct gt_node *) predecessors;
} gt_node;

struct gt_graph {
    gt_node *nodes; /* in the operations' order */
    size_t count;
};

/* The last operation must not fall through. False if memory ran out. */
bool gt_graph_make(gt_graph *graph, gt_arena *arena, const gt_op *ops, size_t count);

static inline bool gt_op_jumps(const gt_op *op) {
    return op->kind == GT_OP_BRANCH || op->kind == GT_OP_JUMP;
}

#endif
