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

const char *gt_build_dir_unit(gt_build_dir *dir, size_t unit, const char *ending) {
    return gt_arena_format(&dir->arena, "gputest-unit-%zu.%s", unit, ending);
}

static const char *link_name(gt_build_dir *dir, size_t index) {
    return gt_arena_format(&dir->arena, "gputest-folder-%zu-", index);
}

static gt_status cannot_write(const gt_build_dir *dir, gt_error *error) {
    return GT_FAIL(error, GT_ERROR_BACKEND,
                   "cannot write to %s: %s. Set TMPDIR to a folder with room", dir->folder,
                   strerror(errno));
}

gt_status gt_build_dir_write(gt_build_dir *dir, const char *name, const char *bytes, size_t size,
                             gt_error *error) {
    const char *path = gt_build_dir_path(dir, name);
    if (dir->arena.failed)
        return GT_FAIL_MEMORY(error);
    return gt_file_write(path, bytes, size) ? GT_OK : cannot_write(dir, error);
}

gt_status gt_build_dir_read(gt_build_dir *dir, const char *name, gt_text *bytes, gt_error *error) {
    if (gt_file_read(gt_build_dir_path(dir, name), bytes))
        return GT_OK;
    return GT_FAIL(error, GT_ERROR_BACKEND, "cannot read the compiler's output: %s",
                   strerror(errno));
}

gt_status gt_build_dir_open(gt_build_dir *dir, const gt_compilation *c, gt_error *error) {
    *dir = (gt_build_dir){c, .started = gt_dependencies_now(), .failed_unit = SIZE_MAX};
    char folder[PATH_MAX];
    if (!gt_file_make_temporary_folder(folder))
        return GT_FAIL(error, GT_ERROR_BACKEND,
                       "cannot make a folder in %s: %s. Set TMPDIR to a writable one", folder,
                       strerror(errno));
    if (!*(dir->folder = gt_arena_string(&dir->arena, folder))) {
        gt_file_remove_folder(folder);
        return GT_FAIL_MEMORY(error);
    }
    for (size_t i = 0; i < c->snapshot->files.count; i++) {
        const gt_snapshot_file *file = &c->snapshot->files.items[i];
        GT_TRY(gt_build_dir_write(dir, file->name, file->text, strlen(file->text), error));
    }
    for (size_t i = 0; i < c->units.count; i++)
        GT_TRY(gt_build_dir_write(dir, gt_build_dir_unit(dir, i, "cu"), c->units.items[i].text,
                                  strlen(c->units.items[i].text), error));
    return GT_OK;
}

void gt_build_dir_close(gt_build_dir *dir) {
    if (dir->folder)
        gt_file_remove_folder(dir->folder);
    for (size_t i = 0; i < dir->steps.count; i++)
        gt_text_free(&dir->steps.items[i]->log);
    gt_arena_free(&dir->arena);
}

static void add(gt_build_dir *dir, const char *argument) {
    if (!dir->arena.failed)
        (void)GT_LIST_ADD(&dir->arena, dir->steps.items[dir->steps.count - 1]->arguments, argument);
}

void gt_build_dir_start(gt_build_dir *dir, const char *executable) {
    gt_build_step *step = gt_arena_allocate(&dir->arena, sizeof *step);
    if (step && GT_LIST_ADD(&dir->arena, dir->steps, step)) {
        step->unit = SIZE_MAX;
        add(dir, executable);
    }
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

void gt_build_dir_set_unit(gt_build_dir *dir, size_t unit) {
    if (!dir->arena.failed)
        dir->steps.items[dir->steps.count - 1]->unit = unit;
}

void gt_build_dir_add_includes(gt_build_dir *dir, const char *const *folders, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *link = link_name(dir, dir->linked_folders.count);
        add(dir, gt_arena_format(&dir->arena, "-I%s", link));
        (void)GT_LIST_ADD(&dir->arena, dir->linked_folders, folders[i]);
    }
}

void gt_build_dir_add_unit_includes(gt_build_dir *dir, size_t unit) {
    const gt_snapshot *snapshot = dir->compilation->snapshot;
    const gt_strings *own = &gt_compilation_source(dir->compilation, unit)->folders;
    const gt_options *options = &snapshot->options;
    gt_build_dir_set_unit(dir, unit);
    gt_build_dir_add_includes(dir, &dir->compilation->toolkit->support_folder, 1);
    if (snapshot->searches_folders) {
        gt_build_dir_add_includes(dir, own->items, own->count);
        gt_build_dir_add_includes(dir, options->user_folders.items, options->user_folders.count);
    }
    gt_build_dir_add_includes(dir, options->system_folders.items, options->system_folders.count);
    if (gt_options_find_define(options, "NDEBUG", strlen("NDEBUG")))
        add(dir, "-DNDEBUG");
}

