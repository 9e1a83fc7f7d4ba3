/* Makes the image that the cpu backend loads; ptx/bundle.h has its format. */
#ifndef GT_COMPILE_PTX_BUNDLE_H
#define GT_COMPILE_PTX_BUNDLE_H

#include "compile/source/snapshot.h"
#include "compile/toolkit.h"

/* Appends to `bundle`. */
void gt_ptx_bundle_make(gt_text *bundle, const gt_toolkit *toolkit, const gt_snapshot *snapshot,
                        const gt_text *artifact);

#endif
