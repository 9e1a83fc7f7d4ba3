/* Makes the image that the cpu backend loads; ptx/bundle.h has its format. */
#ifndef GT_COMPILE_BUNDLING_H
#define GT_COMPILE_BUNDLING_H

#include "compile/program.h"
#include "compile/toolkit.h"

/* Appends to `bundle`. Each list has one text for each unit. */
void gt_bundling_make(gt_text *bundle, const gt_toolkit *toolkit, const gt_program *program,
                      const gt_strings *ptx, const gt_strings *debug_ptx);

#endif
