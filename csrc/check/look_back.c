#include "check/look_back.h"

static bool is_librarys(const gt_op *op) {
    const gt_ptx_place *place = op->source ? op->source->place : NULL;
    return place && place->file->is_library && !place->file->is_generated;
}

static bool is_librarys_kernel(const gt_grid *grid) {
    const gt_function *kernel = grid->code->functions.items[0];
    const gt_op *op = kernel->ops, *last = op + kernel->op_count - 1;
    while (op < last && !(op->source && op->source->place))
        op++;
    return is_librarys(op) && !op->source->place->caller;
}

void gt_look_back_see(gt_look_back *look_back, gt_arena *arena, const gt_grid *grid,
                      const gt_block_order *block, const gt_access *access) {
    gt_form form = access->op->form;
    if (form.mode == GT_UPDATE || access->region->kind != GT_REGION_BUFFER ||
        !is_librarys(access->op) || !is_librarys_kernel(grid))
        return;
    uint64_t blocks = (uint64_t)grid->blocks[0] * grid->blocks[1] * grid->blocks[2];
    if (!look_back->tiles &&
        !(look_back->tiles = gt_arena_allocate(arena, blocks * sizeof *look_back->tiles)))
        return;
    if (form.mode == GT_READ)
        look_back->tiles[block->rank].has_looked = true;
    else
        look_back->tiles[block->rank].published = block->floor;
}
