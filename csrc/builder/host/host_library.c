/* Compiles and links the user's host code into a shared library for the worker to load.
 * include/wrappers/host_services.h says what is in it. */
#include "base/demangle.h"
#include "builder/error_names.h"
#include "builder/host/access_hooks.h"
#include "builder/host/cuda_features.h"
#include "builder/host/driver_names.h"
#include "builder/host/early_wrappers.h"
#include "builder/host/googletest.h"
#include "builder/host/libraries.h"
#include "builder/host/wrapper_list.h"
#include "builder/nvcc.h"
#include "builder/unit_cache.h"
#include "builder/unit_symbols.h"
#include "compile/dependencies.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define LIBRARY "gputest-library.so"
#define DOUBLE "cudart/runtime_double"
#define ACCESS_WATCH "cudart/access_watch"
#define STUBS "gputest-stubs.cpp"

/* An object made from gputest's own code in gputest/include. Each has its own cache entry. */
typedef struct {
    const char *name;
    gt_digest key;
    bool is_cached;
} support_object;

typedef struct {
    GT_LIST(support_object) support;
    gt_strings libraries; /* as arguments for the linker */
    gt_strings used;      /* the symbols that the units leave undefined */
} link_inputs;

/* A command's `common` options are the user's, and meant for nvcc. */
static bool is_for_host_compiler(const gt_options *options, const char *option) {
    return options->is_command ? gt_text_starts_with(option, "--undefine-macro=")
                               : !gt_text_starts_with(option, "--std=");
}

static bool goes_through_nvcc(const gt_compilation *c, size_t unit) {
    return c->compilers == GT_BY_NVCC_AND_HOST &&
           (unit < c->cuda_count || !gt_compilation_options(c, unit)->is_command);
}

/* Begins a step that reads a unit. The caller adds what the step is to make. */
static void start_step(gt_build_dir *dir, size_t unit) {
    const gt_compilation *c = dir->compilation;
    const gt_options *options = gt_compilation_options(c, unit);
    if (goes_through_nvcc(c, unit)) {
        gt_nvcc_start(dir, unit);
        gt_build_dir_add(dir, gt_nvcc_architecture(dir), "-Xcompiler",
                         gt_nvcc_host_options(dir, unit), NULL);
        return;
    }
    bool is_c = c->units.items[unit].language == GT_LANGUAGE_C;
    gt_build_dir_start(dir, gt_build_dir_unit_compiler(dir, unit));
    gt_build_dir_add(dir, "-x", is_c ? "c" : "c++", options->host_optimisation, NULL);
    gt_build_dir_add(dir, is_c ? options->c_standard : options->cpp_standard, NULL);
    gt_build_dir_add(dir, gt_build_dir_needs_cpp17(dir, unit) ? "-std=gnu++17" : NULL, NULL);
    GT_EACH_ITEM (const char *const, option, options->common)
        if (is_for_host_compiler(options, *option))
            gt_build_dir_add(dir, *option, NULL);
    gt_build_dir_add_all(dir, &options->host);
    gt_strings ours = gt_options_split(dir->arena, gt_nvcc_host_options(dir, unit));
    gt_build_dir_add_all(dir, &ours);
    gt_build_dir_add_unit(dir, unit);
}

