#include "compile/source/snapshot.h"

#include "base/table.h"
#include "compile/source/directives.h"
#include "compile/source/encoding.h"
#include "compile/source/languages.h"
#include "compile/source/macros.h"
#include "ptx/lexer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_INCLUDE_DEPTH = 200, MAX_MEBIBYTES = 256 };
#define NO_FILE SIZE_MAX

typedef struct {
    gt_snapshot *snapshot;
    gt_arena *arena;
    gt_error *error;
    const gt_strings *text_folders;
    const gt_options *options; /* of the unit that is being loaded */
    gt_table earlier;          /* a file's label -> the text that it keeps */
    gt_table stored; /* the options' address and a file's real path -> its generated name */
    gt_table macros; /* the names that any file defines or undefines */
    gt_strings include_macros; /* each MACRO of `#include MACRO`, or "" for an unknown name */
    unsigned depth;
    uint64_t size; /* of all the files so far */
    bool is_past_leading_includes;
} loader;

/* Makes the text that the compilers are given for one file. */
typedef struct {
    const char *label;
    const gt_strings *folders; /* where its quoted includes are looked for first */
    const char *original;
    const char *copied; /* the original text up to here is in `output` */
    const char *counted;
    unsigned line; /* the line that `counted` is on */
    gt_text output;
    gt_line_range range; /* the current one, which is not yet in the snapshot */
} rewriter;

/* The compilers copy a file's name to the PTX with no escapes, so it can hold no double quote. */
static const char *label_for(loader *l, const char *name) {
    gt_text label = {0};
    for (const char *c = name; *c; c++)
        gt_text_append(&label, *c == '\n' || *c == '\r' ? " " : *c == '"' ? "'" : c, 1);
    return gt_arena_take(l->arena, &label);
}

static void add_line_marker(gt_text *text, unsigned line, const char *label) {
    gt_text_format(text, "#line %u \"", line);
    for (const char *c = label; *c; c++)
        gt_text_append(text, *c == '\\' ? "\\\\" : c, *c == '\\' ? 2 : 1);
    gt_text_add(text, "\"\n");
}

/* `*name` receives the new file's generated name. */
static gt_status add_file(loader *l, const char *text, const char **name) {
    *name = gt_arena_format(l->arena, GT_SNAPSHOT_PREFIX "%zu.h", l->snapshot->files.count);
    gt_snapshot_file file = {*name, text, "", ""};
    return GT_LIST_ADD(l->arena, l->snapshot->files, file) ? GT_OK : GT_FAIL_MEMORY(l->error);
}

static void replace(rewriter *file, const char *start, const char *end, const char *replacement) {
    gt_text_append(&file->output, file->copied, (size_t)(start - file->copied));
    gt_text_add(&file->output, replacement);
    file->copied = end;
}

static void replace_operand(rewriter *file, const gt_directive *include, const char *replacement) {
    replace(file, include->operand.start, include->operand.end, replacement);
}

/* Replaces a directive with several lines. They go in a new file that is included in its place, so
 * the user's lines keep their numbers. The file has `before`, which this frees, and then `rest`,
 * numbered as the directive was. */
static gt_status move_to_new_file(loader *l, rewriter *file, const char *start, const char *end,
                                  gt_text *before, const char *rest) {
    for (; file->counted < start; file->counted++)
        file->line += *file->counted == '\n';
    add_line_marker(before, file->line, file->label);
    gt_text_format(before, "%s\n", rest);
    const char *name;
    GT_TRY(add_file(l, gt_arena_take(l->arena, before), &name));
    replace(file, start, end, gt_arena_format(l->arena, "#include \"%s\"", name));
    for (const char *c = start; c < end; c++)
        gt_text_add(&file->output, *c == '\n' ? " \\\n" : "");
    return GT_OK;
}

/* A header that is not the user's is named in <>, or NVRTC would search the working folder. */
static const char *in_brackets(loader *l, const char *header) {
    return gt_arena_format(l->arena, strchr(header, '>') ? "\"%s\"" : "<%s>", header);
}

static gt_status include_system_header(loader *l, rewriter *file, const gt_directive *include,
                                       const char *header) {
    (void)GT_LIST_ADD(l->arena, l->snapshot->system_includes, header);
    bool hides_macros = gt_macros_are_hidden_from(header);
    l->is_past_leading_includes |= !hides_macros;
    l->snapshot->leading_includes += !l->is_past_leading_includes;
    gt_text before = {0}, after = {0};
    if (hides_macros)
        gt_macros_hide(l->options, &before, &after);
    if (before.size == 0 && !before.failed) {
        replace_operand(file, include, in_brackets(l, header));
        return GT_OK;
    }
    return move_to_new_file(l, file, include->start, include->operand.end, &before,
                            gt_arena_format(l->arena, "#include %s\n%s", in_brackets(l, header),
                                            gt_arena_take(l->arena, &after)));
}

