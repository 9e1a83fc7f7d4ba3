#include "check/race/look_back.h"

enum { MAX_BLOCKS = 1 << 30 }; /* races.c refuses any later block */

void gt_look_back_note(gt_look_back *look_back, gt_arena *arena, const gt_grid *grid,
                       const gt_hb_block *block, const gt_access *access) {
    gt_memop memop = access->op->memop;
    const gt_ptx_location *place = access->op->source->place;
    if (!grid->code->is_third_party || memop.mode == GT_UPDATE ||
        access->region->kind != GT_REGION_BUFFER || !place || !gt_ptx_is_third_party(place))
        return;
    uint64_t blocks = gt_grid_block_count(grid);
    blocks = blocks < MAX_BLOCKS ? blocks : MAX_BLOCKS;
    if (!look_back->tiles &&
        !(look_back->tiles = gt_arena_allocate(arena, blocks * sizeof *look_back->tiles)))
        return;
    if (memop.mode == GT_READ)
        look_back->tiles[block->rank].has_read = true;
    else
        look_back->tiles[block->rank].published = block->barrier_epoch;
}
