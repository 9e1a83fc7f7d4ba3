/* Puts ptxas's messages in terms of the user's source. It names a line of PTX, and repeats itself
 * for each copy that unrolling or inlining has made. */
#ifndef GT_BUILDER_PTXAS_H
#define GT_BUILDER_PTXAS_H

#include "compile/source/snapshot.h"

/* Whether the log names a line of PTX. */
bool gt_ptxas_names_line(const char *log);

/* `ptx` is the text that it read. With no line table there, only the repeats go. */
void gt_ptxas_rewrite(gt_text *log, const char *ptx, const gt_snapshot *snapshot);

#endif
