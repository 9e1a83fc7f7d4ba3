/* Loads and stores. */
#include "sim/analysis/hoisted_loads.h"
#include "sim/analysis/repeated_loads.h"
#include "sim/exec/scheduler.h"
#include "sim/isa/async/async.h"
#include "sim/isa/transfer.h"
#include "sim/shadow/register_shadow.h"

static inline __attribute__((always_inline)) bool resolve(gt_warp *warp, const gt_op *op,
                                                          gt_mask lanes, gt_access *access,
                                                          unsigned size, bool writes) {
    return gt_addressing_find(warp, op, lanes, access, size, writes) &&
           (!warp->is_observed || gt_transfer_observe(warp, access, size, writes));
}

static inline __attribute__((always_inline)) bool load(gt_warp *warp, const gt_op *op,
                                                       gt_mask active, unsigned size) {
    gt_access access;
    gt_lane_values spare;
    for (gt_mask rest = active; rest; rest &= ~access.lanes) {
        if (!resolve(warp, op, rest, &access, size, false)) {
            if (!(access.lanes = gt_addressing_reject(warp, op, rest)))
                return false;
            continue;
        }
        bool is_direct = access.lanes == (op->may_clobber ? active : warp->live);
        gt_transfer_read(&access, access.host, size,
                         is_direct ? gt_warp_register(warp, op->d) : &spare);
        if (!is_direct)
            gt_warp_set(warp, op, &spare, access.lanes);
    }
    return true;
}

static inline __attribute__((always_inline)) bool store(gt_warp *warp, const gt_op *op,
                                                        gt_mask active, unsigned size) {
    gt_access access;
    for (gt_mask rest = active; rest; rest &= ~access.lanes) {
        if (resolve(warp, op, rest, &access, size, true))
            gt_transfer_write(&access, access.host, size, gt_warp_register(warp, op->b));
        else if (!(access.lanes = gt_addressing_reject(warp, op, rest)))
            return false;
    }
    return true;
}

#define SIZED(size)                                                                                \
    __attribute__((noinline)) static bool load_##size(gt_warp *warp, const gt_op *op,              \
                                                      gt_mask active) {                            \
        return load(warp, op, active, size);                                                       \
    }                                                                                              \
    static bool store_##size(gt_warp *warp, const gt_op *op, gt_mask active) {                     \
        return store(warp, op, active, size);                                                      \
    }

SIZED(1)
SIZED(2)
SIZED(4)
SIZED(8)

gt_effect *const GT_ISA(loads)[] = {[1] = load_1, [2] = load_2, [4] = load_4, [8] = load_8};
gt_effect *const GT_ISA(stores)[] = {[1] = store_1, [2] = store_2, [4] = store_4, [8] = store_8};

/* A load that may see another thread's store, so the scheduler treats it as a possible spin. */
static bool poll(gt_warp *warp, const gt_op *op, gt_mask active) {
    unsigned lane = gt_first_lane(active);
    uint64_t address = gt_resolve_address(warp, op, lane);
    if (!GT_ISA(loads)[op->memop.size](warp, op, active))
        return false;
    const gt_lane_values *found = gt_warp_register(warp, op->d);
    gt_scheduler_note_poll(warp, op, address,
                           op->width == GT_LONGS ? found->longs[lane] : found->words[lane]);
    return true;
}

static bool load_if_used(gt_warp *warp, const gt_op *op, gt_mask active) {
    return gt_hoisted_load_run(warp, op, active, GT_ISA(loads)[op->memop.size]);
}

static bool load_if_stored(gt_warp *warp, const gt_op *op, gt_mask active) {
    return gt_repeated_load_run(warp, op, active, GT_ISA(loads)[op->memop.size]);
}

/* `text` points at the parameter's bytes. Only a launch from device code can pass unset ones. */
static bool load_parameter(gt_warp *warp, const gt_op *op, gt_mask active) {
    const gt_region *all = warp->code->parameters;
    uint64_t value, shadow = 0;
    memcpy(&value, op->text, sizeof value);
    gt_warp_broadcast(warp, op, value & UINT64_MAX >> (64 - 8 * op->memop.size), active);
    if (all->unset)
        memcpy(&shadow, all->unset + (op->text - all->host), op->memop.size);
    GT_EACH_ACTIVE (lane, shadow ? active : 0)
        gt_unset_set(warp, op->d, op->width, lane, shadow);
    return true;
}

/* The bytes that "[name + offset]" stands for, if they are within the kernel's parameters. */
static const char *find_parameter(gt_decoder *d, const gt_op *op, unsigned size) {
    const gt_ptx_operand *address = gt_decode_operand(d, 1);
    if (d->is_refused || op->memop.space != GT_SPACE_PARAM ||
        address->list.items[0].kind != GT_OPERAND_VARIABLE)
        return NULL;
    const gt_region *parameters = d->context->code->parameters;
    uint64_t offset = address->list.items[0].variable->address + address->list.items[0].value;
    bool fits = offset <= parameters->size && size <= parameters->size - offset;
    return fits ? parameters->host + offset : NULL;
}

/* Reads the modifiers and the address, and returns the number of elements, or 0 after a refusal.
 * A .b128 becomes two .b64. */
