/* The pure computations that instructions are made of. Each works on all 32 lanes of a warp. */
#pragma once

#include <stdint.h>

enum { GT_LANES = 32 };

/* Bit N stands for lane N. */
typedef uint32_t gt_mask;
#define GT_ALL_LANES UINT32_MAX

/* The mask must not be empty. */
static inline unsigned gt_first_lane(gt_mask mask) {
    return (unsigned)__builtin_ctz(mask);
}

static inline unsigned gt_last_lane(gt_mask mask) {
    return GT_LANES - 1 - (unsigned)__builtin_clz(mask);
}

/* The lanes of a mask, from the lowest. */
#define GT_EACH_ACTIVE(lane, mask)                                                                 \
    for (gt_mask lane##_rest = (mask), lane;                                                       \
         lane##_rest && ((lane) = gt_first_lane(lane##_rest), 1); lane##_rest &= lane##_rest - 1)

/* How a register is stored. Each starts on a multiple of 64 bytes. */
typedef enum {
    GT_FLAGS, /* a predicate: one gt_mask */
    GT_WORDS, /* uint32_t[32]. For a narrower type, the upper bits are undefined */
    GT_LONGS, /* uint64_t[32] */
} gt_width;

static inline gt_width gt_width_of_bits(unsigned bits) {
    return bits == 1 ? GT_FLAGS : bits > 32 ? GT_LONGS : GT_WORDS;
}

/* Sets `d` from `a`, `b` and `c`. `d` may be the same register as a source of its own width, and
 * otherwise overlaps none. Only the lanes in `active` matter: the others may be skipped or
 * overwritten, and their sources hold anything, so no input may trap. */
typedef void gt_compute(void *d, const void *a, const void *b, const void *c, uint32_t detail,
                        gt_mask active);

/* Which bits of a step's result are unset, given those of its sources. */
typedef enum {
    GT_FLOW_MIX,     /* all of them, if any bit of a source is */
    GT_FLOW_MOVE,    /* each is 0 or a copy of a bit of `a` or `b`, which `c` and `detail` choose */
    GT_FLOW_BYTES,   /* likewise, but whole bytes move, and there is no `c` */
    GT_FLOW_SET,     /* none; see synchronisation.c */
    GT_FLOW_XOR,     /* each depends on the same bit of every source */
    GT_FLOW_AND,     /* likewise, but a known 0 decides the bit */
    GT_FLOW_OR,      /* likewise, but a known 1 decides the bit */
    GT_FLOW_SUM,     /* all bits from the lowest one that is unset in any source */
    GT_FLOW_PRODUCT, /* likewise, but if `a` or `b` is a known 0, the other does not matter */
    GT_FLOW_QUOTIENT, /* as for GT_FLOW_MIX, and also all of them if `b` is 0 */
    GT_FLOW_NONE,     /* the step stands for a register that nothing has been assigned to */
    GT_FLOW_LIST,     /* not for a step: an effect with a list of operands; see operand_list.h */
} gt_flow;

/* What sim/specialize may assume of an operation. */
typedef enum {
    GT_MEANS_ANYTHING,
    /* Steps on integers. A comparison may be inverted. */
    GT_MEANS_ADD,
    GT_MEANS_SUBTRACT,
    GT_MEANS_MULTIPLY,
    GT_MEANS_EQUAL,
    GT_MEANS_LESS,
    GT_MEANS_INVERT,
    GT_MEANS_SELECT,
    GT_MEANS_SHIFT, /* left, by `detail` */
    GT_MEANS_INDEX, /* `a` plus the word `b`, extended and shifted by `detail` */
    GT_MEANS_UNTAG, /* makes a generic address a local one */
    GT_MEANS_RESET, /* clears a predicate, and must stay in its place; see gt_unset_spoil_result */
    /* Effects. */
    GT_MEANS_INVARIANT,        /* it does nothing but give a result, which a thread cannot change */
    GT_MEANS_LAUNCH_INVARIANT, /* likewise, and it is the same for every warp */
    GT_MEANS_WINDOW,           /* likewise: the local window, with the thread's tag */
    GT_MEANS_FRAME_RESIZE,     /* as alloca does */
    GT_MEANS_FRAME_FILL,       /* it sets local memory that no code has yet had a use for */
    /* A branch past an inlined call, which only shadow/unset_branches.c takes. */
    GT_MEANS_BYPASS,
} gt_meaning;

/* A register, a constant or a step's result, while a function is decoded. 0 is none. */
typedef uint32_t gt_value;

typedef struct {
    gt_compute *compute;
    gt_width width; /* of the result */
    gt_value a, b, c;
    uint32_t detail;
    gt_flow flow;
    gt_meaning meaning;
} gt_step;
