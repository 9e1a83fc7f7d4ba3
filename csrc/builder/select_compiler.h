/* Chooses the compilers for a build request, and tries them in turn. */
#ifndef GT_BUILDER_SELECT_COMPILER_H
#define GT_BUILDER_SELECT_COMPILER_H

#include "compile/build_request.h"

/* GT_ERROR_COMPILE leaves the compiler's words in `log`. */
gt_status gt_compile_request(const gt_build_request *request, gt_text *artifact, gt_text *log,
                             gt_error *error);

#endif
