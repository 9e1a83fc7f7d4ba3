/* The state of running threads. A runner owns its clusters, their blocks, which PTX calls CTAs, and
 * their frames. In a launch without clusters, each block is a cluster of its own.
 * Observers may change `call_paths` and `observer_state`; only `sim` changes the rest. */
#pragma once

#include "sim/exec/grid.h"

enum { GT_BARRIERS = 16, GT_RECENT_POLLS = 4, GT_ACCESS_PATTERNS = GT_ACCESS_SERIES };

/* One call of a function, by some of a warp's lanes. */
typedef struct gt_frame {
    const gt_function *function;
    struct gt_frame *caller;    /* NULL for the kernel's */
    const gt_op *call;          /* in the caller */
    gt_mask lanes;              /* those that have not returned or exited */
    gt_mask unset_result_lanes; /* in a pure function, those whose result will be unset */
    gt_mask prologue_lanes;     /* those for which it holds the results of the kernel's prologue */
    uint32_t depth;
    uint32_t local_start, local_end; /* within each thread's local memory */
    struct gt_frame *older;          /* in the runner's list of all its frames */
    struct gt_path *call_paths[2];   /* cached by check/call_paths.c; NULL at first */
    uint64_t unset_registers;        /* has the gt_register_bit of each mask that is not empty */
    bool has_unset;                  /* if not, all the masks of register_shadow.h are empty */
    alignas(64) char registers[];    /* followed by their shadows; see register_shadow.h */
} gt_frame;

/* An operation in a frame. Stepping out from it gives each call that led there, inlined or not. */
typedef struct {
    const gt_frame *frame;
    const gt_op *op; /* NULL past the kernel */
} gt_stack_cursor;

static inline gt_stack_cursor gt_stack_caller(gt_stack_cursor at) {
    return at.op->inlined_at ? (gt_stack_cursor){at.frame, at.op->inlined_at}
                             : (gt_stack_cursor){at.frame->caller, at.frame->call};
}

/* The decoded function that the operation comes from. */
static inline const gt_function *gt_stack_function(gt_stack_cursor at) {
    return at.op->inlined_at ? at.op->inlined_at->site->function : at.frame->function->original;
}

/* Declares `at`, and steps it out from an operation. */
#define GT_EACH_CALLER(at, own_frame, own_op)                                                      \
    for (gt_stack_cursor at = {own_frame, own_op}; (at).op; (at) = gt_stack_caller(at))

/* Where the local memory of a call in this frame ends. `inlined_at` is NULL for the frame's own. */
static inline uint32_t gt_frame_local_end(const gt_frame *frame, const gt_op *inlined_at) {
    return inlined_at ? inlined_at->detail + inlined_at->site->function->local_bytes
                      : frame->local_end;
}

typedef enum {
    GT_LANE_GROUP_READY,
    GT_LANE_GROUP_YIELDED, /* it seemed to spin, and waits for the warp's next turn */
    GT_LANE_GROUP_AT_WARP_SYNC,
    GT_LANE_GROUP_AT_WARPGROUP, /* the whole warp waits for the other three */
    GT_LANE_GROUP_AT_BARRIER,
    GT_LANE_GROUP_AT_CLUSTER_BARRIER,
    GT_LANE_GROUP_CONVERGING, /* it waits for the rest of the warp at a matrix instruction */
} gt_lane_group_state;

/* Lanes at the same operation of the same frame, which run together. */
typedef struct {
    gt_frame *frame;
    const gt_op *op;
    gt_mask lanes;
    gt_lane_group_state state;
    unsigned barrier;
} gt_lane_group;

/* What remains of a warp's turn, in backward jumps and calls. */
typedef struct {
    int left; /* the turn ends at 0, or is suspended if there is a reserve */
    int reserve;
    unsigned polls_before; /* the warp's `poll_count` when the time was last refilled */
    bool has_expired;
} gt_slice_time;

