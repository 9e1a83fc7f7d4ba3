#include "builder/find_functions.h"

#include "compile/source/cpp_lexer.h"

#include <string.h>

typedef struct {
    const gt_snapshot *snapshot;
    gt_stateful_functions *state;
    gt_arena *arena;
    gt_cpp_token token; /* the last one read */
    bool is_users;
    const gt_snapshot_file *file;
    gt_strings scopes;      /* the prefix of a name in each; "" for the outermost */
    gt_strings declaration; /* its tokens so far, less attributes */
    size_t unnamed_depth;   /* that of the outermost unnamed namespace, or 0 */
    bool is_global, is_device, is_host;
    gt_found_functions found;
} lister;

static bool is_identifier(const char *token) {
    return gt_cpp_token_at(token).kind == GT_CPP_IDENTIFIER;
}

/* marker = "#" number name { flag } */
static void read_marker(lister *l, gt_cpp_token hash) {
    gt_cpp_token number = gt_cpp_token_at(hash.end), name = gt_cpp_token_at(number.end);
    if (number.kind != GT_CPP_NUMBER || name.kind != GT_CPP_LITERAL)
        return;
    const char *label = gt_cpp_file_name(name, l->arena);
    l->is_users = l->snapshot->searches_folders && gt_text_starts_with(label, "gputest-folder-") &&
                  !gt_text_starts_with(label, "gputest-folder-0-");
    l->file = NULL;
    for (size_t i = 0; !l->is_users && i < l->snapshot->files.count; i++) {
        l->is_users = *label && strcmp(l->snapshot->files.items[i].label, label) == 0;
        l->file = l->is_users ? &l->snapshot->files.items[i] : NULL;
    }
}

/* The next token from the user's files, or "" at the end. Most of the text is from libraries'
 * headers, whose lines are skipped without being split into tokens. */
static const char *next_token(lister *l) {
    while (gt_cpp_advance(&l->token)) {
        if (l->token.kind == GT_CPP_NEWLINE)
            continue;
        if (l->token.kind == GT_CPP_DIRECTIVE)
            read_marker(l, l->token);
        else if (l->is_users)
            return gt_cpp_copy(l->token, l->arena);
        l->token.end = strchrnul(l->token.end, '\n');
    }
    return "";
}

/* Reads past the closing parenthesis, from just inside the opening one. */
static void skip_attribute(lister *l) {
    const char *token;
    for (unsigned depth = 1; depth && *(token = next_token(l));) {
        depth += (*token == '(') - (*token == ')');
        l->is_global |= strcmp(token, "global") == 0;
        l->is_device |= gt_cpp_word_is(token, " device constant managed ");
        l->is_host |= strcmp(token, "host") == 0;
    }
}

/* Likewise for a brace. Returns the tokens within. */
static gt_strings read_braces(lister *l) {
    gt_strings body = {0};
    const char *token;
    for (unsigned depth = 1;
         *(token = next_token(l)) && (depth += (*token == '{') - (*token == '}'));)
        (void)GT_LIST_ADD(l->arena, body, token);
    return body;
}

/* From just inside the parentheses. False for a list that no wrapper can take. */
static bool read_parameters(lister *l, size_t at, gt_found_function *function) {
    const char *parameter = "";
    for (int depth = 0; at < l->declaration.count; at++) {
        const char *token = l->declaration.items[at];
        depth += !!strchr("([", *token) - !!strchr(")]", *token);
        if (gt_cpp_word_is(token, " auto ") || gt_text_starts_with(parameter, " . . ."))
            return false;
        if (depth > 0 || (depth == 0 && *token != ',')) {
            parameter = gt_arena_format(l->arena, "%s %s", parameter, token);
            continue;
        }
        if (*parameter && strcmp(parameter, " void") != 0)
            (void)GT_LIST_ADD(l->arena, function->parameters, parameter);
        if (depth < 0)
            return true;
        parameter = "";
    }
    return false;
}

