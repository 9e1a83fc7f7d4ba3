/* Folds computations whose sources are known, and reuses the results of earlier ones. */
#include "sim/analysis/call_tree.h"
#include "sim/shadow/register_shadow.h"
#include "sim/specialize/specializer.h"

gt_value gt_values_add(gt_specializer *s, gt_width width) {
    GT_SPECIALIZER_ADD(s, s->values, ((gt_value_facts){.width = width, .size = 8}));
    return (gt_value)s->values.count - 1;
}

gt_value gt_values_known(gt_specializer *s, gt_value_facts facts) {
    facts.bits = facts.width == GT_LONGS   ? facts.bits
                 : facts.width == GT_WORDS ? (uint32_t)facts.bits
                                           : facts.bits != 0;
    gt_memo key = {NULL,        facts.bits,   facts.kind,
                   facts.width, facts.object, .detail = facts.object_count};
    const gt_memo *known = gt_memo_find(s, &key, NULL);
    if (known)
        return known->value;
    key.value = gt_values_add(s, facts.width);
    facts.size = 8;
    *gt_facts(s, key.value) = facts;
    return gt_memo_add(s, &key)->value;
}

void gt_values_link(gt_specializer *s, gt_value to, gt_value from) {
    gt_value_link *link = gt_specializer_allocate(s, sizeof *link);
    *link = (gt_value_link){from, gt_facts(s, to)->inputs};
    gt_facts(s, to)->inputs = link;
    if (gt_facts(s, to)->has_escaped)
        gt_local_memory_escape(s, from);
}

gt_value gt_values_reset(gt_specializer *s, gt_keep_rule rule) {
    gt_op reset = {.compute = s->isa->copy[GT_FLAGS],
                   .width = GT_FLAGS,
                   .meaning = GT_MEANS_RESET,
                   .d = gt_values_add(s, GT_FLAGS)};
    return gt_specializer_emit(s, reset, rule)->op.d;
}

void gt_values_copy(gt_specializer *s, gt_value to, gt_value from) {
    gt_width width = gt_facts(s, to)->width;
    gt_op copy = {
        .compute = s->isa->copy[width], .width = width, .flow = GT_FLOW_BYTES, .d = to, .a = from};
    gt_specializer_emit(s, copy, GT_KEEP_IF_USED);
    gt_values_link(s, to, from);
}

static bool dominates(const gt_dominator *earlier, const gt_dominator *later) {
    if (later->depth - earlier->depth > GT_MAX_DOMINATOR_DISTANCE)
        return false;
    while (later->depth > earlier->depth)
        later = later->parent;
    return later == earlier;
}

gt_value gt_values_reuse(gt_specializer *s, gt_op op) {
    enum { MAX_CANDIDATES = 4 };
    /* A step on 16 bits is the one for 32, but leaves the upper half's unset bits behind. */
    uint64_t variant = (uint64_t)op.memop.size << 60 | (uint64_t)op.width << 56 |
                       (uint64_t)op.flow << 52 | (uint64_t)(op.bits[0] == 16) << 48;
    gt_memo key = {(const void *)op.compute, (uint64_t)op.offset ^ variant, op.a, op.b, op.c,
                   .detail = op.detail};
    const gt_memo *earlier = NULL;
    bool is_reusable =
        op.flow != GT_FLOW_QUOTIENT && op.flow != GT_FLOW_NONE && gt_values_may_simplify(s->op);
    for (int i = 0; is_reusable && i < MAX_CANDIDATES && (earlier = gt_memo_find(s, &key, earlier));
         i++)
        if (dominates(earlier->data, s->dominator))
            return earlier->value;
    op.d = key.value = gt_values_add(s, op.width);
    gt_specializer_emit(s, op, GT_KEEP_IF_USED);
    key.data = (void *)s->dominator;
    if (is_reusable)
        gt_memo_add(s, &key);
    return op.d;
}

/* Folding. A step is run as it would be in a kernel, with another rank in a cluster and another
 * thread's tag in each lane. That shows whether its result depends on those. */

