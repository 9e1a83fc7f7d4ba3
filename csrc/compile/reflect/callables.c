#include "compile/reflect/callables.h"

#include "compile/reflect/symbol_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PARAMETERS = 256 };

static const char MARKER[] = "gputest_marker<";

/* A wrapper instantiates a marker function for its result and for each parameter. The marker's
 * debug information gives the type, and how it is passed. */
typedef struct {
    gputest_passing passing;
    const gt_type *element; /* NULL if no marker was found */
    const char *name;       /* of the marker's instance */
} marker;

typedef struct {
    gt_dwarf_entry *items[MAX_PARAMETERS];
    size_t count;
} parameter_list;

/* A definition may have its name in the declaration that it completes. */
static const gt_dwarf_entry *declaration_of(const gt_dwarf_entry *entry) {
    for (int steps = 0; !entry->name && entry->origin && steps < 4; steps++)
        entry = entry->origin;
    return entry;
}

static bool is_named(const gt_dwarf_entry *entry, unsigned tag, const char *name) {
    return entry->tag == tag && entry->name && strcmp(entry->name, name) == 0;
}

static void list_parameters(const gt_dwarf_entry *function, parameter_list *list) {
    for (gt_dwarf_entry *child = function->first_child; child; child = child->sibling)
        if (child->tag == GT_DW_PARAMETER_PACK)
            list_parameters(child, list);
        else if (child->tag == GT_DW_PARAMETER && list->count < MAX_PARAMETERS)
            list->items[list->count++] = child->origin ? child->origin : child;
}

static bool is_marker(const gt_dwarf_entry *entry) {
    return entry->tag == GT_DW_SUBPROGRAM && entry->name &&
           gt_text_starts_with(entry->name, MARKER);
}

static bool is_function(const gt_dwarf_entry *entry) {
    return entry->tag == GT_DW_SUBPROGRAM && !entry->is_declaration;
}

static gt_dwarf pick(const gt_dwarf *entries, bool (*is_wanted)(const gt_dwarf_entry *),
                     gt_arena *arena) {
    gt_dwarf picked = {0};
    for (size_t i = 0; i < entries->count; i++)
        if (is_wanted(entries->items[i]))
            (void)GT_LIST_ADD(arena, picked, entries->items[i]);
    return picked;
}

gt_dwarf gt_callables_markers(const gt_dwarf *entries, gt_arena *arena) {
    return pick(entries, is_marker, arena);
}

gt_dwarf gt_callables_functions(const gt_dwarf *entries, gt_arena *arena) {
    return pick(entries, is_function, arena);
}

/* A type's own entry lacks its namespaces, but a host compiler gives them in the marker's name:
 * "gputest_marker<7, 1, 2, const ns::Type>". */
static const char *identity_of(const marker *marked, gt_arena *arena) {
    const char *start = marked->name + strlen(MARKER), *end = strrchr(marked->name, '>');
    start += strspn(start, "0123456789, ");
    start += gt_text_starts_with(start, "const ") ? strlen("const ") : 0;
    while (end && end > start && strchr(" *", end[-1]))
        end--;
    return end && end > start ? gt_arena_copy(arena, start, (size_t)(end - start)) : "";
}

static bool is_object(const marker *marked) {
    return marked->passing >= GPUTEST_PASS_OBJECT && marked->passing < GPUTEST_PASS_REFUSED;
}

/* Returns how many positions there are, the result's included. */
static size_t read_markers(size_t id, const gt_dwarf *entries, marker *markers, gt_arena *arena) {
    size_t count = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const gt_dwarf_entry *entry = entries->items[i];
        if (!is_marker(entry))
            continue;
        parameter_list own; /* too large to clear for every marker of every function */
        own.count = 0;
        list_parameters(entry, &own);
        const gt_type *level =
            own.count == 2 ? gt_type_from_dwarf(own.items[1]->type, arena) : NULL;
        uint64_t numbers[3], read = 0; /* id, position, passing */
        for (; read < 3 && level && (level = level->target); read++)
            numbers[read] = level->count - 1;
        if (read < 3 || numbers[0] != id || numbers[1] >= MAX_PARAMETERS ||
            numbers[2] > GPUTEST_PASS_REFUSED)
            continue;
        markers[numbers[1]] =
            (marker){(gputest_passing)numbers[2],
                     gt_type_from_dwarf(own.items[0]->type, arena)->target, entry->name};
        count = numbers[1] < count ? count : numbers[1] + 1;
    }
    return count;
}

