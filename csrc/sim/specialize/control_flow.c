/* Evaluates a function's operations in their order, in which all that leads to an operation comes
 * before it, and a loop's operations lie together; see decode/basic_block_order.c.
 *
 * A jump forward saves the state in an edge. Where edges meet, whatever differs between them gets a
 * phi: a value that each edge assigns. A loop is unrolled if known branches end it soon. Otherwise
 * its body is evaluated with a phi for whatever it changes, until that is all known. */
#include "sim/decode/cfg.h"
#include "sim/specialize/specializer.h"

#include <sys/param.h>

typedef struct gt_edge {
    struct gt_edge *next;
    size_t target; /* in the function */
    size_t jump;   /* in the new code */
    const gt_dominator *dominator;
    unsigned size_class;
    gt_value *registers;
    gt_local_byte bytes[];
} edge;

/* A register, or a piece of local memory. */
typedef struct {
    bool is_local;
    uint32_t place, size;
    gt_value value;
} phi;

typedef GT_LIST(phi) phis;

/* States */

static size_t register_count(const gt_specializer *s) {
    return s->activation->function->register_bytes / GT_REGISTER_UNIT;
}

static const gt_dominator *add_dominator(gt_specializer *s, const gt_dominator *parent,
                                         gt_value condition, bool holds) {
    gt_dominator *added = gt_specializer_allocate(s, sizeof *added);
    *added = (gt_dominator){parent, parent->depth + 1, condition, holds};
    return added;
}

static void start_stretch(gt_specializer *s, const gt_dominator *parent) {
    s->dominator = add_dominator(s, parent, 0, false);
}

static edge *save(gt_specializer *s) {
    const gt_activation *a = s->activation;
    size_t words = a->local_end + register_count(s);
    unsigned size_class = 32 - (unsigned)__builtin_clz((unsigned)words | 63);
    edge *saved = s->spare_edges[size_class];
    gt_specializer_charge(s, words / (saved ? 256 : 8));
    if (saved)
        s->spare_edges[size_class] = saved->next;
    else
        saved = gt_specializer_allocate(s, sizeof *saved + (sizeof(uint32_t) << size_class));
    *saved = (edge){.dominator = s->dominator,
                    .size_class = size_class,
                    .registers = saved->bytes + a->local_end};
    memcpy(saved->bytes, s->bytes, a->local_end * sizeof *s->bytes);
    for (size_t i = 0; i < register_count(s); i++)
        saved->registers[i] = a->summary->is_temporary[i] ? 0 : a->registers[i];
    return saved;
}

static void restore(gt_specializer *s, const edge *saved) {
    memcpy(s->bytes, saved->bytes, s->activation->local_end * sizeof *s->bytes);
    memcpy(s->activation->registers, saved->registers, register_count(s) * sizeof(gt_value));
    start_stretch(s, saved->dominator);
    s->is_reached = true;
}

static void discard(gt_specializer *s, edge *saved) {
    saved->next = s->spare_edges[saved->size_class];
    s->spare_edges[saved->size_class] = saved;
}

/* Emits a jump or a branch, which is completed when its target is reached. */
static void add_edge(gt_specializer *s, gt_op jump, size_t target) {
    edge *added = save(s), **link = &s->activation->pending;
    while (*link && (*link)->target < target)
        link = &(*link)->next;
    added->next = *link;
    added->target = target;
    added->jump = s->ops.count;
    *link = added;
    gt_specializer_emit(s, jump, GT_KEEP_ALWAYS);
    if ((s->is_reached = jump.kind == GT_OP_BRANCH)) {
        added->dominator = add_dominator(s, s->dominator, jump.a, !jump.detail);
        s->dominator = add_dominator(s, s->dominator, jump.a, jump.detail);
    }
}

static void jump_to(gt_specializer *s, size_t target) {
    add_edge(s, (gt_op){.kind = GT_OP_JUMP}, target);
}

