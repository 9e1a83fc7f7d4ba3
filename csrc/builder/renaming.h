/* Some of NVRTC's built-in functions differ from nvcc's, and no overload can replace them. A macro
 * can redirect the calls to include/device/nvrtc_prelude.h, but would also rename a function of
 * that name that the user defines. */
#ifndef GT_BUILDER_RENAMING_H
#define GT_BUILDER_RENAMING_H

#include "compile/source/snapshot.h"

typedef enum { GT_NAME_ABSENT, GT_NAME_USED, GT_NAME_DEFINED } gt_name_use;

/* What the user's files do with a function of this name. */
gt_name_use gt_renaming_find(const gt_snapshot *snapshot, const char *name);

void gt_renaming_add(gt_text *macros, const char *name);

#endif
