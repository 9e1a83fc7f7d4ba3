/* What a checker is. A checker is an observer of the interpreter that reports findings.
 *
 * To add one, define a gt_checker_type in a file of its own and add a row to GT_CHECKERS.
 * bounds.c is the smallest example, and sync.c shows state for each block. */
#pragma once

#include "check/call_paths.h"
#include "check/findings.h"

/* Checkers hear each event, and report on the outputs, in this order. */
#define GT_CHECKERS(X)                                                                             \
    X(gt_bounds_checker)                                                                           \
    X(gt_const_write_checker)                                                                      \
    X(gt_uninitialized_checker)                                                                    \
    X(gt_unwritten_checker)                                                                        \
    X(gt_tensor_map_fence_checker)                                                                 \
    X(gt_race_checker)                                                                             \
    X(gt_sync_checker)                                                                             \
    X(gt_mbarrier_deadlock_checker)

typedef struct gt_checks gt_checks;

/* The first member of a checker's state, so a hook may cast its gt_observer to that state. */
typedef struct {
    gt_observer observer;
    const struct gt_checker_type *type;
    gt_checks *checks;
} gt_checker;

/* Whether a checker lets blocks run on several cores. The strictest checker decides. */
typedef enum {
    GT_CORES_SPECULATIVE, /* each runner may have a copy until anything is found; see speculate.h */
    GT_CORES_ANY,         /* its hooks are thread-safe */
} gt_cores;

/* Any of the functions may be NULL. */
typedef struct gt_checker_type {
    uint32_t kinds; /* it runs if the launch's `checks` has any of these bits */
    gt_cores cores;
    size_t size; /* of its state, which starts zeroed; 0 if that is only a gt_checker */
    gt_observer hooks;

    /* Initializes the state, of the launch's checker and of each runner's copy. It may add hooks.
     */
    void (*start)(gt_checker *);
    /* Sets up the launch's buffers before the run. Not called for a runner's copy. */
    gt_status (*prepare_buffers)(gt_checker *, gt_error *);
    /* After the run, adds the findings that it has held back. */
    void (*finish)(gt_checker *);
    /* After a run with no fault and no finding, since either would explain a bad output. `window`
     * holds the buffers' tables of fields. */
    void (*check_outputs)(gt_checker *, const char *window, gt_report *);
    bool checks_partial_outputs; /* that is also called after GT_FAULT_UNFINISHED */
    /* Frees what is not in the arena. */
    void (*free)(gt_checker *);
} gt_checker_type;

#define GT_DECLARE(type) extern const gt_checker_type type;
GT_CHECKERS(GT_DECLARE)
#undef GT_DECLARE

/* The checkers of one run of a grid and of the grids that it launches, and what they share.
 * checks.h manages it. */
struct gt_checks {
    const gt_launch *launch;
    gt_grid *grid;             /* the launch's own, and not one that it launches */
    gt_region *const *regions; /* the one that holds each of the launch's buffers */
    gt_address_space *memory;
    gt_arena arena; /* for the checkers' state and findings; a failure in it fails the launch */
    gt_arena block_arena; /* for the state of blocks; it is freed when another grid starts */
    gt_findings findings;
    gt_call_paths call_paths;
    bool has_held_back; /* a checker has seen something that `finish` may report */
    bool is_cut_short;  /* the run has ended, perhaps before grids that the kernel launches */
    /* A speculative run says these of the current access to global memory. With the second, the
     * runners' records of its region would together be many times those of one runner. */
    bool cannot_race, is_spread;

    GT_LIST(gt_checker *) checkers;
    gt_observer grid_watcher;
    gt_observers observers;
    gt_cores cores;
};

/* An observer's state for a block, which is zeroed at first and then serves one block after
 * another. Call this from `start_block`, which must return false if this gives NULL. */
static inline void *gt_checker_start_block(gt_checker *checker, gt_cta *cta, size_t size) {
    void **state = &cta->observer_state[checker->observer.slot];
    return *state ? *state : (*state = gt_arena_allocate(&checker->checks->block_arena, size));
}
