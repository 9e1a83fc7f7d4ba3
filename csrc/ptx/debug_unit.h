/* Reads a -G PTX text a function at a time, since a launch may need little of the megabytes that
 * CUB makes. A function that has been read has all that debug.h and vector_alignment.h add. All
 * lives in the caller's arena, which must stay where it is. */
#pragma once

#include "ptx/syntax.h"

/* Reads the declarations and the variables. `optimised` is the other build of the same source. */
gt_status gt_ptx_debug_unit_open(gt_ptx_unit *unit, gt_arena *arena, const char *text,
                                 const gt_ptx_unit *optimised, gt_error *error);

/* Reads a function's body, unless that has been done. It may add __shared__ variables to the unit,
 * and set any function's `is_pointed_at`. After a failure, it may be tried again. */
gt_status gt_ptx_debug_unit_read(gt_ptx_function *function, gt_error *error);
