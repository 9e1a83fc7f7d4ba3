/* The special registers. The device's clock counts nanoseconds. */
#include "base/clock.h"
#include "sim/decode/decoder.h"
#include "sim/exec/machine.h"

#include <string.h>

typedef enum {
    /* These have x, y and z. */
    THREAD,
    THREADS,
    BLOCK,
    BLOCKS,
    CLUSTER,
    CLUSTERS,
    BLOCK_IN_CLUSTER,
    BLOCKS_IN_CLUSTER,
    /* This differs from lane to lane. */
    LANE,
    /* These are the same in a warp. */
    WARP,
    MAX_WARPS,
    CLUSTER_RANK,
    CLUSTER_SIZE,
    IS_EXPLICIT_CLUSTER,
    MULTIPROCESSOR,
    MULTIPROCESSORS,
    CLOCK,
    TIMER,
    WORKSPACE,
    DYNAMIC_SHARED,
    TOTAL_SHARED,
    /* These are known when decoding. */
    CONSTANT,
    RESERVED_SHARED,
} source;

enum { LANE_NUMBER, LANES_EQUAL, LANES_BELOW, LANES_UP_TO, LANES_ABOVE, LANES_FROM };

/* `number` is a shift to the right, the value of a CONSTANT, or which of the above a LANE is. For
 * RESERVED_SHARED it is 0 for the start and 1 for the end. */
static const struct {
    const char *name;
    source source;
    unsigned number;
} registers[] = {
    {"tid", THREAD, 0},
    {"ntid", THREADS, 0},
    {"ctaid", BLOCK, 0},
    {"nctaid", BLOCKS, 0},
    {"clusterid", CLUSTER, 0},
    {"nclusterid", CLUSTERS, 0},
    {"cluster_ctaid", BLOCK_IN_CLUSTER, 0},
    {"cluster_nctaid", BLOCKS_IN_CLUSTER, 0},
    {"cluster_ctarank", CLUSTER_RANK, 0},
    {"cluster_nctarank", CLUSTER_SIZE, 0},
    {"is_explicit_cluster", IS_EXPLICIT_CLUSTER, 0},
    {"laneid", LANE, LANE_NUMBER},
    {"lanemask_eq", LANE, LANES_EQUAL},
    {"lanemask_lt", LANE, LANES_BELOW},
    {"lanemask_le", LANE, LANES_UP_TO},
    {"lanemask_gt", LANE, LANES_ABOVE},
    {"lanemask_ge", LANE, LANES_FROM},
    {"warpid", WARP, 0},
    {"nwarpid", MAX_WARPS, 0},
    {"smid", MULTIPROCESSOR, 0},
    {"nsmid", MULTIPROCESSORS, 0},
    {"gridid", CONSTANT, 1},
    {"clock", CLOCK, 0},
    {"clock_hi", CLOCK, 32},
    {"clock64", CLOCK, 0},
    {"globaltimer", TIMER, 0},
    {"globaltimer_lo", TIMER, 0},
    {"globaltimer_hi", TIMER, 32},
    {"envreg1", WORKSPACE, 32},
    {"envreg2", WORKSPACE, 0},
    {"dynamic_smem_size", DYNAMIC_SHARED, 0},
    {"total_smem_size", TOTAL_SHARED, 0},
    {"aggr_smem_size", TOTAL_SHARED, 0},
    {"reserved_smem_offset_begin", RESERVED_SHARED, 0},
    {"reserved_smem_offset_0", RESERVED_SHARED, 0},
    {"reserved_smem_offset_1", RESERVED_SHARED, 0},
    {"reserved_smem_offset_end", RESERVED_SHARED, 1},
    {"reserved_smem_offset_cap", RESERVED_SHARED, 1},
};

/* For these effects, `detail` is the source, and `offset` the axis or the row's `number`. */
static bool read_thread(gt_warp *warp, const gt_op *op, gt_mask active) {
    gt_warp_set(warp, op, warp->thread[op->offset], active);
    return true;
}

static bool read_block(gt_warp *warp, const gt_op *op, gt_mask active) {
    gt_warp_broadcast(warp, op, warp->cta->index[op->offset], active);
    return true;
}

