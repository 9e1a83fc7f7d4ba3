/* All that decides what a compilation makes, and its form as bytes for the builder. */
#ifndef GT_COMPILE_BUILD_REQUEST_H
#define GT_COMPILE_BUILD_REQUEST_H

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

/* A question about some C++, as seen from the end of one unit. */
typedef struct {
    gt_probe_kind kind;
    const char *expression;
    const char *name; /* of a target */
    size_t unit;
    bool by_nvcc, is_linked; /* as the program without a probe was */
} gt_probe;

/* It borrows all that it points to. */
typedef struct {
    const gt_toolkit *toolkit;
    const gt_snapshot *snapshot;
    gt_target target;
    gt_probe probe;
    gt_cache cache;
    gt_digest environment_digest;
} gt_build_request;

/* Of the variables that the compilers heed. No other thread may change them meanwhile. */
gt_digest gt_build_request_hash_environment(void);

/* `bytes` starts empty. */
void gt_build_request_pack(const gt_build_request *request, gt_text *bytes);

/* Turns those bytes into the build request where they lie, and opens its toolkit. */
gt_status gt_build_request_unpack(char *bytes, const gt_build_request **unpacked, gt_error *error);

#endif
