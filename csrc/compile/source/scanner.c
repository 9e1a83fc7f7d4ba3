#include "compile/source/scanner.h"

#include <string.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_';
}

/* An identifier, or a number with its digit separators. */
static const char *skip_word(const char *next) {
    bool is_number = is_digit(*next);
    while (is_word_character(*next) || (is_number && *next == '\''))
        next++;
    return next;
}

static bool spells(const char *start, const char *end, const char *word) {
    return (size_t)(end - start) == strlen(word) && memcmp(start, word, strlen(word)) == 0;
}

/* Spaces, comments and joined lines, up to the end of the line. */
static const char *skip_blanks(const char *next) {
    for (;;) {
        if (*next == ' ' || *next == '\t' || *next == '\f' || *next == '\v') {
            next++;
        } else if (next[0] == '\\' && next[1] == '\n') {
            next += 2;
        } else if (next[0] == '/' && next[1] == '*') {
            const char *end = strstr(next + 2, "*/");
            next = end ? end + 2 : strchr(next, '\0');
        } else if (next[0] == '/' && next[1] == '/') {
            do
                next = strchrnul(next + 1, '\n');
            while (*next && next[-1] == '\\');
        } else {
            return next;
        }
    }
}

/* A string or a character. One that is not closed ends with its line. */
static const char *skip_literal(const char *next) {
    char quote = *next++;
    for (; *next && *next != quote && *next != '\n'; next++)
        next += next[0] == '\\' && next[1];
    return next + (*next == quote);
}

/* raw = '"' delimiter "(" characters ")" delimiter '"' */
static const char *skip_raw_string(const char *quote) {
    size_t size = strcspn(quote + 1, "( \n");
    if (quote[1 + size] != '(')
        return quote;
    for (const char *end = quote; (end = strchr(end + 1, ')'));)
        if (strncmp(end + 1, quote + 1, size) == 0 && end[1 + size] == '"')
            return end + size + 2;
    return quote;
}

static bool read_file_name(const char *next, gt_directive *found) {
    found->operand = found->end = next = skip_blanks(next);
    if (*next != '"' && *next != '<')
        return false;
    next += 1 + strcspn(next + 1, *next == '"' ? "\"\n" : ">\n");
    if (*next == '\n' || *next == '\0')
        return false;
    found->end = next + 1;
    return true;
}

static void read_word(const char *next, gt_directive *found) {
    found->operand = skip_blanks(next);
    found->end = skip_word(found->operand);
}

static bool read_directive(const char *hash, gt_directive *found) {
    read_word(hash + 1, found);
    const char *name = found->operand, *rest = found->end;
    if (spells(name, rest, "include")) {
        bool named = read_file_name(rest, found);
        found->kind = named ? GT_DIRECTIVE_INCLUDE : GT_DIRECTIVE_COMPUTED_INCLUDE;
        if (!named)
            read_word(rest, found);
        return true;
    }
    if (spells(name, rest, "include_next")) {
        found->operand = rest;
        found->kind = GT_DIRECTIVE_COMPUTED_INCLUDE;
        return true;
    }
    read_word(rest, found);
    if (spells(name, rest, "pragma") && spells(found->operand, found->end, "unroll")) {
        found->kind = GT_DIRECTIVE_UNROLL;
        read_word(found->end, found);
        return true;
    }
    found->kind = spells(name, rest, "line") ? GT_DIRECTIVE_LINE : GT_DIRECTIVE_MACRO;
    return gt_lexeme_is((gt_lexeme){name, rest}, " define undef line ");
}

static bool read_has_include(const char *word, const char *rest, gt_directive *found) {
    if (!spells(word, rest, "__has_include"))
        return false;
    rest = skip_blanks(rest);
    found->kind = GT_DIRECTIVE_HAS_INCLUDE;
    if (*rest == '(' && !read_file_name(rest + 1, found))
        found->kind = GT_DIRECTIVE_COMPUTED_INCLUDE;
    return *rest == '(';
}

gt_lexeme gt_scanner_token(const char *next) {
    const char *start = skip_blanks(next), *end = start + !!*start;
    if (*start == '"' || *start == '\'')
        end = skip_literal(start);
    else if (is_word_character(*start) && *(end = skip_word(start)) == '"' && end[-1] == 'R')
        end = skip_raw_string(end);
    return (gt_lexeme){start, end};
}

const char *gt_lexeme_file_name(gt_lexeme literal, gt_arena *arena) {
    gt_text name = {0};
    for (const char *c = literal.start + 1; c < literal.end - 1; c++) {
        c += c[0] == '\\' && (c[1] == '\\' || c[1] == '"');
        gt_text_append(&name, c, 1);
    }
    return gt_arena_take(arena, &name);
}

bool gt_lexeme_is(gt_lexeme token, const char *words) {
    size_t size = (size_t)(token.end - token.start);
    for (; size && (words = strchr(words, ' ')); words++)
        if (strncmp(words + 1, token.start, size) == 0 && words[1 + size] == ' ')
            return true;
    return false;
}

bool gt_word_is(const char *token, const char *words) {
    return gt_lexeme_is((gt_lexeme){token, strchr(token, '\0')}, words);
}

bool gt_words_have(const gt_strings *tokens, const char *words) {
    for (size_t i = 0; i < tokens->count; i++)
        if (gt_word_is(tokens->items[i], words))
            return true;
    return false;
}

const char *gt_scanner_line_end(const char *next) {
    gt_lexeme token = gt_scanner_token(next);
    while (*token.start && *token.start != '\n')
        token = gt_scanner_token(token.end);
    return token.start;
}

/* Reads the word after "#name", if that is what comes next. */
static bool read_named(const char *next, const char *name, gt_directive *found) {
    if (*next != '#')
        return false;
    read_word(next + 1, found);
    if (!spells(found->operand, found->end, name))
        return false;
    read_word(found->end, found);
    return true;
}

const char *gt_scanner_skip_idle(const char *next) {
    for (gt_directive pragma;;) {
        if (*(next = skip_blanks(next)) == '\n')
            next++;
        else if (read_named(next, "pragma", &pragma) && spells(pragma.operand, pragma.end, "once"))
            next = pragma.end;
        else
            return next;
    }
}

bool gt_scanner_is_guard(const char *next, const gt_directive *directive) {
    gt_directive test, define;
    return read_named(next, "ifndef", &test) &&
           gt_scanner_skip_idle(test.end) == directive->start &&
           read_named(directive->start, "define", &define) && *skip_blanks(define.end) == '\n' &&
           define.end - define.operand == test.end - test.operand &&
           memcmp(define.operand, test.operand, (size_t)(test.end - test.operand)) == 0;
}

bool gt_scanner_next(gt_scanner *scanner, gt_directive *found) {
    for (const char *next = scanner->next; *(next = skip_blanks(next));) {
        const char *start = found->start = next;
        bool first_on_line = !scanner->inside_line;
        scanner->inside_line = *next != '\n';
        next = gt_scanner_token(start).end;
        bool is_directive = *start == '#' ? first_on_line && read_directive(start, found)
                                          : read_has_include(start, next, found);
        if (is_directive) {
            scanner->next = found->end;
            return true;
        }
    }
    return false;
}
