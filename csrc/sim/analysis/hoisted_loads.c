#include "sim/analysis/hoisted_loads.h"

#include "sim/analysis/register_uses.h"
#include "sim/decode/cfg.h"
#include "sim/decode/operand_list.h"
#include "sim/memory/resolve.h"
#include "sim/shadow/register_shadow.h"

#include <stdlib.h>
#include <sys/param.h>

/* Past any of these, a value counts as used. The optimiser hoists only short computations. */
enum { MAX_HOLDERS = 16, MAX_DEPTH = 8, MAX_STEPS = 1 << 20 };

/* A PTX register that holds the loaded value, or something computed from it, in these lanes. */
typedef struct {
    uint32_t number;
    gt_mask lanes;
    unsigned depth;
} holder;

typedef struct {
    const gt_function *function;
    holder holders[MAX_HOLDERS];
    gt_mask used;
} value_trace;

/* The lanes in which the operand holds the value. `depth` is raised to the holders'. */
static gt_mask find_held(const value_trace *t, const gt_ptx_operand *operand, unsigned *depth) {
    gt_mask lanes = 0;
    for (size_t i = 0; operand->kind >= GT_OPERAND_LIST && i < operand->list.count; i++)
        lanes |= find_held(t, &operand->list.items[i], depth);
    for (const holder *h = t->holders; h < t->holders + MAX_HOLDERS; h++) {
        if (h->lanes && operand->kind == GT_OPERAND_REGISTER && h->number == operand->number) {
            lanes |= h->lanes;
            *depth = MAX(*depth, h->depth);
        }
    }
    return lanes;
}

/* The register is assigned in `lanes`, and holds the value in `held`, which are among those. */
static void assign(value_trace *t, uint32_t number, gt_mask lanes, gt_mask held, unsigned depth) {
    holder *place = NULL;
    for (holder *h = t->holders; h < t->holders + MAX_HOLDERS; h++) {
        h->lanes &= h->number == number ? ~lanes : GT_ALL_LANES;
        place = !place && !h->lanes ? h : place;
    }
    if (place && depth <= MAX_DEPTH)
        *place = (holder){number, held, depth};
    else
        t->used |= held;
}

/* `ignored` has the lanes in which each of the first two sources does not affect the result.
 * Arithmetic into a register that is assigned elsewhere too, as a sum is, counts as a use. */
static void follow(value_trace *t, const gt_ptx_instruction *instruction, gt_mask lanes,
                   const gt_mask ignored[2]) {
    const gt_ptx_operand *operands = instruction->operands.items;
    bool writes = gt_instruction_writes_first(instruction),
         passes_on = writes && gt_instruction_only_computes(instruction);
    unsigned depth = 0;
    gt_mask held = instruction->predicate ? find_held(t, instruction->predicate, &depth) : 0;
    for (size_t k = writes; k < instruction->operands.count; k++)
        held |= find_held(t, &operands[k], &depth) & ~(k == 1 || k == 2 ? ignored[k - 1] : 0);
    held &= lanes;
    if (!passes_on || instruction->predicate) {
        t->used |= held;
        held = 0;
    }
    if (!writes || instruction->predicate)
        return;
    GT_EACH_REGISTER (result, operands) {
        if (t->function->register_uses[result->number].writes > 1 &&
            !gt_token_is(instruction->name, "mov"))
            t->used |= held;
        assign(t, result->number, lanes, held, depth + 1);
    }
}

/* The lanes that have yet to use the value, and still may. */
static gt_mask find_undecided(const value_trace *t, size_t position) {
    gt_mask lanes = 0;
    for (const holder *h = t->holders; h < t->holders + MAX_HOLDERS; h++)
        if (h->lanes && position <= t->function->register_uses[h->number].horizon)
            lanes |= h->lanes;
    return lanes & ~t->used;
}

static const gt_ptx_operand *result_of(const gt_ptx_instruction *load, unsigned element) {
    const gt_ptx_operand *results = load->operands.items;
    return results->kind == GT_OPERAND_LIST ? &results->list.items[element] : results;
}

static value_trace start_trace(const gt_function *function, const gt_ptx_operand *result,
                               gt_mask lanes) {
    value_trace t = {.function = function};
    if (result->kind == GT_OPERAND_REGISTER && function->register_uses[result->number].is_read)
        t.holders[0] = (holder){result->number, lanes, 0};
    return t;
}

