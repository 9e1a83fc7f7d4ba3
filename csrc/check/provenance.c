#include "check/provenance.h"

static bool has_items(const gt_ptx_operand *operand) {
    return operand->kind == GT_OPERAND_LIST || operand->kind == GT_OPERAND_ADDRESS;
}

/* The variable in an operand "[name + offset]", or NULL. */
static const gt_ptx_variable *variable_in(const gt_ptx_operand *address) {
    bool is_named = address->kind == GT_OPERAND_ADDRESS && address->list.count &&
                    address->list.items[0].kind == GT_OPERAND_VARIABLE;
    return is_named ? address->list.items[0].variable : NULL;
}

static gt_parameter_set read_operand(const gt_parameter_set *sets, const gt_ptx_operand *operand) {
    gt_parameter_set set = operand->kind == GT_OPERAND_REGISTER ? sets[operand->number] : 0;
    for (size_t i = 0; has_items(operand) && i < operand->list.count; i++)
        set |= read_operand(sets, &operand->list.items[i]);
    return set;
}

/* A value that is loaded, or joined from parts, may be any pointer. */
static gt_parameter_set read_source(const gt_ptx_function *function, const gt_parameter_set *sets,
                                    const gt_ptx_operand *operand) {
    for (size_t i = 0; i < function->parameters.count && i < 63; i++)
        if (function->parameters.items[i] == variable_in(operand))
            return (gt_parameter_set)1 << i;
    return has_items(operand) ? GT_ANY_PARAMETER : read_operand(sets, operand);
}

/* A register that is narrower than a pointer is taken to hold an index. True if a set grew. */
static bool write_operand(gt_parameter_set *sets, const gt_ptx_operand *operand,
                          gt_parameter_set set) {
    bool has_grown = false;
    for (size_t i = 0; operand->kind == GT_OPERAND_LIST && i < operand->list.count; i++)
        has_grown |= write_operand(sets, &operand->list.items[i], set);
    if (operand->kind != GT_OPERAND_REGISTER)
        return has_grown;
    set &= gt_ptx_type_bits(operand->type) < 64 ? ~GT_ANY_PARAMETER : UINT64_MAX;
    has_grown = set & ~sets[operand->number];
    sets[operand->number] |= set;
    return has_grown;
}

/* NULL if memory ran out. */
static const gt_parameter_set *sets_of(gt_provenance *provenance, const gt_function *function) {
    gt_parameter_set **sets = &provenance->by_function[function->number];
    const gt_ptx_function *syntax = function->syntax;
    if (*sets)
        return *sets;
    *sets = gt_arena_allocate(provenance->arena, syntax->register_count * sizeof **sets);
    for (bool has_grown = *sets; has_grown;) {
        has_grown = false;
        GT_EACH_ITEM (const gt_ptx_instruction, instruction, syntax->body) {
            gt_parameter_set set = 0;
            for (size_t i = 1; i < instruction->operands.count; i++)
                set |= read_source(syntax, *sets, &instruction->operands.items[i]);
            has_grown |= set && write_operand(*sets, instruction->operands.items, set);
        }
    }
    return *sets;
}

/* What the instructions before a call store in these of its arguments. */
static gt_parameter_set read_arguments(const gt_parameter_set *sets, gt_stack_cursor caller,
                                       gt_parameter_set wanted) {
    const gt_ptx_instruction *call = caller.op->source;
    const gt_ptx_operands *arguments = NULL;
    GT_EACH_ITEM (const gt_ptx_operand, operand, call->operands)
        arguments = operand->kind == GT_OPERAND_LIST ? &operand->list : arguments;
    const gt_ptx_instruction *first = gt_stack_function(caller)->syntax->body.items;
    gt_parameter_set set = 0;
    for (const gt_ptx_instruction *at = call; arguments && at > first;) {
        if (gt_token_is((--at)->name, "call"))
            break;
        const gt_ptx_variable *stored =
            at->operands.count == 2 ? variable_in(at->operands.items) : NULL;
        for (size_t i = 0; stored && i < arguments->count && i < 63; i++)
            if (wanted >> i & 1 && arguments->items[i].variable == stored)
                set |= read_operand(sets, &at->operands.items[1]);
    }
    return set;
}

/* With coordinates, the operand names a tensor map or a texture, and not the memory itself. */
static gt_parameter_set read_address(const gt_parameter_set *sets, const gt_ptx_operand *address) {
    GT_EACH_ITEM (const gt_ptx_operand, item, address->list)
        if (item->kind == GT_OPERAND_LIST)
            return GT_ANY_PARAMETER;
    return read_operand(sets, address);
}

gt_parameter_set gt_provenance_of(gt_provenance *provenance, const gt_warp *warp, const gt_op *op) {
    if (!provenance->by_function)
        provenance->by_function = gt_arena_allocate(
            provenance->arena, warp->code->functions.count * sizeof(gt_parameter_set *));
    const gt_stack_cursor own = {warp->frame, op}, outer = gt_stack_caller(own);
    const gt_parameter_set *sets =
        provenance->by_function ? sets_of(provenance, gt_stack_function(own)) : NULL;
    if (!sets)
        return GT_ANY_PARAMETER;
    gt_parameter_set set = 0;
    GT_EACH_ITEM (const gt_ptx_operand, operand, op->source->operands)
        set |= operand->kind == GT_OPERAND_ADDRESS ? read_address(sets, operand) : 0;
    GT_EACH_CALLER (at, outer.frame, outer.op) {
        if (!set || set & GT_ANY_PARAMETER)
            break;
        sets = sets_of(provenance, gt_stack_function(at));
        set = sets ? read_arguments(sets, at, set) : GT_ANY_PARAMETER;
    }
    return set;
}
