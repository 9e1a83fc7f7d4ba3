#include "builder/error_names.h"

#include "base/dynamic_loader.h"
#include "builder/host/libraries.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROWS "gputest-errors.txt"

#define FUNCTIONS(X)                                                                               \
    X(name, cudaGetErrorName, const char *, (int))                                                 \
    X(description, cudaGetErrorString, const char *, (int))

enum { UNKNOWN_CODE = -1, LAST_CODE = 10000 }; /* the last is cudaErrorApiFailureBase */

static void add_literal(gt_text *rows, const char *text) {
    gt_text_add(rows, ",\"");
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        gt_text_format(rows, *c < ' ' || strchr("\"\\", *c) ? "\\%03o" : "%c", *c);
    gt_text_add(rows, "\"");
}

static bool write_rows(gt_build_dir *dir, const char *library) {
    static const char *const symbols[] = {FUNCTIONS(GT_DYNAMIC_LOADER_SYMBOL) NULL};
    struct {
        FUNCTIONS(GT_DYNAMIC_LOADER_MEMBER)
    } runtime;
    gt_error ignored;
    if (gt_dynamic_loader_load(library, symbols, &runtime, &ignored) != GT_OK)
        return false;
    const char *unknown = runtime.name(UNKNOWN_CODE);
    gt_text rows = {0};
    for (int code = UNKNOWN_CODE; code <= LAST_CODE; code++) {
        if (code != UNKNOWN_CODE && strcmp(runtime.name(code), unknown) == 0)
            continue;
        gt_text_format(&rows, "{%d", code);
        add_literal(&rows, runtime.name(code));
        add_literal(&rows, runtime.description(code));
        gt_text_add(&rows, "},");
    }
    return !rows.failed && gt_build_dir_write_string(dir, ROWS, gt_text_string(&rows)) == GT_OK;
}

/* The runtime needs no driver for this, but starts one if there is one. So a child process asks,
 * and it sees no GPU. */
const char *gt_error_names_rows(gt_build_dir *dir) {
    const char *library = gt_libraries_find_in_toolkit(dir, "cudart");
    pid_t child = library ? fork() : -1;
    if (child == 0)
        _exit(setenv("CUDA_VISIBLE_DEVICES", "", true) != 0 || !write_rows(dir, library));
    int status = -1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status != 0 || gt_build_dir_read(dir, ROWS) != GT_OK)
        return NULL;
    return gt_arena_string(dir->arena, gt_text_string(&dir->contents));
}

const char *gt_error_names_option(gt_build_dir *dir) {
    const char *rows = gt_error_names_rows(dir);
    return rows ? gt_arena_format(dir->arena, "-DGPUTEST_ERRORS=%s", rows) : NULL;
}