static bool is_in(const loader *l, const char *folder, const char *header, char path[PATH_MAX]) {
    return snprintf(path, PATH_MAX, "%s/%s", folder, header) < PATH_MAX &&
           gt_file_stamps_add(&l->snapshot->files_seen, l->arena, path);
}

/* Returns the first folder that has the header, or NULL. */
static const char *find_in(const loader *l, const gt_strings *folders, const char *header,
                           char path[PATH_MAX]) {
    for (size_t i = 0; i < folders->count; i++)
        if (is_in(l, folders->items[i], header, path))
            return folders->items[i];
    return NULL;
}

/* Searches as a compiler does. Returns the folder, which is "" for an absolute name, or NULL. */
static const char *find_user_header(const loader *l, const rewriter *file, const char *header,
                                    bool quoted, char path[PATH_MAX]) {
    if (*header == '/')
        return is_in(l, "", header + 1, path) ? "" : NULL;
    const char *beside = quoted ? find_in(l, file->folders, header, path) : NULL;
    beside = quoted && !beside ? find_in(l, &l->options->quote_folders, header, path) : beside;
    return beside ? beside : find_in(l, &l->options->user_folders, header, path);
}

/* Fails if `folder`, where the header was found, is the first of a pair, and the second has another
 * file of that name. Folders are compared by address. */
static gt_status check_unambiguous(const loader *l, const char *folder, const char *header,
                                   const char *path) {
    const gt_strings *pairs = &l->options->folder_pairs;
    char other[PATH_MAX];
    for (size_t i = 0; i + 1 < pairs->count; i += 2)
        if (pairs->items[i] == folder && is_in(l, pairs->items[i + 1], header, other) &&
            !gt_file_is_same(path, other))
            return GT_FAIL(
                l->error, GT_ERROR_COMPILE,
                "the header %s could be %s, by the working folder, or %s, by the calling "
                "file. Give a full path, or remove one",
                header, path, other);
    return GT_OK;
}

static gt_status store_path(loader *l, const char *path, const char **name);

static gt_status rewrite_include(loader *l, rewriter *file, const gt_directive *include,
                                 gt_cpp_token header_name) {
    const char *header = gt_cpp_file_name(header_name, l->arena), *name;
    char path[PATH_MAX];
    const char *folder = find_user_header(l, file, header, *header_name.start == '"', path);
    l->snapshot->uses_cute |=
        include->kind == GT_DIRECTIVE_INCLUDE && gt_text_starts_with(header, "cute/tensor");
    if (folder) {
        GT_TRY(check_unambiguous(l, folder, header, path));
        GT_TRY(store_path(l, path, &name));
        replace_operand(file, include, gt_arena_format(l->arena, "\"%s\"", name));
    } else if (include->kind == GT_DIRECTIVE_HAS_INCLUDE) {
        l->snapshot->seeks_system_header = true;
        replace_operand(file, include, in_brackets(l, header));
    } else {
        return include_system_header(l, file, include, header);
    }
    return GT_OK;
}

/* Assumes that the macro has the value that the user gave it, or that the line is not compiled if
 * it was given none. computed_includes_are_known checks that afterwards. */
static gt_status rewrite_computed_include(loader *l, rewriter *file, const gt_directive *include,
                                          const char *macro, const gt_define *define) {
    if (strcmp(macro, "CUDA_STD_HEADER") == 0) /* CUTLASS's, which names a header of libcu++ */
        return GT_OK;
    gt_cpp_token value = gt_cpp_header_name_at(define ? define->value : "");
    bool is_name = value.kind == GT_CPP_HEADER_NAME && gt_cpp_size(value) > 2 && !*value.end;
    (void)GT_LIST_ADD(l->arena, l->include_macros, define && !is_name ? "" : macro);
    return is_name ? rewrite_include(l, file, include, value) : GT_OK;
}

static bool computed_includes_are_known(const loader *l) {
    GT_EACH_ITEM (const char *, macro, l->include_macros)
        if (!**macro || gt_table_get(&l->macros, *macro))
            return false;
    return true;
}

