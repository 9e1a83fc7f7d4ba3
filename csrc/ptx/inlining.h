/* A -G text's line table does not say where a __forceinline__ function was called from. Its debug
 * information does. */
#ifndef GT_PTX_INLINING_H
#define GT_PTX_INLINING_H

#include "ptx/dwarf.h"
#include "ptx/syntax.h"

/* Gives the instructions' places their callers, which live in `arena`. Running out of memory shows
 * in the arenas. */
void gt_ptx_restore_callers(gt_ptx_unit *unit, const gt_dwarf *entries, const char *text,
                            gt_arena *arena, gt_arena *scratch);

#endif
