/* Orders a function's basic blocks.
 *
 * When a warp has diverged, the lanes at the earliest operation run first, and merge with any that
 * they catch up with. For them to reconverge as soon as on a GPU, every block must come after
 * those that lead to it, a loop's blocks must lie together, and a loop must jump back from its end
 * only. The order decides which lanes run together; any order gives a valid execution. */
#include "sim/decode/cfg.h"
#include "sim/decode/decoder.h"

typedef struct block {
    const gt_basic_block *node;
    size_t rank;        /* in reverse postorder, from 1; 0 if it cannot be reached */
    struct block *loop; /* the header of the innermost loop around it; not itself */
    struct block *first_member, *last_member, *sibling; /* of a loop, by rank */
    unsigned back_edges, visits;
    bool is_open;        /* its loop is being laid out */
    size_t start, latch; /* the new indices of its first operation, and of its loop's last */
} block;

typedef struct {
    size_t op;
    const size_t *index;
} fixup;

typedef struct {
    gt_decoder *d;
    gt_cfg cfg;
    block *blocks, **ranked, **stack;
    size_t reached;
    block root;
    GT_LIST(gt_op) ops;
    GT_LIST(fixup) fixups;
    size_t last_label; /* a jump leads here, so earlier operations cannot be dropped */
} layout;

static block *block_of(const layout *l, const gt_basic_block *node) {
    return node ? &l->blocks[node - l->cfg.nodes] : NULL;
}

/* Searching the later successor first keeps the source's order, where there is a choice. */
static void rank_blocks(layout *l) {
    size_t depth = 0, count = l->cfg.count;
    (l->stack[depth++] = l->blocks)->visits = 1;
    while (depth) {
        block *top = l->stack[depth - 1];
        const gt_basic_block *next = top->node->next, *target = top->node->target;
        if (top->visits == 3) {
            l->ranked[count - ++l->reached] = l->stack[--depth];
            continue;
        }
        bool target_is_later = !next || (target && target > next);
        block *successor = block_of(l, (top->visits++ == 1) == target_is_later ? target : next);
        if (successor && !successor->visits)
            (l->stack[depth++] = successor)->visits = 1;
    }
    l->ranked += count - l->reached;
    for (size_t i = 0; i < l->reached; i++)
        l->ranked[i]->rank = i + 1;
}

/* Walks back from the jumps to `header`. Inner loops have been found already. */
static void find_loop(layout *l, block *header) {
    size_t depth = 0;
    for (block *member = header; member; member = depth ? l->stack[--depth] : NULL) {
        for (size_t i = 0; i < member->node->predecessors.count; i++) {
            block *from = block_of(l, member->node->predecessors.items[i]);
            header->back_edges += member == header && from->rank >= header->rank;
            while (from->loop)
                from = from->loop;
            if (from->rank > header->rank)
                (l->stack[depth++] = from)->loop = header;
        }
    }
}

static void nest_blocks(layout *l) {
    for (size_t i = l->reached; i-- > 0;)
        find_loop(l, l->ranked[i]);
    for (size_t i = 0; i < l->reached; i++) {
        block *member = l->ranked[i];
        block *loop = member->loop = member->loop ? member->loop : &l->root;
        *(loop->last_member ? &loop->last_member->sibling : &loop->first_member) = member;
        loop->last_member = member;
    }
}

static void emit_jump(layout *l, gt_op op, const size_t *index) {
    (void)GT_LIST_ADD(&l->d->scratch, l->fixups, (fixup){l->ops.count, index});
    (void)GT_LIST_ADD(&l->d->scratch, l->ops, op);
}

/* A jump back goes through the loop's latch, unless it is the only one and ends the loop. */
static const size_t *label_for(const block *from, const block *to) {
    bool is_last = from == to ? !to->first_member : to->last_member == from && !from->back_edges;
    return to->is_open && !(is_last && to->back_edges == 1) ? &to->latch : &to->start;
}

/* Points the label `*index` at the next operation, and drops a jump that only leads there. */
static void place_label(layout *l, size_t *index) {
    fixup *last = l->fixups.count ? &l->fixups.items[l->fixups.count - 1] : NULL;
    bool ends_in_jump = last && !l->d->scratch.failed && last->op + 1 == l->ops.count &&
                        l->ops.items[last->op].kind == GT_OP_JUMP && last->op >= l->last_label;
    bool follows_branch = ends_in_jump && l->fixups.count > 1 && last[-1].op + 1 == last->op &&
                          l->ops.items[last[-1].op].kind == GT_OP_BRANCH &&
                          last->op > l->last_label;
    if (follows_branch && last->index != index && last[-1].index == index) {
        l->ops.items[last[-1].op].detail ^= 1;
        last[-1].index = last->index;
        last->index = index;
    }
    if (ends_in_jump && last->index == index) {
        l->ops.count--;
        l->fixups.count--;
    }
    *index = l->last_label = l->ops.count;
}

static void emit_block(layout *l, block *b) {
    const gt_op *ops = l->d->ops.items, *last = &ops[b->node->end - 1];
    place_label(l, &b->start);
    b->is_open = b->back_edges;
    for (const gt_op *op = &ops[b->node->first]; op <= last - gt_op_jumps(last); op++)
        (void)GT_LIST_ADD(&l->d->scratch, l->ops, *op);
    if (b->node->target)
        emit_jump(l, *last, label_for(b, block_of(l, b->node->target)));
    if (b->node->next)
        emit_jump(l, (gt_op){.kind = GT_OP_JUMP, .source = last->source},
                  label_for(b, block_of(l, b->node->next)));
}

static void close_loop(layout *l, block *header) {
    bool has_latch = false;
    for (size_t i = 0; i < header->node->predecessors.count; i++) {
        const block *from = block_of(l, header->node->predecessors.items[i]);
        has_latch |= from->rank >= header->rank && label_for(from, header) == &header->latch;
    }
    if (has_latch) {
        place_label(l, &header->latch);
        const gt_op *first = &l->d->ops.items[header->node->first];
        emit_jump(l, (gt_op){.kind = GT_OP_JUMP, .source = first->source}, &header->start);
    }
    header->is_open = false;
}

static void emit_blocks(layout *l) {
    for (block *b = l->root.first_member; b;) {
        emit_block(l, b);
        if (b->first_member) {
            b = b->first_member;
            continue;
        }
        for (close_loop(l, b); !b->sibling && b->loop != &l->root; close_loop(l, b))
            b = b->loop;
        b = b->sibling;
    }
}

void gt_order_blocks(gt_decoder *d) {
    layout l = {.d = d};
    if (!gt_cfg_make(&l.cfg, &d->scratch, d->ops.items, d->ops.count))
        return;
    l.blocks = gt_arena_allocate(&d->scratch, l.cfg.count * sizeof *l.blocks);
    l.ranked = gt_arena_allocate(&d->scratch, l.cfg.count * sizeof *l.ranked);
    l.stack = gt_arena_allocate(&d->scratch, l.cfg.count * sizeof *l.stack);
    if (!l.blocks || !l.ranked || !l.stack)
        return;
    for (size_t i = 0; i < l.cfg.count; i++)
        l.blocks[i].node = &l.cfg.nodes[i];
    rank_blocks(&l);
    nest_blocks(&l);
    emit_blocks(&l);
    for (size_t i = 0; !d->scratch.failed && i < l.fixups.count; i++)
        l.ops.items[l.fixups.items[i].op].index = *l.fixups.items[i].index;
    d->ops.items = l.ops.items;
    d->ops.count = l.ops.count;
}
