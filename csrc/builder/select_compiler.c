#include "builder/select_compiler.h"

#include "base/demangle.h"
#include "builder/attempts.h"
#include "builder/predefined.h"
#include "compile/diagnostics.h"

#include <string.h>

/* `words` ends in NULL. */
static bool mentions_any(const gt_snapshot *snapshot, const char *const *words) {
    for (; *words; words++)
        for (size_t i = 0; i < snapshot->files.count; i++)
            if (strstr(snapshot->files.items[i].text, *words))
                return true;
    return false;
}

static const char *why_only_nvcc(const gt_compilation *c) {
    const gt_snapshot *snapshot = c->snapshot;
    if (c->links || c->cuda_count > 1)
        return "linking device code";
    if (snapshot->options.needs_nvcc)
        return "the option --nvcc";
    return snapshot->searches_folders ? "an #include whose name the source works out" : NULL;
}

/* NVRTC would take such a source, and give it another meaning than the user's own build does; or,
 * with CUB's host code, take seconds to reject it. */
static bool prefers_nvcc(const gt_snapshot *snapshot, const gt_toolkit *toolkit) {
    static const char *const host_names[] = {
        "__NVCC__", "__GNUC__",    "__linux",   "__unix",    "__x86_64",    "__aarch64__",
        "__LP64__", "_BYTE_ORDER", "_ENDIAN__", "__SIZEOF_", "cub::Device", NULL};
    /* See include/std/cuda/std/cstdint. */
    bool may_get_other_integers =
        toolkit->version < 12080 &&
        mentions_any(snapshot, (const char *[]){"<cuda/", "<cub/", "<cooperative", NULL}) &&
        mentions_any(snapshot, (const char *[]){"64_t", "ptr_t", "int_fast", NULL});
    return snapshot->options.prefers_nvcc || may_get_other_integers ||
           mentions_any(snapshot, host_names);
}

#define NVCC_ADVICE "Install a CUDA toolkit, or gputest's cu13 extra, and g++."

static bool has_no_cuda(const gt_snapshot *snapshot) {
    static const char *const cuda_names[] = {"__global__",  "__device__", "__constant__",
                                             "__managed__", "__CUDACC__", "<cuda",
                                             "<thrust/",    "<cub/",      NULL};
    return !snapshot->options.needs_nvcc && !mentions_any(snapshot, cuda_names);
}

static size_t count_sources(const gt_snapshot *snapshot, gt_language language) {
    size_t count = 0;
    for (size_t i = 0; i < snapshot->units.count; i++)
        count += snapshot->units.items[i].language.own == language;
    return count;
}

static bool are_all_texts(const gt_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->units.count; i++)
        if (*snapshot->units.items[i].label != '<')
            return false;
    return true;
}

typedef struct {
    const gt_build_request *request;
    gt_compilation device_code;
    gt_text *artifact;
    gt_error *error;
} selection;

static gt_status attempt(selection *r, gt_compilers compilers, bool is_optional, gt_text *log) {
    return gt_attempts_make(r->request, compilers, is_optional, r->artifact, log, r->error);
}

/* A text may be C or C++. If it is neither, the log is of C++. */
static gt_status try_host_compiler(selection *r, bool is_optional, gt_text *log) {
    gt_status status = attempt(r, GT_BY_HOST_AS_CPP, is_optional, log);
    if (status != GT_ERROR_COMPILE || *r->request->probe.expression ||
        !are_all_texts(r->request->snapshot))
        return status;
    gt_text unused = {0};
    status = attempt(r, GT_BY_HOST_AS_C, is_optional, &unused);
    gt_text_free(&unused);
    return status;
}

static gt_status fail_without_nvcc(const char *reason, gt_error *error) {
    return GT_FAIL(error, GT_ERROR_BACKEND, "%s needs nvcc, which was not found. " NVCC_ADVICE,
                   reason);
}

/* nvcc has options and headers of its own, so it has the last word here too. */
static gt_status compile_host_code(selection *r, gt_text *log) {
    bool has_nvcc = r->request->toolkit->nvcc_path;
    if (has_no_cuda(r->request->snapshot)) {
        gt_status status = try_host_compiler(r, false, log);
        bool may_need_nvcc = status == GT_ERROR_COMPILE && has_nvcc &&
                             !gt_text_starts_with(gt_text_string(log), GT_LINK_FAILURE);
        if (!may_need_nvcc && status != GT_ERROR_UNSUPPORTED)
            return status;
        gt_text_free(log);
    }
    return has_nvcc ? attempt(r, GT_BY_NVCC_AND_HOST, false, log)
                    : fail_without_nvcc("host code that uses CUDA", r->error);
}

/* Thrust takes so long that its one build had better serve host calls too; and a source with no
 * CUDA in it needs no other. If that fails, the device code may still be of use. */
