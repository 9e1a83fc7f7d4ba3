#include "builder/attempts.h"

#include "builder/ptxas.h"
#include "compile/artifact.h"

#include <string.h>

typedef struct {
    const gt_build_request *request;
    gt_compilers compilers;
    gt_arena *arena;
    gt_language *languages; /* of each of the program's units */
    bool links, has_lines, is_optional;
    size_t failed_unit; /* as in gt_host_build */
} attempt;

static bool has_host(const attempt *a) {
    return a->compilers != GT_BY_NVRTC && a->compilers != GT_BY_NVCC;
}

/* For a program with no source in CUDA, which has failed as it is. */
static bool may_hide_device_code(const gt_snapshot *snapshot, size_t source) {
    bool is_any = false;
    for (size_t i = 0; i < snapshot->units.count; i++) {
        if (snapshot->units.items[i].language.own == GT_LANGUAGE_CUDA)
            return false;
        is_any |= snapshot->units.items[i].language.may_be_cuda;
    }
    gt_language_choice language = snapshot->units.items[source].language;
    return is_any ? language.may_be_cuda : language.own == GT_LANGUAGE_CPP;
}

/* Only CUDA's compilers answer a question about device code. */
static gt_language first_language(const attempt *a, size_t source) {
    const gt_build_request *request = a->request;
    gt_language own = request->snapshot->units.items[source].language.own;
    if (own == GT_LANGUAGE_CUDA && a->compilers >= GT_BY_HOST_AS_CPP)
        return a->compilers == GT_BY_HOST_AS_C ? GT_LANGUAGE_C : GT_LANGUAGE_CPP;
    bool is_asked = (request->probe.kind && request->probe.unit == source) ||
                    may_hide_device_code(request->snapshot, source);
    return is_asked && !has_host(a) ? GT_LANGUAGE_CUDA : own;
}

static attempt start(const gt_build_request *request, gt_compilers compilers, gt_arena *arena) {
    size_t count = request->snapshot->units.count;
    attempt a = {request,
                 compilers,
                 arena,
                 gt_arena_allocate(arena, count * sizeof *a.languages),
                 request->snapshot->options.relocatable || request->probe.is_linked,
                 .has_lines = request->target.is_interpreted};
    for (size_t i = 0; a.languages && i < count; i++)
        a.languages[i] = first_language(&a, i);
    return a;
}

/* Linked device code has one console. In a library on a GPU it prints through the driver instead:
 * see rename_vprintf in nvcc.c. */
static const char *write_unit(const attempt *a, size_t source, size_t position) {
    const gt_build_request *r = a->request;
    bool has_console = !a->links || (position == 0 && (!has_host(a) || r->target.is_interpreted));
    return has_host(a)
               ? gt_probes_host_unit(r->snapshot, &r->probe, source, a->languages[source],
                                     has_console, a->arena)
               : gt_probes_device_unit(r->snapshot, &r->probe, source, has_console, a->arena);
}

static gt_compilation plan(const attempt *a) {
    const gt_build_request *r = a->request;
    gt_compilation c = {r->toolkit, r->snapshot, r->target, .links = a->links,
                        .has_lines = a->has_lines};
    for (int rank = 0; a->languages && rank <= has_host(a); rank++) {
        for (size_t i = 0; i < r->snapshot->units.count; i++) {
            bool is_cuda = a->languages[i] == GT_LANGUAGE_CUDA;
            if (rank == is_cuda)
                continue;
            c.first = i == r->probe.unit ? c.units.count : c.first;
            c.cuda_count += is_cuda;
            gt_unit unit = {i, a->languages[i], write_unit(a, i, c.units.count)};
            (void)GT_LIST_ADD(a->arena, c.units, unit);
        }
    }
    return c;
}

gt_compilation gt_attempts_plan_device_code(const gt_build_request *request, gt_arena *arena) {
    attempt a = start(request, GT_BY_NVCC, arena);
    return plan(&a);
}

static gt_status run(attempt *a, const gt_compilation *c, gt_text *artifact, gt_text *log,
                     gt_error *error) {
    const gt_probe *probe = &a->request->probe;
    if (has_host(a)) {
        gt_host_build host_build = {probe, &a->request->cache, a->compilers == GT_BY_NVCC_AND_HOST,
                                    .is_optional = a->is_optional};
        gt_status status = gt_host_compile(c, &host_build, artifact, log, error);
        a->failed_unit = host_build.failed_unit;
        return status;
    }
    if (probe->kind == GT_PROBE_FUNCTION)
        gt_artifact_add_callable(artifact, (gt_callable_header){.unit = (uint32_t)c->first},
                                 probe->name);
    return a->compilers == GT_BY_NVRTC ? gt_nvrtc_compile(c, artifact, log, error)
                                       : gt_nvcc_compile(c, artifact, log, error);
}