/* The next offset from `offset` at which the states differ, or the end. */
static uint32_t find_difference(const gt_local_byte *a, const gt_local_byte *b, uint32_t offset,
                                uint32_t end) {
    enum { STRIDE = 32 };
    while (offset + STRIDE <= end && memcmp(a + offset, b + offset, STRIDE * sizeof *a) == 0)
        offset += STRIDE;
    while (offset < end && a[offset] == b[offset])
        offset++;
    return offset;
}

/* Phis */

static void add_phi(gt_specializer *s, phis *list, bool is_local, uint32_t place, uint32_t size) {
    gt_width width = !is_local   ? gt_facts(s, s->activation->registers[place])->width
                     : size == 8 ? GT_LONGS
                                 : GT_WORDS;
    phi added = {is_local, place, size, gt_values_add(s, width)};
    GT_SPECIALIZER_ADD(s, *list, added);
}

/* What the current state has in the phi's place, or 0. */
static gt_value read_place(gt_specializer *s, const phi *p) {
    return p->is_local ? gt_local_memory_read(s, p->place, p->size)
                       : s->activation->registers[p->place];
}

static void adopt_phis(gt_specializer *s, const phis *list) {
    GT_EACH_ITEM (const phi, p, *list) {
        if (p->is_local)
            gt_local_memory_write(s, p->place, p->size, p->value);
        else
            s->activation->registers[p->place] = p->value;
    }
}

/* Joins */

static const gt_dominator *common_dominator(const gt_dominator *a, const gt_dominator *b) {
    while (a != b)
        *(a->depth > b->depth ? &a : &b) = (a->depth > b->depth ? a : b)->parent;
    return a;
}

/* Changes the first edge's state to what all have in common, apart from the phis. A register that
 * some edge leaves empty is not used again. */
static phis find_phis(gt_specializer *s, edge *first) {
    phis list = {0};
    for (uint32_t i = 0; i < register_count(s); i++) {
        bool differs = false, is_live = true;
        for (const edge *e = first; e; e = e->next) {
            differs |= e->registers[i] != first->registers[i];
            is_live &= e->registers[i] != 0;
        }
        s->activation->registers[i] = first->registers[i] = is_live ? first->registers[i] : 0;
        if (differs && is_live)
            add_phi(s, &list, false, i, 0);
    }
    const uint32_t end = s->activation->local_end;
    for (uint32_t offset = 0, size;; offset += MAX(size, 1)) {
        uint32_t nearest = end;
        for (const edge *e = first->next; e; e = e->next)
            nearest = find_difference(first->bytes, e->bytes, offset, nearest);
        if ((offset = nearest) == end)
            return list;
        size = 8;
        for (const edge *e = first; e; e = e->next)
            size = MIN(size, gt_local_memory_piece(s, e->bytes, offset));
        for (edge *e = first; e && !size; e = e->next) {
            gt_local_memory_escape(s, e->bytes[offset] / 8);
            e->bytes[offset] = 0;
        }
        if (size)
            add_phi(s, &list, true, offset, size);
    }
}

/* Continues from all the pending edges that have the nearest target. */
static void join(gt_specializer *s) {
    gt_activation *a = s->activation;
    if (s->is_reached)
        jump_to(s, a->pending->target);
    edge *first = a->pending, *last = first;
    while (last->next && last->next->target == first->target)
        last = last->next;
    a->pending = last->next;
    last->next = NULL;
    phis list = first == last ? (phis){0} : find_phis(s, first);
    for (edge *e = first; e && list.count; e = e->next) {
        s->ops.items[e->jump].op.index = s->ops.count;
        s->ops.items[e->jump].leads_to_copies = true;
        restore(s, e);
        GT_EACH_ITEM (const phi, p, list)
            gt_values_copy(s, p->value, read_place(s, p));
        e->jump = s->ops.count;
        gt_specializer_emit(s, (gt_op){.kind = GT_OP_JUMP}, GT_KEEP_IF_BETWEEN);
    }
    for (const edge *e = first; e; e = e->next) {
        s->ops.items[e->jump].op.index = s->ops.count;
        first->dominator = common_dominator(first->dominator, e->dominator);
        gt_specializer_charge(s, list.count + a->local_end / 256);
    }
    restore(s, first);
    adopt_phis(s, &list);
    GT_EACH_ITEM (const phi, p, list)
        gt_facts(s, p->value)->is_choice = true;
    for (edge *e = first, *next; e; e = next) {
        next = e->next;
        discard(s, e);
    }
}

