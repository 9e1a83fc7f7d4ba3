#include "builder/host_bodies.h"

#include "compile/source/cpp_lexer.h"

#include <string.h>

#define DECLARATION "__host__ __device__ __attribute__((noreturn)) void " GT_LEFT_OUT "();\n"

/* With one of these, a declaration is no function, or its body may matter to the compiler. */
#define SPARED_WORDS                                                                               \
    " template constexpr consteval auto decltype requires operator struct class union enum = "

/* The tokens of a declaration at namespace scope, so far. */
typedef struct {
    gt_cpp_token last;
    size_t count;
    bool opens_scope, has_parameters, is_spared;
} head;

/* Such as __device__, or a macro that may stand for it. */
static bool may_be_qualifier(gt_cpp_token token) {
    size_t capitals = strspn(token.start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    return token.kind == GT_CPP_IDENTIFIER &&
           (*token.start == '_' || (capitals > 1 && capitals >= gt_cpp_size(token)));
}

static void add_token(head *h, gt_cpp_token token) {
    h->is_spared |=
        !h->has_parameters && (gt_cpp_is(token, SPARED_WORDS) || may_be_qualifier(token));
    h->has_parameters |= *token.start == '(';
    h->opens_scope =
        (h->opens_scope && h->last.kind != GT_CPP_LITERAL) || gt_cpp_is(token, " namespace ") ||
        (h->count == 1 && gt_cpp_is(h->last, " extern ") && token.kind == GT_CPP_LITERAL);
    h->last = token;
    h->count++;
}

/* From a "{" to its "}". False if a directive lies between, as it may hide some braces. */
static bool skip_braces(gt_cpp_token *token) {
    bool is_plain = true;
    for (size_t depth = 1; depth && gt_cpp_advance(token);) {
        depth = depth + (*token->start == '{') - (*token->start == '}');
        if (token->kind == GT_CPP_DIRECTIVE) {
            token->end = gt_cpp_line_end(token->end);
            is_plain = false;
        }
    }
    return is_plain && *token->start == '}';
}

/* Lines keep their numbers. */
static const char *without_bodies(const char *text, gt_arena *arena) {
    gt_text output = {0};
    const char *copied = text;
    head h = {0};
    for (gt_cpp_token token = gt_cpp_start(text); gt_cpp_advance(&token);) {
        if (token.kind == GT_CPP_DIRECTIVE) {
            token.end = gt_cpp_line_end(token.end);
        } else if (*token.start == '{' && !h.opens_scope) {
            const char *body = token.end;
            if (skip_braces(&token) && !h.is_spared && h.count && *h.last.start == ')') {
                gt_text_append(&output, copied, (size_t)(body - copied));
                gt_text_add(&output, "::" GT_LEFT_OUT "();");
                for (copied = body; copied < token.start; copied++)
                    gt_text_add(&output, *copied == '\n' ? "\n" : "");
            }
            /* The braces may have been an initialiser, in the middle of a head. */
            h = (head){.is_spared = h.is_spared && h.count && *h.last.start != ')'};
        } else if (strchr("{};", *token.start)) {
            h = (head){0};
        } else if (token.kind != GT_CPP_NEWLINE) {
            add_token(&h, token);
        }
    }
    if (copied == text)
        return text;
    gt_text_add(&output, copied);
    return gt_arena_take(arena, &output);
}

bool gt_host_bodies_leave_out(gt_snapshot *copy, gt_arena *arena) {
    gt_snapshot_file *files =
        gt_arena_duplicate(arena, copy->files.items, copy->files.count * sizeof *files);
    gt_snapshot_unit *unit = gt_arena_duplicate(arena, copy->units.items, sizeof *unit);
    if (!files || !unit)
        return false;
    bool has_changed = false;
    for (size_t i = 0; i < copy->files.count; i++) {
        files[i].text = without_bodies(files[i].text, arena);
        has_changed |= files[i].text != copy->files.items[i].text;
    }
    unit->text = gt_arena_format(arena, DECLARATION "%s", unit->text);
    copy->files.items = files;
    copy->units.items = unit;
    return has_changed && !arena->failed;
}
