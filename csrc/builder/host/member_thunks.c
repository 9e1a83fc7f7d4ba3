#include "builder/host/member_thunks.h"

#include "compile/source/cpp_lexer.h"

#include <string.h>

#define IF_OBJECT "gputest_wrap::if_object<gputest_class>"

enum { MAX_DEPTH = 16 }; /* of bases and of aliases, since a name may be taken for the wrong one */

/* A header with more than this is probably a library's, and would slow down every first build. */
enum { MAX_HEADER_MEMBERS = 100 };

typedef struct {
    gt_arena *arena;
    const gt_found_classes *classes;
    gt_wrapper_list *wrappers;
    const gt_compilation *compilation;
    gt_table added; /* the keys of classes */
    size_t unit;    /* that gets the thunks */
    bool is_in_header, is_asked;
} writer;

/* A class, or an instance of a class template. */
typedef struct {
    const gt_found_class *found;
    const char *spelling;
} instance;

/* Follows aliases. Of several with this name, it prefers the latest in `scope`. */
static const gt_found_class *find_class(const gt_found_classes *classes, size_t unit,
                                        const char *name, const gt_found_class *user) {
    for (int depth = 0; depth < MAX_DEPTH; depth++) {
        const gt_found_class *best = NULL;
        GT_EACH_ITEM (gt_found_class *const, each, classes->all)
            if ((*each)->unit == unit && *each != user && strcmp((*each)->name, name) == 0 &&
                (!best || (user && gt_text_starts_with(user->scope, (*each)->scope))))
                best = *each;
        if (!best || !best->instance_of)
            return best;
        name = best->instance_of;
        user = best;
    }
    return NULL;
}

/* A base is spelt by its injected name, which needs no template arguments. */
static instance base_of(const writer *w, instance derived, const char *name) {
    const gt_found_class *base = find_class(w->classes, w->unit, name, derived.found);
    bool is_plain = base && !base->template_parameters.count;
    return (instance){base, is_plain ? base->spelling
                                     : gt_arena_format(w->arena, "%s::%s", derived.spelling,
                                                       base ? base->name : name)};
}

static const gt_found_member *find_nested(const writer *w, const gt_found_class *owner,
                                          const char *name, int depth) {
    if (!owner || depth > MAX_DEPTH)
        return NULL;
    GT_EACH_ITEM (const gt_found_member, member, owner->members)
        if (member->kind >= GT_FOUND_TYPE && strcmp(member->name, name) == 0)
            return member;
    const gt_found_member *found = NULL;
    for (size_t i = 0; !found && i < owner->bases.count; i++)
        found = find_nested(w, find_class(w->classes, w->unit, owner->bases.items[i], owner), name,
                            depth + 1);
    return found;
}

static const char *spell(const writer *w, const gt_found_class *owner, const gt_strings *tokens,
                         int depth);

/* Spells a name from inside a class so that it means the same outside. NULL if it is private. */
static const char *spell_name(const writer *w, const gt_found_class *owner, const char *name,
                              int depth) {
    for (const gt_found_class *scope = owner; scope; scope = scope->outer) {
        const char *prefix = scope == owner ? "gputest_self" : scope->spelling;
        const gt_found_member *nested = find_nested(w, scope, name, 0);
        if (strcmp(name, scope->name) == 0)
            return prefix;
        if (!nested)
            continue;
        bool is_type = nested->kind == GT_FOUND_TYPE;
        if (nested->is_public)
            return gt_arena_format(w->arena, "%s%s::%s", is_type ? "typename " : "", prefix, name);
        const char *text = nested->definition.count && depth < MAX_DEPTH
                               ? spell(w, owner, &nested->definition, depth + 1)
                               : NULL;
        return !text ? NULL
                     : gt_arena_format(w->arena, is_type ? "gputest_wrap::same<%s>" : "(%s)", text);
    }
    return name;
}

/* With no `owner`, it only joins the tokens. */
static const char *spell(const writer *w, const gt_found_class *owner, const gt_strings *tokens,
                         int depth) {
    const char *text = "", *previous = "";
    for (size_t i = 0; i < tokens->count; previous = tokens->items[i++]) {
        const char *token = tokens->items[i];
        bool is_name = gt_cpp_token_at(token).kind == GT_CPP_IDENTIFIER;
        bool is_spaced = is_name && *previous && !gt_cpp_word_is(previous, " :: < ( ");
        if (is_name && !gt_cpp_word_is(previous, " :: typename struct enum ") &&
            (i + 1 == tokens->count || *tokens->items[i + 1] != '<') &&
            !(token = spell_name(w, owner, token, depth)))
            return NULL;
        text = gt_arena_format(w->arena, "%s%s%s", text, is_spaced ? " " : "", token);
    }
    return text;
}

