#include "builder/host/find_functions.h"

#include "compile/source/cpp_lexer.h"

#include <string.h>

typedef struct {
    const gt_snapshot *snapshot;
    gt_stateful_functions *state;
    gt_source_survey *survey;
    gt_found_classes *classes;
    gt_arena *arena;
    gt_cpp_token token; /* the last one read */
    bool is_in_user_file;
    const gt_snapshot_file *file;
    gt_strings scopes;      /* for each open namespace or extern block, a prefix such as "a::" */
    gt_strings declaration; /* the current one's tokens so far, without attributes */
    size_t unnamed_depth;   /* the depth of the outermost unnamed namespace, or 0 */
    gt_strings attributes;  /* the tokens in the current declaration's attributes */
    gt_found_functions found;
} parser;

static bool is_identifier(const char *token) {
    return gt_cpp_token_at(token).kind == GT_CPP_IDENTIFIER;
}

/* marker = "#" number name { flag } */
static void read_marker(parser *p, gt_cpp_token hash) {
    gt_cpp_token number = gt_cpp_token_at(hash.end), name = gt_cpp_token_at(number.end);
    if (number.kind != GT_CPP_NUMBER || name.kind != GT_CPP_LITERAL)
        return;
    const char *label = gt_cpp_file_name(name, p->arena);
    p->is_in_user_file = p->snapshot->searches_folders &&
                         gt_text_starts_with(label, "gputest-folder-") &&
                         !gt_text_starts_with(label, "gputest-folder-0-");
    p->file = NULL;
    if (gt_options_is_cutlass(&p->snapshot->options, label))
        return;
    for (size_t i = 0; !p->is_in_user_file && i < p->snapshot->files.count; i++) {
        p->is_in_user_file = *label && strcmp(p->snapshot->files.items[i].label, label) == 0;
        p->file = p->is_in_user_file ? &p->snapshot->files.items[i] : NULL;
    }
}

/* The next token from the user's files, or "" at the end. Most of the text is from libraries'
 * headers, whose lines are skipped without being split into tokens. */
static const char *next_token(parser *p) {
    while (gt_cpp_advance(&p->token)) {
        if (p->token.kind == GT_CPP_NEWLINE)
            continue;
        if (p->token.kind == GT_CPP_DIRECTIVE) {
            read_marker(p, p->token);
        } else if (p->is_in_user_file) {
            const char *copy = gt_cpp_copy(p->token, p->arena);
            (void)GT_LIST_ADD(p->arena, p->survey->tokens, copy);
            return copy;
        }
        p->token.end = strchrnul(p->token.end, '\n');
    }
    return "";
}

/* Returns the tokens up to the bracket that closes the one just read. `pair` is "()" or "{}". */
static gt_strings read_enclosed(parser *p, const char *pair) {
    gt_strings tokens = {0};
    const char *token;
    for (unsigned depth = 1;
         *(token = next_token(p)) && (depth += (*token == pair[0]) - (*token == pair[1]));)
        (void)GT_LIST_ADD(p->arena, tokens, token);
    return tokens;
}

/* `at` follows the "(". Returns false for a list that no wrapper can take: `auto` or `...`. */
static bool read_parameters(parser *p, size_t at, gt_found_function *function) {
    const char *parameter = "";
    for (int depth = 0; at < p->declaration.count; at++) {
        const char *token = p->declaration.items[at];
        depth += !!strchr("([", *token) - !!strchr(")]", *token);
        if (gt_cpp_word_is(token, " auto ") || gt_text_starts_with(parameter, " . . ."))
            return false;
        if (depth > 0 || (depth == 0 && *token != ',')) {
            parameter = gt_arena_format(p->arena, "%s %s", parameter, token);
            continue;
        }
        if (*parameter && strcmp(parameter, " void") != 0)
            (void)GT_LIST_ADD(p->arena, function->parameters, parameter);
        if (depth < 0)
            return true;
        parameter = "";
    }
    return false;
}

static const char *current_scope(const parser *p) {
    return p->scopes.count ? p->scopes.items[p->scopes.count - 1] : "";
}

