#include "builder/build_dir.h"

#include "base/file.h"
#include "base/process.h"
#include "builder/debug_build.h"
#include "compile/dependencies.h"
#include "compile/source/macros.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *gt_build_dir_path(gt_build_dir *dir, const char *name) {
    return gt_arena_format(dir->arena, "%s/%s", dir->folder, name);
}

const char *gt_build_dir_unit(gt_build_dir *dir, size_t unit, const char *extension) {
    return gt_arena_format(dir->arena, "gputest-unit-%s.%s", dir->unit_names.items[unit],
                           extension);
}

const char *gt_build_dir_output(gt_build_dir *dir, size_t unit) {
    return gt_build_dir_unit(dir, unit, gt_compilation_has_host(dir->compilation) ? "o" : "ptx");
}

/* A source may be listed twice. */
static void name_units(gt_build_dir *dir) {
    gt_table taken = {0};
    for (size_t i = 0; i < dir->compilation->units.count; i++) {
        gt_digest digest = {0};
        const char *name;
        do {
            gt_hash_add_string(&digest, gt_compilation_source(dir->compilation, i)->label);
            name = gt_arena_format(dir->arena, "%08" PRIx32, (uint32_t)digest.low);
        } while (*name && gt_table_get(&taken, name));
        gt_table_put(&taken, dir->arena, name, dir);
        (void)GT_LIST_ADD(dir->arena, dir->unit_names, name);
    }
}

/* The link to gputest's own headers has a fixed name, by which find_functions.c knows them. */
static const char *link_to(gt_build_dir *dir, const char *folder) {
    GT_EACH_ITEM (const gt_build_link, link, dir->links)
        if (strcmp(link->folder, folder) == 0)
            return link->name;
    bool is_ours = strcmp(folder, dir->compilation->toolkit->support_folder) == 0;
    const char *name = gt_arena_format(dir->arena, "gputest-folder-%" PRIx64 "-",
                                       is_ours ? 0 : gt_hash_bytes(folder, strlen(folder)).low);
    (void)GT_LIST_ADD(dir->arena, dir->links, (gt_build_link){name, folder});
    return name;
}

static gt_status cannot_write(const gt_build_dir *dir) {
    return GT_FAIL(&dir->result->error, GT_ERROR_BACKEND,
                   "cannot write to %s: %s. Set TMPDIR to a folder with room", dir->folder,
                   strerror(errno));
}

gt_status gt_build_dir_write(gt_build_dir *dir, const char *name, const char *bytes, size_t size) {
    const char *path = gt_build_dir_path(dir, name);
    if (dir->arena->failed)
        return GT_FAIL_MEMORY(&dir->result->error);
    return gt_file_write(path, bytes, size) ? GT_OK : cannot_write(dir);
}

gt_status gt_build_dir_write_string(gt_build_dir *dir, const char *name, const char *string) {
    return gt_build_dir_write(dir, name, string, strlen(string));
}

gt_status gt_build_dir_read(gt_build_dir *dir, const char *name) {
    gt_text_free(&dir->contents);
    if (gt_file_read(gt_build_dir_path(dir, name), &dir->contents))
        return GT_OK;
    return GT_FAIL(&dir->result->error, GT_ERROR_BACKEND, "cannot read the compiler's output: %s",
                   strerror(errno));
}

/* nvcc names private symbols after the unit's path, so both builds must read the same files. */
static gt_status write_both_versions(gt_build_dir *dir, const gt_snapshot_file *file,
                                     const char *marked) {
    const char *with = gt_arena_format(dir->arena, "%s.marked.h", file->name);
    const char *without = gt_arena_format(dir->arena, "%s.plain.h", file->name);
    GT_TRY(gt_build_dir_write_string(dir, with, marked));
    GT_TRY(gt_build_dir_write_string(dir, without, file->text));
    return gt_build_dir_write_string(
        dir, file->name,
        gt_arena_format(
            dir->arena,
            "#ifdef GPUTEST_DECLARED\n#include \"%s\"\n#else\n#include \"%s\"\n#endif\n", with,
            without));
}

static gt_status write_sources(gt_build_dir *dir) {
    const gt_compilation *c = dir->compilation;
    gt_strings marked = c->cuda_count ? gt_debug_build_texts(c) : (gt_strings){0};
    dir->has_marks = marked.count;
    for (size_t i = 0; i < c->snapshot->files.count; i++) {
        const gt_snapshot_file *file = &c->snapshot->files.items[i];
        GT_TRY(i < marked.count && marked.items[i] != file->text
                   ? write_both_versions(dir, file, marked.items[i])
                   : gt_build_dir_write_string(dir, file->name, file->text));
    }
    for (size_t i = 0; i < c->units.count; i++)
        GT_TRY(gt_build_dir_write_string(dir, gt_build_dir_unit(dir, i, "cu"),
                                         c->units.items[i].text));
    return GT_OK;
}

