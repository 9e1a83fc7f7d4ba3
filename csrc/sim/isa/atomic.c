/* atom, red and the fences. Several runners only log their updates of global memory, so host
 * atomics are needed only in memory that host code can use. Lanes update memory in order, starting
 * from the lowest. */
#include "sim/isa/atomic.h"

#include "base/float16.h"
#include "sim/exec/scheduler.h"
#include "sim/isa/arithmetic.h"
#include "sim/isa/async/async.h"
#include "sim/isa/async/tensor_maps.h"
#include "sim/isa/float_helpers.h"

static uint32_t add_floats(uint32_t a_bits, uint32_t b_bits, bool flushes) {
    float a = gt_float_of(a_bits), b = gt_float_of(b_bits);
    return gt_float_bits(gt_canonical(flushes ? gt_flushed(gt_flushed(a) + gt_flushed(b)) : a + b));
}

/* If both are NaN, global memory takes the operand unchanged. Shared memory takes its old value,
 * and makes a NaN quiet. */
static uint64_t add_doubles(uint64_t old, uint64_t operand, bool is_global) {
    const uint64_t quiet = is_global ? 0 : GT_QUIET64;
    uint64_t a_bits = is_global ? old : operand, b_bits = is_global ? operand : old;
    double a = gt_double_of(a_bits), b = gt_double_of(b_bits), sum = a + b;
    if (!isnan(sum))
        return gt_double_bits(sum);
    return isnan(b) ? b_bits | quiet : isnan(a) ? a_bits | quiet : GT_NAN64;
}

static uint16_t update_half(gt_atomic_operation which, bool is_bfloat, uint16_t a_bits,
                            uint16_t b_bits) {
    double (*widen)(uint16_t) = is_bfloat ? gt_bfloat16_to_double : gt_float16_to_double;
    double a = widen(a_bits), b = widen(b_bits);
    if (which == GT_ATOMIC_ADD ? isnan(a + b) : isnan(a) && isnan(b))
        return INT16_MAX;
    if (which == GT_ATOMIC_ADD)
        return (is_bfloat ? gt_bfloat16_from_double : gt_float16_from_double)(a + b);
    bool a_is_less = a == b ? signbit(a) : a < b;
    return isnan(b) || (!isnan(a) && a_is_less == (which == GT_ATOMIC_MIN)) ? a_bits : b_bits;
}

static uint64_t update_real(gt_atomic_operation which, gt_ptx_type type, bool is_global,
                            uint64_t old, uint64_t b) {
    if (type == GT_F32)
        return add_floats((uint32_t)old, (uint32_t)b, is_global);
    if (type == GT_F64)
        return add_doubles(old, b, is_global);
    bool is_bfloat = type == GT_BF16 || type == GT_BF16X2;
    return update_half(which, is_bfloat, (uint16_t)old, (uint16_t)b) |
           (uint32_t)update_half(which, is_bfloat, (uint16_t)(old >> 16), (uint16_t)(b >> 16))
               << 16;
}

uint64_t GT_ISA(updated_value)(uint32_t detail, bool is_global, uint64_t old, uint64_t b) {
    gt_atomic_operation which = detail % 256;
    gt_ptx_type type = detail / 256;
    char class = gt_ptx_type_class(type);
    uint64_t sign = class == 's' ? (uint64_t)1 << (gt_ptx_type_bits(type) - 1) : 0;
    return class == 'f' ? update_real(which, type, is_global, old, b)
                        : gt_atomic_update_integer(which, sign, old, b, 0);
}

/* Stores `next` unless host code has changed the value, and else updates `*old`. */
static bool swap_on_host(void *bytes, unsigned size, uint64_t *old, uint64_t next) {
    uint64_t expected = *old;
    *old = size == 8 ? __sync_val_compare_and_swap((uint64_t *)bytes, expected, next)
           : size == 4
               ? __sync_val_compare_and_swap((uint32_t *)bytes, (uint32_t)expected, (uint32_t)next)
               : __sync_val_compare_and_swap((uint16_t *)bytes, (uint16_t)expected, (uint16_t)next);
    return *old == expected;
}