/* A function or a variable of the same name would hide a class, but for the keyword. */
static const char *type_name(const writer *w, instance self) {
    bool is_own_name = strcmp(self.spelling, self.found->spelling) == 0;
    return gt_arena_format(w->arena, "%s::%s", is_own_name ? "struct " : "", self.spelling);
}

/* Declares gputest_scope, which has the parameters' types for any instance of `owner`. */
static const char *declare_scope(const writer *w, const gt_found_class *owner, const char *types) {
    const char *head = "", *arguments = "";
    for (size_t i = 0; i < owner->template_parameters.count; i++) {
        const gt_found_parameter *own = &owner->template_parameters.items[i];
        const char *name = *own->name ? own->name : gt_arena_format(w->arena, "gputest_%zu", i);
        const char *type = spell(w, NULL, &own->type, 0), *comma = i ? ", " : "";
        head = gt_arena_format(w->arena, "%s%s%s %s", head, comma, type, name);
        arguments = gt_arena_format(w->arena, "%s%s%s%s", arguments, comma, name,
                                    strstr(type, "...") ? "..." : "");
    }
    const char *self =
        gt_arena_format(w->arena, *head ? "::%s<%s>" : "struct ::%s%s", owner->spelling, arguments);
    return gt_arena_format(
        w->arena,
        "template <class> struct gputest_scope;\n"
        "template <%s> struct gputest_scope<%s> {\n"
        "  typedef %s gputest_self;\n  typedef void gputest_signature(%s);\n};\n",
        head, self, self, types);
}

static const char *using_directives(gt_arena *arena, const char *scope) {
    const char *text = "";
    for (const char *end = scope; (end = strstr(end, "::")); end += 2)
        text =
            gt_arena_format(arena, "%susing namespace ::%.*s;\n", text, (int)(end - scope), scope);
    return text;
}

/* With directives alone, a type that hides a name of an outer namespace would be ambiguous. */
static const char *using_declarations(const writer *w, const char *scope,
                                      const gt_found_member *member) {
    const char *text = "";
    GT_EACH_ITEM (const gt_found_parameter, parameter, member->parameters) {
        GT_EACH_ITEM (const char *const, token, parameter->type) {
            const char *nearest = "";
            GT_EACH_ITEM (gt_found_class *const, each, w->classes->all)
                if ((*each)->unit == w->unit && strcmp((*each)->name, *token) == 0 &&
                    !(*each)->outer && gt_text_starts_with(scope, (*each)->scope) &&
                    strlen((*each)->scope) > strlen(nearest))
                    nearest = (*each)->scope;
            if (*nearest)
                text = gt_arena_format(w->arena, "%susing ::%s%s;\n", text, nearest, *token);
        }
    }
    return text;
}

/* `code` declares gputest_target, and may use gputest_class. */
static gt_wrapper_entry *add_entry(writer *w, instance self, gt_member_kind kind, const char *name,
                                   const char *code) {
    gt_wrapper_entry entry = {{gt_arena_format(w->arena, "%s::%s", self.spelling, name),
                               .file = self.found->file, .is_inline = true},
                              w->unit,
                              .is_in_header = w->is_in_header,
                              .code = gt_arena_format(w->arena, "%stypedef %s gputest_class;\n%s",
                                                      using_directives(w->arena, self.found->scope),
                                                      type_name(w, self), code),
                              .description = gt_arena_format(w->arena, "\t%c", kind)};
    return GT_LIST_ADD(w->arena, *w->wrappers, entry) ? &w->wrappers->items[w->wrappers->count - 1]
                                                      : NULL;
}

static void describe_parameters(const writer *w, gt_wrapper_entry *entry,
                                const gt_found_member *member, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const gt_found_parameter *own = &member->parameters.items[i];
        const char *type = spell(w, NULL, &own->type, 0);
        entry->description =
            gt_arena_format(w->arena, "%s\t%s\t%s", entry->description, own->name, type);
        (void)GT_LIST_ADD(w->arena, entry->function.parameters, type);
    }
}

/* NULL if one of them is private. */
static const char *spell_parameters(const writer *w, const gt_found_class *owner,
                                    const gt_found_member *member, size_t count) {
    const char *types = "";
    for (size_t i = 0; types && i < count; i++) {
        const char *type = spell(w, owner, &member->parameters.items[i].type, 0);
        types = type ? gt_arena_format(w->arena, "%s%s%s", types, i ? ", " : "", type) : NULL;
    }
    return types;
}

