/* Leaves the bodies of host functions out of a build that is only for a probe of device code. They
 * instantiate the kernels of Thrust and CUB, which can take most of the time.
 *
 * The text is not preprocessed, so a function may prove to be device code. But each body is
 * replaced by a call to GT_LEFT_OUT, which nothing defines, so the PTX then shows it. */
#pragma once

#include "compile/source/snapshot.h"

#define GT_LEFT_OUT "gputest_left_out"

/* Changes the texts in a shallow copy of a snapshot of one unit. The new ones live in `arena`.
 * False if there is no body to leave out. */
bool gt_host_bodies_leave_out(gt_snapshot *copy, gt_arena *arena);
