/* Removes the operations that nothing depends on. An object's stores are all kept if anything may
 * load from it, and otherwise none is.
 *
 * The rest keep their order, in which an inlined call lies together even if it has a path that
 * traps. Lanes then reconverge as before, and the arms of a branch still end where they join. */
#include "sim/decode/cfg.h"
#include "sim/shadow/register_shadow.h"
#include "sim/specialize/specializer.h"

/* Values and objects are numbered together here, with the objects last. */
typedef struct {
    gt_specializer *s;
    size_t count;
    uint32_t *latest_writer, *previous_writer; /* 1 + an operation's index, or 0 */
    bool *is_needed, *is_kept;
    uint32_t *stack;
    size_t depth;
} liveness;

static uint32_t number_of_object(const gt_specializer *s, uint32_t object) {
    return object ? (uint32_t)s->values.count + object : 0;
}

static void need(liveness *l, uint32_t number) {
    if (!l->is_needed[number])
        l->stack[l->depth++] = number;
    l->is_needed[number] = true;
}

static void keep(liveness *l, size_t index) {
    const gt_residual *r = &l->s->ops.items[index];
    l->is_kept[index] = true;
    need(l, r->op.a);
    need(l, r->op.b);
    need(l, r->op.c);
    need(l, number_of_object(l->s, r->read));
    GT_EACH_SOURCE (source, gt_op_list(l->s->context->code, &r->op))
        need(l, source->r);
}

static void mark(liveness *l) {
    const gt_specializer *s = l->s;
    memset(l->is_needed, 0, l->count);
    memset(l->is_kept, 0, s->ops.count);
    l->is_needed[0] = true;
    for (size_t i = 0; i < s->ops.count; i++)
        if (s->ops.items[i].rule == GT_KEEP_ALWAYS || s->ops.items[i].rule == GT_KEEP_IF_BETWEEN)
            keep(l, i);
    for (uint32_t i = 1; i < s->objects.count; i++)
        if (s->objects.items[i].has_escaped || s->objects.items[i].is_loaded)
            need(l, number_of_object(s, i));
    while (l->depth)
        for (uint32_t writer = l->latest_writer[l->stack[--l->depth]]; writer;
             writer = l->previous_writer[writer - 1])
            keep(l, writer - 1);
}

/* Drops each branch whose arms have nothing left, unless an unset condition would be reported. */
static bool drop_idle_branches(const liveness *l, uint32_t *destinations) {
    bool has_dropped = false;
    for (size_t i = l->s->ops.count; i-- > 0;) {
        gt_residual *r = &l->s->ops.items[i];
        bool is_forward = gt_op_jumps(&r->op) && r->op.index > i;
        if (l->is_kept[i] && is_forward && r->op.kind == GT_OP_BRANCH &&
            destinations[r->op.index] == destinations[i + 1] &&
            (r->op.meaning == GT_MEANS_BYPASS || gt_unset_branch_has_join(r->op.original))) {
            r->rule = GT_KEEP_IF_USED;
            l->is_kept[i] = false;
            has_dropped = true;
        }
        destinations[i] = !l->is_kept[i]                           ? destinations[i + 1]
                          : is_forward && r->op.kind == GT_OP_JUMP ? destinations[r->op.index]
                                                                   : (uint32_t)i;
    }
    return has_dropped;
}

static gt_value renumber(gt_specializer *s, gt_decoder *d, gt_value *numbers, gt_value value) {
    const gt_value_facts *facts = gt_facts(s, value);
    if (!value || numbers[value])
        return numbers[value];
    return numbers[value] = facts->kind == GT_VALUE_CONSTANT
                                ? gt_decode_constant(d, facts->width, facts->bits)
                            : facts->kind == GT_VALUE_SHARED
                                ? gt_decode_shared_address(d, facts->width, facts->bits)
                                : gt_decode_new_value(d, facts->width);
}

