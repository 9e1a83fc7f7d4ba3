/* A snapshot of the user's source: the files named, every header of theirs that those include, and
 * the options. The compilers see only this snapshot, so a build always matches its digest, and a
 * later edit changes nothing. The caller frees its arena.
 *
 * Each file is stored under a generated name, with a #line that gives the real one. Its includes
 * are rewritten to use the generated names. */
#pragma once

#include "base/hash.h"
#include "compile/source/options.h"

/* A generated name is this, the file's index and ".h". */
#define GT_SNAPSHOT_PREFIX "gputest-"

typedef struct {
    gt_language own;
    bool may_be_cuda; /* a macro or a condition may hide device code */
} gt_language_choice;

typedef struct {
    const char *name; /* the path, or a label for `text` */
    const char *text; /* NULL to read the path */
    size_t size;
    size_t command;  /* its index in the snapshot's `commands`, if there are any */
    bool is_library; /* it is linked only for the symbols that the others need */
} gt_source;

typedef struct {
    const char *name, *text; /* what the compilers are given */
    /* The user's name for it, as the compilers report it, and the user's own text. Both are "" for
     * a file that gputest has added. */
    const char *label, *original;
} gt_snapshot_file;

/* Consecutive lines of a file's original text, with the name and the numbers that the compilers
 * give them. A file is one range, and each #line directive of the user's starts another. */
typedef struct {
    const char *label;
    unsigned long first_line;
    size_t file, start, end; /* the file's index, and offsets in its text */
} gt_line_range;

typedef struct {
    const char *label;  /* the user's name for it */
    const char *text;   /* defines the macros, then includes the source */
    gt_strings folders; /* where the source is */
    size_t file;        /* the source's index among the files */
    gt_language_choice language;
    size_t command; /* these two are its gt_source's */
    bool is_library;
} gt_snapshot_unit;

/* Start from `{0}`, fill `options` and `commands` from `arena`, and call gt_snapshot_load. */
typedef struct {
    gt_arena arena;
    gt_options options; /* for the whole module, such as the target and the libraries */
    /* With a compilation database, each unit is compiled with one of these. They include the user's
     * options, and a source that the database does not cover has those alone. */
    GT_LIST(gt_options) commands;
    GT_LIST(gt_snapshot_unit) units; /* each is compiled by itself */
    GT_LIST(gt_snapshot_file) files;
    GT_LIST(gt_line_range) line_ranges;
    gt_strings system_includes; /* the names of included headers that are not the user's */
    /* How many of those come before anything else in the source, and so see none of its macros. */
    size_t leading_includes;
    /* The source computes an include's name from its own macros. Headers are then not in the
     * snapshot: nvcc searches the unit's folders and those in the options. */
    bool searches_folders;
    bool seeks_system_header; /* with __has_include */
    bool is_ptx;    /* the one source is ready-made PTX, which is the one file's `original` */
    bool uses_cute; /* it includes CuTe's tensors; see builder/debug_build.h */
    gt_file_stamps files_seen; /* includes the paths where a header was not found */
    gt_digest digest;
} gt_snapshot;

static inline const gt_options *gt_snapshot_options(const gt_snapshot *snapshot,
                                                    const gt_snapshot_unit *unit) {
    return snapshot->commands.count ? &snapshot->commands.items[unit->command] : &snapshot->options;
}

/* `text_folders` stand in for the folder of a source that is given as text, and must live in the
 * snapshot's arena. It is an error if two of them, or both of one of `options.folder_pairs`, have
 * different headers of one name. A file that `earlier` has keeps that text; it may be NULL. */
gt_status gt_snapshot_load(gt_snapshot *snapshot, const gt_source *sources, size_t count,
                           const gt_strings *text_folders, const gt_snapshot *earlier,
                           gt_error *error);

/* snapshot_digest.c: the last step of a load. */
void gt_snapshot_add_to_digest(gt_snapshot *snapshot);

/* True only if loading it again would give the same. */
bool gt_snapshot_is_current(const gt_snapshot *snapshot);

/* The user's text of a line that a compiler has named, up to a newline. NULL if there is none. */
const char *gt_snapshot_line(const gt_snapshot *snapshot, const char *label, unsigned long line);
