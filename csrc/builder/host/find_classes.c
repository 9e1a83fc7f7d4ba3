#include "builder/host/find_classes.h"

#include "compile/source/cpp_lexer.h"

#include <string.h>

#define BUILTIN_TYPES                                                                              \
    " void bool char short int long float double signed unsigned const volatile size_t "

static const char *at(const gt_strings *tokens, size_t index) {
    return index < tokens->count ? tokens->items[index] : "";
}

static bool is(const gt_strings *tokens, size_t index, const char *word) {
    return strcmp(at(tokens, index), word) == 0;
}

static bool is_identifier(const char *token) {
    return gt_cpp_token_at(token).kind == GT_CPP_IDENTIFIER;
}

/* It borrows the tokens, so nothing may be added to it. */
static gt_strings slice(const gt_strings *tokens, size_t start, size_t end) {
    end = end < tokens->count ? end : tokens->count;
    return start < end ? (gt_strings){tokens->items + start, end - start} : (gt_strings){0};
}

/* The index after a token, or after the bracket that closes it. A "<" that nothing closes is taken
 * for an operator. */
static size_t skip(const gt_strings *tokens, size_t index) {
    bool is_angle = is(tokens, index, "<") && is_identifier(at(tokens, index - 1)) &&
                    !is(tokens, index - 1, "operator");
    if (!is_angle && !gt_cpp_word_is(at(tokens, index), " ( [ { "))
        return index + 1;
    int depth = 0, angles = 0;
    for (size_t i = index; i < tokens->count; i++) {
        const char *token = at(tokens, i);
        depth += !!strchr("([{", *token) - !!strchr(")]}", *token);
        angles += is_angle && depth == 0 ? (*token == '<') - (*token == '>') : 0;
        if (depth == 0 && angles == 0)
            return i + 1;
        if (depth < 0 || (depth == 0 && *token == ';'))
            break;
    }
    return index + 1;
}

/* The index of the first of these words outside any brackets, from `start` on; or the count. */
static size_t find(const gt_strings *tokens, size_t start, const char *words) {
    while (start < tokens->count && !gt_cpp_word_is(tokens->items[start], words))
        start = skip(tokens, start);
    return start < tokens->count ? start : tokens->count;
}

static bool has(const gt_strings *tokens, const char *words) {
    return find(tokens, 0, words) < tokens->count;
}

/* The tokens before the first of these words. */
static gt_strings before(const gt_strings *tokens, const char *words) {
    return slice(tokens, 0, find(tokens, 0, words));
}

/* Takes the next of the items that commas separate. */
static bool next_item(const gt_strings *tokens, size_t *start, gt_strings *item) {
    size_t end = find(tokens, *start, " , ");
    *item = slice(tokens, *start, end);
    *start = end + 1;
    return item->count;
}

const char *gt_found_last_name(const gt_strings *tokens) {
    const char *name = "";
    for (size_t i = 0; i < tokens->count; i = skip(tokens, i))
        name = is_identifier(tokens->items[i]) ? tokens->items[i] : name;
    return name;
}

bool gt_found_is_for_host(const gt_strings *attributes) {
    return !gt_cpp_words_have(attributes, " global ") &&
           (gt_cpp_words_have(attributes, " host ") ||
            !gt_cpp_words_have(attributes, " device constant managed "));
}

/* declarator = type [name] { "[" ... "]" } | type "(" "*" [name] ")" ... */
static gt_found_parameter split_declarator(const gt_strings *tokens, gt_arena *arena) {
    size_t end = find(tokens, 0, " ( [ ");
    if (is(tokens, end, "(") && gt_cpp_word_is(at(tokens, end + 1), " * & "))
        end = skip(tokens, end) - 1;
    bool has_type = false;
    for (size_t i = 0; i + 1 < end; i++)
        has_type |= !gt_cpp_word_is(at(tokens, i), " const volatile struct enum ");
    const char *last = at(tokens, end - 1);
    bool is_named = has_type && is_identifier(last) && !is(tokens, end - 2, "::") &&
                    !gt_cpp_word_is(last, BUILTIN_TYPES "__restrict__ __restrict ");
    gt_found_parameter parameter = {.name = is_named ? last : ""};
    for (size_t i = 0; i < tokens->count; i++)
        if (!is_named || i != end - 1)
            (void)GT_LIST_ADD(arena, parameter.type, tokens->items[i]);
    return parameter;
}

bool gt_found_member_read_parameters(gt_found_member *member, const gt_strings *tokens, size_t open,
                                     gt_arena *arena) {
    gt_strings list = slice(tokens, open + 1, skip(tokens, open) - 1), item;
    if (list.count == 1 && is(&list, 0, "void"))
        return true;
    for (size_t start = 0; next_item(&list, &start, &item);) {
        gt_strings declared = before(&item, " = ");
        if (has(&declared, " auto . this "))
            return false;
        (void)GT_LIST_ADD(arena, member->parameters, split_declarator(&declared, arena));
        member->required += declared.count == item.count;
    }
    return true;
}

