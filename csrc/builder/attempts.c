/* Builds a request with one choice of compilers. Each file is first compiled by itself and in its
 * own language, as nvcc does by default. If that fails, the build is retried for a newer
 * target, with the device code linked, or with a C++ file treated as CUDA. */
#include "builder/build_dir.h"
#include "builder/debug_build.h"
#include "builder/default_target.h"

#include <string.h>

/* A build of device code compiles the probed source as CUDA, whatever its own language. If no
 * source is CUDA, it also tries those that may hide device code, or failing that all C++ ones. */
static gt_language first_language(const gt_compilation *c, size_t source, bool any_may_be_cuda) {
    gt_language_choice language = c->snapshot->units.items[source].language;
    if (language.own == GT_LANGUAGE_CUDA && c->compilers >= GT_BY_HOST_AS_CPP)
        return c->compilers == GT_BY_HOST_AS_C ? GT_LANGUAGE_C : GT_LANGUAGE_CPP;
    bool is_likely = any_may_be_cuda ? language.may_be_cuda : language.own == GT_LANGUAGE_CPP;
    bool is_asked = (c->request->probe.kind && c->request->probe.unit == source) ||
                    (is_likely && !c->has_cuda_source && !gt_compilation_has_command(c, source));
    return is_asked && !gt_compilation_has_host(c) ? GT_LANGUAGE_CUDA : language.own;
}

/* The settings of a first attempt. It has no units yet: see plan. */
static gt_compilation start(const gt_build_request *r, gt_compilers compilers, gt_arena *arena) {
    gt_compilation c = {r, r->toolkit, r->snapshot, r->target, compilers, .arena = arena};
    c.links = r->snapshot->options.relocatable || r->probe.is_linked;
    c.checks_optimised =
        !r->snapshot->options.debug && (r->snapshot->uses_cute || r->probe.checks_optimised);
    c.has_lines = r->target.is_interpreted || c.checks_optimised;
    gt_default_target_choose(&c);
    bool any_may_be_cuda = false;
    GT_EACH_ITEM (const gt_snapshot_unit, unit, r->snapshot->units) {
        c.has_cuda_source |= unit->language.own == GT_LANGUAGE_CUDA;
        any_may_be_cuda |= unit->language.may_be_cuda;
    }
    c.languages = gt_arena_allocate(arena, r->snapshot->units.count * sizeof *c.languages);
    for (size_t i = 0; c.languages && i < r->snapshot->units.count; i++)
        c.languages[i] = first_language(&c, i, any_may_be_cuda);
    return c;
}

static void add_units(gt_compilation *c, bool in_cuda) {
    for (size_t i = 0; c->languages && i < c->snapshot->units.count; i++) {
        if ((c->languages[i] == GT_LANGUAGE_CUDA) != in_cuda)
            continue;
        c->first = i == c->request->probe.unit ? c->units.count : c->first;
        gt_unit unit = {i, c->languages[i], gt_probes_unit_text(c, i)};
        (void)GT_LIST_ADD(c->arena, c->units, unit);
    }
}

static gt_compilation plan(gt_compilation c) {
    add_units(&c, true);
    c.cuda_count = c.units.count;
    if (gt_compilation_has_host(&c))
        add_units(&c, false);
    return c;
}

gt_compilation gt_attempts_plan_device_code(const gt_build_request *request, gt_arena *arena) {
    return plan(start(request, GT_BY_NVCC, arena));
}

static gt_status run(const gt_compilation *c, gt_build_result *result) {
    if (c->request->probe.kind == GT_PROBE_FUNCTION)
        gt_artifact_add_callable(&result->artifact,
                                 (gt_callable_header){.unit = (uint32_t)c->first},
                                 c->request->probe.name);
    gt_build_dir_task *build = gt_compilation_has_host(c) ? gt_host_library_build : gt_nvcc_build;
    GT_TRY(c->compilers == GT_BY_NVRTC ? gt_nvrtc_compile(c, result)
                                       : gt_build_dir_use(c, build, result));
    for (size_t i = 0; i < c->units.count; i++) {
        const char *label = gt_compilation_source(c, i)->label;
        gt_artifact_add(&result->artifact, GT_PART_LABEL, label, strlen(label));
    }
    gt_artifact_add(&result->artifact, GT_PART_ARCHITECTURE, c->target.architecture,
                    strlen(c->target.architecture));
    if (c->checks_optimised)
        gt_artifact_add(&result->artifact, GT_PART_CHECKS_OPTIMISED, NULL, 0);
    return c->arena->failed ? GT_FAIL_MEMORY(&result->error) : GT_OK;
}

/* If ptxas rejects a line of PTX, the build is repeated with a line table to find the user's. */
static gt_status make(gt_compilation *settings, gt_build_result *result) {
    gt_build_result_clear(result);
    gt_compilation c = plan(*settings);
    gt_status status = c.arena->failed ? GT_FAIL_MEMORY(&result->error) : run(&c, result);
    if (status != GT_OK)
        gt_text_free(&result->artifact);
    const char *log = gt_text_string(&result->log);
    if (status == GT_ERROR_COMPILE && gt_default_target_raise(settings, log))
        return make(settings, result);
    if (status != GT_ERROR_COMPILE || c.has_lines || !gt_diagnostics_has(log, GT_LOG_PTX_LINE))
        return result->error.status = status;
    gt_compilation with_lines = *settings;
    with_lines.has_lines = true;
    return make(&with_lines, result);
}

