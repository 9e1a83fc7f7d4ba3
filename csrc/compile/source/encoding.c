#include "compile/source/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

/* Leaves malformed UTF-16 as it is. A partial character at the very end is dropped. */
static void convert_utf16(gt_text *source) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        source->failed |= errno == ENOMEM;
        return;
    }
    gt_text converted = {.failed = source->failed};
    char *input = source->data, piece[4096];
    size_t left = source->size;
    int stop;
    do {
        char *output = piece;
        size_t room = sizeof piece;
        stop = iconv(converter, &input, &left, &output, &room) == (size_t)-1 ? errno : 0;
        gt_text_append(&converted, piece, sizeof piece - room);
    } while (stop == E2BIG);
    iconv_close(converter);
    gt_text_free(stop == EILSEQ ? &converted : source);
    if (stop != EILSEQ)
        *source = converted;
}

bool gt_encoding_normalise(gt_text *source) {
    const char *bytes = gt_text_string(source);
    if (gt_text_starts_with(bytes, "\xfe\xff") || gt_text_starts_with(bytes, "\xff\xfe"))
        convert_utf16(source);
    if (source->size == 0)
        return true;
    const char *next = source->data, *end = next + source->size;
    while (gt_text_starts_with(next, "\xef\xbb\xbf"))
        next += 3;
    end -= end[-1] == '\x1a';
    char *written = source->data;
    for (; next < end; next++) {
        if (*next != '\r')
            *written++ = *next;
        else if (next[1] != '\n' && (next[1] != '\r' || next[2] != '\n'))
            *written++ = '\n';
    }
    *written = '\0';
    source->size = (size_t)(written - source->data);
    return strlen(source->data) == source->size;
}
