/* Finds whether a source's #if conditions test a macro that differs between NVRTC and nvcc.
 * nvcc defines thousands before the source begins: the host compiler's, and those of the standard
 * headers that CUDA's own include. NVRTC defines few. */
#ifndef GT_BUILDER_PREDEFINED_H
#define GT_BUILDER_PREDEFINED_H

#include "builder/compiler.h"

/* nvcc is asked for its macros once for each set of options, and the answer is cached. */
bool gt_predefined_are_tested(const gt_compilation *compilation, const gt_build_request *request);

#endif
