/* A growing string of bytes. Start from `{0}`; its owner calls gt_text_free.
 * A failed allocation sets `failed` and drops later appends, so check once, at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *data; /* NULL until something is added, and then followed by a NUL */
    size_t size, capacity;
    bool failed;
} gt_text;

void gt_text_append(gt_text *text, const void *bytes, size_t size);
void gt_text_add(gt_text *text, const char *string);
void gt_text_format(gt_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Replaces every occurrence. */
void gt_text_replace(gt_text *text, const char *old, const char *replacement);

/* Never NULL. */
const char *gt_text_string(const gt_text *text);

/* Leaves the text empty and ready for use. */
void gt_text_free(gt_text *text);

bool gt_text_starts_with(const char *string, const char *prefix);