static void end_line_range(loader *l, rewriter *file, const char *end) {
    file->range.end = (size_t)(end - file->original);
    if (file->range.file != NO_FILE && !gt_options_is_cutlass(l->options, file->label))
        (void)GT_LIST_ADD(l->arena, l->snapshot->line_ranges, file->range);
}

/* directive = "#line" number [ name ]. One whose number is a macro is ignored. */
static void start_line_range(loader *l, rewriter *file, const gt_directive *directive) {
    if (directive->operand.kind != GT_CPP_NUMBER)
        return;
    end_line_range(l, file, directive->start);
    gt_cpp_token name = gt_cpp_token_at(directive->operand.end);
    if (*name.start == '"')
        file->range.label = gt_cpp_file_name(name, l->arena);
    const char *end = gt_cpp_line_end(directive->operand.end);
    file->range.first_line = strtoul(directive->operand.start, NULL, 10);
    file->range.start = (size_t)(end + !!*end - file->original);
}

static gt_status rewrite_directive(loader *l, rewriter *file, const gt_directive *directive) {
    if (directive->kind == GT_DIRECTIVE_LINE) {
        start_line_range(l, file, directive);
        return GT_OK;
    }
    gt_cpp_token operand = directive->operand;
    const gt_define *define =
        gt_options_find_define(l->options, operand.start, gt_cpp_size(operand));
    if (directive->kind == GT_DIRECTIVE_UNROLL) {
        if (define && define->is_constant && strcmp(define->value, "0") == 0)
            replace(file, directive->start, operand.end, "");
        return GT_OK;
    }
    if (l->snapshot->searches_folders || directive->start < file->copied)
        return GT_OK;
    if (operand.kind == GT_CPP_HEADER_NAME)
        return rewrite_include(l, file, directive, operand);
    const char *macro = gt_cpp_copy(operand, l->arena);
    if (directive->kind == GT_DIRECTIVE_COMPUTED_INCLUDE)
        return rewrite_computed_include(l, file, directive, macro, define);
    gt_table_put(&l->macros, l->arena, macro, l);
    if (!define)
        return GT_OK;
    gt_cpp_token line = {.start = directive->start, .end = gt_cpp_line_end(operand.end)};
    gt_text mark = {0};
    gt_macros_mark_changed(&mark, define);
    return move_to_new_file(l, file, line.start, line.end, &mark, gt_cpp_copy(line, l->arena));
}

/* Whether the directive comes straight after `from`, and is an #include or the #define of an
 * include guard that is not yet defined. */
static bool is_leading_include(const loader *l, const char *from, const gt_directive *directive) {
    if ((from = gt_directives_skip_blank(from)) == directive->start)
        return directive->kind == GT_DIRECTIVE_INCLUDE;
    size_t size = gt_cpp_size(directive->operand);
    const char *name = gt_cpp_copy(directive->operand, l->arena);
    return gt_directives_match_guard(from) == directive->start && !gt_macros_may_configure(name) &&
           !gt_table_find(&l->macros, name, size) &&
           !gt_options_find_define(l->options, name, size);
}

/* Makes `out->text` from `out->original`. `index` is NO_FILE for text that gputest wrote. */
static gt_status rewrite(loader *l, size_t index, const gt_strings *folders,
                         gt_snapshot_file *out) {
    const char *text = out->original;
    rewriter file = {out->label,     folders,         .original = text,
                     .copied = text, .counted = text, .line = 1};
    file.range = (gt_line_range){out->label, .first_line = 1, .file = index};
    add_line_marker(&file.output, 1, file.label);
    gt_cpp_token cursor = gt_cpp_start(text);
    gt_status status = GT_OK;
    for (gt_directive directive; status == GT_OK && gt_directives_next(&cursor, &directive);) {
        l->is_past_leading_includes =
            l->is_past_leading_includes || !is_leading_include(l, text, &directive);
        text = directive.operand.end;
        status = rewrite_directive(l, &file, &directive);
    }
    l->is_past_leading_includes = l->is_past_leading_includes || *gt_directives_skip_blank(text);
    end_line_range(l, &file, strchr(text, '\0'));
    gt_text_format(&file.output, "%s\n\n", file.copied);
    out->text = gt_arena_take(l->arena, &file.output);
    return status;
}

/* Adds an empty file, to be filled once it is read. `*name` receives its generated name. */
static gt_status reserve_file(loader *l, const char *label, uint64_t size, const char **name) {
    if ((l->size += size) > (uint64_t)MAX_MEBIBYTES << 20)
        return GT_FAIL(l->error, GT_ERROR_COMPILE,
                       "%s takes the source and its headers past the limit of %d MiB. Pass a large "
                       "table as an array",
                       label, MAX_MEBIBYTES);
    return add_file(l, "", name);
}

