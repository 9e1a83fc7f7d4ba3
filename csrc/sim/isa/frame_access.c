/* The accesses of specialized code to places in local memory that are known to be valid. `offset`
 * is from the start of the thread's local memory, and is the same for all lanes. */
#include "base/poison.h"
#include "sim/exec/scheduler.h"
#include "sim/isa/transfer.h"
#include "sim/shadow/register_shadow.h"

typedef uint32_t row[GT_LANES];

static inline __attribute__((always_inline)) void read_rows(row *rows, uint32_t offset,
                                                            unsigned size, gt_lane_values *values) {
    const uint32_t *words = rows[offset / 4], kept = UINT32_MAX >> (size < 4 ? 32 - 8 * size : 0);
    if (size == 8)
        GT_EACH_LANE (lane)
            values->longs[lane] = words[lane] | (uint64_t)words[GT_LANES + lane] << 32;
    else
        GT_EACH_LANE (lane)
            values->words[lane] = words[lane] >> offset % 4 * 8 & kept;
}

/* A lane that is not in `given` gets 0. */
static inline __attribute__((always_inline)) void write_rows(row *rows, uint32_t offset,
                                                             unsigned size, gt_mask lanes,
                                                             const gt_lane_values *values,
                                                             gt_mask given) {
    uint32_t *words = rows[offset / 4], shift = size < 4 ? offset % 4 * 8 : 0;
    uint32_t field = UINT32_MAX >> (size < 4 ? 32 - 8 * size : 0) << shift;
    GT_EACH_LANE (lane) {
        uint32_t chosen = gt_lanes_spread(lanes, lane) & field;
        uint32_t kept = chosen & gt_lanes_spread(given, lane);
        uint32_t low = size == 8 ? (uint32_t)values->longs[lane] : values->words[lane] << shift;
        words[lane] = (words[lane] & ~chosen) | (low & kept);
        if (size == 8)
            words[GT_LANES + lane] =
                (words[GT_LANES + lane] & ~chosen) | ((uint32_t)(values->longs[lane] >> 32) & kept);
    }
}

static inline __attribute__((always_inline)) bool load(gt_warp *warp, const gt_op *op,
                                                       gt_mask active, unsigned size) {
    gt_lane_values values;
    bool is_direct = op->may_clobber || active == warp->live;
    read_rows(warp->local, (uint32_t)op->offset, size,
              is_direct ? gt_warp_register(warp, op->d) : &values);
    if (!is_direct)
        gt_warp_set(warp, op, &values, active);
    if (!warp->local_unset)
        return true;
    read_rows(warp->local_unset, (uint32_t)op->offset, size, &values);
    gt_mask unset = gt_lanes_nonzero(&values, size) & active;
    if (unset)
        gt_unset_mark(warp, op, &values, unset);
    return true;
}

static inline __attribute__((always_inline)) bool store(gt_warp *warp, const gt_op *op,
                                                        gt_mask active, unsigned size) {
    const gt_lane_values *values = gt_warp_register(warp, op->b);
    write_rows(warp->local, (uint32_t)op->offset, size, active, values, active);
    if (!warp->local_unset)
        return true;
    gt_mask unset = gt_unset_lanes(gt_unset_masks(warp->frame), op->b);
    write_rows(warp->local_unset, (uint32_t)op->offset, size, active,
               unset ? gt_unset_shadow(warp, op->b) : values, unset);
    return true;
}

#define SIZED(size)                                                                                \
    static bool load_##size(gt_warp *warp, const gt_op *op, gt_mask active) {                      \
        return load(warp, op, active, size);                                                       \
    }                                                                                              \
    static bool store_##size(gt_warp *warp, const gt_op *op, gt_mask active) {                     \
        return store(warp, op, active, size);                                                      \
    }

SIZED(1)
SIZED(2)
SIZED(4)
SIZED(8)

static void fill_bytes(row *rows, uint32_t start, uint32_t end, uint32_t word, gt_mask lanes) {
    for (uint32_t at = start; at < end; at += 4 - at % 4) {
        uint32_t field = UINT32_MAX << at % 4 * 8, *words = rows[at / 4];
        field &= end - at / 4 * 4 < 4 ? ~(UINT32_MAX << end % 4 * 8) : UINT32_MAX;
        GT_EACH_LANE (lane)
            words[lane] ^= (words[lane] ^ word) & field & gt_lanes_spread(lanes, lane);
    }
}

/* `detail` is the size. */
static bool poison(gt_warp *warp, const gt_op *op, gt_mask active) {
    uint32_t start = (uint32_t)op->offset, end = start + op->detail;
    fill_bytes(warp->local, start, end, GT_POISON, active);
    if (warp->local_unset)
        fill_bytes(warp->local_unset, start, end, UINT32_MAX, active);
    gt_scheduler_add_cost(warp, op->detail / 8);
    return true;
}

/* Likewise. The upper half of `offset` is that of the source. */
static bool copy(gt_warp *warp, const gt_op *op, gt_mask active) {
    gt_frame_copy(warp, (uint32_t)op->offset, (uint32_t)(op->offset >> 32), op->detail, active);
    return true;
}

const gt_frame_effects GT_ISA(frame_effects) = {
    .loads = {[1] = load_1, [2] = load_2, [4] = load_4, [8] = load_8},
    .stores = {[1] = store_1, [2] = store_2, [4] = store_4, [8] = store_8},
    .poison = poison,
    .copy = copy,
};
