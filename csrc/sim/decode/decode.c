/* Reads an instruction's modifiers and operands. */
#include "sim/decode/cfg.h"
#include "sim/decode/decoder.h"

#include <string.h>

static const gt_ptx_operand nothing;

gt_value gt_decode_refuse(gt_decoder *d) {
    d->is_refused = true;
    return 0;
}

bool gt_decode_require(gt_decoder *d, bool condition) {
    d->is_refused |= !condition;
    return !d->is_refused;
}

void gt_decode_refuse_for(gt_decoder *d, const char *feature) {
    d->is_refused = true;
    d->missing_feature = feature;
}

static bool take(gt_decoder *d, const char *spelling, size_t size, bool is_prefix) {
    for (size_t i = 0; i < d->instruction->modifiers.count; i++) {
        gt_token token = d->instruction->modifiers.items[i];
        if ((is_prefix ? token.size > size && !(d->modifiers_read >> i & 1)
                       : token.size == size + 1) &&
            memcmp(token.start + 1, spelling, size) == 0) {
            d->modifiers_read |= 1u << i;
            return true;
        }
    }
    return false;
}

bool gt_decode_has(gt_decoder *d, const char *modifier) {
    return take(d, modifier, strlen(modifier), false);
}

bool gt_decode_ignore(gt_decoder *d, const char *prefix) {
    bool found = false;
    while (take(d, prefix, strlen(prefix), true))
        found = true;
    return found;
}

int gt_decode_choice(gt_decoder *d, const char *choices) {
    for (int index = 0; *choices; index++) {
        size_t size = strcspn(choices, " ");
        if (take(d, choices, size, false))
            return index;
        choices += size + (choices[size] == ' ');
    }
    return -1;
}

unsigned gt_decode_one_of(gt_decoder *d, const char *choices) {
    int index = gt_decode_choice(d, choices);
    return gt_decode_require(d, index >= 0) ? (unsigned)index : 0;
}

unsigned gt_decode_choices(gt_decoder *d, const char *choices, unsigned *indices, unsigned most) {
    unsigned count = 0;
    for (size_t i = 0; i < d->instruction->modifiers.count && count < most; i++) {
        gt_token token = d->instruction->modifiers.items[i];
        const char *choice = choices;
        for (unsigned index = 0; *choice; index++) {
            size_t size = strcspn(choice, " ");
            if (token.size == size + 1 && memcmp(token.start + 1, choice, size) == 0) {
                d->modifiers_read |= 1u << i;
                indices[count++] = index;
            }
            choice += size + (choice[size] == ' ');
        }
    }
    return count;
}

static bool parse_shape(gt_token token, unsigned *const sizes[3]) {
    const char *at = token.start + 1, *end = token.start + token.size;
    for (int i = 0; i < 3; i++) {
        if (at == end || *at++ != "mnk"[i])
            return false;
        for (*sizes[i] = 0; at < end && *at >= '0' && *at <= '9' && *sizes[i] < 1000; at++)
            *sizes[i] = 10 * *sizes[i] + (unsigned)(*at - '0');
    }
    return at == end;
}

bool gt_decode_shape(gt_decoder *d, unsigned *m, unsigned *n, unsigned *k) {
    for (size_t i = 0; i < d->instruction->modifiers.count; i++) {
        if (parse_shape(d->instruction->modifiers.items[i], (unsigned *[]){m, n, k})) {
            d->modifiers_read |= 1u << i;
            return true;
        }
    }
    return false;
}

gt_ptx_type gt_decode_type(gt_decoder *d, unsigned number) {
    for (size_t i = 0; i < d->instruction->modifiers.count; i++) {
        gt_token token = d->instruction->modifiers.items[i];
        gt_ptx_type type = gt_ptx_type_named(token.start + 1, token.size - 1);
        if (type && number-- == 0) {
            d->modifiers_read |= 1u << i;
            return type;
        }
    }
    return GT_NO_TYPE;
}

unsigned gt_decode_operand_count(const gt_decoder *d) {
    return (unsigned)d->instruction->operands.count;
}