/* Loops */

/* How a loop treats a byte of local memory. A phi's first byte has its size. */
enum { INVARIANT, IN_PHI = 16, UNTRACKED };

typedef struct {
    size_t first, last; /* the last jumps back to the first */
    edge *entry;
    size_t op_count; /* of the new code, at the entry */
    uint64_t address_hash;
    uint8_t *treatments; /* by byte */
} loop;

static bool walk(gt_specializer *s, size_t first, size_t end, size_t loop_end);

static bool go_round(gt_specializer *s, const loop *l) {
    return walk(s, l->first, l->last + 1, l->last);
}

static void roll_back(gt_specializer *s, const loop *l) {
    for (edge **link = &s->activation->pending, *e; (e = *link);) {
        if (e->jump < l->op_count) {
            link = &e->next;
            continue;
        }
        *link = e->next;
        discard(s, e);
    }
    s->ops.count = l->op_count;
    s->address_hash = l->address_hash;
    restore(s, l->entry);
}

/* Finds the invariant bytes that a round has changed after all. False if there are none. */
static bool widen(gt_specializer *s, const loop *l) {
    const uint32_t end = s->activation->local_end;
    bool has_widened = false;
    for (uint32_t offset = 0;
         (offset = find_difference(l->entry->bytes, s->bytes, offset, end)) < end; offset++) {
        if (l->treatments[offset] != INVARIANT)
            continue;
        unsigned size = MIN(gt_local_memory_piece(s, l->entry->bytes, offset),
                            gt_local_memory_piece(s, s->bytes, offset));
        for (unsigned i = 1; i < size; i++)
            size = l->treatments[offset + i] == INVARIANT ? size : 1u << (31 - __builtin_clz(i));
        memset(l->treatments + offset, IN_PHI, size);
        l->treatments[offset] = size ? (uint8_t)size : UNTRACKED;
        has_widened = true;
    }
    return has_widened;
}

/* Each exit from an unrolled loop has to assign whatever any round changes. */
static bool has_many_exits(const gt_specializer *s, const loop *l) {
    enum { MAX_EXITS = 64 };
    unsigned count = 0;
    for (const edge *e = s->activation->pending; e; e = e->next)
        count += e->jump >= l->op_count;
    return count > MAX_EXITS;
}

/* Unrolling pays most if each round uses other elements of a local array, which can then stay in
 * registers. */
static bool unroll(gt_specializer *s, const loop *l) {
    enum { MAX_ROUNDS = 1024, MAX_OPS = 1 << 14, MAX_ALIKE_ROUNDS = 64, MAX_ALIKE_OPS = 1024 };
    uint64_t previous = 0;
    for (unsigned round = 1;; round++) {
        uint64_t before = s->address_hash;
        s->activation->furthest_exit = 0;
        if (!go_round(s, l))
            return true;
        bool is_alike = round > 1 && s->address_hash - before == previous;
        previous = s->address_hash - before;
        if (s->activation->furthest_exit <= l->last || !gt_specializer_has_room(s) ||
            has_many_exits(s, l) || round > (is_alike ? MAX_ALIKE_ROUNDS : MAX_ROUNDS) ||
            s->ops.count - l->op_count > (is_alike ? MAX_ALIKE_OPS : MAX_OPS))
            return false;
    }
}

/* False if a byte that has a phi is not known. It is then untracked from now on. */
static bool read_phis(gt_specializer *s, const loop *l, const phis *list, gt_value *values) {
    bool is_complete = true;
    for (size_t i = 0; i < list->count; i++) {
        const phi *p = &list->items[i];
        if (!(values[i] = read_place(s, p)) && p->is_local) {
            memset(l->treatments + p->place, UNTRACKED, p->size);
            is_complete = false;
        }
    }
    for (uint32_t offset = 0; offset < s->activation->local_end; offset++)
        if (l->treatments[offset] == UNTRACKED)
            gt_local_memory_release(s, offset, 1, true);
    return is_complete;
}

