/* Bounds for each of a function's local variables.
 *
 * PTX lays them side by side in one array, the depot, and takes the address of each by adding its
 * offset to a register that points at the depot. That constant is given the variable's number in
 * its upper bits, which then travel with every pointer made from it; see resolve.h. */
#include "sim/decode/decoder.h"

#include <string.h>

static bool points_at_depot(const gt_decoder *d, const gt_ptx_operand *operand) {
    return operand->kind == GT_OPERAND_REGISTER && (d->depot_registers[0] == operand->number + 1 ||
                                                    d->depot_registers[1] == operand->number + 1);
}

static uint64_t number_of(gt_decoder *d, const gt_ptx_local *declared) {
    gt_code *code = d->context->code;
    size_t offset = d->depot->address + declared->offset;
    for (size_t i = code->locals.count; i > 0 && code->locals.items[i - 1].function == d->function;
         i--)
        if (code->locals.items[i - 1].region.offset == offset)
            return i;
    gt_local local = {{.size = declared->size,
                       .offset = offset,
                       .kind = GT_REGION_LOCAL,
                       .symbol = declared->name,
                       .element_size = declared->element_size,
                       .address = (code->locals.count + 1) << GT_LOCAL_BITS},
                      d->function};
    return code->locals.count + 1 < GT_MAX_LOCALS && GT_LIST_ADD(&code->arena, code->locals, local)
               ? code->locals.count
               : 0;
}

static const gt_ptx_instruction *with_number(gt_decoder *d, const gt_ptx_instruction *add,
                                             uint64_t number) {
    struct {
        gt_ptx_instruction instruction;
        gt_ptx_operand operands[3];
    } *copy = gt_arena_allocate(&d->context->code->arena, sizeof *copy);
    if (!copy)
        return add;
    copy->instruction = *add;
    copy->instruction.operands.items =
        memcpy(copy->operands, add->operands.items, sizeof copy->operands);
    copy->operands[2].value += number << GT_LOCAL_BITS;
    return &copy->instruction;
}

const gt_ptx_instruction *gt_locals_number(gt_decoder *d, const gt_ptx_instruction *instruction) {
    const gt_ptx_operand *operands = instruction->operands.items;
    size_t count = instruction->operands.count;
    if (count < 2 || operands[0].kind != GT_OPERAND_REGISTER ||
        gt_ptx_type_bits(operands[0].type) != 64)
        return instruction;
    if (!d->depot && gt_token_is(instruction->name, "mov") &&
        operands[1].kind == GT_OPERAND_VARIABLE && operands[1].variable->locals.count) {
        d->depot = operands[1].variable;
        d->depot_registers[0] = operands[0].number + 1;
    } else if (!d->depot_registers[1] && gt_token_is(instruction->name, "cvta") &&
               points_at_depot(d, &operands[1])) {
        d->depot_registers[1] = operands[0].number + 1;
    } else if (d->depot && count == 3 && gt_token_is(instruction->name, "add") &&
               points_at_depot(d, &operands[1]) && operands[2].kind == GT_OPERAND_INTEGER) {
        GT_EACH_ITEM (const gt_ptx_local, declared, d->depot->locals)
            if (declared->offset == operands[2].value)
                return with_number(d, instruction, number_of(d, declared));
    }
    return instruction;
}
