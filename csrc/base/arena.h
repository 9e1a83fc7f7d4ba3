/* Memory for things that are freed together. Start from `{0}`; its owner calls gt_arena_free.
 * An allocation is zeroed. A failed one returns NULL and sets `failed`, so code that merely skips
 * what it could not store may leave the reporting to the arena's owner. */
#pragma once

#include "base/text.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    struct gt_arena_chunk *chunks;
    char *next;
    size_t left;
    bool failed;
} gt_arena;

void *gt_arena_allocate(gt_arena *arena, size_t size);
void *gt_arena_duplicate(gt_arena *arena, const void *bytes, size_t size);
void gt_arena_free(gt_arena *arena);

/* These return a string, or "" after a failure. */
const char *gt_arena_copy(gt_arena *arena, const char *bytes, size_t size);
const char *gt_arena_string(gt_arena *arena, const char *string);
const char *gt_arena_take(gt_arena *arena, gt_text *text); /* frees it, and inherits its failure */
const char *gt_arena_format(gt_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* A list that grows in an arena. Growing moves the items. */
#define GT_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
    }

/* Appends a value to a GT_LIST, and yields whether there was memory for it. */
#define GT_LIST_ADD(arena, list, ...)                                                              \
    (gt_arena_grow_list((arena), &(list).items, (list).count, sizeof *(list).items) &&             \
     ((list).items[(list).count] = (__VA_ARGS__), ++(list).count))

/* Points `item` at each of a GT_LIST's items in turn. The list must not grow meanwhile. */
// NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` are parts of a declaration
#define GT_EACH_ITEM(type, item, list)                                                             \
    for (type *item = (list).items; (size_t)(item - (list).items) < (list).count; item++)
// NOLINTEND(bugprone-macro-parentheses)

bool gt_arena_grow_list(gt_arena *arena, void *items_pointer, size_t count, size_t item_size);

typedef GT_LIST(const char *) gt_strings;

void gt_arena_add_strings(gt_arena *arena, gt_strings *list, const gt_strings *more);
