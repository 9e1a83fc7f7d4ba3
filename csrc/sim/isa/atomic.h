/* What atomic.c shares with logged_atomics.c. An atomic's `detail` is its operation, plus 256 times
 * its type. */
#pragma once

#include "sim/isa/addressing.h"

#define GT_ATOMIC_NAMES "and or xor exch cas add inc dec min max"
typedef enum {
    GT_ATOMIC_AND,
    GT_ATOMIC_OR,
    GT_ATOMIC_XOR,
    GT_ATOMIC_EXCHANGE,
    GT_ATOMIC_CAS,
    GT_ATOMIC_ADD,
    GT_ATOMIC_INCREMENT,
    GT_ATOMIC_DECREMENT,
    GT_ATOMIC_MIN,
    GT_ATOMIC_MAX
} gt_atomic_operation;

enum { GT_ADD_WORDS = GT_ATOMIC_ADD + 256 * GT_U32, GT_ADD_FLOATS = GT_ATOMIC_ADD + 256 * GT_F32 };

/* The operands are zero-extended. `sign` is the type's sign bit, or 0. */
static inline uint64_t gt_atomic_update_integer(gt_atomic_operation which, uint64_t sign,
                                                uint64_t old, uint64_t b, uint64_t c) {
    switch (which) {
    case GT_ATOMIC_AND:
        return old & b;
    case GT_ATOMIC_OR:
        return old | b;
    case GT_ATOMIC_XOR:
        return old ^ b;
    case GT_ATOMIC_EXCHANGE:
        return b;
    case GT_ATOMIC_CAS:
        return old == b ? c : old;
    case GT_ATOMIC_ADD:
        return old + b;
    case GT_ATOMIC_INCREMENT:
        return old >= b ? 0 : old + 1;
    case GT_ATOMIC_DECREMENT:
        return old == 0 || old > b ? b : old - 1;
    default:
        return ((old ^ sign) < (b ^ sign)) == (which == GT_ATOMIC_MIN) ? old : b;
    }
}

/* logged_atomics.c. The first returns false after a fault. */
bool GT_ISA(log_access)(gt_warp *warp, const gt_access *access);
/* What the scheduler is told of an update that may be logged, so that the schedule is the same if
 * it is. */
bool GT_ISA(may_change)(const gt_warp *warp, const gt_access *access);
/* Notes in the code whether the atomic that is being decoded could be logged, and whether its order
 * would matter. */
void GT_ISA(note_for_log)(gt_decoder *d, const gt_op *op, bool has_result);
