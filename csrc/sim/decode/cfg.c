#include "sim/decode/cfg.h"

bool gt_cfg_make(gt_cfg *cfg, gt_arena *arena, const gt_op *ops, size_t count) {
    uint32_t *node_of = gt_arena_allocate(arena, (count + 1) * sizeof *node_of);
    if (!node_of)
        return false;
    for (size_t i = 0; i < count; i++) {
        if (ops[i].kind >= GT_OP_BRANCH)
            node_of[i + 1] = 1;
        if (gt_op_jumps(&ops[i]))
            node_of[ops[i].index] = 1;
    }
    node_of[0] = 0;
    for (size_t i = 1; i < count; i++)
        node_of[i] += node_of[i - 1];
    cfg->count = node_of[count - 1] + 1;
    if (!(cfg->nodes = gt_arena_allocate(arena, cfg->count * sizeof *cfg->nodes)))
        return false;
    for (size_t i = 0; i < count; i++)
        cfg->nodes[node_of[i]].end = i + 1;
    for (gt_basic_block *node = cfg->nodes; node < cfg->nodes + cfg->count; node++) {
        const gt_op *last = &ops[node->end - 1];
        node->first = node > cfg->nodes ? node[-1].end : 0;
        if (last->kind <= GT_OP_BRANCH) {
            node->next = node + 1;
            (void)GT_LIST_ADD(arena, node->next->predecessors, node);
        }
        if (gt_op_jumps(last)) {
            node->target = &cfg->nodes[node_of[last->index]];
            (void)GT_LIST_ADD(arena, node->target->predecessors, node);
        }
    }
    return !arena->failed;
}