/* A C or C++ file may compile only as CUDA: nvcc knows names such as float3 with no #include, and a
 * macro may hide device code. A request with no probe gets this retry from select_compiler.c. */
static bool switch_to_cuda(gt_compilation *c, size_t source) {
    if (c->compilers != GT_BY_NVCC_AND_HOST || source == SIZE_MAX ||
        gt_compilation_has_command(c, source) || (!c->request->probe.kind && !c->is_optional))
        return false;
    gt_language *language = &c->languages[source];
    bool may_help =
        *language == GT_LANGUAGE_CPP ||
        (*language == GT_LANGUAGE_C && c->snapshot->units.items[source].language.may_be_cuda);
    *language = may_help ? GT_LANGUAGE_CUDA : *language;
    return may_help;
}

static bool can_switch_to_linking(const gt_compilation *c) {
    bool is_free = false;
    for (size_t source = 0; source < c->snapshot->units.count; source++)
        is_free |= !gt_compilation_has_command(c, source);
    return (c->compilers == GT_BY_NVCC || c->compilers == GT_BY_NVCC_AND_HOST) && !c->links &&
           is_free;
}

static bool switch_to_linking(gt_compilation *c, const gt_build_result *failure) {
    const char *log = gt_text_string(&failure->log);
    bool may_help =
        can_switch_to_linking(c) && !(failure->is_link_failure && c->snapshot->commands.count) &&
        (c->snapshot->units.count > 1 || gt_diagnostics_has(log, GT_LOG_DEVICE_RUNTIME)) &&
        !gt_diagnostics_starts_in(log, GT_PROBE_LABEL) &&
        (failure->failed_source == SIZE_MAX ||
         c->languages[failure->failed_source] == GT_LANGUAGE_CUDA);
    c->links |= may_help;
    return may_help;
}

/* If a retry gets no further, the earlier log is kept, since the user's own build gives that one.
 * But a failure to link device code does tell more: it names the symbol that no file defines. */
static void retry(gt_compilation *c, gt_build_result *result) {
    for (bool is_stuck = false; !is_stuck && result->error.status == GT_ERROR_COMPILE;) {
        bool is_now_cuda = switch_to_cuda(c, result->failed_source);
        if (!is_now_cuda && !switch_to_linking(c, result))
            return;
        gt_build_result next = {0};
        is_stuck =
            make(c, &next) == GT_ERROR_COMPILE &&
            (is_now_cuda ? next.failed_source == result->failed_source : result->is_link_failure);
        gt_build_result_choose(result, &next, !is_stuck);
    }
}

/* A function pointer is valid only within device code that was linked together. So if there are
 * indirect calls, the units are linked where possible, in case a pointer passes between them. */
static void link_for_indirect_calls(gt_compilation *c, gt_build_result *result) {
    size_t units = 0;
    bool calls_indirectly = false;
    for (gt_part part = {0}; gt_artifact_next(&result->artifact, &part);) {
        units += part.kind == GT_PART_PTX;
        calls_indirectly |= part.kind == GT_PART_PTX && strstr(part.bytes, ".callprototype");
    }
    if (units < 2 || !calls_indirectly || c->request->probe.kind || !can_switch_to_linking(c))
        return;
    c->links = true;
    gt_build_result linked = {0};
    gt_build_result_choose(result, &linked, make(c, &linked) == GT_OK);
}

/* Including CuTe costs a source its -G build only if it uses much of it. */
static void restore_small_debug_build(gt_compilation *c, gt_build_result *result) {
    if (!c->checks_optimised || !c->snapshot->uses_cute ||
        !gt_debug_build_is_worth_making(&result->artifact))
        return;
    c->checks_optimised = false;
    gt_build_result whole = {0};
    bool is_usable = make(c, &whole) == GT_OK && !gt_debug_build_is_too_large(&whole.artifact);
    c->checks_optimised = !is_usable;
    gt_build_result_choose(result, &whole, is_usable);
}

/* The build is repeated for a line table, and so that no cache has to hold the -G code. */
static void replace_large_debug_build(gt_compilation *c, gt_build_result *result) {
    if (c->checks_optimised || !gt_debug_build_is_too_large(&result->artifact))
        return;
    c->checks_optimised = c->has_lines = true;
    gt_build_result smaller = {0};
    gt_build_result_choose(result, &smaller, make(c, &smaller) == GT_OK);
}

gt_status gt_attempts_make(const gt_build_request *request, gt_compilers compilers,
                           bool is_optional, gt_build_result *result) {
    gt_arena arena = {0};
    gt_compilation c = start(request, compilers, &arena);
    c.is_optional = is_optional;
    make(&c, result);
    if (c.languages)
        retry(&c, result);
    restore_small_debug_build(&c, result);
    replace_large_debug_build(&c, result);
    link_for_indirect_calls(&c, result);
    gt_arena_free(&arena);
    return result->error.status;
}