/* "f" of "ns::f<float>", and "operator<" of "S::operator<". */
static const char *stem_of(const char *name, gt_arena *arena) {
    const char *start = name, *end = NULL;
    for (int depth = 0; *name; name++) {
        if (depth == 0 && name == start && gt_text_starts_with(name, "operator"))
            return gt_arena_copy(arena, name, 8 + strspn(name + 8, "()[]+-*/%^&|~!=,"));
        if (depth == 0 && *name == '<')
            end = name;
        depth += (*name == '<') - (*name == '>');
        if (depth == 0 && *name == ':') {
            start = name + 1;
            end = NULL;
        }
    }
    return gt_arena_copy(arena, start, (size_t)((end ? end : name) - start));
}

/* References are of the kind GT_TYPE_POINTER too. */
static bool is_pointer(const gt_type *type) {
    return type->kind == GT_TYPE_POINTER && !strchr(type->plain_name, '&');
}

/* Scores how well a declared type matches a marker. 0 means that it cannot. */
static int match_score(const marker *marked, const gt_type *declared) {
    const gt_type *element = declared->kind == GT_TYPE_POINTER ? declared->target : declared;
    if (marked->passing >= GPUTEST_PASS_VECTOR)
        return 1 + (is_object(marked) && strcmp(gt_type_plain_bare_name(element),
                                                gt_type_plain_bare_name(marked->element)) == 0);
    bool are_opaque = !element->size && !marked->element->size; /* as functions are */
    if (!are_opaque &&
        strcmp(gt_type_plain_bare_name(element), gt_type_plain_bare_name(marked->element)) != 0)
        return 0;
    return 1 + (is_pointer(declared) == (marked->passing == GPUTEST_PASS_PLAIN));
}

static bool is_as_const(const marker *marked, const gt_type *pointer) {
    return pointer->target && pointer->target->is_const == marked->element->is_const;
}

/* The compiler may put the object, or room for the result, before the parameters. So the lists are
 * matched from their ends, and `found` is left with the last `count`. */
static const gt_dwarf_entry *find_function(const gt_kernel *kernel, const marker *markers,
                                           size_t count, const gt_dwarf *entries,
                                           parameter_list *found, gt_arena *arena) {
    const char *stem = stem_of(kernel->name, arena);
    const gt_dwarf_entry *best = NULL;
    size_t most = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const gt_dwarf_entry *entry = entries->items[i], *declared = declaration_of(entry);
        if (!is_function(entry) || !declared->name || !gt_text_starts_with(declared->name, stem) ||
            strcmp(stem_of(declared->name, arena), stem) != 0)
            continue;
        parameter_list own = {0};
        list_parameters(entry, &own);
        size_t score =
            own.count >= count && own.count <= count + 2 ? 2 * (count + 3 - own.count) : 0;
        for (size_t p = 0; score && p < count; p++) {
            own.items[p] = own.items[own.count - count + p];
            const gt_type *type = gt_type_from_dwarf(own.items[p]->type, arena);
            int matches = match_score(&markers[p], type);
            size_t points = 8 * (size_t)matches;
            if (is_named(own.items[p], GT_DW_PARAMETER, "this")) /* it may be a base's */
                points = matches ? points + is_as_const(&markers[p], type) : 4;
            score = points ? score + points : 0;
        }
        const char *whole = declared->symbol ? gt_symbol_name(declared->symbol, arena) : "";
        score += score && *whole && gt_text_starts_with(kernel->name, whole) ? 6 : 0;
        if (score > most) {
            most = score;
            best = entry;
            *found = own;
        }
    }
    return best;
}

/* nvcc lets a host template call a __device__ function. The host then has only a stub that exits,
 * which is recognised by its variable `___`. */
static bool is_host_stub(const gt_dwarf_entry *function) {
    for (const gt_dwarf_entry *child = function->first_child; child; child = child->sibling)
        if (is_named(child, GT_DW_VARIABLE, "___"))
            return true;
    return false;
}

