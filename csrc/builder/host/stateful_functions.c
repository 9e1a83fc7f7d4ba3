#include "builder/host/stateful_functions.h"

#include "compile/source/cpp_lexer.h"

#include <string.h>

typedef struct gt_stateful_functions_name {
    bool is_stateful;
    GT_LIST(struct gt_stateful_functions_name *) users; /* names whose declarations mention it */
} name;

/* NULL unless the token could be a name. */
static name *name_of(gt_stateful_functions *state, const char *token) {
    if (gt_cpp_token_at(token).kind != GT_CPP_IDENTIFIER ||
        gt_cpp_word_is(token, " struct class union const operator "))
        return NULL;
    name *found = gt_table_get(&state->names, token);
    if (!found && (found = gt_arena_allocate(state->arena, sizeof *found)))
        gt_table_put(&state->names, state->arena, token, found);
    return found;
}

static void mark(gt_stateful_functions *state, name *marked) {
    if (!marked->is_stateful)
        marked->is_stateful = GT_LIST_ADD(state->arena, state->stateful, marked);
}

static void add_uses(gt_stateful_functions *state, name *user, const gt_strings *tokens) {
    for (size_t i = 0; tokens && i < tokens->count; i++) {
        name *used = name_of(state, tokens->items[i]);
        if (used && (!used->users.count || used->users.items[used->users.count - 1] != user))
            (void)GT_LIST_ADD(state->arena, used->users, user);
    }
}

/* The index of the first token, outside angle brackets, that is one of these; or the count. */
static size_t find(const gt_strings *head, const char *words) {
    size_t i = 0;
    for (int depth = 0; i < head->count && (depth > 0 || !gt_cpp_word_is(head->items[i], words));
         i++)
        depth += (*head->items[i] == '<') - (*head->items[i] == '>');
    return i;
}

/* The name before `end`, without any template arguments. */
static const char *name_before(const gt_strings *head, size_t end) {
    for (int depth = 0; end--;) {
        depth += (*head->items[end] == '>') - (*head->items[end] == '<');
        if (depth <= 0 && !gt_cpp_word_is(head->items[end], " < final "))
            return head->items[end];
    }
    return "";
}

static bool is_function(const gt_strings *head) {
    size_t at = find(head, " ( = operator ");
    return at + 1 < head->count && *head->items[at] != '=' && *head->items[at + 1] != '*';
}

/* The names declared. An operator is not called by name, so it counts as part of its types. */
static gt_strings list_declared(const gt_strings *head, bool is_class, gt_arena *arena) {
    size_t end = find(head, " ( = [ : operator ");
    if (end < head->count && gt_cpp_word_is(head->items[end], " operator "))
        return *head;
    bool is_pointer = end + 2 < head->count && *head->items[end] == '(' && !is_function(head);
    gt_strings declared = {0};
    (void)GT_LIST_ADD(arena, declared, is_pointer ? head->items[end + 2] : name_before(head, end));
    for (size_t i = 1; !is_class && !is_function(head) && i + 1 < head->count; i++) {
        if (*head->items[i] != ',' || gt_cpp_words_have(head, " template using "))
            continue;
        (void)GT_LIST_ADD(arena, declared, head->items[i - 1]);
        (void)GT_LIST_ADD(arena, declared,
                          head->items[i + 1 + (i + 2 < head->count && *head->items[i + 1] == '*')]);
    }
    return declared;
}

/* Whether a body declares a static variable that is not const, or a class a mutable member. */
static bool has_lasting_variable(const gt_strings *body, bool is_class) {
    bool is_static = false, is_constant = false;
    int depth = 0;
    for (size_t i = 0; i < body->count; i++) {
        const char *token = body->items[i];
        bool is_member = is_class && depth == 0;
        is_static |= gt_cpp_word_is(token, " static thread_local extern ");
        is_constant = gt_cpp_word_is(token, " const constexpr ") || (is_constant && *token != '*');
        if ((is_member && gt_cpp_word_is(token, " mutable ")) ||
            (is_static && !is_constant && strchr(is_member ? "=;{" : "(=;{", *token)))
            return true;
        is_static &= !strchr("(=;{", *token) && !gt_cpp_word_is(token, " operator ");
        is_constant &= !strchr(";{}", *token);
        depth += (*token == '{') - (*token == '}');
    }
    return false;
}

/* `std::vector<int> table(size);` looks like a function, but has no known type in parentheses. */
static bool may_be_direct_initialisation(const gt_strings *head) {
    size_t at = find(head, " ( ") + 1;
    bool is_parameters =
        at >= head->count || *head->items[at] == ')' || gt_cpp_words_have(head, " operator ");
    for (size_t i = at; !is_parameters && i + 1 < head->count; i++)
        is_parameters = gt_cpp_word_is(head->items[i], " const void char int long float double ") &&
                        *head->items[i + 1] != '>' && *head->items[i + 1] != '(';
    return !is_parameters && !gt_cpp_word_is(head->items[0], " void template ");
}

static bool is_variable(const gt_strings *head, bool has_body, bool is_class) {
    bool is_constant = gt_cpp_words_have(head, " constexpr ") ||
                       (gt_cpp_words_have(head, " const ") && !gt_cpp_words_have(head, " * "));
    return !is_class && !is_constant &&
           (!is_function(head) || (!has_body && may_be_direct_initialisation(head))) &&
           !gt_cpp_words_have(head, " typedef using static_assert concept ");
}

void gt_stateful_functions_add(gt_stateful_functions *state, const gt_strings *head,
                               const gt_strings *body) {
    size_t keyword = find(head, " struct class union enum ( = ");
    bool is_class = keyword < head->count && !strchr("(=", *head->items[keyword]) &&
                    (body ? find(head, " ( = ") == head->count : keyword + 2 == head->count);
    bool may_be_in_library =
        !body && is_function(head) && state->has_libraries &&
        !gt_cpp_words_have(head, " inline __inline__ static template typedef using ");
    bool is_stateful = may_be_in_library || is_variable(head, body, is_class) ||
                       (body && has_lasting_variable(body, is_class));
    gt_strings declared = list_declared(head, is_class, state->arena);
    for (size_t i = 0; i < declared.count; i++) {
        name *user = name_of(state, declared.items[i]);
        if (user && is_stateful) {
            mark(state, user);
        } else if (user) {
            add_uses(state, user, head);
            add_uses(state, user, body);
        }
    }
}

bool gt_stateful_functions_is_used_by(gt_stateful_functions *state, const char *function) {
    for (; state->propagated < state->stateful.count; state->propagated++) {
        const name *used = state->stateful.items[state->propagated];
        for (size_t i = 0; i < used->users.count; i++)
            mark(state, used->users.items[i]);
    }
    const name *found = gt_table_get(&state->names, function);
    return found && found->is_stateful;
}