/* Preprocesses the units and lists their functions; or only the function that a probe names. */
static gt_status list_functions(gt_build_dir *dir, gt_wrapper_list *wrappers,
                                gt_source_survey *survey) {
    const gt_compilation *c = dir->compilation;
    bool has_probe = *c->request->probe.expression;
    size_t first = has_probe ? c->first : 0, end = has_probe ? first + 1 : c->units.count;
    if (c->cuda_count && !gt_unit_cache_is_used(c))
        GT_TRY(gt_nvcc_preprocess(dir));
    for (size_t unit = first; unit < end && !dir->is_preprocessed; unit++) {
        const char *listed = gt_build_dir_unit(dir, unit, "listed");
        if (gt_compilation_source(c, unit)->is_library) {
            GT_TRY(gt_build_dir_write_string(dir, listed, ""));
            continue;
        }
        start_step(dir, unit);
        dir->step->preprocesses_with_nvcc = goes_through_nvcc(c, unit);
        gt_build_dir_add(dir, "-E", NULL);
        gt_build_dir_add_output(dir, listed, gt_unit_cache_is_used(c));
    }
    GT_TRY(gt_build_dir_run(dir));
    GT_TRY(gt_wrapper_list_read(wrappers, dir, first, end, survey));
    return has_probe ? GT_OK : gt_googletest_detect(wrappers, dir, end, &dir->has_googletest);
}

/* The thunks follow a unit that has been preprocessed already. They need only gputest's macros. */
static gt_status preprocess_thunks(gt_build_dir *dir) {
    for (int is_device = 0; dir->is_preprocessed && is_device < 2; is_device++) {
        gt_build_dir_start(dir, gt_build_dir_unit_compiler(dir, 0));
        gt_build_dir_add_includes(dir, &dir->compilation->toolkit->support_folder, 1);
        gt_build_dir_add(dir, "-E", "-imacros", "wrappers/host_wrapper.h", "-include",
                         gt_build_dir_unit(dir, 0, "h"), "-x", "c++", "/dev/null",
                         is_device ? "-D__CUDA_ARCH__" : NULL, NULL);
        gt_build_dir_add_output(
            dir, gt_build_dir_unit(dir, 0, is_device ? "thunks" : "host.thunks"), false);
    }
    return gt_build_dir_run(dir);
}

/* `source` is a path in gputest/include, without its extension. */
static void start_support_step(gt_build_dir *dir, const char *source, const char *object) {
    const gt_compilation *c = dir->compilation;
    const gt_toolkit *toolkit = c->toolkit;
    long architecture = strtol(c->target.architecture, NULL, 10);
    gt_build_dir_start(dir, gt_build_dir_host_compiler(dir));
    gt_build_dir_add(dir, "-std=c++17", "-w", "-fPIC", "-fvisibility=hidden", "-c",
                     gt_arena_format(dir->arena, "-DGPUTEST_ARCHITECTURE=%ld", architecture),
                     gt_arena_format(dir->arena, "%s/%s.cpp", toolkit->support_folder, source),
                     NULL);
    if (strcmp(source, DOUBLE) == 0) {
        gt_build_dir_add(dir, gt_error_names_option(dir), NULL);
        gt_driver_names_define(dir);
    }
    if (strcmp(source, ACCESS_WATCH) == 0)
        gt_build_dir_add(dir, "-O1", "-foptimize-sibling-calls", "-fno-plt", NULL);
    gt_build_dir_add_output(dir, object, true);
    gt_build_dir_add_includes(dir, &toolkit->support_folder, 1);
    if (c->compilers == GT_BY_NVCC_AND_HOST)
        gt_build_dir_add_includes(dir, (const char *[]){gt_libraries_in_toolkit(dir, "include")},
                                  1);
    gt_build_dir_add_includes(dir, toolkit->header_folders.items, toolkit->header_folders.count);
}

/* Takes the object from the cache, or adds a step that compiles it. Either way, the library depends
 * on all that the object depends on. */