/* Gives a type the user's name for it, so that messages do not show the wrapper's typedefs. */
static const gt_type *renamed(const gt_type *type, const gt_type *declared, gt_arena *arena) {
    gt_type copy = *type;
    copy.name = declared ? declared->name : type->plain_name;
    copy.object = declared && declared->kind != GT_TYPE_POINTER ? declared->object : type->object;
    return gt_type_keep(copy, arena);
}

/* `declared` is NULL if the function's own entry was not found. */
static const gt_type *type_for(const gt_kernel *kernel, const marker *marked,
                               const gt_type *declared, gt_arena *arena) {
    bool is_vector =
        marked->passing >= GPUTEST_PASS_VECTOR && marked->passing < GPUTEST_PASS_NOTHING;
    const gt_type *inner =
        declared && declared->kind == GT_TYPE_POINTER ? declared->target : declared;
    const gt_type *element = renamed(marked->element, is_vector ? NULL : inner, arena);
    if (marked->passing == GPUTEST_PASS_VALUE && kernel->role == GT_ROLE_HOST) {
        gt_type value = *renamed(element, declared, arena);
        value.plain_name = gt_type_plain_bare_name(element);
        return gt_type_keep(value, arena);
    }
    if (is_object(marked)) {
        const gt_type *word = gt_type_pointer_to(element, "void*", "void*", arena);
        const char *name = gt_arena_format(arena, "%s&", element->plain_name);
        return gt_type_keep((gt_type){GT_TYPE_ARRAY, declared ? declared->name : name, name,
                                      2 * word->size, .target = word, .count = 2},
                            arena);
    }
    const char *plain =
        is_vector ? gt_arena_format(arena, "vector<%s>", gt_type_plain_bare_name(element))
        : marked->passing == GPUTEST_PASS_PLAIN ? gt_arena_format(arena, "%s*", element->plain_name)
                                                : gt_type_plain_bare_name(element);
    return gt_type_pointer_to(element, declared && !is_vector ? declared->name : plain, plain,
                              arena);
}

static void check_passable(gt_kernel *kernel, const marker *marked, const char *what,
                           gt_arena *arena) {
    const gt_type *type = marked->element;
    if (marked->passing != GPUTEST_PASS_PLAIN && type->fields && type->count > 1 &&
        strcmp(type->fields->name, "_M_head_impl") == 0)
        kernel->unusable =
            gt_arena_format(arena,
                            "%s cannot be called from Python: %s has a std::tuple, which keeps its "
                            "items backwards. Use a struct or a std::pair",
                            kernel->name, what);
    /* Nothing could be done with a handle to a class of the standard library, or to a number. */
    bool is_useless = is_object(marked) && kernel->role == GT_ROLE_HOST &&
                      (gt_text_starts_with(identity_of(marked, arena), "std::") ||
                       gt_type_is_number(gt_type_element(type)));
    if ((marked->passing == GPUTEST_PASS_REFUSED || is_useless) && !kernel->unusable)
        kernel->unusable = gt_arena_format(
            arena,
            "%s cannot be called from Python: %s is a %s, which has virtual functions or%s is only "
            "declared, so its bytes alone do not make one. Call it from a function of your own",
            kernel->name, what, gt_type_plain_bare_name(marked->element),
            kernel->role == GT_ROLE_HOST ? " a destructor, or" : "");
}

/* The wrapper's kernel also takes room for the results, the number of calls and each one's step. */
static void add_hidden_parameters(gt_kernel *kernel, gt_arena *arena) {
    static const gt_type count = {GT_TYPE_UNSIGNED, "unsigned", "unsigned", .size = 4};
    const gt_type *result = kernel->result.type;
    kernel->hidden = 2 + kernel->parameters.count;
    const gt_type *results = gt_type_pointer_to(result, result->name, result->plain_name, arena);
    gt_signatures_add_parameter(kernel, GT_RESULT_NAME, results, GPUTEST_PASS_PLAIN, arena);
    for (size_t i = 1; i < kernel->hidden; i++)
        gt_signatures_add_parameter(kernel, "", &count, GPUTEST_PASS_PLAIN, arena);
}

