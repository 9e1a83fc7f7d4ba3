#include "compile/source/encoding.h"

#include <stdint.h>
#include <string.h>

static void add_utf8(gt_text *text, uint32_t point) {
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int followers = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    unsigned char bytes[4] = {(unsigned char)(leads[followers] | point >> 6 * followers)};
    for (int i = 1; i <= followers; i++)
        bytes[i] = (unsigned char)(0x80 | (point >> 6 * (followers - i) & 0x3f));
    gt_text_append(text, bytes, (size_t)followers + 1);
}

static uint32_t unit_at(const gt_text *source, size_t index, bool big_endian) {
    const unsigned char *bytes = (const unsigned char *)source->data + 2 * index;
    return (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

static void decode_utf16(gt_text *source, bool big_endian) {
    gt_text decoded = {0};
    for (size_t i = 0, count = source->size / 2; i < count; i++) {
        uint32_t point = unit_at(source, i, big_endian);
        if ((point & 0xfc00) == 0xd800 && i + 1 < count)
            point = 0x10000 + ((point & 0x3ff) << 10 | (unit_at(source, ++i, big_endian) & 0x3ff));
        add_utf8(&decoded, point);
    }
    gt_text_free(source);
    *source = decoded;
}

bool gt_encoding_normalise(gt_text *source) {
    bool big_endian = gt_text_starts_with(gt_text_string(source), "\xfe\xff");
    if (big_endian || gt_text_starts_with(gt_text_string(source), "\xff\xfe"))
        decode_utf16(source, big_endian);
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
