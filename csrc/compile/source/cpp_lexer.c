#include "compile/source/cpp_lexer.h"

#include <string.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* The compilers also take $ and UTF-8 in an identifier. */
static bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' ||
           c == '$' || c & 0x80;
}

/* Skips spaces, comments and line splices, but not the end of the line. */
static const char *skip_space(const char *at) {
    for (;;) {
        if (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\f' || *at == '\v') {
            at++;
        } else if (at[0] == '\\' && at[1] == '\n') {
            at += 2;
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : strchr(at, '\0');
        } else if (at[0] == '/' && at[1] == '/') {
            do
                at = strchrnul(at + 1, '\n');
            while (*at && at[-1] == '\\');
        } else {
            return at;
        }
    }
}

/* number = [ "." ] digit { word-character | "." | "'" word-character | exponent-letter sign } */
static const char *number_end(const char *at) {
    do
        at++;
    while (is_word_character(*at) || *at == '.' || (*at == '\'' && is_word_character(at[1])) ||
           ((*at == '+' || *at == '-') && strchr("eEpP", at[-1])));
    return at;
}

/* literal = quote { character | "\" character } quote */
static const char *literal_end(const char *quote) {
    const char *at = quote + 1;
    for (; *at && *at != *quote && *at != '\n'; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at == *quote);
}

/* raw-string = '"' delimiter "(" { character } ")" delimiter '"'
 * One that is malformed is read as an ordinary string. */
static const char *raw_string_end(const char *quote) {
    size_t size = strcspn(quote + 1, "( \n");
    for (const char *at = quote; quote[1 + size] == '(' && (at = strchr(at + 1, ')'));)
        if (strncmp(at + 1, quote + 1, size) == 0 && at[1 + size] == '"')
            return at + size + 2;
    return literal_end(quote);
}

static gt_cpp_token identifier_or_prefixed_literal(const char *start) {
    gt_cpp_token word = {GT_CPP_IDENTIFIER, start, start};
    while (is_word_character(*word.end))
        word.end++;
    if (*word.end == '"' && gt_cpp_is(word, " R LR uR UR u8R "))
        return (gt_cpp_token){GT_CPP_LITERAL, start, raw_string_end(word.end)};
    if ((*word.end == '"' || *word.end == '\'') && gt_cpp_is(word, " L u U u8 "))
        return (gt_cpp_token){GT_CPP_LITERAL, start, literal_end(word.end)};
    return word;
}

gt_cpp_token gt_cpp_token_at(const char *at) {
    at = skip_space(at);
    if (is_digit(*at) || (*at == '.' && is_digit(at[1])))
        return (gt_cpp_token){GT_CPP_NUMBER, at, number_end(at)};
    if (is_word_character(*at))
        return identifier_or_prefixed_literal(at);
    if (*at == '"' || *at == '\'')
        return (gt_cpp_token){GT_CPP_LITERAL, at, literal_end(at)};
    if (*at == '\n')
        return (gt_cpp_token){GT_CPP_NEWLINE, at, at + 1};
    if (*at == '\0')
        return (gt_cpp_token){GT_CPP_END, at, at};
    bool is_pair =
        (at[1] == *at && (*at == ':' || *at == '+' || *at == '-')) || (*at == '-' && at[1] == '>');
    return (gt_cpp_token){GT_CPP_PUNCTUATOR, at, at + 1 + is_pair};
}

gt_cpp_token gt_cpp_start(const char *text) {
    return (gt_cpp_token){GT_CPP_NEWLINE, text, text};
}

bool gt_cpp_advance(gt_cpp_token *token) {
    bool starts_line = token->kind == GT_CPP_NEWLINE;
    *token = gt_cpp_token_at(token->end);
    if (starts_line && *token->start == '#')
        token->kind = GT_CPP_DIRECTIVE;
    return token->kind != GT_CPP_END;
}

/* A header's name has no escapes and no comments in it. */
gt_cpp_token gt_cpp_header_name_at(const char *at) {
    gt_cpp_token token = gt_cpp_token_at(at);
    if (*token.start != '"' && *token.start != '<')
        return token;
    const char *last = strpbrk(token.start + 1, *token.start == '"' ? "\"\n" : ">\n");
    return last && *last != '\n' ? (gt_cpp_token){GT_CPP_HEADER_NAME, token.start, last + 1}
                                 : token;
}

const char *gt_cpp_line_end(const char *at) {
    gt_cpp_token token = gt_cpp_token_at(at);
    while (!gt_cpp_ends_line(token))
        token = gt_cpp_token_at(token.end);
    return token.start;
}

const char *gt_cpp_copy(gt_cpp_token token, gt_arena *arena) {
    return gt_arena_copy(arena, token.start, gt_cpp_size(token));
}

const char *gt_cpp_file_name(gt_cpp_token token, gt_arena *arena) {
    if (token.kind == GT_CPP_HEADER_NAME)
        return gt_arena_copy(arena, token.start + 1, gt_cpp_size(token) - 2);
    gt_text name = {0};
    for (const char *c = token.start + 1; c < token.end - 1; c++) {
        c += c[0] == '\\' && (c[1] == '\\' || c[1] == '"');
        gt_text_append(&name, c, 1);
    }
    return gt_arena_take(arena, &name);
}

bool gt_cpp_is(gt_cpp_token token, const char *words) {
    size_t size = gt_cpp_size(token);
    for (; size && (words = strchr(words, ' ')); words++)
        if (words[1] == *token.start && strncmp(words + 1, token.start, size) == 0 &&
            words[1 + size] == ' ')
            return true;
    return false;
}

bool gt_cpp_word_is(const char *token, const char *words) {
    return gt_cpp_is((gt_cpp_token){.start = token, .end = strchr(token, '\0')}, words);
}

bool gt_cpp_words_have(const gt_strings *tokens, const char *words) {
    for (size_t i = 0; i < tokens->count; i++)
        if (gt_cpp_word_is(tokens->items[i], words))
            return true;
    return false;
}
