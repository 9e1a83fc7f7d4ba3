#include "backend/console.h"

#include "backend/backend.h"
#include "device/console_record.h"

#include <stdlib.h>
#include <string.h>

enum { WORDS = GT_CONSOLE_SIZE / 8, WIDEST = 1 << 16 };

/* The length of the record at `start`, or 0 if there is none. */
static size_t record_length(const uint64_t *console, size_t start) {
    uint64_t length = start < WORDS ? console[start] & ~GT_CONSOLE_COMPLETE : 0;
    return length <= WORDS - start ? length : 0;
}

size_t gt_console_used(const uint64_t *console) {
    size_t end = 1;
    for (size_t length; (length = record_length(console, end));)
        end += length;
    return 8 * end;
}

void gt_console_clear(uint64_t *console) {
    memset(console, 0, gt_console_used(console));
}

typedef struct {
    const uint64_t *next, *end;
} record;

static uint64_t take_word(record *r) {
    return r->next < r->end ? *r->next++ : 0;
}

static const char *take_string(record *r) {
    const char *string = (const char *)r->next;
    size_t room = 8 * (size_t)(r->end - r->next), size = strnlen(string, room);
    if (size == room)
        return "";
    r->next += size / 8 + 1;
    return string;
}

static long clamp(long number) {
    return number > WIDEST ? WIDEST : number < -WIDEST ? -WIDEST : number;
}

/* Rewrites the part before the length modifiers, with numbers in place of stars. */
static void add_flags_and_widths(gt_text *spec, const char *next, const char *end, record *r) {
    while (next < end) {
        bool is_precision = *next == '.';
        const char *operand = next + is_precision;
        char *after = (char *)operand + 1;
        if (*operand != '*' && (*operand < (is_precision ? '0' : '1') || *operand > '9')) {
            gt_text_append(spec, next++, 1);
            continue;
        }
        long number = clamp(*operand == '*' ? (int)take_word(r) : strtol(operand, &after, 10));
        if (is_precision ? number >= 0 : number != 0)
            gt_text_format(spec, "%s%ld", is_precision ? "." : "", number);
        next = after;
    }
}

static void add_value(gt_text *text, gt_text *spec, const gputest_conversion *conversion,
                      record *r) {
    bool is_integer = gputest_is_one_of(conversion->letter, "diouxX");
    if (is_integer && conversion->size == 8)
        gt_text_add(spec, "ll");
    else if (is_integer && *conversion->length == 'h')
        gt_text_add(spec, conversion->length[1] == 'h' ? "hh" : "h");
    gt_text_append(spec, &conversion->letter, 1);
    if (spec->failed) {
        text->failed = true;
    } else if (conversion->letter == 's') {
        gt_text_format(text, spec->data, take_string(r));
    } else if (conversion->size == 4) {
        gt_text_format(text, spec->data, (unsigned)take_word(r));
    } else {
        union {
            unsigned long long integer;
            double real;
            void *pointer;
        } value = {take_word(r)};
        if (is_integer)
            gt_text_format(text, spec->data, value.integer);
        else if (conversion->letter == 'p')
            gt_text_format(text, spec->data, value.pointer);
        else
            gt_text_format(text, spec->data, value.real);
    }
}

static void format_record(record r, gt_text *text, gt_text *spec) {
    for (const char *next = take_string(&r); *next && text->size < GT_LONGEST_OUTPUT;) {
        const char *percent = strchrnul(next, '%');
        gt_text_append(text, next, (size_t)(percent - next));
        if (!*percent)
            break;
        gputest_conversion conversion = gputest_read_conversion(percent + 1);
        next = conversion.end;
        if (conversion.size == 0) {
            gt_text_append(text, percent, conversion.letter == '%' ? 1 : (size_t)(next - percent));
        } else {
            spec->size = 0;
            add_flags_and_widths(spec, percent, conversion.length, &r);
            add_value(text, spec, &conversion, &r);
        }
    }
}

void gt_console_format_new(const uint64_t *console, size_t *next, gt_text *text) {
    gt_text spec = {0};
    *next += *next == 0;
    for (size_t length;
         (length = record_length(console, *next)) && console[*next] & GT_CONSOLE_COMPLETE;
         *next += length)
        format_record((record){console + *next + 1, console + *next + length}, text, &spec);
    gt_text_free(&spec);
}

/* Each step of the loop skips a record that is incomplete. */
bool gt_console_format(const uint64_t *console, gt_text *text) {
    for (size_t next = 1; record_length(console, next); next += record_length(console, next))
        gt_console_format_new(console, &next, text);
    return console[0] == 0 && text->size < GT_LONGEST_OUTPUT;
}
