/* Chooses among NVRTC, nvcc and the host compiler for a build request, and tries them in turn. */
#include "base/demangle.h"
#include "builder/compiler.h"
#include "builder/host_bodies.h"
#include "builder/unit_cache.h"

#include <string.h>

#define NVCC_ADVICE "Install a CUDA toolkit, or gputest's cu13 extra, and g++."

/* Whether any of the user's files contains any of the strings. */
#define MENTIONS(snapshot, ...) mentions_any((snapshot), (const char *[]){__VA_ARGS__, NULL})

static bool mentions_any(const gt_snapshot *snapshot, const char *const *words) {
    for (; *words; words++)
        for (size_t i = 0; i < snapshot->files.count; i++)
            if (strstr(snapshot->files.items[i].text, *words))
                return true;
    return false;
}

static bool includes_thrust(const gt_snapshot *snapshot) {
    return MENTIONS(snapshot, "<thrust/", "\"thrust/");
}

/* What rules out NVRTC, or NULL. */
static const char *why_only_nvcc(const gt_compilation *c) {
    if (c->links || c->cuda_count > 1)
        return "linking device code";
    if (c->snapshot->options.needs_nvcc)
        return "the option --nvcc";
    return c->snapshot->searches_folders ? "an #include whose name the source works out" : NULL;
}

/* NVRTC would accept such a source but give it a different meaning from the user's own build. Or,
 * for CUB's host code, it would take seconds to reject it. */
static bool prefers_nvcc(const gt_compilation *c) {
    /* See include/std/cuda/std/cstdint. */
    bool may_get_other_integers = c->toolkit->version < 12080 &&
                                  MENTIONS(c->snapshot, "<cuda/", "<cub/", "<cooperative") &&
                                  MENTIONS(c->snapshot, "64_t", "ptr_t", "int_fast");
    const gt_options *options = gt_compilation_options(c, 0);
    return options->prefers_nvcc || may_get_other_integers ||
           MENTIONS(c->snapshot, "__NVCC__", "__GNUC__", "__linux", "__unix", "__x86_64",
                    "__aarch64__", "__LP64__", "_BYTE_ORDER", "_ENDIAN__", "__SIZEOF_", "wchar_t",
                    "cub::Device");
}

/* NVRTC would take most of a second to reject these. */
static bool includes_thrusts_host_code(const gt_snapshot *snapshot) {
    return MENTIONS(snapshot, "thrust/device_", "thrust/host_vector.h", "thrust/universal_",
                    "thrust/execution_policy.h", "thrust/sort.h", "thrust/for_each.h");
}

static bool has_no_cuda(const gt_snapshot *snapshot) {
    GT_EACH_ITEM (const gt_options, command, snapshot->commands)
        if (command->is_command && command->language == GT_LANGUAGE_CUDA)
            return false;
    return !snapshot->options.needs_nvcc && !includes_thrust(snapshot) &&
           !MENTIONS(snapshot, "__global__", "__device__", "__constant__", "__managed__",
                     "__CUDACC__", "<cuda", "<cub/");
}

/* Whether the sources were all given as strings, and so have no file name to tell their language.
 */
static bool are_all_texts(const gt_snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->units.count; i++)
        if (*snapshot->units.items[i].label != '<')
            return false;
    return true;
}

/* A way to build the request. `c` is the plan for its device code. */
typedef gt_status strategy(const gt_compilation *c, gt_build_result *result);

/* If `result` is a failure, tries another way. If that fails too, the first failure is reported. */
static gt_status fall_back_to(strategy *other, const gt_compilation *c, gt_build_result *result) {
    if (result->error.status == GT_OK)
        return GT_OK;
    gt_build_result second = {0};
    return gt_build_result_choose(result, &second, other(c, &second) == GT_OK);
}

static gt_status fail_without_nvcc(const char *reason, gt_build_result *result) {
    return GT_FAIL(&result->error, GT_ERROR_BACKEND,
                   "%s needs nvcc, which was not found. " NVCC_ADVICE, reason);
}

