#include "builder/host/wrapper_list.h"

#include "builder/host/early_wrappers.h"
#include "builder/host/member_thunks.h"
#include "compile/reflect/callables.h"

#include <stdio.h>
#include <string.h>

#define MEMBER_NAMESPACE "gputest_thunk%zu"

static const char *bare_name(const gt_found_function *function) {
    const char *colon = strrchr(function->name, ':');
    return colon ? colon + 1 : function->name;
}

static bool is_discardable(const gt_found_function *function) {
    return function->is_inline || function->is_private;
}

/* Overloads in one unit share an entry. A header's function is in every unit that includes it, and
 * one copy is enough unless each may have its own state. */
static bool has(const gt_wrapper_list *wrappers, const gt_found_function *function, size_t unit,
                bool copies_differ) {
    GT_EACH_ITEM (const gt_wrapper_entry, entry, *wrappers)
        if (strcmp(entry->function.name, function->name) == 0 &&
            (entry->unit == unit || (entry->function.file == function->file && !copies_differ)))
            return true;
    return false;
}

/* A header's function is left out if the compiler would discard it, unless it has state to share
 * with the others. It is wrapped by itself if it is ever asked for. */
static void add_if_wanted(gt_wrapper_list *wrappers, const gt_compilation *c,
                          gt_wrapper_entry entry, gt_stateful_functions *state) {
    const gt_probe *probe = &c->request->probe;
    const gt_found_function *function = &entry.function;
    size_t own_file = gt_compilation_source(c, entry.unit)->file;
    entry.is_c = c->units.items[entry.unit].language == GT_LANGUAGE_C;
    entry.is_in_header = function->file != &c->snapshot->files.items[own_file];
    bool has_state = gt_stateful_functions_is_used_by(state, bare_name(function));
    bool is_wanted = *probe->expression
                         ? strcmp(function->name, probe->name) == 0
                         : !entry.is_in_header || !is_discardable(function) || has_state;
    if (is_wanted && !has(wrappers, function, entry.unit, function->is_private && has_state))
        (void)GT_LIST_ADD(c->arena, *wrappers, entry);
}

/* An overload has to share the variables of the objects that it takes. */
static void add_overloads(gt_wrapper_list *wrappers, const gt_wrapper_list *all,
                          const gt_found_classes *classes) {
    gt_table seen = {0}, overloaded = {0};
    gt_arena *arena = classes->arena;
    GT_EACH_ITEM (gt_wrapper_entry, entry, *all) {
        const char *key = gt_arena_format(arena, "%zu %s", entry->unit, entry->function.name);
        gt_table_put(gt_table_get(&seen, key) ? &overloaded : &seen, arena, key, entry);
    }
    for (size_t i = 0, count = wrappers->count; i < count; i++) {
        gt_wrapper_entry listed = wrappers->items[i];
        const char *name = listed.function.name;
        if (!gt_table_get(&overloaded, gt_arena_format(arena, "%zu %s", listed.unit, name)))
            continue;
        GT_EACH_ITEM (const gt_wrapper_entry, entry, *all) {
            listed.function = entry->function;
            if (entry->unit == listed.unit && strcmp(entry->function.name, name) == 0 &&
                gt_member_thunks_for_overload(&listed, classes))
                (void)GT_LIST_ADD(arena, *wrappers, listed);
        }
    }
}

/* Ids come from names, so that an edit to one source leaves the others' cached objects valid. */
static void assign_ids(gt_wrapper_list *wrappers, gt_build_dir *dir) {
    enum { ID_COUNT = 1 << 20 };
    gt_table taken = {0};
    GT_EACH_ITEM (gt_wrapper_entry, entry, *wrappers) {
        const char *name = gt_build_dir_unit(dir, entry->unit, entry->function.name), *text;
        entry->id = gt_hash_bytes(name, strlen(name)).low % ID_COUNT;
        do
            text = gt_arena_format(dir->arena, "%zu", ++entry->id);
        while (*text && gt_table_get(&taken, text));
        gt_table_put(&taken, dir->arena, text, entry);
    }
}

