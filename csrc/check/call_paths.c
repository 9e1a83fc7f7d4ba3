#include "check/call_paths.h"

#include "sim/decode/cfg.h"

/* One chain of calls. */
typedef struct gt_path {
    const gt_function *function;
    const gt_op *call;
    struct gt_path *caller;
    bool recurs;
    struct gt_path *sibling; /* from the same indirect call */
    union {
        struct gt_path *callees; /* for a call */
        gt_op_site *mark;
    } * by_op;
} path;

static path *add_path(gt_call_paths *call_paths, const gt_frame *frame, path *caller) {
    path *added = gt_arena_allocate(call_paths->arena, sizeof *added);
    void *slots =
        gt_arena_allocate(call_paths->arena, frame->function->op_count * sizeof *added->by_op);
    if (!added || !slots)
        return NULL;
    *added = (path){frame->function, frame->call, caller, .by_op = slots};
    return added;
}

static path *callee_of(gt_call_paths *call_paths, path *caller, const gt_frame *frame) {
    for (path *outer = caller; outer; outer = outer->caller) {
        if (outer->function == frame->function) {
            outer->recurs = true;
            return outer;
        }
    }
    path **link = &caller->by_op[frame->call - caller->function->ops].callees;
    while (*link && (*link)->function != frame->function)
        link = &(*link)->sibling;
    return *link ? *link : (*link = add_path(call_paths, frame, caller));
}

static path *path_of(gt_call_paths *call_paths, gt_frame *frame) {
    if (frame->call_path)
        return frame->call_path;
    if (!frame->caller)
        return frame->call_path = call_paths->root =
                   call_paths->root ? call_paths->root : add_path(call_paths, frame, NULL);
    path *caller = path_of(call_paths, frame->caller);
    return frame->call_path = caller ? callee_of(call_paths, caller, frame) : NULL;
}

gt_op_site *gt_call_paths_mark(gt_call_paths *call_paths, gt_frame *frame, const gt_op *op) {
    path *p = path_of(call_paths, frame);
    if (!p)
        return NULL;
    gt_op_site **mark = &p->by_op[op - p->function->ops].mark;
    if (*mark)
        return *mark;
    gt_op_site *added = gt_arena_allocate(call_paths->arena, sizeof *added);
    if (!added || !GT_LIST_ADD(call_paths->arena, call_paths->marks, added))
        return NULL;
    *added = (gt_op_site){op, p, .number = (uint32_t)call_paths->marks.count};
    return *mark = added;
}

static bool is_jumped_back_over(const gt_function *function, const gt_op *op) {
    for (const gt_op *later = op; later < function->ops + function->op_count; later++)
        if (gt_op_jumps(later) && later->target <= op)
            return true;
    return false;
}

bool gt_call_paths_is_in_loop(gt_op_site *mark) {
    const gt_op *op = mark->op;
    for (const path *p = mark->path; p && !mark->looping; op = p->call, p = p->caller)
        if (p->recurs || is_jumped_back_over(p->function, op))
            mark->looping = GT_LOOP_YES;
    mark->looping = mark->looping ? mark->looping : GT_LOOP_NO;
    return mark->looping == GT_LOOP_YES;
}

gt_site gt_call_paths_site(const gt_op_site *mark, const gt_grid *grid, uint64_t rank,
                           uint32_t thread) {
    gt_site site = {.rank = rank};
    gt_site_extend(&site, mark->op);
    for (const path *p = mark->path; p; p = p->caller)
        gt_site_extend(&site, p->call);
    for (int axis = 0; axis < 3; axis++) {
        site.block[axis] = (uint32_t)(rank % grid->blocks[axis]);
        site.thread[axis] = thread % grid->threads[axis];
        rank /= grid->blocks[axis];
        thread /= grid->threads[axis];
    }
    return site;
}
