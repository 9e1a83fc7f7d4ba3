/* Compiles in this process, with NVRTC. It is quick, but takes no host code. */
#include "base/parallel.h"
#include "builder/precompiled.h"
#include "builder/probes.h"
#include "builder/ptxas.h"
#include "builder/renaming.h"
#include "compile/dependencies.h"
#include "compile/source/macros.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELUDE "device/nvrtc_prelude.h"

enum { OPTIMISED, DEBUG, PASS_COUNT };
enum { FIRST_VERSION_WITH_CACHE = 12090 };

typedef struct {
    gt_strings options;
    gt_precompiled precompiled;
    gt_text artifact, log;
    bool succeeded, has_pch_error;
} pass;

typedef struct {
    const gt_compilation *compilation;
    gt_strings names, texts; /* of the snapshot's files */
    gt_strings folders;      /* searched for all other headers */
    gt_strings leading;      /* the headers worth precompiling, if any */
    const char *text;        /* the unit, after the prelude */
    const char *pch_text;    /* likewise, with those headers brought to its start */
    pass passes[PASS_COUNT];
    atomic_uint next;
} job;

static gt_strings list_options(const job *j, gt_arena *arena, bool debug, bool runs_ptxas) {
    const gt_compilation *c = j->compilation;
    const gt_options *given = &c->snapshot->options;
    gt_strings options = {0};
    const char *kind = runs_ptxas ? "sm" : "compute";
    const char *architecture = gt_arena_format(arena, "-arch=%s_%s", kind, c->target.architecture);
    /* Without the macros, the usual test of byte order would conclude big-endian. */
    GT_ADD_STRINGS(arena, options, architecture, "--device-int128",
                   "-D__ORDER_LITTLE_ENDIAN__=1234", "-D__ORDER_BIG_ENDIAN__=4321",
                   "-D__BYTE_ORDER__=1234");
    /* NVRTC's own cache would initialise CUDA in this process, which breaks forked children. */
    if (c->toolkit->version >= FIRST_VERSION_WITH_CACHE)
        (void)GT_LIST_ADD(arena, options, "--no-cache");
    if (debug || given->debug)
        (void)GT_LIST_ADD(arena, options, "-G");
    else if (c->has_lines)
        (void)GT_LIST_ADD(arena, options, "-lineinfo");
    /* assert is built in, so a #define in the source's text would come too late. */
    if (gt_options_find_define(given, "NDEBUG", strlen("NDEBUG")))
        (void)GT_LIST_ADD(arena, options, "-DNDEBUG");
    for (size_t i = 0; i < j->folders.count; i++)
        (void)GT_LIST_ADD(arena, options, gt_arena_format(arena, "-I%s", j->folders.items[i]));
    gt_arena_add_strings(arena, &options, &given->common);
    return options;
}

