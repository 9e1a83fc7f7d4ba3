#include "ptx/outline.h"

#include "ptx/lexer.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    gt_lexer lexer;
    gt_ptx_outline *outline;
    gt_arena *arena;
    gt_error *error;
    bool in_call;   /* the statement is a call */
    bool is_shared; /* the name that is being declared */
    gt_table own;   /* the names that this text has declared */
} parser;

static gt_status expected(parser *p, const char *what) {
    return GT_FAIL(p->error, GT_ERROR_BACKEND, "cannot read line %u of the PTX: expected %s",
                   p->lexer.line, what);
}

static bool at_end(const parser *p) {
    return p->lexer.token.kind == GT_TOKEN_END;
}

/* The bytes in a type such as .b8, .f32 or .f16x2; 0 for any other directive. */
static uint64_t type_size(gt_token token) {
    if (token.size < 3 || !strchr("bsuf", token.start[1]))
        return 0;
    char *end;
    uint64_t bits = strtoull(token.start + 2, &end, 10);
    return (*end == 'x' ? 2 * bits : bits) / 8;
}

/* declarator = { ".align" N | ".v2" | ".v4" | type | ".attribute(...)" | other directive }
 *              name { "[" [N] "]" } */
static gt_status parse_declarator(parser *p, gt_token *name, gt_ptx_extent *extent) {
    gt_lexer *lexer = &p->lexer;
    uint64_t size = 0, lanes = 1, alignment = 0, length;
    bool aligns_target = false; /* after .ptr, .align speaks of what is pointed at */
    while (lexer->token.kind != GT_TOKEN_NAME) {
        if (at_end(p))
            return expected(p, "a name");
        if (gt_lexer_accept(lexer, ".align")) {
            gt_lexer_integer(lexer, aligns_target ? &length : &alignment);
            continue;
        }
        aligns_target |= gt_lexer_at(lexer, ".ptr");
        lanes = gt_lexer_at(lexer, ".v2") ? 2 : gt_lexer_at(lexer, ".v4") ? 4 : lanes;
        if (lexer->token.kind == GT_TOKEN_DIRECTIVE && size == 0)
            size = type_size(lexer->token);
        gt_lexer_advance(lexer);
    }
    *name = lexer->token;
    *extent = (gt_ptx_extent){size * lanes, alignment ? alignment : size * lanes};
    gt_lexer_advance(lexer);
    while (gt_lexer_accept(lexer, "[")) {
        extent->size *= gt_lexer_integer(lexer, &length) ? length : 0;
        if (!gt_lexer_accept(lexer, "]"))
            return expected(p, "]");
    }
    return GT_OK;
}

static gt_status declare(parser *p, gt_token name, gt_ptx_kind kind, gt_ptx_symbol **result) {
    if ((*result = gt_table_find(&p->own, name.start, name.size)))
        return GT_OK;
    gt_ptx_symbol *symbol = gt_table_find(&p->outline->by_name, name.start, name.size);
    if (!symbol || !symbol->is_shared || !p->is_shared) {
        bool takes_name = !symbol || p->is_shared;
        symbol = gt_arena_allocate(p->arena, sizeof *symbol);
        if (!symbol || !GT_LIST_ADD(p->arena, p->outline->symbols, symbol))
            return GT_FAIL_MEMORY(p->error);
        symbol->name = gt_arena_copy(p->arena, name.start, name.size);
        symbol->kind = kind;
        symbol->is_shared = p->is_shared;
        if (takes_name)
            gt_table_put(&p->outline->by_name, p->arena, symbol->name, symbol);
    }
    gt_table_put(&p->own, p->arena, symbol->name, symbol);
    *result = symbol;
    return GT_OK;
}

static void define(const parser *p, gt_ptx_symbol *symbol) {
    symbol->unit = symbol->defined ? symbol->unit : p->outline->units;
    symbol->defined = true;
}

/* PTX declares a name before it is used, so one pass finds every mention. */
static void note_mention(parser *p, gt_ptx_symbol *user) {
    gt_token token = p->lexer.token;
    user->uses_function_pointers |=
        gt_lexer_at(&p->lexer, ".callprototype") || gt_lexer_at(&p->lexer, ".calltargets");
    if (token.kind != GT_TOKEN_NAME)
        return;
    if (token.start[0] == '%') {
        user->reads_environment |= gt_lexer_at(&p->lexer, "%envreg1");
        return;
    }
    gt_ptx_symbol *used = gt_table_find(&p->own, token.start, token.size);
    user->uses_function_pointers |= used && used->kind == GT_PTX_FUNCTION && !p->in_call;
    if (used && used->mark != user) {
        used->mark = user;
        (void)GT_LIST_ADD(p->arena, user->mentions, used);
    }
}