static gt_status add_support_object(link_inputs *l, gt_build_dir *dir, const char *source) {
    const gt_compilation *c = dir->compilation;
    support_object object = {gt_arena_format(dir->arena, "%s.o", strrchr(source, '/') + 1),
                             .key = c->toolkit->digest};
    gt_hash_add_string(&object.key, GT_ARTIFACT_FORMAT);
    gt_hash_add_string(&object.key, source);
    gt_hash_add_string(&object.key, c->target.architecture);
    gt_hash_add_string(&object.key, gt_build_dir_host_compiler(dir));
    gt_text cached = {0};
    gt_part code = {0};
    gt_status status = GT_OK;
    object.is_cached = gt_dependencies_load(&c->request->cache, object.key, &cached) &&
                       gt_artifact_next(&cached, &code);
    if (object.is_cached)
        status = gt_build_dir_write(dir, object.name, code.bytes, code.size);
    else
        start_support_step(dir, source, object.name);
    gt_dependencies_copy(&dir->result->artifact, &cached, NULL);
    gt_text_free(&cached);
    (void)GT_LIST_ADD(dir->arena, l->support, object);
    return status;
}

/* Adds steps that can run in parallel with the units'. The slowest starts first. */
static gt_status prepare_link(link_inputs *l, gt_build_dir *dir) {
    l->libraries = gt_libraries_prepare(dir);
    if (gt_libraries_simulate_runtime(dir->compilation))
        GT_TRY(add_support_object(l, dir, DOUBLE));
    GT_TRY(add_support_object(l, dir, "wrappers/host_entry"));
    if (dir->has_googletest)
        GT_TRY(add_support_object(l, dir, GT_GOOGLETEST_ENTRY));
    if (dir->compilation->compilers != GT_BY_NVCC_AND_HOST)
        return GT_OK;
    GT_TRY(add_support_object(l, dir, "cudart/runtime_watch"));
    if (!gt_libraries_simulate_runtime(dir->compilation))
        return add_support_object(l, dir, "cudart/handle_watch");
    if (dir->hook_options)
        GT_TRY(add_support_object(l, dir, ACCESS_WATCH));
    if (gt_access_hooks_watch_openmp(dir))
        GT_TRY(add_support_object(l, dir, "cudart/openmp_watch"));
    return add_support_object(l, dir, "cudart/heap_watch");
}

/* The object's bytes are in `dir->contents`. */
static void cache_support_object(gt_build_dir *dir, const support_object *object) {
    gt_text artifact = {0};
    gt_artifact_add(&artifact, GT_PART_LIBRARY, dir->contents.data, dir->contents.size);
    gt_build_dir_collect_headers(dir, object->name, &artifact);
    if (!artifact.failed)
        gt_cache_store(&dir->compilation->request->cache, object->key, &artifact);
    gt_dependencies_copy(&dir->result->artifact, &artifact, NULL);
    gt_text_free(&artifact);
}

/* Each CUDA function that the code calls gets a weak stub, which the simulated runtime overrides if
 * it has that function. So a function that the cpu backend lacks fails only if it is called.
 * Without nvcc, any such call is an error. */
static gt_status write_stubs(gt_build_dir *dir, const gt_strings *used) {
    const gt_compilation *c = dir->compilation;
    if (c->compilers == GT_BY_NVCC_AND_HOST && !c->target.is_interpreted)
        return GT_OK; /* the real runtime is linked */
    gt_text stubs = {0};
    for (size_t i = 0; i < used->count; i++) {
        const char *name = used->items[i], *feature = gt_cuda_feature_of(name);
        if (!feature)
            continue;
        if (c->compilers != GT_BY_NVCC_AND_HOST)
            return GT_FAIL(&dir->result->error, GT_ERROR_UNSUPPORTED, "the source calls %s", name);
        if (!strstr(gt_text_string(&stubs), gt_arena_format(dir->arena, " %s(", name)))
            gt_text_format(
                &stubs,
                "extern \"C\" __attribute__((weak, visibility(\"hidden\"))) void %s() {\n"
                "  gputest_host_lacks(\"%s, which is part of %s\");\n}\n",
                name, name, feature);
    }
    const char *text = gt_arena_format(dir->arena, "#include \"wrappers/host_services.h\"\n%s",
                                       gt_arena_take(dir->arena, &stubs));
    return gt_build_dir_write_string(dir, STUBS, text);
}