/* There is a thunk for each number of arguments that the defaults allow. An implicit
 * constructor has no name, and a plain class does not need it. */
static void add_function(writer *w, instance self, instance owner, const gt_found_member *member) {
    bool constructs = member->kind == GT_FOUND_CONSTRUCTOR;
    gt_member_kind kind = constructs                        ? GT_MEMBER_CONSTRUCTOR
                          : member->kind == GT_FOUND_METHOD ? GT_MEMBER_METHOD
                                                            : GT_MEMBER_STATIC;
    const char *target =
        constructs ? gt_arena_format(w->arena, "GPUTEST_CONSTRUCTOR(%s, ",
                                     member->name ? "gputest_class" : IF_OBJECT)
        : kind == GT_MEMBER_STATIC
            ? gt_arena_format(w->arena, "GPUTEST_STATIC(gputest_S::%s, ", member->name)
            : gt_arena_format(w->arena, "GPUTEST_METHOD(%s, %s, ", member->name,
                              member->is_const ? "const" : "");
    for (size_t count = member->required; count <= member->parameters.count; count++) {
        const char *types = spell_parameters(w, owner.found, member, count);
        if (!types)
            return;
        const char *code = gt_arena_format(
            w->arena, "%s%s%stypedef %s gputest_owner;\n%s%s)\n",
            owner.found == self.found ? "" : using_directives(w->arena, owner.found->scope),
            using_declarations(w, owner.found->scope, member), declare_scope(w, owner.found, types),
            type_name(w, owner), target, "gputest_scope<gputest_owner>::gputest_signature");
        gt_wrapper_entry *entry =
            add_entry(w, self, kind, constructs ? self.found->name : member->name, code);
        if (!entry)
            return;
        entry->function.is_inline = member->is_inline;
        describe_parameters(w, entry, member, count);
    }
}

/* Adds the functions of `owner` that have this name, as members of `self`. */
static void add_inherited(writer *w, instance self, instance owner, const char *name, int depth) {
    for (size_t i = 0; depth < MAX_DEPTH && i < owner.found->bases.count; i++) {
        instance base = base_of(w, owner, owner.found->bases.items[i]);
        if (!base.found)
            continue;
        const char *own = strcmp(name, owner.found->name) == 0 ? base.found->name : name;
        GT_EACH_ITEM (const gt_found_member, member, base.found->members) {
            if (strcmp(member->name, own) == 0 && member->kind == GT_FOUND_INHERITED)
                add_inherited(w, self, base, own, depth + 1);
            else if (strcmp(member->name, own) == 0 && member->kind < GT_FOUND_FIELD)
                add_function(w, self, base, member);
        }
    }
}

static bool has_member(const gt_found_class *found, gt_found_member_kind kind, bool is_public) {
    GT_EACH_ITEM (const gt_found_member, member, found->members)
        if (member->kind == kind && (member->is_public || !is_public))
            return true;
    return false;
}

static void add_field(writer *w, instance self, const char *name, bool is_needed) {
    const char *owner = is_needed ? "gputest_class" : IF_OBJECT;
    add_entry(w, self, GT_MEMBER_GETTER, name,
              gt_arena_format(w->arena, "GPUTEST_GETTER(%s, %s)\n", name, owner));
    add_entry(w, self, GT_MEMBER_SETTER, name,
              gt_arena_format(w->arena, "GPUTEST_SETTER(%s, %s)\n", name, owner));
}

static bool is_own_file(const gt_compilation *c, const gt_found_class *found) {
    return found->file == &c->snapshot->files.items[gt_compilation_source(c, found->unit)->file];
}

typedef struct {
    bool is_complete;                /* each function that a thunk would need has a definition */
    bool is_in_unit, is_in_any_unit; /* some member is defined outside the class, there */
} definitions;

static definitions find_definitions(const gt_found_classes *classes, const gt_found_class *found) {
    definitions all = {.is_complete = true};
    GT_EACH_ITEM (const gt_found_member, member, found->members) {
        if (member->kind >= GT_FOUND_FIELD || member->is_inline)
            continue;
        const size_t *unit = gt_found_classes_definition(classes, found, member);
        all.is_complete &= unit || !member->is_public;
        all.is_in_unit |= unit && *unit == found->unit;
        all.is_in_any_unit |= unit != NULL;
    }
    return all;
}

static bool is_only_in_header(const writer *w, const gt_found_class *found) {
    return !is_own_file(w->compilation, found) &&
           !find_definitions(w->classes, found).is_in_any_unit;
}

