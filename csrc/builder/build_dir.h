/* A temporary folder in which compilers run, and the commands ("steps") to run there.
 *
 * nvcc passes its arguments through a shell, so it is given none of the user's paths. It sees the
 * snapshot's files under their generated names, and the user's folders through symbolic links.
 *
 * The strings that these functions return live in the compilation's arena. Outputs and errors go to
 * the caller's result. */
#pragma once

#include "base/table.h"
#include "builder/compiler.h"

/* What a step is to do, if its arguments have nvcc compile a CUDA unit to an object. */
typedef enum {
    GT_NVCC_OTHER,
    GT_NVCC_TO_OBJECT,
    GT_NVCC_TO_LISTED,   /* only preprocess, into the unit's "listed" and "host.listed" files */
    GT_NVCC_FROM_LISTED, /* compile those, followed by its "thunks" and "host.thunks" files */
} gt_nvcc_goal;

typedef struct {
    gt_strings arguments;
    size_t unit;        /* the unit to blame if it fails, or SIZE_MAX */
    const char *input;  /* the unit's file that it reads, or NULL */
    const char *output; /* the file that it makes, or NULL */
    gt_strings files;   /* that one, and any others that it may leave for later steps */
    gt_text log;
    gt_text dependencies; /* once they are known, if it lists its headers */
    gt_nvcc_goal nvcc_goal;
    struct gt_nvcc_phases *phases; /* that are run in place of nvcc, or NULL */
    bool lists_headers, preprocesses_with_nvcc;
    bool compiles; /* it starts on a unit's code, which counts towards the build's progress */
    bool retries_without_last; /* if it fails, it runs again without its last argument */
    bool is_cached, failed;
} gt_build_step;

typedef struct {
    const char *name, *folder;
} gt_build_link;

typedef struct {
    const gt_compilation *compilation;
    gt_build_result *result;
    gt_arena *arena;     /* the compilation's */
    int64_t started;     /* see gt_dependencies_now */
    gt_text contents;    /* of the file last read. The functions that collect overwrite it */
    gt_build_step *step; /* the latest; or `spare`, if there was no memory for it */
    bool has_marks;      /* a unit that includes GT_MARKS_HEADER first sees marked declarations */
    const char *hook_options;   /* for the host compiler, or NULL; see access_hooks.h */
    gt_table unit_hook_options; /* likewise, by the name of a unit's own host compiler */
    gt_missing_hooks missing_hooks;
    gt_strings unit_names; /* hexadecimal digits that come from each unit's label */
    bool has_googletest;   /* see googletest.h */
    bool is_preprocessed;  /* its one unit has been, by a step with GT_NVCC_TO_LISTED */
    bool has_source_error; /* the host's front end has rejected a unit */
    char folder[PATH_MAX];
    /* The rest is private. */
    enum { GT_STANDARD_UNKNOWN, GT_STANDARD_OLD, GT_STANDARD_RECENT } default_standard;
    gt_build_step spare;
    GT_LIST(gt_build_link) links;
    size_t links_made;
    GT_LIST(gt_build_step) steps;
    size_t steps_run;
} gt_build_dir;

typedef gt_status gt_build_dir_task(gt_build_dir *dir);

/* Makes a folder with the snapshot's files, and each unit's text with the extension "cu". Runs
 * `task` there, and removes the folder. */
gt_status gt_build_dir_use(const gt_compilation *c, gt_build_dir_task *task,
                           gt_build_result *result);

const char *gt_build_dir_path(gt_build_dir *dir, const char *name);

/* The name of one of a unit's files. It does not depend on the unit's position. */
const char *gt_build_dir_unit(gt_build_dir *dir, size_t unit, const char *extension);

/* The file that compiling a unit is for: its object, or without host code its optimised PTX. */
const char *gt_build_dir_output(gt_build_dir *dir, size_t unit);

gt_status gt_build_dir_write(gt_build_dir *dir, const char *name, const char *bytes, size_t size);
gt_status gt_build_dir_write_string(gt_build_dir *dir, const char *name, const char *string);
gt_status gt_build_dir_read(gt_build_dir *dir, const char *name);

/* A path as the start of a string in PTX, with no closing quote. */
const char *gt_build_dir_quote(gt_arena *arena, const char *path);

/* Removes the folder's path from the names in PTX's line table. */
void gt_build_dir_make_paths_relative(gt_build_dir *dir, gt_text *ptx);

/* The host's C++ compiler, as nvcc would choose it: for the whole module, and for one unit. */
const char *gt_build_dir_host_compiler(gt_build_dir *dir);
const char *gt_build_dir_unit_compiler(gt_build_dir *dir, size_t unit);

/* Whether to ask for C++17, which NVRTC has and CCCL needs: the unit is C++ that names no standard,
 * and its host compiler's default is older, as before g++ 11. A database's command is left alone.
 */
bool gt_build_dir_needs_cpp17(gt_build_dir *dir, size_t unit);

/* Begins a step. The functions after it add to the latest step. */
void gt_build_dir_start(gt_build_dir *dir, const char *executable);

/* Takes back the latest step, which has not run. */
void gt_build_dir_cancel(gt_build_dir *dir);

/* Adds the arguments up to the first NULL. */
void gt_build_dir_add(gt_build_dir *dir, ...) __attribute__((sentinel));
void gt_build_dir_add_all(gt_build_dir *dir, const gt_strings *arguments);

/* Adds -o. If `lists_headers`, the compiler also writes what gt_build_dir_collect_headers reads. */
void gt_build_dir_add_output(gt_build_dir *dir, const char *name, bool lists_headers);

/* Adds -I options. */
void gt_build_dir_add_includes(gt_build_dir *dir, const char *const *folders, size_t count);

/* Adds a unit's source file and its include folders, and blames the unit if the step fails. */
void gt_build_dir_add_unit(gt_build_dir *dir, size_t unit);

/* Runs the new steps in parallel. If some fail, the result gets the log of the first of them. */
gt_status gt_build_dir_run(gt_build_dir *dir);

/* run_steps.c: the part of that which runs them. It stops at the first that fails. */
void gt_build_dir_run_steps(gt_build_dir *dir, gt_build_step *first, const gt_build_step *end);

/* What the latest step that made this file printed. */
const char *gt_build_dir_log(gt_build_dir *dir, const char *output);

/* Adds a file to the result's artifact. */
gt_status gt_build_dir_collect(gt_build_dir *dir, const char *name, gt_part_kind kind);

/* Adds the headers from which `output` was made to an artifact's dependencies. */
void gt_build_dir_collect_headers(gt_build_dir *dir, const char *output, gt_text *artifact);

/* includes.c: adds to an artifact's dependencies the paths where a new header would change a unit
 * that has a computed #include. `headers` are the paths that nvcc reported, with the build folder's
 * links replaced by the user's folders. */
void gt_includes_note_absent(gt_build_dir *dir, size_t unit, const gt_strings *headers,
                             gt_text *artifact);

/* The two builds that run in a build directory: device code alone, and a library of host code. For
 * units in CUDA, the second produces all that the first does. Without nvcc, it fails with
 * GT_ERROR_UNSUPPORTED if the source calls CUDA. */
gt_status gt_nvcc_build(gt_build_dir *dir);
gt_status gt_host_library_build(gt_build_dir *dir);