/* The assignments take effect together, though a phi may be assigned another. */
static void assign_phis(gt_specializer *s, const phis *list, gt_value *values) {
    for (size_t i = 0; i < list->count; i++) {
        if (values[i] >= list->items[0].value && values[i] < list->items[i].value) {
            gt_value saved = gt_values_add(s, gt_facts(s, values[i])->width);
            gt_values_copy(s, saved, values[i]);
            values[i] = saved;
        }
    }
    for (size_t i = 0; i < list->count; i++)
        if (values[i] && values[i] != list->items[i].value)
            gt_values_copy(s, list->items[i].value, values[i]);
}

static phis make_loop_phis(gt_specializer *s, const loop *l) {
    const gt_activation *a = s->activation;
    bool *is_written = gt_specializer_allocate(s, register_count(s));
    for (const gt_op *op = a->function->ops + l->first; op < a->function->ops + l->last; op++) {
        if (op->d != GT_NO_REGISTER)
            is_written[op->d / GT_REGISTER_UNIT] = true;
        GT_EACH_RESULT (result, gt_op_list(s->context->code, op))
            is_written[result->r / GT_REGISTER_UNIT] = true;
    }
    phis list = {0};
    for (uint32_t i = 0; i < register_count(s); i++)
        if (is_written[i] && a->registers[i])
            add_phi(s, &list, false, i, 0);
    for (uint32_t offset = 0; offset < a->local_end; offset++)
        if (l->treatments[offset] != INVARIANT && l->treatments[offset] < IN_PHI)
            add_phi(s, &list, true, offset, l->treatments[offset]);
    gt_specializer_charge(s, list.count + a->local_end / 32);
    return list;
}

/* Emits the loop as a loop. False if that must be done again, with fewer assumptions. */
static bool keep_loop(gt_specializer *s, const loop *l) {
    phis list = make_loop_phis(s, l);
    gt_value *values = gt_specializer_allocate(s, list.count * sizeof *values);
    if (!read_phis(s, l, &list, values))
        return false;
    assign_phis(s, &list, values);
    adopt_phis(s, &list);
    size_t start = s->ops.count, escapes = s->escapes.count;
    s->op = &s->activation->function->ops[l->first];
    gt_values_reset(s, GT_KEEP_FOR_LINE);
    if (!go_round(s, l))
        return true;
    bool has_widened = widen(s, l);
    if (!read_phis(s, l, &list, values) || has_widened)
        return false;
    assign_phis(s, &list, values);
    for (size_t i = escapes; i < s->escapes.count; i++)
        if (s->objects.items[s->escapes.items[i]].is_in_scope)
            return false;
    gt_specializer_emit(s, (gt_op){.kind = GT_OP_JUMP, .index = start}, GT_KEEP_ALWAYS);
    s->is_reached = false;
    return true;
}

/* What a loop turned out to need is remembered, as a loop around it may be evaluated again. */
static void evaluate_loop(gt_specializer *s, size_t first, size_t last) {
    gt_activation *a = s->activation;
    const gt_memo key = {.what = &a->function->ops[last], .number = (uintptr_t)a->path};
    const gt_memo *known = gt_memo_find(s, &key, NULL);
    loop l = {first, last, save(s), s->ops.count, s->address_hash, known ? known->data : NULL};
    size_t furthest_exit = a->furthest_exit;
    start_stretch(s, s->dominator);
    if (known || !unroll(s, &l)) {
        if (!known) {
            l.treatments = gt_memo_add(s, &key)->data = gt_specializer_allocate(s, a->local_end);
            widen(s, &l);
        }
        do
            roll_back(s, &l);
        while (!keep_loop(s, &l));
    }
    a->furthest_exit = furthest_exit;
    discard(s, l.entry);
}

/* Branches */

