/* Names an operation together with the calls that led to it, so that a checker can remember where
 * something happened in a few bits. A recursive call counts as the outermost call of its function.
 * Start from `{.arena = ...}`; all of it lives there. It uses each frame's `watch`. */
#ifndef GT_CHECK_CALL_PATHS_H
#define GT_CHECK_CALL_PATHS_H

#include "sim/exec/machine.h"

typedef struct gt_mark {
    const gt_op *op;
    const struct gt_path *path;
    uint32_t number; /* from 1 */
    enum { GT_LOOP_UNKNOWN, GT_LOOP_NO, GT_LOOP_YES } looping;
    /* For the checkers' own use. */
    struct gt_sighting *sighting;
    struct gt_clash *clashes;
    bool feeds_swap;
} gt_mark;

typedef struct {
    gt_arena *arena;
    struct gt_path *root;
    GT_LIST(gt_mark *) marks;
} gt_trail;

/* `op` is no call. NULL if memory ran out. */
gt_mark *gt_trail_mark(gt_trail *trail, gt_frame *frame, const gt_op *op);

static inline gt_mark *gt_trail_find(const gt_trail *trail, uint32_t number) {
    return trail->marks.items[number - 1];
}

/* Whether the operation, or a call that leads to it, is in a loop or is recursive. */
bool gt_trail_is_in_loop(gt_mark *mark);

/* `thread` counts within the block. */
gt_site gt_trail_site(const gt_mark *mark, const gt_grid *grid, uint64_t rank, uint32_t thread);

#endif