/* It is made again with a line table if ptxas objects, to find the user's line. */
static gt_status make(attempt *a, gt_text *artifact, gt_text *log, gt_error *error) {
    gt_compilation c = plan(a);
    a->failed_unit = SIZE_MAX;
    gt_status status = a->arena->failed ? GT_FAIL_MEMORY(error) : run(a, &c, artifact, log, error);
    for (size_t i = 0; status == GT_OK && i < c.units.count; i++) {
        const char *label = gt_compilation_source(&c, i)->label;
        gt_artifact_add(artifact, GT_PART_LABEL, label, strlen(label));
    }
    if (status != GT_OK)
        gt_text_free(artifact);
    if (status != GT_ERROR_COMPILE || a->has_lines || !gt_ptxas_names_line(gt_text_string(log)))
        return status;
    attempt with_lines = *a;
    with_lines.has_lines = true;
    gt_text_free(log);
    return make(&with_lines, artifact, log, error);
}

/* nvcc knows names such as float3 with no #include, and a macro may hide device code. The build
 * that kernels come from is left to the device's compilers. */
static bool switch_to_cuda(attempt *a) {
    if (a->compilers != GT_BY_NVCC_AND_HOST || a->failed_unit == SIZE_MAX ||
        (!a->request->probe.kind && !a->is_optional))
        return false;
    gt_language *language = &a->languages[a->failed_unit];
    bool may_help = *language == GT_LANGUAGE_CPP ||
                    (*language == GT_LANGUAGE_C &&
                     a->request->snapshot->units.items[a->failed_unit].language.may_be_cuda);
    *language = may_help ? GT_LANGUAGE_CUDA : *language;
    return may_help;
}

static bool link_device_code(attempt *a, const char *log) {
    bool may_help =
        (a->compilers == GT_BY_NVCC || a->compilers == GT_BY_NVCC_AND_HOST) &&
        a->request->snapshot->units.count > 1 && !a->links && !gt_diagnostics_starts_at_name(log) &&
        (a->failed_unit == SIZE_MAX || a->languages[a->failed_unit] == GT_LANGUAGE_CUDA);
    a->links |= may_help;
    return may_help;
}

/* If a change does not get past a failure, the log is the one that the user's own build gives. Only
 * the linking of device code tells more by failing: it names what no file defines. */
static gt_status make_with_retries(attempt *a, gt_text *artifact, gt_text *log, gt_error *error) {
    gt_status status = make(a, artifact, log, error);
    while (status == GT_ERROR_COMPILE) {
        size_t failed_unit = a->failed_unit;
        bool is_switched = switch_to_cuda(a);
        if (!is_switched && !link_device_code(a, gt_text_string(log)))
            break;
        gt_text earlier = *log;
        *log = (gt_text){0};
        status = make(a, artifact, log, error);
        bool is_no_better =
            status == GT_ERROR_COMPILE &&
            (is_switched ? a->failed_unit == failed_unit
                         : gt_text_starts_with(gt_text_string(&earlier), GT_LINK_FAILURE));
        gt_text_free(is_no_better ? log : &earlier);
        if (is_no_better) {
            *log = earlier;
            break;
        }
    }
    return status;
}

/* A function's address is of no use in device code that was compiled apart. So such code is linked,
 * if it can be, in case one file calls through a pointer that another made. */
static void link_for_indirect_calls(attempt *a, gt_text *artifact) {
    size_t units = 0;
    bool calls_indirectly = false;
    for (gt_part part = {0}; gt_artifact_next(artifact, &part);) {
        units += part.kind == GT_PART_PTX;
        calls_indirectly |= part.kind == GT_PART_PTX && strstr(part.bytes, ".callprototype");
    }
    if (units < 2 || !calls_indirectly || a->request->probe.kind || !link_device_code(a, ""))
        return;
    gt_text linked = {0}, unused = {0};
    if (make(a, &linked, &unused, &(gt_error){0}) == GT_OK) {
        gt_text_free(artifact);
        *artifact = linked;
    }
    gt_text_free(&unused);
}

gt_status gt_attempts_make(const gt_build_request *request, gt_compilers compilers,
                           bool is_optional, gt_text *artifact, gt_text *log, gt_error *error) {
    gt_arena arena = {0};
    attempt a = start(request, compilers, &arena);
    a.is_optional = is_optional;
    gt_status status = make_with_retries(&a, artifact, log, error);
    link_for_indirect_calls(&a, artifact);
    gt_arena_free(&arena);
    return status;
}