/* Returns whether memory changed. */
static inline __attribute__((always_inline)) bool update(gt_warp *warp, const gt_access *access,
                                                         uint32_t detail, unsigned size) {
    const gt_op *op = access->op;
    gt_atomic_operation which = detail % 256;
    gt_ptx_type type = detail / 256;
    int class = type == GT_F32 ? 'f' : gt_ptx_type_class(type);
    uint64_t sign = class == 's' ? (uint64_t)1 << (8 * size - 1) : 0, changes = 0;
    bool is_on_host = access->region->is_host_memory;
    void *results = gt_warp_register(warp, op->d);
    GT_EACH_ACTIVE (lane, access->lanes) {
        char *bytes = access->host + access->offsets[lane];
        uint64_t old = 0, next, b = gt_warp_lane(warp, op->b, size, lane);
        memcpy(&old, bytes, size);
        do
            next = class == 'f'
                       ? update_real(which, type, access->region->kind != GT_REGION_SHARED, old, b)
                       : gt_atomic_update_integer(which, sign, old, b,
                                                  gt_warp_lane(warp, op->c, size, lane));
        while (is_on_host && !swap_on_host(bytes, size, &old, next));
        if (!is_on_host)
            memcpy(bytes, &next, size);
        changes |= (old ^ next) << (64 - 8 * size);
        if (op->d != GT_NO_REGISTER && size == 8)
            ((uint64_t *)results)[lane] = old;
        else if (op->d != GT_NO_REGISTER)
            ((uint32_t *)results)[lane] = (uint32_t)old;
    }
    return changes;
}

/* Returns the operand. */
static inline uint32_t add_word(void *word, uint32_t operand, uint32_t *old) {
    uint32_t held = *(uint32_t *)word;
    *(uint32_t *)word = held + operand;
    *old = held;
    return operand;
}

/* The usual atomic, without the tests for the others. */
static bool add_words(gt_warp *warp, const gt_access *access) {
    const gt_op *op = access->op;
    const uint32_t *operands = gt_warp_register(warp, op->b);
    uint32_t unused[GT_LANES], changes = 0;
    uint32_t *results = op->d == GT_NO_REGISTER ? unused : gt_warp_register(warp, op->d);
    char *host = access->host;
    if (access->lanes == GT_ALL_LANES)
#pragma GCC unroll 8
        for (size_t lane = 0; lane < GT_LANES; lane++)
            changes |= add_word(host + access->offsets[lane], operands[lane], &results[lane]);
    else
        GT_EACH_ACTIVE (lane, access->lanes)
            changes |= add_word(host + access->offsets[lane], operands[lane], &results[lane]);
    return changes;
}

static bool apply_access(gt_warp *warp, const gt_access *access) {
    const gt_op *op = access->op;
    if ((op->detail == GT_ADD_WORDS || op->detail == GT_ATOMIC_ADD + 256 * GT_S32) &&
        !access->region->is_host_memory)
        return add_words(warp, access);
    return op->detail == GT_ADD_FLOATS ? update(warp, access, GT_ADD_FLOATS, 4)
           : op->memop.size == 4       ? update(warp, access, op->detail, 4)
           : op->memop.size == 8       ? update(warp, access, op->detail, 8)
                                       : update(warp, access, op->detail, 2);
}

/* A compare-and-swap may use an array's last, partial word, but not change the bytes past the end.
 * That overrun is reported, and still takes effect so that a loop around it ends. */
static void check_partial_word(gt_warp *warp, const gt_access *access) {
    const gt_op *op = access->op;
    unsigned lane = gt_first_lane(access->lanes);
    uint64_t inside = access->region->size - access->origin - access->offsets[lane];
    if (op->memop.size == 4 && inside < 4 &&
        (gt_warp_lane(warp, op->b, 4, lane) ^ gt_warp_lane(warp, op->c, 4, lane)) >> 8 * inside)
        gt_warp_reject(warp, op, access->lanes);
}

/* False after a fault. */
static bool apply_or_log(gt_warp *warp, const gt_access *access, bool *has_changed) {
    const gt_grid *grid = gt_warp_grid(warp);
    gt_memop memop = access->op->memop;
    bool may_log = !access->owner && gt_grid_may_log(grid, memop);
    *has_changed |= may_log && GT_ISA(may_change)(warp, access);
    if (may_log && grid->update_log)
        return GT_ISA(log_access)(warp, access);
    *has_changed |= apply_access(warp, access) && !may_log;
    return true;
}

/* The scheduler treats an atomic that changes nothing, such as a failed attempt to lock, as a
 * poll. */
