/* Adds to a parsed unit what its -G debug information says: the size of its variables' elements,
 * the source's own variables that share a function's one .local array, and inlined code's callers.
 */
#pragma once

#include "ptx/syntax.h"

gt_status gt_ptx_add_debug_information(gt_ptx_unit *unit, gt_arena *arena, const char *text,
                                       gt_error *error);
