#include "sim/shadow/register_shadow.h"

#include "sim/decode/operand_list.h"
#include "sim/memory/resolve.h"

#include <string.h>

typedef union {
    alignas(64) uint64_t longs[GT_LANES];
    uint32_t words[GT_LANES];
    gt_mask flags;
} any_register;

static gt_width width_of(unsigned bits) {
    return bits == 1 ? GT_FLAGS : bits > 32 ? GT_LONGS : GT_WORDS;
}

static uint64_t in_every_byte(uint8_t tag) {
    return tag * 0x0101010101010101u;
}

/* One lane's shadow, without the bytes beyond the register's type. */
static uint64_t shadow_of(const gt_warp *warp, gt_register r, unsigned bits, unsigned lane) {
    return gt_unset_get(warp, r, width_of(bits), lane) & UINT64_MAX >> (bits < 8 ? 56 : 64 - bits);
}

/* Copies a source's unset bits, and adds its lanes' tags to `tags`. */
static void fetch(const gt_warp *warp, gt_register r, unsigned bits, gt_mask active,
                  any_register *copy, uint8_t tags[GT_LANES]) {
    const gt_unset_origins *origins = gt_origins_of(warp);
    memset(copy, 0, sizeof *copy);
    GT_EACH_ACTIVE (lane, gt_unset_lanes(gt_unset_masks(warp->frame), r) & active) {
        uint64_t shadow = shadow_of(warp, r, bits, lane);
        gt_lane_set(copy, width_of(bits), lane,
                    origins->count ? gt_origins_untag(origins, shadow, &tags[lane]) : shadow);
    }
}

void gt_unset_fill(gt_warp *warp, const gt_op *op, uint8_t tag, gt_mask lanes) {
    GT_EACH_ACTIVE (lane, lanes)
        gt_unset_set(warp, op->d, op->width, lane, in_every_byte(tag));
}

void gt_unset_fill_results(gt_warp *warp, const gt_frame *frame, const gt_call_layout *signature,
                           uint8_t tag, gt_mask lanes) {
    const uint64_t shadow = in_every_byte(tag);
    for (uint32_t i = 0; i < signature->result_count; i++)
        for (uint32_t byte = 0; byte < signature->slots[i].size; byte += 4)
            warp->isa->fill[GT_WORDS](
                warp->local_unset[(frame->local_start + signature->slots[i].offset + byte) / 4],
                &shadow, NULL, NULL, 0, lanes);
}

void gt_unset_return(gt_warp *warp, gt_mask lanes) {
    const gt_unset_origins *origins = gt_origins_of(warp);
    gt_frame *frame = warp->frame;
    const gt_call_layout *signature = &frame->function->signature;
    GT_EACH_ACTIVE (lane, origins->count ? lanes : 0) {
        uint8_t tag = GT_NO_TAG;
        for (uint32_t i = signature->result_count; i < signature->count; i++)
            for (uint32_t byte = 0; byte < signature->slots[i].size; byte += 4) {
                uint32_t row = (frame->local_start + signature->slots[i].offset + byte) / 4;
                gt_origins_untag(origins, warp->local_unset[row][lane], &tag);
            }
        gt_unset_fill_results(warp, frame, signature, tag, 1u << lane);
        frame->unset_result_lanes &= ~(1u << lane);
    }
}

/* `moved` is the result of applying a GT_FLOW_MOVE step to the shadows. */
static uint64_t result_shadow(const gt_warp *warp, const gt_op *op, const any_register shadows[3],
                              const any_register *moved, unsigned lane) {
    uint64_t a = gt_lane_get(&shadows[0], width_of(op->bits[0]), lane);
    uint64_t b = gt_lane_get(&shadows[1], width_of(op->bits[1]), lane);
    uint64_t c = gt_lane_get(&shadows[2], width_of(op->bits[2]), lane);
    switch ((gt_flow)op->flow) {
    case GT_FLOW_MIX:
    case GT_FLOW_QUOTIENT:
        return a | b | c ? UINT64_MAX : 0;
    case GT_FLOW_MOVE:
    case GT_FLOW_BYTES:
        return c ? UINT64_MAX : gt_lane_get(moved, op->width, lane);
    case GT_FLOW_PRODUCT:
        if ((!a && !gt_lane_get(gt_warp_register(warp, op->a), op->width, lane)) ||
            (!b && !gt_lane_get(gt_warp_register(warp, op->b), op->width, lane)))
            return c | -c;
        return (a | b | c) | -(a | b | c);
    case GT_FLOW_SUM:
        return (a | b | c) | -(a | b | c);
    case GT_FLOW_SET:
        return 0;
    case GT_FLOW_XOR:
        return a | b | c;
    case GT_FLOW_AND:
    case GT_FLOW_OR:
        break;
    case GT_FLOW_NONE:
    case GT_FLOW_LIST:
        return UINT64_MAX;
    }
    uint64_t flip = op->flow == GT_FLOW_OR ? UINT64_MAX : 0;
    /* An unset bit shows in the result unless the other operand's bit is known and decides it. */
    uint64_t a_yields = gt_lane_get(gt_warp_register(warp, op->a), op->width, lane) ^ flip;
    uint64_t b_yields = gt_lane_get(gt_warp_register(warp, op->b), op->width, lane) ^ flip;
    return (a | b) & (a | a_yields) & (b | b_yields);
}

