/* A -G build often splits the load or store of a float2 or a float4 into one for each element,
 * which hides that the whole vector must be aligned. The optimised build, which a GPU runs, shows
 * which accesses these are. */
#pragma once

#include "ptx/syntax.h"

/* Sets `alignment` in the -G unit's instructions that start such a vector. */
gt_status gt_ptx_restore_alignments(gt_ptx_unit *debug, const gt_ptx_unit *optimised,
                                    gt_error *error);
