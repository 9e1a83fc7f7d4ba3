/* The global and static variables of the user's host code, as they lie in one library. */
#pragma once

#include "compile/reflect/signatures.h"

/* Fills `host_variables` and `may_keep_pointers`, after the device's variables have been read. */
void gt_host_variables_read(gt_signatures *signatures, const gt_compiler_output *output,
                            const gt_dwarf *entries, gt_arena *arena, gt_arena *scratch);
