/* Compiles with nvcc, in a temporary folder. nvcc hands its arguments to a shell, so it is given
 * none of the user's paths: it sees the program's files by their made-up names, and folders
 * through links. */
#include "base/file.h"
#include "base/parallel.h"
#include "base/process.h"
#include "compile/artifact.h"
#include "compile/compiler.h"
#include "compile/dependencies.h"
#include "ptx/lexer.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    gt_strings arguments;
    const char *output; /* the file that it writes */
    gt_part_kind kind;
    gt_text log;
    bool failed;
} step;

typedef struct {
    const gt_compilation *compilation;
    gt_arena arena;
    const char *folder;
    gt_strings linked_folders; /* item N is reached as a link */
    bool links;                /* the units are relocatable */
    GT_LIST(step) steps;       /* for each unit, optimised and then -G */
    atomic_size_t next;
    atomic_bool failed;
} job;

static void add(job *j, gt_strings *list, const char *item) {
    (void)GT_LIST_ADD(&j->arena, *list, item);
}

static const char *inside(job *j, const char *name) {
    return gt_arena_format(&j->arena, "%s/%s", j->folder, name);
}

static const char *unit_name(job *j, size_t unit, const char *ending) {
    return gt_arena_format(&j->arena, "gputest-unit-%zu.%s", unit, ending);
}

static const char *link_name(job *j, size_t index) {
    return gt_arena_format(&j->arena, "gputest-folder-%zu-", index);
}

static void add_folders(job *j, step *s, const char *const *folders, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *link = link_name(j, j->linked_folders.count);
        add(j, &s->arguments, gt_arena_format(&j->arena, "-I%s", link));
        add(j, &j->linked_folders, folders[i]);
    }
}

static void add_search_path(job *j, step *s, size_t unit) {
    const gt_program *program = j->compilation->program;
    const gt_strings *own = &program->units.items[unit].folders;
    const gt_options *options = &program->options;
    add_folders(j, s, &j->compilation->toolkit->support_folder, 1);
    if (program->searches_folders) {
        add_folders(j, s, own->items, own->count);
        add_folders(j, s, options->user_folders.items, options->user_folders.count);
    }
    add_folders(j, s, options->system_folders.items, options->system_folders.count);
}

static bool lay_out_files(job *j) {
    const gt_compilation *c = j->compilation;
    bool done = true;
    for (size_t i = 0; done && i < j->linked_folders.count; i++)
        done = symlink(j->linked_folders.items[i], inside(j, link_name(j, i))) == 0;
    for (size_t i = 0; done && i < c->program->files.count; i++) {
        const gt_program_file *file = &c->program->files.items[i];
        done = gt_file_write(inside(j, file->name), file->text, strlen(file->text));
    }
    for (size_t i = 0; done && i < c->units.count; i++)
        done = gt_file_write(inside(j, unit_name(j, i, "cu")), c->units.items[i],
                             strlen(c->units.items[i]));
    return done;
}

static step start_step(job *j, gt_part_kind kind, const char *output) {
    const gt_compilation *c = j->compilation;
    step s = {.output = output, .kind = kind};
    add(j, &s.arguments, c->toolkit->nvcc_path);
    add(j, &s.arguments, gt_arena_format(&j->arena, "-arch=sm_%s", c->target.architecture));
    add(j, &s.arguments, gt_arena_format(&j->arena, "--output-file=%s", output));
    add(j, &s.arguments, "-Wno-deprecated-gpu-targets");
    if (kind == GT_PART_DEBUG_PTX || c->program->options.debug)
        add(j, &s.arguments, "-G");
    else if (kind == GT_PART_PTX && c->target.is_interpreted)
        add(j, &s.arguments, "-lineinfo");
    gt_arena_add_strings(&j->arena, &s.arguments, &c->program->options.common);
    gt_arena_add_strings(&j->arena, &s.arguments, &c->program->options.nvcc_only);
    return s;
}

static void add_compile_step(job *j, size_t unit, bool debug) {
    step s = debug ? start_step(j, GT_PART_DEBUG_PTX, unit_name(j, unit, "debug.ptx"))
                   : start_step(j, GT_PART_PTX, unit_name(j, unit, "ptx"));
    add(j, &s.arguments, "-ptx");
    if (j->links)
        add(j, &s.arguments, "-rdc=true");
    if (!debug) {
        add(j, &s.arguments, "-MD");
        add(j, &s.arguments, "-MF");
        add(j, &s.arguments, unit_name(j, unit, "d"));
    }
    if (gt_options_find_define(&j->compilation->program->options, "NDEBUG", strlen("NDEBUG")))
        add(j, &s.arguments, "-DNDEBUG");
    add_search_path(j, &s, unit);
    /* NVRTC has printf and assert built in, and a source must not depend on which compiler
     * it gets. */
    add(j, &s.arguments, "--pre-include=stdio.h,assert.h");
    add(j, &s.arguments, unit_name(j, unit, "cu"));
    add(j, &s.arguments, NULL);
    (void)GT_LIST_ADD(&j->arena, j->steps, s);
}

