#include "compile/build.h"

#include "base/clock.h"
#include "compile/dependencies.h"
#include "compile/diagnostics.h"
#include "compile/reflect/ptx_types.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUILDS_IN_MEMORY = 256, SECONDS_TO_WAIT = 300, MICROSECONDS_BETWEEN_TRIES = 5000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gt_build *recent[BUILDS_IN_MEMORY]; /* the memory cache, with the latest used first */

gt_build *gt_build_hold(gt_build *build) {
    atomic_fetch_add(&build->references, 1);
    return build;
}

void gt_build_release(gt_build *build) {
    if (build && atomic_fetch_sub(&build->references, 1) == 1) {
        gt_build_release(build->parents[0]);
        gt_build_release(build->parents[1]);
        gt_arena_free(&build->arena);
        gt_text_free(&build->own_bundle);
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

/* The index of the build with this key; or else of the first empty place, or of the oldest build.
 */
static size_t place_for(gt_digest key) {
    size_t i = 0;
    while (i + 1 < BUILDS_IN_MEMORY && recent[i] && !gt_hash_equal(recent[i]->key, key))
        i++;
    return i;
}

/* Puts the build first, in exchange for the one at `place`. The caller must release that one. */
static gt_build *put_first(gt_build *build, size_t place) {
    gt_build *removed = recent[place];
    memmove(recent + 1, recent, place * sizeof(gt_build *));
    recent[0] = gt_build_hold(build);
    return removed;
}

static gt_build *find_in_memory(gt_digest key) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    take_lock();
    size_t place = place_for(key);
    bool is_found = recent[place] && gt_hash_equal(recent[place]->key, key);
    gt_build *build = is_found ? put_first(recent[place], place) : NULL;
    drop_lock();
    return build;
}

static gt_digest key_of(const gt_build_request *request) {
    gt_digest key = request->snapshot->digest;
    gt_hash_add_string(&key, GT_ARTIFACT_FORMAT);
    gt_hash_add(&key, &request->toolkit->digest, sizeof(gt_digest));
    gt_hash_add_string(&key, request->target.architecture);
    size_t choices[] = {request->target.ptx_only,
                        request->target.is_interpreted,
                        gt_target_is_chosen(&request->target, &request->snapshot->options),
                        request->snapshot->options.architectures.count > 0, /* it is never raised */
                        request->probe.kind,
                        request->probe.unit,
                        request->goal == GT_GOAL_SYMBOLS,
                        request->probe.pinned == GT_PINNED_CERTAINLY};
    gt_hash_add(&key, choices, sizeof choices);
    gt_hash_add_string(&key, request->probe.expression);
    gt_hash_add_string(&key, request->probe.name);
    gt_hash_add(&key, &request->environment_digest, sizeof request->environment_digest);
    return key;
}

static gt_status unpack(const gt_build_request *request, gt_build *build, const gt_text *artifact,
                        gt_error *error) {
    gt_compiler_output output = {.is_ptx = request->snapshot->is_ptx};
    for (gt_part part = {0}; gt_artifact_next(artifact, &part);) {
        if (part.kind == GT_PART_IMAGE && !request->target.is_interpreted) {
            build->image = gt_arena_copy(&build->arena, part.bytes, part.size);
            build->image_size = part.size;
        } else if (part.kind == GT_PART_PTX) {
            (void)GT_LIST_ADD(&build->arena, output.ptx, part.bytes);
        } else if (part.kind == GT_PART_DEBUG_PTX) {
            (void)GT_LIST_ADD(&build->arena, output.debug_ptx, part.bytes);
        } else if (part.kind == GT_PART_ARCHITECTURE) {
            build->architecture = gt_arena_string(&build->arena, part.bytes);
        } else if (part.kind == GT_PART_LABEL) {
            (void)GT_LIST_ADD(&build->arena, output.labels, part.bytes);
        } else if (part.kind == GT_PART_CALLABLE && part.size >= sizeof(gt_callable_header)) {
            gt_callable_header header;
            memcpy(&header, part.bytes, sizeof header);
            (void)GT_LIST_ADD(&build->arena, output.callables,
                              (gt_callable){part.bytes + sizeof header, header.unit, header.is_c,
                                            header.is_listed, header.id});
        } else if (part.kind == GT_PART_MISSING_HOOKS && part.size == sizeof(gt_missing_hooks)) {
            memcpy(&build->missing_hooks, part.bytes, part.size);
        } else if (part.kind == GT_PART_SYMBOLS && part.size >= sizeof(gt_symbols_header)) {
            gt_unit_symbols symbols = {
                .names = gt_arena_string(&build->arena, part.bytes + sizeof symbols.header)};
            memcpy(&symbols.header, part.bytes, sizeof symbols.header);
            (void)GT_LIST_ADD(&build->arena, build->symbols, symbols);
        } else if (part.kind == GT_PART_LIBRARY) {
            output.library = build->library = gt_arena_copy(&build->arena, part.bytes, part.size);
            output.library_size = build->library_size = build->arena.failed ? 0 : part.size;
        }
        build->by_nvcc |= part.kind == GT_PART_BY_NVCC || part.kind == GT_PART_LIBRARY;
        output.has_empty_kernels = build->checks_optimised |= part.kind == GT_PART_CHECKS_OPTIMISED;
        output.is_linked = build->is_linked |= part.kind == GT_PART_LINKED;
    }
    if (output.ptx.count) {
        gt_ptx_bundle_make(&build->own_bundle, request, artifact, !build->checks_optimised);
        build->bundle = build->own_bundle.data;
        build->bundle_size = build->own_bundle.size;
    }
    if (request->target.is_interpreted) {
        build->image = build->bundle;
        build->image_size = build->bundle_size;
    }
    gt_text warning = {0};
    gt_diagnostics_warn_of_host_calls(&warning, artifact);
    build->warning = gt_arena_take(&build->arena, &warning);
    gt_dependencies_copy(&build->dependencies, artifact, request->toolkit->support_folder);
    if (build->dependencies.failed || build->own_bundle.failed)
        return GT_FAIL_MEMORY(error);
    return gt_signatures_read(&build->signatures, &build->arena, &output, error);
}

/* Waits for any other thread or process that is making the same build, up to a limit since it may
 * be suspended. A nested call from a signal handler does not wait, as its thread may hold the lock.
 */
static gt_status compile_once(const gt_build_request *request, gt_digest key,
                              const gt_text *environment, const gt_build_caller *caller,
                              gt_text *artifact, gt_build_failure *failure, gt_error *error) {
    const gt_interrupt *interrupt = &caller->interrupt;
    gt_cache_lock entry_lock;
    static _Thread_local unsigned nesting;
    double deadline = gt_clock_now() + (nesting ? 0 : SECONDS_TO_WAIT);
    while (!gt_cache_try_lock(&request->cache, key, &entry_lock) && gt_clock_now() < deadline) {
        if (interrupt->should_stop(interrupt->context))
            return GT_FAIL(error, GT_ERROR_INTERRUPTED, "interrupted");
        usleep(MICROSECONDS_BETWEEN_TRIES);
    }
    gt_status status = GT_OK;
    nesting++;
    if (!gt_dependencies_load(&request->cache, key, artifact) &&
        (status = gt_builder_compile(request, environment, caller, artifact, failure, error)) ==
            GT_OK)
        gt_cache_store(&request->cache, key, artifact);
    nesting--;
    gt_cache_unlock(&entry_lock);
    return status;
}

static gt_status fetch(const gt_build_request *request, const gt_build_caller *caller,
                       gt_build *build, gt_build_failure *failure, gt_error *error) {
    gt_text artifact = {0}, environment = {0};
    gt_status status = GT_OK;
    if (!gt_dependencies_load(&request->cache, build->key, &artifact)) {
        caller->begin(caller->interrupt.context, &environment);
        status = compile_once(request, build->key, &environment, caller, &artifact, failure, error);
    }
    if (status == GT_OK)
        status = unpack(request, build, &artifact, error);
    gt_text_free(&artifact);
    gt_text_free(&environment);
    return status;
}

static void remember(gt_build *build) {
    take_lock();
    gt_build *removed = put_first(build, place_for(build->key));
    drop_lock();
    gt_build_release(removed);
}

gt_status gt_build_get(const gt_build_request *request, const gt_build_caller *caller,
                       gt_build **found, gt_build_failure *failure, gt_error *error) {
    gt_digest key = key_of(request);
    gt_build *build = find_in_memory(key);
    if (!build || !gt_dependencies_unchanged(&build->dependencies)) {
        gt_build_release(build);
        if (!(build = calloc(1, sizeof *build)))
            return GT_FAIL_MEMORY(error);
        build->key = key;
        gt_status status = fetch(request, caller, gt_build_hold(build), failure, error);
        if (status != GT_OK) {
            gt_build_release(build);
            return status;
        }
        remember(build);
    }
    *found = build;
    return GT_OK;
}

static gt_status apply_signature(gt_build *build, size_t position, gt_error *error) {
    const gt_kernel *declared = build->parents[1]->signatures.probed_kernel;
    gt_kernel *kernel = gt_arena_duplicate(
        &build->arena, &build->signatures.kernels.items[position], sizeof *kernel);
    if (!kernel)
        return GT_FAIL_MEMORY(error);
    GT_TRY(gt_ptx_types_check(kernel, declared, &build->arena, error));
    kernel->parameters = declared->parameters;
    kernel->parameters_size = declared->parameters_size;
    kernel->follows_pointers |= declared->follows_pointers;
    build->signatures.kernels.items = kernel;
    build->signatures.kernels.count = 1;
    return GT_OK;
}

gt_status gt_build_with_signature(gt_build *ptx, size_t position, gt_build *declaration,
                                  gt_build **found, gt_error *error) {
    gt_digest key = ptx->key;
    gt_hash_add(&key, &declaration->key, sizeof key);
    gt_hash_add(&key, &position, sizeof position);
    if ((*found = find_in_memory(key)))
        return GT_OK;
    gt_build *build = malloc(sizeof *build);
    if (!build)
        return GT_FAIL_MEMORY(error);
    *build = (gt_build){key,           ptx->signatures,
                        ptx->image,    ptx->image_size,
                        ptx->bundle,   ptx->bundle_size,
                        .warning = "", .parents = {gt_build_hold(ptx), gt_build_hold(declaration)}};
    gt_status status = apply_signature(gt_build_hold(build), position, error);
    if (status == GT_OK)
        remember(*found = build);
    else
        gt_build_release(build);
    return status;
}
