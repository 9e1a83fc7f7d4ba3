/* Warp-level primitives and barriers. This file decodes them and computes their results. The
 * waiting is in exec/warp_sync.c and exec/barriers.c. */
#include "base/poison.h"
#include "sim/exec/machine.h"
#include "sim/isa/arithmetic.h"

/* A warp sync's `detail` is its kind, plus MODE times its mode. */
enum { WARP_BARRIER, SHUFFLE, VOTE, MATCH, REDUCE, ELECT, MODE = 8 };
enum { UP, DOWN, BUTTERFLY, INDEX };
enum { ALL, ANY, UNIFORM, BALLOT };
enum { ADD, MIN, MAX, AND, OR, XOR, SIGNED = 8 };

/* The lane that a shuffle reads, or -1 if that is out of range. `b` is the lane or the distance,
 * and `c` holds the clamp and the segment's mask. */
static inline int32_t shuffle_source(unsigned mode, int32_t lane, uint32_t b, uint32_t c) {
    int32_t step = (int32_t)(b & 31), segment = (int32_t)(c >> 8 & 31);
    int32_t lowest = lane & segment, bound = lowest | ((int32_t)(c & 31) & ~segment);
    int32_t source = mode == UP          ? lane - step
                     : mode == DOWN      ? lane + step
                     : mode == BUTTERFLY ? lane ^ step
                                         : lowest | (step & ~segment);
    return (mode == UP ? source >= bound : source <= bound) ? source : -1;
}

#define SOURCES(name, mode)                                                                        \
    GT_MAP(name, int32_t, uint32_t, uint32_t, uint32_t, shuffle_source(mode, (int32_t)lane, a, b))
SOURCES(lane_up, UP)
SOURCES(lane_down, DOWN)
SOURCES(lane_butterfly, BUTTERFLY)
SOURCES(lane_index, INDEX)

GT_TEST(is_in_range, int32_t, a >= 0)
GT_TEST(is_not_zero, uint32_t, a != 0)
GT_TEST(is_own_lane, uint32_t, a == lane)

/* Reading from a lane that does not take part is undefined, and returns poison. */
static bool shuffle(gt_warp *warp, const gt_op *op, gt_mask active) {
    const int32_t *given = gt_warp_register(warp, op->b);
    alignas(64) uint32_t sources[GT_LANES], values[GT_LANES];
    GT_EACH_LANE (lane)
        sources[lane] = given[lane] < 0 ? lane : (unsigned)given[lane] % GT_LANES;
    gt_lanes_permute(warp->sync_values[0], sources, values);
    if ((warp->sync_group & warp->sync_lanes) != GT_ALL_LANES) {
        GT_EACH_LANE (lane) {
            gt_mask members = (warp->sync_lanes & warp->member_masks[lane]) | 1u << lane;
            values[lane] = members >> sources[lane] & 1 ? values[lane] : GT_POISON;
        }
    }
    gt_warp_set(warp, op, values, active);
    return true;
}

static gt_mask lanes_matching(const gt_warp *warp, unsigned lane, bool is_long) {
    const uint32_t *low = warp->sync_values[0], *high = warp->sync_values[1];
    return gt_lanes_equal_to(low, low[lane]) &
           (is_long ? gt_lanes_equal_to(high, high[lane]) : GT_ALL_LANES);
}

/* A lane that leaves itself out of its mask is a finding. A GPU counts it all the same. */
static gt_mask outsiders_of(const gt_warp *warp, gt_mask mask) {
    gt_mask found = 0;
    GT_EACH_ACTIVE (lane, warp->sync_lanes & ~mask)
        found |= (gt_mask)(warp->member_masks[lane] == mask) << lane;
    return found;
}

static uint32_t reduce(const gt_warp *warp, unsigned mode, gt_mask group) {
    uint32_t sign = mode & SIGNED ? 1u << 31 : 0, total = 0;
    mode &= ~SIGNED;
    GT_EACH_ACTIVE (lane, group) {
        uint32_t value = warp->sync_values[0][lane];
        bool wins = ((value ^ sign) < (total ^ sign)) == (mode == MIN);
        const uint32_t outcomes[] = {total + value, wins ? value : total, wins ? value : total,
                                     total & value, total | value,        total ^ value};
        total = lane == gt_first_lane(group) ? value : outcomes[mode];
    }
    return total;
}