static const gt_ptx_operand *peek(const gt_decoder *d, unsigned operand) {
    return operand < d->instruction->operands.count ? &d->instruction->operands.items[operand]
                                                    : &nothing;
}

const gt_ptx_operand *gt_decode_operand(gt_decoder *d, unsigned operand) {
    d->operands_read |= operand < 32 ? 1u << operand : 0;
    return peek(d, operand);
}

unsigned gt_decode_item_count(const gt_decoder *d, unsigned operand) {
    const gt_ptx_operand *found = peek(d, operand);
    return found->kind == GT_OPERAND_LIST ? (unsigned)found->list.count : 1;
}

static const gt_ptx_operand *item_of(gt_decoder *d, unsigned operand, unsigned item) {
    const gt_ptx_operand *found = gt_decode_operand(d, operand);
    if (found->kind != GT_OPERAND_LIST)
        return item == 0 ? found : &nothing;
    return item < found->list.count ? &found->list.items[item] : &nothing;
}

bool gt_decode_literal(gt_decoder *d, unsigned operand, uint64_t *value) {
    if (peek(d, operand)->kind != GT_OPERAND_INTEGER)
        return false;
    *value = gt_decode_operand(d, operand)->value;
    return true;
}

static uint8_t bits_of(gt_width width) {
    return width == GT_FLAGS ? 1 : width == GT_WORDS ? 32 : 64;
}

static gt_value add_value(gt_decoder *d, gt_width width, gt_register constant) {
    gt_value_info facts = {width, bits_of(width), .constant = constant};
    return GT_LIST_ADD(&d->scratch, d->values, facts) ? (gt_value)d->values.count - 1
                                                      : gt_decode_refuse(d);
}

gt_value gt_decode_new_value(gt_decoder *d, gt_width width) {
    return add_value(d, width, 0);
}

gt_value gt_decode_constant(gt_decoder *d, gt_width width, uint64_t bits) {
    gt_register constant = gt_code_context_constant(d->context, width, bits);
    return constant ? add_value(d, width, constant) : gt_decode_refuse(d);
}

gt_value gt_decode_shared_address(gt_decoder *d, gt_width width, uint64_t address) {
    gt_register constant = gt_code_context_shared_address(d->context, width, address);
    gt_value value = constant ? add_value(d, width, constant) : gt_decode_refuse(d);
    if (value)
        d->values.items[value].is_shared_address = true;
    return value;
}

void gt_decode_emit(gt_decoder *d, gt_op op) {
    op.source = d->instruction;
    (void)GT_LIST_ADD(&d->scratch, d->ops, op);
}

void gt_decode_drop(gt_decoder *d, const bool *is_dropped) {
    size_t *positions = gt_arena_allocate(&d->scratch, d->ops.count * sizeof *positions), kept = 0;
    if (!positions)
        return;
    for (size_t i = 0; i < d->ops.count; i++) {
        positions[i] = kept;
        if (!is_dropped[i])
            d->ops.items[kept++] = d->ops.items[i];
    }
    d->ops.count = kept;
    GT_EACH_ITEM (gt_op, op, d->ops)
        if (gt_op_jumps(op))
            op->index = positions[op->index];
}

gt_value gt_decode_produce(gt_decoder *d, gt_op op) {
    op.d = gt_decode_new_value(d, op.width);
    gt_decode_emit(d, op);
    return op.d;
}

gt_value gt_decode_step(gt_decoder *d, gt_step step) {
    if (!step.compute)
        return gt_decode_refuse(d);
    return gt_decode_produce(d, (gt_op){.compute = step.compute,
                                        .kind = GT_OP_COMPUTE,
                                        .width = step.width,
                                        .flow = step.flow,
                                        .meaning = step.meaning,
                                        .detail = step.detail,
                                        .a = step.a,
                                        .b = step.b,
                                        .c = step.c});
}

