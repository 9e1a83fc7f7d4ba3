#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(gt_text *text, size_t extra) {
    if (text->failed)
        return false;
    if (text->data && text->capacity - text->size > extra)
        return true;
    size_t capacity = text->size + extra + text->size / 2 + 64;
    char *data = capacity > extra ? realloc(text->data, capacity) : NULL;
    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void gt_text_append(gt_text *text, const void *bytes, size_t size) {
    if (!reserve(text, size))
        return;
    if (size)
        memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void gt_text_add(gt_text *text, const char *string) {
    gt_text_append(text, string, strlen(string));
}

void gt_text_format(gt_text *text, const char *format, ...) {
    va_list measuring, writing;
    va_start(measuring, format);
    va_copy(writing, measuring);
    int size = vsnprintf(NULL, 0, format, measuring);
    if (size > 0 && reserve(text, (size_t)size))
        text->size += (size_t)vsnprintf(text->data + text->size, (size_t)size + 1, format, writing);
    va_end(writing);
    va_end(measuring);
}

void gt_text_replace(gt_text *text, const char *old, const char *replacement) {
    gt_text result = {.failed = text->failed};
    const char *rest = gt_text_string(text);
    for (const char *hit; *old && (hit = strstr(rest, old)); rest = hit + strlen(old)) {
        gt_text_append(&result, rest, (size_t)(hit - rest));
        gt_text_add(&result, replacement);
    }
    gt_text_add(&result, rest);
    gt_text_free(text);
    *text = result;
}

const char *gt_text_string(const gt_text *text) {
    return text->data ? text->data : "";
}

void gt_text_free(gt_text *text) {
    free(text->data);
    *text = (gt_text){0};
}

bool gt_text_starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}
