#include "compile/source/directives.h"

#include <string.h>

static gt_cpp_token empty_at(const char *at) {
    return (gt_cpp_token){GT_CPP_END, at, at};
}

/* An identifier or a number. It is empty if something else comes next. */
static gt_cpp_token word_at(const char *at) {
    gt_cpp_token token = gt_cpp_token_at(at);
    bool is_word = token.kind == GT_CPP_IDENTIFIER || token.kind == GT_CPP_NUMBER;
    return is_word ? token : empty_at(token.start);
}

/* Reads the header's name at `at`. If there is none, the operand is `fallback`. */
static void read_include(gt_directive_kind kind, const char *at, gt_cpp_token fallback,
                         gt_directive *found) {
    gt_cpp_token name = gt_cpp_header_name_at(at);
    found->kind = name.kind == GT_CPP_HEADER_NAME ? kind : GT_DIRECTIVE_COMPUTED_INCLUDE;
    found->operand = name.kind == GT_CPP_HEADER_NAME ? name : fallback;
}

static bool read_directive(gt_cpp_token keyword, gt_directive *found) {
    found->operand = word_at(keyword.end);
    if (gt_cpp_is(keyword, " include ")) {
        read_include(GT_DIRECTIVE_INCLUDE, keyword.end, found->operand, found);
    } else if (gt_cpp_is(keyword, " include_next ")) {
        found->kind = GT_DIRECTIVE_COMPUTED_INCLUDE;
        found->operand = empty_at(keyword.end);
    } else if (gt_cpp_is(keyword, " pragma ") && gt_cpp_is(found->operand, " unroll ")) {
        found->kind = GT_DIRECTIVE_UNROLL;
        found->operand = word_at(found->operand.end);
    } else {
        found->kind = gt_cpp_is(keyword, " line ") ? GT_DIRECTIVE_LINE : GT_DIRECTIVE_MACRO;
        return gt_cpp_is(keyword, " define undef line ");
    }
    return true;
}

static bool read_has_include(gt_cpp_token word, gt_directive *found) {
    if (*word.start != '_' || !gt_cpp_is(word, " __has_include "))
        return false;
    gt_cpp_token open = gt_cpp_token_at(word.end);
    read_include(GT_DIRECTIVE_HAS_INCLUDE, open.end, empty_at(open.end), found);
    return *open.start == '(';
}

bool gt_directives_next(gt_cpp_token *cursor, gt_directive *found) {
    while (gt_cpp_advance(cursor)) {
        if (cursor->kind == GT_CPP_DIRECTIVE ? read_directive(word_at(cursor->end), found)
                                             : read_has_include(*cursor, found)) {
            found->start = cursor->start;
            cursor->end = found->operand.end;
            return true;
        }
    }
    return false;
}

/* The word after the directive at `hash`, if that is one of `keywords`. Otherwise it is empty. */
static gt_cpp_token operand_of(const char *hash, const char *keywords) {
    gt_cpp_token keyword = *hash == '#' ? word_at(hash + 1) : empty_at(hash);
    return gt_cpp_is(keyword, keywords) ? word_at(keyword.end) : empty_at(hash);
}

const char *gt_directives_skip_blank(const char *at) {
    for (;;) {
        gt_cpp_token token = gt_cpp_token_at(at), pragma = operand_of(token.start, " pragma ");
        if (token.kind == GT_CPP_NEWLINE)
            at = token.end;
        else if (gt_cpp_is(pragma, " once "))
            at = pragma.end;
        else
            return token.start;
    }
}

const char *gt_directives_match_guard(const char *hash) {
    gt_cpp_token tested = operand_of(hash, " ifndef ");
    if (tested.kind != GT_CPP_IDENTIFIER)
        return NULL;
    const char *define = gt_directives_skip_blank(tested.end);
    gt_cpp_token defined = operand_of(define, " define ");
    bool is_guard = gt_cpp_size(defined) == gt_cpp_size(tested) &&
                    memcmp(defined.start, tested.start, gt_cpp_size(tested)) == 0 &&
                    gt_cpp_token_at(defined.end).kind == GT_CPP_NEWLINE;
    return is_guard ? define : NULL;
}
