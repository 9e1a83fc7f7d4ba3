#include "compile/program.h"

#include "base/file.h"
#include "base/table.h"
#include "compile/encoding.h"
#include "compile/scanner.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INCLUDE_DEPTH = 200 };

typedef struct {
    gt_program *program;
    gt_arena *arena;
    gt_error *error;
    gt_table stored;    /* a file's real path -> its made-up name */
    gt_table redefined; /* given macros that the source has defined or undefined by now */
    gt_strings folders; /* of the sources themselves */
    bool leave_includes, found_computed_include;
    unsigned depth;
} loader;

/* The file being rewritten. */
typedef struct {
    const char *label;
    const gt_strings *folders; /* where its quoted includes are looked for first */
    const char *copied;        /* how far its text has reached `output` */
    const char *counted;
    unsigned line; /* of `counted` */
    gt_text output;
} rewriting;

static bool starts_with_any(const char *string, const char *const *prefixes) {
    while (*prefixes && !gt_text_starts_with(string, *prefixes))
        prefixes++;
    return *prefixes;
}

/* The compilers copy the label to the PTX with no escapes, so it can hold no double quote. */
static void add_line_marker(gt_text *text, unsigned line, const char *label) {
    gt_text_format(text, "#line %u \"", line);
    for (const char *c = label; *c; c++) {
        if (*c == '\\')
            gt_text_add(text, "\\");
        gt_text_append(text, *c == '\n' || *c == '\r' ? " " : *c == '"' ? "'" : c, 1);
    }
    gt_text_add(text, "\"\n");
}

static void add_define(gt_text *text, const gt_define *define) {
    if (define->is_constant) {
        gt_text_format(text, "constexpr int %s = %s;\n", define->name, define->value);
        return;
    }
    gt_text_format(text, "#define %s%s ", define->name, define->parameters);
    for (const char *c = define->value; *c; c++) {
        if (*c == '\n' && (c == define->value || c[-1] != '\\'))
            gt_text_add(text, " \\");
        gt_text_append(text, c, 1);
    }
    gt_text_add(text, "\n\n");
}

static const char *keep_text(loader *l, gt_text *text) {
    const char *kept = gt_arena_copy(l->arena, text->data, text->size);
    l->arena->failed |= text->failed;
    gt_text_free(text);
    return kept;
}

static gt_status add_file(loader *l, size_t *index) {
    *index = l->program->files.count;
    gt_program_file file = {gt_arena_format(l->arena, "gputest-%zu.h", *index), ""};
    return GT_LIST_ADD(l->arena, l->program->files, file) ? GT_OK : GT_FAIL_MEMORY(l->error);
}

/* A macro named T or N breaks any library that has such a name inside it. So the given macros are
 * hidden from the toolkit's and the standard headers, but for those meant to configure them. */
static bool must_hide(const loader *l, const gt_define *define, const char *header) {
    static const char *const libraries[] = {"cub/", "thrust/", "cuda/", "cooperative_groups/",
                                            "nv/",  "crt/",    "sys/",  NULL};
    static const char *const settings[] = {"_",     "NDEBUG", "CUB_",   "THRUST_",     "CCCL_",
                                           "CUDA_", "NV_",    "CURAND", "LIBCUDACXX_", NULL};
    return (!strchr(header, '/') || starts_with_any(header, libraries)) && !define->is_constant &&
           !starts_with_any(define->name, settings) &&
           !gt_table_find(&l->redefined, define->name, strlen(define->name));
}

static void replace(rewriting *file, const char *start, const char *end, const char *replacement) {
    gt_text_append(&file->output, file->copied, (size_t)(start - file->copied));
    gt_text_add(&file->output, replacement);
    file->copied = end;
}

static void redirect(loader *l, rewriting *file, const gt_directive *include, const char *name) {
    replace(file, include->operand, include->end, gt_arena_format(l->arena, "\"%s\"", name));
}

/* The user's folders have been searched, and for a quoted name NVRTC would try the working one. */
static const char *in_brackets(loader *l, const char *header) {
    return gt_arena_format(l->arena, strchr(header, '>') ? "\"%s\"" : "<%s>", header);
}