/* Arithmetic on a line that the compiler has warned about is the origin of its unset results. */
static void blame_variable(gt_warp *warp, const gt_op *op, gt_mask unset, uint8_t tags[GT_LANES]) {
    const gt_unset_origins *origins = gt_origins_of(warp);
    bool computes =
        op->flow != GT_FLOW_MOVE && op->flow != GT_FLOW_BYTES && op->flow != GT_FLOW_NONE;
    const char *name = computes && origins->tracks_unset ? gt_folded_find_variable(op) : NULL;
    GT_EACH_ACTIVE (lane, name ? unset : 0)
        if (!gt_origins_blame(origins, tags[lane]))
            tags[lane] = gt_origins_add(warp, op, 1u << lane, GT_ORIGIN_VARIABLE, name);
}

static void propagate(gt_warp *warp, const gt_op *op, gt_mask active, gt_mask unset) {
    const gt_unset_origins *origins = gt_origins_of(warp);
    const gt_register sources[] = {op->a, op->b, op->c};
    any_register shadows[3], moved = {0};
    uint8_t tags[GT_LANES];
    memset(tags, GT_NO_TAG, sizeof tags);
    for (int i = 0; i < 3; i++)
        fetch(warp, sources[i], op->bits[i] ? op->bits[i] : 32, unset, &shadows[i], tags);
    if (op->flow == GT_FLOW_MOVE || op->flow == GT_FLOW_BYTES)
        op->compute(&moved, &shadows[0], &shadows[1], gt_warp_register(warp, op->c), op->detail,
                    unset);
    blame_variable(warp, op, unset, tags);
    gt_unset_clear(gt_unset_masks(warp->frame), op->d, active);
    GT_EACH_ACTIVE (lane, unset) {
        uint64_t bits = result_shadow(warp, op, shadows, &moved, lane);
        bits = op->width == GT_FLAGS ? (bits & 1) * UINT8_MAX : bits;
        gt_unset_set(warp, op->d, op->width, lane,
                     origins->count ? gt_origins_tag(origins, bits, tags[lane]) : bits);
    }
}

/* Tags move with their bytes. */
static void move_bytes(gt_warp *warp, const gt_op *op, gt_mask active, gt_mask unset) {
    static const any_register zeros;
    any_register shadows[2], moved;
    const gt_register sources[] = {op->a, op->b};
    for (int i = 0; i < 2; i++) {
        gt_mask lanes = gt_unset_lanes(gt_unset_masks(warp->frame), sources[i]);
        shadows[i] = zeros;
        if (lanes)
            warp->isa->blend[width_of(op->bits[i])](&shadows[i], gt_unset_shadow(warp, sources[i]),
                                                    NULL, NULL, 0, lanes);
    }
    op->compute(&moved, &shadows[0], &shadows[1], &zeros, op->detail, unset);
    gt_unset_clear(gt_unset_masks(warp->frame), op->d, active);
    unset &= warp->isa->nonzero(&moved, op->width);
    gt_unset_mark(warp, op, &moved, unset);
}

static gt_mask find_zeros(const gt_warp *warp, gt_register r, gt_width width) {
    const any_register *values = gt_warp_register(warp, r);
    gt_mask zeros = 0;
    uint32_t may_have_zero = 0; /* this test is vectorised, and usually settles it */
    if (width == GT_LONGS)
        for (unsigned lane = 0; lane < GT_LANES; lane++)
            may_have_zero |= (uint32_t)values->longs[lane] == 0;
    else
        for (unsigned lane = 0; lane < GT_LANES; lane++)
            may_have_zero |= values->words[lane] == 0;
    for (unsigned lane = 0; may_have_zero && lane < GT_LANES; lane++)
        zeros |= (gt_mask) !(width == GT_LONGS ? values->longs[lane] : values->words[lane]) << lane;
    return zeros;
}

