#include "compile/source/languages.h"

#include "compile/source/cpp_lexer.h"

#include <stdlib.h>
#include <string.h>

#define DEVICE_WORDS " __global__ __device__ __constant__ __managed__ "

gt_language gt_language_of_name(const char *name) {
    const char *dot = strrchr(name, '.');
    const char *ending = dot ? dot : "";
    if (strcmp(ending, ".c") == 0)
        return GT_LANGUAGE_C;
    return gt_cpp_word_is(ending, " .cpp .cc .cxx .c++ .C ") ? GT_LANGUAGE_CPP : GT_LANGUAGE_CUDA;
}

typedef struct {
    const gt_snapshot *snapshot;
    const gt_options *options;
    bool *is_visited; /* of each file */
    bool mentions_cuda, has_device_code;
} search;

/* What the tokens of a declaration have shown so far. */
typedef struct {
    bool is_for_device, is_for_host, is_function, is_extern;
} declaration;

static bool is_user_define(const search *s, gt_cpp_token name) {
    const gt_define *define = gt_options_find_define(s->options, name.start, gt_cpp_size(name));
    return define && strcmp(define->value, "0") != 0;
}

/* A condition counts as true if it is the #ifndef of an include guard or of a default value, or if
 * it only tests that one of the user's defines is set. Any other is left for the compiler. */
static bool is_known_true(const search *s, gt_cpp_token keyword) {
    gt_cpp_token token = gt_cpp_token_at(keyword.end);
    if (gt_cpp_is(keyword, " ifndef "))
        return !is_user_define(s, token) && !gt_cpp_is(token, " __cplusplus __linux__ __GNUC__ ");
    while (gt_cpp_is(token, " defined ( "))
        token = gt_cpp_token_at(token.end);
    return is_user_define(s, token) && strchr(")\n", *gt_cpp_token_at(token.end).start);
}

static void read_file(search *s, size_t file, bool is_header, bool is_conditional);

/* `conditional_depth` counts the open conditions, from the outermost that may be false. */
static void read_directive(search *s, gt_cpp_token keyword, unsigned *conditional_depth) {
    gt_cpp_token operand = gt_cpp_token_at(keyword.end);
    if (gt_cpp_is(keyword, " if ifdef ifndef "))
        *conditional_depth += *conditional_depth || !is_known_true(s, keyword);
    else if (gt_cpp_is(keyword, " else elif "))
        *conditional_depth += !*conditional_depth;
    else if (gt_cpp_is(keyword, " endif "))
        *conditional_depth -= !!*conditional_depth;
    else if (gt_cpp_is(keyword, " include ") &&
             gt_text_starts_with(operand.start, "\"" GT_SNAPSHOT_PREFIX))
        read_file(s, strtoul(operand.start + sizeof GT_SNAPSHOT_PREFIX, NULL, 10), true,
                  *conditional_depth);
}

/* Whether the token completes a definition that only CUDA allows. A header that C++ shares with
 * CUDA may declare kernels and define __host__ __device__ functions, so those do not count. */
static bool ends_device_code(declaration *d, gt_cpp_token token, bool is_header) {
    d->is_for_device |= gt_cpp_is(token, DEVICE_WORDS);
    d->is_for_host |= is_header && gt_cpp_is(token, " __host__ ");
    d->is_extern |= gt_cpp_is(token, " extern ");
    d->is_function |= *token.start == '(';
    bool defines = *token.start == '{' || (*token.start == ';' && !d->is_function && !d->is_extern);
    bool is_device_code = defines && d->is_for_device && !d->is_for_host;
    if (strchr("{};", *token.start))
        *d = (declaration){0};
    return is_device_code;
}

static void read_file(search *s, size_t file, bool is_header, bool is_conditional) {
    if (file >= s->snapshot->files.count || s->is_visited[file])
        return;
    s->is_visited[file] = true;
    const char *text = s->snapshot->files.items[file].text;
    s->mentions_cuda |= strstr(text, "__global__") || strstr(text, "__device__") ||
                        strstr(text, "__constant__") || strstr(text, "__managed__") ||
                        strstr(text, "<<<") || strstr(text, "<thrust/") || strstr(text, "<cub/");
    gt_cpp_token token = gt_cpp_start(text);
    declaration d = {0};
    unsigned conditional_depth = is_conditional;
    for (gt_cpp_token previous = token; gt_cpp_advance(&token); previous = token) {
        if (token.kind == GT_CPP_DIRECTIVE) {
            read_directive(s, gt_cpp_token_at(token.end), &conditional_depth);
            token.end = gt_cpp_line_end(token.end);
        } else if (!conditional_depth && !is_conditional) {
            s->has_device_code |=
                ends_device_code(&d, token, is_header) ||
                (gt_text_starts_with(token.start, "<<<") && !gt_cpp_is(previous, " operator "));
        }
    }
}

gt_language_choice gt_language_of_unit(const gt_snapshot *snapshot, const gt_snapshot_unit *unit,
                                       gt_arena *arena) {
    gt_language named = gt_language_of_name(unit->label);
    const gt_options *options = gt_snapshot_options(snapshot, unit);
    if (options->is_command && !options->is_all_cuda)
        return (gt_language_choice){options->language, options->language == GT_LANGUAGE_CUDA};
    if (named == GT_LANGUAGE_CUDA || options->is_all_cuda)
        return (gt_language_choice){GT_LANGUAGE_CUDA, true};
    search s = {snapshot, options,
                .is_visited = gt_arena_allocate(arena, snapshot->files.count * sizeof(bool))};
    if (s.is_visited)
        read_file(&s, unit->file, false, false);
    return (gt_language_choice){s.has_device_code ? GT_LANGUAGE_CUDA : named, s.mentions_cuda};
}
