/* A -G build often splits the load or store of a float2 or a float4 into one for each element,
 * which hides that the whole vector must be aligned. The optimised build, which a GPU runs, shows
 * which accesses these are. */
#pragma once

#include "ptx/syntax.h"

/* The table lives in the arena, where a failed allocation shows. */
gt_table gt_ptx_find_narrowest_accesses(const gt_ptx_unit *optimised, gt_arena *arena);

/* Sets `alignment` in a -G function's instructions that start such a vector. */
void gt_ptx_restore_alignments(gt_ptx_function *function, const gt_table *narrowest);
