/* A temporary folder in which compilers run. nvcc hands its arguments to a shell, so it is given
 * none of the user's paths: it sees the program's files by their made-up names, and folders through
 * links. Start with gt_build_dir_open, and end with gt_build_dir_close, even after a failure. */
#ifndef GT_BUILDER_BUILD_DIR_H
#define GT_BUILDER_BUILD_DIR_H

#include "builder/compiler.h"
#include "compile/artifact.h"

#include <stdatomic.h>

/* One run of a program. */
typedef struct {
    gt_strings arguments;
    size_t unit; /* that it compiles, or SIZE_MAX */
    gt_text log;
    bool failed;
} gt_build_step;

typedef struct {
    const gt_compilation *compilation;
    gt_arena arena; /* holds all that the functions below return */
    const char *folder;
    int64_t started;
    gt_strings linked_folders; /* item N is reached as a link */
    size_t links_made;
    GT_LIST(gt_build_step *) steps;
    atomic_size_t next; /* to be run */
    atomic_bool failed;
    size_t failed_unit; /* the unit of the step that failed last, or SIZE_MAX */
} gt_build_dir;

/* Writes the program's files, and each unit's text as "cu". */
gt_status gt_build_dir_open(gt_build_dir *dir, const gt_compilation *compilation, gt_error *error);
void gt_build_dir_close(gt_build_dir *dir);

const char *gt_build_dir_path(gt_build_dir *dir, const char *name);
const char *gt_build_dir_unit(gt_build_dir *dir, size_t unit, const char *ending);
gt_status gt_build_dir_write(gt_build_dir *dir, const char *name, const char *bytes, size_t size,
                             gt_error *error);
gt_status gt_build_dir_read(gt_build_dir *dir, const char *name, gt_text *bytes, gt_error *error);

/* Begins a step. The next two add to the latest one; the arguments end in NULL. */
void gt_build_dir_start(gt_build_dir *dir, const char *executable);
void gt_build_dir_add(gt_build_dir *dir, ...) __attribute__((sentinel));
void gt_build_dir_add_all(gt_build_dir *dir, const gt_strings *arguments);

/* If the latest step fails, that is this unit's fault. */
void gt_build_dir_set_unit(gt_build_dir *dir, size_t unit);

/* Adds -I options: for these folders, or for all that a unit needs, which is then to blame. */
void gt_build_dir_add_includes(gt_build_dir *dir, const char *const *folders, size_t count);
void gt_build_dir_add_unit_includes(gt_build_dir *dir, size_t unit);

/* Runs the steps that have yet to run, side by side. GT_ERROR_COMPILE leaves the words of the first
 * that failed in `log`. */
gt_status gt_build_dir_run(gt_build_dir *dir, gt_text *log, gt_error *error);

/* These add to the artifact: a file, or the headers that a compiler listed in one. `unit` is
 * SIZE_MAX if it compiled none of the user's. */
gt_status gt_build_dir_collect(gt_build_dir *dir, const char *name, gt_part_kind kind,
                               gt_text *artifact, gt_error *error);
void gt_build_dir_collect_dependencies(gt_build_dir *dir, const char *name, size_t unit,
                                       gt_text *artifact);

#endif
