/* One attempt at a build: what the compilers are given, and what comes of it.
 * Device code is compiled twice, in parallel: once optimised, and once with -G for its debug
 * information. A compilation, and all that is made for it, lives in the arena of whoever planned
 * it. */
#pragma once

#include "compile/artifact.h"
#include "compile/builder_client.h"
#include "compile/diagnostics.h"

/* Passed to the host compiler after the user's options. The debug information supplies signatures
 * and line numbers, and without tail calls a finding can name the line that called the runtime. */
#define GT_HOST_OPTIONS                                                                            \
    "-fPIC,-fstack-protector-strong,-g,-gdwarf-4,-gz=none,-fno-lto,-fno-optimize-sibling-calls"

/* With these, ptxas and nvlink report what each kernel needs. They run in every build anyway. */
#define GT_PTXAS_REPORT "--ptxas-options=-v"
#define GT_NVLINK_REPORT "--nvlink-options=-v"

/* These are in gputest/include. */
#define GT_CONSOLE_HEADER "device/console_printf.cuh"
#define GT_PROBE_HEADER "device/kernel_probe.cuh"
#define GT_WRAPPER_HEADER "wrappers/device_wrapper.cuh"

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
    gt_arena *arena;
    gt_language *languages; /* in which each of the snapshot's units is to be compiled */
    bool has_cuda_source;   /* one of those is CUDA by its name or its text */
    GT_LIST(gt_unit) units; /* those in CUDA come first */
    size_t cuda_count;
    size_t first;   /* the unit with the probe. It is the likeliest to fail, so it starts first */
    bool links;     /* the device code is relocatable */
    bool has_lines; /* the optimised PTX has a line table */
    bool checks_optimised; /* the -G build will not be run; see debug_build.h */
    bool is_optional; /* nobody has asked for host code yet, so give up early if there is none */
} gt_compilation;

static inline const gt_snapshot_unit *gt_compilation_source(const gt_compilation *c, size_t unit) {
    return &c->snapshot->units.items[c->units.items[unit].source];
}

static inline const gt_options *gt_compilation_options(const gt_compilation *c, size_t unit) {
    return gt_snapshot_options(c->snapshot, gt_compilation_source(c, unit));
}

/* Whether a compilation database says how a source is built, so that no other way is tried.
 * `source` is an index among the snapshot's units, or SIZE_MAX. */
static inline bool gt_compilation_has_command(const gt_compilation *c, size_t source) {
    return source != SIZE_MAX &&
           gt_snapshot_options(c->snapshot, &c->snapshot->units.items[source])->is_command;
}

static inline bool gt_compilation_has_host(const gt_compilation *c) {
    return c->compilers >= GT_BY_NVCC_AND_HOST;
}

/* Start from `{0}`, and free with gt_build_result_clear. */
typedef struct {
    gt_error error;
    gt_text artifact;
    gt_text log;          /* the compiler's messages, after GT_ERROR_COMPILE */
    gt_text undefined;    /* the symbols that a failed link lacked, with a space after each */
    size_t failed_source; /* the index of the source that did not compile, or SIZE_MAX */
    bool is_link_failure; /* everything compiled, but the host code could not be linked */
} gt_build_result;

static inline void gt_build_result_clear(gt_build_result *result) {
    gt_text_free(&result->artifact);
    gt_text_free(&result->log);
    gt_text_free(&result->undefined);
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

/* main.c: tells the client how far the build has come. Only one thread may call it at a time. */
void gt_builder_send_progress(gt_build_progress progress);

/* select_compiler.c: builds a request with the compilers that suit it. The caller owns `result`. */
gt_status gt_compile_request(const gt_build_request *request, gt_build_result *result);

/* attempts.c: plans the first attempt at the request's device code. */
gt_compilation gt_attempts_plan_device_code(const gt_build_request *request, gt_arena *arena);

/* attempts.c: builds it with these compilers, and replaces the contents of `result`. After a
 * failure, its artifact is empty. */
gt_status gt_attempts_make(const gt_build_request *request, gt_compilers compilers,
                           bool is_optional, gt_build_result *result);

/* ready_ptx.c: builds a source that is PTX. The caller owns `result`. */
gt_status gt_ready_ptx_build(const gt_build_request *request, gt_build_result *result);

/* probes.c: the text of the next unit to be added to `c`. It lacks only the thunks of
 * wrapper_list.h. `source` is an index among the snapshot's units. */
const char *gt_probes_unit_text(const gt_compilation *c, size_t source);

/* predefined.c: whether the source's conditions test a macro that differs between the compilers. */
bool gt_predefined_are_tested(const gt_compilation *c);

/* nvrtc.c: compiles in this process. */
gt_status gt_nvrtc_compile(const gt_compilation *c, gt_build_result *result);

/* ptxas.c: rewrites ptxas's messages in terms of the user's source. `ptx` is the text that ptxas
 * read. If it has no line table, only repeated messages are removed. */
void gt_ptxas_rewrite(const gt_compilation *c, gt_text *log, const char *ptx);
