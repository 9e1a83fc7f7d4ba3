#include "builder/linking.h"

#include "builder/libraries.h"
#include "builder/nvcc.h"
#include "compile/dependencies.h"
#include "compile/reflect/elf.h"

#include <stdlib.h>
#include <string.h>

#define LIBRARY "gputest-library.so"
#define STUBS "gputest-stubs.cpp"

/* `source` is a path in gputest/include, without its extension. */
static void start_support_step(gt_build_dir *dir, const char *source, const char *object) {
    const gt_compilation *c = dir->compilation;
    const gt_toolkit *toolkit = c->toolkit;
    long architecture = strtol(c->target.architecture, NULL, 10);
    gt_build_dir_start(dir, gt_build_dir_host_compiler(dir));
    gt_build_dir_add(dir, "-std=c++17", "-w", "-fPIC", "-fvisibility=hidden", "-c",
                     gt_arena_format(&dir->arena, "-DGPUTEST_ARCHITECTURE=%ld", architecture),
                     gt_arena_format(&dir->arena, "%s/%s.cpp", toolkit->support_folder, source),
                     NULL);
    gt_build_dir_add_output(dir, object, true);
    gt_build_dir_add_includes(dir, &toolkit->support_folder, 1);
    if (c->compilers == GT_BY_NVCC_AND_HOST)
        gt_build_dir_add_includes(dir, (const char *[]){gt_libraries_in_toolkit(dir, "include")},
                                  1);
    gt_build_dir_add_includes(dir, toolkit->header_folders.items, toolkit->header_folders.count);
}

/* The library depends on all that a support object depends on. Frees the object's artifact. */
static void inherit_dependencies(gt_build_dir *dir, gt_text *object_artifact) {
    for (gt_part part = {0}; gt_artifact_next(object_artifact, &part);)
        if (part.kind == GT_PART_DEPENDENCY)
            gt_artifact_add(&dir->result->artifact, part.kind, part.bytes, part.size);
    dir->result->artifact.failed |= object_artifact->failed;
    gt_text_free(object_artifact);
}

