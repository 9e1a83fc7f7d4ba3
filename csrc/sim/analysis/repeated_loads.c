#include "sim/analysis/repeated_loads.h"

#include "sim/analysis/hoisted_loads.h"
#include "sim/analysis/register_uses.h"

#include <stdlib.h>
#include <string.h>

enum { THREAD_BITS = 1023, MAX_DEPTH = 8, MAX_PASSES = 8 };

/* The instruction, if it has this opcode and is the register's only assignment. */
static const gt_ptx_instruction *assignment(const gt_function *function,
                                            const gt_ptx_operand *operand, const char *opcode,
                                            size_t operand_count) {
    if (operand->kind != GT_OPERAND_REGISTER || operand->is_negated)
        return NULL;
    const gt_register_use *use = &function->register_uses[operand->number];
    const gt_ptx_instruction *first = &function->syntax->body.items[use->first];
    return use->writes == 1 && !first->predicate && gt_token_is(first->name, opcode) &&
                   first->operands.count == operand_count &&
                   first->operands.items->kind == GT_OPERAND_REGISTER &&
                   first->operands.items->number == operand->number
               ? first
               : NULL;
}

/* The bits of %tid.x that an integer keeps. */
static uint32_t kept_bits(const gt_function *function, const gt_ptx_operand *operand, int depth) {
    if (operand->kind == GT_OPERAND_SPECIAL)
        return strcmp(operand->name, "tid") == 0 && operand->selector && *operand->selector == 'x'
                   ? THREAD_BITS
                   : 0;
    const gt_ptx_instruction *move = assignment(function, operand, "mov", 2),
                             *mask = assignment(function, operand, "and", 3);
    if (depth == MAX_DEPTH ||
        !(move || (mask && mask->operands.items[2].kind == GT_OPERAND_INTEGER)))
        return 0;
    return kept_bits(function, &(move ? move : mask)->operands.items[1], depth + 1) &
           (move ? THREAD_BITS : (uint32_t)mask->operands.items[2].value);
}

/* The bits of %tid.x, any of which makes the predicate false. */
static uint32_t excluded_bits(const gt_function *function, const gt_ptx_operand *predicate,
                              int depth) {
    const gt_ptx_instruction *both = assignment(function, predicate, "and", 3),
                             *test = assignment(function, predicate, "setp", 3);
    if (both && depth < MAX_DEPTH)
        return excluded_bits(function, &both->operands.items[1], depth + 1) |
               excluded_bits(function, &both->operands.items[2], depth + 1);
    return test && test->modifiers.count && gt_token_is(test->modifiers.items[0], ".eq") &&
                   test->operands.items[2].kind == GT_OPERAND_INTEGER &&
                   !test->operands.items[2].value
               ? kept_bits(function, &test->operands.items[1], 0)
               : 0;
}

/* What depends on a load, whatever the order in which the instructions run. */
typedef struct {
    const gt_function *function;
    bool *depends;       /* for each register */
    bool decides_branch; /* then everything does */
    bool has_grown;
    uint32_t bits;
} dependents;

static bool reads_dependent(const dependents *s, const gt_ptx_operand *operand) {
    for (size_t i = 0; operand->kind >= GT_OPERAND_LIST && i < operand->list.count; i++)
        if (reads_dependent(s, &operand->list.items[i]))
            return true;
    return operand->kind == GT_OPERAND_REGISTER && s->depends[operand->number];
}

static void add_results(dependents *s, const gt_ptx_instruction *instruction) {
    GT_EACH_REGISTER (result, instruction->operands.items) {
        s->has_grown |= !s->depends[result->number];
        s->depends[result->number] = true;
    }
}

static void follow(dependents *s, const gt_ptx_instruction *instruction) {
    const gt_ptx_operand *predicate = instruction->predicate;
    bool depends = s->decides_branch || (predicate && reads_dependent(s, predicate));
    GT_EACH_ITEM (const gt_ptx_operand, operand, instruction->operands)
        depends = depends || reads_dependent(s, operand);
    if (!depends || gt_instruction_is(instruction, " ret exit "))
        return;
    if (gt_instruction_is(instruction, " bra ")) {
        s->has_grown |= !s->decides_branch;
        s->decides_branch = true;
    } else if (instruction->operands.count && gt_instruction_is(instruction, " shfl redux vote ")) {
        s->bits &= ~(GT_LANES - 1u);
        add_results(s, instruction);
    } else if (gt_instruction_writes_first(instruction)) {
        add_results(s, instruction);
    } else {
        s->bits &= predicate ? excluded_bits(s->function, predicate, 0) : 0;
    }
}

uint32_t gt_repeated_load_find_bits(gt_decoder *d, const gt_op *load) {
    const gt_ptx_function *syntax = d->function->syntax;
    if (!syntax->required_block[0] || syntax->required_block[1] > 1 ||
        syntax->required_block[2] > 1 || syntax->is_debug || d->is_refused ||
        load->memop.order != GT_ORDER_WEAK || load->memop.space != GT_SPACE_GLOBAL ||
        gt_linked_ptx_has_debug_build(d->context->code->linked_ptx) || !gt_register_uses_list(d))
        return 0;
    dependents s = {d->function, calloc(syntax->register_count + 1, 1), .bits = THREAD_BITS};
    if (!s.depends)
        return 0;
    add_results(&s, d->instruction);
    for (int pass = 0; s.bits && s.has_grown && pass < MAX_PASSES; pass++) {
        s.has_grown = false;
        for (size_t i = 0; s.bits && i < syntax->body.count; i++)
            follow(&s, &syntax->body.items[i]);
    }
    free(s.depends);
    return s.has_grown ? 0 : s.bits;
}

bool gt_repeated_load_run(gt_warp *warp, const gt_op *op, gt_mask active, gt_effect *load) {
    gt_mask users = 0;
    GT_EACH_ACTIVE (lane, active)
        users |= (gt_mask) !((warp->number * GT_LANES + lane) & op->detail) << lane;
    return gt_load_for_users(warp, op, active, users, false, load);
}