/* The scheduler uses these two to tell whether a warp or a cluster is only waiting. */
typedef struct {
    uint64_t recent_polls[GT_RECENT_POLLS];  /* hashes of the operation, address and value */
    unsigned poll_count;                     /* of polls and updates */
    unsigned repeated_polls, expired_slices; /* in a row */
    gt_slice_time time;                      /* of its turn */
    bool is_suspended;                       /* in the middle of that turn */
} gt_warp_progress;

typedef struct {
    bool has_advanced, has_opened_barrier; /* in this round; the first by an update or an exit */
    bool has_polled_mbarrier;              /* likewise */
    bool has_polled, has_polled_global;    /* in this turn */
    /* The cluster has changed a word that another is spinning on, and lets that one run at its next
     * barrier. A waiter that saw only a later signal would acquire more than it waited for, which
     * would hide a race. */
    bool must_yield;
    bool is_suspended; /* in the middle of its turn */
    unsigned slice_used, idle_rounds;
    uint64_t polled_address; /* the latest */
} gt_cluster_progress;

/* Caches where the lanes of an access lie, for later ones through the same register. Any of the
 * `count` offsets from `lowest` is within bounds. See isa/fast_paths.c. */
typedef struct {
    gt_access access;                       /* of the latest that was observed */
    alignas(64) uint32_t offsets[GT_LANES]; /* for an operation whose own is 0, modulo 2^32 */
    uint32_t word_indices[GT_LANES];        /* from the start of each group of eight lanes */
    bool has_word_indices;
    int64_t lowest;
    uint64_t count;
    uint64_t uses;
} gt_access_pattern;

enum { GT_WARPGROUP_WARPS = 4 };

/* How far a warp has come with its wgmma operations. Groups are numbered from 0. */
typedef struct {
    uint32_t committed, completed; /* how many groups */
    uint32_t fences;
    uint32_t uncommitted;   /* how many products */
    uint64_t operands_hash; /* of their descriptors and scale-d, which the warpgroup must share */
    bool has_waited;        /* for some group, since the latest fence */
} gt_wgmma_progress;

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what every operation needs comes first
struct gt_warp {
    char *bases[2];  /* the frame's registers, and the constants less 1; by a register's low bit */
    gt_frame *frame; /* of the lane group that is running */
    const gt_op *op; /* the effect that it is running, which says what local variables exist */
    gt_cta *cta;
    gt_cluster *cluster;
    const gt_isa *isa;
    gt_access_pattern *patterns; /* the runner's */
    gt_address_space *memory;
    const gt_code *code;
    const gt_observers *observers;
    unsigned number;  /* within the block */
    gt_mask live;     /* the lanes that exist and have not exited */
    bool is_observed; /* its accesses go to observers, or track unset bits */
    bool has_started;
    bool has_diverged_access;  /* see GT_DIVERGED */
    bool has_arrived;          /* a barrier has counted it */
    unsigned cluster_arrivals; /* at barrier.cluster */
    gt_mask unwaited_lanes;    /* those that have not waited since the latest of them */

    /* Word N of a lane's local memory is at [N][lane], so that lanes in step touch one row. */
    uint32_t (*local)[GT_LANES], (*local_unset)[GT_LANES];
    uint32_t local_capacity;             /* in bytes for each thread */
    struct gt_pending_mark *local_marks; /* for each row, or NULL; see shadow/pending_registers.h */
    gt_wgmma_progress wgmma;

    gt_warp_progress progress;
    unsigned group_count; /* the running group is not in the list */
    gt_lane_group groups[GT_LANES];

    /* Each lane's operands at its latest shuffle, vote or other warp sync. */
    alignas(64) uint32_t sync_values[2][GT_LANES]; /* the low and the high word */
    gt_mask member_masks[GT_LANES];
    uint32_t sync_shadows[GT_LANES]; /* their shadows, for the lanes in `sync_unset_lanes` */
    gt_mask sync_unset_lanes, sync_votes;
    gt_mask sync_lanes; /* those that take part in the sync that is completing */
    gt_mask sync_group; /* the member mask, if they all have the same and are in it; else 0 */
    uint32_t thread[3][GT_LANES];
};