static gt_text fetch(gt_nvrtc_program program, int (*get_size)(gt_nvrtc_program, size_t *),
                     int (*get)(gt_nvrtc_program, char *)) {
    size_t size = 0;
    char *bytes = get_size(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
    bool fetched = bytes && get(program, bytes) == 0;
    return (gt_text){bytes, fetched ? size : 0, size + 1, !fetched};
}

/* NVRTC's line table treats every name as a path, and makes a relative one absolute. */
static void restore_label(const char *label, gt_text *ptx) {
    char folder[PATH_MAX];
    if (*label == '/' || !getcwd(folder, sizeof folder))
        return;
    gt_arena arena = {0};
    const char *absolute = gt_arena_format(&arena, "\"%s/%s\"", folder[1] ? folder : "", label);
    const char *relative = gt_arena_format(&arena, "\"%s\"", label);
    if (!(ptx->failed |= arena.failed))
        gt_text_replace(ptx, absolute, relative);
    gt_arena_free(&arena);
}

static void collect(const gt_compilation *c, gt_nvrtc_program program, bool debug, pass *p) {
    gt_text ptx = fetch(program, c->toolkit->nvrtc.ptx_size, c->toolkit->nvrtc.ptx);
    if (c->has_lines)
        restore_label(gt_compilation_source(c, 0)->label, &ptx);
    gt_artifact_add(&p->artifact, debug ? GT_PART_DEBUG_PTX : GT_PART_PTX, ptx.data, ptx.size);
    if (debug && c->target.is_interpreted) {
        gt_artifact_add(&p->artifact, GT_PART_WARNINGS, p->log.data, p->log.size);
        p->artifact.failed |= p->log.failed;
    } else if (!debug && c->target.ptx_only) {
        gt_artifact_add(&p->artifact, GT_PART_IMAGE, ptx.data, ptx.size);
    } else if (!debug) {
        gt_text cubin = fetch(program, c->toolkit->nvrtc.cubin_size, c->toolkit->nvrtc.cubin);
        gt_artifact_take(&p->artifact, GT_PART_IMAGE, &cubin);
    }
    p->artifact.failed |= ptx.failed;
    gt_text_free(&ptx);
}

/* Uses the first `count` of the pass's options. */
static void compile(const job *j, pass *p, const char *text, size_t count) {
    const gt_compilation *c = j->compilation;
    gt_nvrtc_program program = NULL;
    gt_text_free(&p->log);
    int result = c->toolkit->nvrtc.create(&program, text, GT_NVRTC_UNIT_NAME, (int)j->names.count,
                                          j->texts.items, j->names.items);
    if (result == 0) {
        result = c->toolkit->nvrtc.compile(program, (int)count, p->options.items);
        p->log = fetch(program, c->toolkit->nvrtc.log_size, c->toolkit->nvrtc.log);
        if (result == 0)
            collect(c, program, p == &j->passes[DEBUG], p);
        c->toolkit->nvrtc.destroy(&program);
    }
    p->succeeded = result == 0;
    if (!p->succeeded && !*gt_text_string(&p->log)) {
        gt_text_free(&p->log);
        gt_text_add(&p->log, c->toolkit->nvrtc.error_string(result));
    }
}

/* Compiles again without the precompiled header if that may have caused a failure, or if an error
 * names one of the lines that were copied into it. */
static void run_pass(const job *j, pass *p) {
    size_t count = p->options.count;
    if (p->precompiled.option) {
        compile(j, p, j->pch_text, count);
        const char *log = gt_text_string(&p->log);
        p->has_pch_error = gt_diagnostics_has(log, GT_LOG_PCH_TROUBLE) ||
                           (!p->succeeded && !gt_diagnostics_has(log, GT_LOG_FRONT_END_ERROR));
        if (p->succeeded || !(p->has_pch_error || gt_diagnostics_has(log, GT_LOG_PREAMBLE_LINE)))
            return;
        count -= 2;
    }
    compile(j, p, j->text, count);
}

static void run_passes(void *context, unsigned thread) {
    (void)thread;
    job *j = context;
    for (unsigned index; (index = atomic_fetch_add(&j->next, 1)) < PASS_COUNT;)
        run_pass(j, &j->passes[index]);
}

static void prepare(job *j, gt_arena *arena) {
    const gt_snapshot *snapshot = j->compilation->snapshot;
    const gt_toolkit *toolkit = j->compilation->toolkit;
    for (size_t i = 0; i < snapshot->files.count; i++) {
        (void)GT_LIST_ADD(arena, j->names, snapshot->files.items[i].name);
        (void)GT_LIST_ADD(arena, j->texts, snapshot->files.items[i].text);
    }
    const char *std_folder = gt_arena_format(arena, "%s/std", toolkit->support_folder);
    GT_ADD_STRINGS(arena, j->folders, toolkit->support_folder, std_folder);
    gt_arena_add_strings(arena, &j->folders, &snapshot->options.system_folders);
    gt_arena_add_strings(arena, &j->folders, &toolkit->header_folders);
    /* ptxas runs even if the driver will compile the PTX, so that errors appear at build time. */
    j->passes[OPTIMISED].options = list_options(j, arena, false, true);
    j->passes[DEBUG].options = list_options(j, arena, true, false);
}

/* CUB, libcu++, and the headers that bring in libcu++. */
static bool is_slow_to_parse(const char *header) {
    static const char *const starts[] = {"cub/",          "cuda/",  "cooperative_groups",
                                         "curand_kernel", "limits", "type_traits"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (gt_text_starts_with(header, starts[i]) && strcmp(header, "limits.h") != 0)
            return true;
    return false;
}

/* Only the start of a unit can be precompiled. So the source's leading includes, up to the last
 * slow one, are copied there. */
static void arrange_precompiling(job *j, gt_arena *arena) {
    const gt_compilation *c = j->compilation;
    const gt_snapshot *snapshot = c->snapshot;
    size_t count = c->units.items[0].source == 0 ? snapshot->leading_includes : 0;
    while (count && !is_slow_to_parse(snapshot->system_includes.items[count - 1]))
        count--;
    if (!count)
        return;
    gt_text text = {0};
    gt_text_add(&text, "#include <" PRELUDE ">\n#include <" GT_CONSOLE_HEADER ">\n");
    for (size_t i = 0; i < snapshot->options.defines.count; i++) {
        const gt_define *define = &snapshot->options.defines.items[i];
        if (!define->is_constant && gt_macros_may_configure(define->name))
            gt_macros_define(&text, define);
    }
    j->leading = (gt_strings){snapshot->system_includes.items, count};
    for (size_t i = 0; i < count; i++)
        gt_text_format(&text, "#include <%s>\n", j->leading.items[i]);
    const char *head = gt_arena_take(arena, &text);
    j->pch_text = gt_arena_format(arena, "%s#pragma nv_hdrstop\n%s", head, j->text);
    for (pass *p = j->passes; !arena->failed && p < j->passes + PASS_COUNT; p++) {
        p->precompiled =
            gt_precompiled_begin(c->toolkit, (unsigned)(p - j->passes), head, &p->options, arena);
        if (p->precompiled.option)
            GT_ADD_STRINGS(arena, p->options, p->precompiled.option, "--pch-messages=false");
    }
}

/* NVRTC returns no PTX when ptxas rejects it, so the source is compiled again without ptxas. */
static void locate_ptxas_errors(job *j, gt_arena *arena, gt_text *log) {
    pass again = {.options = list_options(j, arena, false, false)};
    if (arena->failed)
        return;
    compile(j, &again, j->text, again.options.count);
    gt_part ptx = {0};
    gt_ptxas_rewrite(log, gt_artifact_next(&again.artifact, &ptx) ? ptx.bytes : "",
                     j->compilation->snapshot);
    gt_text_free(&again.artifact);
    gt_text_free(&again.log);
}

static gt_status finish(job *j, gt_arena *arena, gt_build_result *result) {
    gt_text *log = &result->log;
    for (const pass *p = j->passes; p < j->passes + PASS_COUNT; p++) {
        if (!p->succeeded) {
            gt_text_add(log, gt_text_string(&p->log));
            if (gt_diagnostics_has(gt_text_string(log), GT_LOG_PTX_LINE))
                locate_ptxas_errors(j, arena, log);
            gt_text_replace(log, GT_NVRTC_UNIT_NAME,
                            gt_compilation_source(j->compilation, 0)->label);
            return GT_FAIL(&result->error, GT_ERROR_COMPILE, "NVRTC failed");
        }
        gt_text_append(&result->artifact, p->artifact.data, p->artifact.size);
        result->artifact.failed |= p->artifact.failed;
    }
    return GT_OK;
}

static gt_status compile_with_macros(const char *macros, const gt_compilation *compilation,
                                     gt_build_result *result) {
    gt_arena arena = {0};
    job j = {compilation, .text = gt_arena_format(&arena, "#include <" PRELUDE ">\n%s%s", macros,
                                                  compilation->units.items[0].text)};
    gt_strings headers = {0};
    GT_ADD_STRINGS(&arena, headers, PRELUDE, GT_CONSOLE_HEADER, GT_PROBE_HEADER, GT_WRAPPER_HEADER);
    gt_arena_add_strings(&arena, &headers, &compilation->snapshot->system_includes);
    prepare(&j, &arena);
    int64_t started = gt_dependencies_now();
    arrange_precompiling(&j, &arena);
    if (!arena.failed)
        gt_parallel_run(PASS_COUNT, run_passes, &j);
    for (pass *p = j.passes; p < j.passes + PASS_COUNT; p++)
        if (p->precompiled.option)
            gt_precompiled_end(&p->precompiled, p->has_pch_error || arena.failed, &j.leading,
                               &j.folders);
    gt_status status = arena.failed ? GT_FAIL_MEMORY(&result->error) : finish(&j, &arena, result);
    if (status == GT_OK)
        gt_dependencies_follow(&result->artifact, &headers, &j.folders, started);
    for (unsigned i = 0; i < PASS_COUNT; i++) {
        gt_text_free(&j.passes[i].artifact);
        gt_text_free(&j.passes[i].log);
    }
    gt_arena_free(&arena);
    return status;
}

/* The prelude says why some math functions are renamed. Renaming may break a library's code, so it
 * is done only if nvcc can take over, or if the source fails without it. */
gt_status gt_nvrtc_compile(const gt_compilation *compilation, gt_build_result *result) {
    static const char *const predicates[] = {"isfinite", "isinf", "isnan", "signbit"};
    const gt_snapshot *snapshot = compilation->snapshot;
    bool has_nvcc = compilation->toolkit->nvcc_path;
    gt_text macros = {0};
    for (size_t i = 0; has_nvcc && i < sizeof predicates / sizeof *predicates; i++)
        if (gt_renaming_find(snapshot, predicates[i]) == GT_NAME_USED)
            gt_renaming_add(&macros, predicates[i]);
    size_t size = result->artifact.size;
    gt_status status = compile_with_macros(gt_text_string(&macros), compilation, result);
    if (status == GT_ERROR_COMPILE &&
        gt_diagnostics_has(gt_text_string(&result->log), GT_LOG_AMBIGUOUS_POW) &&
        (!has_nvcc || gt_renaming_find(snapshot, "pow") != GT_NAME_DEFINED)) {
        gt_renaming_add(&macros, "pow");
        result->artifact.size = size;
        gt_text_free(&result->log);
        status = compile_with_macros(gt_text_string(&macros), compilation, result);
    }
    result->artifact.failed |= macros.failed;
    gt_text_free(&macros);
    return status;
}