/* Whether it is an element of a vector that nothing reads. */
static bool may_be_widening(const gt_function *function, const gt_ptx_instruction *load,
                            unsigned element) {
    const gt_ptx_operand *results = load->operands.items;
    return results->kind == GT_OPERAND_LIST && results->list.count > 1 &&
           !start_trace(function, result_of(load, element), GT_ALL_LANES).holders[0].lanes;
}

static bool may_ignore_source(const gt_ptx_instruction *instruction) {
    return gt_instruction_is(instruction, " selp and or ");
}

/* Whether the value is used before the next jump, whatever the registers hold. */
static bool is_always_used(value_trace *t, const gt_ptx_instruction *load) {
    const gt_ptx_function *syntax = t->function->syntax;
    for (size_t i = (size_t)(load - syntax->body.items) + 1;
         i < syntax->body.count && find_undecided(t, i); i++) {
        const gt_ptx_instruction *next = &syntax->body.items[i];
        gt_mask ignored = may_ignore_source(next) ? GT_ALL_LANES : 0;
        follow(t, next, GT_ALL_LANES, (gt_mask[]){ignored, ignored});
        if (gt_instruction_is(next, " bra brx ret exit "))
            break;
    }
    return t->used;
}

/* The optimiser hoists a load only if it cannot fault. It never knows that of global memory that is
 * reached through a pointer, though it may widen a vector there. */
static bool is_known_to_be_mapped(const gt_decoder *d, const gt_op *load) {
    return load->memop.space > GT_SPACE_GLOBAL ||
           d->instruction->operands.items[1].list.items[0].kind == GT_OPERAND_VARIABLE;
}

bool gt_hoisted_load_is_possible(gt_decoder *d, const gt_op *load, unsigned element) {
    gt_function *function = d->function;
    if (gt_linked_ptx_has_debug_build(d->context->code->linked_ptx) || function->syntax->is_debug ||
        d->is_refused || load->memop.order != GT_ORDER_WEAK || load->memop.base == GT_BASE_FRAME ||
        load->memop.space == GT_SPACE_PARAM || d->instruction->predicate ||
        !gt_register_uses_list(d))
        return false;
    value_trace t = start_trace(function, result_of(d->instruction, element), GT_ALL_LANES);
    return may_be_widening(function, d->instruction, element) ||
           (is_known_to_be_mapped(d, load) && !is_always_used(&t, d->instruction));
}

/* The run ahead of a warp, whose registers are a copy meanwhile. */
typedef struct {
    value_trace trace;
    gt_warp *warp;
    gt_mask *unknown; /* for each register, the lanes whose value cannot be foreseen */
    unsigned stale;   /* a bit for each state space that may have changed by then */
    unsigned steps, path_count;
    struct path {
        const gt_op *op;
        gt_mask lanes;
    } paths[GT_LANES]; /* those still to be followed */
} lookahead;

static gt_mask unknown_in(const lookahead *l, gt_register r) {
    return r & 1 ? 0 : l->unknown[r / GT_REGISTER_UNIT];
}

/* Sets the result of a load, unobserved. Returns the lanes whose address allowed that. */
static gt_mask peek(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    GT_EACH_ACTIVE (lane, lanes) {
        uint64_t address = gt_resolve_address(warp, op, lane), value = 0;
        gt_resolved_range range = gt_resolve_find(warp, op->memop.space, address);
        /* Beside a GPU, global memory is copied only when an access is observed. */
        if (!range.region || !range.host || !gt_resolve_holds(range, address, op->memop.size) ||
            (!range.owner && op->memop.space != GT_SPACE_PARAM &&
             gt_warp_grid(warp)->common_observers[GT_LOADER]))
            lanes &= ~(1u << lane);
        else
            memcpy(&value, range.host + (address - range.start), op->memop.size);
        gt_lane_set(gt_warp_register(warp, op->d), op->width, lane, value);
    }
    return lanes;
}

static bool may_be_foreseen(const lookahead *l, const gt_op *op) {
    gt_space space = op->memop.space;
    return op->memop.order == GT_ORDER_WEAK &&
           (op->memop.is_noncoherent || space == GT_SPACE_CONST ||
            !(space == GT_SPACE_GENERIC ? l->stale : l->stale & (1u << space | 1)));
}

/* Gives the lanes the operation's result, if that needs nothing but registers and memory. Returns
 * the lanes that have it. */