static step image_step(job *j) {
    step s = start_step(j, GT_PART_IMAGE, "gputest-image.cubin");
    add(j, &s.arguments, "-cubin");
    if (j->links)
        add(j, &s.arguments, "-dlink");
    for (size_t i = 0; i < j->compilation->units.count; i++)
        add(j, &s.arguments, unit_name(j, i, "ptx"));
    add(j, &s.arguments, NULL);
    return s;
}

static void run_step(job *j, step *s) {
    gt_error error;
    bool succeeded = false;
    if (gt_process_run(s->arguments.items, j->folder, &s->log, &succeeded, &error) != GT_OK)
        gt_text_add(&s->log, error.message);
    s->failed = !succeeded;
    if (s->failed)
        j->failed = true;
}

static void run_steps(void *context, unsigned thread) {
    (void)thread;
    job *j = context;
    for (size_t i; !j->failed && (i = atomic_fetch_add(&j->next, 1)) < j->steps.count;)
        run_step(j, &j->steps.items[(i + 2 * j->compilation->first) % j->steps.count]);
}

/* Puts the user's names back in place of ours. */
static gt_status report(job *j, const step *s, gt_text *log, gt_error *error) {
    const gt_program *program = j->compilation->program;
    for (const char *line = gt_text_string(&s->log), *end; *line; line = end) {
        end = strchrnul(line, '\n');
        end += *end == '\n';
        size_t size = (size_t)(end - line);
        if (!memmem(line, size, " from gputest-", 14) && !memmem(line, size, " from <options>", 15))
            gt_text_append(log, line, size);
    }
    for (size_t i = 0; i < program->units.count; i++) {
        gt_text_replace(log, unit_name(j, i, "cu"), program->units.items[i].label);
        gt_text_replace(log, unit_name(j, i, "ptx"),
                        gt_arena_format(&j->arena, "%s (as PTX)", program->units.items[i].label));
    }
    for (size_t i = 0; i < j->linked_folders.count; i++)
        gt_text_replace(log, link_name(j, i), j->linked_folders.items[i]);
    return GT_FAIL(error, GT_ERROR_COMPILE, "nvcc failed");
}

static const char *quoted_for_ptx(job *j, const char *path) {
    gt_text text = {0};
    for (; *path; path++)
        gt_text_format(&text, strchr("\"\\\n", *path) ? "\\%03o" : "%c", (unsigned char)*path);
    return gt_arena_take(&j->arena, &text);
}

/* The line table names files as nvcc saw them, from inside its folder. */
static void restore_file_names(job *j, gt_text *ptx) {
    gt_text_replace(ptx, gt_arena_format(&j->arena, "\"%s/./", j->folder), "\"");
    gt_text_replace(ptx, gt_arena_format(&j->arena, "\"%s/", j->folder), "\"");
    for (size_t i = 0; i < j->linked_folders.count; i++)
        gt_text_replace(
            ptx, gt_arena_format(&j->arena, "\"%s", link_name(j, i)),
            gt_arena_format(&j->arena, "\"%s", quoted_for_ptx(j, j->linked_folders.items[i])));
}

static gt_status collect(job *j, const char *name, gt_part_kind kind, gt_text *artifact,
                         gt_error *error) {
    gt_text bytes = {0};
    gt_status status = GT_OK;
    if (!gt_file_read(inside(j, name), &bytes))
        status = GT_FAIL(error, GT_ERROR_BACKEND, "cannot read nvcc's output: %s", strerror(errno));
    else if (kind != GT_PART_IMAGE && j->compilation->target.is_interpreted)
        restore_file_names(j, &bytes);
    gt_artifact_add(artifact, kind, bytes.data, bytes.size);
    artifact->failed |= bytes.failed;
    gt_text_free(&bytes);
    return status;
}

/* rule = target ":" { path }, where "\" escapes a space or a line's end */
static void collect_dependencies(job *j, size_t unit, int64_t started, gt_text *artifact) {
    gt_text rule = {0}, path = {0};
    artifact->failed |= !gt_file_read(inside(j, unit_name(j, unit, "d")), &rule);
    gt_text_add(&rule, "\n");
    for (const char *c = strchrnul(gt_text_string(&rule), ':'); *c; c++) {
        bool escaped = c[0] == '\\' && c[1] == ' ';
        c += escaped;
        if (escaped || !strchr(" \t\n\\", *c)) {
            gt_text_append(&path, c, 1);
        } else if (path.size) {
            char real[PATH_MAX];
            if (realpath(*path.data == '/' ? path.data : inside(j, path.data), real) &&
                !gt_text_starts_with(real, j->folder))
                gt_dependencies_add(artifact, real, started);
            path.size = 0;
        }
    }
    artifact->failed |= rule.failed || path.failed;
    gt_text_free(&rule);
    gt_text_free(&path);
}