static bool read_lane(gt_warp *warp, const gt_op *op, gt_mask active) {
#define FOUR(f, n) f(n), f((n) + 1), f((n) + 2), f((n) + 3)
#define EACH(f)                                                                                    \
    {                                                                                              \
        FOUR(f, 0), FOUR(f, 4), FOUR(f, 8), FOUR(f, 12), FOUR(f, 16), FOUR(f, 20), FOUR(f, 24),    \
            FOUR(f, 28)                                                                            \
    }
#define EQUAL(lane) (1u << (lane))
#define BELOW(lane) (EQUAL(lane) - 1)
#define UP_TO(lane) (BELOW(lane) | EQUAL(lane))
    static const uint32_t values[][GT_LANES] = {EACH(+),     EACH(EQUAL),  EACH(BELOW),
                                                EACH(UP_TO), EACH(~UP_TO), EACH(~BELOW)};
    gt_warp_set(warp, op, values[op->offset], active);
    return true;
}

static uint64_t nanoseconds_since_1970(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t common_value(const gt_warp *warp, source which, unsigned number) {
    const gt_grid *grid = gt_warp_grid(warp);
    const gputest_device_model *model = &grid->code->linked_ptx->model;
    switch (which) {
    case THREADS:
        return grid->threads[number];
    case BLOCKS:
        return grid->blocks[number];
    case CLUSTER:
        return warp->cta->index[number] / grid->cluster[number];
    case CLUSTERS:
        return gt_grid_clusters(grid, (int)number);
    case BLOCK_IN_CLUSTER:
        return warp->cta->index[number] % grid->cluster[number];
    case BLOCKS_IN_CLUSTER:
        return grid->cluster[number];
    case CLUSTER_RANK:
        return warp->cta->cluster_rank;
    case CLUSTER_SIZE:
        return warp->cluster->size;
    case IS_EXPLICIT_CLUSTER: /* a predicate has a bit for each lane */
        return grid->is_explicit_cluster ? GT_ALL_LANES : 0;
    case WARP:
        return warp->number;
    case MULTIPROCESSOR:
        return warp->cta->rank % model->multiprocessors;
    case MULTIPROCESSORS:
        return model->multiprocessors;
    case MAX_WARPS:
        return model->per_multiprocessor.warps;
    case CLOCK:
        return ((uint64_t)(gt_clock_now() * 1e9) + warp->cta->runner->skipped_time) >> number;
    case TIMER:
        return (nanoseconds_since_1970() + warp->cta->runner->skipped_time) >> number;
    case WORKSPACE:
        return (uint32_t)(grid->workspace >> number);
    case TOTAL_SHARED: /* in whole units of allocation */
        return (grid->shared_bytes + grid->code->static_shared_bytes + 127) / 128 * 128;
    default:
        return grid->shared_bytes;
    }
}

static bool read_common(gt_warp *warp, const gt_op *op, gt_mask active) {
    gt_warp_broadcast(warp, op, common_value(warp, op->detail, (unsigned)op->offset), active);
    return true;
}

static gt_value decode_known(gt_decoder *d, source which, unsigned number, gt_width width) {
    d->context->code->reads_clock |= which == CLOCK || which == TIMER;
    if (which == RESERVED_SHARED) {
        const gt_region *region = gt_code_context_shared(d->context, NULL);
        return region ? gt_decode_shared_address(d, width, region->address + number * region->size)
                      : 0;
    }
    if (which == CONSTANT)
        return gt_decode_constant(d, width, number);
    bool is_of_launch = which == THREADS || which == BLOCKS || which == LANE;
    gt_op op = GT_EFFECT(which == BLOCK ? read_block : read_common, .width = width, .detail = which,
                         .offset = number,
                         .meaning = which == CLOCK || which == TIMER ? GT_MEANS_ANYTHING
                                    : is_of_launch                   ? GT_MEANS_LAUNCH_INVARIANT
                                                                     : GT_MEANS_INVARIANT);
    if (which != THREAD && which != LANE)
        return gt_decode_produce(d, op);
    op.effect = which == THREAD ? read_thread : read_lane;
    op.width = GT_WORDS;
    return gt_decode_extend(d, gt_decode_produce(d, op), GT_U32, width);
}

gt_value gt_decode_special(gt_decoder *d, const gt_ptx_operand *special, gt_width width) {
    const char *selector = special->selector ? special->selector : "";
    const char *axis = *selector && !selector[1] ? strchr("xyz", *selector) : NULL;
    for (size_t i = 0; i < sizeof registers / sizeof *registers; i++) {
        source which = registers[i].source;
        if (strcmp(registers[i].name, special->name) == 0 && (which < LANE ? !!axis : !*selector))
            return decode_known(d, which, axis ? (unsigned)(*axis - 'x') : registers[i].number,
                                width);
    }
    gt_decode_unsupported(d, "code that reads the register %%%s%s%s", special->name,
                          *selector ? "." : "", selector);
    return 0;
}
