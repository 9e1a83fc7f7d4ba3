/* Finds which bits of a step's result are unset, by its gt_flow; see shadow/register_shadow.h. */
#include "sim/isa/transfer.h"
#include "sim/shadow/register_shadow.h"

/* One source's or result's bits, whatever its width. */
typedef struct {
    alignas(64) uint64_t lanes[GT_LANES];
} wide;

static const wide zeros;

static uint64_t spread_long(gt_mask mask, unsigned lane) {
    return (uint64_t)(int32_t)gt_lanes_spread(mask, lane);
}

static void widen(const void *values, gt_width width, wide *to) {
    if (width == GT_FLAGS)
        GT_EACH_LANE (lane)
            to->lanes[lane] = spread_long(*(const gt_mask *)values, lane);
    else if (width == GT_WORDS)
        GT_EACH_LANE (lane)
            to->lanes[lane] = ((const uint32_t *)values)[lane];
    else
        memcpy(to, values, sizeof *to);
}

static void narrow(const wide *from, gt_width width, gt_lane_values *to) {
    if (width == GT_FLAGS)
        to->words[0] = gt_lanes_nonzero((const gt_lane_values *)from, 8);
    else if (width == GT_WORDS)
        GT_EACH_LANE (lane)
            to->words[lane] = (uint32_t)from->lanes[lane];
    else
        memcpy(to, from, sizeof *to);
}

/* A tag is a byte that is only partly ones. */
static bool may_have_tags(const gt_unset_origins *origins, const wide *shadow) {
    uint64_t changes = 0;
    if (origins->count)
        GT_EACH_LANE (lane)
            changes |= shadow->lanes[lane] ^ shadow->lanes[lane] >> 1;
    return changes & 0x7f7f7f7f7f7f7f7f;
}

/* A source's unset bits, without any beyond its type. Adds its lanes' tags to `tags`, and those
 * lanes to `tagged`. */
static const wide *fetch(const gt_warp *warp, const gt_op *op, int source, gt_mask active,
                         wide *copy, uint8_t tags[GT_LANES], gt_mask *tagged) {
    gt_register r = source == 0 ? op->a : source == 1 ? op->b : op->c;
    gt_mask lanes = gt_unset_lanes(gt_unset_masks(warp->frame), r) & active;
    if (!lanes)
        return &zeros;
    unsigned bits = op->bits[source] ? op->bits[source] : 32;
    const uint8_t *shadow = gt_unset_shadow(warp, r);
    if (bits == 1)
        GT_EACH_LANE (lane)
            copy->lanes[lane] = shadow[lane];
    else
        widen(shadow, gt_width_of_bits(bits), copy);
    GT_EACH_LANE (lane)
        copy->lanes[lane] &= spread_long(lanes, lane) & UINT64_MAX >> (bits < 8 ? 56 : 64 - bits);
    const gt_unset_origins *origins = gt_origins_of(warp);
    GT_EACH_ACTIVE (lane, may_have_tags(origins, copy) ? lanes : 0) {
        copy->lanes[lane] = gt_origins_untag(origins, copy->lanes[lane], &tags[lane]);
        *tagged |= 1u << lane;
    }
    return copy;
}

#define EACH_RESULT(...)                                                                           \
    GT_EACH_LANE (lane) {                                                                          \
        GT_UNUSED uint64_t a = shadows[0]->lanes[lane], b = shadows[1]->lanes[lane];               \
        GT_UNUSED uint64_t c = shadows[2]->lanes[lane];                                            \
        result->lanes[lane] = (__VA_ARGS__);                                                       \
    }

static inline uint64_t all_if(bool holds) {
    return -(uint64_t)holds;
}

static inline uint64_t from_lowest(uint64_t bits) {
    return bits | -bits;
}

static void apply_step(const gt_warp *warp, const gt_op *op, const wide *const shadows[3],
                       gt_mask unset, wide *result) {
    gt_lane_values sources[2], moved;
    for (int i = 0; i < 2; i++)
        narrow(shadows[i], gt_width_of_bits(op->bits[i] ? op->bits[i] : 32), &sources[i]);
    op->compute(&moved, &sources[0], &sources[1], gt_warp_register(warp, op->c), op->detail, unset);
    widen(&moved, op->width, result);
    EACH_RESULT(result->lanes[lane] | all_if(c))
}

