/* Branches, calls, returns, traps, stack allocation and nanosleep. */
#include "sim/exec/scheduler.h"
#include "sim/isa/addressing.h"

GT_TEST(equals_detail, uint32_t, a == detail)

static void jump(gt_decoder *d, const gt_ptx_operand *label, gt_value condition) {
    gt_op_kind kind = condition ? GT_OP_BRANCH : GT_OP_JUMP;
    if (gt_decode_require(d, label->kind == GT_OPERAND_LABEL))
        gt_decode_emit(d, (gt_op){.kind = kind, .a = condition, .index = label->label->position});
}

static void decode_bra(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    gt_decode_has(d, "uni");
    gt_barrier_skips_mark(d);
    jump(d, gt_decode_operand(d, 0), 0);
}

static bool trap(gt_warp *warp, const gt_op *op, gt_mask active) {
    return gt_warp_fail_for(warp, op, active, op->detail, "%s", op->text);
}

static void emit_trap(gt_decoder *d, gt_cause cause, const char *text) {
    gt_decode_emit(d, GT_EFFECT(trap, .detail = cause, .text = text));
    gt_decode_emit(d, (gt_op){.kind = GT_OP_EXIT});
}

static void decode_trap(gt_decoder *d, GT_UNUSED gt_ptx_type type, int is_breakpoint) {
    emit_trap(d, GT_CAUSE_TRAP, is_breakpoint ? "a breakpoint" : "a trap");
}

static void decode_brx(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    gt_decode_has(d, "uni");
    const gt_ptx_operand *table = gt_decode_operand(d, 1);
    if (!gt_decode_require(d, gt_decode_has(d, "idx") && table->kind == GT_OPERAND_LABEL))
        return;
    gt_value index = gt_decode_read(d, 0, GT_U32);
    for (uint32_t i = 0; i < table->label->targets.count; i++)
        jump(d, &table->label->targets.items[i],
             gt_decode_step(d, (gt_step){equals_detail, GT_FLAGS, .a = index, .detail = i}));
    emit_trap(d, GT_CAUSE_WILD_ADDRESS, "a jump past the end of a table of branches");
}

static void decode_ret(gt_decoder *d, GT_UNUSED gt_ptx_type type, int exits) {
    gt_decode_has(d, "uni");
    exits |= d->function->syntax->is_kernel;
    gt_decode_emit(d, (gt_op){.kind = exits ? GT_OP_EXIT : GT_OP_RETURN});
}

/* If the operand is a list "(a, b)", appends its .param variables to the signature and steps past
 * it. */
static void read_param_slots(gt_decoder *d, unsigned *operand, gt_call_layout *signature) {
    if (*operand >= gt_decode_operand_count(d) ||
        d->instruction->operands.items[*operand].kind != GT_OPERAND_LIST)
        return;
    const gt_ptx_operands list = gt_decode_operand(d, *operand)->list;
    ++*operand;
    GT_EACH_ITEM (const gt_ptx_operand, item, list) {
        if (item->kind == GT_OPERAND_VARIABLE && gt_decode_is_in_frame(d, item->variable))
            signature->slots[signature->count++] =
                (gt_param_slot){(uint32_t)item->variable->address, (uint32_t)item->variable->size};
        else
            gt_decode_unsupported(d, "a call that passes its arguments in registers");
    }
}

/* A call to one of the driver's functions, such as malloc, becomes one operation. Loads of its
 * arguments come before it, and a store of its result after it. */
static void call_builtin(gt_decoder *d, const char *name, const gt_call_layout *signature) {
    if (GT_ISA(call_runtime)(d, name, signature))
        return;
    const gt_builtin *builtin = gt_builtin_find(name);
    if (!builtin || signature->count - signature->result_count < builtin->argument_count ||
        signature->result_count != builtin->has_result) {
        if (gt_text_starts_with(name, "cuda") || gt_text_starts_with(name, "__cuda"))
            gt_decode_unsupported(d, "%s in device code", name);
        else
            gt_decode_unsupported(d, "a call of %s, which none of the source files defines", name);
        return;
    }
    gt_op op = GT_EFFECT(builtin->effect, .width = GT_LONGS);
    gt_value *arguments[] = {&op.a, &op.b, &op.c};
    for (unsigned i = 0; i < builtin->argument_count && i < 3; i++) {
        gt_op load = GT_ISA(param_access)(GT_READ, signature->slots[signature->result_count + i]);
        *arguments[i] = gt_decode_extend(d, gt_decode_produce(d, load),
                                         load.width == GT_LONGS ? GT_U64 : GT_U32, GT_LONGS);
    }
    d->context->code->communicates |= !builtin->exits;
    d->context->code->uses_heap |= !builtin->exits;
    if (builtin->has_result) {
        gt_op store = GT_ISA(param_access)(GT_WRITE, signature->slots[0]);
        store.b = gt_decode_produce(d, op);
        op = store;
    }
    gt_decode_emit(d, op);
    if (builtin->exits)
        gt_decode_emit(d, (gt_op){.kind = GT_OP_EXIT});
}

