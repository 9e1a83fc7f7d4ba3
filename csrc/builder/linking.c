#include "builder/linking.h"

#include "base/file.h"
#include "builder/libraries.h"
#include "builder/nvcc.h"
#include "compile/dependencies.h"
#include "compile/reflect/elf.h"

#include <stdlib.h>
#include <string.h>

#define LIBRARY "gputest-library.so"

const char *gt_linking_compiler(gt_build_dir *dir) {
    const char *chosen = dir->compilation->snapshot->options.host_compiler;
    chosen = chosen ? chosen : getenv("NVCC_CCBIN");
    if (!chosen || !*chosen)
        return "g++";
    const char *inside = gt_arena_format(&dir->arena, "%s/g++", chosen);
    return gt_file_exists(inside) ? inside : chosen;
}

static const char *named(gt_linking *l, const char *support_object, const char *ending) {
    return gt_arena_format(&l->dir->arena, "%s.%s", strrchr(support_object, '/') + 1, ending);
}

static void start_support_object_step(gt_linking *l, const char *name) {
    gt_build_dir *dir = l->dir;
    const gt_compilation *c = dir->compilation;
    gt_build_dir_start(dir, gt_linking_compiler(dir));
    gt_build_dir_add(dir, "-std=c++17", "-w", "-fPIC", "-fvisibility=hidden", "-c", "-MD", "-MF",
                     named(l, name, "d"), "-o", named(l, name, "o"),
                     gt_arena_format(&dir->arena, "-DGPUTEST_ARCHITECTURE=%ld",
                                     strtol(c->target.architecture, NULL, 10)),
                     gt_arena_format(&dir->arena, "%s/%s.cpp", c->toolkit->support_folder, name),
                     NULL);
    gt_build_dir_add_includes(dir, &c->toolkit->support_folder, 1);
    if (l->has_cuda)
        gt_build_dir_add_includes(dir, (const char *[]){gt_libraries_in_toolkit(dir, "include")},
                                  1);
    gt_build_dir_add_includes(dir, c->toolkit->header_folders.items,
                              c->toolkit->header_folders.count);
}

/* The library depends on what each support object does. */
static void add_dependencies(const gt_text *support_object, gt_text *artifact) {
    for (gt_part part = {0}; gt_artifact_next(support_object, &part);)
        if (part.kind == GT_PART_DEPENDENCY)
            gt_artifact_add(artifact, part.kind, part.bytes, part.size);
    artifact->failed |= support_object->failed;
}

static gt_status add_support_object(gt_linking *l, const char *name, gt_text *artifact,
                                    gt_error *error) {
    const gt_compilation *c = l->dir->compilation;
    struct gt_support_object *support_object = &l->support_objects[l->support_object_count++];
    *support_object = (struct gt_support_object){name, c->toolkit->digest, false};
    gt_hash_add_string(&support_object->key, GT_ARTIFACT_FORMAT);
    gt_hash_add_string(&support_object->key, name);
    gt_hash_add_string(&support_object->key, c->target.architecture);
    gt_hash_add_string(&support_object->key, gt_linking_compiler(l->dir));
    gt_text cached = {0};
    gt_part object = {0};
    gt_status status = GT_OK;
    support_object->is_fresh = !gt_dependencies_load(l->cache, support_object->key, &cached) ||
                               !gt_artifact_next(&cached, &object);
    if (support_object->is_fresh)
        start_support_object_step(l, name);
    else
        status = gt_build_dir_write(l->dir, named(l, name, "o"), object.bytes, object.size, error);
    add_dependencies(&cached, artifact);
    gt_text_free(&cached);
    return status;
}

static bool uses_double(const gt_linking *l) {
    return l->has_cuda && l->dir->compilation->target.is_interpreted;
}

