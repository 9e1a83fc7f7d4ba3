/* Rewrites ptxas's messages in terms of the user's source. ptxas names a line of PTX, and repeats
 * a message for each copy that unrolling or inlining has made. */
#ifndef GT_BUILDER_PTXAS_H
#define GT_BUILDER_PTXAS_H

#include "compile/source/snapshot.h"

/* `ptx` is the text that ptxas read. If it has no line table, only the repeats are removed. */
void gt_ptxas_rewrite(gt_text *log, const char *ptx, const gt_snapshot *snapshot);

#endif