/* No C++ starts with a directive of PTX. */
static bool is_ptx(const char *name, const char *text) {
    const char *dot = strrchr(name, '.');
    return (dot && strcasecmp(dot, ".ptx") == 0) ||
           gt_lexer_start(text).token.kind == GT_TOKEN_DIRECTIVE;
}

/* NVRTC counts a final NUL as part of its PTX, so files are often saved with one. */
static bool normalise(loader *l, const char *name, gt_text *text) {
    bool is_text = gt_encoding_normalise(text);
    if (l->depth || !is_ptx(name, gt_text_string(text)))
        return is_text;
    l->snapshot->is_ptx = true;
    while (text->size && !text->data[text->size - 1])
        text->size--;
    return strlen(gt_text_string(text)) == text->size;
}

static gt_status store_ptx(loader *l, gt_snapshot_file file) {
    gt_snapshot *s = l->snapshot;
    if (s->units.count > 1 || s->files.count > 1)
        return GT_FAIL(l->error, GT_ERROR_ARGUMENT,
                       "%s is PTX, which is not linked with other files: compile it by itself",
                       file.label);
    s->files.items[0] = file;
    (void)GT_LIST_ADD(l->arena, s->line_ranges,
                      (gt_line_range){file.label, 1, .end = strlen(file.original)});
    gt_hash_add_string(&s->digest, file.label);
    gt_hash_add_string(&s->digest, file.original);
    return GT_OK;
}

/* Fills in the file that was added last, and adds the headers that it includes. Frees `text`. */
static gt_status store(loader *l, const char *name, const gt_strings *folders, gt_text *text) {
    size_t index = l->snapshot->files.count - 1;
    bool is_text = normalise(l, name, text);
    gt_snapshot_file file = l->snapshot->files.items[index];
    file.label = label_for(l, name);
    file.original = gt_arena_take(l->arena, text);
    if (l->arena->failed)
        return GT_FAIL_MEMORY(l->error);
    if (!is_text)
        return GT_FAIL(l->error, GT_ERROR_COMPILE, "%s holds a NUL byte: save it as UTF-8 text",
                       name);
    if (l->snapshot->is_ptx)
        return store_ptx(l, file);
    if (++l->depth > MAX_INCLUDE_DEPTH)
        return GT_FAIL(l->error, GT_ERROR_COMPILE, "%s: includes are nested more than %d deep",
                       name, MAX_INCLUDE_DEPTH);
    GT_TRY(rewrite(l, index, folders, &file));
    l->depth--;
    l->snapshot->files.items[index] = file;
    return GT_OK;
}

static const char *folder_of(loader *l, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? gt_arena_copy(l->arena, path, (size_t)(slash - path) + (slash == path)) : ".";
}

/* Adds a file unless the snapshot has it already. `*name` receives its generated name. */
static gt_status store_path(loader *l, const char *path, const char **name) {
    char real[PATH_MAX];
    bool exists = realpath(path, real);
    const char *key =
        gt_arena_format(l->arena, "%p%s", (const void *)l->options, exists ? real : "");
    if (exists && (*name = gt_table_get(&l->stored, key)))
        return GT_OK;
    gt_stamp stamp;
    gt_file_stamp(path, &stamp);
    GT_TRY(reserve_file(l, path, (uint64_t)stamp.size, name));
    gt_text text = {0};
    const char *kept = gt_table_get(&l->earlier, path);
    if (kept) {
        gt_text_add(&text, kept);
    } else if (!exists || !gt_file_read(path, &text)) {
        int reason = errno;
        gt_text_free(&text);
        return GT_FAIL(l->error, GT_ERROR_COMPILE, "cannot read %s: %s", path, strerror(reason));
    }
    gt_table_put(&l->stored, l->arena, key, (void *)*name);
    const char *folder = folder_of(l, path);
    return store(l, path, &(gt_strings){&folder, 1}, &text);
}

static gt_status store_text(loader *l, const gt_source *source, const char **name) {
    GT_TRY(reserve_file(l, source->name, source->size, name));
    gt_text text = {0};
    gt_text_append(&text, source->text, source->size);
    return store(l, source->name, l->text_folders, &text);
}

