/* Numbers and constant expressions. */
#include "ptx/parser.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t bits;
    bool is_unsigned;
} integer;

static gt_status parse_conditional(gt_ptx_parser *p, integer *value);

static char prefix_of(gt_token number) {
    return (char)(number.size > 2 && number.start[0] == '0' ? number.start[1] | 0x20 : 0);
}

/* number = ("0x" hex | "0b" binary | "0" octal | decimal) ["U"] */
static gt_status parse_number(gt_ptx_parser *p, integer *value) {
    gt_token token = p->lexer.token;
    if (token.kind != GT_TOKEN_NUMBER)
        return gt_ptx_expected(p, "a number");
    char *end;
    errno = 0;
    value->bits = prefix_of(token) == 'b' ? strtoull(token.start + 2, &end, 2)
                                          : strtoull(token.start, &end, 0);
    value->is_unsigned = *end == 'U' || value->bits > INT64_MAX;
    if (errno || end + (*end == 'U') != token.start + token.size)
        return gt_ptx_expected(p, "an integer of at most 64 bits");
    gt_lexer_advance(&p->lexer);
    return GT_OK;
}

/* unary = number | "WARP_SZ" | "(" conditional ")" | ("+" | "-" | "!" | "~" | cast) unary */
static gt_status parse_unary(gt_ptx_parser *p, integer *value) {
    gt_lexer *lexer = &p->lexer;
    char sign = lexer->token.start[0];
    *value = (integer){0};
    if (gt_lexer_accept(lexer, "WARP_SZ")) {
        value->bits = 32;
        return GT_OK;
    }
    if (lexer->token.kind != GT_TOKEN_SYMBOL || !strchr("(+-!~", sign))
        return parse_number(p, value);
    GT_TRY(gt_ptx_nest(p));
    gt_lexer_advance(lexer);
    bool to_unsigned = gt_lexer_at(lexer, ".u64");
    if (sign != '(') {
        GT_TRY(parse_unary(p, value));
    } else if (gt_lexer_accept(lexer, ".u64") || gt_lexer_accept(lexer, ".s64")) {
        GT_TRY(gt_ptx_expect(p, ")"));
        GT_TRY(parse_unary(p, value));
        value->is_unsigned = to_unsigned;
    } else {
        GT_TRY(parse_conditional(p, value));
        GT_TRY(gt_ptx_expect(p, ")"));
    }
    p->nesting--;
    if (sign == '-')
        value->bits = -value->bits;
    else if (sign == '!' || sign == '~')
        *value = (integer){sign == '!' ? !value->bits : ~value->bits, sign == '~'};
    return GT_OK;
}

typedef struct {
    const char *spelling;
    int precedence;
    char code;
} binary;

static const binary *binary_here(const gt_lexer *lexer) {
    static const binary all[] = {{"||", 1, 'o'}, {"&&", 2, 'a'}, {"==", 6, '='}, {"!=", 6, '!'},
                                 {"<=", 7, 'l'}, {">=", 7, 'g'}, {"<<", 8, 'L'}, {">>", 8, 'R'},
                                 {"|", 3, '|'},  {"^", 4, '^'},  {"&", 5, '&'},  {"<", 7, '<'},
                                 {">", 7, '>'},  {"+", 9, '+'},  {"-", 9, '-'},  {"*", 10, '*'},
                                 {"/", 10, '/'}, {"%", 10, '%'}};
    char first = lexer->token.start[0];
    for (size_t i = 0; lexer->token.kind == GT_TOKEN_SYMBOL && i < sizeof all / sizeof *all; i++)
        if (all[i].spelling[0] == first && gt_text_starts_with(lexer->token.start, all[i].spelling))
            return &all[i];
    return NULL;
}

/* The divisor is not 0. */
static integer apply(char code, integer left, integer right) {
    uint64_t a = left.bits, b = right.bits;
    bool is_unsigned = left.is_unsigned || right.is_unsigned;
    bool less = is_unsigned ? a < b : (int64_t)a < (int64_t)b;
    switch (code) {
    case 'o':
    case 'a':
        return (integer){code == 'o' ? a || b : a && b, false};
    case '=':
    case '!':
        return (integer){(a == b) == (code == '='), false};
    case '<':
    case 'g':
        return (integer){less == (code == '<'), false};
    case 'l':
    case '>':
        return (integer){(less || a == b) == (code == 'l'), false};
    case 'L':
        return (integer){a << b % 64, left.is_unsigned};
    case 'R':
        return (integer){left.is_unsigned ? a >> b % 64 : (uint64_t)((int64_t)a >> b % 64),
                         left.is_unsigned};
    case '/':
        if (is_unsigned)
            return (integer){a / b, true};
        return (integer){b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b), false};
    case '%':
        return (integer){a % b, false};
    case '|':
        return (integer){a | b, is_unsigned};
    case '^':
        return (integer){a ^ b, is_unsigned};
    case '&':
        return (integer){a & b, is_unsigned};
    case '*':
        return (integer){a * b, is_unsigned};
    default:
        return (integer){code == '+' ? a + b : a - b, is_unsigned};
    }
}