/* A lane's result from any warp sync but a shuffle. */
static uint32_t outcome(const gt_warp *warp, unsigned kind, unsigned mode, unsigned lane) {
    gt_mask group = warp->member_masks[lane] & warp->sync_lanes;
    if (kind == REDUCE)
        return reduce(warp, mode, group | outsiders_of(warp, warp->member_masks[lane]));
    if (kind == ELECT)
        return group ? gt_first_lane(group) : 0;
    gt_mask agreeing =
        (kind == VOTE ? warp->sync_votes : lanes_matching(warp, lane, mode >= 2)) & group;
    if (kind == MATCH)
        return mode % 2 == ANY || agreeing == group ? agreeing : 0;
    const uint32_t votes[] = {agreeing == group, agreeing != 0, agreeing == group || !agreeing,
                              agreeing};
    return votes[mode];
}

static bool combine(gt_warp *warp, const gt_op *op, gt_mask active) {
    unsigned kind = op->detail % MODE, previous = GT_LANES;
    if (kind != MATCH && warp->sync_group) {
        gt_warp_broadcast(warp, op, outcome(warp, kind, op->detail / MODE, gt_first_lane(active)),
                          active);
        return true;
    }
    alignas(64) uint32_t values[GT_LANES] = {0};
    GT_EACH_ACTIVE (lane, active) {
        bool is_same = kind != MATCH && previous < GT_LANES &&
                       warp->member_masks[lane] == warp->member_masks[previous];
        values[lane] = is_same ? values[previous] : outcome(warp, kind, op->detail / MODE, lane);
        previous = lane;
    }
    gt_warp_set(warp, op, values, active);
    return true;
}

static bool ballot(gt_warp *warp, const gt_op *op, gt_mask active) {
    if (!warp->sync_group)
        return combine(warp, op, active);
    gt_warp_broadcast(warp, op, warp->sync_votes & warp->sync_lanes, active);
    return true;
}

/* The mask is the last operand. */
static gt_value warp_sync(gt_decoder *d, unsigned kind, unsigned mode, gt_value operand,
                          gt_value extra) {
    static const gt_flow votes[] = {GT_FLOW_AND, GT_FLOW_OR, GT_FLOW_MIX, GT_FLOW_XOR};
    gt_decode_require(d, gt_decode_has(d, "sync"));
    gt_value mask = gt_decode_read(d, gt_decode_operand_count(d) - 1, GT_B32);
    gt_op op = {.kind = GT_OP_WARP_SYNC,
                .width = GT_WORDS,
                .flow = kind == SHUFFLE ? GT_FLOW_MOVE : GT_FLOW_MIX,
                .detail = kind + MODE * mode,
                .a = operand,
                .b = extra,
                .c = mask};
    if (kind == WARP_BARRIER) {
        d->context->code->has_partial_sync = true;
        gt_decode_emit(d, op);
        return 0;
    }
    op.effect = kind == SHUFFLE ? shuffle : kind == VOTE && mode == BALLOT ? ballot : combine;
    op.flow = kind == VOTE ? votes[mode] : op.flow;
    return gt_decode_produce(d, op);
}

/* Writes "d" or "d|p". */
static void write_pair(gt_decoder *d, gt_value value, gt_compute *condition, gt_value tested) {
    if (gt_decode_item_count(d, 0) == 2)
        gt_decode_write_item(d, 0, 1, GT_PRED, gt_mix(d, condition, GT_FLAGS, tested, 0, 0, 0));
    gt_decode_write_item(d, 0, 0, GT_B32, value);
}

static void decode_shfl(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    static gt_compute *const finders[] = {lane_up, lane_down, lane_butterfly, lane_index};
    unsigned mode = gt_decode_one_of(d, "up down bfly idx");
    gt_value b = gt_decode_read(d, 2, type), c = gt_decode_read(d, 3, type);
    gt_value sources = gt_mix(d, finders[mode], GT_WORDS, b, c, 0, 0);
    gt_value value = warp_sync(d, SHUFFLE, mode, gt_decode_read(d, 1, type), sources);
    write_pair(d, value, is_in_range, sources);
}

static void decode_vote(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    unsigned mode = gt_decode_one_of(d, "all any uni ballot");
    gt_value value = warp_sync(d, VOTE, mode, gt_decode_read(d, 1, GT_PRED), 0);
    if (mode != BALLOT)
        value = gt_mix(d, is_not_zero, GT_FLAGS, value, 0, 0, 0);
    gt_decode_write(d, 0, type, value);
}