static void add_op(gt_specializer *s, gt_decoder *d, gt_value *numbers, gt_op op) {
    gt_value *operands[] = {&op.a, &op.b, &op.c, &op.d};
    for (int i = 0; i < 4; i++)
        *operands[i] = renumber(s, d, numbers, *operands[i]);
    const gt_operand_list *list = gt_op_list(s->context->code, &op);
    GT_EACH_SOURCE (source, list)
        source->r = renumber(s, d, numbers, source->r);
    GT_EACH_RESULT (result, list)
        result->r = renumber(s, d, numbers, result->r);
    (void)GT_LIST_ADD(&d->scratch, d->ops, op);
}

static void add_poisons(const liveness *l, gt_decoder *d, const gt_residual *frame) {
    const bool *is_needed = l->is_needed + l->s->values.count;
    for (uint32_t i = frame->written, end = i + frame->op.detail; i < end; i++) {
        if (!is_needed[i])
            continue;
        gt_op op = frame->op;
        op.offset = l->s->objects.items[i].start;
        while (i + 1 < end && is_needed[i + 1])
            i++;
        op.detail = l->s->objects.items[i].end - (uint32_t)op.offset;
        (void)GT_LIST_ADD(&d->scratch, d->ops, op);
    }
}

/* A timeout names the line of a loop's first operation. So one that does nothing stands in for a
 * test that has been folded, as that of `while (true)` is. */
static bool gives_line(const liveness *l, size_t index) {
    const gt_residual *ops = l->s->ops.items;
    size_t next = index + 1;
    while (next + 1 < l->s->ops.count && !l->is_kept[next])
        next++;
    const gt_ptx_location *own = gt_op_location(&ops[index].op);
    const gt_ptx_location *other = gt_op_location(&ops[next].op);
    return own && !own->file->is_third_party &&
           (!other || other->line != own->line ||
            ops[next].op.inlined_at != ops[index].op.inlined_at);
}

/* A jump that is always taken makes its edge's assignments first. */
static void add_copies(const liveness *l, gt_decoder *d, gt_value *numbers, size_t first) {
    for (size_t i = first; l->s->ops.items[i].rule != GT_KEEP_IF_BETWEEN; i++) {
        if (l->is_kept[i])
            add_op(l->s, d, numbers, l->s->ops.items[i].op);
        l->is_kept[i] = false;
    }
}

static void add_kept(const liveness *l, gt_decoder *d, uint32_t *positions) {
    gt_specializer *s = l->s;
    gt_value *numbers = gt_specializer_allocate(s, s->values.count * sizeof *numbers);
    bool *is_between = gt_specializer_allocate(s, s->ops.count + s->objects.count + 1);
    gt_decode_new_value(d, GT_WORDS); /* so that 0 is none */
    for (size_t i = 0; i < s->ops.count && !d->scratch.failed; i++) {
        const gt_residual *r = &s->ops.items[i];
        positions[i] = (uint32_t)d->ops.count;
        if (r->leads_to_copies && r->op.kind == GT_OP_JUMP)
            add_copies(l, d, numbers, r->op.index);
        is_between[d->ops.count] = r->rule == GT_KEEP_IF_BETWEEN;
        if (r->rule == GT_KEEP_FOR_FRAME)
            add_poisons(l, d, r);
        else if (r->rule == GT_KEEP_FOR_LINE ? gives_line(l, i) : l->is_kept[i])
            add_op(s, d, numbers, r->op);
    }
    for (size_t i = d->scratch.failed ? 0 : d->ops.count; i-- > 0;) {
        gt_op *op = &d->ops.items[i];
        if (!gt_op_jumps(op))
            continue;
        op->index = positions[op->index];
        if (op->index > i && is_between[op->index])
            op->index = d->ops.items[op->index].index;
    }
}