/* call = [ "(" results ")" "," ] callee [ "," "(" arguments ")" ] [ "," prototype ] */
static void decode_call(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    gt_decode_has(d, "uni");
    gt_code *code = d->context->code;
    size_t most = 0;
    for (unsigned i = 0; i < gt_decode_operand_count(d); i++)
        most += gt_decode_item_count(d, i);
    gt_call_site *site = gt_arena_allocate(&code->arena, sizeof *site);
    gt_param_slot *slots = gt_arena_allocate(&code->arena, most * sizeof *slots);
    if (!site || !slots)
        return;
    site->signature.slots = slots;
    unsigned operand = 0;
    read_param_slots(d, &operand, &site->signature);
    site->signature.result_count = site->signature.count;
    const gt_ptx_operand *callee = gt_decode_operand(d, operand++);
    read_param_slots(d, &operand, &site->signature);
    gt_op op = {.kind = GT_OP_CALL, .site = site};
    if (callee->kind != GT_OPERAND_FUNCTION) {
        gt_decode_operand(d, operand);
        op.a = gt_decode_plain(d, callee, GT_U64);
        d->context->calls_indirectly = true;
    } else if (!(site->function = gt_code_add_function(code, callee->function->linked))) {
        call_builtin(d, callee->function->name, &site->signature);
        return;
    } else if (site->function->syntax->is_kernel) {
        gt_decode_refuse(d);
    }
    gt_decode_emit(d, op);
}

/* All lanes share the end of their frame, so each gets the largest size that any asks for. `detail`
 * is the alignment. */
static bool allocate_on_stack(gt_warp *warp, const gt_op *op, gt_mask active) {
    const uint64_t *sizes = gt_warp_register(warp, op->a);
    uint64_t size = 0, end = warp->frame->local_end, start = end + (-end & (op->detail - 1));
    GT_EACH_ACTIVE (lane, active)
        size = sizes[lane] > size ? sizes[lane] : size;
    size = size > GT_MAX_LOCAL_BYTES ? GT_MAX_LOCAL_BYTES + 16 : (size + 15) / 16 * 16;
    gt_warp_broadcast(warp, op, GT_LOCAL_START + start, active);
    return gt_frame_resize(warp, op, active, start + size);
}

static gt_value read_long(gt_decoder *d, unsigned operand, gt_ptx_type type) {
    return gt_decode_extend(d, gt_decode_read(d, operand, type), type, GT_LONGS);
}

/* stacksave is an alloca of 0 bytes. */
static void decode_alloca(gt_decoder *d, gt_ptx_type type, int has_size) {
    uint64_t alignment = 16;
    gt_decode_literal(d, 2, &alignment);
    gt_decode_require(d, alignment <= GT_MAX_LOCAL_BYTES && (alignment & (alignment - 1)) == 0);
    gt_op op =
        GT_EFFECT(allocate_on_stack, .meaning = GT_MEANS_FRAME_RESIZE, .width = gt_width_of(type),
                  .detail = alignment < 16 ? 16 : (uint32_t)alignment,
                  .a = has_size ? read_long(d, 1, type) : 0);
    gt_decode_write(d, 0, type, gt_decode_produce(d, op));
}

/* The frame shrinks only if no other lane can still be using its end. */
static bool restore_stack(gt_warp *warp, const gt_op *op, gt_mask active) {
    gt_frame *frame = warp->frame;
    const uint64_t *saved = gt_warp_register(warp, op->a);
    uint64_t end = frame->local_start + frame->function->local_bytes;
    GT_EACH_ACTIVE (lane, active)
        end = saved[lane] - GT_LOCAL_START > end ? saved[lane] - GT_LOCAL_START : end;
    if (active == frame->lanes && end < frame->local_end && end % 16 == 0)
        frame->local_end = (uint32_t)end;
    return true;
}

static void decode_stackrestore(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_decode_emit(
        d, GT_EFFECT(restore_stack, .meaning = GT_MEANS_FRAME_RESIZE, .a = read_long(d, 0, type)));
}

/* PTX allows a sleep to take no time. It does tell the scheduler that the thread is waiting. */
static bool sleep_briefly(gt_warp *warp, GT_UNUSED const gt_op *op, GT_UNUSED gt_mask active) {
    gt_scheduler_note_poll(warp, NULL, 0, 0);
    return true;
}

static void decode_nanosleep(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_decode_read(d, 0, type);
    gt_decode_emit(d, GT_EFFECT(sleep_briefly));
}

const gt_opcode GT_ISA(control)[] = {
    {"bra", GT_UNTYPED, decode_bra, 0},
    {"brx", GT_UNTYPED, decode_brx, 0},
    {"call", GT_UNTYPED, decode_call, 0},
    {"ret", GT_UNTYPED, decode_ret, false},
    {"exit", GT_UNTYPED, decode_ret, true},
    {"trap", GT_UNTYPED, decode_trap, false},
    {"brkpt", GT_UNTYPED, decode_trap, true},
    {"alloca", GT_ANY_TYPE, decode_alloca, true},
    {"stacksave", GT_ANY_TYPE, decode_alloca, false},
    {"stackrestore", GT_ANY_TYPE, decode_stackrestore, 0},
    {"nanosleep", GT_ANY_TYPE, decode_nanosleep, 0},
    {0},
};
