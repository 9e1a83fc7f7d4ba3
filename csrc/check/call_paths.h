/* An op site is an operation together with the chain of calls that led to it. Op sites are
 * numbered, so a checker can remember where something happened in a few bits. A recursive call
 * counts as the outermost call of its function.
 *
 * Start from `{.arena = ...}`, which then owns all the memory. */
#pragma once

#include "sim/exec/machine.h"

typedef struct gt_op_site {
    const gt_op *op;
    const struct gt_path *path;
    uint32_t number; /* from 1 */
    enum { GT_LOOP_UNKNOWN, GT_LOOP_NO, GT_LOOP_YES } looping;
    struct gt_finding_record *record; /* the finding made here, for gt_findings_repeat; or NULL */
} gt_op_site;

/* One chain of calls. */
struct gt_path {
    const gt_function *function;
    const gt_op *call;
    struct gt_path *caller;
    bool is_recursive;
    struct gt_path *sibling; /* another target of the same indirect call, or another kernel */
    union {
        struct gt_path *callees; /* for a call */
        gt_op_site *op_site;
    } by_op[];
};

typedef struct {
    gt_arena *arena;
    /* Each frame caches its path in this slot. Tables that observe one run need different slots. */
    enum { GT_PATHS_OF_CHECKS, GT_PATHS_OF_STREAMS } slot;
    struct gt_path *roots; /* one for each kernel */
    GT_LIST(gt_op_site *) op_sites;
} gt_call_paths;

/* The slow path of gt_call_paths_op_site. */
gt_op_site *gt_call_paths_find_or_add(gt_call_paths *call_paths, gt_frame *frame, const gt_op *op);

/* Finds or adds the op site. `op` must not be a call. NULL if memory ran out. */
static inline gt_op_site *gt_call_paths_op_site(gt_call_paths *call_paths, gt_frame *frame,
                                                const gt_op *op) {
    const struct gt_path *path = frame->call_paths[call_paths->slot];
    gt_op_site *known = path ? path->by_op[op - frame->function->ops].op_site : NULL;
    return known ? known : gt_call_paths_find_or_add(call_paths, frame, op);
}

static inline gt_op_site *gt_call_paths_find(const gt_call_paths *call_paths, uint32_t number) {
    return call_paths->op_sites.items[number - 1];
}

/* Whether the operation, or a call that leads to it, is in a loop or is recursive. */
bool gt_op_site_is_in_loop(gt_op_site *op_site);

/* The position of the instruction that leads to `op_site`, in the function call that holds `other`.
 * SIZE_MAX if that call does not lead there. */
size_t gt_op_site_position_beside(const gt_op_site *op_site, const gt_op_site *other);

/* Whether one of the source's loops contains both, or a recursive function does. Optimised code
 * does not show that, and so always gives true. */
bool gt_op_sites_share_loop(const gt_op_site *a, const gt_op_site *b);

/* Whether they are one operation of the source, of which the optimiser may have made copies. */
bool gt_op_sites_are_same_source(const gt_op_site *a, const gt_op_site *b);

/* The source lines and coordinates of one thread at an op site. `thread` is its index in the
 * block. */
gt_site gt_op_site_locate(const gt_op_site *op_site, const gt_grid *grid, uint64_t rank,
                          uint32_t thread);
