/* Evaluates the operations that neither jump nor call. */
#include "sim/specialize/specializer.h"

static gt_value read_register(gt_specializer *s, gt_register r, gt_width width) {
    if (!(r & 1)) {
        gt_value value = s->activation->registers[r / GT_REGISTER_UNIT];
        if (!value)
            gt_specializer_abandon(s);
        return value;
    }
    gt_value *known = &s->constants[r / GT_REGISTER_UNIT][width];
    if (!*known) {
        uint64_t bits;
        memcpy(&bits, s->context->code->constants + r - 1, sizeof bits);
        *known = gt_values_constant(s, width, bits);
    }
    return *known;
}

static void write_register(gt_specializer *s, gt_register r, gt_value value) {
    if (r != GT_NO_REGISTER)
        s->activation->registers[r / GT_REGISTER_UNIT] = value;
}

/* The constant 0 stands for an absent source too. */
gt_op gt_operations_read(gt_specializer *s, const gt_op *op) {
    gt_op read = *op;
    gt_register *sources[] = {&read.a, &read.b, &read.c};
    for (int i = 0; i < 3; i++) {
        unsigned bits = op->bits[i];
        gt_width width = bits ? gt_width_of_bits(bits) : op->width;
        *sources[i] = read_register(s, *sources[i], width);
    }
    read.d = 0;
    if (op->kind == GT_OP_COMPUTE)
        read.step_registers = 0;
    return read;
}

void gt_operations_watch_result(gt_specializer *s, gt_op *op) {
    gt_activation *a = s->activation;
    bool is_math = !gt_op_location(op);
    if (a->unset_result && (op->kind == GT_OP_BRANCH || is_math) && s->op->c == GT_NO_REGISTER &&
        gt_facts(s, op->a)->kind < GT_VALUE_TAGGED) {
        op->c = a->unset_result;
        op->bits[2] = 1;
        a->may_spoil_result = true;
    }
}

static bool is_plain_access(const gt_op *op) {
    return op->kind == GT_OP_EFFECT && op->memop.mode && op->memop.size &&
           op->flow != GT_FLOW_LIST && !op->memop.async && !op->memop.is_texture_fetch;
}

enum { MAX_CHOICES = 8 };

typedef struct {
    uint32_t offsets[MAX_CHOICES], low_words[MAX_CHOICES]; /* the second are the pointer's */
    unsigned count, visits;
} choices;

/* False unless the load's pointer is one of a few that are valid. */
static bool find_choices(gt_specializer *s, gt_op load, choices *found) {
    const gt_value_facts *pointer = gt_facts(s, load.a);
    if (!pointer->is_choice) {
        if (found->count == MAX_CHOICES || !s->objects.items[pointer->object].is_in_scope)
            return false;
        found->low_words[found->count] = (uint32_t)pointer->bits;
        return gt_local_memory_locate(s, &load, load.memop.size, &found->offsets[found->count++]);
    }
    for (const gt_value_link *link = pointer->inputs; link; link = link->next) {
        load.a = link->value;
        if (++found->visits > 4 * MAX_CHOICES || !find_choices(s, load, found))
            return false;
    }
    return true;
}

/* A load through the reference that `min` returns, for example, selects one of the values. */
static gt_value load_choice(gt_specializer *s, const gt_op *load, const choices *among) {
    const gt_choice_steps *steps = s->isa->choice_steps;
    gt_value address = gt_local_memory_low_word(s, load->a), result = 0;
    for (unsigned i = 0; i < among->count; i++) {
        gt_value value = gt_local_memory_load(s, among->offsets[i], load->memop.size);
        gt_op test = {.compute = steps->equal_words,
                      .width = GT_FLAGS,
                      .a = address,
                      .b = gt_values_constant(s, GT_WORDS, among->low_words[i])};
        gt_op select = {.compute = steps->select[load->width],
                        .width = load->width,
                        .flow = GT_FLOW_MOVE,
                        .a = value,
                        .b = result ? result : value,
                        .c = gt_values_reuse(s, test)};
        result = i || among->count == 1 ? gt_values_reuse(s, select) : value;
        gt_local_memory_escape(s, value);
    }
    return result;
}

/* False unless the operation is on a known place in local memory. */
static bool evaluate_local(gt_specializer *s, const gt_op *op) {
    uint32_t offset, size = op->memop.size;
    if (op->effect == gt_decode_frame_address) {
        if (op->width != GT_LONGS)
            gt_specializer_abandon(s);
        write_register(s, s->op->d, gt_local_memory_address(s, (uint32_t)op->offset));
        return true;
    }
    if (op->effect == gt_declaration_unset_memory) {
        size =
            gt_facts(s, op->b)->kind == GT_VALUE_CONSTANT ? (uint32_t)gt_facts(s, op->b)->bits : 0;
        if (!size || !gt_local_memory_locate(s, op, size, &offset))
            return false;
        gt_local_memory_poison(s, offset, size);
        return true;
    }
    choices among = {0};
    if (is_plain_access(op) && op->memop.mode == GT_READ && gt_facts(s, op->a)->is_choice &&
        gt_values_may_simplify(op) && find_choices(s, *op, &among)) {
        write_register(s, s->op->d, load_choice(s, op, &among));
        return true;
    }
    if (!is_plain_access(op) || op->memop.mode == GT_UPDATE ||
        !gt_local_memory_locate(s, op, size, &offset))
        return false;
    if (op->memop.mode == GT_READ)
        write_register(s, s->op->d, gt_local_memory_load(s, offset, size));
    else
        gt_local_memory_store(s, offset, size, op->b);
    return true;
}

