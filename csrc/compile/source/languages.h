/* Chooses each source's language. nvcc goes by the file's ending alone. But people keep kernels in
 * .c and .cpp files too, and build those with -x cu, so a file with device code is CUDA. */
#pragma once

#include "compile/source/snapshot.h"

gt_language gt_language_of_name(const char *name);

/* The unit's headers must be in the snapshot. `arena` is for scratch. */
gt_language_choice gt_language_of_unit(const gt_snapshot *snapshot, const gt_snapshot_unit *unit,
                                       gt_arena *arena);