/* A structured scalar has its fields already. So a plain class gets thunks for them only if
 * `is_needed` says that a handle may point at one. */
static void add_class(writer *w, instance self, bool is_needed, int depth) {
    const gt_found_class *found = self.found;
    if (!found || depth > MAX_DEPTH ||
        (!w->is_asked && found->members.count > MAX_HEADER_MEMBERS && is_only_in_header(w, found)))
        return;
    const char *key = gt_arena_format(w->arena, "%s %p", self.spelling, (const void *)found->file);
    if (gt_table_get(&w->added, key) || !gt_table_put(&w->added, w->arena, key, w))
        return;
    add_entry(w, self, found->lives_on_device ? GT_MEMBER_DEVICE_CLASS : GT_MEMBER_CLASS, "",
              "GPUTEST_CLASS\n");
    if (!has_member(found, GT_FOUND_CONSTRUCTOR, false))
        add_function(w, self, self, &(gt_found_member){GT_FOUND_CONSTRUCTOR, .is_inline = true});
    GT_EACH_ITEM (const gt_found_member, member, found->members) {
        if (!member->is_public || member->kind == GT_FOUND_DESTRUCTOR)
            continue;
        if (member->kind < GT_FOUND_FIELD)
            add_function(w, self, self, member);
        else if (member->kind == GT_FOUND_INHERITED)
            add_inherited(w, self, self, member->name, 0);
        else if (member->kind == GT_FOUND_FIELD && (is_needed || found->may_be_object))
            add_field(w, self, member->name, is_needed);
    }
    GT_EACH_ITEM (const char *const, name, found->bases) {
        instance base = base_of(w, self, *name);
        const char *injected = base.found ? base.found->name : *name;
        add_entry(w, self, GT_MEMBER_BASE, injected,
                  gt_arena_format(w->arena, "GPUTEST_BASE(%s)\n", injected));
        add_class(w, base, true, depth + 1);
    }
}

/* GoogleTest defines a class for each test, which would make a suite's build much slower. */
static bool is_worth_wrapping(const gt_found_class *found) {
    size_t length = strlen(found->name);
    if (found->lives_on_device || (length > 5 && strcmp(found->name + length - 5, "_Test") == 0))
        return false;
    return found->may_be_object || has_member(found, GT_FOUND_METHOD, true) ||
           has_member(found, GT_FOUND_STATIC_METHOD, true);
}

static void enter_unit(writer *w, const gt_found_class *named) {
    w->unit = named->unit;
    w->is_in_header = !is_own_file(w->compilation, named);
}

static bool is_base(const writer *w, const gt_found_class *found) {
    const char *word = gt_arena_format(w->arena, " %s ", found->name);
    GT_EACH_ITEM (gt_found_class *const, each, w->classes->all)
        if (gt_cpp_words_have(&(*each)->bases, word))
            return true;
    return false;
}

static bool is_in_signature(const writer *w, const gt_found_class *found) {
    const char *word = gt_arena_format(w->arena, " %s ", found->name);
    GT_EACH_ITEM (const gt_wrapper_entry, entry, *w->wrappers)
        if (entry->unit == w->unit && !entry->is_in_header &&
            gt_cpp_words_have(&entry->function.head, word))
            return true;
    return false;
}

/* A header's class is in many units. Its thunks go to one that defines its members, if any does.
 * With no `state`, using a variable is no reason to wrap it. */
static void add_if_wanted(writer *w, const gt_found_class *named, gt_stateful_functions *state) {
    enter_unit(w, named);
    const gt_found_class *found =
        named->instance_of ? find_class(w->classes, w->unit, named->instance_of, named) : named;
    if (!found || !is_worth_wrapping(found) ||
        (found != named) != (found->template_parameters.count > 0))
        return;
    bool is_wanted = !w->is_in_header;
    for (const gt_found_class *scope = found; scope && !is_wanted; scope = scope->outer) {
        definitions all = find_definitions(w->classes, scope);
        is_wanted = all.is_in_any_unit
                        ? all.is_in_unit
                        : state && gt_stateful_functions_is_used_by(state, scope->name);
    }
    /* Virtual functions work only in the library that made the object, as a factory may. */
    if ((is_wanted && find_definitions(w->classes, found).is_complete) ||
        (found->has_virtuals && is_in_signature(w, found)))
        add_class(w, (instance){found, named->spelling}, is_base(w, named), 0);
}