static uint64_t bits_in_lane(gt_value_kind kind, uint64_t bits, unsigned lane) {
    const uint64_t tag_step = 4099; /* so that every bit of a tag varies */
    return kind == GT_VALUE_SHARED   ? bits ^ lane % GT_MAX_CLUSTER_BLOCKS << GT_RANK_SHIFT
           : kind == GT_VALUE_TAGGED ? bits + ((lane * tag_step + 1) << GT_TAG_SHIFT)
                                     : bits;
}

static void spread(const gt_specializer *s, gt_value value, uint64_t lanes[GT_LANES]) {
    const gt_value_facts *facts = gt_facts(s, value);
    if (facts->kind == GT_VALUE_CONSTANT || !value) {
        const uint64_t bits = facts->width == GT_LONGS   ? facts->bits
                              : facts->width == GT_WORDS ? facts->bits * 0x100000001
                                                         : -facts->bits;
        s->isa->fill[GT_LONGS](lanes, &bits, NULL, NULL, 0, GT_ALL_LANES);
        return;
    }
    for (unsigned lane = 0; lane < GT_LANES; lane++)
        gt_lane_set(lanes, facts->width, lane, bits_in_lane(facts->kind, facts->bits, lane));
}

static bool fits(const uint64_t *lanes, gt_width width, gt_value_kind kind, uint64_t *bits) {
    *bits = gt_lane_get(lanes, width, 0) - (kind == GT_VALUE_TAGGED) * bits_in_lane(kind, 0, 0);
    if (kind == GT_VALUE_CONSTANT && width != GT_FLAGS) {
        size_t size = width == GT_LONGS ? 8 : 4;
        return memcmp(lanes, (const char *)lanes + size, (GT_LANES - 1) * size) == 0;
    }
    for (unsigned lane = 1; lane < GT_LANES; lane++)
        if (gt_lane_get(lanes, width, lane) != bits_in_lane(kind, *bits, lane))
            return false;
    return true;
}

/* False unless the result is known, though perhaps only but for the tag. */
static bool fold(const gt_specializer *s, const gt_op *op, gt_value_facts *result) {
    const gt_value sources[] = {op->a, op->b, op->c};
    bool is_linear = op->meaning == GT_MEANS_ADD || op->meaning == GT_MEANS_SUBTRACT ||
                     op->meaning == GT_MEANS_EQUAL || op->meaning == GT_MEANS_UNTAG;
    bool has_tags = false;
    for (int i = 0; i < 3; i++) {
        gt_value_kind kind = gt_facts(s, sources[i])->kind;
        has_tags |= kind == GT_VALUE_TAGGED;
        if (sources[i] && kind < GT_VALUE_TAGGED)
            return false;
    }
    /* Only tags that cancel leave an order that a few threads can show. */
    bool are_alike = gt_facts(s, op->a)->kind == gt_facts(s, op->b)->kind;
    bool is_null_test =
        op->meaning == GT_MEANS_EQUAL && !(gt_facts(s, op->a)->bits && gt_facts(s, op->b)->bits);
    if (has_tags &&
        (op->meaning == GT_MEANS_EQUAL || op->meaning == GT_MEANS_LESS ? !are_alike && !is_null_test
                                                                       : !is_linear))
        return false;
    alignas(64) uint64_t lanes[4][GT_LANES];
    for (int i = 0; i < 3; i++)
        spread(s, sources[i], lanes[i]);
    op->compute(lanes[3], lanes[0], lanes[1], lanes[2], op->detail, GT_ALL_LANES);
    *result = (gt_value_facts){GT_VALUE_CONSTANT, .width = op->width};
    for (; result->kind >= GT_VALUE_TAGGED; result->kind--)
        if (fits(lanes[3], op->width, result->kind, &result->bits))
            return result->kind != GT_VALUE_SHARED || result->bits; /* 0 is never by rank */
    return false;
}

