#include "builder/listing.h"

#include "base/table.h"

#include <ctype.h>
#include <string.h>

#define INLINE_WORDS " inline __inline __inline__ constexpr "

typedef struct {
    const gt_program *program;
    gt_arena *arena;
    const char *next;
    bool is_users;
    const gt_program_file *file;
    gt_strings scopes;      /* the prefix of a name in each; "" for the outermost */
    gt_strings declaration; /* its tokens so far, less attributes */
    size_t unnamed_depth;   /* that of the outermost unnamed namespace, or 0 */
    bool is_global, is_device, is_host, is_in_class;
    gt_table stateful; /* the names of variables, and of functions and classes that use one */
    gt_listing found;
} lister;

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '$' || c & 0x80;
}

static bool is_one_of(const char *token, const char *words) {
    size_t size = strlen(token);
    for (const char *at = words; size && (at = strstr(at, token)); at++)
        if (at > words && at[-1] == ' ' && at[size] == ' ')
            return true;
    return false;
}

/* marker = "#" number name { flag }. Each of the user's files starts with a #line of its name. */
static void read_marker(lister *l, const char *end) {
    const char *name = memchr(l->next, '"', (size_t)(end - l->next));
    if (!name || !isdigit((unsigned char)l->next[2]))
        return;
    size_t size = (size_t)((const char *)memrchr(name, '"', (size_t)(end - name)) - name) + 1;
    l->is_users = l->program->searches_folders && gt_text_starts_with(name, "\"gputest-folder-") &&
                  !gt_text_starts_with(name, "\"gputest-folder-0-");
    l->file = NULL;
    for (size_t i = 0; !l->is_users && i < l->program->files.count; i++) {
        const char *text = l->program->files.items[i].text;
        l->is_users = gt_text_starts_with(text, "#line 1 ") && strncmp(text + 8, name, size) == 0;
        l->file = l->is_users ? &l->program->files.items[i] : NULL;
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
        l->is_device |= is_one_of(token, " device constant managed ");
        l->is_host |= strcmp(token, "host") == 0;
    }
}

static bool is_stateful(const lister *l, const char *token) {
    return gt_table_find(&l->stateful, token, strlen(token));
}

/* Likewise for a brace. Returns whether the body has a static variable, or uses state. */
static bool skip_body(lister *l) {
    const char *token;
    bool has_state = false, is_static = false, is_constant = false;
    for (unsigned depth = 1; depth && *(token = next_token(l));) {
        depth += (*token == '{') - (*token == '}');
        if (is_one_of(token, " static thread_local "))
            is_static = true;
        is_constant = is_one_of(token, " const constexpr ") || (is_constant && *token != '*');
        /* Among a class's members, a parenthesis is a function's. */
        bool is_member_function = *token == '(' && l->is_in_class && depth == 1;
        if (is_static && strchr("(=;{", *token)) {
            has_state |= !is_constant && !is_member_function;
            is_static = false;
        }
        is_constant &= !strchr(";{}", *token);
        has_state = has_state || is_stateful(l, token);
    }
    return has_state;
}

static bool declares_with(const lister *l, const char *words) {
    for (size_t i = 0; i < l->declaration.count; i++)
        if (is_one_of(l->declaration.items[i], words))
            return true;
    return false;
}

/* The index of the first token, outside angle brackets, that starts with one of these. */
static size_t find_outside_angles(const lister *l, const char *characters) {
    size_t i = 0;
    for (int depth = 0; i < l->declaration.count; i++) {
        char first = *l->declaration.items[i];
        if (depth <= 0 && strchr(characters, first) && strcmp(l->declaration.items[i], "::") != 0)
            break;
        depth += (first == '<') - (first == '>');
    }
    return i;
}

static bool has_parameters(const lister *l) {
    size_t end = find_outside_angles(l, "(=");
    return end < l->declaration.count && *l->declaration.items[end] == '(';
}

static void mark(lister *l, size_t index) {
    const char *token = l->declaration.items[index];
    if (is_word_character(*token) && !isdigit((unsigned char)*token))
        gt_table_put(&l->stateful, l->arena, token, l);
}