typedef struct {
    uint32_t warps;    /* a bit for each warp that waits here */
    unsigned arrived;  /* threads, in whole warps */
    unsigned expected; /* likewise; 0 for all */
    unsigned voters, votes;
} gt_barrier;

typedef struct {
    gt_access_pattern patterns[GT_ACCESS_PATTERNS];
    const gt_grid *grid;
    gt_frame **spare_frames; /* by function; chained through `caller` */
    gt_frame *frames;
    uint64_t instructions;    /* that its warps have executed */
    uint64_t awaited_address; /* that a block was spinning on when it yielded, or 0 */
    uint64_t random;          /* the state of GT_POLICY_RANDOM */
    uint64_t skipped_time; /* nanoseconds that its clocks have jumped, while all threads waited */
    unsigned turns;        /* that its warps have had */
    bool is_deadlocked;    /* or so it seems: all blocks spin, and no more can start */
    gt_fault fault;
} gt_runner;

struct gt_cta {
    gt_runner *runner;
    gt_cluster *cluster;
    uint64_t rank; /* its linear index in the grid */
    unsigned cluster_rank;
    uint32_t rank_bits; /* the same, as its shared addresses have it */
    uint64_t
        tag; /* from 1 to 127. It differs between nearby blocks, and from a parent grid's first */
    uint32_t index[3];
    char *shared, *shared_unset;
    void *observer_state[GT_MAX_OBSERVERS]; /* NULL at first; kept when the gt_cta is reused */
    unsigned warp_count, live_warps;
    unsigned waited_phases;   /* of barrier.cluster, by any of its threads */
    bool has_used_undefined;  /* it continued with an unset or out-of-bounds value, as reported */
    gt_mask awaited_barriers; /* a bit for each at which a warp has arrived */
    gt_barrier barriers[GT_BARRIERS];
    gt_mbarrier *mbarriers, **mbarrier_at; /* see async/mbarrier.h */
    unsigned mbarrier_count;
    gt_warp warps[];
};

/* Blocks that start together, and keep their shared memory until the last has exited. */
struct gt_cluster {
    gt_cluster_progress progress;
    gt_runner *runner;
    gt_cluster *next;
    uint64_t rank; /* its linear index in the grid */
    unsigned size, live_warps;
    unsigned phases,
        arrived_warps; /* of barrier.cluster: those completed, and the live in this one */
    gt_cta *blocks[GT_MAX_CLUSTER_BLOCKS + 1]; /* by rank, followed by NULL */
};

/* Declares `each`, a gt_cta *const *. */
#define GT_EACH_BLOCK(each, cluster)                                                               \
    for (gt_cta *const *(each) = (cluster)->blocks; *(each); (each)++)
#define GT_EACH_WARP(warp, cta)                                                                    \
    for (gt_warp * (warp) = (cta)->warps; (warp) < (cta)->warps + (cta)->warp_count; (warp)++)
#define GT_EACH_GROUP(group, warp)                                                                 \
    for (gt_lane_group * (group) = (warp)->groups; (group) < (warp)->groups + (warp)->group_count; \
         (group)++)

static inline void *gt_warp_register(const gt_warp *warp, gt_register r) {
    return warp->bases[r & 1] + r;
}

/* The low `size` bytes of one lane. The register holds GT_LONGS if that is 8, and else GT_WORDS. */
static inline uint64_t gt_warp_lane(const gt_warp *warp, gt_register r, unsigned size,
                                    unsigned lane) {
    const void *lanes = gt_warp_register(warp, r);
    return size == 8 ? ((const uint64_t *)lanes)[lane]
                     : ((const uint32_t *)lanes)[lane] & UINT32_MAX >> (32 - 8 * size);
}

/* The lanes whose condition would have them take a branch. */
static inline gt_mask gt_warp_taken(const gt_warp *warp, const gt_op *branch) {
    return *(const gt_mask *)gt_warp_register(warp, branch->a) ^ -branch->detail;
}

static inline void gt_warp_select(gt_warp *warp, gt_frame *frame) {
    warp->frame = frame;
    warp->bases[0] = frame->registers;
}