/* binary = unary { operator unary }, with C's precedence */
static gt_status parse_binary(gt_ptx_parser *p, int lowest, integer *value) {
    GT_TRY(parse_unary(p, value));
    for (const binary *next; (next = binary_here(&p->lexer)) && next->precedence >= lowest;) {
        for (size_t i = 0; next->spelling[i]; i++)
            gt_lexer_advance(&p->lexer);
        integer right;
        GT_TRY(parse_binary(p, next->precedence + 1, &right));
        if ((next->code == '/' || next->code == '%') && right.bits == 0)
            return GT_FAIL(p->error, GT_ERROR_COMPILE, "line %u of the PTX: a division by 0",
                           p->lexer.line);
        *value = apply(next->code, *value, right);
    }
    return GT_OK;
}

/* conditional = binary [ "?" conditional ":" conditional ] */
static gt_status parse_conditional(gt_ptx_parser *p, integer *value) {
    GT_TRY(parse_binary(p, 0, value));
    if (!gt_lexer_accept(&p->lexer, "?"))
        return GT_OK;
    integer yes, no;
    GT_TRY(gt_ptx_nest(p));
    GT_TRY(parse_conditional(p, &yes));
    GT_TRY(gt_ptx_expect(p, ":"));
    GT_TRY(parse_conditional(p, &no));
    p->nesting--;
    *value = value->bits ? yes : no;
    return GT_OK;
}

gt_status gt_ptx_parse_integer(gt_ptx_parser *p, uint64_t *value) {
    integer parsed;
    GT_TRY(parse_conditional(p, &parsed));
    *value = parsed.bits;
    return GT_OK;
}

static bool is_real(gt_token token) {
    char prefix = prefix_of(token);
    if (token.kind != GT_TOKEN_NUMBER || prefix == 'x')
        return false;
    char after_digits = token.start[strspn(token.start, "0123456789")];
    return prefix == 'f' || prefix == 'd' || after_digits == '.' || (after_digits | 0x20) == 'e';
}

/* literal = ["-"] ("0f" 8*hex | "0d" 16*hex | decimal fraction) | conditional */
gt_status gt_ptx_parse_literal(gt_ptx_parser *p, gt_ptx_operand *literal) {
    gt_lexer ahead = p->lexer;
    uint64_t negative = gt_lexer_accept(&ahead, "-");
    if (!is_real(ahead.token)) {
        *literal = (gt_ptx_operand){.kind = GT_OPERAND_INTEGER};
        return gt_ptx_parse_integer(p, &literal->value);
    }
    p->lexer = ahead;
    gt_token token = ahead.token;
    char prefix = prefix_of(token), *end;
    *literal = (gt_ptx_operand){.kind = prefix == 'f' ? GT_OPERAND_FLOAT : GT_OPERAND_DOUBLE};
    size_t size = token.size;
    if (prefix == 'f' || prefix == 'd') {
        literal->value = strtoull(token.start + 2, &end, 16);
        size = prefix == 'f' ? 10 : 18;
    } else {
        double value = strtod(token.start, &end);
        memcpy(&literal->value, &value, sizeof value);
    }
    if (end != token.start + token.size || size != token.size)
        return gt_ptx_expected(p, "a floating-point number");
    literal->value ^= negative << (prefix == 'f' ? 31 : 63);
    gt_lexer_advance(&p->lexer);
    return GT_OK;
}

uint64_t gt_ptx_literal_bits(const gt_ptx_operand *literal, gt_ptx_type type) {
    union {
        uint64_t bits;
        double value;
    } wide = {literal->value};
    union {
        uint32_t bits;
        float value;
    } narrow = {(uint32_t)literal->value};
    if (literal->kind == GT_OPERAND_FLOAT && type == GT_F64)
        wide.value = narrow.value;
    if (literal->kind != GT_OPERAND_DOUBLE || gt_ptx_type_bits(type) > 32)
        return wide.bits;
    narrow.value = (float)wide.value;
    return narrow.bits;
}