/* Marks the declared name; and any that follows a comma, as in `int a, b;`, or is in `(*name)`. */
static void mark_declared(lister *l) {
    const char *const *tokens = l->declaration.items;
    size_t end = find_outside_angles(l, "(=[:"), count = l->declaration.count;
    if (end + 2 < count && *tokens[end] == '(' && *tokens[end + 1] == '*')
        mark(l, end + 2);
    else if (end)
        mark(l, end - 1);
    if (has_parameters(l) || l->is_in_class)
        return;
    for (size_t i = 1; i + 1 < count; i++) {
        if (*tokens[i] == ',') {
            mark(l, i - 1);
            mark(l, i + 1 + (i + 2 < count && *tokens[i + 1] == '*'));
        }
    }
}

/* For a declaration with no body. A function that is defined elsewhere may do anything. */
static void note_state(lister *l) {
    bool is_constant =
        declares_with(l, " constexpr ") ||
        (declares_with(l, " const ") && !declares_with(l, " * ") && !has_parameters(l));
    bool is_type = declares_with(l, " typedef using template friend static_assert enum ") ||
                   (l->declaration.count == 2 && declares_with(l, " struct class union "));
    if (!is_constant && !is_type && !l->is_device && !l->is_global &&
        !(has_parameters(l) && declares_with(l, INLINE_WORDS)))
        mark_declared(l);
}

/* From just inside the parentheses. False for a list that no wrapper can take. */
static bool read_parameters(lister *l, size_t at, gt_listed *function) {
    const char *parameter = "";
    for (int depth = 0; at < l->declaration.count; at++) {
        const char *token = l->declaration.items[at];
        depth += !!strchr("([", *token) - !!strchr(")]", *token);
        if (is_one_of(token, " auto ") || gt_text_starts_with(parameter, " . . ."))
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
static void add_if_function(lister *l, const gt_program_file *file, bool has_state) {
    const char *const *tokens = l->declaration.items;
    int depth = 0;
    for (size_t i = 0; i < l->declaration.count; i++) {
        if (depth == 0 && is_one_of(tokens[i], " template operator = "))
            return;
        depth += (*tokens[i] == '<') - (*tokens[i] == '>');
        if (depth != 0 || *tokens[i] != '(')
            continue;
        if (i == 0 || !is_word_character(*tokens[i - 1]) ||
            (i > 1 && is_one_of(tokens[i - 2], " :: ~ ")))
            return;
        gt_listed function = {
            .name = gt_arena_format(l->arena, "%s%s", current_scope(l), tokens[i - 1]),
            .file = file,
            .is_discardable = l->unnamed_depth || declares_with(l, INLINE_WORDS "static "),
            .has_state = has_state};
        if (read_parameters(l, i + 1, &function))
            (void)GT_LIST_ADD(l->arena, l->found, function);
        return;
    }
}

/* Of a function, a class, or a variable's initial value. */
static void read_body(lister *l) {
    const gt_program_file *file = l->file;
    bool is_function = has_parameters(l);
    l->is_in_class =
        !is_function && declares_with(l, " struct class union ") && !declares_with(l, " = ");
    bool has_state = skip_body(l);
    if (l->is_global || (l->is_device && !l->is_host))
        return;
    add_if_function(l, file, has_state);
    if (!is_function && !l->is_in_class)
        note_state(l);
    else if (has_state)
        mark_declared(l);
}

static void open_brace(lister *l) {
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
        read_body(l);
        return;
    }
    (void)GT_LIST_ADD(l->arena, l->scopes, scope);
}

gt_listing gt_listing_read(const gt_program *program, const char *text, gt_arena *arena) {
    lister l = {program, arena, .next = text};
    for (const char *token; *(token = next_token(&l));) {
        if (is_one_of(token, " __attribute__ decltype alignas __typeof__ typeof noexcept ") &&
            l.next[strspn(l.next, " ")] == '(') {
            next_token(&l);
            skip_attribute(&l);
        } else if (!strchr("{};", *token)) {
            (void)GT_LIST_ADD(arena, l.declaration, token);
        } else {
            if (*token == '{')
                open_brace(&l);
            if (*token == ';')
                note_state(&l);
            l.scopes.count -= *token == '}' && l.scopes.count;
            l.unnamed_depth = l.unnamed_depth > l.scopes.count ? 0 : l.unnamed_depth;
            l.declaration = (gt_strings){0};
            l.is_global = l.is_device = l.is_host = l.is_in_class = false;
        }
    }
    return l.found;
}
