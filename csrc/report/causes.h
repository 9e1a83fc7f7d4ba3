/* Everything that can be found in the code under test. A finding has one cause. The cause gives the
 * verdict, which says how the call ends. A bug's cause also gives its kind, which the user sees and
 * the `checks` setting switches.
 *
 * To add a cause, add a row here and its wording to a table in gputest/_report. */
#pragma once

/* A failure of our own is none of these, but a gt_error. If a call has several, the last wins. */
typedef enum {
    GT_VERDICT_NONE,         /* the user is not told */
    GT_VERDICT_LEAK,         /* a LeakWarning */
    GT_VERDICT_BUG,          /* a KernelError */
    GT_VERDICT_UNSUPPORTED,  /* an UnsupportedError: the code may well be correct */
    GT_VERDICT_LAUNCH_ERROR, /* a LaunchError, unless the code checked for the failure */
} gt_verdict;

#define GT_FINDING_KINDS(X)                                                                        \
    X(GT_FINDING_OUT_OF_BOUNDS, "out-of-bounds")                                                   \
    X(GT_FINDING_INVALID_ADDRESS, "invalid-address")                                               \
    X(GT_FINDING_MISALIGNED, "misaligned")                                                         \
    X(GT_FINDING_ASSERT, "assert")                                                                 \
    X(GT_FINDING_TIMEOUT, "timeout")                                                               \
    X(GT_FINDING_CONST_WRITE, "const-write")                                                       \
    X(GT_FINDING_UNWRITTEN, "unwritten")                                                           \
    X(GT_FINDING_RACE, "race")                                                                     \
    X(GT_FINDING_UNINITIALIZED, "uninitialized")                                                   \
    X(GT_FINDING_SYNC, "sync")                                                                     \
    X(GT_FINDING_CRASH, "crash")                                                                   \
    X(GT_FINDING_DIVISION_BY_ZERO, "division-by-zero")