static gt_mask evaluate(lookahead *l, const gt_op *op, gt_mask lanes) {
    gt_warp *warp = l->warp;
    lanes &= ~(unknown_in(l, op->a) | unknown_in(l, op->b) | unknown_in(l, op->c));
    if (op->kind == GT_OP_COMPUTE) {
        alignas(64) uint64_t result[GT_LANES];
        op->compute(result, gt_warp_register(warp, op->a), gt_warp_register(warp, op->b),
                    gt_warp_register(warp, op->c), op->detail, lanes);
        gt_warp_set(warp, op, result, lanes);
        return lanes;
    }
    if (!lanes || op->kind != GT_OP_EFFECT || op->d == GT_NO_REGISTER)
        return 0;
    bool is_load = gt_token_is(op->source->name, "ld");
    bool is_parameter = is_load && op->memop.space == GT_SPACE_PARAM && op->a & 1 &&
                        op->memop.base == GT_BASE_LONG && op->offset;
    if (is_parameter || gt_token_is(op->source->name, "mov"))
        return !warp->code->parameters->unset && op->effect(warp, op, lanes) ? lanes : 0;
    return is_load && may_be_foreseen(l, op) ? peek(warp, op, lanes) : 0;
}

static void note_results(lookahead *l, const gt_op *op, gt_mask lanes, gt_mask known) {
    if (op->kind == GT_OP_EFFECT && op->memop.mode == GT_WRITE && op->flow != GT_FLOW_LIST)
        l->stale |= 1u << op->memop.space;
    else if (op->kind < GT_OP_BRANCH && op->kind != GT_OP_COMPUTE && op->source &&
             (!gt_instruction_writes_first(op->source) || op->memop.order != GT_ORDER_WEAK))
        l->stale = UINT32_MAX;
    GT_EACH_RESULT (result, gt_op_list(l->warp->code, op))
        l->unknown[result->r / GT_REGISTER_UNIT] |= lanes;
    if (op->d != GT_NO_REGISTER)
        l->unknown[op->d / GT_REGISTER_UNIT] = (unknown_in(l, op->d) | lanes) & ~known;
}

/* The lanes in which a source is known to be 0, or for a predicate to be `flag`. */
static gt_mask find_equal(const lookahead *l, gt_register r, gt_width width, bool flag) {
    gt_mask lanes = 0;
    for (unsigned lane = 0; lane < GT_LANES && (width == GT_FLAGS || !flag); lane++)
        lanes |= (gt_mask)(gt_lane_get(gt_warp_register(l->warp, r), width, lane) == flag) << lane;
    return lanes & ~unknown_in(l, r);
}

static bool starts_instruction(const lookahead *l, const gt_op *op) {
    return op->source && op->kind != GT_OP_JUMP &&
           (op == l->trace.function->ops || op[-1].source != op->source);
}

/* `op` is the instruction's first. A source that holds the value decides nothing. */
static void follow_instruction(lookahead *l, const gt_op *op, gt_mask lanes) {
    const gt_ptx_instruction *instruction = op->source;
    gt_mask ignored[2] = {0};
    while (op->kind < GT_OP_BRANCH && op[1].source == instruction && op->d == GT_NO_REGISTER)
        op++; /* past a mark for coverage */
    if (op->kind == GT_OP_COMPUTE && (op[1].source != instruction || op[1].kind >= GT_OP_BRANCH) &&
        may_ignore_source(instruction)) {
        bool is_select = gt_token_is(instruction->name, "selp"), is_or = op->flow == GT_FLOW_OR;
        unsigned depth = 0;
        for (unsigned k = 0; k < 2; k++)
            ignored[k] =
                is_select ? find_equal(l, op->c, GT_FLAGS, k)
                          : find_equal(l, k ? op->a : op->b, op->width, is_or) &
                                ~find_held(&l->trace, &instruction->operands.items[2 - k], &depth);
    }
    follow(&l->trace, instruction, lanes, ignored);
}

/* For a branch that cannot be foreseen: assumes that all the code up to where its arms join may
 * run, and returns that place. Basic blocks are in an order that keeps such code together. */
static const gt_op *skip_arms(lookahead *l, const gt_op *branch, gt_mask lanes) {
    const gt_op *first = branch, *end = branch + 1;
    for (const gt_op *op = first; op < end; l->steps++) {
        const gt_op *target = gt_op_jumps(op) ? op->target : op;
        end = MAX(end, target);
        op = target < first ? (first = target) : op + 1;
    }
    for (const gt_op *op = first; op < end; op++) {
        unsigned depth = 0;
        const gt_ptx_instruction *source = starts_instruction(l, op) ? op->source : NULL;
        if (source && source->predicate)
            l->trace.used |= find_held(&l->trace, source->predicate, &depth) & lanes;
        for (size_t k = source && gt_instruction_writes_first(source);
             source && k < source->operands.count; k++)
            l->trace.used |= find_held(&l->trace, &source->operands.items[k], &depth) & lanes;
        note_results(l, op, lanes, 0);
    }
    return end;
}