static unsigned decode_common(gt_decoder *d, gt_access_mode mode, gt_op *op, gt_ptx_type *type) {
    *op = (gt_op){.kind = GT_OP_EFFECT, .memop = gt_addressing_memop(d, mode, GT_ORDER_WEAK)};
    gt_decode_choice(d, "ca cg cs lu wb wt");
    op->memop.is_noncoherent = gt_decode_has(d, "nc");
    gt_decode_has(d, "mmio");
    unsigned length = gt_addressing_vector_length(d), data = mode == GT_READ ? 0 : 1;
    if (*type == GT_B128) {
        *type = GT_B64;
        length *= 2;
    }
    op->width = gt_width_of(*type);
    op->memop.size = (uint8_t)(gt_ptx_type_bits(*type) / 8);
    if (!gt_decode_require(d, op->memop.size && gt_decode_item_count(d, data) == length))
        return 0;
    gt_decode_address(d, 1 - data, op);
    if (op->memop.space == GT_SPACE_PARAM && !d->function->syntax->is_kernel)
        op->memop.space = GT_SPACE_LOCAL; /* addressed through a register, as a packed struct is */
    gt_addressing_note(d, op->memop);
    op->memop.alignment = (uint8_t)(op->memop.size * length);
    /* The optimized build may widen an access, which then needs more alignment. Library code is
     * exempt: one line there serves many addresses, and perhaps only some were widened. */
    if (d->instruction->alignment > op->memop.alignment &&
        !d->instruction->location->file->is_third_party) {
        op->memop.alignment = (uint8_t)d->instruction->alignment;
        op->memop.was_split = true;
    }
    return length;
}

static void decode_load(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_op op;
    bool is_uncached = gt_decode_has(d, "cv");
    unsigned length = decode_common(d, GT_READ, &op, &type);
    const char *parameter = find_parameter(d, &op, length * op.memop.size);
    uint32_t idle_bits = length && !is_uncached ? gt_repeated_load_find_bits(d, &op) : 0;
    for (unsigned i = 0; i < length; i++, gt_addressing_advance(&op)) {
        bool polls = i == 0 && (op.memop.order != GT_ORDER_WEAK || is_uncached);
        op.effect = polls ? poll : GT_ISA(loads)[op.memop.size];
        gt_op element = op;
        if (parameter) {
            element.effect = load_parameter;
            element.meaning = GT_MEANS_LAUNCH_INVARIANT;
            element.text = parameter + (size_t)i * op.memop.size;
        } else if (!is_uncached && gt_hoisted_load_is_possible(d, &op, i)) {
            element.effect = load_if_used;
            element.detail = i;
        } else if (idle_bits) {
            element.effect = load_if_stored;
            element.detail = idle_bits;
        }
        gt_decode_write_item(d, 0, i, type, gt_decode_produce(d, element));
    }
}

static void decode_store(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    if (gt_decode_has(d, "async")) {
        GT_ISA(decode_async_store)(d, type, false);
        return;
    }
    gt_op op;
    unsigned length = decode_common(d, GT_WRITE, &op, &type);
    for (unsigned i = 0; i < length; i++, gt_addressing_advance(&op)) {
        const gt_ptx_operand *data = gt_decode_operand(d, 1);
        if (length > 1 && data->list.items[i].kind == GT_OPERAND_SINK)
            continue;
        op.effect = GT_ISA(stores)[op.memop.size];
        op.b = gt_decode_read_item(d, 1, i, type);
        gt_decode_emit(d, op);
    }
}

/* The bytes become undefined, as if by a store. */
static void decode_discard(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    enum { LINE = 128 };
    uint64_t size = 0;
    gt_op op = GT_EFFECT(GT_ISA(stores)[8], .width = GT_LONGS,
                         .memop = gt_addressing_memop(d, GT_WRITE, GT_ORDER_WEAK));
    gt_decode_require(d, gt_decode_has(d, "L2") && gt_decode_literal(d, 1, &size) && size == LINE);
    gt_decode_address(d, 0, &op);
    op.b = gt_decode_constant(d, GT_LONGS, GT_POISON * 0x100000001);
    op.memop.size = 8;
    op.memop.alignment = LINE;
    for (unsigned i = 0; i < LINE / 8; i++, gt_addressing_advance(&op))
        gt_decode_emit(d, op);
}

gt_op GT_ISA(param_access)(gt_access_mode mode, gt_param_slot slot) {
    unsigned size = slot.size == 8 ? 8 : 4;
    return GT_EFFECT((mode == GT_READ ? GT_ISA(loads) : GT_ISA(stores))[size],
                     .width = size == 8 ? GT_LONGS : GT_WORDS, .offset = slot.offset,
                     .memop = {mode, GT_SPACE_LOCAL, GT_BASE_FRAME, .size = size, .alignment = 4});
}

/* Hints to the caches, the scheduler and the profiler, which change no value. */
static void decode_hint(gt_decoder *d, GT_UNUSED gt_ptx_type type, int has_result) {
    gt_decode_ignore(d, "");
    for (unsigned i = 0; i < gt_decode_operand_count(d); i++)
        gt_decode_operand(d, i);
    if (has_result)
        gt_decode_write(d, 0, GT_B64, gt_decode_constant(d, GT_LONGS, 0));
}

const gt_opcode GT_ISA(load_store)[] = {
    {"ld", GT_ANY_TYPE, decode_load, 0},
    {"ldu", GT_ANY_TYPE, decode_load, 0},
    {"st", GT_ANY_TYPE, decode_store, 0},
    {"discard", GT_UNTYPED, decode_discard, 0},
    {"prefetch", GT_ANY_TYPE, decode_hint, false},
    {"prefetchu", GT_ANY_TYPE, decode_hint, false},
    {"applypriority", GT_ANY_TYPE, decode_hint, false},
    {"griddepcontrol", GT_ANY_TYPE, decode_hint, false},
    {"setmaxnreg", GT_ANY_TYPE, decode_hint, false},
    {"pmevent", GT_ANY_TYPE, decode_hint, false},
    {"createpolicy", GT_ANY_TYPE, decode_hint, true},
    {0},
};