static void decode_match(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    unsigned mode = gt_decode_one_of(d, "all any") + 2 * (type == GT_B64);
    gt_value value = warp_sync(d, MATCH, mode, gt_decode_read(d, 1, type), 0);
    write_pair(d, value, is_not_zero, value);
}

static void decode_redux(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_decode_require(d, gt_ptx_type_class(type) != 'f');
    unsigned mode = gt_decode_one_of(d, "add min max and or xor") + (type == GT_S32 ? SIGNED : 0);
    gt_decode_write(d, 0, type, warp_sync(d, REDUCE, mode, gt_decode_read(d, 1, type), 0));
}

static void decode_elect(gt_decoder *d, GT_UNUSED gt_ptx_type type, GT_UNUSED int variant) {
    gt_value leader = warp_sync(d, ELECT, 0, 0, 0);
    write_pair(d, leader, is_own_lane, leader);
}

static bool active_lanes(gt_warp *warp, const gt_op *op, gt_mask active) {
    gt_warp_broadcast(warp, op, active, active);
    return true;
}

static void decode_activemask(gt_decoder *d, gt_ptx_type type, GT_UNUSED int variant) {
    gt_decode_write(d, 0, type, gt_decode_produce(d, GT_EFFECT(active_lanes, .width = GT_WORDS)));
}

static void decode_cluster_barrier(gt_decoder *d) {
    bool waits = gt_decode_one_of(d, "arrive wait");
    gt_op op = {
        .kind = GT_OP_BARRIER,
        .detail = waits ? GT_BARRIER_CLUSTER_WAIT : GT_BARRIER_CLUSTER_ARRIVE,
        .memop = {.order = waits ? GT_ORDER_ACQUIRE : GT_ORDER_RELEASE, .scope = GT_SCOPE_CLUSTER},
        .is_aligned = gt_decode_has(d, "aligned")};
    if (!gt_decode_has(d, waits ? "acquire" : "release") && !waits && gt_decode_has(d, "relaxed"))
        op.memop.order = GT_ORDER_RELAXED;
    d->context->code->has_partial_sync = d->context->code->has_cluster_barrier = true;
    gt_decode_emit(d, op);
}

/* barrier = (".sync" | ".arrive") number ["," threads] | ".red" result, number, [threads,] vote */
static void decode_barrier(gt_decoder *d, gt_ptx_type type, int is_aligned) {
    if (!type && gt_decode_has(d, "warp")) {
        warp_sync(d, WARP_BARRIER, 0, 0, 0);
        return;
    }
    if (!is_aligned && gt_decode_has(d, "cluster")) {
        decode_cluster_barrier(d);
        return;
    }
    gt_decode_has(d, "cta");
    unsigned reduces = gt_decode_has(d, "red"), count = gt_decode_operand_count(d);
    gt_op op = {.kind = GT_OP_BARRIER, .detail = gt_decode_one_of(d, "sync arrive popc and or")};
    if (!gt_decode_require(d, reduces == (op.detail >= GT_BARRIER_COUNT) && (reduces || !type)))
        return;
    op.a = gt_decode_read(d, reduces, GT_U32);
    if (count == 2 + 2 * reduces)
        op.b = gt_decode_read(d, reduces + 1, GT_U32);
    op.is_aligned = gt_decode_has(d, "aligned") || is_aligned;
    d->context->code->has_partial_sync |= op.b != 0;
    if (!reduces) {
        gt_decode_emit(d, op);
        return;
    }
    op.c = gt_decode_read(d, count - 1, GT_PRED);
    op.width = gt_width_of(type);
    gt_decode_write(d, 0, type, gt_decode_produce(d, op));
}

const gt_opcode GT_ISA(collective)[] = {
    {"shfl", GT_TYPE(GT_B32), decode_shfl, 0},
    {"vote", GT_ANY_TYPE, decode_vote, 0},
    {"match", GT_ANY_TYPE, decode_match, 0},
    {"redux", GT_ANY_TYPE, decode_redux, 0},
    {"elect", GT_UNTYPED, decode_elect, 0},
    {"activemask", GT_ANY_TYPE, decode_activemask, 0},
    {"bar", GT_ANY_TYPE, decode_barrier, true},
    {"barrier", GT_ANY_TYPE, decode_barrier, false},
    {0},
};
