/* The memory and the initial state of a cluster and its blocks. A gt_cluster is reused for one
 * cluster after another, and its blocks keep their ranks in it. */
#include "base/poison.h"
#include "sim/async/mbarrier.h"
#include "sim/memory/resolve.h"

#include <stdlib.h>

/* Gives a block the code's constants, with its own shared addresses. */
static char *copy_constants(const gt_cta *cta, const gt_code *code, char *copy) {
    memcpy(copy, code->constants, code->constant_bytes);
    for (size_t i = 0; i < code->shared_addresses.count; i++) {
        gt_shared_address address = code->shared_addresses.items[i];
        uint32_t *words = (uint32_t *)(copy + address.offset);
        for (unsigned lane = 0; lane < GT_LANES; lane++)
            words[lane << (address.width == GT_LONGS)] ^= cta->rank_bits;
    }
    return copy;
}

static gt_cta *create_block(gt_cluster *cluster, unsigned rank) {
    gt_runner *runner = cluster->runner;
    const gt_grid *grid = runner->grid;
    unsigned warps = (gt_grid_block_size(grid) + GT_LANES - 1) / GT_LANES;
    size_t head = sizeof(gt_cta) + warps * sizeof(gt_warp),
           half = (gt_grid_shared_size(grid) + GT_SLACK + 63) / 64 * 64;
    size_t end = head + (half << GT_IS_OBSERVED(grid->observers, use_unset));
    size_t size = end + (rank ? grid->code->constant_bytes : 0);
    gt_cta *cta = gt_memory_budget_take(gt_grid_memory_budget(grid), size)
                      ? aligned_alloc(alignof(gt_cta), size)
                      : NULL;
    if (!cta)
        return NULL;
    *cta = (gt_cta){runner,
                    cluster,
                    .cluster_rank = rank,
                    .rank_bits = rank << GT_RANK_SHIFT,
                    .shared = (char *)cta + head,
                    .warp_count = warps};
    cta->shared_unset = GT_IS_OBSERVED(grid->observers, use_unset) ? cta->shared + half : NULL;
    char *constants =
        rank ? copy_constants(cta, grid->code, (char *)cta + end) : grid->code->constants;
    uint32_t thread[3] = {0};
    for (unsigned number = 0; number < warps; number++) {
        gt_warp *warp = &cta->warps[number];
        *warp = (gt_warp){.bases = {NULL, constants - 1},
                          .cta = cta,
                          .cluster = cluster,
                          .isa = grid->code->isa,
                          .patterns = runner->patterns,
                          .memory = grid->code->linked_ptx->memory,
                          .code = grid->code,
                          .observers = grid->observers,
                          .is_observed = GT_IS_OBSERVED(grid->observers, access) ||
                                         GT_IS_OBSERVED(grid->observers, use_unset),
                          .number = number};
        for (unsigned lane = 0; lane < GT_LANES; lane++) {
            for (int axis = 0; axis < 3; axis++)
                warp->thread[axis][lane] = thread[axis];
            for (int axis = 0; axis < 3 && ++thread[axis] == grid->threads[axis]; axis++)
                thread[axis] = 0;
        }
    }
    return cta;
}

gt_cluster *gt_cluster_create(gt_runner *runner) {
    gt_cluster *cluster = malloc(sizeof *cluster);
    if (!cluster)
        return NULL;
    *cluster = (gt_cluster){.runner = runner, .size = gt_grid_cluster_size(runner->grid)};
    for (unsigned rank = 0; rank < cluster->size; rank++) {
        if (!(cluster->blocks[rank] = create_block(cluster, rank))) {
            gt_cluster_free(cluster);
            return NULL;
        }
    }
    return cluster;
}

static void place_block(gt_cta *cta) {
    const gt_grid *grid = cta->runner->grid;
    uint64_t outer = cta->cluster->rank;
    unsigned inner = cta->cluster_rank;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t blocks = grid->cluster[axis];
        if (blocks == 1 && outer < grid->blocks[axis]) { /* this saves five divisions */
            cta->index[axis] = (uint32_t)outer;
            outer = 0;
            continue;
        }
        uint32_t clusters = gt_grid_clusters(grid, axis);
        // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a grid is never empty
        cta->index[axis] = (uint32_t)(outer % clusters) * blocks + inner % blocks;
        outer /= clusters;
        inner /= blocks;
    }
    cta->rank = ((uint64_t)cta->index[2] * grid->blocks[1] + cta->index[1]) * grid->blocks[0] +
                cta->index[0];
    cta->tag = (cta->rank + (uint64_t)grid->depth * 53) % 127 + 1;
}

static void start_block(gt_cta *cta) {
    const gt_grid *grid = cta->runner->grid;
    place_block(cta);
    cta->live_warps = cta->warp_count;
    cta->waited_phases = 0;
    cta->has_used_undefined = false;
    GT_EACH_ACTIVE (number, cta->awaited_barriers)
        cta->barriers[number] = (gt_barrier){0};
    cta->awaited_barriers = 0;
    gt_poison(cta->shared, gt_grid_shared_size(grid));
    for (size_t i = 0; cta->shared_unset && i < grid->code->shared_regions.count; i++) {
        const gt_region *region = grid->code->shared_regions.items[i];
        memset(cta->shared_unset + region->offset, 0xff, region->size);
        memset(cta->shared_unset + region->offset + region->size, 0, -region->size % 4);
    }
    GT_EACH_WARP (warp, cta) {
        uint32_t left = gt_grid_block_size(grid) - warp->number * GT_LANES;
        warp->live = left >= GT_LANES ? GT_ALL_LANES : (1u << left) - 1;
        warp->has_started = warp->has_diverged_access = false;
        warp->cluster_arrivals = warp->unwaited_lanes = 0;
        warp->progress = (gt_warp_progress){0};
        warp->wgmma = (gt_wgmma_progress){0};
    }
}

void gt_cluster_start(gt_cluster *cluster, uint64_t rank) {
    cluster->rank = rank;
    cluster->live_warps = cluster->size * cluster->blocks[0]->warp_count;
    cluster->phases = cluster->arrived_warps = 0;
    cluster->progress.is_suspended = false;
    GT_EACH_BLOCK (cta, cluster)
        start_block(*cta);
    GT_EACH_BLOCK (cta, cluster)
        GT_EACH_OBSERVER (each, cluster->runner->grid->observers, start_block)
            if (!(*each)->start_block(*each, *cta))
                cluster->runner->fault = (gt_fault){.kind = GT_FAULT_ABORTED};
}

void gt_cluster_free(gt_cluster *cluster) {
    GT_EACH_BLOCK (cta, cluster) {
        GT_EACH_WARP (warp, *cta) {
            free(warp->local);
            free(warp->local_unset);
            free(warp->local_marks);
        }
        gt_mbarrier_free_all(*cta);
        free(*cta);
    }
    free(cluster);
}

gt_cta *gt_cluster_find_owner(const gt_cluster *cluster, uint64_t address) {
    GT_EACH_BLOCK (cta, cluster)
        if (gt_resolve_shared_region(cluster->runner->grid->code, *cta, address))
            return *cta;
    return NULL;
}
