#include "builder/host/early_wrappers.h"

#include "builder/host/member_thunks.h"
#include "compile/reflect/callables.h"
#include "compile/source/cpp_lexer.h"
#include "ptx/symbol_table.h"

#include <string.h>

#define CALL "operator()"
#define SIGNATURE "gputest_scope<gputest_class>::gputest_signature"

/* Each slows the first build a little, and a library's header may have thousands of classes. */
enum { MAX_WRAPPERS = 32, MAX_CLASSES = 128 };

typedef GT_LIST(size_t) positions; /* among the tokens */

typedef struct {
    gt_arena *arena;
    const gt_compilation *compilation;
    const gt_found_classes *classes;
    const gt_strings *tokens;
    gt_wrapper_list *wrappers;
    size_t end;     /* the count of `wrappers` at which it is full */
    gt_table added; /* the spellings of classes */
    gt_table by_spelling;
    gt_table uses;      /* a name -> the positions at which a "<" follows it */
    gt_strings numbers; /* the types of number that the source gives to any template */
    /* These describe the class that is being added. */
    const gt_found_class *found;
    const char *spelling;
    bool is_guess;
} writer;

/* `target` may use gputest_class, and SIGNATURE for the member's first `arity` parameters. */
static bool add(writer *w, gt_member_kind kind, const gt_found_member *member, size_t arity,
                const char *target) {
    gt_wrapper_entry entry;
    size_t spelt = strstr(target, SIGNATURE) ? arity : 0;
    if (!gt_member_thunks_begin(&entry, w->classes, w->found, w->spelling, kind, member, spelt))
        return false;
    entry.function.name =
        gt_arena_format(w->arena, "%s%s", w->spelling, kind == GT_MEMBER_CALL ? "::" CALL : "");
    entry.code = gt_arena_format(w->arena, "%stypedef %s gputest_target;\n", entry.code, target);
    entry.is_early = true;
    entry.is_on_device = member->is_on_device;
    entry.arity = arity + (kind == GT_MEMBER_CALL);
    entry.version = w->is_guess ? (gt_digest){0} : w->found->digest;
    return GT_LIST_ADD(w->arena, *w->wrappers, entry);
}

static bool is_usable(const gt_found_member *member) {
    return member->is_public && !member->is_uncertain;
}

static void add_calls(writer *w) {
    size_t start = w->wrappers->count, count = 0;
    GT_EACH_ITEM (const gt_found_member, member, w->found->callables)
        count += member->kind != GT_FOUND_CONSTRUCTOR;
    bool are_all_added = true;
    GT_EACH_ITEM (const gt_found_member, member, w->found->callables) {
        if (member->kind == GT_FOUND_CONSTRUCTOR)
            continue;
        const char *type =
            count == 1 ? "decltype(gputest_device::any_function::of(&gputest_class::" CALL "))"
                       : gt_arena_format(w->arena,
                                         "decltype(gputest_device::overload_for<" SIGNATURE
                                         ", %d>::type::of(&gputest_class::" CALL ", 0))",
                                         member->is_const);
        const char *target = gt_arena_format(w->arena, "gputest_device::functor<%s>", type);
        are_all_added &= member->kind == GT_FOUND_METHOD && member->is_on_device &&
                         is_usable(member) &&
                         add(w, GT_MEMBER_CALL, member, member->parameters.count, target);
    }
    w->wrappers->count = are_all_added ? w->wrappers->count : start;
}

/* wrapper_constructors.h never chooses one that takes its own class, as a copy constructor does. */
static bool can_take(const writer *w, const gt_found_member *member, size_t count) {
    if (member->kind != GT_FOUND_CONSTRUCTOR || count < member->required ||
        count > member->parameters.count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const gt_strings *type = &member->parameters.items[i].type;
        if (strcmp(gt_found_last_name(type), w->found->name) == 0 &&
            !gt_cpp_words_have(type, " * "))
            return false;
    }
    return true;
}

static void add_constructors_taking(writer *w, size_t count) {
    size_t start = w->wrappers->count;
    bool are_all_added = true;
    GT_EACH_ITEM (const gt_found_member, member, w->found->callables) {
        const char *target = gt_arena_format(
            w->arena, "gputest_%s::chosen_constructor<gputest_class, " SIGNATURE ">",
            member->is_on_device ? "device" : "wrap");
        if (can_take(w, member, count))
            are_all_added &= is_usable(member) && add(w, GT_MEMBER_NEW, member, count, target);
    }
    w->wrappers->count = are_all_added ? w->wrappers->count : start;
}

