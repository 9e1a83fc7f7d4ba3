#include "targets.h"

#include <string.h>

fuzz_target *fuzz_find_target(const char *name) {
    static const struct {
        const char *name;
        fuzz_target *run;
    } all[] = {{"ptx", fuzz_ptx},
               {"debug", fuzz_debug},
               {"names", fuzz_names},
               {"cache", fuzz_cache},
               {"interpreter", fuzz_interpreter},
               {"compare", fuzz_compare}};
    for (size_t i = 0; name && i < sizeof all / sizeof *all; i++)
        if (strcmp(all[i].name, name) == 0)
            return all[i].run;
    fprintf(stderr, "there is no target %s\n", name ? name : "");
    exit(EXIT_FAILURE);
}

gt_status fuzz_run(fuzz_target *target, const void *input, size_t size, FILE *out,
                   gt_error *error) {
    char *copy = malloc(size + 1);
    if (!copy)
        return GT_FAIL_MEMORY(error);
    memcpy(copy, input, size);
    copy[size] = '\0';
    *error->message = '\0';
    gt_status status = target(copy, size, out, error);
    FUZZ_REQUIRE(status == GT_OK || (error->status == status && *error->message));
    free(copy);
    return status;
}

gt_status fuzz_finish(gt_arena *arena, gt_status status, gt_error *error) {
    bool failed = arena->failed;
    gt_arena_free(arena);
    return status == GT_OK && failed ? GT_FAIL_MEMORY(error) : status;
}

/* Takes the place of the core's; see arena.c. */
void *gt_arena_allocate(gt_arena *arena, size_t size) {
    void *fuzz_add_chunk(gt_arena *, size_t);
    return fuzz_add_chunk(arena, size);
}