/* The spelling may have template arguments, which only some of the units know. */
static void add_asked(writer *w, const char *spelling) {
    gt_strings tokens = {0};
    for (gt_cpp_token token = gt_cpp_start(spelling); gt_cpp_advance(&token);)
        (void)GT_LIST_ADD(w->arena, tokens, gt_cpp_copy(token, w->arena));
    const char *name = gt_found_last_name(&tokens);
    const gt_found_class *best = NULL;
    int most = 0;
    GT_EACH_ITEM (gt_found_class *const, each, w->classes->all) {
        if (strcmp((*each)->name, name) != 0)
            continue;
        int score = 1 + 4 * gt_text_starts_with(spelling, (*each)->spelling) +
                    2 * (!(*each)->instance_of && find_definitions(w->classes, *each).is_in_unit);
        GT_EACH_ITEM (const char *const, token, tokens)
            score += 8 * (find_class(w->classes, (*each)->unit, *token, NULL) != NULL);
        best = score > most ? *each : best;
        most = score > most ? score : most;
    }
    if (!best)
        return;
    enter_unit(w, best);
    w->is_in_header = false;
    if (best->instance_of)
        best = find_class(w->classes, w->unit, best->instance_of, best);
    instance self = {best, spelling};
    add_class(w, self, true, 0);
    if (best && best->may_be_object) {
        gt_found_parameter other = {"other", {(const char *[]){"const", best->name, "&"}, 3}};
        add_function(w, self, self,
                     &(gt_found_member){GT_FOUND_CONSTRUCTOR, .parameters = {&other, 1}, 1,
                                        .is_inline = true});
    }
}

/* Of the classes that are only in headers. */
static size_t count_stateful_members(const writer *w, gt_stateful_functions *state) {
    gt_table seen = {0};
    size_t count = 0;
    GT_EACH_ITEM (gt_found_class *const, each, w->classes->all) {
        const gt_found_class *found = *each;
        if (!gt_table_get(&seen, found->spelling) &&
            gt_stateful_functions_is_used_by(state, found->name) && is_only_in_header(w, found))
            count += found->members.count;
        gt_table_put(&seen, w->arena, found->spelling, *each);
    }
    return count;
}

void gt_member_thunks_add(gt_wrapper_list *wrappers, const gt_compilation *c,
                          const gt_found_classes *classes, gt_stateful_functions *state) {
    writer w = {c->arena, classes, wrappers, c, .is_asked = true};
    for (const char *name = c->request->probe.name, *end; *name; name = end + (*end == ';')) {
        end = strchrnul(name, ';');
        add_asked(&w, gt_arena_copy(c->arena, name, (size_t)(end - name)));
    }
    w.is_asked = false;
    bool has_few = count_stateful_members(&w, state) <= MAX_HEADER_MEMBERS;
    GT_EACH_ITEM (gt_found_class *const, each, classes->all)
        add_if_wanted(&w, *each, has_few ? state : NULL);
}

bool gt_member_thunks_begin(gt_wrapper_entry *entry, const gt_found_classes *classes,
                            const gt_found_class *found, const char *spelling, gt_member_kind kind,
                            const gt_found_member *member, size_t count) {
    writer w = {classes->arena, classes, &(gt_wrapper_list){0}, .unit = found->unit};
    const char *types = spell_parameters(&w, found, member, count);
    if (!types)
        return false;
    const char *code =
        gt_arena_format(w.arena, "%s%s", using_declarations(&w, found->scope, member),
                        declare_scope(&w, found, types));
    const gt_wrapper_entry *added = add_entry(&w, (instance){found, spelling}, kind, "", code);
    if (added) {
        *entry = *added;
        describe_parameters(&w, entry, member, count);
    }
    return added;
}

bool gt_member_thunks_for_overload(gt_wrapper_entry *entry, const gt_found_classes *classes) {
    writer w = {classes->arena, classes, .unit = entry->unit};
    const gt_found_member *own = &entry->function.signature;
    bool mentions_class = false;
    GT_EACH_ITEM (const gt_found_parameter, parameter, own->parameters) {
        GT_EACH_ITEM (const char *const, token, parameter->type) {
            const gt_found_class *found = find_class(classes, entry->unit, *token, NULL);
            mentions_class |= found && found->may_be_object;
        }
    }
    if (!mentions_class)
        return false;
    entry->code = gt_arena_format(
        w.arena, "%s%stypedef char gputest_class;\nGPUTEST_STATIC(::%s, void(%s))\n",
        using_directives(w.arena, entry->function.name),
        using_declarations(&w, entry->function.name, own), entry->function.name,
        spell_parameters(&w, NULL, own, own->parameters.count));
    entry->description = gt_arena_format(w.arena, "\t%c", GT_MEMBER_OVERLOAD);
    describe_parameters(&w, entry, own, own->parameters.count);
    return true;
}
