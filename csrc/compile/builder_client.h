/* Has a recipe compiled by a builder: a process of its own, whose main is in csrc/builder.
 *
 * A source can make NVRTC overflow its stack, fill the memory or run for ever, and it cannot be
 * interrupted. In a builder, that costs only the builder. One is kept for later recipes, and there
 * are a few more if several threads compile at once.
 *
 * Its descriptor 0 is a socket, over which these letters pass:
 *
 *   request = scratch-folder surroundings recipe
 *   reply   = gt_error log artifact */
#ifndef GT_COMPILE_BUILDER_CLIENT_H
#define GT_COMPILE_BUILDER_CLIENT_H

#include "base/interrupt.h"
#include "compile/build_request.h"

/* As gt_routes_compile, in the given surroundings; see base/environment.h. */
gt_status gt_builder_compile(const gt_recipe *recipe, const gt_text *surroundings,
                             const gt_interrupt *interrupt, gt_text *artifact, gt_text *log,
                             gt_error *error);

#endif