static void prepare_step(gt_warp *warp, const gt_op *op, gt_mask active) {
    gt_mask *masks = gt_unset_masks(warp->frame), zeros = 0;
    gt_mask unset = op->flow == GT_FLOW_NONE
                        ? active
                        : active & (gt_unset_lanes(masks, op->a) | gt_unset_lanes(masks, op->b) |
                                    gt_unset_lanes(masks, op->c));
    if (op->flow == GT_FLOW_QUOTIENT && gt_origins_of(warp)->tracks_division)
        zeros = find_zeros(warp, op->b, op->width) & active & ~gt_unset_lanes(masks, op->b);
    if (unset && op->flow == GT_FLOW_BYTES && op->width != GT_FLAGS)
        move_bytes(warp, op, active, unset);
    else if (unset)
        propagate(warp, op, active, unset & ~gt_library_find_cancelled(warp, op, active));
    else
        gt_unset_clear(masks, op->d, active);
    if (zeros)
        gt_unset_fill(warp, op, gt_origins_add(warp, op, zeros, GT_ORIGIN_DIVISION, NULL), zeros);
}

static void save_sync_shadows(gt_warp *warp, const gt_op *op, gt_mask active) {
    const gt_unset_origins *origins = gt_origins_of(warp);
    warp->sync_unset_lanes &= ~active;
    GT_EACH_ACTIVE (lane, gt_unset_lanes(gt_unset_masks(warp->frame), op->a) & active) {
        uint64_t shadow = shadow_of(warp, op->a, op->bits[0], lane);
        if (op->bits[0] > 32) {
            uint8_t tag = GT_NO_TAG;
            uint64_t bits = gt_origins_untag(origins, shadow, &tag);
            shadow = gt_origins_tag(origins, (uint32_t)(bits | bits >> 32), tag);
        }
        warp->sync_shadows[lane] = (uint32_t)shadow;
        warp->sync_unset_lanes |= (gt_mask)(shadow != 0) << lane;
    }
}

gt_mask gt_unset_find_uses(const gt_warp *warp, gt_register r, unsigned bits, gt_mask active,
                           uint8_t tags[GT_LANES]) {
    const gt_unset_origins *origins = gt_origins_of(warp);
    gt_mask used = 0;
    GT_EACH_ACTIVE (lane, gt_unset_lanes(gt_unset_masks(warp->frame), r) & active) {
        tags[lane] = GT_NO_TAG;
        gt_origins_untag(origins, shadow_of(warp, r, bits, lane), &tags[lane]);
        used |= (gt_mask)(origins->tracks_unset || tags[lane] != GT_NO_TAG) << lane;
    }
    return used;
}

/* Whether a load goes through a reference that a function such as `max` has chosen. */
static bool loads_a_choice(const gt_warp *warp, const gt_op *op, gt_mask lanes, uint8_t tag) {
    const gt_unset_origin *origin = gt_origins_get(gt_origins_of(warp), tag);
    if (!origin || !origin->is_choice)
        return false;
    GT_EACH_ACTIVE (lane, lanes) {
        uint64_t address = gt_resolve_own_address(warp, op, lane);
        if (!gt_resolve_holds(gt_resolve_find(warp, op->memop.space, address), address,
                              op->memop.size))
            return false;
    }
    return true;
}

void gt_unset_spoil_result(gt_warp *warp, const gt_op *op, gt_mask lanes, uint8_t tag) {
    if (!op->inlined_at)
        warp->frame->unset_result_lanes |= lanes;
    GT_EACH_ACTIVE (lane, op->c != GT_NO_REGISTER && op->original->c == GT_NO_REGISTER ? lanes : 0)
        gt_unset_set(warp, op->c, GT_FLAGS, lane, tag);
}