/* A class with no constructor is made from nothing, or from a value for each of its fields. Those
 * at the end may be left out if they have initialisers. */
static void add_fillings(writer *w) {
    size_t least = 0, most = 0;
    bool is_aggregate = !w->found->has_bases;
    GT_EACH_ITEM (const gt_found_member, member, w->found->members) {
        if (member->kind != GT_FOUND_FIELD)
            continue;
        is_aggregate &= member->is_public && !member->is_uncertain;
        least = member->definition.count ? least : most + 1;
        most++;
    }
    gt_found_member implicit = {GT_FOUND_CONSTRUCTOR, .is_on_device = true};
    for (size_t count = least; count <= (is_aggregate ? most : 0); count++) {
        const char *target =
            gt_arena_format(w->arena, "gputest_device::aggregate<gputest_class, %zu>", count);
        add(w, GT_MEMBER_FILL, &implicit, count, target);
    }
}

static void add_constructors(writer *w) {
    size_t most = 0;
    bool has_any = false;
    GT_EACH_ITEM (const gt_found_member, member, w->found->callables) {
        if (member->kind != GT_FOUND_CONSTRUCTOR)
            continue;
        if (member->is_uncertain)
            return;
        has_any = true;
        most = member->parameters.count > most ? member->parameters.count : most;
    }
    for (size_t count = 0; has_any && count <= most; count++)
        add_constructors_taking(w, count);
    if (!has_any)
        add_fillings(w);
}

static gt_digest key_of(const gt_compilation *c, const gt_wrapper_entry *entry) {
    gt_digest key = entry->version;
    gt_hash_add_string(&key, GT_ARTIFACT_FORMAT);
    gt_hash_add_string(&key, gt_compilation_source(c, 0)->label);
    gt_hash_add_string(&key, entry->function.name);
    return key;
}

/* Takes back the wrappers from `start` on if they are too many, or were dropped before. */
static void add_group(writer *w, void (*add_all)(writer *)) {
    size_t start = w->wrappers->count;
    add_all(w);
    gt_text note = {0};
    if (w->wrappers->count > start &&
        (w->wrappers->count > w->end ||
         gt_cache_load(&w->compilation->request->cache,
                       key_of(w->compilation, &w->wrappers->items[start]), &note)))
        w->wrappers->count = start;
    gt_text_free(&note);
}

static void add_class(writer *w, const char *spelling) {
    if (w->wrappers->count >= w->end || w->added.count >= MAX_CLASSES ||
        gt_table_get(&w->added, spelling) || !gt_table_put(&w->added, w->arena, spelling, w))
        return;
    w->spelling = spelling;
    add_group(w, add_calls);
    add_group(w, add_constructors);
}

static bool is_token(const writer *w, size_t index, const char *words) {
    return index < w->tokens->count && gt_cpp_word_is(w->tokens->items[index], words);
}

static void index_uses(writer *w) {
    for (size_t i = 0; i + 1 < w->tokens->count; i++) {
        if (strcmp(w->tokens->items[i + 1], "<") != 0)
            continue;
        positions *uses = gt_table_get(&w->uses, w->tokens->items[i]);
        if (!uses && (uses = gt_arena_allocate(w->arena, sizeof *uses)))
            gt_table_put(&w->uses, w->arena, w->tokens->items[i], uses);
        if (uses)
            (void)GT_LIST_ADD(w->arena, *uses, i);
        if (is_token(w, i + 2, " float double int ") && is_token(w, i + 3, " > ") &&
            !is_token(w, i, " static_cast "))
            (void)GT_LIST_ADD(w->arena, w->numbers, w->tokens->items[i + 2]);
    }
}

/* A specialisation has members that the scan has not seen. Attributes may precede its name. */
static bool is_specialised(const writer *w, const positions *uses) {
    size_t previous = 0;
    GT_EACH_ITEM (const size_t, use, *uses) {
        for (size_t i = *use; i > previous && !is_token(w, i, " ; { } : "); i--)
            if (is_token(w, i, " struct class ") && is_token(w, i - 1, " > "))
                return true;
        previous = *use;
    }
    return false;
}