/* Moves a small constant from the address register to the offset. */
static void fold_offset(const gt_specializer *s, gt_op *op) {
    enum { MAX_DISTANCE = 1 << 20 };
    const gt_value_facts *address = gt_facts(s, op->a);
    int64_t distance = address->width == GT_LONGS ? (int64_t)address->bits : (int32_t)address->bits;
    if (address->kind == GT_VALUE_SUM && distance > -MAX_DISTANCE && distance < MAX_DISTANCE) {
        op->a = address->base;
        op->offset = (int64_t)((uint64_t)op->offset + (uint64_t)distance);
    }
}

static gt_operand *copy_operands(gt_specializer *s, const gt_operand *operands, unsigned count) {
    gt_operand *copy =
        count ? gt_arena_duplicate(&s->context->code->arena, operands, count * sizeof *copy) : NULL;
    if (count && !copy)
        gt_specializer_abandon(s);
    return copy;
}

static void evaluate_list(gt_specializer *s, gt_op *op) {
    gt_code *code = s->context->code;
    gt_operand_list *list = gt_arena_duplicate(&code->arena, gt_op_list(code, op), sizeof *list);
    if (!list || !GT_LIST_ADD(&code->arena, code->lists, list))
        gt_specializer_abandon(s);
    op->detail = (uint32_t)code->lists.count - 1;
    list->sources = copy_operands(s, list->sources, list->source_count);
    list->results = copy_operands(s, list->results, list->result_count);
    GT_EACH_SOURCE (source, list)
        gt_local_memory_escape(s, source->r = read_register(s, source->r, source->width));
    GT_EACH_RESULT (result, list) {
        gt_value value = gt_values_add(s, result->width);
        write_register(s, result->r, value);
        result->r = value;
    }
}

static bool may_reach_local_memory(const gt_specializer *s, const gt_op *op) {
    if (op->kind != GT_OP_EFFECT)
        return false;
    if (!op->memop.mode)
        return op->flow == GT_FLOW_LIST || op->bits[0] == 64 || op->bits[1] == 64;
    const gt_value_facts *address = gt_facts(s, op->a);
    bool is_elsewhere = address->kind == GT_VALUE_SHARED ||
                        (address->kind == GT_VALUE_CONSTANT &&
                         address->bits >> GT_WINDOW_BITS << GT_WINDOW_BITS != GT_LOCAL_WINDOW);
    return op->memop.space == GT_SPACE_LOCAL ||
           (op->memop.space == GT_SPACE_GENERIC && !is_elsewhere);
}

/* The compiler copies an empty struct, as libraries pass for a tag, from a variable of its own. */
static bool reads_literal(const gt_specializer *s, const gt_op *load) {
    uint64_t address = gt_facts(s, load->a)->bits + (uint64_t)load->offset;
    const gt_region *region =
        gt_values_is_number(s, load->a) && load->memop.space <= GT_SPACE_GLOBAL
            ? gt_address_space_find(s->context->code->linked_ptx->memory, address)
            : NULL;
    return region && region->kind == GT_REGION_VARIABLE && region->address == address &&
           region->size == 1 && load->memop.alignment == 1 && region->symbol &&
           strchr(region->symbol, '$') && gt_op_location(load) &&
           gt_op_location(load)->file->is_third_party;
}

static void evaluate_effect(gt_specializer *s, gt_op op) {
    if (op.memop.base == GT_BASE_FRAME)
        gt_specializer_abandon(s);
    bool is_load = is_plain_access(&op) && op.memop.mode == GT_READ;
    gt_local_memory_escape(s, op.a);
    gt_local_memory_escape(s, op.b);
    gt_local_memory_escape(s, op.c);
    if (op.flow == GT_FLOW_LIST)
        evaluate_list(s, &op);
    if (may_reach_local_memory(s, &op))
        gt_local_memory_expose(s, op.memop.mode != GT_READ);
    if (is_plain_access(&op))
        fold_offset(s, &op);
    if (op.kind == GT_OP_EFFECT)
        gt_operations_watch_result(s, &op);
    if (s->op->d != GT_NO_REGISTER) {
        op.d = gt_values_add(s, op.width);
        if (is_load)
            gt_facts(s, op.d)->size = op.memop.size;
        write_register(s, s->op->d, op.d);
    }
    gt_specializer_emit(s, op, is_load && reads_literal(s, &op) ? GT_KEEP_IF_USED : GT_KEEP_ALWAYS);
}

void gt_operations_evaluate(gt_specializer *s, const gt_op *op) {
    gt_op read = gt_operations_read(s, op);
    if (op->kind == GT_OP_COMPUTE) {
        write_register(s, op->d, gt_values_compute(s, read));
    } else if (op->meaning >= GT_MEANS_INVARIANT && op->meaning <= GT_MEANS_WINDOW) {
        gt_value value = gt_values_reuse(s, read);
        if (op->meaning == GT_MEANS_WINDOW) {
            gt_facts(s, value)->kind = GT_VALUE_TAGGED;
            gt_facts(s, value)->bits = GT_LOCAL_WINDOW;
        }
        write_register(s, op->d, value);
    } else if (op->kind != GT_OP_EFFECT || !evaluate_local(s, &read)) {
        evaluate_effect(s, read);
    }
}
