/* Splits PTX text into tokens, which point into that text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    GT_TOKEN_END,
    GT_TOKEN_NAME,      /* _Z3addPf, %r1, $str, ld */
    GT_TOKEN_DIRECTIVE, /* .entry, and each modifier of an instruction: .u64, .shared::cta */
    GT_TOKEN_NUMBER,    /* 12, 0x1f, 0f3F800000, 9.0 */
    GT_TOKEN_STRING,    /* with its quotes */
    GT_TOKEN_SYMBOL,    /* any other single character */
} gt_token_kind;

typedef struct {
    gt_token_kind kind;
    const char *start;
    size_t size;
} gt_token;

static inline bool gt_token_is(gt_token token, const char *spelling) {
    return strlen(spelling) == token.size && memcmp(token.start, spelling, token.size) == 0;
}

typedef struct {
    gt_token token; /* the current one */
    const char *rest;
    unsigned line;
} gt_lexer;

/* `text` ends in a NUL. */
gt_lexer gt_lexer_start(const char *text);
void gt_lexer_advance(gt_lexer *lexer);

/* Whether the current token is spelt so. gt_lexer_accept then steps past it. */
static inline bool gt_lexer_at(const gt_lexer *lexer, const char *spelling) {
    return gt_token_is(lexer->token, spelling);
}

static inline bool gt_lexer_accept(gt_lexer *lexer, const char *spelling) {
    bool found = gt_lexer_at(lexer, spelling);
    if (found)
        gt_lexer_advance(lexer);
    return found;
}

/* Steps past an integer, with its sign. False, and no step, if there is none here. */
bool gt_lexer_integer(gt_lexer *lexer, uint64_t *value);
