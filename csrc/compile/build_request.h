/* Everything that determines a build, and its serialisation for the builder process. */
#pragma once

#include "compile/cache.h"
#include "compile/source/snapshot.h"
#include "compile/toolkit.h"

typedef enum {
    GT_PROBE_NONE,
    GT_PROBE_KERNEL,   /* `expression` is a kernel */
    GT_PROBE_TYPE,     /* or a type */
    GT_PROBE_FUNCTION, /* it declares gputest_target, for the device; see wrapper.h */
    GT_PROBE_HOST,     /* or for the host. If it is "", all of the host's functions are wrapped */
} gt_probe_kind;

/* Whether Python will pass a Pinned to host code; see builder/host/access_hooks.h. The first two
 * share a cache entry, so a caller must check the build's `missing_hooks`. */
typedef enum { GT_PINNED_PERHAPS, GT_PINNED_NEVER, GT_PINNED_CERTAINLY } gt_pinned_use;

/* Code that is added to the end of one unit, so that the compiler resolves a C++ name there. */
typedef struct {
    gt_probe_kind kind;
    const char *expression;
    const char *name; /* of the function or the type that is wrapped */
    gt_pinned_use pinned;
    size_t unit;
    bool by_nvcc, is_linked, checks_optimised; /* how the build without a probe was made */
    bool has_state; /* that build has a device variable that can change */
} gt_probe;

/* The last two serve the search for the files of a compilation database that a link needs. */
typedef enum {
    GT_GOAL_CODE,
    GT_GOAL_WHOLE_CODE, /* no function is left out for want of a symbol. It shares the first's cache
                           entry */
    GT_GOAL_SYMBOLS,    /* nothing is linked, and the build has only each unit's symbols */
} gt_build_goal;

/* It borrows all that it points to. */
typedef struct {
    const gt_toolkit *toolkit;
    const gt_snapshot *snapshot;
    gt_target target;
    gt_probe probe;
    gt_build_goal goal;
    gt_cache cache;
    gt_digest environment_digest;
} gt_build_request;

/* Hashes the variables that affect the compilers. No other thread may change them meanwhile. */
gt_digest gt_build_request_hash_environment(void);

/* `bytes` starts empty. */
void gt_build_request_pack(const gt_build_request *request, gt_text *bytes);

/* Rebuilds the request in place, so that it points into `bytes`, and opens its toolkit. */
gt_status gt_build_request_unpack(char *bytes, const gt_build_request **unpacked, gt_error *error);