/* body = "{" { token | body } "}" */
static gt_status parse_body(parser *p, gt_ptx_symbol *function) {
    size_t depth = 0;
    do {
        if (at_end(p))
            return expected(p, "}");
        depth += gt_lexer_at(&p->lexer, "{");
        depth -= gt_lexer_at(&p->lexer, "}");
        p->in_call = gt_lexer_at(&p->lexer, "call") || (p->in_call && !gt_lexer_at(&p->lexer, ";"));
        /* In "%tid.x" or "ld.param" the first word is no symbol, whatever the user
         * called theirs. */
        if (function && *p->lexer.rest != '.')
            note_mention(p, function);
        gt_lexer_advance(&p->lexer);
    } while (depth > 0);
    return GT_OK;
}

/* parameters = [ "(" [ declarator { "," declarator } ] ")" ] */
static gt_status parse_parameters(parser *p, gt_ptx_symbol *function) {
    if (!gt_lexer_accept(&p->lexer, "("))
        return GT_OK;
    while (!gt_lexer_accept(&p->lexer, ")")) {
        gt_token name;
        gt_ptx_extent extent;
        GT_TRY(parse_declarator(p, &name, &extent));
        if (function)
            (void)GT_LIST_ADD(p->arena, function->parameters, extent);
        gt_lexer_accept(&p->lexer, ",");
    }
    return GT_OK;
}

/* function = (".entry" | ".func") [parameters] name parameters { tuning } (body | ";") */
static gt_status parse_function(parser *p, gt_ptx_kind kind) {
    gt_lexer *lexer = &p->lexer;
    GT_TRY(parse_parameters(p, NULL));
    if (lexer->token.kind != GT_TOKEN_NAME)
        return expected(p, "a function's name");
    gt_ptx_symbol *function;
    GT_TRY(declare(p, lexer->token, kind, &function));
    gt_lexer_advance(lexer);
    function->parameters.count = 0;
    GT_TRY(parse_parameters(p, function));
    while (!at_end(p) && !gt_lexer_at(lexer, "{")) {
        if (gt_lexer_accept(lexer, ";"))
            return GT_OK;
        bool pragma = gt_lexer_at(lexer, ".pragma");
        gt_lexer_advance(lexer);
        while (pragma && !at_end(p) && !gt_lexer_accept(lexer, ";"))
            gt_lexer_advance(lexer);
    }
    define(p, function);
    return parse_body(p, function);
}

/* variable = (".global" | ".const") declarator [ "=" { token } ] ";" */
static gt_status parse_variable(parser *p, gt_ptx_kind kind, bool external) {
    gt_token name;
    gt_ptx_extent extent;
    gt_ptx_symbol *variable;
    GT_TRY(parse_declarator(p, &name, &extent));
    GT_TRY(declare(p, name, kind, &variable));
    if (!external) {
        define(p, variable);
        variable->extent = extent;
    }
    for (; !gt_lexer_accept(&p->lexer, ";"); gt_lexer_advance(&p->lexer)) {
        if (at_end(p))
            return expected(p, ";");
        note_mention(p, variable);
    }
    return GT_OK;
}

gt_status gt_ptx_outline_add(gt_ptx_outline *outline, gt_arena *arena, const char *ptx,
                             gt_error *error) {
    parser p = {gt_lexer_start(ptx), outline, arena, .error = error};
    while (!at_end(&p)) {
        bool external = gt_lexer_accept(&p.lexer, ".extern");
        bool is_public = external || gt_lexer_accept(&p.lexer, ".visible") ||
                         gt_lexer_accept(&p.lexer, ".weak") || gt_lexer_accept(&p.lexer, ".common");
        p.is_shared = is_public && outline->is_linked;
        if (gt_lexer_accept(&p.lexer, ".entry"))
            GT_TRY(parse_function(&p, GT_PTX_KERNEL));
        else if (gt_lexer_accept(&p.lexer, ".func"))
            GT_TRY(parse_function(&p, GT_PTX_FUNCTION));
        else if (gt_lexer_accept(&p.lexer, ".global"))
            GT_TRY(parse_variable(&p, GT_PTX_GLOBAL, external));
        else if (gt_lexer_accept(&p.lexer, ".const"))
            GT_TRY(parse_variable(&p, GT_PTX_CONSTANT, external));
        else if (gt_lexer_at(&p.lexer, "{"))
            GT_TRY(parse_body(&p, NULL));
        else
            gt_lexer_advance(&p.lexer);
    }
    outline->units++;
    return arena->failed ? GT_FAIL_MEMORY(error) : GT_OK;
}

gt_ptx_symbol *gt_ptx_outline_find(const gt_ptx_outline *outline, const char *name) {
    return gt_table_find(&outline->by_name, name, strlen(name));
}