static gt_status link_device_code(gt_build_dir *dir, gt_strings *objects) {
    gt_nvcc_start_tool(dir, 0);
    gt_build_dir_add(dir, gt_nvcc_code(dir), "-Xcompiler=-fPIC", NULL);
    gt_build_dir_add_all(dir, objects);
    GT_ADD_STRINGS(dir->arena, *objects, "gputest-linked.o");
    return gt_nvcc_link(dir, "gputest-linked.o");
}

static bool contains(const gt_strings *names, const char *name) {
    GT_EACH_ITEM (const char *const, each, *names)
        if (strcmp(*each, name) == 0)
            return true;
    return false;
}

/* Adds the support objects to the link, with --wrap for each function that they intercept. The user
 * may have given a name such as `send` to something else, which is then left alone. */
static gt_status link_support_objects(const link_inputs *l, gt_build_dir *dir,
                                      const gt_strings *objects) {
    gt_strings defined = {0}, users = {0};
    GT_EACH_ITEM (const char *const, object, *objects)
        GT_TRY(gt_unit_symbols_list(dir, *object, GT_ELF_DEFINED, &users));
    GT_EACH_ITEM (const support_object, object, l->support) {
        GT_TRY(gt_unit_symbols_list(dir, object->name, GT_ELF_DEFINED, &defined));
        if (!object->is_cached)
            cache_support_object(dir, object);
        gt_build_dir_add(dir, object->name, NULL);
    }
    for (size_t i = 0; i < defined.count; i++) {
        if (gt_text_starts_with(defined.items[i], "__wrap_")) {
            const char *name = defined.items[i] + strlen("__wrap_");
            gt_build_dir_add(
                dir,
                contains(&users, name) && *name != '_'
                    ? gt_arena_format(dir->arena, "-Wl,--defsym=__real_%s=%s", name, name)
                    : gt_arena_format(dir->arena, "-Wl,--wrap=%s", name),
                NULL);
        }
    }
    return GT_OK;
}

/* The library exports only gputest's entry points. A worker loads many libraries that define the
 * same names, and one could never be unloaded once libstdc++ had bound a symbol to it. */
static gt_status add_link_step(const link_inputs *l, gt_build_dir *dir, const gt_strings *objects) {
    const gt_compilation *c = dir->compilation;
    GT_TRY(gt_build_dir_write_string(dir, "gputest.map", "{ global: gputest_*; local: *; };\n"));
    gt_build_dir_start(dir, gt_build_dir_host_compiler(dir));
    gt_build_dir_add_output(dir, LIBRARY, false);
    gt_build_dir_add(dir, "-pthread", "-gz=none",
                     "-Wl,--no-undefined,--version-script=gputest.map,--disable-new-dtags",
                     "-Wl,--no-demangle", NULL);
    gt_build_dir_add_all(dir, objects);
    GT_TRY(link_support_objects(l, dir, objects));
    if (gt_libraries_simulate_runtime(c)) {
        gt_build_dir_add(dir, STUBS, NULL);
        if (gt_access_hooks_see_all(dir, &l->libraries, &l->used))
            gt_build_dir_add(dir, "-Wl,--defsym=gputest_is_fully_watched=gputest_enter", NULL);
        gt_build_dir_add_includes(dir, &c->toolkit->support_folder, 1);
    }
    if (c->compilers != GT_BY_NVCC_AND_HOST)
        gt_build_dir_add_all(dir, &c->snapshot->options.common);
    gt_build_dir_add_all(dir, &c->snapshot->options.host);
    gt_build_dir_add_all(dir, &c->snapshot->options.linker);
    gt_build_dir_add_all(dir, &l->libraries);
    if (dir->has_googletest)
        gt_googletest_supply_main(dir);
    /* A C compiler's driver, as in -ccbin gcc, would leave out the first two. */
    gt_build_dir_add(dir, "-lstdc++", "-lm", "-ldl", "-lrt", NULL);
    gt_build_dir_add(dir, "-shared", "-fPIC", "-fno-lto", "-Wl,--trace", NULL);
    return GT_OK;
}