/* The hiding goes in a file of its own, so that the user's lines keep their numbers. */
static gt_status include_system_header(loader *l, rewriting *file, const gt_directive *include,
                                       const char *header) {
    (void)GT_LIST_ADD(l->arena, l->program->system_includes, header);
    for (; file->counted < include->start; file->counted++)
        file->line += *file->counted == '\n';
    gt_text wrapper = {0}, restore = {0};
    for (size_t i = 0; i < l->program->options.defines.count; i++) {
        const gt_define *define = &l->program->options.defines.items[i];
        if (must_hide(l, define, header)) {
            gt_text_format(&wrapper, "#undef %s\n", define->name);
            gt_text_format(&restore, "#undef %s\n", define->name);
            add_define(&restore, define);
        }
    }
    if (wrapper.size == 0 && !wrapper.failed) {
        replace(file, include->operand, include->end, in_brackets(l, header));
        return GT_OK;
    }
    add_line_marker(&wrapper, file->line, file->label);
    gt_text_format(&wrapper, "#include %s\n%s", in_brackets(l, header), keep_text(l, &restore));
    const char *text = keep_text(l, &wrapper);
    size_t index;
    GT_TRY(add_file(l, &index));
    l->program->files.items[index].text = text;
    redirect(l, file, include, l->program->files.items[index].name);
    return GT_OK;
}

static bool find_in(const gt_strings *folders, const char *header, char path[PATH_MAX]) {
    for (size_t i = 0; i < folders->count; i++)
        if (snprintf(path, PATH_MAX, "%s/%s", folders->items[i], header) < PATH_MAX &&
            gt_file_exists(path))
            return true;
    return false;
}

static bool find_user_header(const loader *l, const rewriting *file, const char *header,
                             bool quoted, char path[PATH_MAX]) {
    if (*header == '/')
        return snprintf(path, PATH_MAX, "%s", header) < PATH_MAX && gt_file_exists(path);
    return (quoted && find_in(file->folders, header, path)) ||
           find_in(&l->program->options.user_folders, header, path);
}

static gt_status store_path(loader *l, const char *path, const char **name);

static gt_status rewrite_include(loader *l, rewriting *file, const gt_directive *include) {
    const char *header = gt_arena_copy(l->arena, include->operand + 1,
                                       (size_t)(include->end - include->operand) - 2);
    char path[PATH_MAX];
    if (!find_user_header(l, file, header, *include->operand == '"', path)) {
        if (include->kind == GT_DIRECTIVE_INCLUDE)
            return include_system_header(l, file, include, header);
        replace(file, include->operand, include->end, in_brackets(l, header));
        return GT_OK;
    }
    if (l->leave_includes)
        return GT_OK;
    const char *name;
    GT_TRY(store_path(l, path, &name));
    redirect(l, file, include, name);
    return GT_OK;
}

static gt_status rewrite_directive(loader *l, rewriting *file, const gt_directive *directive) {
    if (directive->kind == GT_DIRECTIVE_INCLUDE || directive->kind == GT_DIRECTIVE_HAS_INCLUDE)
        return rewrite_include(l, file, directive);
    l->found_computed_include |= directive->kind == GT_DIRECTIVE_COMPUTED_INCLUDE;
    gt_define *define = gt_options_find_define(&l->program->options, directive->operand,
                                               (size_t)(directive->end - directive->operand));
    if (define && directive->kind == GT_DIRECTIVE_MACRO)
        gt_table_put(&l->redefined, l->arena, define->name, define);
    if (define && directive->kind == GT_DIRECTIVE_UNROLL && define->is_constant &&
        strcmp(define->value, "0") == 0)
        replace(file, directive->start, directive->end, "");
    return GT_OK;
}

static gt_status rewrite(loader *l, const char *label, const gt_strings *folders, const char *text,
                         const char **result) {
    rewriting file = {
        .label = label, .folders = folders, .copied = text, .counted = text, .line = 1};
    add_line_marker(&file.output, 1, label);
    gt_scanner scanner = {.next = text};
    gt_status status = GT_OK;
    for (gt_directive directive; status == GT_OK && gt_scanner_next(&scanner, &directive);)
        status = rewrite_directive(l, &file, &directive);
    gt_text_format(&file.output, "%s\n\n", file.copied);
    *result = keep_text(l, &file.output);
    return status;
}

/* Frees `text`. */
static gt_status store(loader *l, size_t index, const char *label, const gt_strings *folders,
                       gt_text *text) {
    const char *rewritten = "";
    gt_status status;
    if (!gt_encoding_normalise(text))
        status = GT_FAIL(l->error, GT_ERROR_COMPILE, "%s holds a NUL byte: save it as UTF-8 text",
                         label);
    else if (text->failed)
        status = GT_FAIL_MEMORY(l->error);
    else if (++l->depth > MAX_INCLUDE_DEPTH)
        status = GT_FAIL(l->error, GT_ERROR_COMPILE, "%s: includes are nested more than %d deep",
                         label, MAX_INCLUDE_DEPTH);
    else
        status = rewrite(l, label, folders, gt_text_string(text), &rewritten);
    l->depth--;
    l->program->files.items[index].text = rewritten;
    gt_text_free(text);
    return status;
}

static const char *folder_of(loader *l, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? gt_arena_copy(l->arena, path, (size_t)(slash - path) + (slash == path)) : ".";
}

