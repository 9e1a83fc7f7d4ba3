/* Adds to a parsed unit what its -G debug information says of its variables: the size of their
 * elements, and the source's own variables that share a function's one .local array. */
#ifndef GT_PTX_DEBUG_H
#define GT_PTX_DEBUG_H

#include "ptx/syntax.h"

gt_status gt_ptx_describe_variables(gt_ptx_unit *unit, gt_arena *arena, const char *text,
                                    gt_error *error);

#endif