/* Whether a token of a template's arguments means the same at the end of the source. */
static bool is_concrete(const writer *w, const char *token) {
    const gt_found_class *found = gt_table_get(&w->by_spelling, token);
    return (found && !found->template_parameters.count) ||
           gt_cpp_token_at(token).kind == GT_CPP_NUMBER ||
           gt_cpp_word_is(token, " bool char short int long float double signed unsigned const "
                                 "size_t int32_t int64_t uint8_t uint32_t uint64_t float2 float3 "
                                 "float4 double2 int2 true false * , ");
}

static void add_instance(writer *w, const char *arguments) {
    add_class(w, gt_arena_format(w->arena, "%s<%s>", w->found->spelling, arguments));
}

/* Adds the instances that the source spells out, such as Scale<float>. False if there is none. */
static bool add_spelt_instances(writer *w, const positions *uses) {
    bool has_any = false;
    GT_EACH_ITEM (const size_t, use, *uses) {
        const char *arguments = "";
        size_t end = *use + 2;
        for (; end < w->tokens->count && is_concrete(w, w->tokens->items[end]); end++)
            arguments = gt_arena_format(w->arena, "%s%s%s", arguments, *arguments ? " " : "",
                                        w->tokens->items[end]);
        if (is_token(w, end, " > ")) {
            add_instance(w, arguments);
            has_any = true;
        }
    }
    return has_any;
}

static bool takes_one_type(const gt_found_class *found) {
    return found->template_parameters.count == 1 &&
           found->template_parameters.items[0].type.count == 1 &&
           gt_cpp_words_have(&found->template_parameters.items[0].type, " class typename ");
}

/* The classes are added in this order, until there are too many. */
enum { OWN_FUNCTOR, HEADER_FUNCTOR, OWN_DATA, HEADER_DATA, RANK_COUNT };

/* RANK_COUNT for a class that is not meant for device code, or whose objects are not plain data. */
static int rank_of(const gt_compilation *c, const gt_found_class *found) {
    bool is_in_header = found->file != &c->snapshot->files.items[gt_compilation_source(c, 0)->file];
    bool is_functor = false, is_made_on_device = false, is_only_data = !found->may_be_object;
    GT_EACH_ITEM (const gt_found_member, member, found->callables) {
        is_functor |= member->is_on_device && member->kind != GT_FOUND_CONSTRUCTOR;
        is_made_on_device |= member->is_on_device && !member->is_defaulted;
    }
    GT_EACH_ITEM (const gt_found_member, member, found->members)
        is_only_data &= member->kind >= GT_FOUND_FIELD;
    if (found->has_virtuals || found->has_destructor)
        return RANK_COUNT;
    if (is_functor)
        return OWN_FUNCTOR + is_in_header;
    return is_made_on_device || (is_only_data && !is_in_header) ? OWN_DATA + is_in_header
                                                                : RANK_COUNT;
}

void gt_early_wrappers_add(gt_wrapper_list *wrappers, const gt_compilation *c,
                           const gt_found_classes *classes, const gt_strings *tokens) {
    writer w = {c->arena, c, classes, tokens, wrappers, .end = wrappers->count + MAX_WRAPPERS};
    GT_LIST(const gt_found_class *) unspelt = {0};
    index_uses(&w);
    GT_EACH_ITEM (gt_found_class *const, each, classes->all)
        gt_table_put(&w.by_spelling, w.arena, (*each)->spelling, *each);
    for (int rank = 0; rank < RANK_COUNT; rank++) {
        GT_EACH_ITEM (gt_found_class *const, each, classes->all) {
            w.found = *each;
            if (w.found->instance_of || wrappers->count >= w.end || rank_of(c, w.found) != rank)
                continue;
            if (!w.found->template_parameters.count) {
                add_class(&w, w.found->spelling);
                continue;
            }
            const positions *uses = gt_table_get(&w.uses, w.found->name);
            bool is_unspelt = uses ? !is_specialised(&w, uses) && !add_spelt_instances(&w, uses)
                                   : rank == OWN_FUNCTOR;
            if (is_unspelt && rank < OWN_DATA && takes_one_type(w.found))
                (void)GT_LIST_ADD(w.arena, unspelt, w.found);
        }
    }
    /* Generic code says only Scale<T>, and T is likely to be a type that the source works with. */
    w.is_guess = true;
    GT_EACH_ITEM (const gt_found_class *const, each, unspelt) {
        w.found = *each;
        GT_EACH_ITEM (const char *const, number, w.numbers)
            add_instance(&w, *number);
    }
}

