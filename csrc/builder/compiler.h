/* The compilers. Device code is compiled twice, side by side: once to run, and once with -G for its
 * debug information. The caller owns `artifact` and `log`. */
#ifndef GT_BUILDER_COMPILER_H
#define GT_BUILDER_COMPILER_H

#include "builder/probes.h"
#include "compile/cache.h"
#include "compile/toolkit.h"

/* The host's compiler is given these after the user's. Its debug information has the signatures and
 * the lines, and a finding names the line that called the runtime. */
#define GT_HOST_OPTIONS                                                                            \
    "-fPIC,-fstack-protector-strong,-g,-gdwarf-4,-gz=none,-fno-lto,-fno-optimize-sibling-calls"

/* How a log starts if all went well but the linking of host code. */
#define GT_LINK_FAILURE                                                                            \
    "the host code cannot be linked. Name the libraries that it needs in libraries=[...]"

/* One of the program's units, as it is to be compiled. */
typedef struct {
    size_t source; /* its index in the program */
    gt_language language;
    const char *text; /* all of it */
} gt_unit;

typedef struct {
    const gt_toolkit *toolkit;
    const gt_snapshot *snapshot;
    gt_target target;
    GT_LIST(gt_unit) units; /* those in CUDA come first */
    size_t cuda_count;
    size_t first;   /* the unit most likely to fail, which is compiled before the others */
    bool links;     /* the device code is relocatable */
    bool has_lines; /* the optimised PTX has a line table */
} gt_compilation;

static inline const gt_snapshot_unit *gt_compilation_source(const gt_compilation *c, size_t unit) {
    return &c->snapshot->units.items[c->units.items[unit].source];
}

/* These take units in CUDA alone, and NVRTC only one. GT_ERROR_COMPILE leaves the compiler's words
 * in `log`. */
gt_status gt_nvrtc_compile(const gt_compilation *compilation, gt_text *artifact, gt_text *log,
                           gt_error *error);
gt_status gt_nvcc_compile(const gt_compilation *compilation, gt_text *artifact, gt_text *log,
                          gt_error *error);

typedef struct {
    const gt_probe *probe;
    const gt_cache *cache;
    bool has_cuda;      /* nvcc runs the host's compiler, and the runtime is linked in */
    bool is_optional;   /* so it fails early if there is no host function */
    size_t failed_unit; /* is set to the source that did not compile, or to SIZE_MAX */
} gt_host_build;

/* Makes a library of host code, and for units in CUDA all that gt_nvcc_compile does. */
gt_status gt_host_compile(const gt_compilation *compilation, gt_host_build *host_build,
                          gt_text *artifact, gt_text *log, gt_error *error);

#endif
