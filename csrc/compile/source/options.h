/* The user's macros and compiler options, grouped by which tool needs them.
 * Start from `{0}`. All of it lives in the caller's arena. */
#pragma once

#include "base/error.h"
#include "compile/source/file_stamps.h"

typedef enum { GT_LANGUAGE_CUDA, GT_LANGUAGE_CPP, GT_LANGUAGE_C } gt_language;

typedef struct {
    const char *name, *parameters, *value; /* parameters: "(a, b)" or "" */
    bool is_constant;                      /* it is declared as a constexpr int */
    bool is_macro;
    bool is_projects; /* from a compilation database, so every header sees it */
} gt_define;

typedef struct {
    GT_LIST(gt_define) defines;
    gt_strings user_folders;    /* searched for the user's own headers */
    gt_strings quote_folders;   /* before those, for a quoted name only */
    gt_strings folder_pairs;    /* pairs of those that one relative path could mean */
    gt_strings system_folders;  /* a toolkit's, the system's or a package's, named with -I */
    gt_strings cutlass_folders; /* within `user_folders`; see gt_options_is_cutlass */
    gt_strings first_includes;  /* from -include */
    gt_strings architectures;   /* from -arch and -gencode: "sm_90a", "compute_80" */
    gt_strings codes;           /* from -code and code=; these are only checked */
    gt_strings common;          /* for both compilers, as given */
    gt_strings nvcc_only;
    gt_strings host;   /* from -Xcompiler, which is in `nvcc_only` too */
    gt_strings linker; /* as the host compiler takes them when it links */
    gt_strings libraries, library_folders;
    gt_file_stamps folders_seen;
    const char *host_compiler, *host_optimisation; /* or NULL; the second is such as "-O2" */
    const char *c_standard, *cpp_standard; /* or NULL; for the host compiler, as in "-std=gnu11" */
    /* They start with a command of a compilation database, which also gives the language. */
    bool is_command;
    gt_language language;
    bool has_packages; /* one of `system_folders` is PyTorch's, or Python's */
    bool relocatable, debug;
    bool is_all_cuda;  /* -x cu */
    bool needs_nvcc;   /* --nvcc */
    bool prefers_nvcc; /* an option that NVRTC never sees may change the source's meaning */
} gt_options;

/* `name` may carry a parameter list. A later definition replaces an earlier one, except that a
 * constant leaves the name a macro as well if it was one. */
gt_status gt_options_define(gt_options *options, gt_arena *arena, const char *name,
                            const char *value, bool is_constant, gt_error *error);

/* Adds one of `include_dirs`. `places` are the paths that it could mean. Like a compiler, this
 * ignores one that does not exist. */
void gt_options_add_folder(gt_options *options, gt_arena *arena, const gt_strings *places);

/* These add a folder if it exists: one from -I to the list for its kind, and any other to
 * `folders`. */
void gt_options_add_header_folder(gt_options *options, gt_arena *arena, const char *folder);
void gt_options_add_existing_folder(gt_options *options, gt_arena *arena, gt_strings *folders,
                                    const char *folder);

/* Takes options in nvcc's or NVRTC's spelling. */
gt_status gt_options_parse(gt_options *options, gt_arena *arena, const gt_strings *words,
                           gt_error *error);

/* Adds to a module's options what one of its commands implies for the whole module. */
void gt_options_merge(gt_options *module, gt_arena *arena, const gt_options *command);

/* Whether a header is one of CuTe's or CUTLASS's. They are found like the user's own, but count as
 * a library for findings, coverage and the list of host functions. */
bool gt_options_is_cutlass(const gt_options *options, const char *path);

/* Splits `text` at commas and spaces, as nvcc splits the value of -Xcompiler. */
gt_strings gt_options_split(gt_arena *arena, const char *text);

gt_define *gt_options_find_define(const gt_options *options, const char *name, size_t size);