/* X(cause, verdict, kind). C knows a cause as GT_CAUSE_<cause>, and Python as "<cause>". */
#define GT_CAUSES(X)                                                                               \
    /* In a kernel or in host code. */                                                             \
    X(OVERRUN, BUG, OUT_OF_BOUNDS)                                                                 \
    X(CONST_WRITE, BUG, CONST_WRITE)                                                               \
    X(READ_ONLY_WRITE, BUG, CONST_WRITE)                                                           \
    X(ASSERTION, BUG, ASSERT)                                                                      \
    X(TIMEOUT, BUG, TIMEOUT)                                                                       \
    X(CRASH, BUG, CRASH)                                                                           \
    /* In a kernel. */                                                                             \
    X(UNWRITTEN, BUG, UNWRITTEN)                                                                   \
    X(WRAPPED_INDEX, BUG, OUT_OF_BOUNDS)                                                           \
    X(OTHER_CALLS_ROW, BUG, OUT_OF_BOUNDS)                                                         \
    X(LITERAL_WRITE, BUG, CONST_WRITE)                                                             \
    X(STACK_OVERFLOW, BUG, OUT_OF_BOUNDS)                                                          \
    X(WILD_ADDRESS, BUG, INVALID_ADDRESS)                                                          \
    X(HOST_POINTER, BUG, INVALID_ADDRESS)                                                          \
    X(HOST_POINTER_IN_LAUNCH, BUG, INVALID_ADDRESS)                                                \
    X(NULL_POINTER, BUG, INVALID_ADDRESS)                                                          \
    X(NULL_CALL, BUG, INVALID_ADDRESS)                                                             \
    X(USE_AFTER_FREE, BUG, INVALID_ADDRESS)                                                        \
    X(USE_AFTER_RETURN, BUG, INVALID_ADDRESS)                                                      \
    X(OTHER_THREADS_LOCAL, BUG, INVALID_ADDRESS)                                                   \
    X(NOT_A_KERNEL, BUG, INVALID_ADDRESS)                                                          \
    X(OTHER_GRIDS_SHARED, BUG, INVALID_ADDRESS)                                                    \
    X(RANK_OUTSIDE_CLUSTER, BUG, INVALID_ADDRESS)                                                  \
    X(PEER_AS_OWN_SHARED, BUG, INVALID_ADDRESS)                                                    \
    X(OVERLAPPING_COPY, BUG, RACE)                                                                 \
    X(INVALID_FREE, BUG, INVALID_ADDRESS)                                                          \
    X(PRIVATE_POINTER_TO_CHILD, BUG, INVALID_ADDRESS)                                              \
    X(KERNEL_USES_DESTROYED, BUG, INVALID_ADDRESS)                                                 \
    X(KERNEL_USES_FOREIGN, BUG, INVALID_ADDRESS)                                                   \
    X(WILD_DESCRIPTOR, BUG, INVALID_ADDRESS)                                                       \
    X(SPARSE_METADATA, BUG, INVALID_ADDRESS)                                                       \
    X(MISALIGNED, BUG, MISALIGNED)                                                                 \
    X(ASYNC_COPY_SIZE, BUG, MISALIGNED)                                                            \
    X(MISALIGNED_SHARED, BUG, MISALIGNED)                                                          \
    X(MISALIGNED_TILE, BUG, MISALIGNED)                                                            \
    X(DESTROYED_TEXTURE, BUG, INVALID_ADDRESS)                                                     \
    X(INVALID_TEXTURE, BUG, INVALID_ADDRESS)                                                       \
    X(WRONG_GEOMETRY, BUG, INVALID_ADDRESS)                                                        \
    X(SURFACE_OVERRUN, BUG, OUT_OF_BOUNDS)                                                         \
    X(MISALIGNED_SURFACE, BUG, MISALIGNED)                                                         \
    X(NOT_A_TENSOR_MAP, BUG, INVALID_ADDRESS)                                                      \
    X(MISPLACED_TENSOR_MAP, BUG, INVALID_ADDRESS)                                                  \
    X(INVALID_TENSOR_MAP, BUG, INVALID_ADDRESS)                                                    \
    X(INVALID_TENSOR_COPY, BUG, INVALID_ADDRESS)                                                   \
    X(MISALIGNED_TENSOR_COPY, BUG, MISALIGNED)                                                     \
    X(TENSOR_OVERRUN, BUG, OUT_OF_BOUNDS)                                                          \
    X(UNFENCED_TENSOR_MAP, BUG, RACE)                                                              \
    X(TRAP, BUG, ASSERT)                                                                           \
    X(RACE_OF_LANES, BUG, RACE)                                                                    \
    X(RACE_OF_WARPS, BUG, RACE)                                                                    \
    X(RACE_OF_BLOCKS, BUG, RACE)                                                                   \
    X(RACE_IN_CLUSTER, BUG, RACE)                                                                  \
    X(UNSTARTED_PEER, BUG, RACE)                                                                   \
    X(EXITED_PEER, BUG, RACE)                                                                      \
    X(RACE_WITH_CHILD, BUG, RACE)                                                                  \
    X(RACE_OF_CHILDREN, BUG, RACE)                                                                 \
    X(ASYNC_WRITE_NOT_AWAITED, BUG, RACE)                                                          \
    X(ASYNC_READ_NOT_AWAITED, BUG, RACE)                                                           \
    X(ASYNC_OVERWRITE, BUG, RACE)                                                                  \
    X(ASYNC_READ_TOO_EARLY, BUG, RACE)                                                             \
    X(MISSING_PROXY_FENCE, BUG, RACE)                                                              \
    X(PLAIN_SPIN, BUG, RACE)                                                                       \
    X(SWAP_WITHOUT_RETRY, BUG, RACE)                                                               \
    X(LDG_OF_WRITTEN, BUG, RACE)                                                                   \
    X(FETCH_OF_WRITTEN, BUG, RACE)                                                                 \
    X(WGMMA_BEFORE_WAIT, BUG, RACE)                                                                \
    X(WGMMA_BEFORE_COMMIT, BUG, RACE)                                                              \
    X(WGMMA_WITHOUT_FENCE, BUG, RACE)                                                              \
    X(UNSET_BRANCH, BUG, UNINITIALIZED)                                                            \
    X(UNSET_ADDRESS, BUG, UNINITIALIZED)                                                           \
    X(UNSET_VARIABLE, BUG, UNINITIALIZED)                                                          \
    X(UNSET_PRINTED, BUG, UNINITIALIZED)                                                           \
    X(UNSET_OUTPUT, BUG, UNINITIALIZED)                                                            \
    X(UNSET_RESULT, BUG, UNINITIALIZED)                                                            \
    X(DIVISION_BY_ZERO, BUG, DIVISION_BY_ZERO)                                                     \
    X(DIFFERENT_BARRIERS, BUG, SYNC)                                                               \
    X(SKIPPED_BARRIER, BUG, SYNC)                                                                  \
    X(UNEVEN_LOOP, BUG, SYNC)                                                                      \
    X(MIXED_BARRIER, BUG, SYNC)                                                                    \
    X(SKIPPED_GRID_SYNC, BUG, SYNC)                                                                \
    X(GRID_DEADLOCK, BUG, SYNC)                                                                    \
    X(INVALID_BARRIER, BUG, SYNC)                                                                  \
    X(BARRIER_DEADLOCK, BUG, SYNC)                                                                 \
    X(UNPAIRED_CLUSTER_BARRIER, BUG, SYNC)                                                         \
    X(DIVERGED_CLUSTER_BARRIER, BUG, SYNC)                                                         \
    X(SKIPPED_CLUSTER_BARRIER, BUG, SYNC)                                                          \
    X(CLUSTER_DEADLOCK, BUG, SYNC)                                                                 \
    X(MBARRIER_NOT_INITIALIZED, BUG, SYNC)                                                         \
    X(MBARRIER_COUNT, BUG, SYNC)                                                                   \
    X(MBARRIER_FULL, BUG, SYNC)                                                                    \
    X(MBARRIER_BYTES, BUG, SYNC)                                                                   \
    X(MBARRIER_EXTRA_ARRIVAL, BUG, SYNC)                                                           \
    X(MBARRIER_EXTRA_BYTES, BUG, SYNC)                                                             \
    X(MBARRIER_PARITY, BUG, SYNC)                                                                  \
    X(MBARRIER_GIVEN_UP, BUG, SYNC)                                                                \
    X(MBARRIER_DEADLOCK, BUG, SYNC)                                                                \
    X(LANE_OUTSIDE_MASK, BUG, SYNC)                                                                \
    X(PARTIAL_WARPGROUP, BUG, SYNC)                                                                \
    X(SHORT_WARPGROUP, BUG, SYNC)                                                                  \
    X(DIFFERENT_DESCRIPTORS, BUG, SYNC)                                                            \
    X(PARTIAL_WARP, BUG, SYNC)                                                                     \
    X(SHORT_WARP, BUG, SYNC)                                                                       \
    X(DIFFERENT_TILES, BUG, SYNC)                                                                  \
    X(DIFFERENT_MASKS, BUG, SYNC)                                                                  \
    X(SKIPPED_WARP_SYNC, BUG, SYNC)                                                                \
    X(WARP_DEADLOCK, BUG, SYNC)                                                                    \
    /* In host code. */                                                                            \
    X(EXCEPTION, BUG, CRASH)                                                                       \
    X(EXIT, BUG, CRASH)                                                                            \
    X(ABORT, BUG, CRASH)                                                                           \
    X(SIGNAL, BUG, CRASH)                                                                          \
    X(HOST_USES_NULL, BUG, CRASH)                                                                  \
    X(HOST_USES_DEVICE, BUG, INVALID_ADDRESS)                                                      \
    X(HOST_USES_DESTROYED, BUG, INVALID_ADDRESS)                                                   \
    X(HOST_USES_EXPIRED, BUG, INVALID_ADDRESS)                                                     \
    X(HOST_USES_FREED, BUG, INVALID_ADDRESS)                                                       \
    X(HOST_UNWRITTEN, BUG, UNWRITTEN)                                                              \
    X(FREE_TWICE, BUG, INVALID_ADDRESS)                                                            \
    X(FREE_UNKNOWN, BUG, INVALID_ADDRESS)                                                          \
    X(FREE_INSIDE, BUG, INVALID_ADDRESS)                                                           \
    X(FREE_MISMATCH, BUG, INVALID_ADDRESS)                                                         \
    X(FREE_ARGUMENT, BUG, INVALID_ADDRESS)                                                         \
    X(DESTROYED_HANDLE, BUG, INVALID_ADDRESS)                                                      \
    X(UNKNOWN_HANDLE, BUG, INVALID_ADDRESS)                                                        \
    X(COPY_NULL, BUG, INVALID_ADDRESS)                                                             \
    X(COPY_FREED, BUG, INVALID_ADDRESS)                                                            \
    X(COPY_OF_DEVICE_HEAP, BUG, INVALID_ADDRESS)                                                   \
    X(COPY_NOT_DEVICE, BUG, INVALID_ADDRESS)                                                       \
    X(COPY_NOT_HOST, BUG, INVALID_ADDRESS)                                                         \
    X(COPY_OVERRUN, BUG, OUT_OF_BOUNDS)                                                            \
    X(COPY_REFUSED, BUG, OUT_OF_BOUNDS)                                                            \
    X(COPY_UNSET, BUG, UNINITIALIZED)                                                              \
    X(HOST_PRINTS_UNSET, BUG, UNINITIALIZED)                                                       \
    /* Between pieces of work that host code has queued, or with the host. */                      \
    X(RACE_OF_STREAMS, BUG, RACE)                                                                  \
    X(RACE_WITH_DEFAULT_STREAM, BUG, RACE)                                                         \
    X(RACE_AFTER_EARLY_RETURN, BUG, RACE)                                                          \
    X(RACE_OF_HOST_THREADS, BUG, RACE)                                                             \
    X(RACE_OF_NODES, BUG, RACE)                                                                    \
    X(RACE_WITH_HOST, BUG, RACE)                                                                   \
    X(RACE_WITH_ALLOCATION, BUG, RACE)                                                             \
    X(RACE_WITH_FREE, BUG, RACE)                                                                   \
    /* Not a KernelError. */                                                                       \
    X(UNSUPPORTED_CALL, UNSUPPORTED, NONE)                                                         \
    X(UNSUPPORTED_DEATH_TEST, UNSUPPORTED, NONE)                                                   \
    X(FAILED_LAUNCH, LAUNCH_ERROR, NONE)                                                           \
    X(FAILED_LAUNCH_REGISTERS, LAUNCH_ERROR, NONE)                                                 \
    X(FAILED_LAUNCH_SHARED_MEMORY, LAUNCH_ERROR, NONE)                                             \
    X(FAILED_LAUNCH_CLUSTER, LAUNCH_ERROR, NONE)                                                   \
    X(FAILED_LAUNCH_PENDING, LAUNCH_ERROR, NONE)                                                   \
    X(LEAK, LEAK, NONE)                                                                            \
    X(EXIT_FROM_MAIN, NONE, NONE)                                                                  \
    X(COPY_MAYBE_UNSET, NONE, NONE) /* becomes COPY_UNSET if the bytes reach an output */

#define GT_KIND_ENUMERATOR(kind, name) kind,
#define GT_CAUSE_ENUMERATOR(cause, verdict, kind) GT_CAUSE_##cause,

typedef enum {
    GT_FINDING_KINDS(GT_KIND_ENUMERATOR) GT_FINDING_KIND_COUNT,
    GT_FINDING_NONE = GT_FINDING_KIND_COUNT, /* of what is not a bug */
} gt_finding_kind;

typedef enum { GT_CAUSES(GT_CAUSE_ENUMERATOR) GT_CAUSE_COUNT } gt_cause;

gt_verdict gt_cause_verdict(gt_cause cause);
gt_finding_kind gt_cause_kind(gt_cause cause);
const char *gt_cause_name(gt_cause cause);

/* "" for GT_FINDING_NONE. */
const char *gt_finding_kind_name(gt_finding_kind kind);