gt_status gt_linking_prepare(gt_linking *l, gt_text *artifact, gt_error *error) {
    l->libraries = gt_libraries_prepare(l->dir, l->has_cuda, artifact);
    GT_TRY(add_support_object(l, "wrappers/host_entry", artifact, error));
    if (l->has_cuda)
        GT_TRY(add_support_object(l, "cudart/runtime_watch", artifact, error));
    if (!uses_double(l))
        return GT_OK;
    GT_TRY(add_support_object(l, "cudart/runtime_double", artifact, error));
    return add_support_object(l, "cudart/heap_watch", artifact, error);
}

static gt_status keep_support_object(gt_linking *l, const struct gt_support_object *support_object,
                                     gt_text *artifact, gt_error *error) {
    gt_text own = {0};
    gt_status status = gt_build_dir_collect(l->dir, named(l, support_object->name, "o"),
                                            GT_PART_LIBRARY, &own, error);
    gt_build_dir_collect_dependencies(l->dir, named(l, support_object->name, "d"), SIZE_MAX, &own);
    if (status == GT_OK && !own.failed)
        gt_cache_store(l->cache, support_object->key, &own);
    add_dependencies(&own, artifact);
    gt_text_free(&own);
    return status;
}

static gt_status list_symbols(gt_linking *l, const char *object, bool defined, gt_strings *names,
                              gt_error *error) {
    gt_text bytes = {0};
    gt_status status = gt_build_dir_read(l->dir, object, &bytes, error);
    gt_elf_list_symbols(gt_text_string(&bytes), bytes.size, defined, &l->dir->arena, names);
    gt_text_free(&bytes);
    return status;
}

static gt_status list_cuda_calls(gt_linking *l, const gt_strings *objects, gt_strings *calls,
                                 gt_error *error) {
    gt_strings used = {0};
    for (size_t i = 0; i < objects->count; i++)
        GT_TRY(list_symbols(l, objects->items[i], false, &used, error));
    for (size_t i = 0; i < used.count; i++)
        if (gt_libraries_is_cuda_symbol(used.items[i]))
            (void)GT_LIST_ADD(&l->dir->arena, *calls, used.items[i]);
    return GT_OK;
}

/* Each CUDA function that the code uses gets a weak stub, which the double's own overrides. So what
 * the cpu backend lacks matters only if it is reached. */
static gt_status write_stubs(gt_linking *l, const gt_strings *used, gt_error *error) {
    gt_text stubs = {0};
    gt_text_add(&stubs, "#include \"wrappers/host_services.h\"\n");
    for (size_t i = 0; i < used->count; i++)
        if (!strstr(gt_text_string(&stubs),
                    gt_arena_format(&l->dir->arena, " %s(", used->items[i])))
            gt_text_format(
                &stubs,
                "extern \"C\" __attribute__((weak, visibility(\"hidden\"))) void %s() {\n"
                "  gputest_host.lacks(\"%s\");\n}\n",
                used->items[i], used->items[i]);
    const char *text = gt_arena_take(&l->dir->arena, &stubs);
    return gt_build_dir_write(l->dir, "gputest-stubs.cpp", text, strlen(text), error);
}

static gt_status link_device_code(gt_linking *l, gt_strings *objects, gt_text *log,
                                  gt_error *error) {
    gt_build_dir *dir = l->dir;
    gt_nvcc_start(dir);
    gt_build_dir_add(dir, gt_nvcc_code(dir), "-dlink", "-Xcompiler=-fPIC", "-o", "gputest-linked.o",
                     NULL);
    gt_build_dir_add_all(dir, objects);
    (void)GT_LIST_ADD(&dir->arena, *objects, "gputest-linked.o");
    return gt_build_dir_run(dir, log, error);
}

/* The library keeps its symbols to itself. A worker holds many that share names; and one that the
 * C++ library had bound a symbol to could never be unloaded. */
