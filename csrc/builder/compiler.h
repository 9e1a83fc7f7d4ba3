/* One attempt at a build: what the compilers are given, and what comes of it.
 * Device code is compiled twice, in parallel: once optimised, and once with -G for its debug
 * information. A compilation lives in the arena of whoever planned it. */
#ifndef GT_BUILDER_COMPILER_H
#define GT_BUILDER_COMPILER_H

#include "compile/artifact.h"
#include "compile/build_request.h"
#include "compile/diagnostics.h"

/* Passed to the host compiler after the user's options. The debug information supplies signatures
 * and line numbers, and without tail calls a finding can name the line that called the runtime. */
#define GT_HOST_OPTIONS                                                                            \
    "-fPIC,-fstack-protector-strong,-g,-gdwarf-4,-gz=none,-fno-lto,-fno-optimize-sibling-calls"

/* Appends one or more strings to a gt_strings. */
#define GT_ADD_STRINGS(arena, list, ...)                                                           \
    gt_arena_add_strings((arena), &(list),                                                         \
                         &(gt_strings){(const char *[]){__VA_ARGS__},                              \
                                       sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *)})

typedef enum {
    GT_BY_NVRTC,         /* device code, from one unit only */
    GT_BY_NVCC,          /* device code */
    GT_BY_NVCC_AND_HOST, /* host code too, linked with the CUDA runtime */
    GT_BY_HOST_AS_CPP,   /* host code, without nvcc. A CUDA source is treated as C++ */
    GT_BY_HOST_AS_C,     /* likewise, as C */
} gt_compilers;

/* A translation unit, with the code that gputest generates round the user's source. */
typedef struct {
    size_t source; /* its index among the snapshot's units */
    gt_language language;
    const char *text;
} gt_unit;

typedef struct {
    const gt_build_request *request;
    const gt_toolkit *toolkit; /* these three are the request's */
    const gt_snapshot *snapshot;
    gt_target target;
    gt_compilers compilers;
    GT_LIST(gt_unit) units; /* those in CUDA come first */
    size_t cuda_count;
    size_t first;     /* the unit with the probe. It is the likeliest to fail, so it starts first */
    bool links;       /* the device code is relocatable */
    bool has_lines;   /* the optimised PTX has a line table */
    bool is_optional; /* nobody has asked for host code yet, so give up early if there is none */
} gt_compilation;

static inline const gt_snapshot_unit *gt_compilation_source(const gt_compilation *c, size_t unit) {
    return &c->snapshot->units.items[c->units.items[unit].source];
}

static inline bool gt_compilation_has_host(const gt_compilation *c) {
    return c->compilers >= GT_BY_NVCC_AND_HOST;
}

/* Start from `{0}`, and free with gt_build_result_clear. */
typedef struct {
    gt_error error;
    gt_text artifact;
    gt_text log;          /* the compiler's messages, after GT_ERROR_COMPILE */
    size_t failed_source; /* the index of the source that did not compile, or SIZE_MAX */
    bool is_link_failure; /* everything compiled, but the host code could not be linked */
} gt_build_result;

static inline void gt_build_result_clear(gt_build_result *result) {
    gt_text_free(&result->artifact);
    gt_text_free(&result->log);
    *result = (gt_build_result){.failed_source = SIZE_MAX};
}

/* Keeps one of the two in `result`, frees the other, and returns the status of the one kept. */
static inline gt_status gt_build_result_choose(gt_build_result *result, gt_build_result *other,
                                               bool prefers_other) {
    gt_build_result_clear(prefers_other ? result : other);
    if (prefers_other)
        *result = *other;
    return result->error.status;
}

/* Compiles in this process. */
gt_status gt_nvrtc_compile(const gt_compilation *compilation, gt_build_result *result);

#endif