static inline const gt_grid *gt_warp_grid(const gt_warp *warp) {
    return warp->cta->runner->grid;
}

/* The observers that want the access, followed by NULL. It needs no offsets for this. */
static inline __attribute__((always_inline)) gt_observer *const *
gt_warp_access_observers(gt_warp *warp, const gt_access *access, bool writes) {
    const gt_region *region = access->region;
    unsigned which = access->owner ? GT_SHARED_READS + writes
                     : writes || region->is_host_memory || region->kind == GT_REGION_SYSTEM
                         ? GT_OTHER_ACCESSES
                     : region->is_const ? GT_CONST_READS
                                        : GT_DEVICE_READS;
    if (__builtin_expect(warp->group_count | warp->has_diverged_access, false)) {
        warp->has_diverged_access = true;
        which += GT_DIVERGED;
    }
    return warp->observers->access_of_class[which];
}

/* Calls the `access` hooks. False if one prevents the access. */
static inline bool gt_observers_allow(gt_observer *const *each, gt_warp *warp,
                                      const gt_access *access) {
    for (; *each; each++)
        if (!(*each)->access(*each, warp, access))
            return false;
    return true;
}

static inline bool gt_warp_may_access(gt_warp *warp, const gt_access *access) {
    return gt_observers_allow(
        gt_warp_access_observers(warp, access, access->op->memop.mode != GT_READ), warp, access);
}

/* warp.c. These set the active lanes of `op->d`. */
void gt_warp_set(gt_warp *warp, const gt_op *op, const void *lanes, gt_mask active);
void gt_warp_broadcast(gt_warp *warp, const gt_op *op, uint64_t value, gt_mask active);

static inline void gt_warp_add_group(gt_warp *warp, gt_lane_group lane_group) {
    warp->groups[warp->group_count++] = lane_group;
}

static inline void gt_warp_add_ready(gt_warp *warp, gt_frame *frame, const gt_op *op,
                                     gt_mask lanes) {
    gt_warp_add_group(warp, (gt_lane_group){frame, op, lanes, GT_LANE_GROUP_READY, 0});
}

/* frames.c. gt_frame_pool_start is false if memory ran out. */
bool gt_frame_pool_start(gt_runner *runner);
void gt_frame_pool_free(gt_runner *runner);
/* These add the lane groups that continue, and return false after a fault. */
bool gt_frame_start_kernel(gt_warp *warp);
bool gt_frame_call(gt_warp *warp, const gt_op *op, gt_mask lanes);
void gt_frame_return(gt_warp *warp, gt_mask lanes);
/* Removes exiting lanes from a frame and its callers. */
void gt_frame_unwind(gt_warp *warp, gt_frame *frame, gt_mask lanes);
/* Copies a parameter or a result, between offsets in the lanes' local memory. */
void gt_frame_copy(gt_warp *warp, uint32_t to, uint32_t from, uint32_t size, gt_mask lanes);
/* Moves the end of the current frame's local memory. New bytes are poisoned. */
bool gt_frame_resize(gt_warp *warp, const gt_op *op, gt_mask lanes, uint64_t end);

/* warp_sync.c. gt_warp_sync_arrive is true if the lanes need not wait. */
bool gt_warp_sync_arrive(gt_warp *warp, const gt_op *op, gt_mask lanes);
void gt_warp_sync_release(gt_warp *warp);

/* converge.c. Part of a warp has reached a GT_OP_CONVERGE. */
void gt_converge_arrive(gt_warp *warp, const gt_op *op, gt_mask lanes);
/* To be called after a warp's turn. It faults if lanes wait there for some that cannot come. */
bool gt_converge_check(gt_warp *warp);

/* barriers.c. The first three are for the two after them. */
bool gt_barrier_arrive_in_general(gt_warp *warp, const gt_op *op, gt_mask lanes);
void gt_barrier_count_if_whole(gt_warp *warp);
void gt_barrier_open_if_complete(gt_cta *cta, gt_barrier *barrier);