/* The index of the "(" that starts a function's parameters; or else the count. */
static size_t find_parameters(const gt_strings *head) {
    size_t open = find(head, 0, " ( = operator ");
    if (is(head, open, "operator"))
        return find(head, open + 2, " ( ");
    bool is_list = is(head, open, "(") && !gt_cpp_word_is(at(head, open + 1), " * & ");
    return is_list ? open : head->count;
}

/* Gives "~" for a destructor. `start` gets the index of the name's first token. */
static const char *function_name(const gt_strings *head, size_t open, size_t *start,
                                 gt_arena *arena) {
    *start = find(head, 0, " operator ~ ");
    *start = *start < open ? *start : open - 1;
    const char *name = at(head, *start);
    for (size_t i = *start + 1; *name != '~' && i < open; i++)
        name = gt_arena_format(arena, "%s%s%s", name, is_identifier(at(head, i)) ? " " : "",
                               at(head, i));
    return name;
}

/* One declaration in a class's body. */
typedef struct {
    gt_strings head; /* without attributes and braces */
    gt_strings attributes, body;
    bool has_body, is_public;
} statement;

/* A function's body ends the declaration, but an initialiser in braces does not. */
static size_t read_statement(const gt_strings *tokens, size_t index, statement *s,
                             gt_arena *arena) {
    while (index < tokens->count && !is(tokens, index, ";")) {
        const char *token = tokens->items[index];
        bool is_attribute = gt_cpp_word_is(token, " __attribute__ alignas noexcept explicit ") &&
                            is(tokens, index + 1, "(") && !is(tokens, index + 2, ")");
        size_t end = skip(tokens, index + is_attribute);
        gt_strings part = slice(tokens, index, end);
        if (*token == '{') {
            size_t open = find_parameters(&s->head);
            bool is_initialiser = is(&s->head, find(&s->head, open, " : "), ":") &&
                                  !gt_cpp_word_is(at(tokens, index - 1), " ) } . ");
            s->body = slice(tokens, index + 1, end - 1);
            s->has_body = true;
            if (open < s->head.count && !is_initialiser)
                return end;
        } else if (is_attribute || (*token == '[' && is(tokens, index + 1, "["))) {
            gt_arena_add_strings(arena, &s->attributes, &part);
        } else {
            gt_arena_add_strings(arena, &s->head, &part);
        }
        index = end;
    }
    return index + 1;
}

/* A constexpr function is device code or not, as the options say. */
static void add_if_callable(gt_found_class *owner, const statement *s, gt_found_member member,
                            gt_arena *arena) {
    if (member.kind != GT_FOUND_CONSTRUCTOR && strcmp(member.name, "operator()") != 0)
        return;
    member.is_defaulted = is(&s->head, s->head.count - 1, "default");
    member.is_on_device = member.is_defaulted || gt_cpp_words_have(&s->attributes, " device ");
    member.is_uncertain |= gt_cpp_words_have(&s->head, " requires initializer_list ") ||
                           (!member.is_on_device && has(&s->head, " constexpr consteval "));
    (void)GT_LIST_ADD(arena, owner->callables, member);
}

/* For a template or a using-declaration. The second may inherit constructors under any name. */
static void add_uncertain_callables(gt_found_class *owner, const statement *s, gt_arena *arena) {
    const gt_strings *head = &s->head;
    bool is_call = false, is_named = false;
    for (size_t i = 0; i < head->count; i++) {
        is_call |= is(head, i, "operator") && is(head, i + 1, "(");
        is_named |= is(head, i, owner->name) && is(head, i + 1, "(");
    }
    gt_found_member call = {GT_FOUND_METHOD, "operator()", .is_uncertain = true};
    if (is_call)
        add_if_callable(owner, s, call, arena);
    if (is_named || (!is_call && is(head, 0, "using")))
        add_if_callable(owner, s, (gt_found_member){GT_FOUND_CONSTRUCTOR, .is_uncertain = true},
                        arena);
}