static gt_status store_path(loader *l, const char *path, const char **name) {
    char real[PATH_MAX];
    gt_text text = {0};
    bool exists = realpath(path, real);
    if (exists && (*name = gt_table_find(&l->stored, real, strlen(real))))
        return GT_OK;
    size_t index;
    GT_TRY(add_file(l, &index));
    if (!exists || !gt_file_read(path, &text)) {
        int reason = errno;
        gt_text_free(&text);
        return GT_FAIL(l->error, GT_ERROR_COMPILE, "cannot read %s: %s", path, strerror(reason));
    }
    *name = l->program->files.items[index].name;
    gt_table_put(&l->stored, l->arena, gt_arena_string(l->arena, real), (void *)*name);
    const char *folder = folder_of(l, path);
    return store(l, index, path, &(gt_strings){&folder, 1}, &text);
}

static gt_status store_source(loader *l, const gt_source *source, const gt_strings *text_folders,
                              const char **name) {
    if (!source->text) {
        (void)GT_LIST_ADD(l->arena, l->folders, folder_of(l, source->name));
        return store_path(l, source->name, name);
    }
    for (size_t i = 0; i < text_folders->count; i++)
        (void)GT_LIST_ADD(l->arena, l->folders, gt_arena_string(l->arena, text_folders->items[i]));
    size_t index;
    GT_TRY(add_file(l, &index));
    *name = l->program->files.items[index].name;
    gt_text text = {0};
    gt_text_append(&text, source->text, source->size);
    return store(l, index, source->name, text_folders, &text);
}

static gt_status add_unit(loader *l, const gt_source *source, const gt_strings *text_folders) {
    const gt_options *options = &l->program->options;
    l->redefined = (gt_table){0};
    gt_text text = {0};
    for (size_t i = 0; i < options->first_includes.count; i++)
        gt_text_format(&text, "#include \"%s\"\n", options->first_includes.items[i]);
    const char *first_includes, *name;
    GT_TRY(rewrite(l, "<options>", text_folders, keep_text(l, &text), &first_includes));
    GT_TRY(store_source(l, source, text_folders, &name));
    add_line_marker(&text, 1, "<defines>");
    for (size_t i = 0; i < options->defines.count; i++)
        add_define(&text, &options->defines.items[i]);
    gt_text_format(&text, "%s#include \"%s\"\n", first_includes, name);
    gt_program_unit unit = {gt_arena_string(l->arena, source->name), keep_text(l, &text)};
    (void)GT_LIST_ADD(l->arena, l->program->units, unit);
    return GT_OK;
}

static gt_status add_units(loader *l, const gt_source *sources, size_t count,
                           const gt_strings *text_folders) {
    l->program->units.count = l->program->files.count = l->program->system_includes.count = 0;
    for (size_t i = 0; i < count; i++)
        GT_TRY(add_unit(l, &sources[i], text_folders));
    return GT_OK;
}

static void hash_strings(gt_digest *digest, const gt_strings *strings) {
    gt_hash_add(digest, &strings->count, sizeof strings->count);
    for (size_t i = 0; i < strings->count; i++)
        gt_hash_add_string(digest, strings->items[i]);
}

static gt_digest digest_of(const gt_program *program) {
    const gt_options *options = &program->options;
    gt_digest digest =
        gt_hash_bytes((bool[]){options->relocatable, options->debug}, 2 * sizeof(bool));
    hash_strings(&digest, &options->common);
    hash_strings(&digest, &options->nvcc_only);
    hash_strings(&digest, &options->system_folders);
    hash_strings(&digest, &program->search_path);
    for (size_t i = 0; i < program->units.count; i++)
        gt_hash_add_string(&digest, program->units.items[i].text);
    for (size_t i = 0; i < program->files.count; i++)
        gt_hash_add_string(&digest, program->files.items[i].text);
    return digest;
}

gt_status gt_program_load(gt_program *program, const gt_source *sources, size_t count,
                          const gt_strings *text_folders, gt_error *error) {
    loader l = {.program = program, .arena = &program->arena, .error = error};
    GT_TRY(add_units(&l, sources, count, text_folders));
    if (l.found_computed_include) {
        l = (loader){.program = program, .arena = l.arena, .error = error, .leave_includes = true};
        GT_TRY(add_units(&l, sources, count, text_folders));
        program->search_path = l.folders;
        for (size_t i = 0; i < program->options.user_folders.count; i++)
            (void)GT_LIST_ADD(l.arena, program->search_path,
                              program->options.user_folders.items[i]);
    }
    program->digest = digest_of(program);
    return program->arena.failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

void gt_program_free(gt_program *program) {
    gt_arena_free(&program->arena);
}
