/* The two compilers, behind one signature. Each compiles every unit twice, side by side: once to
 * run, and once with -G for its debug information. The caller owns `artifact` and `log`. */
#ifndef GT_COMPILE_COMPILER_H
#define GT_COMPILE_COMPILER_H

#include "compile/program.h"
#include "compile/toolkit.h"

/* Every compilation includes this first; see that file. */
#define GT_CONSOLE_HEADER "console_printf.cuh"
/* One that asks about a kernel includes this last. */
#define GT_PROBE_HEADER "kernel_probe.cuh"

typedef struct {
    const gt_toolkit *toolkit;
    const gt_program *program;
    gt_target target;
    gt_strings units; /* the whole text of each */
    size_t first;     /* the unit most likely to fail, which is compiled before the others */
} gt_compilation;

/* GT_ERROR_COMPILE leaves the compiler's words in `log`. NVRTC takes one unit only. */
gt_status gt_nvrtc_compile(const gt_compilation *compilation, gt_text *artifact, gt_text *log,
                           gt_error *error);
gt_status gt_nvcc_compile(const gt_compilation *compilation, gt_text *artifact, gt_text *log,
                          gt_error *error);

#endif