/* definition = { specifier } name "(" parameters ")" ... "{" */
static void add_if_function(parser *p, const gt_snapshot_file *file) {
    const char *const *tokens = p->declaration.items;
    int depth = 0;
    for (size_t i = 0; i < p->declaration.count; i++) {
        if (depth == 0 && gt_cpp_word_is(tokens[i], " template operator = "))
            return;
        depth += (*tokens[i] == '<') - (*tokens[i] == '>');
        if (depth != 0 || *tokens[i] != '(')
            continue;
        if (i == 0 || !is_identifier(tokens[i - 1]) ||
            (i > 1 && gt_cpp_word_is(tokens[i - 2], " :: ~ ")))
            return;
        gt_found_function function = {
            .name = gt_arena_format(p->arena, "%s%s", current_scope(p), tokens[i - 1]),
            .file = file,
            .head = p->declaration,
            .is_inline =
                gt_cpp_words_have(&p->declaration, " inline __inline __inline__ constexpr "),
            .is_private = p->unnamed_depth || gt_cpp_words_have(&p->declaration, " static ")};
        gt_found_member_read_parameters(&function.signature, &p->declaration, i, p->arena);
        if (read_parameters(p, i + 1, &function))
            (void)GT_LIST_ADD(p->arena, p->found, function);
        return;
    }
}

/* Reads the body of a function or a class, or an initialiser. Returns whether the declaration
 * continues after the "}", as a typedef does. */
static bool read_body(parser *p) {
    const gt_snapshot_file *file = p->file;
    gt_strings body = read_enclosed(p, "{}");
    if (gt_found_is_for_host(&p->attributes)) {
        add_if_function(p, file);
        gt_found_classes_add(p->classes, (gt_found_place){current_scope(p), file}, &p->declaration,
                             &body);
        gt_stateful_functions_add(p->state, &p->declaration, &body);
    } else {
        p->survey->has_variables |= gt_cpp_words_have(&body, " static ");
    }
    return gt_cpp_words_have(&p->declaration, " typedef ");
}

/* Enters a namespace or an extern block, or else reads a body. Returns what read_body does. */
static bool open_brace(parser *p) {
    const char *const *tokens = p->declaration.items;
    size_t count = p->declaration.count, first = count && strcmp(tokens[0], "inline") == 0;
    const char *scope = current_scope(p);
    if (first < count && strcmp(tokens[first], "namespace") == 0) {
        for (size_t i = first + 1; !first && i < count; i++)
            if (is_identifier(tokens[i]))
                scope = gt_arena_format(p->arena, "%s%s::", scope, tokens[i]);
        if (count == first + 1 && !p->unnamed_depth)
            p->unnamed_depth = p->scopes.count + 1;
    } else if (count != 2 || strcmp(tokens[0], "extern") != 0) {
        return read_body(p);
    }
    (void)GT_LIST_ADD(p->arena, p->scopes, scope);
    return false;
}

gt_found_functions gt_find_functions(const gt_snapshot *snapshot, const char *text,
                                     gt_stateful_functions *state, gt_source_survey *survey,
                                     gt_found_classes *classes) {
    parser p = {snapshot, state, survey, classes, state->arena, .token = gt_cpp_start(text)};
    for (const char *token; *(token = next_token(&p));) {
        if (gt_cpp_word_is(token, " __attribute__ decltype alignas __typeof__ typeof noexcept ") &&
            *gt_cpp_token_at(p.token.end).start == '(') {
            next_token(&p);
            gt_strings attribute = read_enclosed(&p, "()");
            gt_arena_add_strings(p.arena, &p.attributes, &attribute);
        } else if (!strchr("{};", *token)) {
            (void)GT_LIST_ADD(p.arena, p.declaration, token);
        } else {
            if (*token == '{' && open_brace(&p))
                continue;
            if (*token == ';' && gt_found_is_for_host(&p.attributes)) {
                gt_stateful_functions_add(state, &p.declaration, NULL);
                gt_found_classes_add(classes, (gt_found_place){current_scope(&p), p.file},
                                     &p.declaration, NULL);
            }
            p.scopes.count -= *token == '}' && p.scopes.count;
            p.unnamed_depth = p.unnamed_depth > p.scopes.count ? 0 : p.unnamed_depth;
            p.declaration = p.attributes = (gt_strings){0};
        }
    }
    survey->has_variables |= state->stateful.count > 0;
    return p.found;
}