/* Libraries assert the same thing many times. The user's branches all stay, to be reported. */
static const gt_dominator *find_same_test(const gt_specializer *s, const gt_op *branch,
                                          gt_value condition) {
    const gt_ptx_location *location = gt_op_location(branch);
    const gt_dominator *earlier = location && location->file->is_third_party ? s->dominator : NULL;
    for (int i = 0; earlier && i < GT_MAX_DOMINATOR_DISTANCE; i++, earlier = earlier->parent)
        if (earlier->condition == condition)
            return earlier;
    return NULL;
}

/* Returns the index of the operation that comes next. */
static size_t evaluate_branch(gt_specializer *s, const gt_op *op) {
    gt_activation *a = s->activation;
    const gt_op *ops = a->function->ops;
    size_t target = (size_t)(op->target - ops), next = (size_t)(op + 1 - ops);
    gt_op branch = gt_operations_read(s, op);
    const gt_value_facts *condition = gt_facts(s, branch.a);
    if (condition->kind == GT_VALUE_CONSTANT) {
        size_t onward = op[1].kind == GT_OP_JUMP ? (size_t)(op[1].target - ops) : next;
        a->furthest_exit = MAX(a->furthest_exit, MAX(target, onward));
        return condition->bits != op->detail ? target : next;
    }
    if (condition->kind == GT_VALUE_INVERSE) {
        branch.a = condition->base;
        branch.detail ^= 1;
    }
    const gt_dominator *earlier = find_same_test(s, op, branch.a);
    if (earlier)
        return earlier->holds != branch.detail ? target : next;
    branch.detail ^= target < next;
    gt_operations_watch_result(s, &branch);
    add_edge(s, branch, MAX(target, next));
    return MIN(target, next);
}

static size_t evaluate(gt_specializer *s, size_t index) {
    const gt_function *function = s->activation->function;
    const gt_op *op = s->op = &function->ops[index];
    gt_specializer_charge(s, 1);
    switch ((gt_op_kind)op->kind) {
    case GT_OP_BRANCH:
        return evaluate_branch(s, op);
    case GT_OP_JUMP:
        return (size_t)(op->target - function->ops);
    case GT_OP_RETURN:
        return function->op_count;
    case GT_OP_CALL:
        gt_calls_evaluate(s, op);
        s->op = op;
        break;
    default:
        gt_operations_evaluate(s, op);
        s->is_reached = op->kind != GT_OP_EXIT;
    }
    return index + 1;
}

/* Evaluates the operations before `end`. Paths that lead further are left pending. True if the one
 * at `loop_end` jumps back, which it then does in the current state. */
static bool walk(gt_specializer *s, size_t first, size_t end, size_t loop_end) {
    gt_activation *a = s->activation;
    for (size_t index = first;;) {
        size_t nearest = a->pending ? a->pending->target : SIZE_MAX;
        if (s->is_reached && (index > nearest || (index >= end && loop_end != SIZE_MAX))) {
            jump_to(s, index);
            continue;
        }
        index = s->is_reached ? index : nearest;
        if (index >= end)
            return false;
        if (index == nearest)
            join(s);
        size_t last = a->summary->loop_ends[index];
        while (last >= loop_end)
            last = a->summary->inner_loop_ends[last];
        size_t next = index;
        if (last)
            evaluate_loop(s, index, last);
        else if ((next = evaluate(s, index)) <= index)
            return true;
        index = next;
    }
}

/* The arms of a branch on an unset value skip a call of the math library, whose loops might not end
 * there; see shadow/unset_branches.c. */
static void add_bypass(gt_specializer *s) {
    gt_activation *a = s->activation;
    if (!a->unset_result || !a->summary->has_loop || gt_op_location(a->function->ops))
        return;
    a->may_spoil_result = true;
    add_edge(s, (gt_op){.kind = GT_OP_BRANCH, .meaning = GT_MEANS_BYPASS, .a = a->unset_result},
             a->function->op_count);
}

void gt_control_flow_evaluate(gt_specializer *s) {
    add_bypass(s);
    walk(s, 0, s->activation->function->op_count, SIZE_MAX);
    if (s->activation->pending)
        join(s);
}
