/* Builds the user's host code into a library for the worker; host_services.h says what is in it. */
#include "builder/linking.h"
#include "builder/nvcc.h"
#include "builder/wrapper_list.h"

#include <string.h>

static void start_host_compiler(gt_build_dir *dir, size_t unit) {
    const gt_options *options = &dir->compilation->snapshot->options;
    bool is_c = dir->compilation->units.items[unit].language == GT_LANGUAGE_C;
    gt_build_dir_start(dir, gt_linking_compiler(dir));
    gt_build_dir_add(dir, "-x", is_c ? "c" : "c++", options->host_optimisation, NULL);
    gt_build_dir_add(dir, is_c ? options->c_standard : NULL, NULL);
    for (size_t i = 0; i < options->common.count; i++)
        if (!is_c || !gt_text_starts_with(options->common.items[i], "--std="))
            gt_build_dir_add(dir, options->common.items[i], NULL);
    gt_build_dir_add_all(dir, &options->host);
    gt_strings usual = {0};
    gt_options_split(&usual, &dir->arena, GT_HOST_OPTIONS);
    gt_build_dir_add_all(dir, &usual);
    gt_build_dir_add_unit_includes(dir, unit);
    gt_build_dir_add(dir, gt_build_dir_unit(dir, unit, "cu"), NULL);
}

/* The step lacks only what it is to make. */
static void start_step(gt_build_dir *dir, const gt_host_build *host_build, size_t unit) {
    if (!host_build->has_cuda) {
        start_host_compiler(dir, unit);
        return;
    }
    gt_nvcc_start(dir);
    gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-Xcompiler=" GT_HOST_OPTIONS, NULL);
    gt_nvcc_read_unit(dir, unit);
}

/* Of all the units, or of the one that is probed. */
static gt_status list_functions(gt_build_dir *dir, const gt_host_build *host_build,
                                gt_wrapper_list *wrappers, gt_text *log, gt_error *error) {
    const gt_compilation *c = dir->compilation;
    const char *only = *host_build->probe->expression ? host_build->probe->name : NULL;
    size_t first = only ? c->first : 0, end = only ? first + 1 : c->units.count;
    for (size_t unit = first; unit < end; unit++) {
        start_step(dir, host_build, unit);
        gt_build_dir_add(dir, "-E", "-o", gt_build_dir_unit(dir, unit, "listed"), NULL);
    }
    GT_TRY(gt_build_dir_run(dir, log, error));
    gt_stateful_functions state = {.has_libraries = c->snapshot->options.libraries.count ||
                                                    c->snapshot->options.linker.count};
    GT_LIST(gt_found_functions) found_in_units = {0};
    for (size_t unit = first; unit < end; unit++) {
        gt_text text = {0};
        gt_status status =
            gt_build_dir_read(dir, gt_build_dir_unit(dir, unit, "listed"), &text, error);
        gt_found_functions found =
            gt_find_functions(c->snapshot, gt_text_string(&text), &state, &dir->arena);
        gt_text_free(&text);
        GT_TRY(status);
        (void)GT_LIST_ADD(&dir->arena, found_in_units, found);
    }
    for (size_t i = 0; i < found_in_units.count; i++)
        gt_wrapper_list_add(wrappers, &found_in_units.items[i], &state, c, first + i, only,
                            &dir->arena);
    return GT_OK;
}

/* They go in a system header, so that the user's warnings do not apply to them. */
static gt_status add_thunks(gt_build_dir *dir, const gt_wrapper_list *wrappers, gt_error *error) {
    for (size_t unit = 0; unit < dir->compilation->units.count; unit++) {
        gt_text text = {0};
        gt_text_add(&text, "#pragma GCC system_header\n");
        gt_wrapper_list_write(wrappers, unit, &text, &dir->arena);
        const char *name = gt_build_dir_unit(dir, unit, "h");
        const char *thunks = gt_arena_take(&dir->arena, &text);
        const char *whole = gt_arena_format(&dir->arena, "%s#include \"%s\"\n",
                                            dir->compilation->units.items[unit].text, name);
        GT_TRY(gt_build_dir_write(dir, name, thunks, strlen(thunks), error));
        GT_TRY(gt_build_dir_write(dir, gt_build_dir_unit(dir, unit, "cu"), whole, strlen(whole),
                                  error));
    }
    return GT_OK;
}

