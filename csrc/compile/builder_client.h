/* Sends a build request to a builder: a separate process, whose main is in csrc/builder.
 *
 * A source can make NVRTC overflow its stack, fill the memory or run for ever, and it cannot be
 * interrupted. A builder can simply be killed. One is kept for later requests, and a few more
 * are started if several threads compile at once.
 *
 * Its descriptor 0 is a socket, over which these messages pass:
 *
 *   request = scratch-folder environment build-request
 *   reply   = gt_error log artifact */
#pragma once

#include "base/interrupt.h"
#include "compile/build_request.h"

/* Compiles in the given environment (see base/environment.h). The caller owns the two texts. */
gt_status gt_builder_compile(const gt_build_request *request, const gt_text *environment,
                             const gt_interrupt *interrupt, gt_text *artifact, gt_text *log,
                             gt_error *error);