/* A source given as a string may be C++ or C. If it is neither, the errors are reported for C++. */
static gt_status run_host_compiler(const gt_compilation *c, bool is_optional,
                                   gt_build_result *result) {
    gt_status status = gt_attempts_make(c->request, GT_BY_HOST_AS_CPP, is_optional, result);
    if (status != GT_ERROR_COMPILE || *c->request->probe.expression || !are_all_texts(c->snapshot))
        return status;
    gt_build_result as_c = {0};
    status = gt_attempts_make(c->request, GT_BY_HOST_AS_C, is_optional, &as_c);
    return gt_build_result_choose(result, &as_c, status != GT_ERROR_COMPILE);
}

/* What the host compiler rejects may only need nvcc's options and headers, so nvcc is tried next.
 */
static gt_status compile_host_code(const gt_compilation *c, gt_build_result *result) {
    bool has_nvcc = c->toolkit->nvcc_path;
    if (has_no_cuda(c->snapshot)) {
        gt_status status = run_host_compiler(c, false, result);
        bool may_need_nvcc = status == GT_ERROR_COMPILE && has_nvcc && !result->is_link_failure &&
                             !gt_compilation_has_command(c, result->failed_source);
        if (!may_need_nvcc && status != GT_ERROR_UNSUPPORTED)
            return status;
    }
    return has_nvcc ? gt_attempts_make(c->request, GT_BY_NVCC_AND_HOST, false, result)
                    : fail_without_nvcc("host code that uses CUDA", result);
}

/* Builds the host code before anyone has asked for it, where that saves a second build: for a
 * source with no CUDA in it, and for Thrust, which is slow to compile. Callers hide its failure.
 * Host code that uses a package, or the other files of a project, could take far longer. */
static gt_status compile_host_code_early(const gt_compilation *c, gt_build_result *result) {
    bool is_cheap = !c->request->probe.kind && !c->snapshot->commands.count &&
                    !c->snapshot->options.has_packages;
    if (is_cheap && has_no_cuda(c->snapshot))
        return run_host_compiler(c, true, result);
    if (is_cheap && c->toolkit->nvcc_path && c->snapshot->units.count == 1 && !c->links &&
        includes_thrust(c->snapshot))
        return gt_attempts_make(c->request, GT_BY_NVCC_AND_HOST, true, result);
    return GT_FAIL(&result->error, GT_ERROR_UNSUPPORTED, "the host code is built on demand");
}

/* Whether a log's first error is in the name that is being looked up, or in its wrapper. */
static bool is_probe_wrong(const gt_compilation *c, const char *log) {
    return gt_diagnostics_starts_in(log, GT_PROBE_LABEL) ||
           (c->request->probe.kind == GT_PROBE_FUNCTION &&
            gt_diagnostics_starts_in(log, c->toolkit->support_folder));
}

static bool has_left_out_device_code(const gt_text *artifact) {
    for (gt_part part = {0}; gt_artifact_next(artifact, &part);)
        if ((part.kind == GT_PART_PTX || part.kind == GT_PART_DEBUG_PTX) &&
            strstr(part.bytes, GT_LEFT_OUT))
            return true;
    return false;
}

/* Whether a build without the host functions' bodies has settled a probe. A module's builds must
 * all have its variables, even one that only host code mentions, and must count alike. */
static bool probe_without_host_code(const gt_compilation *c, gt_build_result *result) {
    gt_build_request request = *c->request;
    gt_snapshot snapshot = *c->snapshot;
    if (!request.probe.kind || request.probe.has_state || c->links || gt_unit_cache_is_used(c) ||
        !(includes_thrust(c->snapshot) || MENTIONS(c->snapshot, "cub::Device")) ||
        MENTIONS(c->snapshot, "__COUNTER__") || !gt_host_bodies_leave_out(&snapshot, c->arena))
        return false;
    request.snapshot = &snapshot;
    if (gt_attempts_make(&request, GT_BY_NVCC, false, result) == GT_OK)
        return !has_left_out_device_code(&result->artifact);
    gt_diagnostics_start_at_first_error(&result->log);
    return is_probe_wrong(c, gt_text_string(&result->log));
}

static gt_status run_nvcc(const gt_compilation *c, gt_build_result *result) {
    if (probe_without_host_code(c, result))
        return result->error.status;
    return compile_host_code_early(c, result) == GT_OK
               ? GT_OK
               : gt_attempts_make(c->request, GT_BY_NVCC, false, result);
}

static gt_status run_nvrtc(const gt_compilation *c, gt_build_result *result) {
    return gt_attempts_make(c->request, GT_BY_NVRTC, false, result);
}