/* A local address stays within its object when a known distance is added. The exception is a
 * frame's base, from which the first addition picks one. Any other use of an address but a
 * comparison makes it escape. */
static void follow_address(gt_specializer *s, const gt_op *op, gt_value_facts *result) {
    const gt_value_facts a = *gt_facts(s, op->a), b = *gt_facts(s, op->b);
    bool is_move = op->meaning == GT_MEANS_UNTAG ||
                   (op->meaning == GT_MEANS_ADD && !a.object != !b.object) ||
                   (op->meaning == GT_MEANS_SUBTRACT && !b.object);
    if (result && is_move && (a.object || b.object)) {
        result->object = a.object | b.object;
        result->object_count = a.object_count | b.object_count;
        uint32_t offset = result->bits % (1u << GT_LOCAL_BITS) - GT_LOCAL_START;
        const gt_local_object *first = &s->objects.items[result->object];
        if (result->object_count > 1 && !gt_op_is_named(op, "cvta") && first->is_in_scope &&
            offset >= first->start && offset < first[result->object_count - 1].end) {
            result->object = s->object_at[offset];
            result->object_count = 1;
        }
        return;
    }
    bool is_distance = result && op->meaning == GT_MEANS_SUBTRACT && a.object == b.object;
    if (op->meaning == GT_MEANS_EQUAL || op->meaning == GT_MEANS_LESS || is_distance)
        return;
    gt_local_memory_escape(s, op->a);
    gt_local_memory_escape(s, op->b);
    gt_local_memory_escape(s, op->c);
}

/* Identities */

static bool is_constant(const gt_specializer *s, gt_value value, uint64_t bits) {
    const gt_value_facts *facts = gt_facts(s, value);
    bits &= facts->width == GT_LONGS ? UINT64_MAX : facts->width == GT_WORDS ? UINT32_MAX : 1;
    return facts->kind == GT_VALUE_CONSTANT && facts->bits == bits;
}

/* The result, if `b` is the operation's identity element or its absorbing one; else 0. */
static gt_value apply_identity(const gt_specializer *s, const gt_op *op, gt_value a, gt_value b) {
    bool is_zero = is_constant(s, b, 0), is_full = is_constant(s, b, UINT64_MAX);
    if (op->meaning == GT_MEANS_MULTIPLY)
        return is_zero ? b : is_constant(s, b, 1) ? a : 0;
    if (op->flow == GT_FLOW_AND)
        return is_zero ? b : is_full ? a : 0;
    if (op->flow == GT_FLOW_OR)
        return is_full ? b : is_zero ? a : 0;
    return op->meaning == GT_MEANS_ADD && is_zero && gt_facts(s, a)->object_count < 2 ? a : 0;
}

/* A source that the result is sure to equal, or 0. */
static gt_value find_equal_source(const gt_specializer *s, const gt_op *op) {
    const gt_value_facts *a = gt_facts(s, op->a);
    if (op->meaning == GT_MEANS_SELECT && gt_facts(s, op->c)->kind == GT_VALUE_CONSTANT)
        return gt_facts(s, op->c)->bits ? op->a : op->b;
    if (op->meaning == GT_MEANS_INVERT)
        return a->kind == GT_VALUE_INVERSE ? a->base : 0;
    if (op->compute == s->isa->extend[GT_WORDS])
        return op->detail < GT_EXTEND_SIGN && 8 * a->size <= op->detail ? op->a : 0;
    gt_value same = apply_identity(s, op, op->a, op->b);
    return same ? same : apply_identity(s, op, op->b, op->a);
}

/* Puts a constant term last, and joins it with that of an earlier sum. */
static void normalize_sum(gt_specializer *s, gt_op *op) {
    if (gt_facts(s, op->a)->kind == GT_VALUE_CONSTANT) {
        gt_value constant = op->a;
        op->a = op->b;
        op->b = constant;
    }
    const gt_value_facts a = *gt_facts(s, op->a), b = *gt_facts(s, op->b);
    if (a.kind == GT_VALUE_SUM && b.kind == GT_VALUE_CONSTANT) {
        op->a = a.base;
        op->b = gt_values_constant(s, op->width, a.bits + b.bits);
    }
}

