#include "builder/host_library.h"

#include "builder/linking.h"
#include "builder/nvcc.h"
#include "builder/wrapper_list.h"

/* Begins a step that reads a unit. The caller adds what the step is to make. */
static void start_step(gt_build_dir *dir, size_t unit) {
    const gt_compilation *c = dir->compilation;
    if (c->compilers == GT_BY_NVCC_AND_HOST) {
        gt_nvcc_start(dir, unit);
        gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-Xcompiler=" GT_HOST_OPTIONS, NULL);
        return;
    }
    const gt_options *options = &c->snapshot->options;
    bool is_c = c->units.items[unit].language == GT_LANGUAGE_C;
    gt_build_dir_start(dir, gt_build_dir_host_compiler(dir));
    gt_build_dir_add(dir, "-x", is_c ? "c" : "c++", options->host_optimisation, NULL);
    gt_build_dir_add(dir, is_c ? options->c_standard : NULL, NULL);
    for (size_t i = 0; i < options->common.count; i++)
        if (!is_c || !gt_text_starts_with(options->common.items[i], "--std="))
            gt_build_dir_add(dir, options->common.items[i], NULL);
    gt_build_dir_add_all(dir, &options->host);
    gt_strings ours = {0};
    gt_options_split(&ours, &dir->arena, GT_HOST_OPTIONS);
    gt_build_dir_add_all(dir, &ours);
    gt_build_dir_add_unit(dir, unit);
}

/* Preprocesses the units and lists their functions; or only the function that a probe names. */
static gt_status list_functions(gt_build_dir *dir, gt_wrapper_list *wrappers) {
    const gt_compilation *c = dir->compilation;
    const char *only = *c->request->probe.expression ? c->request->probe.name : NULL;
    size_t first = only ? c->first : 0, end = only ? first + 1 : c->units.count;
    for (size_t unit = first; unit < end; unit++) {
        start_step(dir, unit);
        gt_build_dir_add(dir, "-E", "-o", gt_build_dir_unit(dir, unit, "listed"), NULL);
    }
    GT_TRY(gt_build_dir_run(dir));
    gt_stateful_functions state = {.has_libraries = c->snapshot->options.libraries.count ||
                                                    c->snapshot->options.linker.count};
    GT_LIST(gt_found_functions) found = {0};
    for (size_t unit = first; unit < end; unit++) {
        GT_TRY(gt_build_dir_read(dir, gt_build_dir_unit(dir, unit, "listed")));
        const char *text = gt_text_string(&dir->contents);
        (void)GT_LIST_ADD(&dir->arena, found,
                          gt_find_functions(c->snapshot, text, &state, &dir->arena));
    }
    for (size_t i = 0; i < found.count; i++)
        gt_wrapper_list_add(wrappers, &found.items[i], &state, c, first + i, only, &dir->arena);
    return GT_OK;
}

/* The thunks go in a system header, so that the user's warning options do not apply to them. */
static gt_status write_thunks(gt_build_dir *dir, const gt_wrapper_list *wrappers) {
    for (size_t unit = 0; unit < dir->compilation->units.count; unit++) {
        gt_text thunks = {0};
        gt_text_add(&thunks, "#pragma GCC system_header\n");
        gt_wrapper_list_write(wrappers, unit, &thunks, &dir->arena);
        const char *header = gt_build_dir_unit(dir, unit, "h");
        GT_TRY(gt_build_dir_write_string(dir, header, gt_arena_take(&dir->arena, &thunks)));
        const char *text = gt_arena_format(&dir->arena, "%s#include \"%s\"\n",
                                           dir->compilation->units.items[unit].text, header);
        GT_TRY(gt_build_dir_write_string(dir, gt_build_dir_unit(dir, unit, "cu"), text));
    }
    return GT_OK;
}

/* Units in C and C++ start first, since they are quick to fail. */
static gt_status compile_and_link(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    for (size_t unit = c->cuda_count; unit < c->units.count; unit++) {
        start_step(dir, unit);
        gt_build_dir_add(dir, "-c", NULL);
        gt_build_dir_add_output(dir, gt_build_dir_unit(dir, unit, "o"), true);
    }
    gt_nvcc_add_steps(dir);
    gt_linking linking = {0};
    GT_TRY(gt_linking_prepare(&linking, dir));
    GT_TRY(gt_build_dir_run(dir));
    if (c->cuda_count)
        GT_TRY(gt_nvcc_collect(dir));
    for (size_t unit = c->cuda_count; unit < c->units.count; unit++)
        gt_build_dir_collect_headers(dir, gt_build_dir_unit(dir, unit, "o"), unit,
                                     &dir->result->artifact);
    return gt_linking_link(&linking, dir);
}

gt_status gt_host_library_build(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    const gt_probe *probe = &c->request->probe;
    gt_build_result *result = dir->result;
    /* A probe is C++ and brings its own thunk. A function in C has to be found in the text. */
    if (*probe->expression && c->units.items[c->first].language != GT_LANGUAGE_C) {
        gt_artifact_add_callable(&result->artifact,
                                 (gt_callable_header){.unit = (uint32_t)c->first}, probe->name);
        return compile_and_link(dir);
    }
    gt_wrapper_list wrappers = {0};
    GT_TRY(list_functions(dir, &wrappers));
    if (wrappers.count == 0 && c->is_optional)
        return GT_FAIL(&result->error, GT_ERROR_UNSUPPORTED, "there is no host function");
    if (wrappers.count == 0 && *probe->expression) {
        gt_diagnostics_add_unknown_name(&result->log, probe->name);
        return GT_FAIL(&result->error, GT_ERROR_COMPILE, "there is no such function");
    }
    gt_status status;
    do {
        gt_build_result_clear(result);
        GT_TRY(write_thunks(dir, &wrappers));
        gt_wrapper_list_record(&wrappers, &result->artifact);
        status = compile_and_link(dir);
    } while (status == GT_ERROR_COMPILE && !*probe->expression &&
             gt_wrapper_list_drop_failed(&wrappers, result));
    return status;
}
