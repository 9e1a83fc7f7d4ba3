#include "sim/shadow/register_shadow.h"

#include "base/poison.h"
#include "sim/decode/operand_list.h"
#include "sim/memory/resolve.h"

#include <string.h>

static uint64_t in_every_byte(uint8_t tag) {
    return tag * 0x0101010101010101u;
}

/* One lane's shadow, without the bytes beyond the register's type. */
static uint64_t shadow_of(const gt_warp *warp, gt_register r, unsigned bits, unsigned lane) {
    return gt_unset_get(warp, r, gt_width_of_bits(bits), lane) &
           UINT64_MAX >> (bits < 8 ? 56 : 64 - bits);
}

void gt_unset_fill(gt_warp *warp, const gt_op *op, uint8_t tag, gt_mask lanes) {
    GT_EACH_ACTIVE (lane, lanes)
        gt_unset_set(warp, op->d, op->width, lane, in_every_byte(tag));
}

void gt_unset_skip(gt_warp *warp, const gt_op *op, uint8_t tag, gt_mask lanes) {
    uint64_t loaded = gt_op_loaded_bits(op);
    gt_warp_broadcast(warp, op, GT_POISON * 0x100000001u & loaded, lanes);
    GT_EACH_ACTIVE (lane, lanes)
        gt_unset_set(warp, op->d, op->width, lane, in_every_byte(tag) & loaded);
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

static void prepare_step(gt_warp *warp, const gt_op *op, gt_mask active) {
    gt_mask *masks = gt_unset_masks(warp->frame), zeros = 0;
    gt_mask unset = op->flow == GT_FLOW_NONE
                        ? active
                        : active & (gt_unset_lanes(masks, op->a) | gt_unset_lanes(masks, op->b) |
                                    gt_unset_lanes(masks, op->c));
    if (op->flow == GT_FLOW_QUOTIENT && gt_origins_of(warp)->tracks_division)
        zeros = ~warp->isa->nonzero(gt_warp_register(warp, op->b), op->width) & active &
                ~gt_unset_lanes(masks, op->b);
    if (unset)
        warp->isa->propagate_unset(warp, op, active,
                                   unset & ~gt_library_find_cancelled(warp, op, active));
    else
        gt_unset_clear(masks, op->d, active);
    if (zeros)
        gt_unset_fill(warp, op, gt_origins_add(warp, op, zeros, GT_ORIGIN_DIVISION, NULL), zeros);
}

static void save_sync_shadows(gt_warp *warp, const gt_op *op, gt_mask active) {
    const gt_unset_origins *origins = gt_origins_of(warp);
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
        gt_unset_skip(warp, op, tag, lanes);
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
        if ((warp->sync_votes >> voter & 1) == (op->flow == GT_FLOW_OR))
            return 0;
    uint8_t tag = GT_NO_TAG;
    GT_EACH_ACTIVE (voter, unset)
        gt_origins_untag(gt_origins_of(warp), warp->sync_shadows[voter], &tag);
    return (uint32_t)gt_origins_tag(gt_origins_of(warp),
                                    op->flow == GT_FLOW_XOR || !unset ? unset : UINT32_MAX, tag);
}

void gt_unset_finish_warp_sync(gt_warp *warp, const gt_op *op, gt_mask lanes) {
    bool reads_only_members =
        op->flow != GT_FLOW_MOVE || (warp->sync_group & warp->sync_lanes) == GT_ALL_LANES;
    if (reads_only_members && !(warp->sync_unset_lanes & warp->sync_lanes) &&
        !(gt_unset_lanes(gt_unset_masks(warp->frame), op->b) & lanes))
        return;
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