/* The low bytes of an extension are its source's, so it need not be an escape. */
static gt_value extend_word(gt_specializer *s, gt_op op) {
    const gt_value_facts source = *gt_facts(s, op.a);
    gt_value result = gt_values_reuse(s, op);
    gt_value_facts *facts = gt_facts(s, result);
    unsigned size = op.detail % GT_EXTEND_SIGN / 8;
    bool is_part = source.part_size >= size;
    facts->whole = is_part ? source.whole : op.a;
    facts->part_start = is_part ? source.part_start : 0;
    facts->part_size = (uint8_t)size;
    facts->size = op.detail < GT_EXTEND_SIGN && op.detail % 8 == 0 ? (uint8_t)size : 8;
    if (source.kind == GT_VALUE_CHOICE &&
        (gt_facts(s, source.choices[0])->bits | gt_facts(s, source.choices[1])->bits) == 1) {
        facts->kind = GT_VALUE_CHOICE; /* a bool stays what it is */
        facts->base = source.base;
        memcpy(facts->choices, source.choices, sizeof source.choices);
    }
    gt_values_link(s, result, op.a);
    return result;
}

/* An element's address takes one step, and not three. */
static void fuse_index(const gt_specializer *s, gt_op *op) {
    for (int i = 0; i < 2 && op->meaning == GT_MEANS_ADD; i++) {
        const gt_value_facts *index = gt_facts(s, i ? op->a : op->b);
        if (index->kind == GT_VALUE_INDEX || index->kind == GT_VALUE_SIGNED_INDEX)
            *op = (gt_op){.compute = s->isa->index[index->kind == GT_VALUE_SIGNED_INDEX],
                          .width = GT_LONGS,
                          .flow = GT_FLOW_SUM,
                          .meaning = GT_MEANS_INDEX,
                          .detail = (uint32_t)index->bits,
                          .a = i ? op->b : op->a,
                          .b = index->base};
    }
}

/* Notes how the result was made, if a later step may be simplified by that. */
static void note_form(const gt_specializer *s, const gt_op *op, gt_value_facts *result) {
    enum { MAX_SHIFT = 32 };
    const gt_value_facts *a = gt_facts(s, op->a), *b = gt_facts(s, op->b);
    result->base = op->a;
    if (op->meaning == GT_MEANS_ADD && b->kind == GT_VALUE_CONSTANT) {
        result->kind = GT_VALUE_SUM;
        result->bits = b->bits;
    } else if (op->meaning == GT_MEANS_INVERT) {
        result->kind = GT_VALUE_INVERSE;
    } else if (op->compute == s->isa->extend[GT_LONGS] && op->detail % GT_EXTEND_SIGN == 32) {
        result->kind = op->detail & GT_EXTEND_SIGN ? GT_VALUE_SIGNED_INDEX : GT_VALUE_INDEX;
    } else if (op->meaning == GT_MEANS_SHIFT && a->bits + op->detail < MAX_SHIFT &&
               (a->kind == GT_VALUE_INDEX || a->kind == GT_VALUE_SIGNED_INDEX)) {
        result->kind = a->kind;
        result->base = a->base;
        result->bits = a->bits + op->detail;
    } else if (op->meaning == GT_MEANS_SELECT && gt_values_is_number(s, op->a) &&
               gt_values_is_number(s, op->b)) {
        result->kind = GT_VALUE_CHOICE;
        result->base = op->c;
        result->choices[0] = op->b;
        result->choices[1] = op->a;
    }
}

