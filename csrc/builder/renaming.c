#include "builder/renaming.h"

#include "compile/source/scanner.h"

#include <string.h>

/* Whether "name(...)" is followed by a function's body. */
static bool defines(const char *text, const char *name) {
    int depth = 0;
    gt_lexeme previous = {text, text};
    for (gt_lexeme token; *(token = gt_scanner_token(previous.end)).start; previous = token) {
        if (*token.start == '(')
            depth += depth || ((size_t)(previous.end - previous.start) == strlen(name) &&
                               gt_text_starts_with(previous.start, name));
        if (*token.start != ')' || !depth || --depth)
            continue;
        gt_lexeme next = gt_scanner_token(gt_scanner_skip_idle(token.end));
        if (gt_lexeme_is(next, " { const noexcept ") || gt_text_starts_with(next.start, "->"))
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
