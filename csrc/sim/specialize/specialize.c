#include "sim/specialize/specializer.h"

enum {
    /* In operations evaluated. Past the first, the code stops growing. */
    MAX_GROWTH_WORK = 1 << 20,
    MAX_WORK = 1 << 22,
    MAX_GROWTH_OPS = 1 << 18,
    MAX_OPS = 1 << 19,
};

_Noreturn void gt_specializer_abandon(gt_specializer *s) {
    longjmp(s->abandon, 1);
}

void *gt_specializer_allocate(gt_specializer *s, size_t size) {
    void *bytes = gt_arena_allocate(&s->arena, size);
    if (!bytes)
        gt_specializer_abandon(s);
    return bytes;
}

void gt_specializer_charge(gt_specializer *s, uint64_t work) {
    if ((s->work += work) > MAX_WORK)
        gt_specializer_abandon(s);
}

bool gt_specializer_has_room(const gt_specializer *s) {
    return s->work < MAX_GROWTH_WORK && s->ops.count < MAX_GROWTH_OPS;
}

gt_residual *gt_specializer_emit(gt_specializer *s, gt_op op, gt_keep_rule rule) {
    op.source = s->op->source;
    op.original = s->op;
    op.inlined_at = s->activation->call;
    size_t index = s->ops.count;
    if (index == MAX_OPS)
        gt_specializer_abandon(s);
    if (index == s->most_ops) {
        GT_SPECIALIZER_ADD(s, s->ops, ((gt_residual){0}));
        s->most_ops++;
    }
    s->ops.items[index] = (gt_residual){op, .rule = rule};
    s->ops.count = index + 1;
    return &s->ops.items[index];
}

static gt_memo **bucket_of(const gt_specializer *s, const gt_memo *key) {
    const uint64_t words[] = {(uintptr_t)key->what, key->number, (uint64_t)key->a << 32 | key->b,
                              (uint64_t)key->c << 32 | key->detail};
    uint64_t hash = 0;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        hash = (hash ^ hash >> 29 ^ words[i]) * 0x9e3779b97f4a7c15;
    return &s->memos[hash >> 32 & s->memo_mask];
}

gt_memo *gt_memo_find(const gt_specializer *s, const gt_memo *key, const gt_memo *after) {
    gt_memo *memo = after ? after->next : *bucket_of(s, key);
    while (memo && memcmp(memo, key, offsetof(gt_memo, value)) != 0)
        memo = memo->next;
    return memo;
}

/* Entries with one key keep their order. */
static void enlarge_memos(gt_specializer *s) {
    gt_memo **old = s->memos;
    size_t buckets = s->memo_mask + 1;
    s->memos = gt_specializer_allocate(s, 4 * buckets * sizeof(gt_memo *));
    s->memo_mask = 4 * buckets - 1;
    for (size_t i = 0; i < buckets; i++) {
        gt_memo **ends[4];
        for (size_t part = 0; part < 4; part++)
            ends[part] = &s->memos[part * buckets + i];
        for (gt_memo *memo = old[i]; memo; memo = memo->next) {
            size_t part = (size_t)(bucket_of(s, memo) - s->memos) / buckets;
            *ends[part] = memo;
            ends[part] = &memo->next;
        }
        for (size_t part = 0; part < 4; part++)
            *ends[part] = NULL;
    }
}

gt_memo *gt_memo_add(gt_specializer *s, const gt_memo *key) {
    if (++s->memo_count > 2 * s->memo_mask)
        enlarge_memos(s);
    gt_memo **bucket = bucket_of(s, key), *memo = gt_specializer_allocate(s, sizeof *memo);
    *memo = *key;
    memo->next = *bucket;
    return *bucket = memo;
}

static void start(gt_specializer *s) {
    const gt_code *code = s->context->code;
    size_t op_count = 0, buckets = 256;
    GT_EACH_ITEM (gt_function *const, function, code->functions)
        op_count += (*function)->op_count;
    while (buckets < 2 * op_count)
        buckets *= 2;
    s->memos = gt_specializer_allocate(s, buckets * sizeof(gt_memo *));
    s->memo_mask = buckets - 1;
    s->summaries = gt_specializer_allocate(s, code->functions.count * sizeof(void *));
    s->constants =
        gt_specializer_allocate(s, code->constant_bytes / GT_REGISTER_UNIT * sizeof *s->constants);
    s->bytes = gt_specializer_allocate(s, GT_MAX_SPECIALIZED_STACK * sizeof *s->bytes);
    s->object_at = gt_specializer_allocate(s, GT_MAX_SPECIALIZED_STACK * sizeof *s->object_at);
    s->dominator = gt_specializer_allocate(s, sizeof *s->dominator);
    s->is_reached = true;
    gt_values_add(s, GT_WORDS); /* so that 0 is none */
    GT_SPECIALIZER_ADD(s, s->objects, ((gt_local_object){0}));
    s->unset = gt_values_add(s, GT_LONGS);
    GT_EACH_ITEM (const gt_shared_address, address, code->shared_addresses) {
        gt_value_facts facts = {GT_VALUE_SHARED, .width = address->width};
        memcpy(&facts.bits, code->constants + address->offset, address->width == GT_LONGS ? 8 : 4);
        s->constants[address->offset / GT_REGISTER_UNIT][address->width] =
            gt_values_known(s, facts);
    }
}

static void specialize(gt_specializer *s, gt_decoder *d) {
    gt_code *code = s->context->code;
    start(s);
    gt_calls_evaluate_kernel(s);
    if (!(d->function = gt_arena_duplicate(&code->arena, code->kernel, sizeof *code->kernel)))
        return;
    d->function->register_bytes = 0;
    d->function->specialized_stack_bytes = s->stack_size;
    d->function->has_escapes = s->escapes.count;
    gt_dead_code_remove(s, d);
    if (!d->scratch.failed)
        gt_prologue_hoist(d);
    if (!d->scratch.failed)
        gt_allocate_registers(d);
    if (!d->scratch.failed && !code->arena.failed)
        code->kernel = d->function;
}

static void specialize_or_abandon(gt_specializer *s, gt_decoder *d) {
    if (!setjmp(s->abandon))
        specialize(s, d);
}

void gt_specialize(gt_code_context *context) {
    gt_specializer s = {context, .isa = context->code->isa};
    gt_decoder d = {.context = context};
    specialize_or_abandon(&s, &d);
    context->scratch.failed |= s.arena.failed || d.scratch.failed;
    gt_arena_free(&s.arena);
    gt_arena_free(&d.scratch);
}
