/* Notifies the observers of an access, and moves unset bits between registers and memory. A shadow
 * has the same layout as its data, so the routines of transfer.h move both. */
#include "sim/isa/transfer.h"
#include "sim/shadow/memory_shadow.h"
#include "sim/shadow/register_shadow.h"

static char *make_shadow(gt_warp *warp, const gt_access *access) {
    if (!gt_shadow_make(warp->memory, access->region, false))
        gt_warp_fail(warp, access->op, access->lanes, GT_FAULT_MEMORY, GT_SHADOW_PURPOSE);
    return gt_transfer_shadow(warp, access);
}

static void set_result(gt_warp *warp, const gt_op *op, const gt_lane_values *bits, gt_mask lanes) {
    if (lanes && op->d != GT_NO_REGISTER)
        gt_unset_mark(warp, op, bits, lanes);
}

/* Returns the lanes in which the register has unset bits among its lowest `size` bytes. */
static gt_mask fetch(const gt_warp *warp, gt_register r, unsigned size, gt_mask lanes,
                     gt_lane_values *bits) {
    lanes &= gt_unset_lanes(gt_unset_masks(warp->frame), r);
    if (!lanes) {
        GT_EACH_LANE (lane)
            bits->longs[lane] = 0;
        return 0;
    }
    const gt_lane_values *shadow = gt_unset_shadow(warp, r);
    if (size == 8)
        GT_EACH_LANE (lane)
            bits->longs[lane] =
                shadow->longs[lane] & (uint64_t)(int32_t)gt_lanes_spread(lanes, lane);
    else
        GT_EACH_LANE (lane)
            bits->words[lane] =
                shadow->words[lane] & gt_lanes_spread(lanes, lane) & UINT32_MAX >> (32 - 8 * size);
    return gt_lanes_nonzero(bits, size);
}

static void notify_store(gt_warp *warp, const gt_access *access, gt_mask lanes) {
    if (lanes && access->region)
        GT_NOTIFY(warp->observers, store_unset, warp, access, lanes);
}

static inline __attribute__((always_inline)) void track_move(gt_warp *warp, const gt_access *access,
                                                             unsigned size) {
    char *shadow = gt_transfer_shadow(warp, access);
    gt_lane_values bits;
    if (access->op->memop.mode == GT_READ) {
        if (shadow) {
            gt_transfer_read(access, shadow, size, &bits);
            set_result(warp, access->op, &bits, gt_lanes_nonzero(&bits, size) & access->lanes);
        }
        return;
    }
    gt_mask unset = fetch(warp, access->op->b, size, access->lanes, &bits);
    if (shadow || (unset && (shadow = make_shadow(warp, access))))
        gt_transfer_write(access, shadow, size, &bits);
    notify_store(warp, access, shadow ? unset : 0);
}

/* The shadow after an atomic `and` or `or`, from those of memory (`a`) and of the operand (`b`).
 * The updates of lower lanes count as done. */
static uint64_t combine_bits(const gt_warp *warp, const gt_access *access, unsigned lane,
                             uint64_t a, uint64_t b) {
    const gt_op *op = access->op;

    uint64_t old = 0, flip = op->memop.update == GT_UPDATE_OR ? UINT64_MAX : 0;
    uint64_t given = gt_warp_lane(warp, op->b, op->memop.size, lane);
    memcpy(&old, access->host + access->offsets[lane], op->memop.size);
    GT_EACH_ACTIVE (lower, access->lanes & ((1u << lane) - 1))
        if (access->offsets[lower] == access->offsets[lane])
            old = ((old ^ flip) & (gt_warp_lane(warp, op->b, op->memop.size, lower) ^ flip)) ^ flip;
    return (a | b) & (a | (old ^ flip)) & (b | (given ^ flip));
}

/* An exchange stores its operand's shadow. In arithmetic, one unset bit makes the whole result
 * unset. */