static gt_status start_link(gt_linking *l, const gt_strings *objects, gt_text *artifact,
                            gt_error *error) {
    gt_build_dir *dir = l->dir;
    static const char exports[] = "{ global: gputest_*; local: *; };\n";
    GT_TRY(gt_build_dir_write(dir, "gputest.map", exports, strlen(exports), error));
    gt_build_dir_start(dir, gt_linking_compiler(dir));
    gt_build_dir_add(dir, "-pthread", "-gz=none", "-o", LIBRARY,
                     "-Wl,--no-undefined,--version-script=gputest.map,--disable-new-dtags", NULL);
    gt_build_dir_add_all(dir, objects);
    gt_strings defined = {0};
    for (const struct gt_support_object *support_object = l->support_objects;
         support_object < l->support_objects + l->support_object_count; support_object++) {
        if (support_object->is_fresh)
            GT_TRY(keep_support_object(l, support_object, artifact, error));
        GT_TRY(list_symbols(l, named(l, support_object->name, "o"), true, &defined, error));
        gt_build_dir_add(dir, named(l, support_object->name, "o"), NULL);
    }
    for (size_t i = 0; i < defined.count; i++)
        if (gt_text_starts_with(defined.items[i], "__wrap_"))
            gt_build_dir_add(
                dir, gt_arena_format(&dir->arena, "-Wl,--wrap=%s", defined.items[i] + 7), NULL);
    return GT_OK;
}

/* Of what the linker prints, the lines with no colon are its trace. */
static gt_status run_linker(gt_build_dir *dir, gt_text *log, gt_error *error) {
    gt_text printed = {0};
    gt_status status = gt_build_dir_run(dir, &printed, error);
    if (status == GT_ERROR_COMPILE)
        gt_text_add(log, GT_LINK_FAILURE "\n");
    for (const char *line = gt_text_string(&printed), *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        if (memchr(line, ':', (size_t)(end - line)))
            gt_text_format(log, "%.*s\n", (int)(end - line), line);
    }
    gt_text_free(&printed);
    return status;
}

gt_status gt_linking_link(gt_linking *l, gt_text *artifact, gt_text *log, gt_error *error) {
    gt_build_dir *dir = l->dir;
    const gt_compilation *c = dir->compilation;
    gt_strings objects = {0};
    for (size_t i = 0; i < c->units.count; i++)
        (void)GT_LIST_ADD(&dir->arena, objects, gt_build_dir_unit(dir, i, "o"));
    gt_strings calls = {0};
    GT_TRY(list_cuda_calls(l, &objects, &calls, error));
    if (calls.count && !l->has_cuda)
        return GT_FAIL(error, GT_ERROR_UNSUPPORTED, "the source calls %s", calls.items[0]);
    if (uses_double(l))
        GT_TRY(write_stubs(l, &calls, error));
    if (c->cuda_count && c->links)
        GT_TRY(link_device_code(l, &objects, log, error));
    GT_TRY(start_link(l, &objects, artifact, error));
    if (uses_double(l)) {
        gt_build_dir_add(dir, "gputest-stubs.cpp", NULL);
        gt_build_dir_add_includes(dir, &c->toolkit->support_folder, 1);
    }
    if (!l->has_cuda)
        gt_build_dir_add_all(dir, &c->snapshot->options.common);
    gt_build_dir_add_all(dir, &c->snapshot->options.host);
    gt_build_dir_add_all(dir, &c->snapshot->options.linker);
    gt_build_dir_add_all(dir, &l->libraries);
    /* A C compiler's driver, as in -ccbin gcc, would leave out the first two. */
    gt_build_dir_add(dir, "-lstdc++", "-lm", "-ldl", "-lrt", NULL);
    gt_build_dir_add(dir, "-shared", "-fPIC", "-fno-lto", "-Wl,--trace", NULL);
    GT_TRY(run_linker(dir, log, error));
    gt_libraries_note_archives(dir, gt_text_string(&dir->steps.items[dir->steps.count - 1]->log),
                               artifact);
    return gt_build_dir_collect(dir, LIBRARY, GT_PART_LIBRARY, artifact, error);
}