static void add_function(gt_found_class *owner, const statement *s, size_t open, gt_arena *arena) {
    const gt_strings *head = &s->head;
    size_t start;
    gt_found_member member = {.name = function_name(head, open, &start, arena),
                              .is_public = s->is_public};
    gt_strings leading = slice(head, 0, start), rest = slice(head, skip(head, open), SIZE_MAX);
    gt_strings trailing = before(&rest, " : -> ");
    member.kind = *member.name == '~'                     ? GT_FOUND_DESTRUCTOR
                  : strcmp(member.name, owner->name) == 0 ? GT_FOUND_CONSTRUCTOR
                  : has(&leading, " static ")             ? GT_FOUND_STATIC_METHOD
                                                          : GT_FOUND_METHOD;
    member.is_const = has(&trailing, " const ");
    member.is_inline = s->has_body || has(&rest, " = ");
    member.is_public &= !has(&rest, " delete ") &&
                        (!strpbrk(member.name, " ,") || strcmp(member.name, "operator bool") == 0);
    member.is_uncertain = !gt_found_member_read_parameters(&member, head, open, arena);
    add_if_callable(owner, s, member, arena);
    bool is_virtual = has(&leading, " virtual ") || has(&trailing, " override final ");
    bool makes_object = member.kind == GT_FOUND_DESTRUCTOR || is_virtual;
    owner->has_virtuals |= is_virtual;
    owner->has_destructor |= member.kind == GT_FOUND_DESTRUCTOR;
    owner->may_be_object |= makes_object;
    owner->lives_on_device |= makes_object && gt_cpp_words_have(&s->attributes, " device ");
    if (gt_found_is_for_host(&s->attributes) && !member.is_uncertain)
        (void)GT_LIST_ADD(arena, owner->members, member);
}

static bool may_be_class(const gt_strings *type) {
    for (size_t i = 0; i < type->count && !has(type, " * & "); i = skip(type, i))
        if (is_identifier(type->items[i]) && !gt_cpp_word_is(type->items[i], BUILTIN_TYPES))
            return true;
    return false;
}

/* A bit-field has no address, and is left out. */
static void add_variables(gt_found_class *owner, const statement *s, gt_arena *arena) {
    bool is_static = has(&s->head, " static ");
    gt_strings item;
    for (size_t start = 0; next_item(&s->head, &start, &item);) {
        gt_strings declared = before(&item, " = ");
        gt_found_parameter own = split_declarator(&declared, arena);
        gt_found_member member = {is_static ? GT_FOUND_CONSTANT : GT_FOUND_FIELD,
                                  *own.name ? own.name : gt_found_last_name(&declared),
                                  .definition = slice(&item, declared.count + 1, SIZE_MAX),
                                  .is_public = s->is_public, .is_uncertain = has(&own.type, " & ")};
        owner->may_be_object |= !is_static && *own.name && may_be_class(&own.type);
        if (*member.name && !has(&declared, " : "))
            (void)GT_LIST_ADD(arena, owner->members, member);
    }
}

/* alias = "using" name "=" type | "typedef" declarator. The name is NULL for anything else. */
static gt_found_member read_alias(const gt_strings *head, gt_arena *arena) {
    if (is(head, 0, "using") && is(head, 2, "="))
        return (gt_found_member){GT_FOUND_TYPE, at(head, 1),
                                 .definition = slice(head, 3, SIZE_MAX)};
    gt_strings declared = slice(head, 1, SIZE_MAX);
    gt_found_parameter own =
        is(head, 0, "typedef") ? split_declarator(&declared, arena) : (gt_found_parameter){0};
    return (gt_found_member){GT_FOUND_TYPE, own.name, .definition = own.type};
}

static void add_class(gt_found_classes *classes, gt_found_class found, const gt_strings *head,
                      const gt_strings *body);

static void add_member(gt_found_classes *classes, gt_found_class *owner, const statement *s) {
    gt_arena *arena = classes->arena;
    const gt_strings *head = &s->head;
    gt_found_member member = read_alias(head, arena);
    size_t open = find_parameters(head);
    if (!member.name && has(head, " template using ") && !has(head, " friend "))
        add_uncertain_callables(owner, s, arena);
    if (has(head, " template friend static_assert "))
        return;
    if (!member.name && is(head, 0, "using")) {
        gt_strings base = slice(head, 1, head->count - 1);
        const char *name = gt_found_last_name(head);
        bool is_constructor = strcmp(name, gt_found_last_name(&base)) == 0;
        member = (gt_found_member){GT_FOUND_INHERITED, .name = is_constructor ? owner->name : name};
    } else if (gt_cpp_word_is(at(head, 0), " struct class union enum ") &&
               (s->has_body || head->count == 2)) {
        member.name = at(head, 1 + gt_cpp_word_is(at(head, 1), " class struct "));
        if (s->has_body && s->is_public && !owner->template_parameters.count)
            add_class(classes, (gt_found_class){.scope = owner->scope, owner->file, .outer = owner},
                      head, &s->body);
    }
    /* Inherited constructors keep their own access. */
    member.is_public = s->is_public || member.name == owner->name;
    if (member.name)
        (void)GT_LIST_ADD(arena, owner->members, member);
    else if (open < head->count)
        add_function(owner, s, open, arena);
    else
        add_variables(owner, s, arena);
}

