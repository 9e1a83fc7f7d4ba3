#include "compile/source/encoding.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Leaves malformed UTF-16 as it is. A partial character at the very end is dropped. */
static void convert_utf16(gt_text *source) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) {
        source->failed |= errno == ENOMEM;
        return;
    }
    size_t left = source->size, room = left / 2 * 3; /* two bytes become at most three */
    gt_text converted = {calloc(room + 1, 1), .capacity = room + 1, .failed = source->failed};
    char *input = source->data, *output = converted.data;
    source->failed |= !output;
    if (output && (iconv(converter, &input, &left, &output, &room) == 0 || errno == EINVAL)) {
        converted.size = (size_t)(output - converted.data);
        gt_text_free(source);
        *source = converted;
    } else {
        gt_text_free(&converted);
    }
    iconv_close(converter);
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
