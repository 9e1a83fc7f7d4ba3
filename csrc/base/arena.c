#include "base/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK_SIZE = 8192, FIRST_CAPACITY = 4 };

struct gt_arena_chunk {
    struct gt_arena_chunk *next;
    alignas(max_align_t) char bytes[];
};

static char *add_chunk(gt_arena *arena, size_t size) {
    struct gt_arena_chunk *chunk = size < SIZE_MAX / 2 ? calloc(1, sizeof *chunk + size) : NULL;
    if (!chunk) {
        arena->failed = true;
        return NULL;
    }
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    return chunk->bytes;
}

void *gt_arena_allocate(gt_arena *arena, size_t size) {
    if (size > CHUNK_SIZE / 4)
        return add_chunk(arena, size);
    size = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (size >= arena->left) {
        char *bytes = add_chunk(arena, CHUNK_SIZE);
        if (!bytes)
            return NULL;
        arena->next = bytes;
        arena->left = CHUNK_SIZE;
    }
    void *result = arena->next;
    arena->next += size;
    arena->left -= size;
    return result;
}

void *gt_arena_duplicate(gt_arena *arena, const void *bytes, size_t size) {
    void *copy = gt_arena_allocate(arena, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

void gt_arena_free(gt_arena *arena) {
    for (struct gt_arena_chunk *chunk = arena->chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *arena = (gt_arena){0};
}

const char *gt_arena_copy(gt_arena *arena, const char *bytes, size_t size) {
    char *copy = size ? gt_arena_allocate(arena, size + 1) : NULL;
    return copy ? memcpy(copy, bytes, size) : "";
}

const char *gt_arena_string(gt_arena *arena, const char *string) {
    return gt_arena_copy(arena, string, strlen(string));
}

const char *gt_arena_take(gt_arena *arena, gt_text *text) {
    const char *kept = gt_arena_copy(arena, gt_text_string(text), text->size);
    arena->failed |= text->failed;
    gt_text_free(text);
    return kept;
}

const char *gt_arena_format(gt_arena *arena, const char *format, ...) {
    va_list measuring, writing;
    va_start(measuring, format);
    va_copy(writing, measuring);
    int size = vsnprintf(NULL, 0, format, measuring);
    char *string = size > 0 ? gt_arena_allocate(arena, (size_t)size + 1) : NULL;
    if (string)
        vsnprintf(string, (size_t)size + 1, format, writing);
    va_end(writing);
    va_end(measuring);
    return string ? string : "";
}

/* A list's capacity is not stored: it is full when its count is 0 or a large enough power
 * of two. */
bool gt_arena_grow_list(gt_arena *arena, void *items_pointer, size_t count, size_t item_size) {
    if (count != 0 && (count < FIRST_CAPACITY || (count & (count - 1)) != 0))
        return true;
    void *old, *grown = gt_arena_allocate(arena, (count ? 2 * count : FIRST_CAPACITY) * item_size);
    if (!grown)
        return false;
    memcpy(&old, items_pointer, sizeof old);
    if (count)
        memcpy(grown, old, count * item_size);
    memcpy(items_pointer, &grown, sizeof grown);
    return true;
}

void gt_arena_add_strings(gt_arena *arena, gt_strings *list, const gt_strings *more) {
    for (size_t i = 0; i < more->count; i++)
        (void)GT_LIST_ADD(arena, *list, more->items[i]);
}