const gt_dwarf_entry *gt_callables_describe(gt_kernel *kernel, size_t id, const gt_dwarf *entries,
                                            gt_arena *arena) {
    marker markers[MAX_PARAMETERS] = {0};
    size_t count = read_markers(id, entries, markers, arena);
    for (size_t i = 0; i < count; i++)
        if (!markers[i].element)
            return NULL;
    if (count-- == 0)
        return NULL;
    parameter_list declared;
    const gt_dwarf_entry *function =
        find_function(kernel, markers + 1, count, entries, &declared, arena);
    if (function && kernel->role == GT_ROLE_HOST && is_host_stub(function))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const gt_dwarf_entry *own = function ? declared.items[i] : NULL;
        const marker *marked = &markers[i + 1];
        const gt_type *type = own ? gt_type_from_dwarf(own->type, arena) : NULL;
        /* nvcc describes some values of classes as pointers. */
        if (type && marked->passing == GPUTEST_PASS_VALUE && is_pointer(type) &&
            !is_named(own, GT_DW_PARAMETER, "this"))
            type = type->target;
        gt_signatures_add_parameter(kernel, own ? own->name : NULL,
                                    type_for(kernel, marked, type, arena), marked->passing, arena);
        if (kernel->parameters.count > i)
            kernel->parameters.items[i].identity = identity_of(marked, arena);
        check_passable(kernel, marked, gt_arena_format(arena, "its parameter %zu", i + 1), arena);
    }
    const gt_type *returned =
        function ? gt_type_from_dwarf(declaration_of(function)->type, arena) : NULL;
    bool is_same = returned && strcmp(gt_type_plain_bare_name(returned),
                                      gt_type_plain_bare_name(markers->element)) == 0;
    kernel->result =
        (gt_parameter){GT_RESULT_NAME, renamed(markers->element, is_same ? returned : NULL, arena),
                       .passing = markers->passing, identity_of(markers, arena)};
    check_passable(kernel, markers, "its result", arena);
    if (kernel->role == GT_ROLE_FUNCTION)
        add_hidden_parameters(kernel, arena);
    return function ? declaration_of(function) : NULL;
}

size_t gt_callables_early_id(const char *symbol) {
    static const char start[] = "_Z12" GT_WRAPPER_NAME "IN14gputest_device5earlyILi";
    return gt_text_starts_with(symbol, start) ? strtoul(symbol + strlen(start), NULL, 10) : 0;
}

gt_dwarf gt_callables_unit_of(size_t id, const gt_dwarf *entries) {
    char thunk[64];
    snprintf(thunk, sizeof thunk, GT_THUNK_NAME, id);
    gt_dwarf unit = {0};
    bool is_found = false;
    for (size_t i = 0; i < entries->count; i++, unit.count++) {
        const gt_dwarf_entry *entry = entries->items[i];
        if (entry->tag == GT_DW_UNIT && is_found)
            break;
        if (entry->tag == GT_DW_UNIT)
            unit = (gt_dwarf){&entries->items[i], 0};
        is_found |= unit.items && is_named(entry, GT_DW_SUBPROGRAM, thunk);
    }
    return is_found ? unit : (gt_dwarf){0};
}

void gt_callables_describe_c(gt_kernel *kernel, const gt_dwarf *entries, gt_arena *arena) {
    const char *name = strcmp(kernel->name, "main") == 0 ? GT_MAIN_IN_C : kernel->name;
    for (size_t i = 0; !kernel->result.type && i < entries->count; i++) {
        const gt_dwarf_entry *entry = entries->items[i];
        if (!is_named(entry, GT_DW_SUBPROGRAM, name) || entry->is_declaration)
            continue;
        parameter_list own = {0};
        list_parameters(entry, &own);
        for (size_t p = 0; p < own.count; p++) {
            const gt_type *type = gt_type_from_dwarf(own.items[p]->type, arena);
            gputest_passing passing =
                type->kind == GT_TYPE_POINTER ? GPUTEST_PASS_PLAIN : GPUTEST_PASS_VALUE;
            gt_signatures_add_parameter(kernel, own.items[p]->name, type, passing, arena);
        }
        const gt_type *result = gt_type_from_dwarf(entry->type, arena);
        bool is_text = strcmp(result->plain_name, "const char*") == 0;
        kernel->result = (gt_parameter){GT_RESULT_NAME, result,
                                        .passing = is_text       ? GPUTEST_PASS_TEXT
                                                   : entry->type ? GPUTEST_PASS_VALUE
                                                                 : GPUTEST_PASS_NOTHING};
    }
}