static void run_steps(void *context, unsigned thread) {
    (void)thread;
    gt_build_dir *dir = context;
    for (size_t i; !dir->failed && (i = atomic_fetch_add(&dir->next, 1)) < dir->steps.count;) {
        gt_build_step *step = dir->steps.items[i];
        gt_error error;
        bool succeeded = false;
        if (gt_process_run(step->arguments.items, dir->folder, &step->log, &succeeded, &error))
            gt_text_add(&step->log, error.message);
        if ((step->failed = !succeeded))
            dir->failed = true;
    }
}

static const char *quoted_for_ptx(gt_arena *arena, const char *path) {
    gt_text text = {0};
    for (; *path; path++)
        gt_text_format(&text, strchr("\"\\\n", *path) ? "\\%03o" : "%c", (unsigned char)*path);
    return gt_arena_take(arena, &text);
}

/* The line table names files as nvcc saw them, from inside its folder. */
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

/* A step that runs ptxas has its unit's PTX beside it. */
static void locate_ptxas_errors(gt_build_dir *dir, size_t unit, gt_text *log) {
    gt_text ptx = {0};
    if (unit != SIZE_MAX &&
        gt_file_read(gt_build_dir_path(dir, gt_build_dir_unit(dir, unit, "ptx")), &ptx))
        restore_file_names(dir, &ptx);
    gt_ptxas_rewrite(log, gt_text_string(&ptx), dir->compilation->snapshot);
    gt_text_free(&ptx);
}

/* Puts the user's names back in place of ours. */
static gt_status report(gt_build_dir *dir, const gt_build_step *step, gt_text *log,
                        gt_error *error) {
    const gt_compilation *c = dir->compilation;
    dir->failed_unit = step->unit;
    gt_text_add(log, gt_text_string(&step->log));
    gt_diagnostics_drop_generated_paths(log);
    if (gt_ptxas_names_line(gt_text_string(log)))
        locate_ptxas_errors(dir, step->unit, log);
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
    return GT_FAIL(error, GT_ERROR_COMPILE, "%s failed", step->arguments.items[0]);
}

gt_status gt_build_dir_run(gt_build_dir *dir, gt_text *log, gt_error *error) {
    size_t first = dir->next, count = dir->steps.count - first;
    for (size_t i = first; i < dir->steps.count; i++)
        (void)GT_LIST_ADD(&dir->arena, dir->steps.items[i]->arguments, NULL);
    for (size_t *i = &dir->links_made; *i < dir->linked_folders.count; ++*i)
        if (symlink(dir->linked_folders.items[*i], gt_build_dir_path(dir, link_name(dir, *i))))
            return cannot_write(dir, error);
    if (dir->arena.failed)
        return GT_FAIL_MEMORY(error);
    dir->failed = false;
    unsigned cores = gt_parallel_cores();
    gt_parallel_run(count < cores ? (unsigned)count : cores, run_steps, dir);
    dir->next = dir->steps.count;
    for (size_t i = first; i < dir->steps.count; i++)
        if (dir->steps.items[i]->failed)
            return report(dir, dir->steps.items[i], log, error);
    return GT_OK;
}

gt_status gt_build_dir_collect(gt_build_dir *dir, const char *name, gt_part_kind kind,
                               gt_text *artifact, gt_error *error) {
    gt_text bytes = {0};
    gt_status status = gt_build_dir_read(dir, name, &bytes, error);
    if ((kind == GT_PART_PTX || kind == GT_PART_DEBUG_PTX) && dir->compilation->has_lines)
        restore_file_names(dir, &bytes);
    gt_artifact_add(artifact, kind, bytes.data, bytes.size);
    artifact->failed |= bytes.failed;
    gt_text_free(&bytes);
    return status;
}

/* With the user's folder in place of a link. */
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
void gt_build_dir_collect_dependencies(gt_build_dir *dir, const char *name, size_t unit,
                                       gt_text *artifact) {
    gt_text rule = {0}, path = {0};
    gt_strings headers = {0};
    artifact->failed |= !gt_file_read(gt_build_dir_path(dir, name), &rule);
    gt_text_add(&rule, "\n");
    for (const char *c = strchrnul(gt_text_string(&rule), ':'); *c; c++) {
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
    artifact->failed |= rule.failed || path.failed;
    gt_text_free(&rule);
    gt_text_free(&path);
}
