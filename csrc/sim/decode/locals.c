/* Bounds for each of a function's local variables.
 *
 * PTX lays them side by side in one array, the depot, and takes the address of each by adding its
 * offset to a register that points at the depot. That constant is given the variable's number in
 * its upper bits, which then travel with every pointer made from it; see resolve.h.
 *
 * In the -G build, a generic address also carries a tag that names its thread. On a GPU it does
 * not, so another thread that follows the pointer silently reaches its own local memory. */
#include "sim/decode/decoder.h"
#include "sim/memory/resolve.h"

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

static bool tagged_window(gt_warp *warp, const gt_op *op, gt_mask active) {
    uint64_t first = GT_LOCAL_WINDOW + gt_resolve_tag(warp, 0);
    alignas(64) uint64_t windows[GT_LANES];
    for (uint64_t lane = 0; lane < GT_LANES; lane++)
        windows[lane] = first + (lane << GT_TAG_SHIFT);
    gt_warp_set(warp, op, windows, active);
    return true;
}

/* A tag slows each access. So there is none if the optimiser could do without generic pointers to
 * local memory, since none can then leave its thread. Nor has a library's variable one. */
gt_value gt_locals_window(gt_decoder *d) {
    const gt_code *code = d->context->code;
    bool needs_tag = code->options.build == GT_PTX_DEBUG && code->linked_ptx->has_local_pointers &&
                     !(points_at_depot(d, gt_decode_operand(d, 1)) &&
                       gt_ptx_function_is_third_party(d->function->syntax));
    return needs_tag ? gt_decode_produce(d, GT_EFFECT(tagged_window, .width = GT_LONGS,
                                                      .meaning = GT_MEANS_WINDOW))
                     : gt_decode_constant(d, GT_LONGS, GT_LOCAL_WINDOW);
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