static const char *current_scope(const lister *l) {
    return l->scopes.count ? l->scopes.items[l->scopes.count - 1] : "";
}

/* definition = { specifier } name "(" parameters ")" ... , and a brace has followed */
static void add_if_function(lister *l, const gt_snapshot_file *file) {
    const char *const *tokens = l->declaration.items;
    int depth = 0;
    for (size_t i = 0; i < l->declaration.count; i++) {
        if (depth == 0 && gt_cpp_word_is(tokens[i], " template operator = "))
            return;
        depth += (*tokens[i] == '<') - (*tokens[i] == '>');
        if (depth != 0 || *tokens[i] != '(')
            continue;
        if (i == 0 || !is_identifier(tokens[i - 1]) ||
            (i > 1 && gt_cpp_word_is(tokens[i - 2], " :: ~ ")))
            return;
        gt_found_function function = {
            .name = gt_arena_format(l->arena, "%s%s", current_scope(l), tokens[i - 1]),
            .file = file,
            .is_inline =
                gt_cpp_words_have(&l->declaration, " inline __inline __inline__ constexpr "),
            .is_private = l->unnamed_depth || gt_cpp_words_have(&l->declaration, " static ")};
        if (read_parameters(l, i + 1, &function))
            (void)GT_LIST_ADD(l->arena, l->found, function);
        return;
    }
}

static bool is_for_host(const lister *l) {
    return !l->is_global && (l->is_host || !l->is_device);
}

/* Of a function, a class, or a variable's initial value. Returns whether the declaration goes on,
 * as a typedef's does. */
static bool read_body(lister *l) {
    const gt_snapshot_file *file = l->file;
    gt_strings body = read_braces(l);
    if (is_for_host(l)) {
        add_if_function(l, file);
        gt_stateful_functions_add(l->state, &l->declaration, &body, l->arena);
    }
    return gt_cpp_words_have(&l->declaration, " typedef ");
}

/* Returns the same. */
static bool open_brace(lister *l) {
    const char *const *tokens = l->declaration.items;
    size_t count = l->declaration.count, first = count && strcmp(tokens[0], "inline") == 0;
    const char *scope = current_scope(l);
    if (first < count && strcmp(tokens[first], "namespace") == 0) {
        for (size_t i = first + 1; !first && i < count; i++)
            if (is_identifier(tokens[i]))
                scope = gt_arena_format(l->arena, "%s%s::", scope, tokens[i]);
        if (count == first + 1 && !l->unnamed_depth)
            l->unnamed_depth = l->scopes.count + 1;
    } else if (count != 2 || strcmp(tokens[0], "extern") != 0) {
        return read_body(l);
    }
    (void)GT_LIST_ADD(l->arena, l->scopes, scope);
    return false;
}

gt_found_functions gt_find_functions(const gt_snapshot *snapshot, const char *text,
                                     gt_stateful_functions *state, gt_arena *arena) {
    lister l = {snapshot, state, arena, .token = gt_cpp_start(text)};
    for (const char *token; *(token = next_token(&l));) {
        if (gt_cpp_word_is(token, " __attribute__ decltype alignas __typeof__ typeof noexcept ") &&
            *gt_cpp_token_at(l.token.end).start == '(') {
            next_token(&l);
            skip_attribute(&l);
        } else if (!strchr("{};", *token)) {
            (void)GT_LIST_ADD(arena, l.declaration, token);
        } else {
            if (*token == '{' && open_brace(&l))
                continue;
            if (*token == ';' && is_for_host(&l))
                gt_stateful_functions_add(state, &l.declaration, NULL, arena);
            l.scopes.count -= *token == '}' && l.scopes.count;
            l.unnamed_depth = l.unnamed_depth > l.scopes.count ? 0 : l.unnamed_depth;
            l.declaration = (gt_strings){0};
            l.is_global = l.is_device = l.is_host = false;
        }
    }
    return l.found;
}