/* Takes the object from the cache, or adds a step that compiles it. */
static gt_status add_support_object(gt_linking *l, gt_build_dir *dir, const char *source) {
    const gt_compilation *c = dir->compilation;
    gt_support_object object = {gt_arena_format(&dir->arena, "%s.o", strrchr(source, '/') + 1),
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
    inherit_dependencies(dir, &cached);
    (void)GT_LIST_ADD(&dir->arena, l->support, object);
    return status;
}

gt_status gt_linking_prepare(gt_linking *l, gt_build_dir *dir) {
    l->libraries = gt_libraries_prepare(dir);
    GT_TRY(add_support_object(l, dir, "wrappers/host_entry"));
    if (dir->compilation->compilers == GT_BY_NVCC_AND_HOST)
        GT_TRY(add_support_object(l, dir, "cudart/runtime_watch"));
    if (!gt_libraries_simulate_runtime(dir->compilation))
        return GT_OK;
    GT_TRY(add_support_object(l, dir, "cudart/runtime_double"));
    return add_support_object(l, dir, "cudart/heap_watch");
}

/* The object's bytes are in `dir->contents`. */
static void cache_support_object(gt_build_dir *dir, const gt_support_object *object) {
    gt_text artifact = {0};
    gt_artifact_add(&artifact, GT_PART_LIBRARY, dir->contents.data, dir->contents.size);
    gt_build_dir_collect_headers(dir, object->name, SIZE_MAX, &artifact);
    if (!artifact.failed)
        gt_cache_store(&dir->compilation->request->cache, object->key, &artifact);
    inherit_dependencies(dir, &artifact);
}

/* Lists the symbols that an object defines, or else those that it only uses. */
static gt_status list_symbols(gt_build_dir *dir, const char *object, bool defined,
                              gt_strings *names) {
    GT_TRY(gt_build_dir_read(dir, object));
    gt_elf_list_symbols(gt_text_string(&dir->contents), dir->contents.size, defined, &dir->arena,
                        names);
    return GT_OK;
}

static gt_status list_cuda_calls(gt_build_dir *dir, const gt_strings *objects, gt_strings *calls) {
    gt_strings used = {0};
    for (size_t i = 0; i < objects->count; i++)
        GT_TRY(list_symbols(dir, objects->items[i], false, &used));
    for (size_t i = 0; i < used.count; i++)
        if (gt_libraries_is_cuda_symbol(used.items[i]))
            (void)GT_LIST_ADD(&dir->arena, *calls, used.items[i]);
    return GT_OK;
}

/* Each CUDA function that the code calls gets a weak stub, which the simulated runtime overrides if
 * it has that function. So a function that the cpu backend lacks fails only if it is called. */
static gt_status write_stubs(gt_build_dir *dir, const gt_strings *calls) {
    gt_text stubs = {0};
    gt_text_add(&stubs, "#include \"wrappers/host_services.h\"\n");
    for (size_t i = 0; i < calls->count; i++)
        if (!strstr(gt_text_string(&stubs), gt_arena_format(&dir->arena, " %s(", calls->items[i])))
            gt_text_format(
                &stubs,
                "extern \"C\" __attribute__((weak, visibility(\"hidden\"))) void %s() {\n"
                "  gputest_host.lacks(\"%s\");\n}\n",
                calls->items[i], calls->items[i]);
    return gt_build_dir_write_string(dir, STUBS, gt_arena_take(&dir->arena, &stubs));
}

static gt_status link_device_code(gt_build_dir *dir, gt_strings *objects) {
    gt_nvcc_start(dir, SIZE_MAX);
    gt_build_dir_add(dir, gt_nvcc_code(dir), "-dlink", "-Xcompiler=-fPIC", "-o", "gputest-linked.o",
                     NULL);
    gt_build_dir_add_all(dir, objects);
    GT_ADD_STRINGS(&dir->arena, *objects, "gputest-linked.o");
    return gt_build_dir_run(dir);
}

/* Adds the support objects to the link, with --wrap for each function that they intercept. */
static gt_status link_support_objects(const gt_linking *l, gt_build_dir *dir) {
    gt_strings defined = {0};
    for (size_t i = 0; i < l->support.count; i++) {
        GT_TRY(list_symbols(dir, l->support.items[i].name, true, &defined));
        if (!l->support.items[i].is_cached)
            cache_support_object(dir, &l->support.items[i]);
        gt_build_dir_add(dir, l->support.items[i].name, NULL);
    }
    for (size_t i = 0; i < defined.count; i++) {
        if (gt_text_starts_with(defined.items[i], "__wrap_")) {
            const char *name = defined.items[i] + strlen("__wrap_");
            gt_build_dir_add(dir, gt_arena_format(&dir->arena, "-Wl,--wrap=%s", name), NULL);
        }
    }
    return GT_OK;
}

/* The library exports only gputest's entry points. A worker loads many libraries that define the
 * same names, and one could never be unloaded once libstdc++ had bound a symbol to it. */
static gt_status add_link_step(const gt_linking *l, gt_build_dir *dir, const gt_strings *objects) {
    const gt_compilation *c = dir->compilation;
    GT_TRY(gt_build_dir_write_string(dir, "gputest.map", "{ global: gputest_*; local: *; };\n"));
    gt_build_dir_start(dir, gt_build_dir_host_compiler(dir));
    gt_build_dir_add_output(dir, LIBRARY, false);
    gt_build_dir_add(dir, "-pthread", "-gz=none",
                     "-Wl,--no-undefined,--version-script=gputest.map,--disable-new-dtags", NULL);
    gt_build_dir_add_all(dir, objects);
    GT_TRY(link_support_objects(l, dir));
    if (gt_libraries_simulate_runtime(c)) {
        gt_build_dir_add(dir, STUBS, NULL);
        gt_build_dir_add_includes(dir, &c->toolkit->support_folder, 1);
    }
    if (c->compilers != GT_BY_NVCC_AND_HOST)
        gt_build_dir_add_all(dir, &c->snapshot->options.common);
    gt_build_dir_add_all(dir, &c->snapshot->options.host);
    gt_build_dir_add_all(dir, &c->snapshot->options.linker);
    gt_build_dir_add_all(dir, &l->libraries);
    /* A C compiler's driver, as in -ccbin gcc, would leave out the first two. */
    gt_build_dir_add(dir, "-lstdc++", "-lm", "-ldl", "-lrt", NULL);
    gt_build_dir_add(dir, "-shared", "-fPIC", "-fno-lto", "-Wl,--trace", NULL);
    return GT_OK;
}

gt_status gt_linking_link(const gt_linking *l, gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    gt_build_result *result = dir->result;
    gt_strings objects = {0}, calls = {0};
    for (size_t i = 0; i < c->units.count; i++)
        (void)GT_LIST_ADD(&dir->arena, objects, gt_build_dir_unit(dir, i, "o"));
    GT_TRY(list_cuda_calls(dir, &objects, &calls));
    if (calls.count && c->compilers != GT_BY_NVCC_AND_HOST)
        return GT_FAIL(&result->error, GT_ERROR_UNSUPPORTED, "the source calls %s", calls.items[0]);
    if (gt_libraries_simulate_runtime(c))
        GT_TRY(write_stubs(dir, &calls));
    if (c->cuda_count && c->links)
        GT_TRY(link_device_code(dir, &objects));
    GT_TRY(add_link_step(l, dir, &objects));
    gt_status status = gt_build_dir_run(dir);
    if ((result->is_link_failure = status == GT_ERROR_COMPILE))
        gt_diagnostics_explain_link_failure(&result->log);
    GT_TRY(status);
    gt_libraries_note_archives(dir, gt_build_dir_log(dir, LIBRARY));
    return gt_build_dir_collect(dir, LIBRARY, GT_PART_LIBRARY);
}
