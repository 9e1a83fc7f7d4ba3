/* A map from names to pointers. Start from `{0}`. It lives in an arena, and borrows its keys. */
#pragma once

#include "base/arena.h"

typedef struct {
    struct gt_table_slot *slots;
    size_t count, capacity;
} gt_table;

/* These return NULL if the name is absent. For gt_table_find, it need not end in a NUL. */
void *gt_table_get(const gt_table *table, const char *name);
void *gt_table_find(const gt_table *table, const char *name, size_t size);

/* Adds or replaces an entry. False if memory ran out. */
bool gt_table_put(gt_table *table, gt_arena *arena, const char *name, void *value);