/* With no `log`, the trouble is an indirect call, which is what a call to a host function becomes.
 * Otherwise it is an undefined symbol that the log names. */
static bool reaches_trouble(gt_ptx_symbol *kernel, const char *log, gt_arena *arena) {
    GT_LIST(gt_ptx_symbol *) reached = {0};
    (void)GT_LIST_ADD(arena, reached, kernel);
    for (size_t i = 0; i < reached.count; i++) {
        const gt_ptx_symbol *symbol = reached.items[i];
        if (log ? !symbol->is_defined && strstr(log, symbol->name) : symbol->uses_function_pointers)
            return true;
        GT_EACH_ITEM (gt_ptx_symbol *const, used, symbol->references)
            if ((*used)->mark != kernel->name && GT_LIST_ADD(arena, reached, *used))
                (*used)->mark = kernel->name;
    }
    return false;
}

static bool drop_by_ptx(gt_wrapper_list *wrappers, gt_build_dir *dir, const char *log) {
    const char *name = gt_build_dir_unit(dir, 0, log ? "ptx" : "debug.ptx");
    gt_text ptx = {0};
    gt_ptx_symbol_table table = {0};
    if (gt_file_read(gt_build_dir_path(dir, name), &ptx))
        gt_ptx_symbol_table_add(&table, dir->arena, gt_text_string(&ptx), &(gt_error){0});
    gt_text_free(&ptx);
    bool has_changed = false;
    GT_EACH_ITEM (gt_ptx_symbol *const, symbol, table.symbols) {
        size_t id = gt_callables_early_id((*symbol)->name);
        GT_EACH_ITEM (gt_wrapper_entry, entry, *wrappers)
            if (entry->id == id && !entry->is_dropped && reaches_trouble(*symbol, log, dir->arena))
                has_changed = entry->is_dropped = true;
    }
    return has_changed;
}

static bool warns_of_host_calls(const gt_text *artifact) {
    gt_text warning = {0};
    gt_diagnostics_warn_of_host_calls(&warning, artifact);
    bool warns = warning.size;
    gt_text_free(&warning);
    return warns;
}

/* A compiler does not always name the wrapper that it failed in. If the PTX does not show it
 * either, all of the device's are dropped; unless the failure was in a tool that does not see their
 * code. */
bool gt_early_wrappers_drop(gt_wrapper_list *wrappers, gt_build_dir *dir, gt_status status) {
    const gt_build_result *result = dir->result;
    const char *log = gt_text_string(&result->log);
    bool has_any = false, is_named = false;
    GT_EACH_ITEM (const gt_wrapper_entry, entry, *wrappers) {
        has_any |= entry->is_on_device && !entry->is_dropped;
        is_named |= gt_diagnostics_names_thunk(log, entry->id);
    }
    if (has_any && status == GT_OK)
        return warns_of_host_calls(&result->artifact) && drop_by_ptx(wrappers, dir, NULL);
    if (!has_any || status != GT_ERROR_COMPILE || is_named || result->is_link_failure ||
        dir->has_source_error)
        return false;
    if (!drop_by_ptx(wrappers, dir, log))
        GT_EACH_ITEM (gt_wrapper_entry, entry, *wrappers)
            entry->is_dropped |= entry->is_on_device;
    return true;
}

void gt_early_wrappers_drop_overloads(gt_wrapper_list *wrappers) {
    GT_EACH_ITEM (const gt_wrapper_entry, dropped, *wrappers)
        if (dropped->is_early && dropped->is_dropped)
            GT_EACH_ITEM (gt_wrapper_entry, entry, *wrappers)
                entry->is_dropped |=
                    entry->is_early && strcmp(entry->function.name, dropped->function.name) == 0;
}

void gt_early_wrappers_remember_dropped(const gt_wrapper_list *wrappers, const gt_compilation *c) {
    gt_text note = {0};
    gt_text_add(&note, "dropped");
    GT_EACH_ITEM (const gt_wrapper_entry, entry, *wrappers)
        if (entry->is_early && entry->is_dropped && !note.failed)
            gt_cache_store(&c->request->cache, key_of(c, entry), &note);
    gt_text_free(&note);
}