static bool builds_with_host_code(selection *r) {
    const gt_snapshot *snapshot = r->request->snapshot;
    if (r->request->probe.kind)
        return false;
    gt_text unused = {0};
    bool is_built = has_no_cuda(snapshot)
                        ? try_host_compiler(r, true, &unused) == GT_OK
                        : r->request->toolkit->nvcc_path && snapshot->units.count == 1 &&
                              !r->device_code.links &&
                              mentions_any(snapshot, (const char *[]){"<thrust/", NULL}) &&
                              attempt(r, GT_BY_NVCC_AND_HOST, true, &unused) == GT_OK;
    gt_text_free(&unused);
    return is_built;
}

static gt_status run_nvcc(selection *r, gt_text *log) {
    return builds_with_host_code(r) ? GT_OK : attempt(r, GT_BY_NVCC, false, log);
}

/* A source that asks which compiler it has gets nvcc's answer, unless it is for NVRTC alone. */
static gt_status run_nvcc_before_nvrtc(selection *r, gt_text *log) {
    gt_status status = run_nvcc(r, log);
    gt_error first_error = *r->error;
    gt_text unused = {0};
    bool is_built = status == GT_OK || attempt(r, GT_BY_NVRTC, false, &unused) == GT_OK;
    gt_text_free(&unused);
    return is_built ? GT_OK : (*r->error = first_error).status;
}

/* NVRTC goes first, for speed. What it rejects may only be host code, so nvcc has the last word. */
static gt_status compile_device_code(selection *r, gt_text *log) {
    const gt_probe *probe = &r->request->probe;
    const gt_snapshot *snapshot = r->request->snapshot;
    const char *reason = why_only_nvcc(&r->device_code);
    bool has_nvcc = r->request->toolkit->nvcc_path;
    if (reason && !has_nvcc)
        return builds_with_host_code(r) ? GT_OK : fail_without_nvcc(reason, r->error);
    if (reason || (has_nvcc && prefers_nvcc(snapshot, r->request->toolkit)))
        return run_nvcc(r, log);
    if (has_nvcc && (!probe->kind || probe->by_nvcc) &&
        (snapshot->seeks_system_header || gt_predefined_are_tested(&r->device_code, r->request)))
        return run_nvcc_before_nvrtc(r, log);
    if (has_nvcc && probe->by_nvcc)
        return run_nvcc(r, log);
    gt_status status = attempt(r, GT_BY_NVRTC, false, log);
    if (probe->kind)
        gt_diagnostics_start_at_first_error(log);
    /* A name that is unknown may be one that the stand-in for this header leaves out. */
    bool knows_all = !has_nvcc || !mentions_any(snapshot, (const char *[]){"<cub/cub.cuh>", NULL});
    if (status != GT_ERROR_COMPILE ||
        (knows_all && gt_diagnostics_starts_at_name(gt_text_string(log))) ||
        (probe->kind == GT_PROBE_FUNCTION &&
         gt_diagnostics_starts_in_folder(gt_text_string(log), r->request->toolkit->support_folder)))
        return status;
    if (!has_nvcc) {
        gt_text_add(log,
                    "\nThis is NVRTC's verdict. Host code and most standard headers need nvcc, "
                    "which was not found. " NVCC_ADVICE);
        gt_error first_error = *r->error;
        return builds_with_host_code(r) ? GT_OK : (*r->error = first_error).status;
    }
    gt_text second = {0};
    status = run_nvcc(r, &second);
    if (status != GT_OK && !gt_diagnostics_has(gt_text_string(&second), GT_LOG_ANY_ERROR))
        gt_text_add(log, "\nThat is NVRTC's verdict. nvcc could not give its own:\n");
    else
        gt_text_free(log);
    gt_text_add(log, gt_text_string(&second));
    gt_text_free(&second);
    return status;
}

/* A program of C and C++ alone. If it fails so, it may be CUDA after all. And a library that C++
 * lacks matters only once a function is called, since its types may be of use without it. */
static gt_status compile_without_device_code(selection *r, gt_text *log) {
    gt_status status = compile_host_code(r, log);
    if (status == GT_OK || r->device_code.cuda_count == 0)
        return status;
    gt_error first_error = *r->error;
    gt_text unused = {0};
    status = compile_device_code(r, &unused);
    gt_text_free(&unused);
    return status == GT_OK ? GT_OK : (*r->error = first_error).status;
}

gt_status gt_compile_request(const gt_build_request *request, gt_text *artifact, gt_text *log,
                             gt_error *error) {
    const gt_probe *probe = &request->probe;
    gt_arena arena = {0};
    selection r = {request, gt_attempts_plan_device_code(request, &arena), artifact, error};
    gt_status status;
    if (arena.failed)
        status = GT_FAIL_MEMORY(error);
    else if (probe->kind == GT_PROBE_HOST)
        status = compile_host_code(&r, log);
    else if (!probe->kind && count_sources(request->snapshot, GT_LANGUAGE_CUDA) == 0)
        status = compile_without_device_code(&r, log);
    else
        status = compile_device_code(&r, log);
    gt_arena_free(&arena);
    if (probe->kind)
        gt_diagnostics_start_at_first_error(log);
    if (status == GT_ERROR_COMPILE) {
        gt_diagnostics_explain_undefined(log);
        gt_demangle_all(log);
    }
    return status == GT_OK && artifact->failed ? GT_FAIL_MEMORY(error) : status;
}
