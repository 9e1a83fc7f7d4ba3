/* Unset values under a library's control.
 *
 * CUB and Thrust apply operators, the user's too, to lanes that hold nothing yet, and discard the
 * results. So in a library's code, and in what that calls, merely choosing by an unset value is no
 * use of it: what is chosen is unset in turn. */
#ifndef GT_SIM_SHADOW_LIBRARY_CODE_H
#define GT_SIM_SHADOW_LIBRARY_CODE_H

#include "sim/exec/machine.h"

/* For lanes whose condition or address is unset. Returns false if that is a use. Otherwise a read
 * has given them an unset result, and a branch has sent them on, as a lane group, to where its arms
 * meet. */
bool gt_library_passes_unset(gt_warp *warp, const gt_op *op, gt_mask lanes);

#endif