/* Handles lanes whose condition, address or mask is unset. False if they skip the operation. */
static bool use(gt_warp *warp, const gt_op *op, gt_mask lanes, uint8_t tag) {
    bool is_pure = gt_unset_is_in_pure(warp, op), is_math = is_pure && !op->source->location;
    if (op->kind == GT_OP_BRANCH && !is_math && gt_unset_branch_join(warp, op, lanes, tag))
        return false;
    /* A pure function follows the path that the poison value selects, which is valid for some
     * input. */
    if (is_math || (is_pure && op->kind == GT_OP_BRANCH)) {
        gt_unset_spoil_result(warp, op, lanes, tag);
        return true;
    }
    bool has_result = op->kind == GT_OP_EFFECT && op->d != GT_NO_REGISTER;
    if (has_result && op->memop.mode == GT_READ && op->flow != GT_FLOW_LIST &&
        (gt_library_is_running(warp, op) || loads_a_choice(warp, op, lanes, tag))) {
        gt_unset_fill(warp, op, tag, lanes);
        return false;
    }
    GT_NOTIFY(warp->observers, use_unset, warp, op, lanes,
              gt_origins_blame(gt_origins_of(warp), tag));
    warp->cta->has_used_undefined = true;
    if (has_result)
        gt_warp_broadcast(warp, op, 0, lanes);
    return op->kind != GT_OP_EFFECT;
}

gt_mask gt_unset_prepare(gt_warp *warp, const gt_op *op, gt_mask active) {
    if (op->kind == GT_OP_COMPUTE) {
        prepare_step(warp, op, active);
        return active;
    }
    warp->op = op;
    uint8_t tags[GT_LANES];
    gt_mask used = op->kind == GT_OP_WARP_SYNC || op->kind == GT_OP_BARRIER
                       ? gt_unset_find_uses(warp, op->c, op->bits[2], active, tags)
                       : gt_unset_find_uses(warp, op->a, op->bits[0], active, tags);
    const gt_operand_list *list = gt_op_list(warp->code, op);
    GT_EACH_OPERAND (source, list->sources, list->checked_count)
        used |= gt_unset_find_uses(warp, source->r, source->bits, active & ~used, tags);
    if (op->kind == GT_OP_WARP_SYNC)
        save_sync_shadows(warp, op, active);
    gt_unset_clear(gt_unset_masks(warp->frame), op->d, active);
    for (gt_mask alike; used; used &= ~alike) {
        uint8_t tag = tags[gt_first_lane(used)];
        alike = 0;
        GT_EACH_ACTIVE (lane, used)
            alike |= (gt_mask)(tags[lane] == tag) << lane;
        active &= use(warp, op, alike, tag) ? GT_ALL_LANES : ~alike;
    }
    return active;
}

static uint32_t shuffled_shadow(const gt_warp *warp, const gt_op *op, unsigned lane) {
    int32_t given = ((const int32_t *)gt_warp_register(warp, op->b))[lane];
    unsigned source = given < 0 ? lane : (unsigned)given % GT_LANES;
    if (source != lane && !((warp->sync_lanes & warp->member_masks[lane]) >> source & 1))
        return UINT32_MAX;
    return warp->sync_unset_lanes >> source & 1 ? warp->sync_shadows[source] : 0;
}

/* One lane with a set vote can decide an `all` or an `any`, whatever the other lanes hold. */
static uint32_t combined_shadow(const gt_warp *warp, const gt_op *op, unsigned lane) {
    gt_mask group = warp->sync_lanes & warp->member_masks[lane],
            unset = group & warp->sync_unset_lanes;
    GT_EACH_ACTIVE (voter, op->flow == GT_FLOW_AND || op->flow == GT_FLOW_OR ? group & ~unset : 0)
        if (warp->sync_values[voter] == (op->flow == GT_FLOW_OR))
            return 0;
    uint8_t tag = GT_NO_TAG;
    GT_EACH_ACTIVE (voter, unset)
        gt_origins_untag(gt_origins_of(warp), warp->sync_shadows[voter], &tag);
    return (uint32_t)gt_origins_tag(gt_origins_of(warp),
                                    op->flow == GT_FLOW_XOR || !unset ? unset : UINT32_MAX, tag);
}

void gt_unset_finish_warp_sync(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    alignas(64) uint32_t bits[GT_LANES] = {0};
    uint8_t tags[GT_LANES];
    gt_mask unset_source = gt_unset_find_uses(warp, op->b, 32, lanes, tags), unset = 0;
    GT_EACH_ACTIVE (lane, op->flow == GT_FLOW_MOVE || warp->sync_unset_lanes ? lanes : 0) {
        bits[lane] = unset_source >> lane & 1   ? (uint32_t)in_every_byte(tags[lane])
                     : op->flow == GT_FLOW_MOVE ? shuffled_shadow(warp, op, lane)
                                                : combined_shadow(warp, op, lane);
        unset |= (gt_mask)(bits[lane] != 0) << lane;
    }
    if (unset)
        gt_unset_mark(warp, op, bits, unset);
}
