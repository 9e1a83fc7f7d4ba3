/* The lexer of C and C++ text. All code that reads the user's source goes through it, and Python
 * has it as `_core.tokenize`. It does not run the preprocessor, and it accepts any text.
 *
 * The text ends in a NUL, and tokens point into it. Comments and line splices (a backslash before a
 * newline) separate tokens, as spaces do. */
#pragma once

#include "base/arena.h"

typedef enum {
    GT_CPP_END,         /* empty, at the end of the text */
    GT_CPP_NEWLINE,     /* the end of a line, outside any comment or splice */
    GT_CPP_IDENTIFIER,  /* or a keyword */
    GT_CPP_NUMBER,      /* 1'000, 1.5e-3f */
    GT_CPP_LITERAL,     /* "text", L'c', R"(raw)". An unclosed one ends with its line. */
    GT_CPP_PUNCTUATOR,  /* one of :: -> ++ --, or else any single character */
    GT_CPP_DIRECTIVE,   /* a # that is first on its line; only from gt_cpp_advance */
    GT_CPP_HEADER_NAME, /* "name" or <name>; only from gt_cpp_header_name_at */
} gt_cpp_kind;

typedef struct {
    gt_cpp_kind kind;
    const char *start, *end;
} gt_cpp_token;

/* for (gt_cpp_token token = gt_cpp_start(text); gt_cpp_advance(&token);) visits every token. The
 * loop may move `token.end` forward, to skip the rest of a directive for example. */
gt_cpp_token gt_cpp_start(const char *text);
bool gt_cpp_advance(gt_cpp_token *token);

/* The first token at or after `at`. */
gt_cpp_token gt_cpp_token_at(const char *at);

/* The same, for a place where a header's name may stand, such as after #include. */
gt_cpp_token gt_cpp_header_name_at(const char *at);

/* The next GT_CPP_NEWLINE or GT_CPP_END, which is where a directive ends. */
const char *gt_cpp_line_end(const char *at);

static inline bool gt_cpp_ends_line(gt_cpp_token token) {
    return token.kind == GT_CPP_NEWLINE || token.kind == GT_CPP_END;
}

static inline size_t gt_cpp_size(gt_cpp_token token) {
    return (size_t)(token.end - token.start);
}

const char *gt_cpp_copy(gt_cpp_token token, gt_arena *arena);

/* The path in a header name or a string literal, without its delimiters and escapes. */
const char *gt_cpp_file_name(gt_cpp_token token, gt_arena *arena);

/* Whether the token is one of `words`, which has a space before and after each: " if ifdef ". */
bool gt_cpp_is(gt_cpp_token token, const char *words);

/* The same for a copy of a token, and for any of a list of copies. */
bool gt_cpp_word_is(const char *token, const char *words);
bool gt_cpp_words_have(const gt_strings *tokens, const char *words);
