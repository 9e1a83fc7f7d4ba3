/* Every way in which the code under test can misbehave. A finding has one cause, and each cause
 * belongs to one kind, which is what the user sees and what the `checks` setting switches.
 *
 * To add a cause, add a row here and its wording to gputest/_report/_wording.py. */
#ifndef GT_REPORT_CAUSES_H
#define GT_REPORT_CAUSES_H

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
    X(GT_FINDING_CRASH, "crash")

/* X(cause, kind). C knows a cause as GT_CAUSE_<cause>, and Python as the string "<cause>". */
#define GT_CAUSES(X)                                                                               \
    /* In a kernel or in host code. */                                                             \
    X(OVERRUN, OUT_OF_BOUNDS)                                                                      \
    X(CONST_WRITE, CONST_WRITE)                                                                    \
    X(UNWRITTEN, UNWRITTEN)                                                                        \
    X(ASSERTION, ASSERT)                                                                           \
    X(TIMEOUT, TIMEOUT)                                                                            \
    X(CRASH, CRASH)                                                                                \
    /* In a kernel. */                                                                             \
    X(WRAPPED_INDEX, OUT_OF_BOUNDS)                                                                \
    X(STACK_OVERFLOW, OUT_OF_BOUNDS)                                                               \
    X(WILD_ADDRESS, INVALID_ADDRESS)                                                               \
    X(HOST_POINTER, INVALID_ADDRESS)                                                               \
    X(NULL_POINTER, INVALID_ADDRESS)                                                               \
    X(NULL_CALL, INVALID_ADDRESS)                                                                  \
    X(USE_AFTER_FREE, INVALID_ADDRESS)                                                             \
    X(USE_AFTER_RETURN, INVALID_ADDRESS)                                                           \
    X(INVALID_FREE, INVALID_ADDRESS)                                                               \
    X(MISALIGNED, MISALIGNED)                                                                      \
    X(TRAP, ASSERT)                                                                                \
    X(RACE_OF_LANES, RACE)                                                                         \
    X(RACE_OF_WARPS, RACE)                                                                         \
    X(RACE_OF_BLOCKS, RACE)                                                                        \
    X(UNSET_BRANCH, UNINITIALIZED)                                                                 \
    X(UNSET_ADDRESS, UNINITIALIZED)                                                                \
    X(UNSET_VARIABLE, UNINITIALIZED)                                                               \
    X(UNSET_PRINTED, UNINITIALIZED)                                                                \
    X(UNSET_OUTPUT, UNINITIALIZED)                                                                 \
    X(DIFFERENT_BARRIERS, SYNC)                                                                    \
    X(SKIPPED_BARRIER, SYNC)                                                                       \
    X(INVALID_BARRIER, SYNC)                                                                       \
    X(BARRIER_DEADLOCK, SYNC)                                                                      \
    X(LANE_OUTSIDE_MASK, SYNC)                                                                     \
    X(DIFFERENT_MASKS, SYNC)                                                                       \
    X(SKIPPED_WARP_SYNC, SYNC)                                                                     \
    X(WARP_DEADLOCK, SYNC)                                                                         \
    /* In host code. */                                                                            \
    X(EXCEPTION, CRASH)                                                                            \
    X(EXIT, CRASH)                                                                                 \
    X(ABORT, CRASH)                                                                                \
    X(SIGNAL, CRASH)                                                                               \
    X(HOST_USES_NULL, CRASH)                                                                       \
    X(HOST_USES_DEVICE, INVALID_ADDRESS)                                                           \
    X(HOST_USES_FREED, INVALID_ADDRESS)                                                            \
    X(FREE_TWICE, INVALID_ADDRESS)                                                                 \
    X(FREE_UNKNOWN, INVALID_ADDRESS)                                                               \
    X(FREE_INSIDE, INVALID_ADDRESS)                                                                \
    X(FREE_MISMATCH, INVALID_ADDRESS)                                                              \
    X(FREE_ARGUMENT, INVALID_ADDRESS)                                                              \
    X(COPY_NULL, INVALID_ADDRESS)                                                                  \
    X(COPY_FREED, INVALID_ADDRESS)                                                                 \
    X(COPY_NOT_DEVICE, INVALID_ADDRESS)                                                            \
    X(COPY_NOT_HOST, INVALID_ADDRESS)                                                              \
    X(COPY_OVERRUN, OUT_OF_BOUNDS)                                                                 \
    X(COPY_REFUSED, OUT_OF_BOUNDS)                                                                 \
    X(COPY_UNSET, UNINITIALIZED)

#define GT_KIND_ENUMERATOR(kind, name) kind,
#define GT_CAUSE_ENUMERATOR(cause, kind) GT_CAUSE_##cause,
#define GT_CAUSE_KIND(cause, kind) GT_FINDING_##kind,

typedef enum { GT_FINDING_KINDS(GT_KIND_ENUMERATOR) GT_FINDING_KIND_COUNT } gt_finding_kind;
typedef enum { GT_CAUSES(GT_CAUSE_ENUMERATOR) GT_CAUSE_COUNT } gt_cause;

static inline gt_finding_kind gt_cause_kind(gt_cause cause) {
    static const gt_finding_kind kinds[] = {GT_CAUSES(GT_CAUSE_KIND)};
    return kinds[cause];
}

#endif
