#include "ptx/lexer.h"

#include <stdlib.h>
#include <string.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool continues_name(char c) {
    static const bool table[256] = {['a' ... 'z'] = true,
                                    ['A' ... 'Z'] = true,
                                    ['0' ... '9'] = true,
                                    ['_'] = true,
                                    ['$'] = true};
    return table[(unsigned char)c];
}

static const char *skip_blanks(const char *next, unsigned *line) {
    for (;;) {
        if (*next == ' ' || *next == '\t' || *next == '\r' || *next == '\n') {
            *line += *next++ == '\n';
        } else if (next[0] == '/' && next[1] == '/') {
            next = strchrnul(next, '\n');
        } else if (next[0] == '/' && next[1] == '*') {
            for (next += 2; *next && !(next[0] == '*' && next[1] == '/'); next++)
                *line += *next == '\n';
            next += *next ? 2 : 0;
        } else {
            return next;
        }
    }
}

static const char *skip_string(const char *next) {
    for (next++; *next && *next != '"' && *next != '\n'; next++)
        next += next[0] == '\\' && next[1];
    return next + (*next == '"');
}

/* A decimal exponent may have a sign, where the "e" of 0x1e or 0f3E is a digit. */
static const char *skip_number(const char *start) {
    const char *end = start;
    while (is_digit(*end) || *end == '.')
        end++;
    if ((*end | 0x20) == 'e' && (end[1] == '-' || end[1] == '+'))
        end += 2;
    while (continues_name(*end) || *end == '.')
        end++;
    return end;
}

void gt_lexer_advance(gt_lexer *lexer) {
    const char *start = skip_blanks(lexer->rest, &lexer->line), *end = start + 1;
    gt_token_kind kind = GT_TOKEN_SYMBOL;
    if (*start == '\0') {
        kind = GT_TOKEN_END;
        end = start;
    } else if (*start == '"') {
        kind = GT_TOKEN_STRING;
        end = skip_string(start);
    } else if (is_digit(*start)) {
        kind = GT_TOKEN_NUMBER;
        end = skip_number(start);
    } else if (continues_name(*start) ||
               ((*start == '%' || *start == '.') && continues_name(*end))) {
        kind = *start == '.' ? GT_TOKEN_DIRECTIVE : GT_TOKEN_NAME;
        while (continues_name(*end) || (*start == '.' && end[0] == ':' && end[1] == ':'))
            end += 1 + (*end == ':');
    }
    lexer->token = (gt_token){kind, start, (size_t)(end - start)};
    lexer->rest = end;
}

gt_lexer gt_lexer_start(const char *text) {
    gt_lexer lexer = {.rest = text, .line = 1};
    gt_lexer_advance(&lexer);
    return lexer;
}

bool gt_lexer_integer(gt_lexer *lexer, uint64_t *value) {
    bool negative = gt_lexer_at(lexer, "-") && is_digit(*lexer->rest);
    if (negative)
        gt_lexer_advance(lexer);
    if (lexer->token.kind != GT_TOKEN_NUMBER)
        return false;
    *value = strtoull(lexer->token.start, NULL, 0);
    if (negative)
        *value = -*value;
    gt_lexer_advance(lexer);
    return true;
}
