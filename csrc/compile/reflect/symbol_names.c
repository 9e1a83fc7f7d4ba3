#include "compile/reflect/symbol_names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* component = length characters. Returns its characters and steps `*next` past them, or is NULL. */
static const char *read_component(const char **next, size_t *size) {
    if (!isdigit((unsigned char)**next))
        return NULL;
    char *start;
    *size = strtoul(*next, &start, 10);
    if (strnlen(start, *size) < *size)
        return NULL;
    *next = start + *size;
    return start;
}

/* Unnamed namespaces, the user's or the compiler's, carry a hash of the compilation. */
static bool is_unnamed(const char *component) {
    return gt_text_starts_with(component, "_INTERNAL_") ||
           gt_text_starts_with(component, "_GLOBAL__N_");
}

/* In code to be linked, a file's private symbol is "__nv_static_" length "_" characters
 * "_" symbol. */
static const char *skip_file_prefix(const char *symbol) {
    static const char prefix[] = "__nv_static_";
    if (!gt_text_starts_with(symbol, prefix))
        return symbol;
    const char *next = symbol + sizeof prefix - 1;
    size_t size;
    return read_component(&next, &size) && strlen(next) > 2 ? next + 2 : symbol;
}

/* symbol = "_Z" ["L"] component ... | "_ZN" { ["L"] component } ... | an unmangled name */
const char *gt_symbol_name(const char *symbol, gt_arena *arena) {
    const char *next = skip_file_prefix(symbol), *component;
    if (!gt_text_starts_with(next, "_Z"))
        return gt_arena_string(arena, next);
    bool nested = next[2] == 'N';
    next += 2 + nested;
    gt_text name = {0};
    size_t size;
    do {
        next += *next == 'L';
        component = read_component(&next, &size);
        if (component && !is_unnamed(component))
            gt_text_format(&name, "%s%.*s", name.size ? "::" : "", (int)size, component);
    } while (component && nested);
    return gt_arena_take(arena, &name);
}

/* symbol = "_ZZ" function "E" component [ "_" number ] */
const char *gt_symbol_label(const char *symbol, gt_arena *arena) {
    if (!gt_text_starts_with(skip_file_prefix(symbol), "_ZZ"))
        return gt_symbol_name(symbol, arena);
    for (const char *mark = symbol; (mark = strchr(mark, 'E'));) {
        const char *next = ++mark;
        size_t size;
        const char *component = read_component(&next, &size);
        if (component && !next[*next == '_' ? strspn(next, "_0123456789") : 0])
            return gt_arena_copy(arena, component, size);
    }
    return "";
}

const char *gt_symbol_identity(const char *symbol, gt_arena *arena) {
    gt_text identity = {0};
    for (const char *next = skip_file_prefix(symbol); *next;) {
        const char *start = next;
        size_t size;
        const char *component = read_component(&next, &size);
        next += !component;
        if (!component || !is_unnamed(component))
            gt_text_append(&identity, start, (size_t)(next - start));
    }
    return gt_arena_take(arena, &identity);
}