static void track_update(gt_warp *warp, const gt_access *access) {
    const gt_op *op = access->op;
    unsigned size = op->memop.size;
    const gt_mask *masks = gt_unset_masks(warp->frame);
    char *shadow = gt_transfer_shadow(warp, access);
    if (!((gt_unset_lanes(masks, op->b) | gt_unset_lanes(masks, op->c)) & access->lanes) &&
        (!shadow || gt_transfer_is_zero(access, shadow, size)))
        return;
    gt_lane_values b, c, found;
    gt_mask unset_operands =
        fetch(warp, op->b, size, access->lanes, &b) | fetch(warp, op->c, size, access->lanes, &c);
    gt_mask read = 0, written = 0;
    if (!shadow && (!unset_operands || !(shadow = make_shadow(warp, access))))
        return;
    GT_EACH_ACTIVE (lane, access->lanes) {
        uint64_t old = 0, new = size == 8 ? b.longs[lane] : b.words[lane];
        memcpy(&old, shadow + access->offsets[lane], size);
        if (op->memop.update != GT_UPDATE_EXCHANGE) {
            const gt_unset_origins *origins = gt_origins_of(warp);
            uint8_t tag = GT_NO_TAG;
            uint64_t held = gt_origins_untag(origins, old, &tag);
            new = gt_origins_untag(origins, new, &tag);
            gt_origins_untag(origins, size == 8 ? c.longs[lane] : c.words[lane], &tag);
            if (op->memop.update >= GT_UPDATE_AND)
                new = combine_bits(warp, access, lane, held, new);
            else
                new = old || unset_operands >> lane & 1 ? UINT64_MAX : 0;
            new = gt_origins_tag(origins, new, tag);
        }
        memcpy(shadow + access->offsets[lane], &new, size);
        if (size == 8)
            found.longs[lane] = old;
        else
            found.words[lane] = (uint32_t)old;
        read |= (gt_mask)(old != 0) << lane;
        written |= (gt_mask)(new != 0) << lane;
    }
    set_result(warp, op, &found, read);
    notify_store(warp, access, written);
}

/* A compare-and-swap that may stand for an 8- or 16-bit atomic; see analysis/synchronisation.c. If
 * it succeeds, it stores the shadow of its new value. It comes one lane at a time. */
static void track_swap(gt_warp *warp, const gt_access *access) {
    const gt_op *op = access->op;
    unsigned lane = gt_first_lane(access->lanes);
    gt_lane_values new, found;
    gt_mask unset = fetch(warp, op->c, 4, access->lanes, &new);
    char *shadow = gt_transfer_shadow(warp, access);
    if (!shadow && (!unset || !(shadow = make_shadow(warp, access))))
        return;
    memcpy(&found.words[lane], shadow + access->offsets[lane], 4);
    set_result(warp, op, &found, found.words[lane] ? access->lanes : 0);
    const uint32_t *expected = gt_warp_register(warp, op->b);
    if (memcmp(access->host + access->offsets[lane], &expected[lane], 4) == 0) {
        memcpy(shadow + access->offsets[lane], &new.words[lane], 4);
        notify_store(warp, access, unset);
    }
}

void GT_ISA(move_shadows)(gt_warp *warp, const gt_access *access) {
    unsigned size = access->op->memop.size;
    if (access->op->memop.mode == GT_UPDATE)
        (access->op->flow == GT_FLOW_MOVE ? track_swap : track_update)(warp, access);
    else if (size == 4)
        track_move(warp, access, 4);
    else if (size == 8)
        track_move(warp, access, 8);
    else
        track_move(warp, access, size);
}

bool GT_ISA(observe_access)(gt_warp *warp, const gt_access *access) {
    if (access->region && !gt_warp_may_access(warp, access))
        return false;
    if (GT_IS_OBSERVED(warp->observers, use_unset))
        GT_ISA(move_shadows)(warp, access);
    return true;
}