/* Drops what cannot be reached, and the jumps that then lead to the next operation. */
static void drop_idle_jumps(gt_specializer *s, gt_decoder *d) {
    const gt_op *ops = d->ops.items;
    bool *is_reached = gt_specializer_allocate(s, d->ops.count + 1);
    bool *is_dropped = gt_specializer_allocate(s, d->ops.count);
    is_reached[0] = true;
    for (size_t i = 0; i < d->ops.count; i++) {
        is_reached[i + 1] |= is_reached[i] && ops[i].kind <= GT_OP_BRANCH;
        if (is_reached[i] && gt_op_jumps(&ops[i]))
            is_reached[ops[i].index] = true;
    }
    for (size_t i = d->ops.count, next = i; i-- > 0;) {
        bool is_idle = ops[i].kind == GT_OP_JUMP && ops[i].index > i && ops[i].index <= next;
        is_dropped[i] = !is_reached[i] || is_idle;
        next = is_dropped[i] ? next : i;
    }
    gt_decode_drop(d, is_dropped);
}

/* Has the operation that makes a copy's source write its result instead. */
static bool write_in_place(const gt_decoder *d, const bool *is_target, size_t index) {
    enum { MAX_DISTANCE = 256 };
    const gt_code *code = d->context->code;
    const gt_op *copy = &d->ops.items[index];
    for (size_t i = index; i > 0 && !is_target[i] && index - i < MAX_DISTANCE;) {
        gt_op *op = &d->ops.items[--i];
        /* An effect's result counts as set before the effect reads its sources' shadows. */
        if (op->d == copy->a && op->flow != GT_FLOW_LIST &&
            (op->kind == GT_OP_COMPUTE ||
             (op->kind == GT_OP_EFFECT && op->b != copy->d && op->c != copy->d))) {
            op->d = copy->d;
            return true;
        }
        if (op->kind >= GT_OP_BRANCH || gt_op_reads(code, op, copy->d) ||
            gt_op_writes(code, op, copy->d))
            return false;
    }
    return false;
}

static void coalesce_copies(gt_specializer *s, gt_decoder *d) {
    uint32_t *mentions = gt_specializer_allocate(s, d->values.count * sizeof *mentions);
    bool *is_target = gt_specializer_allocate(s, d->ops.count);
    bool *is_dropped = gt_specializer_allocate(s, d->ops.count);
    GT_EACH_ITEM (const gt_op, op, d->ops) {
        mentions[op->a]++, mentions[op->b]++, mentions[op->c]++, mentions[op->d]++;
        GT_EACH_SOURCE (source, gt_op_list(s->context->code, op))
            mentions[source->r]++;
        if (gt_op_jumps(op))
            is_target[op->index] = true;
    }
    for (size_t i = 0; i < d->ops.count; i++) {
        gt_op *op = &d->ops.items[i];
        is_dropped[i] = op->flow == GT_FLOW_BYTES && op->compute == s->isa->copy[op->width] &&
                        mentions[op->a] == 2 && write_in_place(d, is_target, i);
        if (is_dropped[i])
            op->d = op->a = 0;
    }
    gt_decode_drop(d, is_dropped);
}

void gt_dead_code_remove(gt_specializer *s, gt_decoder *d) {
    enum { MAX_PASSES = 3 };
    size_t count = s->values.count + s->objects.count, ops = s->ops.count + 1;
    liveness l = {s,
                  count,
                  gt_specializer_allocate(s, count * sizeof(uint32_t)),
                  gt_specializer_allocate(s, ops * sizeof(uint32_t)),
                  gt_specializer_allocate(s, count),
                  gt_specializer_allocate(s, ops),
                  .stack = gt_specializer_allocate(s, count * sizeof(uint32_t))};
    for (uint32_t i = 0; i < s->ops.count; i++) {
        const gt_residual *r = &s->ops.items[i];
        if (r->rule != GT_KEEP_IF_USED)
            continue;
        uint32_t *latest = &l.latest_writer[r->op.d ? r->op.d : number_of_object(s, r->written)];
        l.previous_writer[i] = *latest;
        *latest = i + 1;
    }
    uint32_t *indices = gt_specializer_allocate(s, ops * sizeof *indices);
    mark(&l);
    for (int pass = 1; pass < MAX_PASSES && drop_idle_branches(&l, indices); pass++)
        mark(&l);
    add_kept(&l, d, indices);
    if (!d->scratch.failed)
        drop_idle_jumps(s, d);
    if (!d->scratch.failed)
        coalesce_copies(s, d);
}
