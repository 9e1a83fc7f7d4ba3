#include "builder/build_dir.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/process.h"
#include "builder/includes.h"
#include "builder/ptxas.h"
#include "compile/dependencies.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *gt_build_dir_path(gt_build_dir *dir, const char *name) {
    return gt_arena_format(&dir->arena, "%s/%s", dir->folder, name);
}

const char *gt_build_dir_unit(gt_build_dir *dir, size_t unit, const char *extension) {
    return gt_arena_format(&dir->arena, "gputest-unit-%zu.%s", unit, extension);
}

static const char *link_name(gt_build_dir *dir, size_t index) {
    return gt_arena_format(&dir->arena, "gputest-folder-%zu-", index);
}

static gt_status cannot_write(const gt_build_dir *dir) {
    return GT_FAIL(&dir->result->error, GT_ERROR_BACKEND,
                   "cannot write to %s: %s. Set TMPDIR to a folder with room", dir->folder,
                   strerror(errno));
}

gt_status gt_build_dir_write(gt_build_dir *dir, const char *name, const char *bytes, size_t size) {
    const char *path = gt_build_dir_path(dir, name);
    if (dir->arena.failed)
        return GT_FAIL_MEMORY(&dir->result->error);
    return gt_file_write(path, bytes, size) ? GT_OK : cannot_write(dir);
}

gt_status gt_build_dir_write_string(gt_build_dir *dir, const char *name, const char *string) {
    return gt_build_dir_write(dir, name, string, strlen(string));
}

static bool try_read(gt_build_dir *dir, const char *name) {
    gt_text_free(&dir->contents);
    return gt_file_read(gt_build_dir_path(dir, name), &dir->contents);
}

gt_status gt_build_dir_read(gt_build_dir *dir, const char *name) {
    return try_read(dir, name) ? GT_OK
                               : GT_FAIL(&dir->result->error, GT_ERROR_BACKEND,
                                         "cannot read the compiler's output: %s", strerror(errno));
}

gt_status gt_build_dir_open(gt_build_dir *dir, const gt_compilation *c, gt_build_result *result) {
    *dir = (gt_build_dir){c, result, .started = gt_dependencies_now()};
    char folder[PATH_MAX];
    if (!gt_file_make_temporary_folder(folder))
        return GT_FAIL(&result->error, GT_ERROR_BACKEND,
                       "cannot make a folder in %s: %s. Set TMPDIR to a writable one", folder,
                       strerror(errno));
    if (!*(dir->folder = gt_arena_string(&dir->arena, folder))) {
        gt_file_remove_folder(folder);
        return GT_FAIL_MEMORY(&result->error);
    }
    const gt_snapshot_file *files = c->snapshot->files.items;
    for (size_t i = 0; i < c->snapshot->files.count; i++)
        GT_TRY(gt_build_dir_write_string(dir, files[i].name, files[i].text));
    for (size_t i = 0; i < c->units.count; i++)
        GT_TRY(gt_build_dir_write_string(dir, gt_build_dir_unit(dir, i, "cu"),
                                         c->units.items[i].text));
    return GT_OK;
}

void gt_build_dir_close(gt_build_dir *dir) {
    if (dir->folder)
        gt_file_remove_folder(dir->folder);
    for (size_t i = 0; i < dir->steps.count; i++)
        gt_text_free(&dir->steps.items[i].log);
    gt_text_free(&dir->contents);
    gt_arena_free(&dir->arena);
}

const char *gt_build_dir_host_compiler(gt_build_dir *dir) {
    const char *chosen = dir->compilation->snapshot->options.host_compiler;
    chosen = chosen ? chosen : getenv("NVCC_CCBIN");
    if (!chosen || !*chosen)
        return "g++";
    const char *inside = gt_arena_format(&dir->arena, "%s/g++", chosen);
    return gt_file_exists(inside) ? inside : chosen;
}

static void add(gt_build_dir *dir, const char *argument) {
    if (!dir->arena.failed)
        (void)GT_LIST_ADD(&dir->arena, dir->steps.items[dir->steps.count - 1].arguments, argument);
}

void gt_build_dir_start(gt_build_dir *dir, const char *executable) {
    (void)GT_LIST_ADD(&dir->arena, dir->steps, (gt_build_step){.unit = SIZE_MAX});
    add(dir, executable);
}

void gt_build_dir_add(gt_build_dir *dir, ...) {
    va_list arguments;
    va_start(arguments, dir);
    for (const char *argument; (argument = va_arg(arguments, const char *));)
        add(dir, argument);
    va_end(arguments);
}

void gt_build_dir_add_all(gt_build_dir *dir, const gt_strings *arguments) {
    for (size_t i = 0; i < arguments->count; i++)
        add(dir, arguments->items[i]);
}