/* The driver's functions that the double has need no -lcuda on a GPU either. */
static gt_status prepare_driver_calls(link_inputs *l, gt_build_dir *dir) {
    bool calls = false, looks_up = false;
    GT_EACH_ITEM (const char *const, name, l->used) {
        calls |= fnmatch("cu@(TensorMap|Init|Get|Driver|Device|Ctx)*", *name, FNM_EXTMATCH) == 0;
        looks_up |= gt_text_starts_with(*name, "cudaGetDriverEntryPoint");
    }
    const gt_compilation *c = dir->compilation;
    if (c->compilers != GT_BY_NVCC_AND_HOST || c->target.is_interpreted || !(calls || looks_up))
        return GT_OK;
    if (calls)
        gt_libraries_add_driver(dir, &l->libraries);
    GT_TRY(add_support_object(l, dir, "cudart/tensor_map_watch"));
    return gt_build_dir_run(dir);
}

static gt_status link_library(const link_inputs *l, gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    gt_build_result *result = dir->result;
    gt_strings objects = {0};
    for (size_t i = 0; i < c->units.count; i++)
        (void)GT_LIST_ADD(dir->arena, objects, gt_build_dir_unit(dir, i, "o"));
    GT_TRY(write_stubs(dir, &l->used));
    if (c->cuda_count && c->links)
        GT_TRY(link_device_code(dir, &objects));
    GT_TRY(add_link_step(l, dir, &objects));
    gt_status status = gt_build_dir_run(dir);
    if ((result->is_link_failure = status == GT_ERROR_COMPILE)) {
        gt_diagnostics_explain_link_failure(&result->log);
        GT_TRY(gt_unit_symbols_note_undefined(dir, &l->used));
        gt_demangle_all(&result->log);
    }
    GT_TRY(status);
    if (c->snapshot->commands.count)
        GT_TRY(gt_unit_symbols_note_replaceable(dir, LIBRARY, &l->used));
    gt_libraries_note_archives(dir, gt_build_dir_log(dir, LIBRARY));
    return gt_build_dir_collect(dir, LIBRARY, GT_PART_LIBRARY);
}

/* Units in C and C++ start first, since they are quick to fail. */
static gt_status compile(link_inputs *l, gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    dir->is_preprocessed &= !gt_access_hooks_change_macros(dir);
    GT_TRY(preprocess_thunks(dir));
    for (size_t unit = c->cuda_count; unit < c->units.count; unit++) {
        start_step(dir, unit);
        dir->step->compiles = true;
        gt_build_dir_add(dir, "-c", NULL);
        gt_build_dir_add_output(dir, gt_build_dir_unit(dir, unit, "o"), true);
    }
    gt_nvcc_add_steps(dir);
    *l = (link_inputs){0};
    GT_TRY(prepare_link(l, dir));
    GT_TRY(gt_build_dir_run(dir));
    for (size_t unit = 0; unit < c->units.count; unit++)
        GT_TRY(gt_unit_symbols_list(dir, gt_build_dir_unit(dir, unit, "o"), GT_ELF_USED, &l->used));
    return GT_OK;
}

static gt_status compile_and_link(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    link_inputs inputs;
    GT_TRY(compile(&inputs, dir));
    bool had_hooks = dir->hook_options;
    GT_TRY(gt_access_hooks_verify(dir, &inputs.used));
    if (dir->hook_options && !had_hooks)
        GT_TRY(compile(&inputs, dir));
    if (c->request->goal == GT_GOAL_SYMBOLS)
        return gt_unit_symbols_collect(dir);
    gt_artifact_add(&dir->result->artifact, GT_PART_MISSING_HOOKS, &dir->missing_hooks,
                    sizeof dir->missing_hooks);
    if (c->cuda_count)
        GT_TRY(gt_nvcc_collect(dir));
    for (size_t unit = c->cuda_count; unit < c->units.count; unit++)
        gt_build_dir_collect_headers(dir, gt_build_dir_unit(dir, unit, "o"),
                                     &dir->result->artifact);
    GT_TRY(prepare_driver_calls(&inputs, dir));
    return link_library(&inputs, dir);
}

