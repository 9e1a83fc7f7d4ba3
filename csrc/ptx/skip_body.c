/* Steps over a function's body without splitting it into tokens. */
#include "ptx/parser.h"

/* The "}" that closes the "{" at `at`, or NULL. It adds the lines that it passes to `line`. Only
 * the lexer knows where a string or a comment in stars ends. */
static const char *find_end(const char *at, unsigned *line) {
    for (size_t depth = 0; (at = strpbrk(at, "{}\n/\""));) {
        if (at[0] == '"' || (at[0] == '/' && at[1] == '*')) {
            gt_lexer lexer = gt_lexer_start(at);
            *line += lexer.line - 1;
            at = *at == '"' ? lexer.rest : lexer.token.start;
            continue;
        }
        *line += *at == '\n';
        if ((depth = depth + (*at == '{') - (*at == '}')) == 0)
            return at;
        at = at[0] == '/' && at[1] == '/' ? strchrnul(at, '\n') : at + 1;
    }
    return NULL;
}

/* Where a state space next starts a declaration, and is not an instruction's modifier; or NULL. */
static const char *find_declaration(const char *at, const char *end, const char *space) {
    for (; (at = memmem(at, (size_t)(end - at), space, strlen(space))); at++)
        if (strchr(" \t\r\n{};", at[-1]))
            return at;
    return NULL;
}

static bool starts_line(const char *at) {
    while (at[-1] == ' ' || at[-1] == '\t')
        at--;
    return at[-1] == '\n';
}

gt_status gt_ptx_skip_body(gt_ptx_parser *p, bool *is_skipped) {
    gt_lexer after = p->lexer;
    const char *start = after.token.start;
    const char *end = *start == '{' ? find_end(start, &after.line) : NULL;
    *is_skipped =
        end && !find_declaration(start, end, ".global") && !find_declaration(start, end, ".const");
    if (!*is_skipped)
        return GT_OK;
    /* These copies are never used, but the variables' names matter to other functions. */
    for (const char *at = start; (at = find_declaration(at, end, ".shared")); at++) {
        p->lexer = gt_lexer_start(at);
        if (starts_line(at) && gt_ptx_parse_declaration(p, false, false, NULL) == GT_ERROR_MEMORY)
            return GT_ERROR_MEMORY;
    }
    after.rest = end + 1;
    gt_lexer_advance(&after);
    p->lexer = after;
    return GT_OK;
}
