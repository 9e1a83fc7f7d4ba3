/* Unset values in library code, where not every branch on one is a bug.
 *
 * CUB and Thrust apply operators, including the user's, to lanes that hold no value yet, and
 * discard the results. So in a library and in the functions that it calls, a branch or a load that
 * depends on an unset value is not reported. Its results become unset instead.
 *
 * Likewise, code may pass an unset value to a pure library function such as tanhf and discard the
 * result. A branch inside such a function only makes its result unset. */
#ifndef GT_SIM_SHADOW_LIBRARY_CODE_H
#define GT_SIM_SHADOW_LIBRARY_CODE_H

#include "sim/exec/machine.h"

/* Handles lanes whose branch condition or address is unset. Returns false if that must be reported.
 * Otherwise a load has given them an unset result, or a branch has moved them, as a new lane group,
 * to where its arms join. */
bool gt_library_passes_unset(gt_warp *warp, const gt_op *op, gt_mask lanes);

#endif