/* Whether nvcc would reject the probe as NVRTC has. It may not, for a name that NVRTC's reduced
 * <cub/cub.cuh>, in include/std, leaves out. */
static bool is_name_wrong(const gt_compilation *c, const char *log) {
    bool may_be_left_out = gt_diagnostics_starts_in(log, GT_PROBE_LABEL) && c->toolkit->nvcc_path &&
                           MENTIONS(c->snapshot, "<cub/cub.cuh>");
    return is_probe_wrong(c, log) && !may_be_left_out;
}

/* NVRTC is faster, but it rejects all host code. So its errors are reported only if nvcc is missing
 * or cannot run. */
static gt_status run_nvrtc_then_nvcc(const gt_compilation *c, gt_build_result *result) {
    gt_status status = run_nvrtc(c, result);
    if (c->request->probe.kind)
        gt_diagnostics_start_at_first_error(&result->log);
    if (status != GT_ERROR_COMPILE || is_name_wrong(c, gt_text_string(&result->log)))
        return status;
    if (!c->toolkit->nvcc_path) {
        gt_text_add(&result->log,
                    "\nThis is NVRTC's verdict. Host code and most standard headers need nvcc, "
                    "which was not found. " NVCC_ADVICE);
        return fall_back_to(compile_host_code_early, c, result);
    }
    gt_build_result second = {0};
    bool has_run = run_nvcc(c, &second) == GT_OK ||
                   gt_diagnostics_has(gt_text_string(&second.log), GT_LOG_ANY_ERROR);
    if (!has_run) {
        gt_text_format(&result->log, "\nThat is NVRTC's verdict. nvcc could not give its own:\n%s",
                       gt_text_string(&second.log));
        result->error = second.error;
    }
    return gt_build_result_choose(result, &second, has_run);
}

static gt_status compile_device_code(const gt_compilation *c, gt_build_result *result) {
    const gt_probe *probe = &c->request->probe;
    const char *reason = why_only_nvcc(c);
    if (!c->toolkit->nvcc_path) {
        if (!reason)
            return run_nvrtc_then_nvcc(c, result);
        fail_without_nvcc(reason, result);
        return fall_back_to(compile_host_code_early, c, result);
    }
    if (reason || prefers_nvcc(c))
        return run_nvcc(c, result);
    /* A source that tests which compiler it has must see nvcc, unless only NVRTC accepts it. */
    if ((!probe->kind && includes_thrusts_host_code(c->snapshot)) ||
        ((!probe->kind || probe->by_nvcc) &&
         (c->snapshot->seeks_system_header || gt_predefined_are_tested(c)))) {
        run_nvcc(c, result);
        return fall_back_to(run_nvrtc, c, result);
    }
    return probe->by_nvcc ? run_nvcc(c, result) : run_nvrtc_then_nvcc(c, result);
}

/* If C and C++ sources fail to build as host code, they are tried as device code. They may be CUDA
 * after all; or they may only lack a library, and their types are of use without it. */
static gt_status compile_plain_sources(const gt_compilation *c, gt_build_result *result) {
    gt_status status = compile_host_code(c, result);
    return c->cuda_count ? fall_back_to(compile_device_code, c, result) : status;
}

gt_status gt_compile_request(const gt_build_request *request, gt_build_result *result) {
    if (request->snapshot->is_ptx)
        return gt_ready_ptx_build(request, result);
    gt_arena arena = {0};
    gt_compilation c = gt_attempts_plan_device_code(request, &arena);
    gt_probe_kind probe = request->probe.kind;
    strategy *compile = probe == GT_PROBE_HOST       ? compile_host_code
                        : probe || c.has_cuda_source ? compile_device_code
                                                     : compile_plain_sources;
    gt_status status = arena.failed ? GT_FAIL_MEMORY(&result->error) : compile(&c, result);
    gt_arena_free(&arena);
    /* A probe's log starts with the source's warnings, which are not why it failed. */
    if (probe)
        gt_diagnostics_start_at_first_error(&result->log);
    if (status == GT_ERROR_COMPILE) {
        gt_diagnostics_list_undefined(gt_text_string(&result->log), &result->undefined);
        gt_diagnostics_explain_undefined(&result->log);
        gt_demangle_all(&result->log);
    }
    return status == GT_OK && result->artifact.failed ? GT_FAIL_MEMORY(&result->error) : status;
}
