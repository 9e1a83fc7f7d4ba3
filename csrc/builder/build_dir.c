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

const char *gt_workshop_path(gt_workshop *shop, const char *name) {
    return gt_arena_format(&shop->arena, "%s/%s", shop->folder, name);
}

const char *gt_workshop_unit(gt_workshop *shop, size_t unit, const char *ending) {
    return gt_arena_format(&shop->arena, "gputest-unit-%zu.%s", unit, ending);
}

static const char *link_name(gt_workshop *shop, size_t index) {
    return gt_arena_format(&shop->arena, "gputest-folder-%zu-", index);
}

static gt_status cannot_write(const gt_workshop *shop, gt_error *error) {
    return GT_FAIL(error, GT_ERROR_BACKEND,
                   "cannot write to %s: %s. Set TMPDIR to a folder with room", shop->folder,
                   strerror(errno));
}

gt_status gt_workshop_write(gt_workshop *shop, const char *name, const char *bytes, size_t size,
                            gt_error *error) {
    const char *path = gt_workshop_path(shop, name);
    if (shop->arena.failed)
        return GT_FAIL_MEMORY(error);
    return gt_file_write(path, bytes, size) ? GT_OK : cannot_write(shop, error);
}

gt_status gt_workshop_read(gt_workshop *shop, const char *name, gt_text *bytes, gt_error *error) {
    if (gt_file_read(gt_workshop_path(shop, name), bytes))
        return GT_OK;
    return GT_FAIL(error, GT_ERROR_BACKEND, "cannot read the compiler's output: %s",
                   strerror(errno));
}

gt_status gt_workshop_open(gt_workshop *shop, const gt_compilation *c, gt_error *error) {
    *shop = (gt_workshop){c, .started = gt_dependencies_now(), .blamed = SIZE_MAX};
    char folder[PATH_MAX];
    if (!gt_file_make_temporary_folder(folder))
        return GT_FAIL(error, GT_ERROR_BACKEND,
                       "cannot make a folder in %s: %s. Set TMPDIR to a writable one", folder,
                       strerror(errno));
    if (!*(shop->folder = gt_arena_string(&shop->arena, folder))) {
        gt_file_remove_folder(folder);
        return GT_FAIL_MEMORY(error);
    }
    for (size_t i = 0; i < c->program->files.count; i++) {
        const gt_program_file *file = &c->program->files.items[i];
        GT_TRY(gt_workshop_write(shop, file->name, file->text, strlen(file->text), error));
    }
    for (size_t i = 0; i < c->units.count; i++)
        GT_TRY(gt_workshop_write(shop, gt_workshop_unit(shop, i, "cu"), c->units.items[i].text,
                                 strlen(c->units.items[i].text), error));
    return GT_OK;
}

void gt_workshop_close(gt_workshop *shop) {
    if (shop->folder)
        gt_file_remove_folder(shop->folder);
    for (size_t i = 0; i < shop->steps.count; i++)
        gt_text_free(&shop->steps.items[i]->log);
    gt_arena_free(&shop->arena);
}

static void add(gt_workshop *shop, const char *argument) {
    if (!shop->arena.failed)
        (void)GT_LIST_ADD(&shop->arena, shop->steps.items[shop->steps.count - 1]->arguments,
                          argument);
}

void gt_workshop_start(gt_workshop *shop, const char *program) {
    gt_step *step = gt_arena_allocate(&shop->arena, sizeof *step);
    if (step && GT_LIST_ADD(&shop->arena, shop->steps, step)) {
        step->unit = SIZE_MAX;
        add(shop, program);
    }
}

void gt_workshop_add(gt_workshop *shop, ...) {
    va_list arguments;
    va_start(arguments, shop);
    for (const char *argument; (argument = va_arg(arguments, const char *));)
        add(shop, argument);
    va_end(arguments);
}

void gt_workshop_add_all(gt_workshop *shop, const gt_strings *arguments) {
    for (size_t i = 0; i < arguments->count; i++)
        add(shop, arguments->items[i]);
}

void gt_workshop_blame(gt_workshop *shop, size_t unit) {
    if (!shop->arena.failed)
        shop->steps.items[shop->steps.count - 1]->unit = unit;
}

void gt_workshop_include(gt_workshop *shop, const char *const *folders, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *link = link_name(shop, shop->linked_folders.count);
        add(shop, gt_arena_format(&shop->arena, "-I%s", link));
        (void)GT_LIST_ADD(&shop->arena, shop->linked_folders, folders[i]);
    }
}