static bool drop_wrappers(gt_wrapper_list *wrappers, gt_build_dir *dir, gt_status status) {
    const gt_build_request *request = dir->compilation->request;
    bool has_changed = gt_early_wrappers_drop(wrappers, dir, status) ||
                       (status == GT_ERROR_COMPILE && !*request->probe.expression &&
                        !(dir->result->is_link_failure && request->goal == GT_GOAL_WHOLE_CODE) &&
                        gt_wrapper_list_drop_failed(wrappers, dir->result));
    gt_early_wrappers_drop_overloads(wrappers);
    return has_changed;
}

/* Repeats `task` without the wrappers that it fails for. */
static gt_status build_with(gt_wrapper_list *wrappers, gt_build_dir *dir, gt_build_dir_task *task) {
    gt_status status;
    do {
        gt_build_result_clear(dir->result);
        dir->has_source_error = false;
        GT_TRY(gt_wrapper_list_write(wrappers, dir));
        status = task(dir);
    } while (drop_wrappers(wrappers, dir, status));
    if (status == GT_OK)
        gt_early_wrappers_remember_dropped(wrappers, dir->compilation);
    return status;
}

/* With no host function to call, a build of the device code is enough, and takes half the time. */
static gt_status build_only_early_wrappers(gt_wrapper_list *wrappers, gt_build_dir *dir) {
    const gt_compilation *whole = dir->compilation;
    gt_compilation device_code = *whole;
    device_code.compilers = GT_BY_NVCC;
    GT_EACH_ITEM (gt_wrapper_entry, entry, *wrappers)
        entry->is_dropped = !entry->is_on_device;
    gt_early_wrappers_drop_overloads(wrappers);
    size_t count = 0;
    GT_EACH_ITEM (const gt_wrapper_entry, entry, *wrappers)
        if (!entry->is_dropped)
            wrappers->items[count++] = *entry;
    if (!(wrappers->count = count))
        return GT_FAIL(&dir->result->error, GT_ERROR_UNSUPPORTED, "there is no host function");
    dir->compilation = &device_code;
    gt_status status = build_with(wrappers, dir, gt_nvcc_build);
    dir->compilation = whole;
    return status;
}

gt_status gt_host_library_build(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    const gt_probe *probe = &c->request->probe;
    gt_build_result *result = dir->result;
    gt_wrapper_list wrappers = {0};
    gt_source_survey survey = {0};
    /* A probe is C++ and brings its own thunk. A function in C has to be found in the text. */
    if (*probe->expression && c->units.items[c->first].language != GT_LANGUAGE_C) {
        gt_artifact_add_callable(&result->artifact,
                                 (gt_callable_header){.unit = (uint32_t)c->first}, probe->name);
        GT_TRY(gt_access_hooks_choose(dir, &wrappers, &survey));
        return compile_and_link(dir);
    }
    GT_TRY(list_functions(dir, &wrappers, &survey));
    if (c->is_optional && (wrappers.count == 0 || wrappers.items[0].is_early))
        return build_only_early_wrappers(&wrappers, dir);
    if (wrappers.count == 0 && *probe->expression) {
        gt_diagnostics_add_unknown_name(&result->log, probe->name);
        return GT_FAIL(&result->error, GT_ERROR_COMPILE, "there is no such function");
    }
    GT_TRY(gt_access_hooks_choose(dir, &wrappers, &survey));
    return build_with(&wrappers, dir, compile_and_link);
}
