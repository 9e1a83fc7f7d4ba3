#include "compile/build.h"

#include "compile/artifact.h"
#include "compile/bundling.h"
#include "compile/compiler.h"
#include "compile/dependencies.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Change this when the same recipe would give another artifact. */
#define FORMAT "gputest artifact 4"

/* An error in a file of this name means that the name asked about is wrong. */
#define PROBE_LABEL "<name>"

enum { BUILDS_IN_MEMORY = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gt_build *newest; /* the memory cache, a list by time of last use */

gt_build *gt_build_hold(gt_build *build) {
    atomic_fetch_add(&build->holders, 1);
    return build;
}

void gt_build_release(gt_build *build) {
    if (build && atomic_fetch_sub(&build->holders, 1) == 1) {
        gt_arena_free(&build->arena);
        gt_text_free(&build->dependencies);
        free(build);
    }
}

static void take_lock(void) {
    pthread_mutex_lock(&lock);
}

static void drop_lock(void) {
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* Unlinks the build with this key, if any, and hands over the cache's hold on it. */
static gt_build *unlink_build(gt_digest key) {
    for (gt_build **link = &newest; *link; link = &(*link)->older) {
        gt_build *build = *link;
        if (gt_hash_equal(build->key, key)) {
            *link = build->older;
            return build;
        }
    }
    return NULL;
}

static gt_build *recall(gt_digest key) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    take_lock();
    gt_build *build = unlink_build(key);
    if (build) {
        build->older = newest;
        newest = gt_build_hold(build);
    }
    drop_lock();
    return build;
}

static void remember(gt_build *build) {
    take_lock();
    gt_build *dropped = unlink_build(build->key);
    build->older = newest;
    newest = gt_build_hold(build);
    gt_build *last = newest;
    for (size_t count = 1; last && count < BUILDS_IN_MEMORY; count++)
        last = last->older;
    if (last && last->older) {
        dropped = last->older;
        last->older = NULL;
    }
    drop_lock();
    gt_build_release(dropped);
}

static gt_digest key_of(const gt_recipe *recipe) {
    static const char *const environment[] = {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
                                              "NVCC_CCBIN", "CPATH", "CPLUS_INCLUDE_PATH"};
    gt_digest key = recipe->program->digest;
    gt_hash_add_string(&key, FORMAT);
    gt_hash_add(&key, &recipe->toolkit->digest, sizeof(gt_digest));
    gt_hash_add_string(&key, recipe->target.architecture);
    size_t choices[] = {recipe->target.ptx_only, recipe->target.is_interpreted, recipe->probe.kind,
                        recipe->probe.unit};
    gt_hash_add(&key, choices, sizeof choices);
    gt_hash_add_string(&key, recipe->probe.kind ? recipe->probe.expression : "");
    for (size_t i = 0; i < sizeof environment / sizeof *environment; i++) {
        const char *value = getenv(environment[i]);
        gt_hash_add_string(&key, value ? value : "");
    }
    return key;
}

static const char *probe_text(const gt_probe *probe, gt_arena *arena) {
    if (probe->kind == GT_PROBE_KERNEL)
        return gt_arena_format(arena,
                               "#include <" GT_PROBE_HEADER ">\n"
                               "extern \"C\" __global__ void " GT_PROBE_NAME
                               "(void** gputest_out) {\n"
                               "#line 1 \"" PROBE_LABEL "\"\n  auto gputest_kernel = (%s);\n"
                               "  *gputest_out = (void*)gputest_kernel;\n"
                               "  gputest_describe(gputest_kernel);\n}\n",
                               probe->expression);
    return gt_arena_format(arena,
                           "#line 1 \"" PROBE_LABEL "\"\nusing gputest_type = %s;\n"
                           "extern \"C\" __global__ void " GT_PROBE_NAME
                           "(gputest_type* gputest_out) {\n"
                           "  *(char*)gputest_out = (char)sizeof(gputest_type);\n}\n",
                           probe->expression);
}

static gt_compilation prepare(const gt_recipe *recipe, gt_arena *arena) {
    gt_compilation compilation = {
        recipe->toolkit, recipe->program, recipe->target, {0}, recipe->probe.unit};
    for (size_t i = 0; i < recipe->program->units.count; i++) {
        bool probed = recipe->probe.kind && recipe->probe.unit == i;
        const char *text = gt_arena_format(
            arena, "%s%s%s", i == 0 ? "#include <" GT_CONSOLE_HEADER ">\n" : "",
            recipe->program->units.items[i].text, probed ? probe_text(&recipe->probe, arena) : "");
        (void)GT_LIST_ADD(arena, compilation.units, text);
    }
    return compilation;
}

static const char *why_only_nvcc(const gt_program *program) {
    if (program->units.count > 1 || program->options.relocatable)
        return "linking device code";
    if (program->options.needs_nvcc)
        return "the option --nvcc";
    return program->searches_folders ? "an #include whose name the source works out" : NULL;
}

/* NVRTC would take such a source, and give it another meaning than the user's own build does. */
static bool prefers_nvcc(const gt_program *program) {
    static const char *const host_names[] = {"__NVCC__",  "__GNUC__",    "__linux",  "__unix",
                                             "__x86_64",  "__aarch64__", "__LP64__", "_BYTE_ORDER",
                                             "_ENDIAN__", "__SIZEOF_",   "int_fast"};
    for (size_t i = 0; i < program->files.count; i++)
        for (size_t name = 0; name < sizeof host_names / sizeof *host_names; name++)
            if (strstr(program->files.items[i].text, host_names[name]))
                return true;
    return program->options.prefers_nvcc;
}

/* The source's warnings come first in a probe's log, and were not the trouble. */
static void start_at_first_error(gt_text *log) {
    const char *text = gt_text_string(log), *start = strstr(text, "): error");
    while (start && start > text && start[-1] != '\n')
        start--;
    if (start) {
        log->size -= (size_t)(start - text);
        memmove(log->data, start, log->size + 1);
    }
}

#define NVCC_ADVICE "Install a CUDA toolkit, or gputest's cu13 extra, and g++."

/* NVRTC goes first, for speed. What it rejects may only be host code, so nvcc has the last word. */
static gt_status run_compilers(const gt_compilation *compilation, const gt_probe *probe,
                               gt_text *artifact, gt_text *log, gt_error *error) {
    const char *reason = why_only_nvcc(compilation->program);
    bool has_nvcc = compilation->toolkit->nvcc_path;
    if (reason && !has_nvcc)
        return GT_FAIL(error, GT_ERROR_BACKEND, "%s needs nvcc, which was not found. " NVCC_ADVICE,
                       reason);
    if (reason || (has_nvcc && (probe->by_nvcc || prefers_nvcc(compilation->program))))
        return gt_nvcc_compile(compilation, artifact, log, error);
    gt_status status = gt_nvrtc_compile(compilation, artifact, log, error);
    if (probe->kind)
        start_at_first_error(log);
    if (status != GT_ERROR_COMPILE || gt_text_starts_with(gt_text_string(log), PROBE_LABEL))
        return status;
    if (!has_nvcc) {
        gt_text_add(log,
                    "\nThis is NVRTC's verdict. Host code and most standard headers need nvcc, "
                    "which was not found. " NVCC_ADVICE);
        return status;
    }
    gt_text_free(artifact);
    gt_text second = {0};
    status = gt_nvcc_compile(compilation, artifact, &second, error);
    if (status != GT_OK && !strstr(gt_text_string(&second), "error"))
        gt_text_add(log, "\nThat is NVRTC's verdict. nvcc could not give its own:\n");
    else
        gt_text_free(log);
    gt_text_add(log, gt_text_string(&second));
    gt_text_free(&second);
    return status;
}

static gt_status compile(const gt_recipe *recipe, gt_text *artifact, gt_text *log,
                         gt_error *error) {
    gt_arena arena = {0};
    gt_compilation compilation = prepare(recipe, &arena);
    gt_status status = arena.failed
                           ? GT_FAIL_MEMORY(error)
                           : run_compilers(&compilation, &recipe->probe, artifact, log, error);
    gt_arena_free(&arena);
    if (recipe->probe.kind)
        start_at_first_error(log);
    return status == GT_OK && artifact->failed ? GT_FAIL_MEMORY(error) : status;
}

static gt_status unpack(const gt_recipe *recipe, gt_build *build, const gt_text *artifact,
                        gt_error *error) {
    gt_strings ptx = {0}, debug_ptx = {0};
    for (gt_part part = {0}; gt_artifact_next(artifact, &part);) {
        if (part.kind == GT_PART_IMAGE && !recipe->target.is_interpreted) {
            build->image = gt_arena_copy(&build->arena, part.bytes, part.size);
            build->image_size = part.size;
        } else if (part.kind == GT_PART_PTX) {
            (void)GT_LIST_ADD(&build->arena, ptx, part.bytes);
        } else if (part.kind == GT_PART_DEBUG_PTX) {
            (void)GT_LIST_ADD(&build->arena, debug_ptx, part.bytes);
        } else if (part.kind == GT_PART_DEPENDENCY) {
            gt_artifact_add(&build->dependencies, part.kind, part.bytes, part.size);
        }
        build->by_nvcc |= part.kind == GT_PART_BY_NVCC;
    }
    if (recipe->target.is_interpreted) {
        gt_text bundle = {0};
        gt_bundling_make(&bundle, recipe->toolkit, recipe->program, artifact);
        build->image_size = bundle.size;
        build->image = gt_arena_take(&build->arena, &bundle);
    }
    if (build->dependencies.failed)
        return GT_FAIL_MEMORY(error);
    return gt_interface_read(&build->interface, &build->arena, &ptx, &debug_ptx, error);
}

static gt_status fetch(const gt_recipe *recipe, gt_build *build, gt_text *log, gt_error *error) {
    gt_text artifact = {0};
    gt_status status = GT_OK;
    if (!gt_cache_load(&recipe->cache, build->key, &artifact) ||
        !gt_dependencies_unchanged(&artifact)) {
        gt_text_free(&artifact);
        status = compile(recipe, &artifact, log, error);
        if (status == GT_OK)
            gt_cache_store(&recipe->cache, build->key, &artifact);
    }
    if (status == GT_OK)
        status = unpack(recipe, build, &artifact, error);
    gt_text_free(&artifact);
    return status;
}

gt_status gt_build_get(const gt_recipe *recipe, gt_build **found, gt_text *log, gt_error *error) {
    gt_digest key = key_of(recipe);
    gt_build *build = recall(key);
    if (!build || !gt_dependencies_unchanged(&build->dependencies)) {
        gt_build_release(build);
        if (!(build = calloc(1, sizeof *build)))
            return GT_FAIL_MEMORY(error);
        build->key = key;
        gt_status status = fetch(recipe, gt_build_hold(build), log, error);
        if (status != GT_OK) {
            gt_build_release(build);
            return status;
        }
        remember(build);
    }
    *found = build;
    return GT_OK;
}