static const char *header_list_name(gt_build_dir *dir, const char *output) {
    return gt_arena_format(&dir->arena, "%s.d", output);
}

void gt_build_dir_add_output(gt_build_dir *dir, const char *name, bool lists_headers) {
    gt_build_dir_add(dir, "-o", name, NULL);
    if (lists_headers)
        gt_build_dir_add(dir, "-MD", "-MF", header_list_name(dir, name), NULL);
    if (!dir->arena.failed)
        dir->steps.items[dir->steps.count - 1].output = name;
}

void gt_build_dir_blame_unit(gt_build_dir *dir, size_t unit) {
    if (!dir->arena.failed)
        dir->steps.items[dir->steps.count - 1].unit = unit;
}

void gt_build_dir_add_includes(gt_build_dir *dir, const char *const *folders, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *link = link_name(dir, dir->linked_folders.count);
        add(dir, gt_arena_format(&dir->arena, "-I%s", link));
        (void)GT_LIST_ADD(&dir->arena, dir->linked_folders, folders[i]);
    }
}

void gt_build_dir_add_unit(gt_build_dir *dir, size_t unit) {
    const gt_snapshot *snapshot = dir->compilation->snapshot;
    const gt_strings *own = &gt_compilation_source(dir->compilation, unit)->folders;
    const gt_options *options = &snapshot->options;
    gt_build_dir_blame_unit(dir, unit);
    gt_build_dir_add_includes(dir, &dir->compilation->toolkit->support_folder, 1);
    if (snapshot->searches_folders) {
        gt_build_dir_add_includes(dir, own->items, own->count);
        gt_build_dir_add_includes(dir, options->user_folders.items, options->user_folders.count);
    }
    gt_build_dir_add_includes(dir, options->system_folders.items, options->system_folders.count);
    if (gt_options_find_define(options, "NDEBUG", strlen("NDEBUG")))
        add(dir, "-DNDEBUG");
    add(dir, gt_build_dir_unit(dir, unit, "cu"));
}

static void run_steps(void *context, unsigned thread) {
    (void)thread;
    gt_build_dir *dir = context;
    for (size_t i;
         !dir->has_failed && (i = atomic_fetch_add(&dir->next_step, 1)) < dir->steps.count;) {
        gt_build_step *step = &dir->steps.items[i];
        gt_error error;
        bool succeeded = false;
        if (gt_process_run(step->arguments.items, dir->folder, &step->log, &succeeded, &error))
            gt_text_add(&step->log, error.message);
        if ((step->failed = !succeeded))
            dir->has_failed = true;
    }
}

static const char *quoted_for_ptx(gt_arena *arena, const char *path) {
    gt_text text = {0};
    for (; *path; path++)
        gt_text_format(&text, strchr("\"\\\n", *path) ? "\\%03o" : "%c", (unsigned char)*path);
    return gt_arena_take(arena, &text);
}

/* Puts the user's paths in the PTX's line table, where nvcc wrote those of the build directory. */
static void restore_file_names(gt_build_dir *dir, gt_text *ptx) {
    gt_arena *arena = &dir->arena;
    gt_text_replace(ptx, gt_arena_format(arena, "\"%s/./", dir->folder), "\"");
    gt_text_replace(ptx, gt_arena_format(arena, "\"%s/", dir->folder), "\"");
    for (size_t i = 0; i < dir->linked_folders.count; i++) {
        const char *link = gt_arena_format(arena, "\"%s", link_name(dir, i));
        if (strstr(gt_text_string(ptx), link))
            gt_text_replace(ptx, link,
                            gt_arena_format(arena, "\"%s",
                                            quoted_for_ptx(arena, dir->linked_folders.items[i])));
    }
}