static gt_value emit_step(gt_specializer *s, gt_op op, bool may_simplify) {
    if (op.compute == s->isa->extend[GT_WORDS] && op.detail % GT_EXTEND_SIGN >= 8)
        return extend_word(s, op);
    follow_address(s, &op, NULL);
    if (may_simplify && op.meaning == GT_MEANS_ADD) {
        normalize_sum(s, &op);
        if (gt_facts(s, op.b)->kind != GT_VALUE_CONSTANT)
            fuse_index(s, &op);
    }
    gt_value result = gt_values_reuse(s, op);
    gt_value_facts *facts = gt_facts(s, result);
    if (may_simplify) {
        note_form(s, &op, facts);
    } else if (op.flow == GT_FLOW_NONE && op.width != GT_FLAGS) {
        facts->whole = s->unset;
        facts->part_size = op.width == GT_LONGS ? 8 : 4;
    }
    return result;
}

/* Takes a constant term out of an address, and returns it. The term then ends up in an access's
 * offset, and the rows of a tile can share one register. */
static uint64_t take_constant_term(gt_specializer *s, gt_value *address) {
    gt_value_facts facts = *gt_facts(s, *address);
    if (facts.kind == GT_VALUE_SUM) {
        *address = facts.base;
        return facts.bits;
    }
    uint64_t shared = facts.bits % GT_SHARED_WINDOW, granule = shared >> GT_SHARED_GRANULE_BITS;
    const gt_region *region = facts.kind == GT_VALUE_SHARED && granule < GT_SHARED_GRANULES
                                  ? s->context->code->shared[granule]
                                  : NULL;
    if (!region)
        return 0;
    facts.bits -= shared - region->address;
    *address = gt_values_known(s, facts);
    return shared - region->address;
}

static gt_value emit_long_sum(gt_specializer *s, gt_op op) {
    gt_op rest = op;
    uint64_t term = take_constant_term(s, &rest.a) + take_constant_term(s, &rest.b);
    op.a = emit_step(s, rest, true);
    op.b = gt_values_constant(s, GT_LONGS, term);
    return term ? emit_step(s, op, true) : op.a;
}

/* -G code turns a condition into 0 or 1, and tests that again. The condition itself, or 0. */
static gt_value find_tested_condition(const gt_specializer *s, gt_op op) {
    const gt_value_facts *tested = gt_facts(s, op.a);
    if (op.meaning != GT_MEANS_EQUAL || tested->kind != GT_VALUE_CHOICE)
        return 0;
    for (unsigned holds = 0; holds < 2; holds++) {
        gt_value_facts outcome;
        op.a = tested->choices[holds];
        if (!fold(s, &op, &outcome) || outcome.bits != holds)
            return 0;
    }
    return tested->base;
}

gt_value gt_values_compute(gt_specializer *s, gt_op op) {
    if (op.compute == s->isa->copy[op.width] && op.flow == GT_FLOW_MOVE)
        return op.a;
    if (op.flow == GT_FLOW_QUOTIENT && gt_facts(s, op.b)->kind == GT_VALUE_CONSTANT &&
        gt_facts(s, op.b)->bits)
        op.flow = GT_FLOW_MIX;
    if (op.flow == GT_FLOW_QUOTIENT || op.flow == GT_FLOW_NONE)
        return emit_step(s, op, false);
    gt_value_facts known;
    if (fold(s, &op, &known)) {
        follow_address(s, &op, &known);
        if (known.kind != GT_VALUE_TAGGED)
            return gt_values_known(s, known);
        op.offset = known.object; /* so that no result for another object is reused */
        gt_value result = gt_values_reuse(s, op);
        known.size = 8;
        *gt_facts(s, result) = known;
        return result;
    }
    bool may_simplify = gt_values_may_simplify(s->op);
    gt_value same = may_simplify ? find_equal_source(s, &op) : 0;
    same = may_simplify && !same ? find_tested_condition(s, op) : same;
    if (same)
        return same;
    bool is_long_sum = may_simplify && op.meaning == GT_MEANS_ADD && op.width == GT_LONGS &&
                       gt_facts(s, op.a)->kind != GT_VALUE_CONSTANT &&
                       gt_facts(s, op.b)->kind != GT_VALUE_CONSTANT;
    return is_long_sum ? emit_long_sum(s, op) : emit_step(s, op, may_simplify);
}
