#include "builder/routes.h"

#include "builder/compiler.h"
#include "compile/artifact.h"
#include "compile/diagnostics.h"

#include <fnmatch.h>
#include <string.h>

/* `words` ends in NULL. */
static bool mentions_any(const gt_program *program, const char *const *words) {
    for (; *words; words++)
        for (size_t i = 0; i < program->files.count; i++)
            if (strstr(program->files.items[i].text, *words))
                return true;
    return false;
}

static const char *why_only_nvcc(const gt_program *program) {
    if (gt_program_links(program))
        return "linking device code";
    if (program->options.needs_nvcc)
        return "the option --nvcc";
    return program->searches_folders ? "an #include whose name the source works out" : NULL;
}

/* NVRTC would take such a source, and give it another meaning than the user's own build does; or,
 * with CUB's host code, take seconds to reject it. */
static bool prefers_nvcc(const gt_program *program) {
    static const char *const host_names[] = {"__NVCC__",  "__GNUC__",    "__linux",  "__unix",
                                             "__x86_64",  "__aarch64__", "__LP64__", "_BYTE_ORDER",
                                             "_ENDIAN__", "__SIZEOF_",   "int_fast", "cub::Device",
                                             NULL};
    return program->options.prefers_nvcc || mentions_any(program, host_names);
}

/* The source's warnings come first in a probe's log, and were not the trouble. */
static void start_at_first_error(gt_text *log) {
    const char *text = gt_text_string(log), *start = strstr(text, "): error");
    while (start && start > text && start[-1] != '\n')
        start--;
    if (start) {
        log->size -= (size_t)(start - text);
        memmove(log->data, start, log->size + 1);
    }
}

#define NVCC_ADVICE "Install a CUDA toolkit, or gputest's cu13 extra, and g++."

static bool is_plain(const gt_program *program) {
    static const char *const cuda_names[] = {"__global__",  "__device__", "__constant__",
                                             "__managed__", "__CUDACC__", "<cuda",
                                             "<thrust/",    "<cub/",      NULL};
    return !program->options.needs_nvcc && !mentions_any(program, cuda_names);
}

static bool are_all_named(const gt_program *program, const char *pattern) {
    for (size_t i = 0; i < program->units.count; i++)
        if (fnmatch(pattern, program->units.items[i].label, 0) != 0)
            return false;
    return true;
}

typedef struct {
    const gt_recipe *recipe;
    gt_compilation compilation;
    gt_text *artifact;
    gt_error *error;
} route;

/* After a failure, the artifact is empty again. */
static gt_status try_host(route *r, gt_language language, bool is_optional, gt_text *log) {
    gt_hosting hosting = {language, &r->recipe->probe, &r->recipe->cache, is_optional};
    gt_status status = gt_host_compile(&r->compilation, &hosting, r->artifact, log, r->error);
    if (status != GT_OK)
        gt_text_free(r->artifact);
    return status;
}

/* A text may be C or C++. If it is neither, the log is of C++. */
static gt_status try_plain(route *r, bool is_optional, gt_text *log) {
    const gt_program *program = r->recipe->program;
    bool may_be_c = !*r->recipe->probe.expression;
    if (may_be_c && are_all_named(program, "*.c"))
        return try_host(r, GT_LANGUAGE_C, is_optional, log);
    gt_status status = try_host(r, GT_LANGUAGE_CPP, is_optional, log);
    if (status != GT_ERROR_COMPILE || !may_be_c || !are_all_named(program, "<*"))
        return status;
    gt_text unused = {0};
    status = try_host(r, GT_LANGUAGE_C, is_optional, &unused);
    gt_text_free(&unused);
    return status;
}

static gt_status lack_nvcc(const char *reason, gt_error *error) {
    return GT_FAIL(error, GT_ERROR_BACKEND, "%s needs nvcc, which was not found. " NVCC_ADVICE,
                   reason);
}

/* nvcc knows names such as float3 with no #include, so it has the last word here too. */
static gt_status compile_host_code(route *r, gt_text *log) {
    const gt_program *program = r->recipe->program;
    bool has_nvcc = r->recipe->toolkit->nvcc_path;
    if (is_plain(program)) {
        gt_status status = try_plain(r, false, log);
        bool may_need_nvcc = status == GT_ERROR_COMPILE && has_nvcc &&
                             !are_all_named(program, "*.c") &&
                             !gt_text_starts_with(gt_text_string(log), GT_LINK_FAILURE);
        if (!may_need_nvcc && status != GT_ERROR_UNSUPPORTED)
            return status;
        gt_text_free(log);
    }
    return has_nvcc ? try_host(r, GT_LANGUAGE_CUDA, false, log)
                    : lack_nvcc("host code that uses CUDA", r->error);
}

