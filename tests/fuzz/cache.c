/* The input becomes an entry of the disk cache, which is then loaded as a build, and that as a
 * module of the cpu backend. Its first byte says what the rest is:
 *
 *   E      the entry itself
 *   A      an artifact, which is given its checksum
 *   other  an artifact's parts, with a form feed between them and a digit for the kind of each */
#include "targets.h"

#include "base/file.h"
#include "compile/build.c"

#include <inttypes.h>

static char folder[PATH_MAX - 64], header[PATH_MAX], entry[PATH_MAX];

/* Whatever file an entry depends on, the one that is read is ours. */
bool __real_gt_file_stamp(const char *path, gt_stamp *stamp);
bool __real_gt_file_read(const char *path, gt_text *text);

bool __wrap_gt_file_stamp(const char *path, gt_stamp *stamp) {
    (void)path;
    return __real_gt_file_stamp(header, stamp);
}

bool __wrap_gt_file_read(const char *path, gt_text *text) {
    (void)path;
    return __real_gt_file_read(header, text);
}

gt_status gt_builder_compile(const gt_build_request *recipe, const gt_text *environment,
                             const gt_build_caller *caller, gt_text *artifact,
                             gt_build_failure *failure, gt_error *error) {
    (void)recipe, (void)environment, (void)caller, (void)artifact, (void)failure;
    return GT_FAIL(error, GT_ERROR_COMPILE, "the entry was passed over");
}

static void do_nothing(void *context, gt_text *environment) {
    (void)context, (void)environment;
}

static void remove_folder(void) {
    gt_file_remove_folder(folder);
}

static void make_folder(void) {
    char made[PATH_MAX];
    FUZZ_REQUIRE(gt_file_make_temporary_folder(made) && strlen(made) < sizeof folder);
    strcpy(folder, made);
    atexit(remove_folder);
    snprintf(header, sizeof header, "%s/header.h", folder);
    snprintf(entry, sizeof entry, "%s/%032d", folder, 0);
    FUZZ_REQUIRE(gt_file_write(header, "", 0));
}

/* A dependency's part is given the digest of our file. */
static void add_parts(gt_text *artifact, const char *next, const char *end) {
    for (const char *stop; next < end; next = stop + 1) {
        stop = memchr(next + 1, '\f', (size_t)(end - next - 1));
        stop = stop ? stop : end;
        if (*next - '0' == GT_PART_DEPENDENCY)
            gt_dependencies_add(artifact, header, INT64_MAX);
        else
            gt_artifact_add(artifact, (gt_part_kind)(*next - '0'), next + 1,
                            (size_t)(stop - next - 1));
    }
}

static bool store(const gt_cache *cache, const char *input, size_t size) {
    gt_text artifact = {0};
    unlink(entry);
    if (*input == 'E')
        return gt_file_write(entry, input + 1, size - 1);
    if (*input == 'A')
        gt_text_append(&artifact, input + 1, size - 1);
    else if (size)
        add_parts(&artifact, input + 1, input + size);
    bool is_whole = !artifact.failed;
    gt_cache_store(cache, (gt_digest){0}, &artifact);
    gt_text_free(&artifact);
    return is_whole;
}

static gt_status use(const gt_build_request *recipe, gt_build *build, FILE *out, gt_error *error) {
    GT_TRY(fetch(recipe, &(gt_build_caller){.begin = do_nothing}, build, NULL, error));
    fuzz_describe_interface(&build->signatures, &build->arena, out);
    if (!build->image || build->arena.failed)
        return build->arena.failed ? GT_FAIL_MEMORY(error) : GT_OK;
    gt_backend *backend = &fuzz_backend()->backend;
    uint64_t module;
    GT_TRY(backend->load(backend, build->image, GT_IMAGE_PLAIN, &module, error));
    fprintf(out, "loaded\n");
    backend->unload(backend, module);
    return GT_OK;
}

gt_status fuzz_cache(const char *input, size_t size, FILE *out, gt_error *error) {
    if (!*folder)
        make_folder();
    static const gt_toolkit toolkit = {.support_folder = "support"};
    static const gt_snapshot snapshot;
    gt_build_request recipe = {&toolkit, &snapshot, .target.is_interpreted = true,
                               .cache = {folder, UINT64_MAX}};
    gt_build *build = store(&recipe.cache, input, size) ? calloc(1, sizeof *build) : NULL;
    if (!build)
        return GT_FAIL_MEMORY(error);
    gt_status status = use(&recipe, gt_build_hold(build), out, error);
    gt_build_release(build);
    return status;
}
