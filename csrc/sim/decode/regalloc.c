/* Linear-scan register allocation. PTX uses a new register for almost every result. Here values
 * whose live ranges do not overlap share one, which keeps a frame in the processor's cache. */
#include "base/poison.h"
#include "sim/decode/cfg.h"
#include "sim/decode/decoder.h"

typedef struct live_range {
    size_t first, last; /* operations; `last` is one past the end, or 0 if it is never used */
    GT_LIST(const gt_basic_block *) set_in;    /* the blocks that assign it */
    GT_LIST(const gt_basic_block *) needed_by; /* those that read it before they assign it */
    bool starts_unset, may_clobber;
    gt_register assigned;
    struct live_range *next_starting, *next_ending;
} live_range;

typedef struct {
    gt_decoder *d;
    gt_cfg cfg;
    live_range *ranges;
    /* For each basic block, the latest value found to be assigned in it, and live on entry. */
    gt_value *assigns, *needs;
    const gt_basic_block **stack;
    GT_LIST(gt_register) spare[2][3]; /* by may_clobber and width */
} allocator;

static void include_op(live_range *l, size_t op) {
    l->first = l->last == 0 || op < l->first ? op : l->first;
    l->last = op >= l->last ? op + 1 : l->last;
}

#define ENDS_WITH(list, node) ((list).count && (list).items[(list).count - 1] == (node))

static void note_use(allocator *a, const gt_basic_block *node, size_t op, gt_value value,
                     bool is_result) {
    live_range *l = &a->ranges[value];
    if (!value || a->d->values.items[value].constant)
        return;
    include_op(l, op);
    if (ENDS_WITH(l->set_in, node))
        return;
    if (is_result)
        (void)GT_LIST_ADD(&a->d->scratch, l->set_in, node);
    else if (!ENDS_WITH(l->needed_by, node))
        (void)GT_LIST_ADD(&a->d->scratch, l->needed_by, node);
}

static void note_uses(allocator *a, const gt_basic_block *node) {
    for (size_t i = node->first; i < node->end; i++) {
        const gt_op *op = &a->d->ops.items[i];
        const gt_operand_list *list = gt_op_list(a->d->context->code, op);
        GT_EACH_SOURCE (source, list)
            note_use(a, node, i, source->r, false);
        const gt_value mentioned[] = {op->a, op->b, op->c, op->d};
        for (int m = 0; m < 4; m++)
            note_use(a, node, i, mentioned[m], m == 3);
        GT_EACH_RESULT (result, list)
            note_use(a, node, i, result->r, true);
    }
}

/* Follows every path back from a use to an assignment. */
static void extend_to_assignments(allocator *a, gt_value value) {
    live_range *l = &a->ranges[value];
    const gt_basic_block *nodes = a->cfg.nodes;
    size_t depth = 0;
    for (size_t i = 0; i < l->set_in.count; i++)
        a->assigns[l->set_in.items[i] - nodes] = value;
    for (size_t i = 0; i < l->needed_by.count; i++)
        a->needs[(a->stack[depth++] = l->needed_by.items[i]) - nodes] = value;
    while (depth) {
        const gt_basic_block *node = a->stack[--depth];
        include_op(l, node->first ? node->first - 1 : 0);
        l->starts_unset |= node == nodes;
        for (size_t i = 0; i < node->predecessors.count; i++) {
            const gt_basic_block *from = node->predecessors.items[i];
            include_op(l, from->end);
            if (a->assigns[from - nodes] != value && a->needs[from - nodes] != value)
                a->needs[(a->stack[depth++] = from) - nodes] = value;
        }
    }
}

static void assign_register(allocator *a, live_range *l) {
    gt_width width = a->d->values.items[l - a->ranges].width;
    size_t *count = &a->spare[l->may_clobber][width].count;
    if (*count) {
        l->assigned = a->spare[l->may_clobber][width].items[--*count];
    } else {
        l->assigned = a->d->function->register_bytes;
        a->d->function->register_bytes += GT_REGISTER_UNIT << (width == GT_LONGS);
    }
}

/* A result never shares a register with its own operation's sources, unless PTX says so. */
static void scan(allocator *a) {
    size_t count = a->d->ops.count + 2;
    gt_arena *arena = &a->d->scratch;
    live_range **starting = gt_arena_allocate(arena, count * sizeof *starting);
    live_range **ending = gt_arena_allocate(arena, count * sizeof *ending);
    uint32_t *switches_before = gt_arena_allocate(arena, count * sizeof *switches_before);
    if (!starting || !ending || !switches_before)
        return;
    for (size_t i = 0; i < a->d->ops.count; i++)
        switches_before[i + 1] = switches_before[i] + (a->d->ops.items[i].kind > GT_OP_EFFECT &&
                                                       a->d->ops.items[i].kind < GT_OP_BRANCH);
    for (live_range *l = a->ranges; l < a->ranges + a->d->values.count; l++) {
        if (l->last == 0)
            continue;
        /* No other lanes run during such a range, so none can hold a value in that register. */
        l->may_clobber = l->needed_by.count == 0 && !a->d->values.items[l - a->ranges].is_pinned &&
                         switches_before[l->first] == switches_before[l->last];
        l->next_starting = starting[l->first];
        starting[l->first] = l;
        l->next_ending = ending[l->last];
        ending[l->last] = l;
    }
    for (size_t i = 0; i < count; i++) {
        for (const live_range *l = ending[i]; l; l = l->next_ending)
            (void)GT_LIST_ADD(arena,
                              a->spare[l->may_clobber][a->d->values.items[l - a->ranges].width],
                              l->assigned);
        for (live_range *l = starting[i]; l; l = l->next_starting)
            assign_register(a, l);
    }
}

