#include "builder/renaming.h"

#include "compile/source/directives.h"

#include <string.h>

/* Whether "name(...)" is followed by a function's body. */
static bool defines(const char *text, const char *name) {
    int depth = 0;
    gt_cpp_token token = gt_cpp_start(text);
    for (gt_cpp_token previous = token; gt_cpp_advance(&token); previous = token) {
        if (*token.start == '(')
            depth += depth || (gt_cpp_size(previous) == strlen(name) &&
                               gt_text_starts_with(previous.start, name));
        if (*token.start != ')' || !depth || --depth)
            continue;
        gt_cpp_token next = gt_cpp_token_at(gt_directives_skip_blank(token.end));
        if (gt_cpp_is(next, " { const noexcept -> "))
            return true;
    }
    return false;
}

gt_name_use gt_renaming_find(const gt_snapshot *snapshot, const char *name) {
    gt_name_use use = GT_NAME_ABSENT;
    for (size_t i = 0; use != GT_NAME_DEFINED && i < snapshot->files.count; i++)
        if (strstr(snapshot->files.items[i].original, name))
            use = defines(snapshot->files.items[i].original, name) ? GT_NAME_DEFINED : GT_NAME_USED;
    return use;
}

void gt_renaming_add(gt_text *macros, const char *name) {
    gt_text_format(macros, "#define %s(...) gputest_%s(__VA_ARGS__)\n", name, name);
}
