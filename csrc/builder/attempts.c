#include "builder/attempts.h"

#include "builder/build_dir.h"
#include "builder/probes.h"

#include <string.h>

typedef struct {
    gt_compilation settings; /* it has no units: see plan */
    gt_language *languages;  /* of each of the snapshot's units */
    gt_arena *arena;
} attempt;

/* Whether a source should be tried as CUDA, when none is CUDA by its name or its text. */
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

/* A source with a probe of device code must be compiled as CUDA, whatever its own language. */
static gt_language first_language(const gt_compilation *c, size_t source) {
    gt_language own = c->snapshot->units.items[source].language.own;
    if (own == GT_LANGUAGE_CUDA && c->compilers >= GT_BY_HOST_AS_CPP)
        return c->compilers == GT_BY_HOST_AS_C ? GT_LANGUAGE_C : GT_LANGUAGE_CPP;
    bool is_asked = (c->request->probe.kind && c->request->probe.unit == source) ||
                    may_hide_device_code(c->snapshot, source);
    return is_asked && !gt_compilation_has_host(c) ? GT_LANGUAGE_CUDA : own;
}

static attempt start(const gt_build_request *r, gt_compilers compilers, gt_arena *arena) {
    gt_compilation c = {r, r->toolkit, r->snapshot, r->target, .compilers = compilers};
    c.links = r->snapshot->options.relocatable || r->probe.is_linked;
    c.has_lines = r->target.is_interpreted;
    gt_language *languages = gt_arena_allocate(arena, r->snapshot->units.count * sizeof *languages);
    for (size_t i = 0; languages && i < r->snapshot->units.count; i++)
        languages[i] = first_language(&c, i);
    return (attempt){c, languages, arena};
}

static void add_units(const attempt *a, gt_compilation *c, bool in_cuda) {
    for (size_t i = 0; a->languages && i < c->snapshot->units.count; i++) {
        if ((a->languages[i] == GT_LANGUAGE_CUDA) != in_cuda)
            continue;
        c->first = i == c->request->probe.unit ? c->units.count : c->first;
        gt_unit unit = {i, a->languages[i], gt_probes_unit_text(c, i, a->languages[i], a->arena)};
        (void)GT_LIST_ADD(a->arena, c->units, unit);
    }
}

static gt_compilation plan(const attempt *a) {
    gt_compilation c = a->settings;
    add_units(a, &c, true);
    c.cuda_count = c.units.count;
    if (gt_compilation_has_host(&c))
        add_units(a, &c, false);
    return c;
}

gt_compilation gt_attempts_plan_device_code(const gt_build_request *request, gt_arena *arena) {
    attempt a = start(request, GT_BY_NVCC, arena);
    return plan(&a);
}

static gt_status run(const gt_compilation *c, gt_build_result *result) {
    if (c->request->probe.kind == GT_PROBE_FUNCTION)
        gt_artifact_add_callable(&result->artifact,
                                 (gt_callable_header){.unit = (uint32_t)c->first},
                                 c->request->probe.name);
    if (c->compilers == GT_BY_NVRTC)
        return gt_nvrtc_compile(c, result);
    gt_build_dir dir;
    gt_status status = gt_build_dir_open(&dir, c, result);
    if (status == GT_OK)
        status = gt_compilation_has_host(c) ? gt_host_library_build(&dir) : gt_nvcc_build(&dir);
    gt_build_dir_close(&dir);
    return status;
}

/* If ptxas rejects a line of PTX, the build is repeated with a line table to find the user's. */
static gt_status make(attempt a, gt_build_result *result) {
    gt_build_result_clear(result);
    gt_compilation c = plan(&a);
    gt_status status = a.arena->failed ? GT_FAIL_MEMORY(&result->error) : run(&c, result);
    for (size_t i = 0; status == GT_OK && i < c.units.count; i++) {
        const char *label = gt_compilation_source(&c, i)->label;
        gt_artifact_add(&result->artifact, GT_PART_LABEL, label, strlen(label));
    }
    if (status != GT_OK)
        gt_text_free(&result->artifact);
    if (status != GT_ERROR_COMPILE || c.has_lines ||
        !gt_diagnostics_has(gt_text_string(&result->log), GT_LOG_PTX_LINE))
        return result->error.status = status;
    a.settings.has_lines = true;
    return make(a, result);
}