gt_status gt_wrapper_list_read(gt_wrapper_list *wrappers, gt_build_dir *dir, size_t first,
                               size_t end, gt_source_survey *survey) {
    const gt_snapshot *snapshot = dir->compilation->snapshot;
    gt_stateful_functions state = {.arena = dir->arena};
    /* A project's builds share their variables, and each needless thunk may bring in more files. */
    state.has_libraries = !snapshot->commands.count &&
                          (snapshot->options.libraries.count || snapshot->options.linker.count);
    gt_wrapper_list all = {0};
    gt_found_classes classes = {.arena = dir->arena}, in_c = classes;
    for (size_t unit = first; unit < end; unit++) {
        bool is_c = dir->compilation->units.items[unit].language == GT_LANGUAGE_C;
        classes.unit = unit;
        GT_TRY(gt_build_dir_read(dir, gt_build_dir_unit(dir, unit, "listed")));
        gt_found_functions found = gt_find_functions(snapshot, gt_text_string(&dir->contents),
                                                     &state, survey, is_c ? &in_c : &classes);
        GT_EACH_ITEM (const gt_found_function, function, found)
            (void)GT_LIST_ADD(dir->arena, all, (gt_wrapper_entry){*function, .unit = unit});
    }
    GT_EACH_ITEM (const gt_wrapper_entry, entry, all)
        add_if_wanted(wrappers, dir->compilation, *entry, &state);
    add_overloads(wrappers, &all, &classes);
    if (!*dir->compilation->request->probe.expression)
        gt_member_thunks_add(wrappers, dir->compilation, &classes, &state);
    if (gt_early_wrappers_are_wanted(dir->compilation))
        gt_early_wrappers_add(wrappers, dir->compilation, &classes, &survey->tokens);
    assign_ids(wrappers, dir);
    return GT_OK;
}

static const char *thunk_in_c(const gt_found_function *function, size_t id, gt_arena *arena) {
    const char *types = "", *arguments = "";
    for (size_t i = 0; i < function->parameters.count; i++) {
        const char *declared = function->parameters.items[i];
        arguments = gt_arena_format(arena, "%s%s", arguments, i ? ", " : "");
        if (strpbrk(declared, "*[(")) {
            arguments = gt_arena_format(arena, "%sGPUTEST_POINTER(%zu)", arguments, i);
            continue;
        }
        declared += gt_text_starts_with(declared, " register ") ? strlen(" register") : 0;
        types = gt_arena_format(arena, "%s  typedef%.*s gputest_type_%zu;\n", types,
                                (int)(strrchr(declared, ' ') - declared), declared, i);
        arguments =
            gt_arena_format(arena, "%sGPUTEST_VALUE(%zu, gputest_type_%zu)", arguments, i, i);
    }
    /* The declaration gives an inline function a definition that can be called. */
    return gt_arena_format(arena,
                           "extern __typeof__(%s) %s;\nGPUTEST_PUBLIC void " GT_THUNK_NAME
                           "(gputest_slot* gputest_slots) {\n%s  GPUTEST_CALL(%s(%s))\n}\n",
                           function->name, function->name, id, types, function->name, arguments);
}

static const char *device_wrapper(const gt_wrapper_entry *entry, gt_arena *arena) {
    size_t id = entry->id;
    return gt_arena_format(arena,
                           "#ifdef __CUDA_ARCH__\nnamespace " MEMBER_NAMESPACE " {\n%s}\n"
                           "template <> struct gputest_device::early<%zu> : " MEMBER_NAMESPACE
                           "::gputest_target {};\n#endif\n"
                           "template void gputest_device::instantiate<%zu, %zu>(void**);\n",
                           id, entry->code, id, id, id, entry->arity);
}

static const char *thunk(const gt_wrapper_entry *entry, gt_arena *arena) {
    const gt_found_function *function = &entry->function;
    size_t id = entry->id;
    bool is_main = strcmp(function->name, "main") == 0;
    if (entry->is_on_device)
        return device_wrapper(entry, arena);
    if (entry->code)
        return gt_arena_format(arena,
                               "namespace " MEMBER_NAMESPACE
                               " {\n%s}\nGPUTEST_THUNK(%zu, " MEMBER_NAMESPACE
                               "::gputest_target)\n",
                               id, entry->code, id, id);
    if (!entry->is_c)
        return gt_arena_format(arena, "GPUTEST_THUNK_IF_UNIQUE(%zu, ::%s)\n", id,
                               is_main ? "gputest_main" : function->name);
    if (!is_main)
        return thunk_in_c(function, id, arena);
    gt_found_function starter = {
        GT_MAIN_IN_C, .parameters = {(const char *[]){" char * words", " int count"}, 2}};
    return gt_arena_format(arena,
                           "int " GT_MAIN_IN_C "(char* gputest_words, int gputest_count) {\n"
                           "  return gputest_main(gputest_words, gputest_count);\n}\n%s",
                           thunk_in_c(&starter, id, arena));
}

