/* Atomics that several runners log and apply later; see exec/update_log.h. */
#include "sim/analysis/register_uses.h"
#include "sim/exec/update_log.h"
#include "sim/isa/arithmetic.h"
#include "sim/isa/atomic.h"
#include "sim/isa/float_helpers.h"

/* Such an operation is associative too. */
static bool commutes(uint32_t detail) {
    gt_atomic_operation which = detail % 256;
    return gt_ptx_type_class(detail / 256) != 'f' &&
           (which <= GT_ATOMIC_XOR || which == GT_ATOMIC_ADD || which >= GT_ATOMIC_MIN);
}

static char *address_of(const gt_logged_update *update) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (char *)(uintptr_t)(update->key & (((uint64_t)1 << GT_UPDATE_ADDRESS_BITS) - 1));
}

/* A sum of floats often has one address, and its additions cannot overlap. So it stays in a
 * register, and only a result that is not a normal number takes the long way. */
static const gt_logged_update *apply_float_adds(const gt_logged_update *u,
                                                const gt_logged_update *end) {
    float *target = (float *)address_of(u), sum = gt_flushed(*target);
    for (uint64_t key = u->key; u < end && u->key == key; u++) {
        float next = sum + gt_flushed(gt_float_of((uint32_t)u->operand));
        if (__builtin_expect(!isnormal(next), false))
            next = gt_float_of((uint32_t)GT_ISA(updated_value)(GT_ADD_FLOATS, true,
                                                               gt_float_bits(sum), u->operand));
        sum = next;
    }
    *target = sum;
    return u;
}

static inline __attribute__((always_inline)) void apply_one(const gt_logged_update *u,
                                                            unsigned size) {
    uint64_t value = 0;
    memcpy(&value, address_of(u), size);
    value = GT_ISA(updated_value)(u->key >> GT_UPDATE_ADDRESS_BITS, true, value, u->operand);
    memcpy(address_of(u), &value, size);
}

static void apply_logged(const gt_logged_update *u, size_t count) {
    for (const gt_logged_update *end = u + count; u < end;) {
        uint32_t detail = u->key >> GT_UPDATE_ADDRESS_BITS;
        if (detail == GT_ADD_FLOATS) {
            u = apply_float_adds(u, end);
        } else if (detail == GT_ADD_WORDS) {
            *(uint32_t *)address_of(u) += (uint32_t)u->operand;
            u++;
        } else {
            unsigned bits = gt_ptx_type_bits(detail / 256);
            bits == 32 ? apply_one(u++, 4) : bits == 64 ? apply_one(u++, 8) : apply_one(u++, 2);
        }
    }
}

/* If the latest update of a lane's words is of the same integer kind, the two become one. */
static inline __attribute__((always_inline)) bool
log_updates(gt_warp *warp, const gt_access *access, uint32_t detail, unsigned size) {
    const gt_op *op = access->op;
    gt_update_log *log = gt_warp_grid(warp)->update_log;
    gt_atomic_operation which = detail % 256;
    char class = gt_ptx_type_class(detail / 256);
    bool combines = commutes(detail);
    if (!gt_update_log_prepare(log, GT_LANES, apply_logged))
        return gt_warp_fail(warp, op, access->lanes, GT_FAULT_MEMORY, "the log of atomics");
    uint64_t sign = class == 's' ? (uint64_t)1 << (8 * size - 1) : 0;
    uint64_t first_key = ((uint64_t)detail << GT_UPDATE_ADDRESS_BITS) + (uintptr_t)access->host;
    gt_logged_update *updates = log->segment->updates;
    size_t count = log->segment->count;
    const void *operands = gt_warp_register(warp, op->b);
    GT_EACH_ACTIVE (lane, access->lanes) {
        uint64_t key = first_key + access->offsets[lane],
                 b = size == 8 ? ((const uint64_t *)operands)[lane]
                               : ((const uint32_t *)operands)[lane];
        uint16_t *low = &log->recent[key / 4 % GT_RECENT_UPDATES];
        uint16_t *high = &log->recent[(key / 4 + (size == 8)) % GT_RECENT_UPDATES];
        if (combines && *low == *high && *low < count && updates[*low].key == key) {
            uint64_t *operand = &updates[*low].operand;
            *operand = which == GT_ATOMIC_ADD
                           ? *operand + b
                           : gt_atomic_update_integer(which, sign, *operand, b, 0);
        } else {
            *low = *high = (uint16_t)count;
            updates[count++] = (gt_logged_update){key, b};
        }
    }
    log->segment->count = count;
    if (op->d != GT_NO_REGISTER)
        gt_warp_broadcast(warp, op, 0, access->lanes);
    return true;
}

bool GT_ISA(log_access)(gt_warp *warp, const gt_access *access) {
    uint32_t detail = access->op->detail, size = access->op->memop.size;
    return detail == GT_ADD_WORDS ? log_updates(warp, access, GT_ADD_WORDS, 4)
           : size == 4            ? log_updates(warp, access, detail, 4)
           : size == 8            ? log_updates(warp, access, detail, 8)
                                  : log_updates(warp, access, detail, 2);
}

bool GT_ISA(may_change)(const gt_warp *warp, const gt_access *access) {
    const gt_op *op = access->op;
    if (op->detail % 256 != GT_ATOMIC_ADD)
        return true;
    uint64_t any = 0;
    for (gt_mask rest = access->lanes; rest && !any; rest &= rest - 1)
        any = gt_warp_lane(warp, op->b, op->memop.size, gt_first_lane(rest))
              << (64 - 8 * op->memop.size + gt_is_float(op->detail / 256));
    return any;
}

/* Whether no other instruction, and no other operand, names a register of the result. */
static bool is_result_unused(gt_decoder *d) {
    const gt_ptx_operands *operands = &d->instruction->operands;
    if (!gt_register_uses_list(d))
        return false;
    GT_EACH_REGISTER (result, operands->items) {
        const gt_register_use *use = &d->function->register_uses[result->number];
        if (use->first != use->horizon)
            return false;
        for (size_t i = 1; i < operands->count; i++)
            GT_EACH_REGISTER (source, &operands->items[i])
                if (source->number == result->number)
                    return false;
    }
    return true;
}

/* The atomic in printf is never logged. */
void GT_ISA(note_for_log)(gt_decoder *d, const gt_op *op, bool has_result) {
    gt_code *code = d->context->code;
    if (op->memop.space > GT_SPACE_GLOBAL || strcmp(d->function->syntax->name, "vprintf") == 0)
        return;
    code->uses_atomic_results = code->uses_atomic_results || (has_result && !is_result_unused(d));
    bool is_alike = !code->atomic_kind || code->atomic_kind == op->detail + 1;
    code->atomic_kind = is_alike && commutes(op->detail) ? op->detail + 1 : GT_ORDERED_ATOMICS;
}
