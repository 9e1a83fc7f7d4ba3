#include "base/demangle.h"

#include "base/dynamic_loader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_in_symbol(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

void gt_demangle_all(gt_text *message) {
    static const char *const symbols[] = {"__cxa_demangle", NULL};
    char *(*demangle)(const char *, char *, size_t *, int *);
    const char *next = gt_text_string(message);
    if (!strstr(next, "_Z") ||
        gt_dynamic_loader_load("libstdc++.so.6", symbols, &demangle, &(gt_error){0}))
        return;
    gt_text plain = {.failed = message->failed};
    while (*next) {
        size_t size = 1;
        while (is_in_symbol(*next) && is_in_symbol(next[size]))
            size++;
        char *symbol = gt_text_starts_with(next, "_Z") ? strndup(next, size) : NULL;
        char *name = symbol ? demangle(symbol, NULL, NULL, &(int){0}) : NULL;
        gt_text_append(&plain, name ? name : next, name ? strlen(name) : size);
        free(name);
        free(symbol);
        next += size;
    }
    gt_text_free(message);
    *message = plain;
}