/* A C or C++ file may compile only as CUDA: nvcc knows names such as float3 with no #include, and a
 * macro may hide device code. A request with no probe gets this retry from select_compiler.c. */
static bool switch_to_cuda(attempt *a, size_t source) {
    const gt_compilation *c = &a->settings;
    if (c->compilers != GT_BY_NVCC_AND_HOST || source == SIZE_MAX ||
        (!c->request->probe.kind && !c->is_optional))
        return false;
    gt_language *language = &a->languages[source];
    bool may_help =
        *language == GT_LANGUAGE_CPP ||
        (*language == GT_LANGUAGE_C && c->snapshot->units.items[source].language.may_be_cuda);
    *language = may_help ? GT_LANGUAGE_CUDA : *language;
    return may_help;
}

static bool can_switch_to_linking(const gt_compilation *c) {
    return (c->compilers == GT_BY_NVCC || c->compilers == GT_BY_NVCC_AND_HOST) &&
           c->snapshot->units.count > 1 && !c->links;
}

static bool switch_to_linking(attempt *a, const gt_build_result *failure) {
    bool may_help = can_switch_to_linking(&a->settings) &&
                    !gt_diagnostics_starts_in(gt_text_string(&failure->log), GT_PROBE_LABEL) &&
                    (failure->failed_source == SIZE_MAX ||
                     a->languages[failure->failed_source] == GT_LANGUAGE_CUDA);
    a->settings.links |= may_help;
    return may_help;
}

/* If a retry gets no further, the earlier log is kept, since the user's own build gives that one.
 * But a failure to link device code does tell more: it names the symbol that no file defines. */
static void retry(attempt *a, gt_build_result *result) {
    for (bool is_stuck = false; !is_stuck && result->error.status == GT_ERROR_COMPILE;) {
        bool is_now_cuda = switch_to_cuda(a, result->failed_source);
        if (!is_now_cuda && !switch_to_linking(a, result))
            return;
        gt_build_result next = {0};
        is_stuck =
            make(*a, &next) == GT_ERROR_COMPILE &&
            (is_now_cuda ? next.failed_source == result->failed_source : result->is_link_failure);
        gt_build_result_choose(result, &next, !is_stuck);
    }
}

/* A function pointer is valid only within device code that was linked together. So if there are
 * indirect calls, the units are linked where possible, in case a pointer passes between them. */
static void link_for_indirect_calls(attempt *a, gt_build_result *result) {
    size_t units = 0;
    bool calls_indirectly = false;
    for (gt_part part = {0}; gt_artifact_next(&result->artifact, &part);) {
        units += part.kind == GT_PART_PTX;
        calls_indirectly |= part.kind == GT_PART_PTX && strstr(part.bytes, ".callprototype");
    }
    if (units < 2 || !calls_indirectly || a->settings.request->probe.kind ||
        !can_switch_to_linking(&a->settings))
        return;
    a->settings.links = true;
    gt_build_result linked = {0};
    gt_build_result_choose(result, &linked, make(*a, &linked) == GT_OK);
}

gt_status gt_attempts_make(const gt_build_request *request, gt_compilers compilers,
                           bool is_optional, gt_build_result *result) {
    gt_arena arena = {0};
    attempt a = start(request, compilers, &arena);
    a.settings.is_optional = is_optional;
    make(a, result);
    if (a.languages)
        retry(&a, result);
    link_for_indirect_calls(&a, result);
    gt_arena_free(&arena);
    return result->error.status;
}