static void apply_flow(const gt_warp *warp, const gt_op *op, const wide *const shadows[3],
                       gt_mask unset, wide *result) {
    wide x, y;
    if (op->flow == GT_FLOW_PRODUCT || op->flow == GT_FLOW_AND || op->flow == GT_FLOW_OR) {
        widen(gt_warp_register(warp, op->a), op->width, &x);
        widen(gt_warp_register(warp, op->b), op->width, &y);
    }
    const uint64_t flip = all_if(op->flow == GT_FLOW_OR);
    const unsigned shift = op->meaning == GT_MEANS_INDEX ? op->detail : 0;
    switch ((gt_flow)op->flow) {
    case GT_FLOW_MIX:
    case GT_FLOW_QUOTIENT:
        EACH_RESULT(all_if(a | b | c))
        return;
    case GT_FLOW_MOVE:
    case GT_FLOW_BYTES:
        apply_step(warp, op, shadows, unset, result);
        return;
    case GT_FLOW_PRODUCT:
        EACH_RESULT(
            from_lowest(c | ((a | b) & all_if(a | x.lanes[lane]) & all_if(b | y.lanes[lane]))))
        return;
    case GT_FLOW_SUM:
        EACH_RESULT(from_lowest(a | b << shift | c))
        return;
    case GT_FLOW_SET:
        *result = zeros;
        return;
    case GT_FLOW_XOR:
        EACH_RESULT(a | b | c)
        return;
    case GT_FLOW_AND:
    case GT_FLOW_OR:
        /* An unset bit shows unless the other operand's bit is known and decides the result. */
        EACH_RESULT((a | b) & (a | (x.lanes[lane] ^ flip)) & (b | (y.lanes[lane] ^ flip)))
        return;
    case GT_FLOW_NONE:
    case GT_FLOW_LIST:
        EACH_RESULT(UINT64_MAX)
        break;
    }
}

/* Arithmetic on a line that the compiler has warned about is the origin of its unset results. */
static gt_mask blame_variable(gt_warp *warp, const gt_op *op, gt_mask unset,
                              uint8_t tags[GT_LANES]) {
    const gt_unset_origins *origins = gt_origins_of(warp);
    bool computes =
        op->flow != GT_FLOW_MOVE && op->flow != GT_FLOW_BYTES && op->flow != GT_FLOW_NONE;
    const char *name = computes && origins->tracks_unset ? gt_folded_find_variable(op) : NULL;
    GT_EACH_ACTIVE (lane, name ? unset : 0)
        if (!gt_origins_blame(origins, tags[lane]))
            tags[lane] = gt_origins_add(warp, op, 1u << lane, GT_ORIGIN_VARIABLE, name);
    return name ? unset : 0;
}

static void set_result(gt_warp *warp, const gt_op *op, const wide *shadow, gt_mask active,
                       gt_mask unset) {
    gt_unset_clear(gt_unset_masks(warp->frame), op->d, active);
    if (op->width == GT_FLAGS) {
        GT_EACH_ACTIVE (lane, unset & gt_lanes_nonzero((const gt_lane_values *)shadow, 8))
            gt_unset_set(warp, op->d, GT_FLAGS, lane, shadow->lanes[lane]);
        return;
    }
    gt_lane_values bits;
    narrow(shadow, op->width, &bits);
    gt_unset_mark(warp, op, &bits, unset & gt_lanes_nonzero(&bits, op->width == GT_LONGS ? 8 : 4));
}

/* Tags move with their bytes. */
static void move_bytes(gt_warp *warp, const gt_op *op, gt_mask active, gt_mask unset) {
    gt_lane_values shadows[2], moved;
    const gt_register sources[] = {op->a, op->b};
    for (int i = 0; i < 2; i++) {
        gt_mask lanes = gt_unset_lanes(gt_unset_masks(warp->frame), sources[i]);
        shadows[i] = (gt_lane_values){0};
        if (lanes)
            warp->isa->blend[gt_width_of_bits(op->bits[i])](
                &shadows[i], gt_unset_shadow(warp, sources[i]), NULL, NULL, 0, lanes);
    }
    op->compute(&moved, &shadows[0], &shadows[1], &zeros, op->detail, unset);
    gt_unset_clear(gt_unset_masks(warp->frame), op->d, active);
    gt_unset_mark(warp, op, &moved,
                  unset & gt_lanes_nonzero(&moved, op->width == GT_LONGS ? 8 : 4));
}

void GT_ISA(propagate_unset)(gt_warp *warp, const gt_op *op, gt_mask active, gt_mask unset) {
    if (op->flow == GT_FLOW_BYTES && op->width != GT_FLAGS) {
        move_bytes(warp, op, active, unset);
        return;
    }
    if (op->flow == GT_FLOW_NONE && op->width != GT_FLAGS) {
        warp->isa->fill[op->width](gt_unset_shadow(warp, op->d), &(uint64_t){UINT64_MAX}, NULL,
                                   NULL, 0, active);
        *gt_unset_result_mask(warp->frame, op) |= active;
        return;
    }
    const gt_unset_origins *origins = gt_origins_of(warp);
    wide copies[3], result;
    const wide *shadows[3];
    uint8_t tags[GT_LANES];
    gt_mask tagged = 0;
    memset(tags, GT_NO_TAG, sizeof tags);
    for (int i = 0; i < 3; i++)
        shadows[i] = fetch(warp, op, i, unset, &copies[i], tags, &tagged);
    apply_flow(warp, op, shadows, unset, &result);
    if (op->width == GT_FLAGS)
        GT_EACH_LANE (lane)
            result.lanes[lane] = (result.lanes[lane] & 1) * UINT8_MAX;
    tagged |= blame_variable(warp, op, unset, tags);
    GT_EACH_ACTIVE (lane, may_have_tags(origins, &result) ? unset : tagged)
        result.lanes[lane] = gt_origins_tag(origins, result.lanes[lane], tags[lane]);
    set_result(warp, op, &result, active, unset);
}