gt_status gt_build_dir_use(const gt_compilation *c, gt_build_dir_task *task,
                           gt_build_result *result) {
    gt_build_dir dir = {c, result, c->arena, .started = gt_dependencies_now()};
    if (!gt_file_make_temporary_folder(dir.folder))
        return GT_FAIL(&result->error, GT_ERROR_BACKEND,
                       "cannot make a folder in %s: %s. Set TMPDIR to a writable one", dir.folder,
                       strerror(errno));
    name_units(&dir);
    gt_status status = c->arena->failed ? GT_FAIL_MEMORY(&result->error) : write_sources(&dir);
    if (status == GT_OK)
        status = task(&dir);
    gt_file_remove_folder(dir.folder);
    GT_EACH_ITEM (gt_build_step, step, dir.steps) {
        gt_text_free(&step->log);
        gt_text_free(&step->dependencies);
    }
    gt_text_free(&dir.contents);
    return status;
}

static const char *host_compiler_for(gt_build_dir *dir, const gt_options *options) {
    const char *chosen = options->host_compiler;
    chosen = chosen ? chosen : getenv("NVCC_CCBIN");
    if (!chosen || !*chosen)
        return "g++";
    const char *inside = gt_arena_format(dir->arena, "%s/g++", chosen);
    return gt_file_exists(inside) ? inside : chosen;
}

const char *gt_build_dir_host_compiler(gt_build_dir *dir) {
    return host_compiler_for(dir, &dir->compilation->snapshot->options);
}

const char *gt_build_dir_unit_compiler(gt_build_dir *dir, size_t unit) {
    return host_compiler_for(dir, gt_compilation_options(dir->compilation, unit));
}

bool gt_build_dir_needs_cpp17(gt_build_dir *dir, size_t unit) {
    const gt_options *options = gt_compilation_options(dir->compilation, unit);
    if (options->cpp_standard || options->is_command ||
        dir->compilation->units.items[unit].language == GT_LANGUAGE_C)
        return false;
    if (!dir->default_standard) {
        const char *command[] = {gt_build_dir_host_compiler(dir), "-xc++", "-dM", "-E", "-", NULL};
        gt_text macros = {0};
        bool succeeded;
        gt_process_run(command, dir->folder, &macros, &succeeded, &(gt_error){0});
        dir->default_standard = strstr(gt_text_string(&macros), "#define __cplusplus 201402L")
                                    ? GT_STANDARD_OLD
                                    : GT_STANDARD_RECENT;
        gt_text_free(&macros);
    }
    return dir->default_standard == GT_STANDARD_OLD;
}

void gt_build_dir_start(gt_build_dir *dir, const char *executable) {
    bool is_added = GT_LIST_ADD(dir->arena, dir->steps, (gt_build_step){.unit = SIZE_MAX});
    dir->step = is_added ? &dir->steps.items[dir->steps.count - 1] : &dir->spare;
    gt_build_dir_add(dir, executable, NULL);
}

void gt_build_dir_cancel(gt_build_dir *dir) {
    dir->steps.count -= dir->step != &dir->spare;
}

void gt_build_dir_add(gt_build_dir *dir, ...) {
    va_list arguments;
    va_start(arguments, dir);
    for (const char *argument; (argument = va_arg(arguments, const char *));)
        (void)GT_LIST_ADD(dir->arena, dir->step->arguments, argument);
    va_end(arguments);
}

void gt_build_dir_add_all(gt_build_dir *dir, const gt_strings *arguments) {
    gt_arena_add_strings(dir->arena, &dir->step->arguments, arguments);
}

void gt_build_dir_add_output(gt_build_dir *dir, const char *name, bool lists_headers) {
    dir->step->output = name;
    dir->step->lists_headers = lists_headers;
    (void)GT_LIST_ADD(dir->arena, dir->step->files, name);
    gt_build_dir_add(dir, "-o", name, NULL);
    if (!lists_headers)
        return;
    const char *list = gt_arena_format(dir->arena, "%s.d", name);
    if (dir->step->preprocesses_with_nvcc) /* which refuses its own -MD with -E */
        gt_build_dir_add(dir, gt_arena_format(dir->arena, "-Xcompiler=-MD,-MF,%s", list), NULL);
    else
        gt_build_dir_add(dir, "-MD", "-MF", list, NULL);
}