bool GT_ISA(update)(gt_warp *warp, const gt_op *op, gt_mask active) {
    uint64_t address = gt_resolve_address(warp, op, gt_first_lane(active));
    uint64_t operand = gt_warp_lane(warp, op->b, op->memop.size, gt_first_lane(active));
    bool has_changed = false;
    gt_access access;
    for (gt_mask rest = active; rest; rest &= ~access.lanes) {
        bool is_lane_by_lane = op->memop.update == GT_UPDATE_COMPARE_AND_SWAP && warp->is_observed;
        bool is_valid =
            gt_addressing_resolve(warp, op, is_lane_by_lane ? rest & -rest : rest, &access);
        if (is_valid && is_lane_by_lane)
            check_partial_word(warp, &access);
        if (!is_valid && !(access.lanes = gt_addressing_reject(warp, op, rest)))
            return false;
        if (is_valid && !apply_or_log(warp, &access, &has_changed))
            return false;
    }
    if (has_changed)
        gt_scheduler_note_update(warp, address);
    else if (op->d != GT_NO_REGISTER)
        gt_scheduler_note_poll(warp, op, address, operand);
    return true;
}

static bool defer_to_high_half(GT_UNUSED gt_warp *warp, GT_UNUSED const gt_op *op,
                               GT_UNUSED gt_mask active) {
    return true;
}

/* If either half differs from what the lane expects, makes it expect other values in both. */
static void fail_together(gt_warp *warp, const gt_op *low, unsigned lane) {
    uint64_t address = gt_resolve_address(warp, low, lane), held[2];
    gt_resolved_range range = gt_resolve_find(warp, low->memop.space, address);
    if (!range.region || !gt_resolve_holds(range, address, sizeof held))
        return;
    memcpy(held, range.host + (address - range.start), sizeof held);
    uint64_t *expected[] = {gt_warp_register(warp, low[0].b), gt_warp_register(warp, low[1].b)};
    if (expected[0][lane] == held[0] && expected[1][lane] == held[1])
        return;
    expected[0][lane] = ~held[0];
    expected[1][lane] = ~held[1];
}

/* A 128-bit atomic is two operations of 64 bits. The second runs both, a lane at a time. */
static bool update_halves(gt_warp *warp, const gt_op *high, gt_mask active) {
    GT_EACH_ACTIVE (lane, active) {
        if (high->memop.update == GT_UPDATE_COMPARE_AND_SWAP)
            fail_together(warp, high - 1, lane);
        if (!GT_ISA(update)(warp, high - 1, 1u << lane) || !GT_ISA(update)(warp, high, 1u << lane))
            return false;
    }
    return true;
}

static bool is_known(gt_atomic_operation which, gt_ptx_type type) {
    unsigned bits = gt_ptx_type_bits(type);
    if (gt_is_half(type))
        return which == GT_ATOMIC_ADD || which >= GT_ATOMIC_MIN;
    if (gt_is_float(type))
        return which == GT_ATOMIC_ADD && (type == GT_F32 || type == GT_F64);
    return bits >= 16 && bits <= 64;
}

gt_op GT_ISA(update_op)(gt_decoder *d, gt_ptx_type type) {
    gt_op op =
        GT_EFFECT(GT_ISA(update), .memop = gt_addressing_memop(d, GT_UPDATE, GT_ORDER_RELAXED));
    gt_atomic_operation which = gt_decode_one_of(d, GT_ATOMIC_NAMES);
    gt_decode_require(d, is_known(which, type));
    op.detail = which + 256 * type;
    static const gt_update updates[GT_ATOMIC_MAX + 1] = {[GT_ATOMIC_AND] = GT_UPDATE_AND,
                                                         [GT_ATOMIC_OR] = GT_UPDATE_OR,
                                                         [GT_ATOMIC_EXCHANGE] = GT_UPDATE_EXCHANGE,
                                                         [GT_ATOMIC_CAS] =
                                                             GT_UPDATE_COMPARE_AND_SWAP};
    op.memop.update = updates[which];
    op.width = gt_width_of(type);
    return op;
}

