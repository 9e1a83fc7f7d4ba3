/* Finds the preprocessor directives that matter to us in C++ text, without running the
 * preprocessor: one inside `#if 0` is found too. Results point into the text. */
#ifndef GT_COMPILE_SOURCE_SCANNER_H
#define GT_COMPILE_SOURCE_SCANNER_H

#include "base/arena.h"

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    GT_DIRECTIVE_INCLUDE,          /* the operand is "name" or <name>, delimiters included */
    GT_DIRECTIVE_HAS_INCLUDE,      /* likewise, of __has_include */
    GT_DIRECTIVE_COMPUTED_INCLUDE, /* the operand is a macro's name, or empty if none would tell */
    GT_DIRECTIVE_MACRO,            /* #define or #undef; the operand is the macro's name */
    GT_DIRECTIVE_UNROLL,           /* #pragma unroll; the operand is the word after it */
    GT_DIRECTIVE_LINE,             /* #line; the operand is the word after it */
} gt_directive_kind;

typedef struct {
    gt_directive_kind kind;
    const char *start, *operand, *end; /* `end` follows the operand */
} gt_directive;

/* Start from `{.next = text}`. The text has "\n" line ends and ends in a NUL. */
typedef struct {
    const char *next;
    bool inside_line; /* something has come before on this line, so # starts no directive */
} gt_scanner;

bool gt_scanner_next(gt_scanner *scanner, gt_directive *found);

/* A word, a literal, a line's end, or any other character. At the end of the text it is empty. */
typedef struct {
    const char *start, *end;
} gt_lexeme;

/* The first at or after `next`. */
gt_lexeme gt_scanner_token(const char *next);

/* The file name in a string literal, without its quotes and escapes. */
const char *gt_lexeme_file_name(gt_lexeme literal, gt_arena *arena);

/* `words` has a space before and after each. */
bool gt_lexeme_is(gt_lexeme token, const char *words);

/* Likewise for a token that is a string, and for any of a list of those. */
bool gt_word_is(const char *token, const char *words);
bool gt_words_have(const gt_strings *tokens, const char *words);

/* Passes over blanks, comments and `#pragma once`. */
const char *gt_scanner_skip_idle(const char *next);

/* Whether `directive` defines an include guard, with no value, whose #ifndef is at `next`. */
bool gt_scanner_is_guard(const char *next, const gt_directive *directive);

/* The end of the line that `next` is on, past any joined lines and comments. */
const char *gt_scanner_line_end(const char *next);

#endif