gt_value gt_decode_extend(gt_decoder *d, gt_value value, gt_ptx_type type, gt_width width) {
    unsigned bits = gt_ptx_type_bits(type);
    if (bits == 0)
        return gt_decode_refuse(d);
    if (bits >= bits_of(width))
        return value;
    uint32_t detail = bits | (gt_ptx_type_class(type) == 's' ? GT_EXTEND_SIGN : 0);
    return gt_decode_step(d, (gt_step){d->context->code->isa->extend[width], width, .a = value,
                                       .detail = detail, .flow = GT_FLOW_MOVE});
}

static gt_value register_of(gt_decoder *d, const gt_ptx_operand *operand) {
    gt_value value = GT_FIRST_REGISTER + operand->number;
    d->values.items[value].width = gt_width_of(operand->type);
    d->values.items[value].bits = (uint8_t)gt_ptx_type_bits(operand->type);
    return value;
}

static gt_value read_register(gt_decoder *d, const gt_ptx_operand *operand, gt_width width) {
    const gt_isa *isa = d->context->code->isa;
    gt_value value = register_of(d, operand);
    gt_width held = gt_width_of(operand->type);
    if (held == GT_FLAGS && width == GT_FLAGS && operand->is_negated)
        return isa->invert(d, GT_FLAGS, value);
    if (held == GT_LONGS && width == GT_WORDS)
        return isa->low_word(d, value);
    return held == width ? value : gt_decode_refuse(d);
}

gt_value gt_decode_plain(gt_decoder *d, const gt_ptx_operand *operand, gt_ptx_type type) {
    gt_width width = gt_width_of(type);
    switch (type ? operand->kind : GT_OPERAND_NONE) {
    case GT_OPERAND_REGISTER:
        return read_register(d, operand, width);
    case GT_OPERAND_INTEGER:
    case GT_OPERAND_FLOAT:
    case GT_OPERAND_DOUBLE:
        return gt_decode_constant(d, width, gt_ptx_literal_bits(operand, type));
    case GT_OPERAND_VARIABLE:
    case GT_OPERAND_FUNCTION:
        return gt_decode_symbol(d, operand, width);
    case GT_OPERAND_SPECIAL:
        return gt_decode_special(d, operand, width);
    default:
        return gt_decode_refuse(d);
    }
}

gt_value gt_decode_read_item(gt_decoder *d, unsigned operand, unsigned item, gt_ptx_type type) {
    const gt_ptx_operand *found = item_of(d, operand, item);
    if (found->kind == GT_OPERAND_REGISTER && found->value)
        return gt_decode_refuse(d);
    return gt_decode_plain(d, found, type);
}

gt_value gt_decode_read(gt_decoder *d, unsigned operand, gt_ptx_type type) {
    return gt_decode_item_count(d, operand) == 1 ? gt_decode_read_item(d, operand, 0, type)
                                                 : gt_decode_refuse(d);
}

void gt_decode_assign(gt_decoder *d, gt_value to, gt_value from) {
    bool fits = from && d->values.items[to].width == d->values.items[from].width;
    if (gt_decode_require(d, fits && d->write_count < GT_MAX_WRITES))
        d->writes[d->write_count++] = (gt_deferred_write){to, from};
}

void gt_decode_write_plain(gt_decoder *d, const gt_ptx_operand *found, gt_ptx_type type,
                           gt_value value) {
    if (found->kind != GT_OPERAND_REGISTER) {
        d->is_refused |= found->kind != GT_OPERAND_SINK;
        return;
    }
    if (gt_ptx_type_bits(found->type) > gt_ptx_type_bits(type))
        value = gt_decode_extend(d, value, type, gt_width_of(found->type));
    gt_decode_assign(d, register_of(d, found), value);
}

void gt_decode_write_item(gt_decoder *d, unsigned operand, unsigned item, gt_ptx_type type,
                          gt_value value) {
    gt_decode_write_plain(d, item_of(d, operand, item), type, value);
}

void gt_decode_write(gt_decoder *d, unsigned operand, gt_ptx_type type, gt_value value) {
    d->is_refused |= gt_decode_item_count(d, operand) != 1;
    gt_decode_write_item(d, operand, 0, type, value);
}