static gt_register register_of(const allocator *a, gt_value value) {
    gt_register constant = a->d->values.items[value].constant;
    return !value ? GT_NO_REGISTER : constant ? constant : a->ranges[value].assigned;
}

/* A register that may be read before it is assigned is poisoned on entry. */
static gt_op poison(const allocator *a, gt_value value) {
    gt_width width = a->d->values.items[value].width;
    gt_register bits = gt_code_context_constant(a->d->context, width, GT_POISON * 0x100000001);
    return (gt_op){.compute = a->d->context->code->isa->copy[width],
                   .width = width,
                   .flow = GT_FLOW_NONE,
                   .d = register_of(a, value),
                   .a = bits ? bits : GT_NO_REGISTER,
                   .b = GT_NO_REGISTER,
                   .c = GT_NO_REGISTER,
                   .source = a->d->ops.items[0].source};
}

static void find_plain_steps(gt_op *ops, size_t count) {
    for (gt_op *op = ops + count - 1; op-- > ops;) {
        if (op->kind != GT_OP_COMPUTE || op->flow >= GT_FLOW_QUOTIENT)
            continue;
        op->plain_steps = op[1].plain_steps % UINT8_MAX + 1;
        op->step_registers = (op->plain_steps > 1 ? op[1].step_registers : 0) |
                             gt_register_bit(op->a) | gt_register_bit(op->b) |
                             gt_register_bit(op->c) | gt_register_bit(op->d);
    }
}

static void finish(const allocator *a) {
    const gt_decoder *d = a->d;
    size_t prologue = 0;
    for (size_t value = 0; value < d->values.count; value++)
        prologue += a->ranges[value].starts_unset;
    gt_op *ops =
        gt_arena_allocate(&d->context->code->arena, (prologue + d->ops.count) * sizeof *ops);
    d->function->op_count = prologue + d->ops.count;
    if (prologue) /* every warp must run these */
        d->function->prologue_count = 0;
    if (!(d->function->ops = ops))
        return;
    for (gt_value value = 0; value < d->values.count; value++)
        if (a->ranges[value].starts_unset) {
            *ops = poison(a, value);
            ops->original = ops;
            ops++;
        }
    for (size_t i = 0; i < d->ops.count; i++) {
        gt_op op = d->ops.items[i];
        gt_register *sources[] = {&op.a, &op.b, &op.c};
        for (int s = 0; s < 3; s++) {
            op.bits[s] = op.bits[s] ? op.bits[s] : d->values.items[*sources[s]].bits;
            *sources[s] = register_of(a, *sources[s]);
        }
        GT_EACH_SOURCE (source, gt_op_list(d->context->code, &op))
            source->r = register_of(a, source->r);
        GT_EACH_RESULT (result, gt_op_list(d->context->code, &op))
            result->r = register_of(a, result->r);
        op.may_clobber = a->ranges[op.d].may_clobber;
        op.d = register_of(a, op.d);
        if (gt_op_jumps(&op))
            op.target = ops + op.index;
        op.plain_steps = 0;
        op.original = op.original ? op.original : &ops[i];
        ops[i] = op;
    }
    find_plain_steps(ops, d->ops.count);
    (void)GT_LIST_ADD(&d->context->scratch, d->context->finished, ((gt_finished_ops){ops, a->cfg}));
}

void gt_allocate_registers(gt_decoder *d) {
    allocator a = {.d = d};
    if (!gt_cfg_make(&a.cfg, &d->context->scratch, d->ops.items, d->ops.count))
        return;
    a.ranges = gt_arena_allocate(&d->scratch, d->values.count * sizeof *a.ranges);
    a.assigns = gt_arena_allocate(&d->scratch, a.cfg.count * sizeof *a.assigns);
    a.needs = gt_arena_allocate(&d->scratch, a.cfg.count * sizeof *a.needs);
    a.stack = gt_arena_allocate(&d->scratch, a.cfg.count * sizeof *a.stack);
    if (!a.ranges || !a.assigns || !a.needs || !a.stack)
        return;
    for (size_t i = 0; i < a.cfg.count; i++)
        note_uses(&a, &a.cfg.nodes[i]);
    for (gt_value value = 0; value < d->values.count; value++)
        if (a.ranges[value].needed_by.count)
            extend_to_assignments(&a, value);
    for (gt_value value = 0; value < d->values.count; value++) {
        if (d->values.items[value].is_pinned) {
            include_op(&a.ranges[value], 0);
            include_op(&a.ranges[value], d->ops.count - 1);
        }
    }
    scan(&a);
    if (!d->scratch.failed)
        finish(&a);
}