static gt_found_class *keep(gt_found_classes *classes, gt_found_class found, const char *spelling) {
    found.unit = classes->unit;
    found.spelling =
        found.outer ? gt_arena_format(classes->arena, "%s::%s", found.outer->spelling, spelling)
                    : gt_arena_format(classes->arena, "%s%s", found.scope, spelling);
    gt_found_class *kept = gt_arena_duplicate(classes->arena, &found, sizeof found);
    return kept && GT_LIST_ADD(classes->arena, classes->all, kept) ? kept : NULL;
}

/* class = ["template" "<" ... ">"] ["typedef"] ("struct" | "class") name ["final"] [":" bases] */
static void add_class(gt_found_classes *classes, gt_found_class found, const gt_strings *head,
                      const gt_strings *body) {
    gt_arena *arena = classes->arena;
    size_t key = is(head, 0, "template") ? skip(head, 1) : is(head, 0, "typedef");
    size_t colon = key + 2 + is(head, key + 2, "final");
    if (!gt_cpp_word_is(at(head, key), " struct class ") || !is_identifier(at(head, key + 1)) ||
        (colon < head->count && !is(head, colon, ":")))
        return;
    gt_strings list = slice(head, 2, key > 1 ? key - 1 : 0), item;
    for (size_t start = 0; next_item(&list, &start, &item);) {
        gt_strings declared = before(&item, " = ");
        (void)GT_LIST_ADD(arena, found.template_parameters, split_declarator(&declared, arena));
    }
    bool is_public = is(head, key, "struct");
    for (size_t start = colon + 1; next_item(head, &start, &item); found.may_be_object = true)
        if (has(&item, " public ") || (is_public && !has(&item, " private protected ")))
            (void)GT_LIST_ADD(arena, found.bases, gt_found_last_name(&item));
    found.name = at(head, key + 1);
    found.has_bases = colon < head->count;
    GT_EACH_ITEM (const char *const, token, *body)
        gt_hash_add_string(&found.digest, *token);
    gt_found_class *owner = keep(classes, found, found.name);
    for (size_t i = 0; owner && i < body->count;) {
        if (gt_cpp_word_is(body->items[i], " public protected private ")) {
            is_public = is(body, i, "public");
            i += 2;
            continue;
        }
        statement s = {.is_public = is_public};
        i = read_statement(body, i, &s, arena);
        add_member(classes, owner, &s);
    }
}

/* instance = alias | "template" ("struct" | "class") type */
static void add_if_instance(gt_found_classes *classes, gt_found_class found,
                            const gt_strings *head) {
    gt_found_member alias = read_alias(head, classes->arena);
    if (is(head, 0, "template") && gt_cpp_word_is(at(head, 1), " struct class ")) {
        alias = (gt_found_member){.name = "", .definition = slice(head, 2, SIZE_MAX)};
        GT_EACH_ITEM (const char *const, token, alias.definition)
            alias.name = gt_arena_format(classes->arena, "%s%s%s", alias.name,
                                         *alias.name && is_identifier(*token) ? " " : "", *token);
    }
    if (!alias.name || !*alias.name || has(&alias.definition, " * & ( [ "))
        return;
    found.name = alias.name;
    found.instance_of = gt_found_last_name(&alias.definition);
    keep(classes, found, alias.name);
}

static const char *definition_key(gt_arena *arena, const char *owner, const char *member) {
    return gt_arena_format(arena, "%s::%s", owner, member);
}

static void add_if_definition(gt_found_classes *classes, const gt_strings *head) {
    size_t open = find_parameters(head), start;
    const char *name = open < head->count ? function_name(head, open, &start, classes->arena) : "";
    if (!*name || !is(head, start - 1, "::"))
        return;
    gt_strings owner = slice(head, 0, start);
    gt_table_put(&classes->definitions, classes->arena,
                 definition_key(classes->arena, gt_found_last_name(&owner), name),
                 gt_arena_duplicate(classes->arena, &classes->unit, sizeof classes->unit));
}

void gt_found_classes_add(gt_found_classes *classes, gt_found_place place, const gt_strings *head,
                          const gt_strings *body) {
    gt_found_class found = {.scope = place.scope, place.file};
    if (body)
        add_class(classes, found, head, body);
    else
        add_if_instance(classes, found, head);
    if (body || is(head, head->count - 1, "default"))
        add_if_definition(classes, head);
}

const size_t *gt_found_classes_definition(const gt_found_classes *classes,
                                          const gt_found_class *owner,
                                          const gt_found_member *member) {
    return gt_table_get(&classes->definitions,
                        definition_key(classes->arena, owner->name, member->name));
}