void gt_workshop_search(gt_workshop *shop, size_t unit) {
    const gt_program *program = shop->compilation->program;
    const gt_strings *own = &gt_compilation_source(shop->compilation, unit)->folders;
    const gt_options *options = &program->options;
    gt_workshop_blame(shop, unit);
    gt_workshop_include(shop, &shop->compilation->toolkit->support_folder, 1);
    if (program->searches_folders) {
        gt_workshop_include(shop, own->items, own->count);
        gt_workshop_include(shop, options->user_folders.items, options->user_folders.count);
    }
    gt_workshop_include(shop, options->system_folders.items, options->system_folders.count);
    if (gt_options_find_define(options, "NDEBUG", strlen("NDEBUG")))
        add(shop, "-DNDEBUG");
}

static void run_steps(void *context, unsigned thread) {
    (void)thread;
    gt_workshop *shop = context;
    for (size_t i; !shop->failed && (i = atomic_fetch_add(&shop->next, 1)) < shop->steps.count;) {
        gt_step *step = shop->steps.items[i];
        gt_error error;
        bool succeeded = false;
        if (gt_process_run(step->arguments.items, shop->folder, &step->log, &succeeded, &error))
            gt_text_add(&step->log, error.message);
        if ((step->failed = !succeeded))
            shop->failed = true;
    }
}

static const char *quoted_for_ptx(gt_arena *arena, const char *path) {
    gt_text text = {0};
    for (; *path; path++)
        gt_text_format(&text, strchr("\"\\\n", *path) ? "\\%03o" : "%c", (unsigned char)*path);
    return gt_arena_take(arena, &text);
}

/* The line table names files as nvcc saw them, from inside its folder. */
static void restore_file_names(gt_workshop *shop, gt_text *ptx) {
    gt_arena *arena = &shop->arena;
    gt_text_replace(ptx, gt_arena_format(arena, "\"%s/./", shop->folder), "\"");
    gt_text_replace(ptx, gt_arena_format(arena, "\"%s/", shop->folder), "\"");
    for (size_t i = 0; i < shop->linked_folders.count; i++) {
        const char *link = gt_arena_format(arena, "\"%s", link_name(shop, i));
        if (strstr(gt_text_string(ptx), link))
            gt_text_replace(ptx, link,
                            gt_arena_format(arena, "\"%s",
                                            quoted_for_ptx(arena, shop->linked_folders.items[i])));
    }
}

/* A step that runs ptxas has its unit's PTX beside it. */
static void locate_ptxas_errors(gt_workshop *shop, size_t unit, gt_text *log) {
    gt_text ptx = {0};
    if (unit != SIZE_MAX &&
        gt_file_read(gt_workshop_path(shop, gt_workshop_unit(shop, unit, "ptx")), &ptx))
        restore_file_names(shop, &ptx);
    gt_ptxas_rewrite(log, gt_text_string(&ptx), shop->compilation->program);
    gt_text_free(&ptx);
}

/* Whether it only says that one of our files included the user's. */
static bool is_our_include(const char *line, size_t size) {
    const char *from = line + strspn(line, " ");
    from += gt_text_starts_with(from, "In file included ") ? strlen("In file included ") : 0;
    return from < line + size && (gt_text_starts_with(from, "from gputest-") ||
                                  gt_text_starts_with(from, "from ./gputest-") ||
                                  gt_text_starts_with(from, "from " GT_PROBE_LABEL) ||
                                  gt_text_starts_with(from, "from <options>"));
}

/* nvcc hands nvlink copies of our files, each named "/folder/tmpxft_numbers_" and then as ours. */
static void drop_temporary_names(gt_workshop *shop, gt_text *log) {
    for (const char *at, *name; !log->failed && (at = strstr(gt_text_string(log), "/tmpxft_")) &&
                                (name = strstr(at, "_gputest-unit-"));) {
        while (at > log->data && !strchr("' \n", at[-1]))
            at--;
        const char *prefix = gt_arena_copy(&shop->arena, at, (size_t)(name + 1 - at));
        if (strpbrk(prefix, "'\n") || !*prefix)
            return;
        gt_text_replace(log, prefix, "");
    }
}

