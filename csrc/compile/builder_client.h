/* Sends a build request to a builder: a separate process, whose main is in csrc/builder.
 *
 * A source can make NVRTC overflow its stack, fill the memory or run for ever, and it cannot be
 * interrupted. A builder can simply be killed. One is kept for later requests, and a few more
 * are started if several threads compile at once.
 *
 * Its descriptor 0 is a socket, over which these messages pass:
 *
 *   request = scratch-folder environment build-request
 *   reply   = { gt_build_progress } gt_build_outcome log undefined-symbols artifact */
#pragma once

#include "base/interrupt.h"
#include "compile/build_request.h"

/* Counts the units that are being compiled. Both are 0 while something else is done. */
typedef struct {
    uint32_t done, total;
} gt_build_progress;

typedef struct {
    gt_error error;
    size_t failed_source;
} gt_build_outcome;

/* What is known after GT_ERROR_COMPILE. Start from `{0}`; the caller frees the texts. */
typedef struct {
    gt_text log;       /* the compiler's messages; see diagnostics.h */
    gt_text undefined; /* the mangled symbols that a link lacked, with a space after each */
    size_t source;     /* the index of the unit that did not compile, or SIZE_MAX */
} gt_build_failure;

/* Callbacks for a build that no cache has, which are given the interrupt's context. `begin`
 * captures the environment to compile in; see base/environment.h. */
typedef struct {
    void (*begin)(void *context, gt_text *environment);
    void (*advance)(void *context, gt_build_progress progress);
    gt_interrupt interrupt;
} gt_build_caller;

/* Compiles in the given environment. The caller owns `artifact`. */
gt_status gt_builder_compile(const gt_build_request *request, const gt_text *environment,
                             const gt_build_caller *caller, gt_text *artifact,
                             gt_build_failure *failure, gt_error *error);