void gt_build_dir_add_includes(gt_build_dir *dir, const char *const *folders, size_t count) {
    for (size_t i = 0; i < count; i++)
        gt_build_dir_add(dir, gt_arena_format(dir->arena, "-I%s", link_to(dir, folders[i])), NULL);
}

void gt_build_dir_add_unit(gt_build_dir *dir, size_t unit) {
    const gt_snapshot *snapshot = dir->compilation->snapshot;
    const gt_strings *own = &gt_compilation_source(dir->compilation, unit)->folders;
    const gt_options *options = gt_compilation_options(dir->compilation, unit);
    dir->step->unit = unit;
    dir->step->input = gt_build_dir_unit(dir, unit, "cu");
    gt_build_dir_add_includes(dir, &dir->compilation->toolkit->support_folder, 1);
    if (snapshot->searches_folders) {
        gt_build_dir_add_includes(dir, own->items, own->count);
        gt_build_dir_add_includes(dir, options->quote_folders.items, options->quote_folders.count);
        gt_build_dir_add_includes(dir, options->user_folders.items, options->user_folders.count);
    }
    gt_build_dir_add_includes(dir, options->system_folders.items, options->system_folders.count);
    GT_EACH_ITEM (const gt_define, define, options->defines)
        if (gt_macros_is_early(define))
            gt_build_dir_add(
                dir, gt_arena_format(dir->arena, "-D%s=%s", define->name, define->value), NULL);
    gt_build_dir_add(dir, dir->step->input, NULL);
}

const char *gt_build_dir_quote(gt_arena *arena, const char *path) {
    gt_text text = {0};
    gt_text_add(&text, "\"");
    for (; *path; path++)
        gt_text_format(&text, strchr("\"\\\n", *path) ? "\\%03o" : "%c", (unsigned char)*path);
    return gt_arena_take(arena, &text);
}

void gt_build_dir_make_paths_relative(gt_build_dir *dir, gt_text *ptx) {
    gt_text_replace(ptx, gt_arena_format(dir->arena, "\"%s/./", dir->folder), "\"");
    gt_text_replace(ptx, gt_arena_format(dir->arena, "\"%s/", dir->folder), "\"");
}

/* Puts the user's paths in the PTX's line table, where nvcc wrote those of the build directory. */
static void restore_file_names(gt_build_dir *dir, gt_text *ptx) {
    gt_build_dir_make_paths_relative(dir, ptx);
    GT_EACH_ITEM (const gt_build_link, link, dir->links) {
        const char *quoted = gt_arena_format(dir->arena, "\"%s", link->name);
        if (strstr(gt_text_string(ptx), quoted))
            gt_text_replace(ptx, quoted, gt_build_dir_quote(dir->arena, link->folder));
    }
}

/* Gives the result the step's log, with the user's file names in place of the generated ones. */
static gt_status report_failure(gt_build_dir *dir, const gt_build_step *step) {
    const gt_compilation *c = dir->compilation;
    gt_text *log = &dir->result->log;
    bool has_unit = step->unit != SIZE_MAX;
    dir->result->failed_source = has_unit ? c->units.items[step->unit].source : SIZE_MAX;
    gt_text_add(log, gt_text_string(&step->log));
    gt_diagnostics_drop_resources(log);
    gt_diagnostics_drop_generated_paths(log);
    if (gt_diagnostics_has(gt_text_string(log), GT_LOG_PTX_LINE)) {
        gt_text_free(&dir->contents);
        if (has_unit && gt_build_dir_read(dir, gt_build_dir_unit(dir, step->unit, "ptx")) == GT_OK)
            restore_file_names(dir, &dir->contents);
        gt_ptxas_rewrite(c, log, gt_text_string(&dir->contents));
    }
    gt_text_replace(log, gt_build_dir_path(dir, ""), "");
    for (size_t i = 0; i < c->units.count; i++) {
        const char *label = gt_compilation_source(c, i)->label;
        gt_text_replace(log, gt_build_dir_unit(dir, i, "cubin"), label);
        gt_text_replace(log, gt_build_dir_unit(dir, i, "cu"), label);
        gt_text_replace(log, gt_build_dir_unit(dir, i, "o"), label);
        gt_text_replace(
            log, gt_build_dir_unit(dir, i, "ptx"),
            gt_arena_format(dir->arena, c->snapshot->is_ptx ? "%s" : "%s (as PTX)", label));
    }
    GT_EACH_ITEM (const gt_build_link, link, dir->links)
        gt_text_replace(log, link->name, link->folder);
    return GT_FAIL(&dir->result->error, GT_ERROR_COMPILE, "%s failed", step->arguments.items[0]);
}