/* Thrust takes so long that its one build had better serve host calls too; and a source with no
 * CUDA in it needs no other. If that fails, the device code may still be of use. */
static bool builds_with_host_code(route *r) {
    const gt_program *program = r->recipe->program;
    if (r->recipe->probe.kind)
        return false;
    gt_text unused = {0};
    bool is_built = is_plain(program)
                        ? try_plain(r, true, &unused) == GT_OK
                        : r->recipe->toolkit->nvcc_path && !gt_program_links(program) &&
                              mentions_any(program, (const char *[]){"<thrust/", NULL}) &&
                              try_host(r, GT_LANGUAGE_CUDA, true, &unused) == GT_OK;
    gt_text_free(&unused);
    return is_built;
}

static gt_status run_nvcc(route *r, gt_text *log) {
    return builds_with_host_code(r) ? GT_OK
                                    : gt_nvcc_compile(&r->compilation, r->artifact, log, r->error);
}

/* Whether nvcc's log is about the source, and not about nvcc's own trouble. */
static bool is_verdict(const char *log) {
    return strcasestr(log, "error") || strstr(log, "ptxas fatal");
}

/* NVRTC goes first, for speed. What it rejects may only be host code, so nvcc has the last word. */
static gt_status compile_device_code(route *r, gt_text *log) {
    const gt_probe *probe = &r->recipe->probe;
    const gt_program *program = r->recipe->program;
    const char *reason = why_only_nvcc(program);
    bool has_nvcc = r->recipe->toolkit->nvcc_path;
    if (reason && !has_nvcc)
        return builds_with_host_code(r) ? GT_OK : lack_nvcc(reason, r->error);
    if (reason || (has_nvcc && (probe->by_nvcc || prefers_nvcc(program))))
        return run_nvcc(r, log);
    gt_status status = gt_nvrtc_compile(&r->compilation, r->artifact, log, r->error);
    if (probe->kind)
        start_at_first_error(log);
    /* A name that is unknown may be one that the stand-in for this header leaves out. */
    bool knows_all = !has_nvcc || !mentions_any(program, (const char *[]){"<cub/cub.cuh>", NULL});
    if (status != GT_ERROR_COMPILE ||
        (knows_all && gt_text_starts_with(gt_text_string(log), GT_PROBE_LABEL)) ||
        (probe->kind == GT_PROBE_FUNCTION &&
         gt_text_starts_with(gt_text_string(log), r->recipe->toolkit->support_folder)))
        return status;
    gt_text_free(r->artifact);
    if (!has_nvcc) {
        gt_text_add(log,
                    "\nThis is NVRTC's verdict. Host code and most standard headers need nvcc, "
                    "which was not found. " NVCC_ADVICE);
        gt_error verdict = *r->error;
        return builds_with_host_code(r) ? GT_OK : (*r->error = verdict).status;
    }
    gt_text second = {0};
    status = run_nvcc(r, &second);
    if (status != GT_OK && !is_verdict(gt_text_string(&second)))
        gt_text_add(log, "\nThat is NVRTC's verdict. nvcc could not give its own:\n");
    else
        gt_text_free(log);
    gt_text_add(log, gt_text_string(&second));
    gt_text_free(&second);
    return status;
}

gt_status gt_routes_compile(const gt_recipe *recipe, gt_text *artifact, gt_text *log,
                            gt_error *error) {
    const gt_probe *probe = &recipe->probe;
    const gt_program *program = recipe->program;
    route r = {
        recipe, {recipe->toolkit, program, recipe->target, {0}, probe->unit}, artifact, error};
    bool is_host = probe->kind == GT_PROBE_HOST ||
                   (!probe->kind && are_all_named(program, "*.c") && is_plain(program));
    gt_arena arena = {0};
    for (size_t i = 0; !is_host && i < program->units.count; i++)
        (void)GT_LIST_ADD(&arena, r.compilation.units,
                          gt_probes_device_unit(program, probe, i, &arena));
    gt_status status = arena.failed ? GT_FAIL_MEMORY(error)
                       : is_host    ? compile_host_code(&r, log)
                                    : compile_device_code(&r, log);
    if (status == GT_OK && probe->kind == GT_PROBE_FUNCTION)
        gt_artifact_add(artifact, GT_PART_CALLABLE, probe->name, strlen(probe->name));
    gt_arena_free(&arena);
    if (probe->kind)
        start_at_first_error(log);
    if (status == GT_ERROR_COMPILE)
        gt_diagnostics_explain_undefined(log);
    return status == GT_OK && artifact->failed ? GT_FAIL_MEMORY(error) : status;
}