/* Units in C and C++ go first, since they are quick to fail. */
static gt_status compile_and_link(gt_build_dir *dir, const gt_host_build *host_build,
                                  gt_text *artifact, gt_text *log, gt_error *error) {
    const gt_compilation *c = dir->compilation;
    for (size_t unit = c->cuda_count; unit < c->units.count; unit++) {
        start_step(dir, host_build, unit);
        gt_build_dir_add(dir, "-c", "-o", gt_build_dir_unit(dir, unit, "o"), "-MD", "-MF",
                         gt_build_dir_unit(dir, unit, "d"), NULL);
    }
    size_t first = dir->steps.count;
    gt_nvcc_add_steps(dir, true);
    gt_linking linking = {dir, host_build->cache, .has_cuda = host_build->has_cuda};
    GT_TRY(gt_linking_prepare(&linking, artifact, error));
    GT_TRY(gt_build_dir_run(dir, log, error));
    if (c->cuda_count)
        GT_TRY(gt_nvcc_collect(dir, first, true, artifact, log, error));
    for (size_t unit = c->cuda_count; unit < c->units.count; unit++)
        gt_build_dir_collect_dependencies(dir, gt_build_dir_unit(dir, unit, "d"), unit, artifact);
    return gt_linking_link(&linking, artifact, log, error);
}

/* A probe is in C++, so a function in C is wrapped as a listed one is. */
static gt_status build(gt_build_dir *dir, const gt_host_build *host_build, gt_text *artifact,
                       gt_text *log, gt_error *error) {
    const gt_probe *probe = host_build->probe;
    const gt_compilation *c = dir->compilation;
    if (*probe->expression && c->units.items[c->first].language != GT_LANGUAGE_C) {
        gt_artifact_add_callable(artifact, (gt_callable_header){.unit = (uint32_t)c->first},
                                 probe->name);
        return compile_and_link(dir, host_build, artifact, log, error);
    }
    gt_wrapper_list wrappers = {0};
    GT_TRY(list_functions(dir, host_build, &wrappers, log, error));
    if (wrappers.count == 0 && host_build->is_optional)
        return GT_FAIL(error, GT_ERROR_UNSUPPORTED, "there is no host function");
    if (wrappers.count == 0 && *probe->expression) {
        gt_diagnostics_add_unknown_name(log, probe->name);
        return GT_FAIL(error, GT_ERROR_COMPILE, "there is no such function");
    }
    gt_status status;
    do {
        gt_text_free(artifact);
        gt_text_free(log);
        GT_TRY(add_thunks(dir, &wrappers, error));
        gt_wrapper_list_record(&wrappers, artifact);
        status = compile_and_link(dir, host_build, artifact, log, error);
    } while (status == GT_ERROR_COMPILE && !*probe->expression &&
             gt_wrapper_list_drop_failed(&wrappers, gt_text_string(log)));
    return status;
}

gt_status gt_host_compile(const gt_compilation *compilation, gt_host_build *host_build,
                          gt_text *artifact, gt_text *log, gt_error *error) {
    gt_build_dir dir;
    gt_status status = gt_build_dir_open(&dir, compilation, error);
    if (status == GT_OK)
        status = build(&dir, host_build, artifact, log, error);
    host_build->failed_unit = status == GT_ERROR_COMPILE && dir.failed_unit != SIZE_MAX
                                  ? compilation->units.items[dir.failed_unit].source
                                  : SIZE_MAX;
    gt_build_dir_close(&dir);
    return status;
}
