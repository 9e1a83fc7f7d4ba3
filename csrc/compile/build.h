/* A snapshot compiled for one target. It comes from the memory cache, the disk cache or the
 * builder. A build is immutable and reference-counted: whoever gets or holds one releases it. */
#pragma once

#include "compile/artifact.h"
#include "compile/builder_client.h"
#include "compile/reflect/signatures.h"

#include <stdatomic.h>

typedef struct {
    gt_symbols_header header;
    const char *names;
} gt_unit_symbols;

typedef struct gt_build {
    gt_digest key;
    gt_signatures signatures;
    const char *image;
    size_t image_size;
    const char *bundle; /* of PTX for the interpreter, or NULL; with no GPU, it is the image */
    size_t bundle_size;
    const char *library; /* of host code, or NULL */
    size_t library_size;
    const char *warning;      /* for the user, or "" */
    const char *architecture; /* that it was built for, or NULL */
    bool by_nvcc, is_linked, checks_optimised;
    gt_missing_hooks missing_hooks;
    GT_LIST(gt_unit_symbols)
    symbols; /* only with a compilation database; see builder/unit_symbols.h */
    /* The rest is private. */
    gt_arena arena;
    struct gt_build *parents[2]; /* that it points into; or NULL */
    gt_text own_bundle;
    gt_text dependencies; /* without gputest's own headers, which do not change while it runs */
    atomic_size_t references;
} gt_build;

/* No failure is cached. */
gt_status gt_build_get(const gt_build_request *request, const gt_build_caller *caller,
                       gt_build **found, gt_build_failure *failure, gt_error *error);

/* A build of ready-made PTX that has only the kernel at `position`, with the parameters of the
 * kernel that was probed in `declaration`. It fails if they do not fit. */
gt_status gt_build_with_signature(gt_build *ptx, size_t position, gt_build *declaration,
                                  gt_build **found, gt_error *error);

gt_build *gt_build_hold(gt_build *build);
void gt_build_release(gt_build *build);

/* ptx_bundle.c: appends a build's bundle to `bundle`. */
void gt_ptx_bundle_make(gt_text *bundle, const gt_build_request *request, const gt_text *artifact,
                        bool has_debug_build);