/* Gives the result the step's log, with the user's file names in place of the generated ones. */
static gt_status report_failure(gt_build_dir *dir, const gt_build_step *step) {
    const gt_compilation *c = dir->compilation;
    gt_text *log = &dir->result->log;
    bool has_unit = step->unit != SIZE_MAX;
    dir->result->failed_source = has_unit ? c->units.items[step->unit].source : SIZE_MAX;
    gt_text_add(log, gt_text_string(&step->log));
    gt_diagnostics_drop_generated_paths(log);
    if (gt_diagnostics_has(gt_text_string(log), GT_LOG_PTX_LINE)) {
        bool has_ptx = has_unit && try_read(dir, gt_build_dir_unit(dir, step->unit, "ptx"));
        if (has_ptx)
            restore_file_names(dir, &dir->contents);
        gt_ptxas_rewrite(log, has_ptx ? gt_text_string(&dir->contents) : "", c->snapshot);
    }
    gt_text_replace(log, gt_build_dir_path(dir, ""), "");
    for (size_t i = 0; i < c->units.count; i++) {
        const char *label = gt_compilation_source(c, i)->label;
        gt_text_replace(log, gt_build_dir_unit(dir, i, "cubin"), label);
        gt_text_replace(log, gt_build_dir_unit(dir, i, "cu"), label);
        gt_text_replace(log, gt_build_dir_unit(dir, i, "o"), label);
        gt_text_replace(log, gt_build_dir_unit(dir, i, "ptx"),
                        gt_arena_format(&dir->arena, "%s (as PTX)", label));
    }
    for (size_t i = 0; i < dir->linked_folders.count; i++)
        gt_text_replace(log, link_name(dir, i), dir->linked_folders.items[i]);
    return GT_FAIL(&dir->result->error, GT_ERROR_COMPILE, "%s failed", step->arguments.items[0]);
}

gt_status gt_build_dir_run(gt_build_dir *dir) {
    size_t first = dir->next_step, count = dir->steps.count - first;
    for (size_t i = first; i < dir->steps.count; i++)
        (void)GT_LIST_ADD(&dir->arena, dir->steps.items[i].arguments, NULL);
    for (size_t *i = &dir->links_made; *i < dir->linked_folders.count; ++*i)
        if (symlink(dir->linked_folders.items[*i], gt_build_dir_path(dir, link_name(dir, *i))))
            return cannot_write(dir);
    if (dir->arena.failed)
        return GT_FAIL_MEMORY(&dir->result->error);
    dir->has_failed = false;
    unsigned cores = gt_parallel_cores();
    gt_parallel_run(count < cores ? (unsigned)count : cores, run_steps, dir);
    dir->next_step = dir->steps.count;
    for (size_t i = first; i < dir->steps.count; i++)
        if (dir->steps.items[i].failed)
            return report_failure(dir, &dir->steps.items[i]);
    return GT_OK;
}

const char *gt_build_dir_log(const gt_build_dir *dir, const char *output) {
    for (size_t i = dir->steps.count; i--;)
        if (dir->steps.items[i].output && strcmp(dir->steps.items[i].output, output) == 0)
            return gt_text_string(&dir->steps.items[i].log);
    return "";
}

gt_status gt_build_dir_collect(gt_build_dir *dir, const char *name, gt_part_kind kind) {
    GT_TRY(gt_build_dir_read(dir, name));
    if ((kind == GT_PART_PTX || kind == GT_PART_DEBUG_PTX) && dir->compilation->has_lines)
        restore_file_names(dir, &dir->contents);
    gt_artifact_take(&dir->result->artifact, kind, &dir->contents);
    return GT_OK;
}

/* The absolute path of a file that a compiler named, with the user's folder in place of a link. */
static const char *follow_link(gt_build_dir *dir, const char *path) {
    static const char prefix[] = "gputest-folder-";
    char *rest;
    size_t index =
        gt_text_starts_with(path, prefix) ? strtoul(path + strlen(prefix), &rest, 10) : SIZE_MAX;
    if (index < dir->linked_folders.count)
        return gt_arena_format(&dir->arena, "%s%s", dir->linked_folders.items[index], rest + 1);
    return *path == '/' ? gt_arena_string(&dir->arena, path) : gt_build_dir_path(dir, path);
}

/* rule = target ":" { path }, where "\" escapes a space or a line's end */
void gt_build_dir_collect_headers(gt_build_dir *dir, const char *output, size_t unit,
                                  gt_text *artifact) {
    gt_text path = {0};
    gt_strings headers = {0};
    artifact->failed |= !try_read(dir, header_list_name(dir, output));
    gt_text_add(&dir->contents, "\n");
    for (const char *c = strchrnul(gt_text_string(&dir->contents), ':'); *c; c++) {
        bool escaped = c[0] == '\\' && c[1] == ' ';
        c += escaped;
        if (escaped || !strchr(" \t\n\\", *c)) {
            gt_text_append(&path, c, 1);
        } else if (path.size) {
            char real[PATH_MAX];
            const char *header = follow_link(dir, path.data);
            if (realpath(header, real) && !gt_text_starts_with(real, dir->folder)) {
                gt_dependencies_add(artifact, real, dir->started);
                (void)GT_LIST_ADD(&dir->arena, headers, header);
            }
            path.size = 0;
        }
    }
    if (unit != SIZE_MAX && dir->compilation->snapshot->searches_folders)
        gt_includes_note_absent(dir->compilation, unit, &headers, dir->started, artifact);
    artifact->failed |= dir->contents.failed || path.failed;
    gt_text_free(&path);
}
