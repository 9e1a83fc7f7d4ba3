#include "builder/ptxas.h"

#include "base/table.h"
#include "compile/diagnostics.h"
#include "ptx/syntax.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const gt_snapshot *snapshot;
    const char *ptx;
    gt_arena arena;
    GT_LIST(const char *) lines; /* where each of the PTX's starts */
} locator;

bool gt_ptxas_names_line(const char *log) {
    for (const char *line = log; line; line = strchr(line, '\n'), line += !!line)
        if (gt_diagnostics_read_ptxas_message(line, &(gt_ptxas_message){0}))
            return true;
    return false;
}

/* Adds a message as the C++ compiler would, if `at` spells a position in one of the user's files.
 */
static bool add_if_users(locator *l, const char *at, const char *words, gt_text *message) {
    char *rest;
    unsigned long number = strtoul(at, &rest, 10), line = strtoul(rest, NULL, 10);
    const char *file = line ? gt_ptx_file_name(l->ptx, number, &l->arena) : NULL;
    const char *text = file ? gt_snapshot_line(l->snapshot, file, line) : NULL;
    if (text)
        gt_text_format(message, "%s(%lu): %s\n%.*s\n", file, line, words, (int)strcspn(text, "\n"),
                       text);
    return text;
}

/* loc = ".loc" position [ "," ... "inlined_at" position ]. Code from a library's header is put down
 * to the user's line that it was inlined into, which has come before. */
static bool locate(locator *l, unsigned long number, const char *words, gt_text *message) {
    for (size_t i = number < l->lines.count ? number : l->lines.count; i--;) {
        const char *line = l->lines.items[i];
        if (*line == '{' && i && *l->lines.items[i - 1] == ')')
            break;
        line += strspn(line, " \t");
        if (!gt_text_starts_with(line, ".loc\t") && !gt_text_starts_with(line, ".loc "))
            continue;
        const char *caller = memmem(line, strcspn(line, "\n"), "inlined_at", strlen("inlined_at"));
        if (add_if_users(l, line + strlen(".loc"), words, message) ||
            (caller && add_if_users(l, caller + strlen("inlined_at"), words, message)))
            return true;
    }
    return false;
}

void gt_ptxas_rewrite(gt_text *log, const char *ptx, const gt_snapshot *snapshot) {
    locator l = {snapshot, .ptx = ptx};
    for (const char *line = ptx; line; line = strchr(line, '\n'), line += !!line)
        (void)GT_LIST_ADD(&l.arena, l.lines, line);
    gt_text rewritten = {0};
    gt_table given = {0};
    for (const char *line = gt_text_string(log), *end; *line; line = end + (*end == '\n')) {
        end = strchrnul(line, '\n');
        gt_ptxas_message m;
        if (!gt_diagnostics_read_ptxas_message(line, &m)) {
            gt_text_format(&rewritten, "%.*s\n", (int)(end - line), line);
            continue;
        }
        const char *words =
            gt_arena_format(&l.arena, "%.*s%.*s", m.severity_size, m.severity, m.text_size, m.text);
        gt_text message = {0};
        bool is_located = locate(&l, m.ptx_line, words, &message);
        const char *located = gt_arena_take(&l.arena, &message);
        const char *key = is_located ? located : words;
        if (gt_table_find(&given, key, strlen(key)))
            continue;
        gt_table_put(&given, &l.arena, key, &l);
        if (is_located)
            gt_text_add(&rewritten, located);
        else
            gt_text_format(&rewritten, "%.*s\n", (int)(end - line), line);
    }
    gt_text_free(log);
    *log = rewritten;
    gt_arena_free(&l.arena);
}