/* Most arrivals are those of a warp that has not diverged, at a __syncthreads(). */
static inline __attribute__((always_inline)) bool gt_barrier_arrive(gt_warp *warp, const gt_op *op,
                                                                    gt_mask lanes) {
    if (warp->group_count || op->detail != GT_BARRIER_SYNC || op->b != GT_NO_REGISTER ||
        gt_warp_lane(warp, op->a, 4, gt_first_lane(lanes)))
        return gt_barrier_arrive_in_general(warp, op, lanes);
    gt_cta *cta = warp->cta;
    gt_barrier *barrier = cta->barriers;
    warp->groups[0] = (gt_lane_group){warp->frame, op, lanes, GT_LANE_GROUP_AT_BARRIER, 0};
    warp->group_count = 1;
    GT_NOTIFY(warp->observers, barrier_arrive, warp, 0);
    warp->has_arrived = true;
    cta->awaited_barriers |= 1;
    barrier->expected = 0;
    barrier->warps |= 1u << warp->number;
    if ((barrier->arrived += GT_LANES) >= GT_LANES * cta->live_warps)
        gt_barrier_open_if_complete(cta, barrier);
    return true;
}

/* To be called when lanes have exited. */
static inline void gt_barrier_note_exit(gt_warp *warp) {
    if (warp->live) {
        if (!warp->has_arrived)
            gt_barrier_count_if_whole(warp);
        return;
    }
    warp->cta->live_warps--;
    GT_EACH_ACTIVE (number, warp->cta->awaited_barriers)
        gt_barrier_open_if_complete(warp->cta, &warp->cta->barriers[number]);
}

/* warpgroup.c. For a warp whose lanes have converged. False after a fault. */
bool gt_warpgroup_arrive(gt_warp *warp, const gt_op *op);
/* A warp that waits for its warpgroup, or NULL. It is abandoned if another has gone past. */
gt_warp *gt_warpgroup_find_waiting(const gt_cluster *cluster, bool is_abandoned);

/* cluster_barrier.c: likewise. */
bool gt_cluster_barrier_reach(gt_warp *warp, const gt_op *op, gt_mask lanes);
void gt_cluster_barrier_count_exit(gt_warp *warp);

static inline void gt_cluster_barrier_note_exit(gt_warp *warp) {
    if (warp->code->has_cluster_barrier)
        gt_cluster_barrier_count_exit(warp);
    else
        warp->cluster->live_warps -= !warp->live;
}

/* cta.c. gt_cluster_create returns NULL if memory ran out. */
gt_cluster *gt_cluster_create(gt_runner *runner);
void gt_cluster_start(gt_cluster *cluster, uint64_t rank);
void gt_cluster_free(gt_cluster *cluster);
/* The block with a region that this shared address is in or near, or NULL. */
gt_cta *gt_cluster_find_owner(const gt_cluster *cluster, uint64_t address) __attribute__((pure));

/* faults.c. The site is that of the first of the lanes, in the current frame. */
gt_site gt_warp_site(const gt_warp *warp, const gt_op *op, gt_mask lanes);
/* These give the runner a fault and return false. Only GT_FAULT_MEMORY replaces an earlier one. */
bool gt_warp_fault(gt_warp *warp, const gt_op *op, gt_mask lanes, gt_fault_kind kind,
                   gt_cause cause, const char *format, ...) __attribute__((format(printf, 6, 7)));
bool gt_warp_stop(gt_warp *warp, const gt_fault *fault);
/* The second is for a bug in the kernel, and the first for any other fault. */
#define gt_warp_fail(warp, op, lanes, kind, ...)                                                   \
    gt_warp_fault(warp, op, lanes, kind, 0, __VA_ARGS__)
#define gt_warp_fail_for(warp, op, lanes, ...)                                                     \
    gt_warp_fault(warp, op, lanes, GT_FAULT_BUG, __VA_ARGS__)
/* Handles an access that is invalid for its first lane. Returns the lanes to skip, or 0 after a
 * fault. */
gt_mask gt_warp_reject(gt_warp *warp, const gt_op *op, gt_mask lanes);
