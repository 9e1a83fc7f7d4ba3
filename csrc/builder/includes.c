/* Dependencies on headers that do not exist, for a source with a computed #include, whose headers
 * nvcc reads from the disk. nvcc lists only the headers that it read, but a build is also stale
 * once a new file would hide one of those, or would be found by __has_include. */
#include "base/file.h"
#include "base/table.h"
#include "builder/build_dir.h"
#include "compile/dependencies.h"
#include "compile/source/directives.h"
#include "compile/source/encoding.h"

#include <string.h>

/* A computed name is assumed to have no more parts than this. */
enum { MAX_PATH_COMPONENTS = 6 };

typedef struct {
    gt_build_dir *dir;
    gt_text *artifact;
    gt_strings folders;          /* the source's, and those from -I */
    gt_strings includer_folders; /* of the files that have a computed #include */
    gt_strings names;            /* what a computed #include might name */
    gt_table tried;              /* path -> whether it exists */
} search;

static bool look_in(search *s, const char *folder, const char *name) {
    static bool answers[] = {false, true};
    const char *path = gt_arena_format(s->dir->arena, "%s/%s", folder, name);
    bool *answer = gt_table_get(&s->tried, path);
    if (!answer) {
        answer = &answers[gt_dependencies_look_for(s->artifact, path, s->dir->started)];
        gt_table_put(&s->tried, s->dir->arena, path, answer);
    }
    return *answer;
}

static void look_for(search *s, const char *beside, const char *name) {
    bool is_found = beside && look_in(s, beside, name);
    for (size_t i = 0; !is_found && i < s->folders.count; i++)
        is_found = look_in(s, s->folders.items[i], name);
}

/* Adds a macro's value if it looks like "name.h" or <name.h>. */
static void add_value(search *s, gt_cpp_token value) {
    const char *name =
        value.kind == GT_CPP_HEADER_NAME ? gt_cpp_file_name(value, s->dir->arena) : "";
    if (*name && !strpbrk(name, " %"))
        (void)GT_LIST_ADD(s->dir->arena, s->names, name);
}

/* Adds what looks like a file's name on the rest of the line: `__has_include(TEXT(name.h))`. */
static void add_computed(search *s, const char *folder, const char *line) {
    static const char separators[] = " \t\"<>(),!&|";
    if (folder && (!s->includer_folders.count ||
                   s->includer_folders.items[s->includer_folders.count - 1] != folder))
        (void)GT_LIST_ADD(s->dir->arena, s->includer_folders, folder);
    const char *end = gt_cpp_line_end(line);
    for (size_t size; (line += strspn(line, separators)) < end; line += size) {
        size = strcspn(line, " \t\"<>(),!&|\n");
        if (memchr(line, '.', size))
            (void)GT_LIST_ADD(s->dir->arena, s->names, gt_arena_copy(s->dir->arena, line, size));
        size += !size;
    }
}

/* `folder` is NULL for a file in the snapshot, whose folder is already in `s->folders`. */
static void scan(search *s, const char *folder, const char *text) {
    gt_cpp_token cursor = gt_cpp_start(text);
    for (gt_directive found; gt_directives_next(&cursor, &found);) {
        if (found.kind == GT_DIRECTIVE_MACRO)
            add_value(s, gt_cpp_header_name_at(found.operand.end));
        else if (found.kind == GT_DIRECTIVE_COMPUTED_INCLUDE)
            add_computed(s, folder, found.operand.end);
        else if (found.kind == GT_DIRECTIVE_INCLUDE || found.kind == GT_DIRECTIVE_HAS_INCLUDE)
            look_for(s, *found.operand.start == '"' ? folder : NULL,
                     gt_cpp_file_name(found.operand, s->dir->arena));
    }
}

static bool is_user_header(const search *s, const char *path) {
    for (size_t i = 0; i < s->folders.count; i++)
        if (gt_text_starts_with(path, s->folders.items[i]))
            return true;
    return false;
}

/* The #include may have named it by any suffix of its path. */
static void read_header(search *s, const char *path) {
    const char *last = strrchr(path, '/'), *slash = last;
    for (int i = 0; slash && i < (is_user_header(s, path) ? MAX_PATH_COMPONENTS : 1); i++) {
        (void)GT_LIST_ADD(s->dir->arena, s->names, slash + 1);
        slash = memrchr(path, '/', (size_t)(slash - path));
    }
    gt_text text = {0};
    if (last && is_user_header(s, path) && gt_file_read(path, &text)) {
        gt_encoding_normalise(&text);
        scan(s, gt_arena_copy(s->dir->arena, path, (size_t)(last - path)), gt_text_string(&text));
    }
    gt_text_free(&text);
}

void gt_includes_note_absent(gt_build_dir *dir, size_t unit, const gt_strings *headers,
                             gt_text *artifact) {
    const gt_snapshot_unit *source = gt_compilation_source(dir->compilation, unit);
    search s = {dir, .artifact = artifact};
    gt_arena_add_strings(dir->arena, &s.folders, &source->folders);
    gt_arena_add_strings(dir->arena, &s.folders,
                         &gt_compilation_options(dir->compilation, unit)->quote_folders);
    gt_arena_add_strings(dir->arena, &s.folders,
                         &gt_compilation_options(dir->compilation, unit)->user_folders);
    scan(&s, NULL, source->text);
    scan(&s, NULL, dir->compilation->snapshot->files.items[source->file].text);
    for (size_t i = 0; i < headers->count; i++)
        read_header(&s, headers->items[i]);
    gt_arena_add_strings(dir->arena, &s.includer_folders, &s.folders);
    for (size_t i = 0; i < s.names.count; i++)
        for (size_t j = 0; j < s.includer_folders.count; j++)
            look_in(&s, s.includer_folders.items[j], s.names.items[i]);
}