static gt_status load_unit(loader *l, const gt_source *source, gt_snapshot_unit *unit) {
    unit->command = source->command;
    unit->is_library = source->is_library;
    const gt_options *options = l->options = gt_snapshot_options(l->snapshot, unit);
    gt_text text = {0};
    for (size_t i = 0; i < options->first_includes.count; i++)
        gt_text_format(&text, "#include \"%s\"\n", options->first_includes.items[i]);
    gt_snapshot_file first = {.label = "<options>", .original = gt_arena_take(l->arena, &text)};
    GT_TRY(rewrite(l, NO_FILE, l->text_folders, &first));
    unit->label = gt_arena_string(l->arena, source->name);
    unit->folders = source->text ? *l->text_folders : (gt_strings){0};
    if (!source->text) {
        (void)GT_LIST_ADD(l->arena, unit->folders, folder_of(l, source->name));
        gt_file_stamps_add(&l->snapshot->files_seen, l->arena, source->name);
    }
    const char *name;
    GT_TRY(source->text ? store_text(l, source, &name) : store_path(l, source->name, &name));
    unit->file = strtoul(name + strlen(GT_SNAPSHOT_PREFIX), NULL, 10);
    add_line_marker(&text, 1, "<defines>");
    GT_EACH_ITEM (const gt_define, define, options->defines)
        gt_macros_define(&text, define);
    gt_text_format(&text, "%s#include \"%s\"\n", first.text, name);
    unit->text = gt_arena_take(l->arena, &text);
    if (!l->snapshot->searches_folders && !l->arena->failed)
        unit->language = gt_language_of_unit(l->snapshot, unit, l->arena);
    return GT_OK;
}

static gt_status load_units(loader *l, const gt_source *sources) {
    gt_snapshot *s = l->snapshot;
    s->files.count = s->system_includes.count = s->leading_includes = s->line_ranges.count = 0;
    for (size_t i = 0; i < s->units.count; i++)
        GT_TRY(load_unit(l, &sources[i], &s->units.items[i]));
    gt_snapshot_add_to_digest(s);
    return s->arena.failed ? GT_FAIL_MEMORY(l->error) : GT_OK;
}

gt_status gt_snapshot_load(gt_snapshot *snapshot, const gt_source *sources, size_t count,
                           const gt_strings *text_folders, const gt_snapshot *earlier,
                           gt_error *error) {
    loader first = {snapshot, &snapshot->arena, error, .text_folders = text_folders};
    for (size_t i = 0; earlier && i < earlier->files.count; i++)
        gt_table_put(&first.earlier, first.arena, earlier->files.items[i].label,
                     (void *)earlier->files.items[i].original);
    loader second = first;
    if (text_folders->count == 2)
        gt_arena_add_strings(first.arena, &snapshot->options.folder_pairs, text_folders);
    GT_EACH_ITEM (gt_options, command, snapshot->commands) {
        gt_options_merge(&snapshot->options, first.arena, command);
        if (text_folders->count == 2)
            gt_arena_add_strings(first.arena, &command->folder_pairs, text_folders);
    }
    /* Whatever a library's unused functions call need not be found. */
    if (snapshot->commands.count)
        (void)GT_LIST_ADD(first.arena, snapshot->options.linker, "-Wl,--gc-sections");
    for (size_t i = 0; i < count; i++)
        (void)GT_LIST_ADD(first.arena, snapshot->units, (gt_snapshot_unit){0});
    GT_TRY(load_units(&first, sources));
    /* The second load leaves the includes for nvcc to find. The first has chosen the languages, and
     * stays in the digest, which therefore changes if a new header hides one that was found. */
    snapshot->searches_folders = !computed_includes_are_known(&first);
    return snapshot->searches_folders ? load_units(&second, sources) : GT_OK;
}

const char *gt_snapshot_line(const gt_snapshot *snapshot, const char *label, unsigned long line) {
    for (size_t i = snapshot->line_ranges.count; i--;) {
        const gt_line_range *range = &snapshot->line_ranges.items[i];
        if (line < range->first_line || strcmp(range->label, label) != 0)
            continue;
        const char *text = snapshot->files.items[range->file].original, *at = text + range->start;
        for (unsigned long n = range->first_line; n < line && at < text + range->end; n++)
            at = strchrnul(at, '\n') + 1;
        if (at < text + range->end)
            return at;
    }
    return NULL;
}

bool gt_snapshot_is_current(const gt_snapshot *snapshot) {
    GT_EACH_ITEM (const gt_options, command, snapshot->commands)
        if (!gt_file_stamps_are_current(&command->folders_seen))
            return false;
    return gt_file_stamps_are_current(&snapshot->files_seen) &&
           gt_file_stamps_are_current(&snapshot->options.folders_seen);
}
