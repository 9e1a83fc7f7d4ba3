/* Changes an input in ways after which it mostly still parses. */
#include "targets.h"

#include "ptx/lexer.h"
#include "ptx/types.h"

#include <string.h>

enum { LONGEST = 512 }; /* of what is put in */

typedef struct {
    const char *start;
    size_t size;
} span;

static size_t below(size_t count, unsigned *seed) {
    return count ? (size_t)rand_r(seed) % count : 0;
}

/* Mostly an instruction's. */
static span pick_line(const char *text, size_t size, unsigned *seed) {
    for (size_t tries = below(4, seed) ? 16 : 1;;) {
        const char *start = text + below(size, seed), *end = strchrnul(start, '\n');
        while (start > text && start[-1] != '\n')
            start--;
        if (--tries == 0 || (end > start && *start != '.' && end[-1] == ';'))
            return (span){start, (size_t)(end - start) + (*end == '\n')};
    }
}

static gt_token pick_token(span line, unsigned *seed) {
    gt_token picked = {GT_TOKEN_END, line.start, 0};
    gt_lexer lexer = gt_lexer_start(line.start);
    for (size_t seen = 1; lexer.token.kind && lexer.rest <= line.start + line.size;
         gt_lexer_advance(&lexer))
        if ((lexer.token.kind != GT_TOKEN_SYMBOL || below(8, seed) == 0) &&
            below(seen++, seed) == 0)
            picked = lexer.token;
    return picked;
}

static bool is_type(gt_token token) {
    return token.kind == GT_TOKEN_DIRECTIVE && gt_ptx_type_named(token.start + 1, token.size - 1);
}

/* The compiler gives a register a stem for its type. */
static bool are_alike(gt_token a, gt_token b) {
    size_t stem = strcspn(a.start, "0123456789,; \n");
    return a.kind == b.kind && is_type(a) == is_type(b) && (*a.start == '$') == (*b.start == '$') &&
           (*a.start == '%' ? strcspn(b.start, "0123456789,; \n") == stem &&
                                  strncmp(a.start, b.start, stem) == 0
                            : *b.start != '%') &&
           (a.kind != GT_TOKEN_NAME || (a.start[a.size] == '.') == (b.start[b.size] == '.'));
}

/* The model itself, if the text seems to have none like it. */
static span pick_alike(gt_token model, const char *text, size_t size, unsigned *seed) {
    for (int tries = 0; tries < 64; tries++) {
        gt_token found = pick_token(pick_line(text, size, seed), seed);
        if (are_alike(found, model))
            return (span){found.start, found.size};
    }
    return (span){model.start, model.size};
}

/* Near a power of two, or small. */
static span make_number(char digits[24], unsigned *seed) {
    long long near = (long long)((1ull << below(64, seed)) - below(2, seed));
    long long number = below(2, seed) ? (long long)below(132, seed) - 4 : near;
    return (span){digits, (size_t)snprintf(digits, 24, "%lld", number)};
}

static size_t replace(char *text, size_t size, size_t budget, span old, span new) {
    char copy[LONGEST];
    if (new.size > sizeof copy || size - old.size + new.size >= budget)
        return size;
    memcpy(copy, new.start, new.size);
    size_t at = (size_t)(old.start - text);
    memmove(text + at + new.size, old.start + old.size, size - at - old.size + 1);
    memcpy(text + at, copy, new.size);
    return size - old.size + new.size;
}

/* Rewrites a line to use the text's own registers and labels. */
static span adopt(span line, const char *text, size_t size, char own[LONGEST], unsigned *seed) {
    size_t used = 0;
    const char *copied = line.start, *end = line.start + line.size;
    for (gt_lexer lexer = gt_lexer_start(line.start); lexer.token.kind && lexer.rest <= end;
         gt_lexer_advance(&lexer)) {
        gt_token token = lexer.token;
        bool is_own = *token.start == '%' || *token.start == '$';
        span word = is_own ? pick_alike(token, text, size, seed) : (span){token.start, token.size};
        used += (size_t)snprintf(own + used, LONGEST - used, "%.*s%.*s",
                                 (int)(token.start - copied), copied, (int)word.size, word.start);
        if (used >= LONGEST)
            return line;
        copied = lexer.rest;
    }
    own[used] = '\n';
    return (span){own, used + 1};
}

size_t fuzz_mutate_text(char *text, size_t size, size_t budget, const char *donor,
                        size_t donor_size, unsigned *seed) {
    span line = pick_line(text, size, seed), new = {"", 0};
    gt_token token = pick_token(line, seed);
    span old = {token.start, token.size};
    char made[LONGEST];
    size_t choice = below(16, seed);
    if (choice < 2) {
        old = choice ? line : old;
    } else if (choice < 7) {
        old = (span){line.start, 0};
        new = choice < 4 ? pick_line(text, size, seed)
                         : adopt(pick_line(donor, donor_size, seed), text, size, made, seed);
    } else if (token.kind == GT_TOKEN_NUMBER || (choice == 7 && token.kind == GT_TOKEN_NAME)) {
        new = make_number(made, seed);
    } else if (choice == 8) {
        gt_token any = pick_token(pick_line(text, size, seed), seed);
        new = (span){any.start, any.size};
    } else {
        bool is_own = token.kind == GT_TOKEN_NAME && token.start[token.size] != '.';
        new = pick_alike(token, is_own ? text : donor, is_own ? size : donor_size, seed);
        old.size = choice == 9 && token.kind == GT_TOKEN_DIRECTIVE ? 0 : old.size;
    }
    return replace(text, size, budget, old, new);
}

static char *pick_offset(char *bytes, size_t size, unsigned *seed) {
    uint32_t value = 0;
    char *at = bytes;
    for (int tries = 0; tries < 256 && (value < 11 || value >= size); tries++)
        memcpy(&value, at = bytes + below(size - 3, seed), sizeof value);
    return at;
}

void fuzz_mutate_offset(char *bytes, size_t size, unsigned *seed) {
    char *to = size < sizeof(uint32_t) ? NULL : pick_offset(bytes, size, seed);
    if (to)
        memmove(to, pick_offset(bytes, size, seed), sizeof(uint32_t));
}
