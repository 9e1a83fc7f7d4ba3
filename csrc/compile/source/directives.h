/* Finds the preprocessor directives that a snapshot must follow or rewrite. Conditions are not
 * evaluated, so a directive inside `#if 0` is found too. Results point into the text. */
#pragma once

#include "compile/source/cpp_lexer.h"

typedef enum {
    GT_DIRECTIVE_INCLUDE,          /* the operand is a GT_CPP_HEADER_NAME */
    GT_DIRECTIVE_HAS_INCLUDE,      /* the same, for __has_include */
    GT_DIRECTIVE_COMPUTED_INCLUDE, /* the operand is the macro in `#include MACRO`, or else empty */
    GT_DIRECTIVE_MACRO,            /* #define or #undef; the operand is the macro's name */
    GT_DIRECTIVE_UNROLL,           /* #pragma unroll; the operand is the word after it, if any */
    GT_DIRECTIVE_LINE,             /* #line; the operand is the word after it */
} gt_directive_kind;

typedef struct {
    gt_directive_kind kind;
    const char *start;
    gt_cpp_token operand;
} gt_directive;

/* Advances `cursor`, which comes from gt_cpp_start, past the next directive's operand. */
bool gt_directives_next(gt_cpp_token *cursor, gt_directive *found);

/* Skips blank lines, comments and `#pragma once`. */
const char *gt_directives_skip_blank(const char *at);

/* If an include guard starts at `hash` (`#ifndef NAME`, then `#define NAME` with no value), returns
 * the start of its #define. Otherwise returns NULL. */
const char *gt_directives_match_guard(const char *hash);
