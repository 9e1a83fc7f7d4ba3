#include "builder/find_functions.h"

#include "compile/source/scanner.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    const gt_snapshot *snapshot;
    gt_stateful_functions *state;
    gt_arena *arena;
    const char *next;
    bool is_users;
    const gt_snapshot_file *file;
    gt_strings scopes;      /* the prefix of a name in each; "" for the outermost */
    gt_strings declaration; /* its tokens so far, less attributes */
    size_t unnamed_depth;   /* that of the outermost unnamed namespace, or 0 */
    bool is_global, is_device, is_host;
    gt_found_functions found;
} lister;

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c & 0x80;
}

/* marker = "#" number name { flag } */
static void read_marker(lister *l, const char *end) {
    const char *name = memchr(l->next, '"', (size_t)(end - l->next));
    if (!name || !isdigit((unsigned char)l->next[2]))
        return;
    const char *label = gt_lexeme_file_name(gt_scanner_token(name), l->arena);
    l->is_users = l->snapshot->searches_folders && gt_text_starts_with(name, "\"gputest-folder-") &&
                  !gt_text_starts_with(name, "\"gputest-folder-0-");
    l->file = NULL;
    for (size_t i = 0; !l->is_users && i < l->snapshot->files.count; i++) {
        l->is_users = *label && strcmp(l->snapshot->files.items[i].label, label) == 0;
        l->file = l->is_users ? &l->snapshot->files.items[i] : NULL;
    }
}

static const char *literal_end(const char *start, bool is_raw) {
    const char *at = start + 1;
    if (is_raw) {
        size_t size = strcspn(at, "(");
        while ((at = strchr(at, ')')) && (strncmp(++at, start + 1, size) != 0 || at[size] != '"'))
            continue;
        return at ? at + size + 1 : strchr(start, '\0');
    }
    for (; *at && *at != *start && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == *start);
}

static const char *token_end(const char *at) {
    if (*at == '"' || *at == '\'')
        return literal_end(at, false);
    if (gt_text_starts_with(at, "::") || gt_text_starts_with(at, "->"))
        return at + 2;
    const char *end = at;
    while (is_word_character(*end) || (*end == '\'' && isdigit((unsigned char)*at)))
        end++;
    if (end > at && *end == '"' && end[-1] == 'R')
        return literal_end(end, true);
    return end > at ? end : at + 1;
}

/* Of the user's files; "" at the end. */
static const char *next_token(lister *l) {
    for (;;) {
        l->next += strspn(l->next, " \t\n\r\f\v");
        if (!*l->next)
            return "";
        const char *start = l->next;
        if (*start == '#' || !l->is_users) {
            const char *end = strchrnul(start, '\n');
            if (*start == '#')
                read_marker(l, end);
            l->next = end;
        } else {
            l->next = token_end(start);
            return gt_arena_copy(l->arena, start, (size_t)(l->next - start));
        }
    }
}

/* Reads past the closing parenthesis, from just inside the opening one. */
static void skip_attribute(lister *l) {
    const char *token;
    for (unsigned depth = 1; depth && *(token = next_token(l));) {
        depth += (*token == '(') - (*token == ')');
        l->is_global |= strcmp(token, "global") == 0;
        l->is_device |= gt_word_is(token, " device constant managed ");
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
        if (gt_word_is(token, " auto ") || gt_text_starts_with(parameter, " . . ."))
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
        if (depth == 0 && gt_word_is(tokens[i], " template operator = "))
            return;
        depth += (*tokens[i] == '<') - (*tokens[i] == '>');
        if (depth != 0 || *tokens[i] != '(')
            continue;
        if (i == 0 || !is_word_character(*tokens[i - 1]) ||
            (i > 1 && gt_word_is(tokens[i - 2], " :: ~ ")))
            return;
        gt_found_function function = {
            .name = gt_arena_format(l->arena, "%s%s", current_scope(l), tokens[i - 1]),
            .file = file,
            .is_inline = gt_words_have(&l->declaration, " inline __inline __inline__ constexpr "),
            .is_private = l->unnamed_depth || gt_words_have(&l->declaration, " static ")};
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
    return gt_words_have(&l->declaration, " typedef ");
}

/* Returns the same. */
static bool open_brace(lister *l) {
    const char *const *tokens = l->declaration.items;
    size_t count = l->declaration.count, first = count && strcmp(tokens[0], "inline") == 0;
    const char *scope = current_scope(l);
    if (first < count && strcmp(tokens[first], "namespace") == 0) {
        for (size_t i = first + 1; !first && i < count; i++)
            if (is_word_character(*tokens[i]))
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
    lister l = {snapshot, state, arena, .next = text};
    for (const char *token; *(token = next_token(&l));) {
        if (gt_word_is(token, " __attribute__ decltype alignas __typeof__ typeof noexcept ") &&
            l.next[strspn(l.next, " ")] == '(') {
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
