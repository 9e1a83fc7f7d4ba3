#include "check/call_paths.h"

#include "sim/decode/cfg.h"

#include <sys/param.h>

typedef struct gt_path path;

static path *find_or_add(gt_call_paths *call_paths, path **link, const gt_function *function,
                         const gt_op *call, path *caller) {
    while (*link && (*link)->function != function)
        link = &(*link)->sibling;
    size_t size = sizeof(path) + function->op_count * sizeof *caller->by_op;
    if (!*link && (*link = gt_arena_allocate(call_paths->arena, size)))
        **link = (path){function, call, .caller = caller};
    return *link;
}

static path *callee_of(gt_call_paths *call_paths, path *caller, const gt_op *call,
                       const gt_function *function) {
    for (path *outer = caller; outer; outer = outer->caller) {
        if (outer->function == function) {
            outer->is_recursive = true;
            return outer;
        }
    }
    return find_or_add(call_paths, &caller->by_op[call - caller->function->ops].callees, function,
                       call, caller);
}

static path *path_of_frame(gt_call_paths *call_paths, gt_frame *frame);

/* The path of the decoded function that the operation comes from. */
static path *path_of(gt_call_paths *call_paths, gt_frame *frame, const gt_op *op) {
    const gt_op *call = op->inlined_at;
    if (!call && frame->function->original == frame->function)
        return path_of_frame(call_paths, frame);
    if (!call)
        return find_or_add(call_paths, &call_paths->roots, frame->function->original, NULL, NULL);
    path *caller = path_of(call_paths, frame, call);
    return caller ? callee_of(call_paths, caller, call->original, call->site->function) : NULL;
}

/* A specialized kernel has a path of its own, which only caches the op sites of others. */
static path *path_of_frame(gt_call_paths *call_paths, gt_frame *frame) {
    path **cached = &frame->call_paths[call_paths->slot];
    if (*cached)
        return *cached;
    if (!frame->caller)
        return *cached = find_or_add(call_paths, &call_paths->roots, frame->function, NULL, NULL);
    path *caller = path_of(call_paths, frame->caller, frame->call);
    return *cached = caller ? callee_of(call_paths, caller, frame->call->original, frame->function)
                            : NULL;
}

static gt_op_site *add_op_site(gt_call_paths *call_paths, gt_frame *frame, const gt_op *op) {
    path *p = path_of(call_paths, frame, op);
    if (!p)
        return NULL;
    gt_op_site **op_site = &p->by_op[op->original - p->function->ops].op_site;
    if (*op_site)
        return *op_site;
    gt_op_site *added = gt_arena_allocate(call_paths->arena, sizeof *added);
    if (!added || !GT_LIST_ADD(call_paths->arena, call_paths->op_sites, added))
        return NULL;
    *added = (gt_op_site){op->original, p, .number = (uint32_t)call_paths->op_sites.count};
    return *op_site = added;
}

gt_op_site *gt_call_paths_find_or_add(gt_call_paths *call_paths, gt_frame *frame, const gt_op *op) {
    path *p = path_of_frame(call_paths, frame);
    if (!p)
        return NULL;
    gt_op_site **cached = &p->by_op[op - p->function->ops].op_site;
    return *cached ? *cached : (*cached = add_op_site(call_paths, frame, op));
}

static bool is_jumped_back_over(const gt_function *function, const gt_op *op) {
    for (const gt_op *later = op; later < function->ops + function->op_count; later++)
        if (gt_op_jumps(later) && later->target <= op)
            return true;
    return false;
}

bool gt_op_site_is_in_loop(gt_op_site *op_site) {
    const gt_op *op = op_site->op;
    for (const path *p = op_site->path; p && !op_site->looping; op = p->call, p = p->caller)
        if (p->is_recursive || is_jumped_back_over(p->function, op))
            op_site->looping = GT_LOOP_YES;
    op_site->looping = op_site->looping ? op_site->looping : GT_LOOP_NO;
    return op_site->looping == GT_LOOP_YES;
}

static size_t position_in(const gt_op_site *op_site, const path *wanted) {
    const gt_op *op = op_site->op;
    for (const path *p = op_site->path; p; op = p->call, p = p->caller)
        if (p == wanted && op->source)
            return (size_t)(op->source - p->function->syntax->body.items);
    return SIZE_MAX;
}

size_t gt_op_site_position_beside(const gt_op_site *op_site, const gt_op_site *other) {
    return position_in(op_site, other->path);
}

bool gt_op_sites_share_loop(const gt_op_site *a, const gt_op_site *b) {
    for (const path *p = a->path; p; p = p->caller) {
        const gt_ptx_function *syntax = p->function->syntax;
        size_t one = position_in(a, p), other = position_in(b, p);
        if (other != SIZE_MAX && (p->is_recursive || !syntax->is_debug))
            return true;
        for (size_t i = MAX(one, other); i < syntax->body.count; i++)
            if (gt_ptx_jump_target(&syntax->body.items[i]) <= MIN(one, other))
                return true;
    }
    return false;
}

bool gt_op_sites_are_same_source(const gt_op_site *a, const gt_op_site *b) {
    const gt_op *one = a->op, *other = b->op;
    const path *p = a->path, *q = b->path;
    for (; p && q; one = p->call, other = q->call, p = p->caller, q = q->caller)
        if (one != other && (p->function->syntax->is_debug ||
                             !gt_ptx_is_same_position(gt_op_location(one), gt_op_location(other))))
            return false;
    return p == q;
}

gt_site gt_op_site_locate(const gt_op_site *op_site, const gt_grid *grid, uint64_t rank,
                          uint32_t thread) {
    gt_site site = {.rank = rank, .launch = grid->launch_site};
    gt_site_extend(&site, op_site->op);
    for (const path *p = op_site->path; p; p = p->caller)
        gt_site_extend(&site, p->call);
    for (int axis = 0; axis < 3; axis++) {
        site.block[axis] = (uint32_t)(rank % grid->blocks[axis]);
        site.thread[axis] = thread % grid->threads[axis];
        rank /= grid->blocks[axis];
        thread /= grid->threads[axis];
    }
    return site;
}