gt_status gt_build_dir_run(gt_build_dir *dir) {
    size_t first = dir->steps_run;
    for (; dir->steps_run < dir->steps.count; dir->steps_run++)
        (void)GT_LIST_ADD(dir->arena, dir->steps.items[dir->steps_run].arguments, NULL);
    for (size_t *i = &dir->links_made; *i < dir->links.count; ++*i)
        if (symlink(dir->links.items[*i].folder, gt_build_dir_path(dir, dir->links.items[*i].name)))
            return cannot_write(dir);
    if (!dir->arena->failed && first < dir->steps.count)
        gt_build_dir_run_steps(dir, dir->steps.items + first, dir->steps.items + dir->steps.count);
    if (dir->arena->failed)
        return GT_FAIL_MEMORY(&dir->result->error);
    for (size_t i = first; i < dir->steps.count; i++)
        if (dir->steps.items[i].failed)
            return report_failure(dir, &dir->steps.items[i]);
    return GT_OK;
}

/* The latest step that made this file, or NULL. */
static gt_build_step *step_for(gt_build_dir *dir, const char *output) {
    for (size_t i = dir->steps.count; i--;)
        if (dir->steps.items[i].output && strcmp(dir->steps.items[i].output, output) == 0)
            return &dir->steps.items[i];
    return NULL;
}

const char *gt_build_dir_log(gt_build_dir *dir, const char *output) {
    const gt_build_step *step = step_for(dir, output);
    return step ? gt_text_string(&step->log) : "";
}

gt_status gt_build_dir_collect(gt_build_dir *dir, const char *name, gt_part_kind kind) {
    GT_TRY(gt_build_dir_read(dir, name));
    if (kind == GT_PART_DEBUG_PTX || (kind == GT_PART_PTX && dir->compilation->has_lines))
        restore_file_names(dir, &dir->contents);
    gt_artifact_take(&dir->result->artifact, kind, &dir->contents);
    return GT_OK;
}

/* The absolute path of a file that a compiler named, with the user's folder in place of a link. */
static const char *follow_link(gt_build_dir *dir, const char *path) {
    GT_EACH_ITEM (const gt_build_link, link, dir->links)
        if (gt_text_starts_with(path, link->name))
            return gt_arena_format(dir->arena, "%s%s", link->folder, path + strlen(link->name));
    return *path == '/' ? gt_arena_string(dir->arena, path) : gt_build_dir_path(dir, path);
}

/* rule = target ":" { path }, where "\" escapes a space, "#" or a line's end, and "$" itself. A
 * path may be in several rules. */
static void read_dependencies(gt_build_dir *dir, gt_build_step *step) {
    gt_text path = {0}, *artifact = &step->dependencies;
    gt_strings headers = {0};
    gt_table seen = {0};
    artifact->failed |=
        gt_build_dir_read(dir, gt_arena_format(dir->arena, "%s.d", step->output)) != GT_OK;
    gt_text_add(&dir->contents, "\n");
    for (const char *c = strchrnul(gt_text_string(&dir->contents), ':'); *c; c++) {
        bool escaped = c[0] == '\\' ? c[1] == ' ' || c[1] == '#' : c[0] == '$' && c[1] == '$';
        c += escaped;
        if (escaped || !strchr(" \t\n\\", *c)) {
            gt_text_append(&path, c, 1);
        } else if (path.size) {
            char real[PATH_MAX];
            const char *header = follow_link(dir, path.data);
            bool is_new = !gt_table_get(&seen, header);
            gt_table_put(&seen, dir->arena, header, dir);
            if (is_new && realpath(header, real) && !gt_text_starts_with(real, dir->folder)) {
                gt_dependencies_add(artifact, real, dir->started);
                (void)GT_LIST_ADD(dir->arena, headers, header);
            }
            path.size = 0;
        }
    }
    if (step->unit != SIZE_MAX && dir->compilation->snapshot->searches_folders)
        gt_includes_note_absent(dir, step->unit, &headers, artifact);
    artifact->failed |= dir->contents.failed || path.failed;
    gt_text_free(&path);
}

void gt_build_dir_collect_headers(gt_build_dir *dir, const char *output, gt_text *artifact) {
    gt_build_step *step = step_for(dir, output);
    if (step && !step->dependencies.size && !step->is_cached)
        read_dependencies(dir, step);
    if (step)
        gt_dependencies_copy(artifact, &step->dependencies, NULL);
    artifact->failed |= !step;
}