/* The expected values are copies, which fail_together may change. */
static void decode_halves(gt_decoder *d, gt_op op) {
    bool swaps = op.memop.update == GT_UPDATE_COMPARE_AND_SWAP;
    gt_decode_require(d, swaps || op.memop.update == GT_UPDATE_EXCHANGE);
    gt_op halves[2];
    for (unsigned i = 0; i < 2; i++, gt_addressing_advance(&op)) {
        op.effect = i ? update_halves : defer_to_high_half;
        op.b = gt_move(d, GT_ISA(table).copy[GT_LONGS], GT_LONGS,
                       gt_decode_read_item(d, 2, i, GT_B64), 0, 0, 0);
        op.c = swaps ? gt_decode_read_item(d, 3, i, GT_B64) : 0;
        halves[i] = op;
    }
    gt_value low = gt_decode_produce(d, halves[0]), high = gt_decode_produce(d, halves[1]);
    gt_decode_write_item(d, 0, 0, GT_B64, low);
    gt_decode_write_item(d, 0, 1, GT_B64, high);
}

static void decode_atomic(gt_decoder *d, gt_ptx_type type, int has_result) {
    if (!has_result && gt_decode_has(d, "async")) {
        GT_ISA(decode_async_store)(d, type, true);
        return;
    }
    bool is_wide = type == GT_B128 && has_result;
    type = is_wide ? GT_B64 : type;
    gt_op op = GT_ISA(update_op)(d, type);
    bool swaps = op.memop.update == GT_UPDATE_COMPARE_AND_SWAP;
    unsigned length = is_wide ? 2 : gt_addressing_vector_length(d), first = has_result ? 1 : 0;
    gt_decode_has(d, "noftz");
    if (!gt_decode_require(d, gt_decode_item_count(d, first + 1) == length))
        return;
    gt_decode_address(d, first, &op);
    gt_addressing_note(d, op.memop);
    GT_ISA(note_for_log)(d, &op, has_result);
    d->context->code->has_compare_and_swap |= swaps;
    op.memop.size = (uint8_t)(gt_ptx_type_bits(type) / 8);
    op.memop.alignment = (uint8_t)(op.memop.size * length);
    if (is_wide) {
        decode_halves(d, op);
        return;
    }
    for (unsigned i = 0; i < length; i++, gt_addressing_advance(&op)) {
        op.b = gt_decode_read_item(d, first + 1, i, type);
        op.c = swaps ? gt_decode_read(d, first + 2, type) : 0;
        if (has_result)
            gt_decode_write_item(d, 0, i, type, gt_decode_produce(d, op));
        else
            gt_decode_emit(d, op);
    }
}

/* Every access takes effect immediately, so a fence matters only to observers and to the scheduler:
 * in a loop, it may be the only sign of a spin. */
static bool fence(gt_warp *warp, const gt_op *op, gt_mask active) {
    gt_scheduler_note_fence(warp, op);
    GT_NOTIFY(warp->observers, fence, warp, op, active);
    return true;
}

static bool proxy_fence(gt_warp *warp, const gt_op *op, gt_mask active) {
    GT_NOTIFY(warp->observers, proxy_fence, warp, op, active);
    return true;
}

static void decode_fence(gt_decoder *d, GT_UNUSED gt_ptx_type type, int usual_order) {
    if (gt_decode_has(d, "tensormap::generic") && gt_decode_has(d, "proxy")) {
        GT_ISA(decode_tensor_map_fence)(d);
        return;
    }
    if (gt_decode_choice(d, "async async::generic") >= 0) {
        gt_decode_emit(d, GT_EFFECT(proxy_fence, .memop.space = gt_addressing_space(d)));
        gt_decode_ignore(d, "");
        return;
    }
    if (gt_decode_ignore(d, "proxy")) {
        gt_decode_ignore(d, "");
        return; /* these order kinds of access that the interpreter does not have */
    }
    gt_op op = GT_EFFECT(fence, .memop = gt_addressing_memop(d, 0, usual_order));
    op.memop.async = gt_decode_has(d, "mbarrier_init") ? GT_ASYNC_MBARRIER : 0;
    gt_decode_has(d, "gl");
    gt_decode_ignore(d, "sync_restrict::");
    d->context->code->has_partial_sync = true;
    d->context->code->has_fence |= op.memop.scope >= GT_SCOPE_DEVICE;
    d->context->code->communicates |= op.memop.scope >= GT_SCOPE_DEVICE;
    gt_decode_emit(d, op);
}

const gt_opcode GT_ISA(atomic)[] = {
    {"atom", GT_ANY_TYPE, decode_atomic, true},
    {"red", GT_ANY_TYPE, decode_atomic, false},
    {"fence", GT_UNTYPED, decode_fence, GT_ORDER_ACQUIRE_RELEASE},
    {"membar", GT_UNTYPED, decode_fence, GT_ORDER_SEQUENTIAL},
    {0},
};