/* Puts the user's names back in place of ours. */
static gt_status report(gt_workshop *shop, const gt_step *step, gt_text *log, gt_error *error) {
    const gt_compilation *c = shop->compilation;
    shop->blamed = step->unit;
    for (const char *line = gt_text_string(&step->log), *end; *line; line = end) {
        end = strchrnul(line, '\n');
        end += *end == '\n';
        if (!is_our_include(line, (size_t)(end - line)))
            gt_text_append(log, line, (size_t)(end - line));
    }
    if (gt_ptxas_names_line(gt_text_string(log)))
        locate_ptxas_errors(shop, step->unit, log);
    drop_temporary_names(shop, log);
    gt_text_replace(log, gt_workshop_path(shop, ""), "");
    for (size_t i = 0; i < c->units.count; i++) {
        const char *label = gt_compilation_source(c, i)->label;
        gt_text_replace(log, gt_workshop_unit(shop, i, "cubin"), label);
        gt_text_replace(log, gt_workshop_unit(shop, i, "cu"), label);
        gt_text_replace(log, gt_workshop_unit(shop, i, "o"), label);
        gt_text_replace(log, gt_workshop_unit(shop, i, "ptx"),
                        gt_arena_format(&shop->arena, "%s (as PTX)", label));
    }
    for (size_t i = 0; i < shop->linked_folders.count; i++)
        gt_text_replace(log, link_name(shop, i), shop->linked_folders.items[i]);
    return GT_FAIL(error, GT_ERROR_COMPILE, "%s failed", step->arguments.items[0]);
}

gt_status gt_workshop_run(gt_workshop *shop, gt_text *log, gt_error *error) {
    size_t first = shop->next, count = shop->steps.count - first;
    for (size_t i = first; i < shop->steps.count; i++)
        (void)GT_LIST_ADD(&shop->arena, shop->steps.items[i]->arguments, NULL);
    for (size_t *i = &shop->links_made; *i < shop->linked_folders.count; ++*i)
        if (symlink(shop->linked_folders.items[*i], gt_workshop_path(shop, link_name(shop, *i))))
            return cannot_write(shop, error);
    if (shop->arena.failed)
        return GT_FAIL_MEMORY(error);
    shop->failed = false;
    unsigned cores = gt_parallel_cores();
    gt_parallel_run(count < cores ? (unsigned)count : cores, run_steps, shop);
    shop->next = shop->steps.count;
    for (size_t i = first; i < shop->steps.count; i++)
        if (shop->steps.items[i]->failed)
            return report(shop, shop->steps.items[i], log, error);
    return GT_OK;
}

gt_status gt_workshop_collect(gt_workshop *shop, const char *name, gt_part_kind kind,
                              gt_text *artifact, gt_error *error) {
    gt_text bytes = {0};
    gt_status status = gt_workshop_read(shop, name, &bytes, error);
    if ((kind == GT_PART_PTX || kind == GT_PART_DEBUG_PTX) && shop->compilation->has_lines)
        restore_file_names(shop, &bytes);
    gt_artifact_add(artifact, kind, bytes.data, bytes.size);
    artifact->failed |= bytes.failed;
    gt_text_free(&bytes);
    return status;
}

/* With the user's folder in place of a link. */
static const char *followed(gt_workshop *shop, const char *path) {
    static const char prefix[] = "gputest-folder-";
    char *rest;
    size_t index =
        gt_text_starts_with(path, prefix) ? strtoul(path + strlen(prefix), &rest, 10) : SIZE_MAX;
    if (index < shop->linked_folders.count)
        return gt_arena_format(&shop->arena, "%s%s", shop->linked_folders.items[index], rest + 1);
    return *path == '/' ? gt_arena_string(&shop->arena, path) : gt_workshop_path(shop, path);
}

/* rule = target ":" { path }, where "\" escapes a space or a line's end */
void gt_workshop_collect_dependencies(gt_workshop *shop, const char *name, size_t unit,
                                      gt_text *artifact) {
    gt_text rule = {0}, path = {0};
    gt_strings headers = {0};
    artifact->failed |= !gt_file_read(gt_workshop_path(shop, name), &rule);
    gt_text_add(&rule, "\n");
    for (const char *c = strchrnul(gt_text_string(&rule), ':'); *c; c++) {
        bool escaped = c[0] == '\\' && c[1] == ' ';
        c += escaped;
        if (escaped || !strchr(" \t\n\\", *c)) {
            gt_text_append(&path, c, 1);
        } else if (path.size) {
            char real[PATH_MAX];
            const char *header = followed(shop, path.data);
            if (realpath(header, real) && !gt_text_starts_with(real, shop->folder)) {
                gt_dependencies_add(artifact, real, shop->started);
                (void)GT_LIST_ADD(&shop->arena, headers, header);
            }
            path.size = 0;
        }
    }
    if (unit != SIZE_MAX && shop->compilation->program->searches_folders)
        gt_includes_note_absent(shop->compilation, unit, &headers, shop->started, artifact);
    artifact->failed |= rule.failed || path.failed;
    gt_text_free(&rule);
    gt_text_free(&path);
}
