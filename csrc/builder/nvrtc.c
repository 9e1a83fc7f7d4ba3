/* Compiles in this process, with NVRTC. It is quick, but takes no host code. */
#include "base/parallel.h"
#include "builder/debug_build.h"
#include "builder/precompiled.h"
#include "compile/dependencies.h"
#include "compile/source/directives.h"
#include "compile/source/macros.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELUDE "device/nvrtc_prelude.h"

enum { OPTIMISED, DEBUG, PASS_COUNT };
enum { FIRST_VERSION_WITH_CACHE = 12090 };

typedef struct {
    gt_strings options;
    gt_strings marked; /* the files' texts, as debug_build.h changes them; or empty */
    gt_precompiled precompiled;
    gt_text log, ptx, image; /* only the optimised pass has an image */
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

static gt_strings list_options(const job *j, bool debug, bool runs_ptxas) {
    const gt_compilation *c = j->compilation;
    const gt_options *given = gt_compilation_options(c, 0);
    gt_strings options = {0};
    const char *kind = runs_ptxas ? "sm" : "compute";
    const char *architecture =
        gt_arena_format(c->arena, "-arch=%s_%s", kind, c->target.architecture);
    /* Without the macros, the usual test of byte order would conclude big-endian. */
    GT_ADD_STRINGS(c->arena, options, architecture, "--device-int128",
                   "-D__ORDER_LITTLE_ENDIAN__=1234", "-D__ORDER_BIG_ENDIAN__=4321",
                   "-D__BYTE_ORDER__=1234");
    /* NVRTC's own cache would initialise CUDA in this process, which breaks forked children. */
    if (c->toolkit->version >= FIRST_VERSION_WITH_CACHE)
        (void)GT_LIST_ADD(c->arena, options, "--no-cache");
    if (runs_ptxas && c->target.is_interpreted)
        (void)GT_LIST_ADD(c->arena, options, GT_PTXAS_REPORT);
    if (debug || given->debug)
        (void)GT_LIST_ADD(c->arena, options, "-G");
    else if (c->has_lines)
        (void)GT_LIST_ADD(c->arena, options, "-lineinfo");
    /* assert is built in, so a #define in the source's text would come too late. */
    if (gt_options_find_define(given, "NDEBUG", strlen("NDEBUG")))
        (void)GT_LIST_ADD(c->arena, options, "-DNDEBUG");
    for (size_t i = 0; i < j->folders.count; i++)
        (void)GT_LIST_ADD(c->arena, options,
                          gt_arena_format(c->arena, "-I%s", j->folders.items[i]));
    gt_arena_add_strings(c->arena, &options, &given->common);
    return options;
}

static gt_text fetch(gt_nvrtc_program program, int (*get_size)(gt_nvrtc_program, size_t *),
                     int (*get)(gt_nvrtc_program, char *)) {
    size_t size = 0;
    char *bytes = get_size(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
    bool fetched = bytes && get(program, bytes) == 0;
    return (gt_text){bytes, fetched ? size : 0, size + 1, !fetched};
}

/* Uses the first `count` of the pass's options. */
static void compile(const job *j, pass *p, const char *text, size_t count) {
    const gt_compilation *c = j->compilation;
    const struct gt_nvrtc *nvrtc = &c->toolkit->nvrtc;
    gt_nvrtc_program program = NULL;
    gt_text_free(&p->log);
    int result = nvrtc->create(&program, text, GT_NVRTC_UNIT_NAME, (int)j->names.count,
                               (p->marked.count ? p->marked : j->texts).items, j->names.items);
    if (result == 0) {
        result = nvrtc->compile(program, (int)count, p->options.items);
        p->log = fetch(program, nvrtc->log_size, nvrtc->log);
        if (result == 0)
            p->ptx = fetch(program, nvrtc->ptx_size, nvrtc->ptx);
        if (result == 0 && p == &j->passes[OPTIMISED])
            p->image = c->target.ptx_only ? fetch(program, nvrtc->ptx_size, nvrtc->ptx)
                                          : fetch(program, nvrtc->cubin_size, nvrtc->cubin);
        nvrtc->destroy(&program);
    }
    p->succeeded = result == 0;
    if (!p->succeeded && !*gt_text_string(&p->log)) {
        gt_text_free(&p->log);
        gt_text_add(&p->log, nvrtc->error_string(result));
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

static void run_all_passes(job *j) {
    pass *debug = &j->passes[DEBUG];
    gt_parallel_run(PASS_COUNT, run_passes, j);
    if (j->passes[OPTIMISED].succeeded && !debug->succeeded && debug->marked.count) {
        debug->marked.count = 0;
        run_pass(j, debug);
    }
}

static void prepare(job *j, const gt_compilation *c) {
    GT_EACH_ITEM (const gt_snapshot_file, file, c->snapshot->files) {
        (void)GT_LIST_ADD(c->arena, j->names, file->name);
        (void)GT_LIST_ADD(c->arena, j->texts, file->text);
    }
    const char *std_folder = gt_arena_format(c->arena, "%s/std", c->toolkit->support_folder);
    GT_ADD_STRINGS(c->arena, j->folders, c->toolkit->support_folder, std_folder);
    gt_arena_add_strings(c->arena, &j->folders, &gt_compilation_options(c, 0)->system_folders);
    gt_arena_add_strings(c->arena, &j->folders, &c->toolkit->header_folders);
    /* ptxas runs even if the driver will compile the PTX, so that errors appear at build time. */
    j->passes[OPTIMISED].options = list_options(j, false, true);
    j->passes[DEBUG].options = list_options(j, true, false);
    j->passes[DEBUG].marked = gt_debug_build_texts(c);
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
static void arrange_precompiling(job *j, const gt_compilation *c) {
    size_t count = c->units.items[0].source == 0 ? c->snapshot->leading_includes : 0;
    while (count && !is_slow_to_parse(c->snapshot->system_includes.items[count - 1]))
        count--;
    if (!count)
        return;
    gt_text text = {0};
    gt_text_add(&text, "#include <" PRELUDE ">\n#include <" GT_CONSOLE_HEADER ">\n");
    GT_EACH_ITEM (const gt_define, define, gt_compilation_options(c, 0)->defines)
        if (!gt_macros_is_hidden(define) && !define->is_constant)
            gt_macros_define(&text, define);
    j->leading = (gt_strings){c->snapshot->system_includes.items, count};
    for (size_t i = 0; i < count; i++)
        gt_text_format(&text, "#include <%s>\n", j->leading.items[i]);
    const char *head = gt_arena_take(c->arena, &text);
    j->pch_text = gt_arena_format(c->arena, "%s#pragma nv_hdrstop\n%s", head, j->text);
    for (pass *p = j->passes; !c->arena->failed && p < j->passes + PASS_COUNT; p++) {
        p->precompiled = gt_precompiled_begin(c, (unsigned)(p - j->passes), head, &p->options);
        if (p->precompiled.option)
            GT_ADD_STRINGS(c->arena, p->options, p->precompiled.option, "--pch-messages=false");
    }
}

/* NVRTC's line table treats every name as a path, and makes a relative one absolute. */
static gt_text *with_label_restored(const gt_compilation *c, gt_text *ptx) {
    const char *label = gt_compilation_source(c, 0)->label;
    char folder[PATH_MAX];
    if (*label != '/' && getcwd(folder, sizeof folder))
        gt_text_replace(ptx, gt_arena_format(c->arena, "\"%s/%s\"", folder[1] ? folder : "", label),
                        gt_arena_format(c->arena, "\"%s\"", label));
    return ptx;
}

static gt_status report_failure(const job *j, const pass *failed, gt_build_result *result) {
    const gt_compilation *c = j->compilation;
    gt_text_add(&result->log, gt_text_string(&failed->log));
    gt_diagnostics_drop_resources(&result->log);
    /* NVRTC returns no PTX when ptxas rejects it, so the source is compiled again without ptxas. */
    if (gt_diagnostics_has(gt_text_string(&result->log), GT_LOG_PTX_LINE)) {
        pass again = {.options = list_options(j, false, false)};
        if (!c->arena->failed)
            compile(j, &again, j->text, again.options.count);
        gt_ptxas_rewrite(c, &result->log, gt_text_string(with_label_restored(c, &again.ptx)));
        gt_text_free(&again.ptx);
        gt_text_free(&again.log);
    }
    gt_text_replace(&result->log, GT_NVRTC_UNIT_NAME, gt_compilation_source(c, 0)->label);
    return GT_FAIL(&result->error, GT_ERROR_COMPILE, "NVRTC failed");
}

/* Leaves the result's artifact as it was unless both passes succeeded. */
static gt_status finish(job *j, int64_t started, gt_build_result *result) {
    const gt_compilation *c = j->compilation;
    pass *optimised = &j->passes[OPTIMISED], *debug = &j->passes[DEBUG];
    if (!optimised->succeeded || !debug->succeeded)
        return report_failure(j, optimised->succeeded ? debug : optimised, result);
    gt_artifact_take(&result->artifact, GT_PART_PTX, with_label_restored(c, &optimised->ptx));
    gt_artifact_take(&result->artifact, GT_PART_IMAGE, &optimised->image);
    gt_artifact_take(&result->artifact, GT_PART_DEBUG_PTX, with_label_restored(c, &debug->ptx));
    gt_artifact_take(&result->artifact, GT_PART_WARNINGS, &debug->log);
    const char *log = gt_text_string(&optimised->log);
    gt_artifact_add(&result->artifact, GT_PART_OPTIMISED_WARNINGS, log, strlen(log));
    if (c->target.is_interpreted)
        gt_artifact_take(&result->artifact, GT_PART_RESOURCES, &optimised->log);
    gt_strings headers = {0};
    GT_ADD_STRINGS(c->arena, headers, PRELUDE, GT_CONSOLE_HEADER, GT_PROBE_HEADER,
                   GT_WRAPPER_HEADER);
    gt_arena_add_strings(c->arena, &headers, &c->snapshot->system_includes);
    gt_dependencies_follow(&result->artifact, &headers, &j->folders, started);
    return GT_OK;
}

static gt_status compile_with_macros(const gt_compilation *c, const char *macros,
                                     gt_build_result *result) {
    job j = {c, .text = gt_arena_format(c->arena, "#include <" PRELUDE ">\n%s%s", macros,
                                        c->units.items[0].text)};
    prepare(&j, c);
    int64_t started = gt_dependencies_now();
    arrange_precompiling(&j, c);
    if (!c->arena->failed)
        run_all_passes(&j);
    for (pass *p = j.passes; p < j.passes + PASS_COUNT; p++)
        if (p->precompiled.option)
            gt_precompiled_end(&p->precompiled, p->has_pch_error || c->arena->failed, &j.leading,
                               &j.folders);
    gt_status status =
        c->arena->failed ? GT_FAIL_MEMORY(&result->error) : finish(&j, started, result);
    for (pass *p = j.passes; p < j.passes + PASS_COUNT; p++) {
        gt_text_free(&p->ptx);
        gt_text_free(&p->image);
        gt_text_free(&p->log);
    }
    return status;
}

/* Whether "name(...)" is followed by a function's body. */
static bool defines(const char *text, const char *name) {
    int depth = 0;
    gt_cpp_token token = gt_cpp_start(text);
    for (gt_cpp_token previous = token; gt_cpp_advance(&token); previous = token) {
        if (*token.start == '(')
            depth += depth || (gt_cpp_size(previous) == strlen(name) &&
                               gt_text_starts_with(previous.start, name));
        if (*token.start != ')' || !depth || --depth)
            continue;
        gt_cpp_token next = gt_cpp_token_at(gt_directives_skip_blank(token.end));
        if (gt_cpp_is(next, " { const noexcept -> "))
            return true;
    }
    return false;
}

typedef enum { NAME_ABSENT, NAME_USED, NAME_DEFINED } name_use;

/* What the user's files do with a function of this name. */
static name_use find_use(const gt_snapshot *snapshot, const char *name) {
    name_use use = NAME_ABSENT;
    GT_EACH_ITEM (const gt_snapshot_file, file, snapshot->files)
        if (use != NAME_DEFINED && strstr(file->original, name))
            use = defines(file->original, name) ? NAME_DEFINED : NAME_USED;
    return use;
}

static const char *with_renaming(gt_arena *arena, const char *macros, const char *name) {
    return gt_arena_format(arena, "%s#define %s(...) gputest_%s(__VA_ARGS__)\n", macros, name,
                           name);
}

/* Some of NVRTC's built-in functions differ from nvcc's, and no overload can replace them. A macro
 * redirects the calls to the prelude, but would also rename the user's own function of that name.
 * It may break a library's code too, so it is used only if nvcc can take over, or if the source
 * fails without it. */
gt_status gt_nvrtc_compile(const gt_compilation *c, gt_build_result *result) {
    static const char *const predicates[] = {"isfinite", "isinf", "isnan", "signbit"};
    bool has_nvcc = c->toolkit->nvcc_path;
    const char *macros = "";
    for (size_t i = 0; has_nvcc && i < sizeof predicates / sizeof *predicates; i++)
        if (find_use(c->snapshot, predicates[i]) == NAME_USED)
            macros = with_renaming(c->arena, macros, predicates[i]);
    gt_status status = compile_with_macros(c, macros, result);
    if (status != GT_ERROR_COMPILE ||
        !gt_diagnostics_has(gt_text_string(&result->log), GT_LOG_AMBIGUOUS_POW) ||
        (has_nvcc && find_use(c->snapshot, "pow") == NAME_DEFINED))
        return status;
    gt_text_free(&result->log);
    return compile_with_macros(c, with_renaming(c->arena, macros, "pow"), result);
}