static void add_path(lookahead *l, const gt_op *op, gt_mask lanes) {
    if (lanes)
        l->paths[l->path_count++] = (struct path){op, lanes};
}

static void branch(lookahead *l, const gt_op *op, gt_mask lanes) {
    gt_mask unknown = lanes & unknown_in(l, op->a);
    gt_mask taken = *(const gt_mask *)gt_warp_register(l->warp, op->a) ^ -op->detail;
    add_path(l, op->target, lanes & ~unknown & taken);
    add_path(l, op + 1, lanes & ~unknown & ~taken);
    if (unknown)
        add_path(l, skip_arms(l, op, unknown), unknown);
}

static void follow_path(lookahead *l, struct path path) {
    const gt_function *function = l->trace.function;
    gt_mask lanes = path.lanes;
    for (const gt_op *op = path.op; op < function->ops + function->op_count;) {
        if (starts_instruction(l, op)) {
            size_t position = (size_t)(op->source - function->syntax->body.items);
            if (!(lanes &= find_undecided(&l->trace, position)))
                return;
            follow_instruction(l, op, lanes);
        }
        if (++l->steps > MAX_STEPS)
            l->trace.used |= lanes;
        if (op->kind == GT_OP_BRANCH)
            branch(l, op, lanes);
        if (l->steps > MAX_STEPS || (op->kind >= GT_OP_BRANCH && op->kind != GT_OP_JUMP))
            return;
        note_results(l, op, lanes, evaluate(l, op, lanes));
        op = op->kind == GT_OP_JUMP ? op->target : op + 1;
    }
}

/* If memory runs out, all lanes count as users. */
static gt_mask find_users(gt_warp *warp, const gt_op *op, gt_mask active) {
    const gt_function *function = warp->frame->function;
    lookahead l = {start_trace(function, result_of(op->source, op->detail), active), .warp = warp};
    if (!l.trace.holders[0].lanes)
        return 0;
    size_t size = function->register_bytes + (size_t)2 * GT_REGISTER_UNIT;
    char *copy = aligned_alloc(64, 2 * size);
    if (!copy)
        return active;
    warp->bases[0] = memcpy(copy, warp->frame->registers, function->register_bytes);
    l.unknown = memset(copy + size, 0, size / GT_REGISTER_UNIT * sizeof(gt_mask));
    note_results(&l, op, active, 0);
    for (add_path(&l, op + 1, active); l.path_count;)
        follow_path(&l, l.paths[--l.path_count]);
    gt_warp_select(warp, warp->frame);
    free(copy);
    return l.trace.used & active;
}

/* These count whatever becomes of the value. */
static gt_mask find_invalid(const gt_warp *warp, const gt_op *op, gt_mask lanes, bool may_overrun) {
    gt_mask invalid = 0;
    GT_EACH_ACTIVE (lane, lanes) {
        uint64_t address = gt_resolve_address(warp, op, lane);
        gt_resolved_range range = gt_resolve_find(warp, op->memop.space, address);
        if (!gt_resolve_aligns(range, address, op->memop) ||
            !(may_overrun || (range.region && gt_resolve_holds(range, address, op->memop.size))))
            invalid |= 1u << lane;
    }
    return invalid;
}

bool gt_load_for_users(gt_warp *warp, const gt_op *op, gt_mask active, gt_mask users,
                       bool may_overrun, gt_effect *load) {
    users |= find_invalid(warp, op, active & ~users, may_overrun);
    /* The load may overwrite the other lanes of its result. */
    alignas(64) uint64_t discarded[GT_LANES];
    void *result = gt_warp_register(warp, op->d);
    size_t size = GT_REGISTER_UNIT << (op->width == GT_LONGS);
    peek(warp, op, active & ~users);
    memcpy(discarded, result, size);
    if (!load(warp, op, users))
        return false;
    gt_warp_set(warp, op, discarded, active & ~users);
    return true;
}

/* The optimiser overruns a variable only to widen a vector. */
bool gt_hoisted_load_run(gt_warp *warp, const gt_op *op, gt_mask active, gt_effect *load) {
    return gt_load_for_users(warp, op, active, find_users(warp, op, active),
                             may_be_widening(warp->frame->function, op->source, op->detail), load);
}