/* The thunks go in a system header, so that the user's warning options do not apply to them. */
gt_status gt_wrapper_list_write(const gt_wrapper_list *wrappers, gt_build_dir *dir) {
    for (size_t unit = 0; unit < dir->compilation->units.count; unit++) {
        gt_text thunks = {0};
        gt_text_add(&thunks, "#pragma GCC system_header\n");
        GT_EACH_ITEM (const gt_wrapper_entry, entry, *wrappers)
            if (entry->unit == unit && !entry->is_dropped)
                gt_text_format(&thunks, "#line 1 \"" GT_THUNK_LABEL "\"\n%s", entry->id,
                               thunk(entry, dir->arena));
        const char *header = gt_build_dir_unit(dir, unit, "h");
        GT_TRY(gt_build_dir_write_string(dir, header, gt_arena_take(dir->arena, &thunks)));
        const char *text = gt_arena_format(dir->arena, "%s#include \"%s\"\n",
                                           dir->compilation->units.items[unit].text, header);
        GT_TRY(gt_build_dir_write_string(dir, gt_build_dir_unit(dir, unit, "cu"), text));
    }
    GT_EACH_ITEM (const gt_wrapper_entry, entry, *wrappers)
        gt_artifact_add_callable(
            &dir->result->artifact,
            (gt_callable_header){(uint32_t)entry->unit, entry->is_c, true, (uint32_t)entry->id},
            entry->is_dropped ? ""
                              : gt_arena_format(dir->arena, "%s%s", entry->function.name,
                                                entry->code ? entry->description : ""));
    return GT_OK;
}

static bool is_named_in_log(const gt_wrapper_entry *entry, const char *log) {
    const char *name = bare_name(&entry->function);
    return *name && gt_diagnostics_names_function(log, name);
}

/* The linker names the function that lacks a symbol, which for a member may be its caller. */
static bool is_members_thunk_in_log(const gt_wrapper_entry *entry, const char *log) {
    char name[64];
    snprintf(name, sizeof name, MEMBER_NAMESPACE "::", entry->id);
    return entry->code && strstr(log, name);
}

/* The rules for dropping functions, in the order that they are tried. */
enum { NOT_WRAPPED, NAMED_IN_LOG, MEMBER_IN_HEADER, IN_HEADER, MEMBER, ANY, RULE_COUNT };

static bool is_dropped_by(int rule, const gt_wrapper_entry *entry, const gt_build_result *failure) {
    const char *log = gt_text_string(&failure->log);
    if (rule == NOT_WRAPPED)
        return failure->is_link_failure ? is_members_thunk_in_log(entry, log)
                                        : gt_diagnostics_names_thunk(log, entry->id);
    if (entry->is_on_device)
        return false;
    if (rule == MEMBER || rule == MEMBER_IN_HEADER)
        return failure->is_link_failure && entry->code && (rule == MEMBER || entry->is_in_header);
    if (!is_discardable(&entry->function))
        return false;
    if (rule == NAMED_IN_LOG)
        return is_named_in_log(entry, log);
    return rule == ANY || entry->is_in_header;
}

/* A thunk forces code for an inline or static function that nothing else calls. That code may need
 * a missing library, or fail to compile. As few functions as possible are dropped, since each is
 * later built alone and then shares no variables with the rest. An error from CUDA's front end, or
 * in a function that the compiler cannot discard, would occur in the user's own build too. */
bool gt_wrapper_list_drop_failed(gt_wrapper_list *wrappers, const gt_build_result *failure) {
    const char *log = gt_text_string(&failure->log);
    bool is_users = gt_diagnostics_has(log, GT_LOG_FRONT_END_ERROR);
    GT_EACH_ITEM (const gt_wrapper_entry, entry, *wrappers)
        is_users |= !is_discardable(&entry->function) && is_named_in_log(entry, log);
    bool has_changed = false;
    for (int rule = 0; !has_changed && rule < (is_users ? NAMED_IN_LOG : RULE_COUNT); rule++) {
        GT_EACH_ITEM (gt_wrapper_entry, entry, *wrappers)
            if (!entry->is_dropped && is_dropped_by(rule, entry, failure))
                has_changed = entry->is_dropped = true;
    }
    /* A compiler does not always trace an error in a template back to the thunk that needed it. */
    bool drops_members =
        !has_changed && (strstr(log, "instantiation") || strstr(log, "gputest_wrap"));
    GT_EACH_ITEM (gt_wrapper_entry, entry, *wrappers)
        if (drops_members && entry->code && !entry->is_on_device && !entry->is_dropped)
            has_changed = entry->is_dropped = true;
    return has_changed;
}