/* ptxas takes a vprintf that another unit defines for the driver's own, and trusts it to keep
 * registers that an ordinary function may change. Under another name it is an ordinary function. */
static bool rename_vprintf(const char *path) {
    gt_text ptx = {0}, renamed = {0};
    bool done = gt_file_read(path, &ptx);
    const char *copied = gt_text_string(&ptx);
    for (gt_lexer lexer = gt_lexer_start(copied); lexer.token.kind != GT_TOKEN_END;
         gt_lexer_advance(&lexer)) {
        if (gt_lexer_at(&lexer, "vprintf")) {
            gt_text_append(&renamed, copied, (size_t)(lexer.token.start - copied));
            gt_text_add(&renamed, "gputest_");
            copied = lexer.token.start;
        }
    }
    gt_text_add(&renamed, copied);
    done = done && !renamed.failed && gt_file_write(path, renamed.data, renamed.size);
    gt_text_free(&ptx);
    gt_text_free(&renamed);
    return done;
}

static gt_status cannot_write(const job *j, gt_error *error) {
    return GT_FAIL(error, GT_ERROR_BACKEND,
                   "cannot write to %s: %s. Set TMPDIR to a folder with room", j->folder,
                   strerror(errno));
}

static gt_status make_image(job *j, gt_text *artifact, gt_text *log, gt_error *error) {
    if (j->compilation->target.ptx_only && !j->links)
        return collect(j, unit_name(j, 0, "ptx"), GT_PART_IMAGE, artifact, error);
    for (size_t i = 0; j->links && i < j->compilation->units.count; i++)
        if (!rename_vprintf(inside(j, unit_name(j, i, "ptx"))))
            return cannot_write(j, error);
    step s = image_step(j);
    if (j->arena.failed)
        return GT_FAIL_MEMORY(error);
    run_step(j, &s);
    gt_status status =
        s.failed ? report(j, &s, log, error) : collect(j, s.output, s.kind, artifact, error);
    gt_text_free(&s.log);
    return status;
}

static gt_status compile_in_folder(job *j, gt_text *artifact, gt_text *log, gt_error *error) {
    size_t units = j->compilation->units.count;
    for (size_t i = 0; i < 2 * units; i++)
        add_compile_step(j, i / 2, i % 2);
    if (j->arena.failed)
        return GT_FAIL_MEMORY(error);
    if (!lay_out_files(j))
        return cannot_write(j, error);
    int64_t started = gt_dependencies_now();
    unsigned cores = gt_parallel_cores();
    gt_parallel_run(j->steps.count < cores ? (unsigned)j->steps.count : cores, run_steps, j);
    for (size_t i = 0; i < j->steps.count; i++)
        if (j->steps.items[i].failed)
            return report(j, &j->steps.items[i], log, error);
    for (size_t i = 0; i < j->steps.count; i++)
        GT_TRY(collect(j, j->steps.items[i].output, j->steps.items[i].kind, artifact, error));
    for (const step *s = j->steps.items; s < j->steps.items + j->steps.count; s++)
        if (s->kind == GT_PART_DEBUG_PTX && j->compilation->target.is_interpreted)
            gt_artifact_add(artifact, GT_PART_WARNINGS, s->log.data, s->log.size);
    GT_TRY(make_image(j, artifact, log, error));
    for (size_t i = 0; i < units; i++)
        collect_dependencies(j, i, started, artifact);
    gt_artifact_add(artifact, GT_PART_BY_NVCC, NULL, 0);
    return j->arena.failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

gt_status gt_nvcc_compile(const gt_compilation *compilation, gt_text *artifact, gt_text *log,
                          gt_error *error) {
    job j = {.compilation = compilation,
             .links = compilation->units.count > 1 || compilation->program->options.relocatable};
    const char *temporary = getenv("TMPDIR");
    char parent[PATH_MAX] = "/tmp";
    if (temporary && !realpath(temporary, parent))
        snprintf(parent, sizeof parent, "/tmp");
    j.folder = mkdtemp((char *)gt_arena_format(&j.arena, "%s/gputest-XXXXXX", parent));
    gt_status status = j.folder
                           ? compile_in_folder(&j, artifact, log, error)
                           : GT_FAIL(error, GT_ERROR_BACKEND,
                                     "cannot make a folder in %s: %s. Set TMPDIR to a writable one",
                                     parent, strerror(errno));
    if (j.folder)
        gt_file_remove_folder(j.folder);
    for (size_t i = 0; i < j.steps.count; i++)
        gt_text_free(&j.steps.items[i].log);
    gt_arena_free(&j.arena);
    return status;
}
